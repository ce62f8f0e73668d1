"""The galaxy study of Student SIR: the dimension by BIC, and stability over random subsets."""

import time

import numpy as np
import pandas as pd
from common import Study

from slicespan import SIR, StudentSIR, plot, proximity, select_dimension, subset_stability
from slicespan.datasets import make_model


def run(study, name, X, y, subset_size, ax, d=None):
    start = time.perf_counter()
    by_bic = [
        select_dimension(kind(n_slices=100), X, y, criterion="bic").dimension for kind in (SIR, StudentSIR)
    ]
    d = d or by_bic[1]
    estimators = {"SIR": SIR(d, n_slices=100), "Student SIR": StudentSIR(d, n_slices=100)}
    result = subset_stability(estimators, X, y, subset_size=subset_size, n_subsets=study.size(1000, 3))
    plot.stability(result, ax=ax).text(0.98, 0.04, name, transform=ax.transAxes, ha="right")
    plain, robust = result.proximities.values()
    return [
        f"{name}, {len(X):,} × {X.shape[1]}",
        "{} / {}".format(*by_bic),
        proximity(*result.references.values()),
        f"{subset_size:,}",
        f"{plain.mean():.3f} / {robust.mean():.3f}",
        f"{np.mean(robust > plain):.1%}",
        f"{time.perf_counter() - start:.0f} s",
    ]


if __name__ == "__main__":
    study = Study(__file__, __doc__, data="the folder that holds sdss_sfr.parquet")
    galaxies = pd.read_parquet(study.options.data / "sdss_sfr.parquet").dropna()
    n, subset_size = study.size((362_887, 30_000), (8000, 3000))
    X, y, _ = make_model("three", n, 46, law="student", random_state=0)
    with study.figure("stability", columns=2) as (left, right):
        rows = [
            run(study, "SDSS", galaxies.drop(columns=["sfr", "mass"]), galaxies.sfr, 1700, left),
            run(study, "simulated", X, y, subset_size, right, d=3),
        ]
    headings = [
        "data",
        "d by BIC",
        "proximity of the two full fits",
        "subset",
        "mean proximity",
        "Student SIR more stable",
        "time",
    ]
    study.table("1,000 subsets and 100 slices; pairs are SIR / Student SIR", headings, rows)
