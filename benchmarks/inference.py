"""Second-moment methods and the bootstrap grid, beside statsmodels."""

from functools import partial

import numpy as np
from statsmodels.regression import dimred

from slicespan import PHD, SAVE, SIR, bootstrap_grid

from .timing import catalogue, duration, row, seconds, statsmodels_sir, table

SLICE_COUNTS, RESAMPLES = (5, 10, 15, 20, 25, 30), 50


def refitting_loop(X, y):
    for rows in np.random.default_rng(0).integers(len(y), size=(RESAMPLES, len(y))):
        resampled = X[rows], y[rows]
        for n_slices in SLICE_COUNTS:
            statsmodels_sir(*resampled, n_slices)


def main():
    table("Inference", "job", "slicespan", "statsmodels", "speed-up")
    X, y = catalogue(362_887, 46)
    jobs = {
        "SAVE, 362,887 × 46": (
            partial(SAVE().fit, X, y),
            lambda: dimred.SAVE(y, X).fit(slice_n=len(y) // 10),
        ),
        "PHD, 362,887 × 46": (partial(PHD().fit, X, y), lambda: dimred.PHD(y, X).fit(resid=True)),
    }
    for n, p in ((500, 10), (5000, 20), (30_000, 46)):
        sample = catalogue(n, p)
        grid = partial(bootstrap_grid, SIR(), *sample, slice_counts=SLICE_COUNTS, n_resamples=RESAMPLES)
        jobs[f"bootstrap grid, {n:,} × {p}"] = grid, partial(refitting_loop, *sample)
    for name, functions in jobs.items():
        ours, peer = map(seconds, functions)
        row(name, duration(ours), duration(peer), f"{peer / ours:.1f}×")
