import pickle

import numpy as np
import pandas as pd
import pytest
import textbook
from helpers import TRUTH
from hypothesis import given
from hypothesis import strategies as st
from saved_models import rows as formula_rows
from scipy import linalg, stats
from scipy.interpolate import BSpline

from slicespan import PHD, SAVE, SIR, DataError, OptionError, StudentSIR, load, merge, proximity, save
from slicespan.datasets import make_model


def test_results_equal_those_of_r(dr_fits, data):
    for fit in dr_fits:
        table = pd.read_csv(data / fit["file"])
        X = np.log(table[fit["predictors"]]) if fit["log_predictors"] else table[fit["predictors"]]
        kind = {"sir": SIR, "save": SAVE, "phdres": PHD}[fit["method"]]
        model = kind(3).fit(X, table[fit["response"][0]] if kind is PHD else fit["slice_of_row"])
        padded = np.pad(model.eigenvalues_, (0, X.shape[1] - len(model.eigenvalues_)))
        np.testing.assert_allclose(padded, fit["eigenvalues"], atol=1e-10)
        unit = model.components_ / np.linalg.norm(model.components_, axis=1, keepdims=True)
        signs = np.sign(np.sum(unit * fit["directions"], axis=1, keepdims=True))
        np.testing.assert_allclose(unit * signs, fit["directions"], atol=1e-10)


#: From R's dr 3.0.11, as dr(y ~ a + b + c + d, method=…, nslices=6) on `formula_rows(0, 180)`.
#: The eigenvalues, and the first direction.
FROM_R = {
    SIR: ([0.885190273829482, 0.029320690687406, 0.007759681424953, 0.001043011014820],
          [-0.693178660057155, 0.719829318956892, -0.032148873561253, 0.017763635330839]),
    SAVE: ([0.804090858188178, 0.599863240951272, 0.185809002522800, 0.105546464166159],
           [0.711265576948658, -0.702830624968854, 0.011367012991779, -0.001087506058904]),
    PHD: ([-0.145235925398956, 0.081142390689728, -0.014420459502232, -0.001985979905098],
          [0.471270574039134, 0.144302558613482, -0.795493284956104, 0.352521277672957]),
}  # fmt: skip


@pytest.mark.parametrize("kind", FROM_R)
def test_results_equal_those_of_r_on_rows_from_a_formula(kind):
    (eigenvalues, direction), model = (
        FROM_R[kind],
        kind(1, **({} if kind is PHD else {"n_slices": 6})).fit(*formula_rows(0, 180)),
    )
    np.testing.assert_allclose(model.eigenvalues_, eigenvalues, atol=1e-9)
    assert abs(model.components_[0] @ direction) == pytest.approx(
        np.linalg.norm(model.components_), rel=1e-12
    )


def spline_columns(y):
    knots = np.pad(
        [y.min(), *np.quantile(y, [0.25, 0.5, 0.75], method="inverted_cdf"), y.max()], 3, mode="edge"
    )
    return BSpline.design_matrix(y, knots, 3).toarray()[:, 1:]


def waves(y):
    return np.column_stack([np.sin(y), 1e6 + np.cos(y), y])


@pytest.mark.parametrize(
    ("options", "columns"),
    [
        ({"n_slices": 8}, lambda y: textbook.indicators(textbook.equal_slices(y, 8))),
        ({"basis": "polynomial"}, lambda y: np.column_stack([y, y**2, y**3])),
        ({"basis": "spline"}, spline_columns),
        ({"basis": waves}, waves),
    ],
)
def test_every_basis_gives_the_textbook_model_and_likelihood(options, columns):
    X, y, _ = make_model("III", 400, 6, random_state=0)
    X += 50
    model, expected = SIR(2, **options).fit(X, y), textbook.inverse_regression(X, columns(y), 2)
    h = columns(y).shape[1]
    np.testing.assert_allclose(model.eigenvalues_, expected["eigenvalues"][:h], atol=1e-9)
    np.testing.assert_allclose(model.scatter_, expected["V"], atol=1e-8)
    fitted = model.location_ + model.basis_values(y) @ model.coordinates_ @ model.components_ @ model.scatter_
    np.testing.assert_allclose(fitted, expected["fitted"], atol=1e-7)
    loglik = stats.multivariate_normal(cov=expected["V"]).logpdf(X - expected["fitted"]).sum()
    assert model.loglik_ == pytest.approx(loglik, rel=1e-10)
    assert model.bic_ == pytest.approx(-2 * loglik + (27 + 12 - 3 + 2 * h) * np.log(400))


def test_indices_have_unit_variance_and_rise_with_y(base):
    X, y = base
    for response in (y, -y):
        index = SIR().fit_transform(X, response)[:, 0]
        assert index.var() == pytest.approx(1)
        assert stats.spearmanr(index, response).statistic > 0.9


def test_a_discrete_response_gets_a_slice_for_each_value(base):
    X, y = base
    assert SIR().fit(X, textbook.equal_slices(y, 19) ** 2).n_slices_ == 19


def test_numbers_stored_as_text_are_not_taken_for_classes(base):
    with pytest.raises(DataError, match="500 different labels"):
        SIR().fit(base[0], base[1].astype(str))


@pytest.mark.parametrize("kind", [SIR, StudentSIR, SAVE])
@pytest.mark.parametrize("n_responses", [2, 5])
def test_several_responses_give_the_span_of_all(kind, n_responses):
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 6))
    Y = X[:, np.arange(n_responses) % 2] + 0.3 * random.normal(size=(3000, n_responses))
    if kind is SAVE and n_responses > 3:
        with pytest.raises(OptionError, match="at most 3"):
            kind().fit(X, Y)
        return
    model = kind().fit(X, Y)
    assert model.dimension_ == 2
    assert proximity(model.components_, np.eye(2, 6)) > 0.99


def test_partial_sir_pools_groups_that_are_centred_and_sliced_apart():
    random = np.random.default_rng(0)
    level, X = np.repeat([0, 1, 2], 300), random.normal(size=(900, 6))
    y = (X @ TRUTH) * (1 - 2 * (level == 1)) + 9 * level + 0.3 * random.normal(size=900)
    X[:, 3] += 5 * level
    sigma = gamma = 0
    for rows in np.arange(900).reshape(3, 300):
        centred, slices = X[rows] - X[rows].mean(axis=0), textbook.equal_slices(y[rows], 5)
        means = np.array([centred[slices == j].mean(axis=0) for j in range(5)])
        sigma, gamma = sigma + centred.T @ centred / 900, gamma + means.T @ means / 15
    names = np.array(["a", "b", "c"])[level]
    model = SIR(n_slices=5).fit(X, y, covariate=names)
    np.testing.assert_allclose(model.eigenvalues_, linalg.eigvalsh(gamma, sigma)[::-1], atol=1e-10)
    for other in (model, StudentSIR().fit(X, y, covariate=names), SAVE(1).fit(X, y, covariate=names)):
        assert proximity(other.components_, TRUTH) > 0.98


RESPONSES = {
    "plain": lambda y: y,
    "ties": lambda y: np.maximum(np.round(y), 0),
    "heavy tails": lambda y: np.sinh(y / 2),
    "offset": lambda y: y + 1e9,
    "labels": lambda y: np.array(["a", "b", "c"])[np.digitize(y, [-1, 1])],
}


@pytest.mark.parametrize("response", RESPONSES)
@pytest.mark.parametrize(("order", "size"), [("sorted", 997), ("shuffled", 4999), ("reversed", 61)])
def test_one_pass_fits_match_the_fit_in_memory(response, order, size):
    random = np.random.default_rng(0)
    X = random.normal(size=(20_000, 6)) + 1e6
    y = RESPONSES[response](((X - 1e6) @ TRUTH) ** 3 + 0.5 * random.normal(size=20_000))
    rows = {"sorted": np.argsort(y), "shuffled": random.permutation(20_000), "reversed": np.argsort(y)[::-1]}[
        order
    ]
    model = SIR(1)
    for batch in np.split(rows, [1, 1, *range(2, 20_000, size)]):
        model.partial_fit(X[batch], y[batch])
    assert model.n_samples_ == 20_000
    assert proximity(model.components_, SIR(1).fit(X, y).components_) > 0.9999


@given(st.integers(0, 999), st.integers(1, 5))
def test_merged_equals_sequential_equals_all_at_once(seed, n_shards):
    X, y, _ = make_model("III", 300, 5, random_state=seed)
    shards, sequential = np.array_split(np.arange(300), n_shards), SIR(2, n_slices=6)
    for rows in shards:
        sequential.partial_fit(X[rows], y[rows])
    merged = merge([SIR(2, n_slices=6).partial_fit(X[rows], y[rows]) for rows in shards[::-1]])
    for model in (sequential, merged):
        np.testing.assert_allclose(model.components_, SIR(2, n_slices=6).fit(X, y).components_, atol=1e-9)


@pytest.mark.parametrize("sort_by", [None, "y", "an unrelated column"])
def test_saved_fits_of_shards_merge_without_a_false_direction(sort_by, tmp_path):
    X, y, _ = make_model("I", 12_000, random_state=0)
    order = {None: np.arange(12_000), "y": np.argsort(y), "an unrelated column": np.argsort(X[:, 5])}[sort_by]
    for k, rows in enumerate(np.array_split(order, 3)):
        save(SIR().fit(X[rows], y[rows]), tmp_path / f"{k}.npz")
    merged, whole = merge(*map(load, tmp_path.iterdir())), SIR().fit(X, y)
    assert (merged.dimension_, merged.n_samples_) == (1, 12_000)
    assert proximity(merged.components_, whole.components_) > 0.9999


def test_saving_between_small_batches_keeps_the_fit_or_says_that_it_cannot(tmp_path):
    X, y, _ = make_model("III", 1500, random_state=0)
    model, path = SIR(2).partial_fit(X[:60], y[:60]), tmp_path / "model"
    for rows in np.arange(60, 1500).reshape(-1, 10):
        save(model, path)
        model = load(path).partial_fit(X[rows], y[rows])
    assert proximity(model.components_, SIR(2).fit(X, y).components_) > 0.99
    save(SIR().partial_fit(X[:20], y[:20]), path)
    with pytest.raises(DataError, match="at least 50 rows"):
        load(path).partial_fit(X, y)


def test_what_cannot_merge_is_refused(base, frame):
    X, y = base
    with pytest.raises(DataError, match="Only SIR"):
        merge(SIR().fit(X, y), StudentSIR().fit(X, y))
    with pytest.raises(DataError, match="same columns"):
        merge(SIR().fit(frame[["a", "b"]], y), SIR().fit(frame[["b", "a"]], y))
    with pytest.raises(OptionError, match="give a penalty"):
        SIR(regularization="ridge").partial_fit(X, y)


def test_a_refused_batch_changes_nothing(base):
    X, y = base
    model = SIR().partial_fit(X[:250], y[:250])
    with pytest.raises(DataError, match="infinity"):
        model.partial_fit(X * [1, np.inf, 1, 1, 1, 1], y)
    np.testing.assert_allclose(model.partial_fit(X[250:], y[250:]).components_, SIR().fit(X, y).components_)


def test_diagnostics_are_those_of_the_rows_at_the_fit_and_no_pickle_keeps_a_row():
    X, y, _ = make_model("I", 600, law="student", random_state=0)
    expected, given = SIR().fit(X, y), X.copy()
    model = SIR().fit(given, y)
    given[:] = 0
    pickled = pickle.dumps(model)
    assert not any(value.tobytes() in pickled for value in X[:, 3])
    assert pickle.loads(pickled).linearity_ == expected.linearity_
    np.testing.assert_array_equal(model.standard_errors_, expected.standard_errors_)
