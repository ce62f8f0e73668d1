import numpy as np
import pytest
from helpers import rmse
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, Ridge

from slicespan.core.chunk import Chunk
from slicespan.model.intervals import Calibration
from slicespan.model.surface import softmax
from slicespan.predict.logistic import logistic_path
from slicespan.predict.ridge import Normal, Path
from slicespan.predict.smoothing import smooth


@given(st.integers(0, 1000), st.sampled_from([3, 30]))
def test_the_path_and_its_left_out_predictions_are_those_of_refitting(seed, p):
    random = np.random.default_rng(seed)
    X, y, weights = random.normal(size=(20, p)), random.normal(size=(20, 1)), random.uniform(0.5, 2, 20)
    features, penalties = np.column_stack([X, np.ones(20)]), np.array([100, 3, 0.1])
    path = Path(Normal.of(features, y, weights), np.diag([*[1.0] * p, 0]), penalties)
    whole = [Ridge(own).fit(X, y[:, 0], weights).coef_ for own in penalties]
    others = [Ridge(own).fit(X[1:], y[1:, 0], weights[1:]).predict(X[:1])[0] for own in penalties]
    np.testing.assert_allclose(path.coefficients()[:-1].T, whole, atol=1e-5)
    np.testing.assert_allclose(path.left_out(features, y, weights)[0], others, atol=1e-4)


def test_the_logistic_path_ends_at_scikit_learns_optimum():
    random = np.random.default_rng(0)
    X = random.normal(size=(500, 4))
    y = (2 * X[:, :3] + random.gumbel(size=(500, 3))).argmax(axis=1)
    features = np.column_stack([X, np.ones(500)])
    *_, last = logistic_path(
        features, np.eye(3)[y], np.ones(500), np.diag([1.0, 1, 1, 1, 0]), np.array([30, 7, 2])
    )
    np.testing.assert_allclose(
        softmax(features @ last), LogisticRegression(C=0.5).fit(X, y).predict_proba(X), atol=3e-3
    )


@pytest.mark.parametrize("n_classes", [3, 8])
def test_the_logistic_path_comes_as_near_from_a_similar_fit_as_from_nothing(n_classes):
    random = np.random.default_rng(0)
    X = random.normal(size=(500, 8))
    y = ((scores := 2 * X[:, :n_classes]) + random.gumbel(size=(500, n_classes))).argmax(axis=1)
    features, expected = (
        np.column_stack([X, np.ones(500)]),
        LogisticRegression(C=0.5).fit(X, y).predict_proba(X),
    )
    problem = features, np.eye(n_classes)[y], np.ones(500), np.diag([1.0] * 8 + [0])
    for penalties, start in ([30, 7, 2], None), ([2], scores):
        *_, last = logistic_path(*problem, np.array(penalties), start)
        # The steps end once they gain under 0.1% of the loss.
        np.testing.assert_allclose(softmax(features @ last), expected, atol=0.01)


@pytest.mark.parametrize("d", [1, 2, 3])
def test_a_surface_recovers_a_smooth_function(d):
    random = np.random.default_rng(d)
    z, new = random.normal(size=(2, 3000, d))

    def truth(rows):
        return np.sin(rows[:, 0]) + rows[:, 0] * rows[:, -1] / 3

    surface, _ = smooth(Chunk(z, truth(z) + 0.2 * random.normal(size=3000)), d)
    assert rmse(surface(new)[:, 0], truth(new)) < 0.09


def test_conformal_bounds_use_the_finite_sample_rank():
    calibration = Calibration.of(np.zeros(19), np.arange(1.0, 20), np.ones(19))
    np.testing.assert_allclose(calibration.half_widths(np.zeros(1), 0.9), [18])
    with pytest.raises(ValueError, match="highest level is 95%"):
        calibration.half_widths(np.zeros(1), 0.99)
