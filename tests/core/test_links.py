import numpy as np
import pytest
from helpers import rmse

from slicespan.core.ridge import fit_ridge
from slicespan.core.spline import fit_spline
from slicespan.model.intervals import Calibration
from slicespan.predict.candidates import fit_piecewise


@pytest.mark.parametrize("d", [1, 2, 3])
def test_the_spline_recovers_a_smooth_function_and_its_gradient_is_its_slope(d):
    random = np.random.default_rng(d)
    z, new = random.normal(size=(2, 3000, d))

    def truth(rows):
        return np.sin(rows[:, 0]) + rows[:, 0] * rows[:, -1] / 3

    link = fit_spline(z, truth(z) + 0.2 * random.normal(size=3000), np.ones(3000))
    assert rmse(link(new), truth(new)) < 0.06
    for compress in (False, True):
        link.compress, step = compress, 1e-5 * np.eye(d)[0]
        values, slopes = link.with_gradient(new)
        np.testing.assert_allclose(values, link(new), atol=1e-9)
        np.testing.assert_allclose(slopes[:, 0], (link(new + step) - link(new - step)) / 2e-5, atol=1e-4)


@pytest.mark.parametrize("shape", [lambda z: 2 * z, np.arcsinh])
def test_the_spline_copes_with_cauchy_indices(shape):
    random = np.random.default_rng(0)
    z, new = random.standard_cauchy((2, 2000))
    link = fit_spline(z[:, None], shape(z) + 0.1 * random.normal(size=2000), np.ones(2000))
    assert rmse(link(new[:, None]), shape(new)) < 0.05


def test_the_piecewise_link_joins_the_slice_means():
    link = fit_piecewise(np.array([[0.0], [2], [4], [8]]), np.array([1.0, 1, 5, 5]), np.ones(4), 2)
    np.testing.assert_allclose(link(np.array([[-9.0], [1], [3.5], [6]])), [1, 1, 3, 5])


@pytest.mark.parametrize("p", [5, 80])
def test_ridge_finds_about_the_penalty_that_made_the_data(p):
    random = np.random.default_rng(p)
    X = random.normal(size=(60, p))
    y = 3 + X @ random.normal(size=p) + random.normal(size=60)
    fit, centred = fit_ridge(np.ones((60, 1)), X, y, np.ones(60)), X - X.mean(axis=0)
    best = np.linalg.solve(centred.T @ centred + np.eye(p), centred.T @ y)
    assert np.linalg.norm(fit.penalised - best) < 0.15 * np.linalg.norm(best)


def test_conformal_bounds_use_the_finite_sample_rank():
    calibration = Calibration.of(np.zeros(19), np.arange(1.0, 20), np.ones(19))
    np.testing.assert_allclose(calibration.bounds(np.zeros(1), 0.9), [[-18, 18]])
    with pytest.raises(ValueError, match="highest level is 95%"):
        calibration.bounds(np.zeros(1), 0.99)
