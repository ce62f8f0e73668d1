"""Default predictions on real data: against boosting on tables and classes, and against PLS on spectra."""

import numpy as np
import pandas as pd
from common import Study, geometric_mean
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_wine, make_friedman1
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import GridSearchCV, KFold

from slicespan import SIRClassifier, SIRRegressor

#: File, target, and columns that are no predictors.
TABLES = {
    "galaxies": ("sdss_sfr", "sfr", "mass"),
    "quasars": ("sdss_quasars", "z", ""),
    "turbine, NOx": ("gas_turbine", "NOX", "CO year"),
    "proteins": ("tables/casp", "RMSD", ""),
    "housing": ("tables/housing", "median_house_value", ""),
    "GOODS-N": ("tables/goodsn", "logmass", "RA DEC"),
    "photometric redshifts": ("tables/photo_morph", "redshift", ""),
    "bike hires": ("tables/bikeshare", "bikers", "casual registered"),
    "wages": ("tables/wage", "logwage", "wage"),
    "hitters": ("tables/hitters", "Salary", ""),
}
CLASSES = {
    "Kepler": ("tables/koi", "status", ""),
    "ROSAT": ("tables/rosat", "cls", ""),
    "default": ("tables/default", "default", ""),
}
#: These played no part in building the predictor.
FURTHER = {
    "turbine, CO": ("gas_turbine", "CO", "NOX year"),
    "galaxy masses": ("sdss_sfr", "mass", "sfr"),
    "debutaniser": ("streams/debutanizer", "y", ""),
}


def split(study, X, y):
    """Shuffle, keep at most 30,000 rows, and hold out a quarter."""
    order = (
        pd.RangeIndex(len(y))
        .to_series()
        .sample(frac=1, random_state=11)
        .to_numpy()[: study.size(30_000, 300)]
    )
    train, test = np.split(order, [len(order) * 3 // 4])
    X, y = np.asarray(X, dtype=float), np.asarray(y)
    return X[train], y[train], X[test], y[test]


def table(study, file, target, others):
    rows = pd.read_parquet(study.options.data / f"{file}.parquet").drop(columns=others.split()).dropna()
    rows = rows[(rows != 0).all(axis=1)] if file == "sdss_quasars" else rows
    y = rows.pop(target)
    return split(study, pd.get_dummies(rows, drop_first=True), np.log(y) if target == "Salary" else y)


def coverage(model, X, y):
    """Return which rows their 90% interval covers, from the narrowest to the widest."""
    lower, upper = model.predict_interval(X).T
    return ((lower <= y) & (y <= upper))[np.argsort(upper - lower, kind="stable")]


def numbers(study, title, sets):
    rows, pooled = [], []
    for name, (X, y, new, truth) in sets:
        model = SIRRegressor().fit(X, y)
        ours, theirs = (
            root_mean_squared_error(truth, own.predict(new))
            for own in (model, HistGradientBoostingRegressor(random_state=0).fit(X, y))
        )
        pooled.append(covered := coverage(model, new, truth))
        worst = f"{min(map(np.mean, np.array_split(covered, 5))):.1%}" if len(y) + len(truth) > 5000 else ""
        rows.append([name, f"{len(y):,} × {X.shape[1]}", ours, ours / theirs, f"{covered.mean():.1%}", worst])
    rows.append(
        ["all", "", "", geometric_mean([row[3] for row in rows]), f"{np.concatenate(pooled).mean():.1%}", ""]
    )
    study.table(
        title, ["data", "training rows", "RMSE", "over boosting's", "covered", "in the worst fifth"], rows
    )


def classes(study, title, sets):
    rows = []
    for name, (X, y, new, truth) in sets:
        model, boosting = (
            SIRClassifier().fit(X, y),
            HistGradientBoostingClassifier(early_stopping=True, random_state=0).fit(X, y),
        )
        ours, theirs = (
            log_loss(truth, own.predict_proba(new), labels=own.classes_) for own in (model, boosting)
        )
        rows.append(
            [
                name,
                f"{len(y):,} × {X.shape[1]:,}",
                ours,
                ours / theirs,
                f"{np.sum(model.predict(new) == truth):,} of {len(truth):,}",
            ]
        )
    rows.append(["all", "", "", geometric_mean([row[3] for row in rows]), ""])
    study.table(title, ["data", "training rows", "log loss", "over boosting's", "right"], rows)


def tumours(study):
    rows = pd.read_csv(study.options.data / "tables/khan.csv.gz")
    train, y = rows.pop("split") == "train", rows.pop("tumour").to_numpy()
    return rows[train].to_numpy(), y[train], rows[~train].to_numpy(), y[~train]


def calibrations(study):
    """Yield each name, table, target, and which rows train."""
    folder = study.options.data
    tecator, gasoline = (pd.read_csv(folder / f"{name}.csv") for name in ("tecator", "gasoline"))
    yield "Tecator", tecator, "fat", tecator.index < 172
    if study.options.quick:
        return
    yield "gasoline", gasoline, "octane", gasoline.index < 50
    for target in ("Nt", "Ciso", "CEC"):
        soil = pd.read_parquet(folder / "nirsoil.parquet").dropna(subset=target)
        yield "soil", soil, target, soil.train == 1
    for name, targets in {
        "cookie": "fat sucrose water",
        "mash": "Glucose Ethanol",
        "yarn": "density",
        "plums": "brix",
    }.items():
        rows = pd.read_parquet(folder / "spectra" / f"{name}.parquet").sample(frac=1, random_state=11)
        for target in targets.split():
            yield (
                name,
                rows,
                target,
                rows.split == "train" if "split" in rows else np.arange(len(rows)) < len(rows) * 3 // 4,
            )


def spectra(study):
    rows, pooled = [], []
    for name, own, target, train in calibrations(study):
        X, y = own.filter(regex="^nm"), own[target].to_numpy()
        grid = {"n_components": range(1, min(21, train.sum() * 4 // 5 - 1))}
        pls = GridSearchCV(
            PLSRegression(scale=False),
            grid,
            cv=KFold(5, shuffle=True, random_state=0),
            scoring="neg_mean_squared_error",
        )
        model = SIRRegressor().fit(X[train], y[train])
        ours, theirs = (
            root_mean_squared_error(y[~train], fitted.predict(X[~train]))
            for fitted in (model, pls.fit(X[train], y[train]))
        )
        pooled.append(coverage(model, X[~train], y[~train]))
        rows.append(
            [
                f"{name}, {target}",
                f"{train.sum()} / {(~train).sum()}",
                ours,
                ours / theirs,
                f"{pooled[-1].mean():.0%}",
            ]
        )
    rows.append(
        ["all", "", "", geometric_mean([row[3] for row in rows]), f"{np.concatenate(pooled).mean():.1%}"]
    )
    study.table("Spectra", ["data", "rows to train / test", "RMSE", "over PLS's", "covered"], rows)


if __name__ == "__main__":
    study = Study(__file__, __doc__, data="the folder of data sets")
    some = slice(study.size(None, 1))
    numbers(study, "Tables", [(name, table(study, *own)) for name, own in list(TABLES.items())[some]])
    classes(
        study,
        "Classes",
        [*((name, table(study, *own)) for name, own in CLASSES.items()), ("tumours", tumours(study))][some],
    )
    spectra(study)
    if not study.options.quick:
        bundled = {
            "diabetes": load_diabetes(return_X_y=True),
            "Friedman's first": make_friedman1(5000, noise=1, random_state=0),
        }
        sets = [
            *((name, table(study, *own)) for name, own in FURTHER.items()),
            *((name, split(study, *own)) for name, own in bundled.items()),
        ]
        numbers(study, "Further tables", sets)
        bundled = {"breast cancer": load_breast_cancer, "wine": load_wine, "digits": load_digits}
        classes(
            study,
            "Further classes",
            [(name, split(study, *load(return_X_y=True))) for name, load in bundled.items()],
        )
