import numpy as np
import pytest
import textbook

from slicespan import MSIR, PHD, SAVE, DirectionalRegression, SIRAlpha, SparseSIR, proximity
from slicespan.datasets import make_model, make_predictors


@pytest.mark.parametrize(
    ("model", "kernel"),
    [
        (SAVE(2), lambda k: k["save"]),
        (DirectionalRegression(2), lambda k: k["directional"]),
        (SIRAlpha(2, alpha=1), lambda k: k["second"]),
        (SIRAlpha(2, alpha=0.3), lambda k: 0.7 * k["first"] @ k["first"] + 0.3 * k["second"]),
    ],
)
def test_kernels_equal_the_textbooks(model, kernel):
    X, y, _ = make_model("III", 600, 6, random_state=0)
    whitening, kernels = textbook.second_moment_kernels(X + 99, textbook.equal_slices(y, 5))
    values, vectors = np.linalg.eigh(kernel(kernels))
    model.set_params(n_slices=5).fit(X + 99, y)
    np.testing.assert_allclose(model.eigenvalues_, values[::-1], atol=1e-9)
    assert proximity(model.components_, (whitening @ vectors[:, -2:]).T) == pytest.approx(1)


@pytest.mark.parametrize(
    "model", [SAVE(), SIRAlpha(alpha=1), SIRAlpha(), DirectionalRegression(), PHD(), MSIR()]
)
@pytest.mark.parametrize("regularization", ["auto", "ridge", "pca"])
def test_they_find_a_symmetric_link(model, regularization):
    X, y, truth = make_model("symmetric", 1000, random_state=4)
    model.set_params(regularization=regularization).fit(X, y)
    assert proximity(model.components_[0], truth) > 0.9
    assert model.dimension_ == 1 or regularization != "auto"


@pytest.mark.parametrize("kind", [SAVE, DirectionalRegression])
@pytest.mark.parametrize(("name", "n", "d"), [("symmetric", 2000, 1), ("III", 20_000, 2)])
def test_heavy_tails_neither_add_nor_hide_a_direction(kind, name, n, d):
    samples = [make_model(name, n, law="student", random_state=[5, seed]) for seed in range(10)]
    assert sum(kind().fit(X, y).dimension_ == d for X, y, _ in samples) >= 9


@pytest.mark.parametrize("law", ["normal", "student"])
@pytest.mark.parametrize("extra", ["constant", "dummies"])
def test_idle_columns_neither_add_nor_hide_a_direction(extra, law):
    chosen = []
    for seed in range(20):
        random = np.random.default_rng([6, seed])
        X = make_predictors(1500, 8, law, random_state=random)
        y = X[:, 0] ** 2 + 2 * X[:, 4] + 0.5 * random.normal(size=1500)
        idle = np.full((1500, 1), 20.3) if extra == "constant" else random.random((1500, 8)) < 0.07
        chosen.append(DirectionalRegression().fit(np.hstack([X, idle]), y).dimension_)
    assert chosen.count(2) >= 16


def test_cross_validation_moves_alpha_toward_the_moment_that_carries_y():
    chosen = {
        name: np.mean(
            [SIRAlpha(1).fit(*make_model(name, 200, random_state=seed)[:2]).alpha_ for seed in range(6)]
        )
        for name in ("I", "symmetric")
    }
    assert chosen["I"] < 0.3 < chosen["symmetric"]


def test_sparse_sir_finds_five_predictors_among_two_thousand():
    random = np.random.default_rng(0)
    X, truth = make_predictors(500, 2000, random_state=random), np.zeros(2000)
    truth[[3, 4, 700, 1200, 1999]] = [1, 1, -1, 1, -1]
    model = SparseSIR().fit(X, np.exp(X @ truth / 3) + 0.2 * random.normal(size=500))
    assert model.dimension_ == 1
    assert proximity(model.components_, truth) > 0.95
    assert model.support_[truth != 0].all()
    assert np.count_nonzero(model.components_) < 60
