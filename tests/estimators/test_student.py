import numpy as np
import pytest
import textbook
from helpers import TRUTH
from scipy import stats

from slicespan import SIR, FitWarning, StudentSIR, proximity
from slicespan.data.memory import MemorySource
from slicespan.datasets import make_model, make_predictors


@pytest.mark.parametrize(
    ("model", "law"), [("I", "cauchy"), ("III", "student"), ("III", "cauchy"), ("II", "student")]
)
@pytest.mark.parametrize("basis", ["slices", "polynomial"])
def test_it_reaches_the_plain_ems_likelihood_and_subspace_in_far_fewer_steps(model, law, basis):
    X, y, truth = make_model(model, 400, law=law, random_state=3)
    y = np.arcsinh(y)
    S = (
        textbook.indicators(textbook.equal_slices(y, 5))
        if basis == "slices"
        else np.column_stack([y, y**2, y**3])
    )
    plain = textbook.plain_em(X, S, len(truth), tol=1e-9)
    ours = StudentSIR(len(truth), n_slices=5, basis=basis).fit(X, y)
    assert ours.converged_
    assert ours.n_iter_ < plain["n_iter"] / 3
    assert ours.loglik_ > plain["loglik"] - 1e-5
    assert proximity(ours.components_, plain["directions"]) > 1 - 1e-5
    assert ours.alpha_ == pytest.approx(plain["alpha"], rel=0.01)


def test_the_reported_likelihood_is_that_of_the_reported_model():
    X, y, _ = make_model("I", 600, law="student", random_state=0)
    model = StudentSIR(1, tol=1e-12).fit(X, y)
    fitted = model.location_ + model.basis_values(y) @ model.coordinates_ @ model.components_ @ model.scatter_
    density = stats.multivariate_t(shape=model.scatter_, df=2 * model.alpha_)
    assert model.loglik_ == pytest.approx(density.logpdf(X - fitted).sum(), abs=1e-4)


@pytest.mark.parametrize(("model", "least"), [("I", 0.96), ("II", 0.97), ("III", 0.8)])
def test_it_finds_the_directions_that_cauchy_predictors_hide_from_sir(model, least):
    found = []
    for seed in range(40):
        X, y, truth = make_model(model, law="cauchy", random_state=seed)
        found.append(
            [
                proximity(kind(len(truth), n_slices=5).fit(X, y).components_, truth)
                for kind in (SIR, StudentSIR)
            ]
        )
    plain, robust = np.mean(found, axis=0)
    assert plain < 0.75
    assert robust > least


def test_light_tails_give_the_gaussian_fit():
    random = np.random.default_rng(0)
    X = random.uniform(size=(500, 6))
    y = X @ TRUTH + 0.3 * random.normal(size=500)
    student, plain = StudentSIR().fit(X, y), SIR().fit(X, y)
    assert student.alpha_ == np.inf
    assert student.converged_
    assert student.loglik_ == pytest.approx(plain.loglik_)
    np.testing.assert_allclose(student.components_, plain.components_, atol=1e-10)


def test_planted_outliers_get_the_least_weight_in_old_and_new_data(base):
    X, y = base
    X[:5] += 12 * np.random.default_rng(0).normal(size=(5, 6))
    model = StudentSIR().fit(X, y)
    assert model.weights_.mean() == pytest.approx(1, abs=1e-3)
    np.testing.assert_allclose(model.row_weights(X, y), model.weights_)
    for weights in (model.weights_, model.row_weights(X)):
        assert set(np.argsort(weights)[:5]) == set(range(5))


def test_the_likelihood_is_finite_and_never_falls_where_the_determinant_underflows():
    X, y, _ = make_model("I", 2000, 150, law="student", random_state=0)
    path = StudentSIR(1).fit(X * 1e-6, y).loglik_path_
    assert len(path) > 2
    assert np.isfinite(path).all()
    assert (np.diff(path) >= 0).all()


def test_a_rare_dummy_keeps_its_rows_and_gets_a_sound_loading():
    random = np.random.default_rng(0)
    X = make_predictors(3000, 6, "student", random_state=random)
    X[:, 5] = random.random(3000) < 0.05
    model = StudentSIR(1).fit(X, X[:, 0] + 1.5 * X[:, 5] + 0.3 * random.normal(size=3000))
    assert model.components_[0, 5] / model.components_[0, 0] == pytest.approx(1.5, rel=0.2)
    assert model.weights_[X[:, 5] == 1].mean() > 0.7


def test_it_stays_robust_with_more_columns_than_rows():
    errors = []
    for random in np.random.default_rng(0).spawn(10):
        factors, loadings = random.normal(size=(150, 4)), random.normal(size=(4, 300))
        X = (factors @ loadings + 0.3 * random.normal(size=(150, 300))) / np.abs(random.normal(size=(150, 1)))
        y = X @ loadings[0] / 300 + 0.1 * random.normal(size=150)
        model, plain = StudentSIR(1).fit(X, y), SIR(1).fit(X, y)
        errors.append(
            [1 - proximity(own.components_, loadings[0], loadings.T @ loadings) for own in (model, plain)]
        )
        assert model.weights_[np.abs(X).sum(axis=1).argmax()] < 0.05
    assert np.divide(*np.mean(errors, axis=0)) < 0.75


def test_it_says_when_it_has_not_converged():
    X, y, _ = make_model("I", law="cauchy", random_state=0)
    with pytest.warns(FitWarning, match="did not converge in 2"):
        assert not StudentSIR(max_iter=2).fit(X, y).converged_


@pytest.mark.parametrize("dummy", [False, True])
def test_many_rows_take_few_passes_to_the_same_optimum(dummy, monkeypatch):
    X, y, _ = make_model("III", 110_000, 30, law="student", random_state=0)
    X[:, -1] = X[:, -1] > 2 if dummy else X[:, -1]
    passes, reduce = [], MemorySource.reduce

    def counting(source, function):
        passes.append(source.n_rows == len(y) and source.chunks[0].X.shape[1] > 0)
        return reduce(source, function)

    monkeypatch.setattr(MemorySource, "reduce", counting)
    quick = StudentSIR().fit(X, y)
    assert sum(passes) == 4 + dummy
    monkeypatch.setattr("slicespan.reduce.methods.student._MANY_ROWS", 10**9)
    plain = StudentSIR(tol=1e-12).fit(X, y)
    # With a dummy, the two samples decide slightly different views of X.
    assert np.abs((quick.components_ - plain.components_) / plain.standard_errors_).max() < (
        0.5 if dummy else 0.05
    )
    assert dummy or abs(quick.loglik_ - plain.loglik_) < 1
    np.testing.assert_allclose(quick.weights_, quick.row_weights(X, y))
