"""Default settings on real data: spectra against PLS, intervals for galaxies, and a drifting gas turbine."""

from itertools import pairwise

import numpy as np
import pandas as pd
from common import Study
from slicespan.core.spline import fit_spline

from slicespan import SIR, SIRRegressor, StreamSIR, evaluate, plot


def spectra(study):
    folder, rows = study.options.data, []
    tecator, gasoline = (pd.read_csv(folder / f"{name}.csv") for name in ("tecator", "gasoline"))
    soil = pd.read_parquet(folder / "nirsoil.parquet")
    sets = [
        ("Tecator", tecator, "fat", tecator.index < 172),
        ("gasoline", gasoline, "octane", gasoline.index < 50),
    ]
    for name, table, target, training in sets + study.size(
        [("soil", soil, own, soil.train == 1) for own in ("Nt", "Ciso", "CEC")], []
    ):
        train, test = (
            (part.filter(like="nm"), part[target])
            for part in (table[own].dropna(subset=target) for own in (training, ~training))
        )
        rmse = evaluate(SIRRegressor(), *train, test=test).rmse
        rows.append(
            [
                f"{name}, {target}",
                f"{len(train[1])} / {len(test[1])}",
                *rmse.values(),
                f"{rmse['slicespan'] / rmse['PLS']:.2f}",
            ]
        )
    study.table("Test RMSE on spectra", ["data", "rows to train / test", *rmse, "against PLS"], rows)


def intervals(study):
    table = pd.read_parquet(study.options.data / "sdss_sfr.parquet").dropna().sample(frac=1, random_state=0)
    X, y, split = table.drop(columns=["sfr", "mass"]), table.sfr.to_numpy(), study.size(15_000, 1000)
    model = SIRRegressor().fit(X[:split], y[:split])
    lower, upper = model.predict_interval(X[split:]).T
    covered = (lower <= y[split:]) & (y[split:] <= upper)
    parts = [slice(None), *np.array_split(np.argsort(model.predict(X[split:])), 5)]
    rows = [
        ["covered", *(f"{covered[own].mean():.1%}" for own in parts)],
        ["mean width", *((upper - lower)[own].mean() for own in parts)],
    ]
    study.table(
        f"90% intervals for {len(covered):,} held-out galaxies, by fifth of the prediction",
        ["", "all", *"12345"],
        rows,
    )


def turbine(study):
    table = pd.read_parquet(study.options.data / "gas_turbine.parquet")
    X, rows = table.iloc[:, :9].to_numpy(), []
    cuts = {"year": np.flatnonzero(np.diff(table.year)) + 1, "1,500 rows": np.arange(1500, len(X), 1500)}
    for target in study.size(("NOX", "CO"), ("NOX",)):
        for name, starts in cuts.items():
            blocks, y = np.split(np.arange(len(X)), starts), table[target].to_numpy()
            for d in study.size(("auto", 1, 2), ("auto",)):
                stream, errors = StreamSIR(SIR(d)), []
                for latest, coming in pairwise(blocks):
                    kept = stream.partial_fit(X[latest], y[latest]).n_components_
                    union = slice(latest[-1] + 1)
                    models = [stream, *(SIR(kept).fit(X[own], y[own]) for own in (union, latest))]
                    errors.append([next_error(model, X, y, latest, coming) for model in models])
                means = np.mean(errors, axis=0)
                rows.append(
                    [
                        target,
                        name,
                        f"{kept}{' (default)' * (d == 'auto')}",
                        *means,
                        f"{means[0] / means[1:].min():.2f}",
                    ]
                )
                if (target, name, d) == ("NOX", "1,500 rows", "auto"):
                    with study.figure("turbine", columns=2) as (left, right):
                        plot.stream_timeline(stream, ax=left), plot.stream_weights(stream, ax=right)
    headings = [
        "target",
        "blocks",
        "d",
        "stream",
        "SIR on the union",
        "SIR on the last block",
        "against the better",
    ]
    study.table("Mean RMSE on the next block, with the spline link fitted on the last", headings, rows)


def next_error(model, X, y, latest, coming):
    link = fit_spline(model.transform(X[latest]), y[latest], np.ones(len(latest)))
    return np.sqrt(np.mean((link(model.transform(X[coming])) - y[coming]) ** 2))


if __name__ == "__main__":
    study = Study(__file__, __doc__, data="the folder of data sets")
    for part in (spectra, intervals, turbine):
        part(study)
