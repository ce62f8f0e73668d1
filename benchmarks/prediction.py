"""Tuned regularisation and prediction, beside PLS and boosting."""

import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import GridSearchCV, cross_val_predict

from slicespan import SIR, SIRRegressor, evaluate

from .timing import catalogue, command, duration, peak_bytes, real_data, row, seconds, table


def against_boosting():
    """The yardstick gives what `fit` does: held-out predictions, from five folds, and a model of all the rows."""
    table(
        "SIRRegressor against boosting, 20 columns",
        "link",
        "rows",
        "fit",
        "boosting",
        "ratio",
        "predict 1,000,000",
        "boosting",
        "ratio",
    )
    makers = {
        "three indices": lambda n: catalogue(n, 20),
        "Friedman's first": partial(make_friedman1, n_features=20, noise=1, random_state=0),
    }
    for (name, make), n in product(makers.items(), (1500, 25_000, 300_000)):
        (X, y), ours, theirs = make(n), SIRRegressor(), HistGradientBoostingRegressor()
        fit = seconds(partial(ours.fit, X, y), 3)
        rival = seconds(partial(cross_val_predict, theirs, X, y), 3) + seconds(partial(theirs.fit, X, y), 3)
        new = np.resize(X, (1_000_000, 20))
        applied = [seconds(partial(own.predict, new), 3) for own in (ours, theirs)]
        row(
            name,
            f"{n:,}",
            duration(fit),
            duration(rival),
            f"{fit / rival:.2f}",
            *map(duration, applied),
            f"{applied[0] / applied[1]:.2f}",
        )


def evaluation():
    table("`evaluate`, against its rivals alone", "data", "time", "of which the rivals", "ratio")
    sets = {f"{n:,} × 24": catalogue(n, 24, "student") for n in (2000, 50_000)}
    if tecator := real_data("tecator.csv"):
        sets["Tecator"] = (rows := pd.read_csv(tecator)).filter(like="nm"), rows.fat
    for name, (X, y) in sets.items():
        whole = seconds(partial(evaluate, SIRRegressor(), X, y), 2)
        # With a slicespan model that costs next to nothing, what is left is the rivals' time.
        rivals = seconds(
            partial(evaluate, SIRRegressor(SIR(1, penalty=1.0), link="piecewise", refine=False), X, y), 2
        )
        row(name, duration(whole), duration(rivals), f"{whole / rivals:.1f}×")


def main():
    against_boosting()
    evaluation()
    table("Prediction", "job", "time", "beside it")
    X, y = catalogue(30_000, 352)
    ours = seconds(partial(SIR(regularization="ridge").fit, X, y))
    search = GridSearchCV(PLSRegression(), {"n_components": range(1, 21)}, cv=5)
    peer = seconds(partial(search.fit, X, y), 1)
    row(
        "tuned ridge SIR, 30,000 × 352",
        duration(ours),
        f"PLS grid search: {duration(peer)}, {peer / ours:.0f}× as long",
    )
    if tecator := real_data("tecator.csv"):
        rows = pd.read_csv(tecator)[:172]
        row(
            "SIRRegressor, Tecator",
            duration(seconds(partial(SIRRegressor().fit, rows.filter(like="nm"), rows.fat))),
            "",
        )
    X, y = catalogue(200, 20_000)
    for model in (SIR(), SIRRegressor()):
        fit = partial(model.fit, X, y)
        memory = f"peak {peak_bytes(fit) / 1e6:.0f} MB; a p × p matrix is 3,200 MB"
        row(f"{type(model).__name__}, 200 × 20,000", duration(seconds(fit)), memory)
    X, y = catalogue(362_887, 46, "student")
    row("SIRRegressor, 362,887 × 46", duration(seconds(partial(model.fit, X, y))), "")
    new = np.tile(X, (3, 1))[:1_000_000]
    row("predict, 1,000,000 × 46", duration(seconds(partial(model.predict, new))), "")

    table("Commands", "command", "time", "beside it")
    row("`--help`", duration(min(command("--help")[0] for _ in range(5))), "")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if galaxies := real_data("sdss_sfr.parquet"):
            for label, extra in (("", []), (" -o --report", ["-o", folder / "m", "--report", folder / "r"])):
                times = [
                    command("fit", galaxies, "--target", "sfr", "--exclude", "mass", *extra)[0]
                    for _ in range(3)
                ]
                row(f"`fit{label}`, 20,751 galaxies", duration(min(times)), "")
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_parquet(folder / "t.parquet")
        fit = ["fit", folder / "t.parquet", "--target", "y", "-o", folder / "m"]
        plain, reported = (
            min(command(*fit, *extra)[0] for _ in range(2)) for extra in ([], ["--report", folder / "r"])
        )
        row("`fit -o`, 362,887 × 46", duration(plain), "")
        row(
            "the same with `--report`",
            duration(reported),
            f"adds {duration(reported - plain)}; {(folder / 'r').stat().st_size / 1e6:.1f} MB",
        )
        pd.DataFrame(new).add_prefix("x").to_parquet(folder / "new.parquet")
        predict = ["predict", folder / "m", folder / "new.parquet", "-o", folder / "p.parquet"]
        row(
            "`predict`, 1,000,000 × 46, Parquet",
            duration(command(*predict)[0]),
            "with intervals, flags and start-up",
        )
