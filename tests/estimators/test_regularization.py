import tracemalloc

import numpy as np
import pytest
import textbook
from helpers import assert_same_indices, rmse
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

from slicespan import SIR, DataError, OptionError, SIRRegressor, StreamSIR, StudentSIR, proximity
from slicespan.datasets import make_model


def spectra(n, p, seed, noise=0.02):
    """Smooth mixtures of six peaks, and a response that depends on one peak's height."""
    random = np.random.default_rng(seed)
    heights = random.normal(size=(n, 6))
    peaks = np.exp(-(((np.linspace(0, 1, p) - np.linspace(0.2, 0.8, 6)[:, None]) / 0.15) ** 2))
    return heights @ peaks + noise * random.normal(size=(n, p)), heights[:, 2]


@pytest.mark.parametrize("kind", [SIR, StudentSIR, SIRRegressor])
def test_wide_data_with_tied_y_give_one_fit_in_any_row_order_or_layout(kind):
    X, y = spectra(120, 300, 0, noise=1e-4)
    X, y, order = X.astype("f4"), np.round(y + 0.3 * np.sin(np.arange(120)), 1), np.arange(120)[::-1]
    first, second = kind().fit(X, y), kind().fit(np.asfortranarray(X[order]), y[order])
    np.testing.assert_allclose(second.transform(X), first.transform(X), atol=1e-4)
    if kind is SIRRegressor:
        np.testing.assert_allclose(second.predict(X), first.predict(X), atol=1e-2)
    else:
        np.testing.assert_allclose(second.validation_.errors, first.validation_.errors, rtol=0.02)


def test_student_sir_on_wide_data_discounts_rows_that_are_far_out_along_the_leading_components():
    X, y = spectra(120, 300, 0)
    X[:5] = 10 * spectra(5, 300, 1, noise=0.002)[0]
    assert set(np.argsort(StudentSIR().fit(X, y).weights_)[:5]) == set(range(5))


PRIORS = [
    ("ridge", 0.3, lambda delta, k: 1 / (delta + 0.3)),
    ("tikhonov", 0.3, lambda delta, k: delta / (delta**2 + 0.3)),
    ("pca", 7, lambda delta, k: (k < 7) / np.abs(delta)),
    ("pca-ridge", (7, 0.3), lambda delta, k: (k < 7) / (delta + 0.3)),
    ("pca-tikhonov", (7, 0.3), lambda delta, k: (k < 7) * delta / (delta**2 + 0.3)),
]


@pytest.mark.parametrize(("name", "penalty", "inverse"), PRIORS)
@pytest.mark.parametrize("shape", [(200, 12), (40, 90)])
def test_each_prior_replaces_the_inverse_eigenvalues_as_published(name, penalty, inverse, shape):
    X, y, _ = make_model("III", *shape, random_state=0)
    X *= np.linspace(0.5, 2, shape[1])
    slices, (delta, Q) = textbook.equal_slices(y, 5), np.linalg.eigh(np.cov(X.T, bias=True))
    means = np.array([X[slices == j].mean(axis=0) for j in range(5)]) - X.mean(axis=0)
    values, vectors = np.linalg.eig(Q * inverse(delta, np.arange(shape[1])[::-1]) @ Q.T @ means.T @ means / 5)
    order = np.argsort(-values.real)
    model = SIR(2, n_slices=5, regularization=name, penalty=penalty).fit(X, y)
    np.testing.assert_allclose(model.eigenvalues_, values.real[order[:4]], atol=1e-9)
    assert proximity(model.components_, vectors.real[:, order[:2]].T) == pytest.approx(1)
    assert (model.regularization_, model.penalty_) == (name, penalty)


@pytest.mark.parametrize("name", ["auto", *(prior[0] for prior in PRIORS)])
@pytest.mark.parametrize("kind", [SIR, StudentSIR, lambda **options: StreamSIR(SIR(**options))])
def test_cross_validation_finds_a_penalty_that_predicts(name, kind):
    (X, y), (new_X, new_y) = spectra(90, 120, 0), spectra(300, 120, 1)
    model = kind(n_components=1, regularization=name).fit(X, y)
    assert np.corrcoef(model.transform(new_X)[:, 0], new_y)[0, 1] > 0.97


def test_a_well_posed_problem_is_left_alone_and_a_collinear_one_is_not(base):
    assert SIR().fit(*base).validation_ is None
    model = SIR().fit(*spectra(600, 60, 0))
    assert model.regularization_ == "ridge"
    assert model.validation_.penalties[model.validation_.best] == model.penalty_


@pytest.mark.parametrize("shape", [(100, 60), (60, 100)])
def test_automatic_regularisation_ignores_units_and_row_order(shape):
    X, y = spectra(*shape, 0)
    rescaled = X * 10.0 ** np.linspace(-6, 6, shape[1])
    assert_same_indices(
        SIR().fit(rescaled[::-1], y[::-1]).transform(rescaled), SIR().fit_transform(X, y), 1e-5
    )


def test_groups_stop_replicates_from_passing_as_signal():
    random, groups = np.random.default_rng(0), np.repeat(np.arange(30), 4)
    X, y = (
        random.normal(size=(30, 200))[groups] + 0.01 * random.normal(size=(120, 200)),
        random.normal(size=30)[groups],
    )
    assert SIR(independent=True).fit(X, y).dimension_ > 0 == SIR().fit(X, y).dimension_
    assert SIR().fit(X, y, groups=groups).dimension_ == 0
    assert SIR(cv=GroupKFold(4)).fit(X, y, groups=groups).dimension_ == 0


def test_any_splitter_serves():
    X, y = spectra(150, 80, 0)
    assert SIRRegressor(SIR(cv=TimeSeriesSplit(3))).fit(X, y).score(*spectra(200, 80, 1)) > 0.97


@pytest.mark.parametrize("n", [50, 400])
def test_the_noise_level_prepares_a_noise_free_database_for_noisy_spectra(n):
    (X, y), (noisy, truth) = spectra(n, 60, 0, noise=0), spectra(500, 60, 1, noise=0.5)
    naive, told = (SIRRegressor(SIR(regularization="ridge", noise=noise)).fit(X, y) for noise in (None, 0.5))
    assert told.reducer_.penalty_ > 10 * naive.reducer_.penalty_
    assert rmse(told.predict(noisy), truth) < 0.8 * rmse(naive.predict(noisy), truth)


@pytest.mark.parametrize("kind", [SIR, StudentSIR, SIRRegressor])
def test_wide_data_form_no_square_matrix(kind):
    X, y = spectra(60, 20_000, 0)
    tracemalloc.start()
    model = kind().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30 * X.nbytes < 8 * 20_000**2 / 10
    assert model.dimension_ >= 1


def test_contradictory_options_are_refused():
    X, y = spectra(30, 50, 0)
    with pytest.raises(DataError, match="30 for 50 columns"):
        SIR(regularization=None).fit(X, y)
    for options in (
        {"regularization": None, "penalty": 1},
        {"regularization": "pca-ridge", "penalty": 1},
        {"penalty": -1},
    ):
        with pytest.raises(OptionError):
            SIR(**options).fit(X, y)
