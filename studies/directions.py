"""Refined SIR against R's csMAVE on a suite of simulated models, and on further models of our own."""

import importlib.util
import json
import time

import numpy as np
from common import Study, geometric_mean
from threadpoolctl import threadpool_limits

import slicespan as ss

#: Links that played no part in building the method, with their numbers of directions.
OWN_MODELS = {
    "step": (1, lambda u, e: (u[0] > 0.3) + 0.3 * e),
    "counts": (1, lambda u, e: np.floor(np.exp(u[0] + 0.6 * e))),
    "ring": (2, lambda u, e: np.abs(np.hypot(u[0], u[1]) - 1.2) + 0.15 * e),
    "greater": (2, lambda u, e: np.maximum(u[0], u[1]) + 0.3 * e),
    "skewness": (2, lambda u, e: u[0] + np.tanh(2 * u[1]) * (e * e - 1) / 2 + 0.2 * e),
    "three": (3, lambda u, e: np.tanh(2 * u[0]) + np.abs(u[1]) * u[2] + 0.3 * e),
}


def load_suite(folder):
    specification = importlib.util.spec_from_file_location("suite", folder / "suite.py")
    specification.loader.exec_module(suite := importlib.util.module_from_spec(specification))
    return suite


def covered(model, truth, X):
    """The share of intervals that cover the true direction nearest to each that was found."""
    z = X - X.mean(axis=0)
    nearest = np.linalg.lstsq(z @ truth.T, z @ model.components_.T)[0].T @ truth
    nearest /= (z @ nearest.T).std(axis=0)[:, None]
    return np.mean(np.abs(model.components_ - nearest) < 1.96 * model.standard_errors_)


def against_mave(study, suite):
    cases = json.loads((study.options.data / "reference" / "mave.json").read_text())["cases"][
        :: study.size(1, 49)
    ]
    for case in cases:
        X, y, truth = suite.make_case(case["model"], case["design"], case["n"], seed=case["seed"])
        model, chosen = (
            ss.RefinedSIR(len(truth)).fit(X, y),
            ss.choose_method(X, y, n_components=len(truth)).estimator,
        )
        case["ours"], case["default"] = (
            suite.error(own.components_, truth, X) for own in (model, chosen.fit(X, y))
        )
        case["right"], case["covered"] = (
            ss.RefinedSIR().fit(X, y).dimension_ == len(truth),
            covered(model, truth, X),
        )
    sizes = sorted({case["n"] for case in cases})

    def ratio(name, n, model=None):
        return geometric_mean(
            [
                case[name] / case["error"]
                for case in cases
                if case["n"] == n and model in (None, case["model"])
            ]
            or [1]
        )

    def mean(name, n):
        return float(np.mean([case[name] for case in cases if case["n"] == n]))

    rows = [
        [
            n,
            ratio("ours", n),
            ratio("default", n),
            mean("ours", n),
            mean("error", n),
            f"{mean('right', n):.1%}",
            f"{mean('covered', n):.1%}",
        ]
        for n in sizes
    ]
    study.table(
        "Error over csMAVE's, with d given",
        ["n", "refined", "default method", "mean error", "csMAVE's", "d right", "covered"],
        rows,
    )
    rows = [
        [f"{name}, {n}", *(ratio(key, n, model) for model in suite.MODELS)]
        for n in sizes
        for name, key in (("refined", "ours"), ("default", "default"))
    ]
    study.table("The same ratio, by model", ["", *suite.MODELS], rows)


def own_models(study, suite):
    rows = []
    for name, (d, link) in list(OWN_MODELS.items())[: study.size(None, 1)]:
        found = []
        for seed in study.seeds(18):
            random = np.random.default_rng([15, seed])
            X = suite.predictors(
                ["corr", "skew", "nonlin", "mixture", "dummy", "normal"][seed % 6], 800, 12, random
            )
            truth = np.linalg.qr(random.normal(size=(12, d)))[0].T
            y = link(truth @ X.T, random.normal(size=800))
            errors = [
                suite.error(kind(d).fit(X, y).components_, truth, X)
                for kind in (ss.RefinedSIR, ss.SIR, ss.DirectionalRegression)
            ]
            found.append([*errors, ss.RefinedSIR().fit(X, y).dimension_ == d])
        rows.append([name, d, *np.median(found, axis=0)[:3].tolist(), f"{np.mean(found, axis=0)[3]:.0%}"])
    study.table(
        "Median error on other models, 800 × 12, dense directions",
        ["link", "d", "refined", "SIR", "directional regression", "d right"],
        rows,
    )


def noise(study, suite):
    shares = {}
    for n, p in [(100, 10), (400, 10), (400, 40), (2000, 10)][: study.size(None, 1)]:
        randoms = (np.random.default_rng([16, seed]) for seed in study.seeds(200))
        samples = (
            (suite.predictors(["corr", "skew"][random.integers(2)], n, p, random), random.normal(size=n))
            for random in randoms
        )
        shares[f"{n:,} × {p}"] = (
            f"{np.mean([ss.RefinedSIR().fit(*sample).dimension_ == 0 for sample in samples]):.1%}"
        )
    study.table("d = 0 in pure noise, 200 draws", list(shares), [list(shares.values())])


def growth(study, suite):
    sizes, rows = study.size([10**4, 10**5, 10**6], [3000]), []
    for model, design in [
        ("rational", "nonlin"),
        ("meanvar", "mixture"),
        ("signlog", "skew"),
        ("xia4", "dummy"),
    ][: study.size(None, 1)]:
        cases = ([suite.make_case(model, design, n, seed=seed) for seed in (7, 8)] for n in sizes)
        errors = [
            np.mean(
                [suite.error(ss.RefinedSIR(len(B)).fit(X, y).components_, B, X) * len(y) for X, y, B in own]
            )
            for own in cases
        ]
        rows.append([f"{model}, {design}", *map(float, errors)])
    study.table(
        "Error × n, which is constant if the error falls like 1/n",
        ["model", *(f"{n:,}" for n in sizes)],
        rows,
    )


def speed(study, suite):
    seconds = {}
    with threadpool_limits(1):
        for n in study.size([400, 2000, 5000], [400]):
            cases = [
                suite.make_case(model, designs[0], n, seed=7)
                for model, (_, _, designs) in suite.MODELS.items()
            ]
            start = time.perf_counter()
            for X, y, truth in cases:
                ss.RefinedSIR(len(truth)).fit(X, y)
            seconds[f"{n:,}"] = (time.perf_counter() - start) / len(cases)
    study.table("Mean seconds on one thread, with d given", list(seconds), [list(seconds.values())])


if __name__ == "__main__":
    study = Study(
        __file__, __doc__, "a folder with suite.py, and reference/mave.json with csMAVE's errors on it"
    )
    for part in (against_mave, own_models, noise, growth, speed):
        part(study, load_suite(study.options.data))
