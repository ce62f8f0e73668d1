"""The galaxy study: whose directions predict best, the dimension by BIC, and stability over random subsets."""

import time

import numpy as np
import pandas as pd
from common import Study
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler

import slicespan as ss
from slicespan import SIR, StudentSIR, plot, proximity, select_dimension, subset_stability
from slicespan.datasets import make_model

RIVALS = SIR, StudentSIR, ss.SAVE, ss.DirectionalRegression, ss.PHD, ss.MSIR


def held_out_errors(study, name, X, y):
    """Compare the default's directions with each method's at its d, by the test error of one link on the indices."""
    rows = np.random.default_rng(0).permutation(len(y))[: study.size(None, 600)]
    X, y = pd.get_dummies(X, drop_first=True).to_numpy(float)[rows], y.to_numpy(float)[rows]
    train, test = slice(len(y) // 4, None), slice(len(y) // 4)
    default = ss.choose_method(X[train], y[train]).estimator.fit(X[train], y[train])
    others = [kind(default.n_components_).fit(X[train], y[train]) for kind in RIVALS]

    def error(model):
        indices = RobustScaler().fit_transform(model.transform(X))
        link = make_pipeline(
            Nystroem(gamma=0.5 / indices.shape[1], n_components=study.size(400, 20), random_state=0),
            RidgeCV([1e-4, 1e-3, 1e-2, 0.1, 1]),
        )
        return float(
            np.sqrt(
                np.mean(
                    (
                        link.fit(np.arcsinh(indices[train]), y[train]).predict(np.arcsinh(indices[test]))
                        - y[test]
                    )
                    ** 2
                )
            )
        )

    return [name, type(default).__name__, default.dimension_, *map(error, [default, *others])]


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
    study = Study(__file__, __doc__, data="the folder that holds sdss_sfr.parquet and tables")
    galaxies = pd.read_parquet(study.options.data / "sdss_sfr.parquet").dropna()
    goodsn, bikes = (
        pd.read_parquet(study.options.data / "tables" / f"{name}.parquet").dropna()
        for name in ("goodsn", "bikeshare")
    )
    tables = [
        ("galaxies", galaxies.drop(columns=["sfr", "mass"]), galaxies.sfr),
        ("GOODS-N", goodsn.drop(columns=["logmass", "RA", "DEC"]), goodsn.logmass),
        ("bike hires", bikes.drop(columns=["bikers", "casual", "registered"]), bikes.bikers),
    ]
    headings = ["data", "default method", "d", "default", *(kind.__name__ for kind in RIVALS)]
    study.table(
        "Test RMSE of a kernel ridge on d indices", headings, [held_out_errors(study, *own) for own in tables]
    )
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
