"""What the benchmarks share: timing side by side, the peers, and a printed table."""

import os
import subprocess
import sys
import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from statsmodels.regression.dimred import SlicedInverseReg
from threadpoolctl import threadpool_info

import slicespan
from slicespan.datasets import make_predictors

warnings.simplefilter("ignore", slicespan.FitWarning)


def seconds(function, repeats=5, budget=4.0):
    """Return the best time of a few calls. Slow functions are called fewer times."""
    # OpenBLAS threads spin for a moment after a call, and would slow whatever is timed next.
    time.sleep(0.2)
    times = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_bytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


# A child inherits its parent's peak memory, so commands are started and measured by a small process.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def command(*arguments):
    """Run the command line, and return its seconds and its peak memory in bytes."""
    call = [sys.executable, "-c", _LAUNCHER, sys.executable, "-m", "slicespan", *map(str, arguments)]
    elapsed, peak = map(float, subprocess.run(call, check=True, stdout=subprocess.PIPE).stdout.split())
    return elapsed, peak * (1 if sys.platform == "darwin" else 1024)


def real_data(name):
    path = Path(os.environ.get("SLICESPAN_DATA", Path(__file__).parents[2] / "shared")) / "data" / name
    return path if path.exists() else None


def catalogue(n, p, law="normal", seed=0):
    """Return predictors and a response that depends on the first three."""
    random = np.random.default_rng(seed)
    X = make_predictors(n, p, law, random_state=random)
    return X, X[:, 0] / (0.5 + (X[:, 1] + 1.5) ** 2) + np.exp(np.tanh(X[:, 2])) + 0.2 * random.normal(size=n)


def statsmodels_sir(X, y, n_slices):
    return SlicedInverseReg(y, X).fit(slice_n=len(y) // n_slices)


def sliced_lda(X, y, n_slices):
    slices = np.searchsorted(np.quantile(y, np.arange(1, n_slices) / n_slices), y)
    return LinearDiscriminantAnalysis(solver="eigen").fit(X, slices)


def duration(value):
    return f"{value * 1e3:,.{2 if value < 0.01 else 0}f} ms" if value < 1 else f"{value:,.2f} s"


def table(title, *headings):
    print(f"\n### {title}\n")
    row(*headings)
    row(*["---"] * len(headings))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def describe_machine():
    blas = next(pool for pool in threadpool_info() if pool["user_api"] == "blas")
    print(
        f"NumPy {np.__version__}, {blas['internal_api']} ({blas.get('architecture')}), {blas['num_threads']} threads"
    )
