"""Refined SIR against planted directions, and the default's choice of it."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

import slicespan as ss
from slicespan.core.chunk import Chunk
from slicespan.reduce.forward.laws import candidate_laws
from slicespan.reduce.forward.network import Network
from slicespan.reduce.forward.objective import Coordinates, Objective

B = np.array([[1, 1, 0, 0, 0, -1], [0, 0, 1, 0, 1, 0]]) / np.sqrt([[3], [2]])
LINKS = {
    "oscillating": ([1], lambda u, e: np.cos(3.5 * u[1]) + 0.3 * e),
    "spread only": ([0], lambda u, e: np.exp(u[0]) * e),
    "two modes": ([0], lambda u, e: np.sign(e) * (2 + np.tanh(u[0])) + 0.1 * e),
    "a product": ([0, 1], lambda u, e: u[0] * u[1] + 0.3 * e),
    "mean and spread": ([0, 1], lambda u, e: 2 * u[0] + np.exp(u[1] / 1.5) * e),
    "classes": (
        [0, 1],
        lambda u, e: np.where(u[0] ** 2 + 0.2 * e > 0.6, "rim", np.where(u[1] > 0, "up", "down")),
    ),
    "two responses": ([0, 1], lambda u, e: np.column_stack([u[0] ** 2 + 0.4 * e, u[1] - 0.4 * e])),
}


def bent(random, n):
    """Predictors that break the linearity condition: one bends along another, one is skewed, one is a dummy."""
    X = random.normal(size=(n, 6))
    X[:, 3] = 0.6 * (X[:, 0] ** 2 - 1) + 0.5 * X[:, 3]
    X[:, 4], X[:, 5] = np.exp(X[:, 4] / 2) - 1.1, 2 * (X[:, 5] > 0.5) - 0.6
    return X


def sample(link, n=1000, seed=0):
    random, (used, response) = np.random.default_rng(seed), LINKS[link]
    X = bent(random, n)
    return X, response(B @ X.T, random.normal(size=n)), B[used]


def error(model, truth, X):
    return 1 - ss.proximity(model.components_, truth, np.cov(X.T))


@pytest.mark.parametrize("link", LINKS)
def test_it_finds_the_directions_and_their_number(link):
    X, y, truth = sample(link)
    model = ss.RefinedSIR().fit(X, y)
    assert model.dimension_ == len(truth) and error(model, truth, X) < 0.02


@settings(max_examples=6)
@given(st.integers(0, 1000), st.booleans(), st.integers(0, 1))
def test_the_gradient_is_that_of_the_loss(seed, labels, which):
    random = np.random.default_rng(seed)
    y = random.integers(4, size=60).astype(float) if labels else random.normal(size=60)
    rows = Chunk(random.normal(size=(60, 4)), y, random.uniform(1, 2, 60))
    laws = candidate_laws(rows, labels)
    objective = Objective(
        Coordinates(np.zeros(4), np.eye(4), None, np.empty(0)), laws[which % len(laws)], rows
    )
    network = objective.with_outputs(Network.untrained(np.eye(2, 4), 3, 1))
    network = network.moved(0.3 * random.normal(size=len(network.weights())))
    step = 1e-6 * random.normal(size=len(network.weights()))
    change = (objective.loss(network.moved(-step))[0] - objective.loss(network.moved(step))[0]) / 2
    assert change == pytest.approx(objective.loss(network)[1] @ step, rel=1e-4)


def test_noise_has_no_direction():
    random = np.random.default_rng(0)
    shapes = [(100, 5), (300, 10), (300, 50), (80, 200)] * 4
    assert (
        sum(
            ss.RefinedSIR().fit(random.normal(size=shape), random.normal(size=shape[0])).dimension_
            for shape in shapes
        )
        <= 1
    )


def test_every_row_counts_in_memory_and_on_dask():
    X, y, truth = sample("mean and spread", 60_000)
    model = ss.RefinedSIR(2).fit(X, y)
    assert error(model, truth, X) < 3e-4 < error(ss.SIR(2).fit(X, y), truth, X) / 10
    lazy = ss.RefinedSIR(2).fit(da.from_array(X, chunks=(25_000, -1)), y)
    np.testing.assert_allclose(lazy.components_, model.components_, atol=1e-7)


def test_units_order_and_threads_change_nothing():
    X, y, _ = sample("oscillating", 4000)
    order, units = np.random.default_rng(0).permutation(4000), 10.0 ** np.arange(-3, 3)
    expected = ss.RefinedSIR().fit_transform(X, y)
    with threadpool_limits(1):
        other = ss.RefinedSIR().fit((X * units)[order, ::-1], y[order])
    np.testing.assert_allclose(other.transform((X * units)[:, ::-1]), expected, atol=1e-6)


def test_directions_come_in_order_of_importance():
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 4))
    y = 0.4 * X[:, 0] ** 2 + 2 * X[:, 2] + 0.5 * random.normal(size=2000)
    model = ss.RefinedSIR().fit(X, y)
    np.testing.assert_allclose(np.abs(model.components_).argmax(axis=1), [2, 0])
    assert model.eigenvalues_[0] > 3 * model.eigenvalues_[1]
    assert model.eigenvalues_.sum() == pytest.approx(1 - 0.25 / y.var(), abs=0.02)


def test_intervals_and_drop_tests_hold_their_level():
    scores, p_values = [], []
    for seed in range(25):
        X, y, _ = sample("spread only", 600, seed)
        model = ss.RefinedSIR(1).fit(X, y)
        scores.append(model.components_[0, 2:5] / model.standard_errors_[0, 2:5])
        p_values.append(ss.drop_test(ss.RefinedSIR(1), X, y).p_value)
    assert 0.75 < np.std(scores) < 1.25
    assert (
        np.mean(np.array(p_values)[:, 2:5] < 0.05) < 0.12 and np.max(np.array(p_values)[:, [0, 1, 5]]) < 1e-3
    )
    assert ss.backward_select(ss.RefinedSIR(1), X, y, level=0.001).kept == ["x0", "x1", "x5"]


def test_a_covariate_may_change_the_link():
    random = np.random.default_rng(0)
    X, site = random.normal(size=(800, 6)), random.integers(2, size=800)
    y = (2 * site - 1) * (X @ B[0]) + 3 * site + 0.3 * random.normal(size=800)
    model = ss.RefinedSIR().fit(X + site[:, None], y, covariate=site)
    assert model.dimension_ == 1 and error(model, B[0], X) < 0.01


@pytest.mark.parametrize(("n", "p"), [(150, 400), (3000, 200)])
def test_many_columns_are_refined_too(n, p):
    random = np.random.default_rng(0)
    peaks = np.exp(-(((np.arange(p) / p - np.linspace(0.1, 0.9, 6)[:, None]) / 0.1) ** 2))
    amounts = bent(random, n)
    X, index = amounts @ peaks + 0.05 * random.normal(size=(n, p)), amounts @ B[0]
    y = np.exp(index) + 0.1 * random.normal(size=n)
    refined, plain = (
        1 - np.corrcoef(kind(1).fit_transform(X, y)[:, 0], index)[0, 1] ** 2
        for kind in (ss.RefinedSIR, ss.SIR)
    )
    assert refined < plain / 2


def test_its_own_likelihood_is_the_criterion_of_dimension():
    X, y, _ = sample("a product")
    assert ss.select_dimension(ss.RefinedSIR(), X, y).dimension == 2
    with pytest.raises(ss.DataError, match="does not apply"):
        ss.select_dimension(ss.RefinedSIR(), X, y, criterion="ladle")


@pytest.mark.parametrize(
    ("law", "expected", "word"), [("normal", ss.SIR, "light"), ("student", ss.StudentSIR, "heavy")]
)
def test_the_default_keeps_sir_where_it_is_as_good(law, expected, word):
    X = ss.datasets.make_predictors(1000, 6, law, random_state=0)
    choice = ss.choose_method(X, X @ B[0] + 1.5 * np.random.default_rng(1).normal(size=1000))
    assert type(choice.estimator) is expected and word in choice.reason


@pytest.mark.parametrize("link", ["a product", "mean and spread", "classes"])
def test_the_default_refines_where_sir_is_biased_or_blind(link, cli):
    X, y, truth = sample(link)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv("t.csv", index=False)
    result = cli("fit t.csv --target y --json").json
    assert (
        result["method"] == "refined"
        and result["start"]
        and "SIR" in result["reason"]
        and not result["notes"]
    )
    assert ss.proximity(result["components"], truth) > 0.97
