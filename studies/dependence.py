"""Do the figures hold when rows are in time order, come in replicates, or have inverse-variance weights?"""

from functools import partial

import numpy as np
from common import Study
from scipy.signal import lfilter

import slicespan as ss

P = 8
TRUTH = np.array([2, -2, 1, 0, 0, 0, 0, 0]) / 3


def series(correlation, random, n, p):
    """Stationary AR(1) columns of unit variance."""
    steps = random.normal(size=(n, p)) * np.sqrt(1 - correlation**2)
    steps[0] = random.normal(size=p)
    return lfilter([1], [1, -correlation], steps, axis=0)


def walks(random, n, p):
    return random.normal(size=(n, p)).cumsum(axis=0) / np.sqrt(n / 12)


def replicates(random, n, p):
    return np.repeat(random.normal(size=(n // 10, p)), 10, axis=0) * 0.99 + 0.14 * random.normal(size=(n, p))


def independent(random, n, p):
    return random.normal(size=(n, p))


#: By name: how columns are drawn, the rows, and what `fit` is told.
SETTINGS = {
    "independent": (independent, 1000, None),
    "AR(0.9)": (partial(series, 0.9), 1000, None),
    "AR(0.99)": (partial(series, 0.99), 1000, None),
    "AR(0.99), long": (partial(series, 0.99), 10_000, None),
    "random walks": (walks, 1000, None),
    "100 samples × 10, declared": (replicates, 1000, "groups"),
    "100 samples × 10, only adjacent": (replicates, 1000, None),
    "inverse-variance weights": (independent, 1000, "weights"),
}


def draw(setting, signal, seed):
    """Return the training rows, `fit`'s other arguments, and as many later rows."""
    columns, n, told = SETTINGS[setting]
    random = np.random.default_rng([14, signal, seed])
    X, noise = columns(random, 2 * n, P), columns(random, 2 * n, 1)[:, 0]
    extras = {"groups": np.arange(n) // 10} if told == "groups" else {}
    if told == "weights":
        spread = random.uniform(0.3, 1.5, 2 * n)
        noise, extras = noise * spread, {"sample_weight": 100 / spread[:n] ** 2}
    index = X @ TRUTH
    y = signal * (index + np.tanh(index) / 2) + noise
    return X[:n], y[:n], extras, X[n:], y[n:]


def without_signal(setting, seed):
    X, y, extras, _, _ = draw(setting, 0, seed)
    plain, chosen = (
        ss.SIR().fit(X, y, **extras),
        ss.choose_method(X, y, **extras).estimator.fit(X, y, **extras),
    )
    drop = ss.drop_test(ss.SIR(1), X, y, **extras).p_value < 0.05
    r2 = ss.SIRRegressor().fit(X, y, **extras).r2_
    return plain.n_effective_, plain.dimension_ == 0, chosen.dimension_ == 0, drop.mean(), r2


def with_signal(setting, seed):
    X, y, extras, later, later_y = draw(setting, 1, seed)
    chosen = ss.choose_method(X, y, **extras).estimator.fit(X, y, **extras)
    covered = []
    for model in (ss.SIR(1).fit(X, y, **extras), ss.RefinedSIR(1).fit(X, y, **extras)):
        # The truth is scaled as the fit is: its index has unit variance in these rows.
        truth = TRUTH / np.sqrt(np.cov(X @ TRUTH, aweights=extras.get("sample_weight"), bias=True))
        covered.append(np.mean(np.abs(model.components_[0] - truth) < 1.96 * model.standard_errors_[0]))
    lower, upper = ss.SIRRegressor().fit(X, y, **extras).predict_interval(later).T
    found = ss.SIR().fit(X, y, **extras).dimension_
    return (
        found > 0,
        found == 1,
        chosen.dimension_ > 0,
        *covered,
        np.mean((lower <= later_y) & (later_y <= upper)),
    )


def declared_dependent(order, seed):
    random = np.random.default_rng([15, seed])
    model, law, n = (
        random.choice(["I", "III"]),
        random.choice(["normal", "student"]),
        random.choice([100, 500, 3000]),
    )
    X, y, _ = ss.datasets.make_model(model, n, law=law, random_state=random)
    rows = np.argsort({"as drawn": np.arange(n), "by y": y, "by a predictor": X[:, 0]}[order])
    return ss.SIR().fit(X[rows], y[rows]).n_effective_ < n


def shares(values):
    return [f"{value:.1%}" for value in values]


if __name__ == "__main__":
    study = Study(__file__, __doc__)
    seeds, settings = study.seeds(200), list(SETTINGS)[study.size(0, -2) :]
    rows = []
    for setting in settings:
        found = np.array([without_signal(setting, seed) for seed in seeds])
        rows.append(
            [
                setting,
                f"{np.median(found[:, 0]):,.0f}",
                *shares(found[:, 1:4].mean(axis=0)),
                np.median(found[:, 4]),
            ]
        )
    headings = [
        "rows",
        "effective rows",
        "d = 0, SIR",
        "d = 0, default method",
        "drop tests at 0.05",
        "median held-out R²",
    ]
    study.table("No signal, 200 draws", headings, rows)
    rows = [
        [setting, *shares(np.mean([with_signal(setting, seed) for seed in seeds], axis=0))]
        for setting in settings
    ]
    headings = [
        "rows",
        "found, SIR",
        "d = 1, SIR",
        "found, default method",
        "loadings covered, SIR",
        "loadings covered, refined",
        "later rows covered",
    ]
    study.table("A signal, 200 draws", headings, rows)
    orders = ["as drawn", "by y", "by a predictor"]
    rows = [
        shares(np.mean([declared_dependent(order, seed) for seed in study.seeds(1000)]) for order in orders)
    ]
    study.table("Independent rows that are taken as dependent, 1,000 draws", orders, rows)
