"""Files and clusters. It writes about 5 GB to the temporary folder."""

import os
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client
from pyarrow import csv

from slicespan import SIR, StudentSIR, scan
from slicespan.data.cluster.local import local_cluster

from .timing import catalogue, command, duration, row, seconds, statsmodels_sir, table

FILES, ROWS_PER_FILE, ROUNDS = 40, 290_000, 3


def as_table(X, y):
    return pa.table({f"x{k}": column for k, column in enumerate(X.T)} | {"y": y})


def read_in_batches(path):
    for _ in csv.open_csv(path) if path.suffix == ".csv" else pq.ParquetFile(path).iter_batches():
        pass


def with_pandas(path):
    frame = pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)
    statsmodels_sir(frame.drop(columns="y").to_numpy(), frame.y.to_numpy(), 20)


def from_files(folder):
    headings = (
        "SIR from the file",
        "PyArrow's read",
        "fit in memory",
        "against their sum",
        "pandas and statsmodels",
        "speed-up",
    )
    table("From a file to directions", "file", *headings)
    for n in (362_887, 1_500_000):
        X, y = catalogue(n, 46)
        in_memory = seconds(partial(SIR().fit, X, y))
        for path, write in ((folder / "t.parquet", pq.write_table), (folder / "t.csv", csv.write_csv)):
            write(as_table(X, y), path)
            # Writing back to disk would take a core from whatever is timed next.
            os.sync()
            ours = seconds(lambda path=path: SIR().fit(scan(path, target="y")))
            read, peer = (seconds(partial(function, path), 3) for function in (read_in_batches, with_pandas))
            times = map(duration, (ours, read, in_memory))
            row(
                f"{n:,} × 46, {path.suffix[1:]}",
                *times,
                f"{ours / (read + in_memory):.2f}×",
                duration(peer),
                f"{peer / ours:.1f}×",
            )
            path.unlink()


def beyond_memory(paths):
    size = sum(path.stat().st_size for path in paths) / 1e9
    table(
        f"`fit --no-link` on {FILES * ROWS_PER_FILE:,} × 46 ({size:.1f} GB of Parquet)",
        "method",
        "time",
        "peak memory",
        "on a tenth",
        "ratio",
    )
    for method in ("sir", "student"):
        fit = partial(command, "fit", "--target", "y", "--no-link", "--method", method)
        (whole, memory), (tenth, _) = fit(*paths), fit(*paths[: FILES // 10])
        row(method, duration(whole), f"{memory / 1e6:.0f} MB", duration(tenth), f"{whole / tenth:.1f}×")


def with_a_design(paths):
    """Both fits have 46 columns of X."""
    design = [
        "--add",
        "ug=x0-x1",
        "--add",
        "size=log1p(abs(x2))",
        "--categorical",
        "kind",
        "--where",
        "x3 < 3",
    ]
    design += ["--exclude", "x41:x45"]
    table(
        "The same files with two derived columns, a factor and a filter",
        "method",
        "time",
        "peak memory",
        "plain fit",
        "ratio",
    )
    for method in ("sir", "auto"):
        fit = partial(command, "fit", *paths, "--target", "y", "--no-link", "--method", method)
        (plain, _), (own, memory) = (min(fit(*extra) for _ in range(2)) for extra in ([], design))
        row(method, duration(own), f"{memory / 1e6:.0f} MB", duration(plain), f"{own / plain:.2f}×")


def on_a_cluster(paths):
    table(
        f"Single-threaded Dask workers, {len(paths) * ROWS_PER_FILE:,} × 46",
        "method",
        "one worker",
        "two workers",
        "speed-up",
        "in each round",
    )

    def fit(kind):
        kind().fit(scan(paths, target="y", distributed=True))

    # Rounds take turns, since a shared machine's speed wanders over a minute.
    times = {SIR: np.empty((ROUNDS, 2)), StudentSIR: np.empty((ROUNDS, 2))}
    for turn, workers in product(range(ROUNDS), (1, 2)):
        with local_cluster(workers) as cluster, Client(cluster):
            fit(SIR)
            for kind, own in times.items():
                own[turn, workers - 1] = seconds(partial(fit, kind), 3, 6)
    for kind, own in times.items():
        one, two = own.min(axis=0)
        rounds = ", ".join(f"{ratio:.2f}" for ratio in own[:, 0] / own[:, 1])
        row(kind.__name__, duration(one), duration(two), f"{one / two:.2f}×", rounds)


def main():
    with tempfile.TemporaryDirectory() as name:
        from_files(Path(name))
        paths = [Path(name) / f"part-{k:02}.parquet" for k in range(FILES)]
        for seed, path in enumerate(paths):
            kinds = np.random.default_rng(seed).choice(["galaxy", "quasar", "star", "unknown"], ROWS_PER_FILE)
            pq.write_table(
                as_table(*catalogue(ROWS_PER_FILE, 46, "student", seed)).append_column("kind", [kinds]), path
            )
        os.sync()
        beyond_memory(paths)
        with_a_design(paths)
        on_a_cluster(paths[:20])
