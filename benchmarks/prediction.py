"""Tuned regularisation and prediction, beside PLS."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV

from slicespan import SIR, SIRRegressor

from .timing import catalogue, command, duration, peak_bytes, real_data, row, seconds, table


def main():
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
            for label, extra in (("", []), (" -o", ["-o", folder / "m"])):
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
