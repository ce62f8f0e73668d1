"""Awkward inputs, crossed with everything that predicts."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import slicespan as ss


def stream(X, y):
    model = ss.StreamSIR()
    for rows in np.array_split(np.arange(len(y)), 3):
        model.partial_fit(X[rows], y[rows])
    return model


#: Each fits, and returns a function of new rows.
PREDICTORS = {
    "refined": lambda X, y: ss.SIRRegressor(ss.RefinedSIR()).fit(X, y).predict,
    "two responses": lambda X, y: ss.SIRRegressor().fit(X, np.column_stack([y, np.abs(y)])).predict,
    "classes": lambda X, y: ss.SIRClassifier().fit(X, np.where(y > 0, "up", "down")).predict_proba,
    "stream": lambda X, y: stream(X, y).predict,
    "stream of classes": lambda X, y: stream(X, y > 0).predict_proba,
}
each = pytest.mark.parametrize("name", PREDICTORS)


@each
@pytest.mark.parametrize(
    "change", [lambda X: X * [1e-17, 1e12, 1, 1, 1, 1], lambda X: X + 1e9], ids=["units", "offset"]
)
def test_units_and_offsets_move_no_prediction(name, change, base):
    X, y = base
    plain, changed = PREDICTORS[name](X, y)(X), PREDICTORS[name](change(X), y)(change(X))
    np.testing.assert_allclose(changed, plain, atol=2e-3 * plain.std())


@each
@pytest.mark.parametrize(
    "extra", [lambda X: np.full(len(X), 0.1), lambda X: X[:, 0] - X[:, 1]], ids=["constant", "copy"]
)
def test_a_column_that_adds_nothing_spoils_nothing(name, extra, base):
    X, y = base
    wider = np.column_stack([X, extra(X)])
    plain = PREDICTORS[name](X, y)(X)
    assert np.std(PREDICTORS[name](wider, y)(wider) - plain) < 0.15 * plain.std()


@each
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_cell_that_is_no_number_is_refused_by_its_column(name, value, base):
    X, y = base
    bad = X.copy()
    bad[3, 4] = value
    for call in (lambda: PREDICTORS[name](bad, y), lambda: PREDICTORS[name](X, y)(bad)):
        with pytest.raises(ss.DataError, match="column 4"):
            call()


@each
def test_noise_is_predicted_by_little_more_than_its_mean(name):
    random = np.random.default_rng(0)
    X, y, new = random.normal(size=(300, 60)), random.normal(size=300), random.normal(size=(500, 60))
    assert PREDICTORS[name](X, y)(new).std(axis=0).max() < (0.2 if "class" in name else 0.35)


@settings(max_examples=25, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 4), st.sampled_from([0, 1, 8]), st.booleans())
def test_any_stream_gives_finite_predictions_within_their_intervals(seed, p, decimals, heavy):
    random, model = np.random.default_rng(seed), ss.StreamSIR(min_block_size=8)
    for size in random.integers(8, 80, 6):
        X = (random.standard_t(1 if heavy else 30, (size, p)) + random.normal(size=p)).round(decimals)
        model.partial_fit(X, (X[:, 0] * random.choice([1, 1, -3]) + random.normal(size=size)).round(decimals))
    (lower, upper), predicted = model.predict_interval(X, 0.5).T, model.predict(X)
    assert np.isfinite(upper - lower).all() and (lower <= predicted).all() and (predicted <= upper).all()
