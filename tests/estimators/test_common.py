"""Checks that every estimator meets."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import ESTIMATORS, PROJECTIONS, REDUCERS, TRUTH, assert_same_indices, with_dimension
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks
from threadpoolctl import threadpool_info, threadpool_limits

from slicespan import (
    PHD,
    SIR,
    DataError,
    FitWarning,
    OptionError,
    RefinedSIR,
    SIRRegressor,
    SparseSIR,
    StreamSIR,
    StudentSIR,
    proximity,
)
from slicespan.data import tiling

each = pytest.mark.parametrize("kind", PROJECTIONS)
seeds = st.integers(0, 10**6)
few = settings(max_examples=4)


def sample(seed, n=400):
    random = np.random.default_rng(seed)
    X = random.standard_t(8, (n, 5))
    return X, np.exp(X[:, 0] - X[:, 1] / 2) + 0.3 * random.standard_normal(n), random


def indices(kind, X, y, **given):
    return with_dimension(kind).fit(X, y, **given).transform(X)


def slack(kind):
    """Iterative methods agree only as far as they converge."""
    return 2e-3 if kind in (StudentSIR, SparseSIR) else 1e-6


@estimator_checks.parametrize_with_checks([kind() for kind in ESTIMATORS])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_global_output_transform_pandas",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
        "check_estimators_partial_fit_n_features",
    ],
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_the_checks_that_check_estimator_leaves_out(kind, check):
    getattr(estimator_checks, check)(kind.__name__, kind())


def test_grid_search_over_a_pipeline_prefers_the_slices_that_predict(base):
    X, y = base
    search = GridSearchCV(make_pipeline(SIR(1), LinearRegression()), {"sir__n_slices": [2, 10]}).fit(
        X, np.cbrt(y)
    )
    assert search.best_params_ == {"sir__n_slices": 10}
    assert search.best_score_ > 0.8


@each
def test_transform_is_the_centred_projection(kind, base):
    X, y = base
    model = pickle.loads(pickle.dumps(kind().fit(X, y)))
    np.testing.assert_allclose(model.transform(X), (X - model.mean_) @ model.components_.T, atol=1e-12)
    assert (np.diff(np.abs(model.eigenvalues_)) <= 1e-12).all()
    assert "Eigenvalues" in str(model.summary())


FORMS = {
    "float32": lambda X: X.astype("f4"),
    "integer": lambda X: X.astype("i2"),
    "big-endian": lambda X: X.astype(">f8"),
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "read-only": lambda X: np.broadcast_to(X, X.shape),
    "pandas": lambda X: pd.DataFrame(X).add_prefix("c"),
    "mixed pandas": lambda X: pd.DataFrame(X).add_prefix("c").astype({"c0": "Int64", "c1": "f4"}),
    "records": lambda X: np.rec.fromarrays(X.T),
    "polars": pl.DataFrame,
    "arrow": lambda X: pa.table({f"c{k}": column for k, column in enumerate(X.T)}),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", [SIR, StudentSIR])
def test_every_layout_gives_the_same_fit_without_a_copy(kind, form):
    random = np.random.default_rng(0)
    X = np.round(100 * random.normal(size=(150_000, 40)))
    y, given = X[:, 0] + 50 * random.normal(size=len(X)), FORMS[form](X)
    with threadpool_limits(2):
        tracemalloc.start()
        model = kind(1).fit(given, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < X.nbytes / 4
    np.testing.assert_allclose(model.components_, kind(1).fit(X, y).components_, atol=1e-9)
    if hasattr(given, "columns"):
        assert len(model.feature_names_in_) == 40


@each
@few
@given(seeds)
def test_row_order_chunking_and_thread_count_change_nothing(kind, seed):
    X, y, random = sample(seed)
    expected, order = indices(kind, X, y), random.permutation(len(y))
    np.testing.assert_allclose(indices(kind, X[order], y[order]), expected[order], atol=1e-6)
    for threads in (1, 3):
        with pytest.MonkeyPatch.context() as patch, threadpool_limits(threads):
            patch.setattr(tiling, "_TILE_BYTES", 3000)
            np.testing.assert_allclose(indices(kind, X, y), expected, atol=1e-6)


@pytest.mark.parametrize("kind", [kind for kind in PROJECTIONS if kind is not PHD])
@few
@given(seeds)
def test_a_monotone_change_of_y_changes_nothing(kind, seed):
    X, y, _ = sample(seed, 420)
    expected = indices(kind, X, y)
    np.testing.assert_allclose(indices(kind, X, np.arcsinh(y) ** 3), expected, atol=1e-6)


@pytest.mark.parametrize("kind", [kind for kind in PROJECTIONS if kind is not SparseSIR])
@few
@given(seeds)
def test_an_invertible_linear_change_of_x_leaves_the_indices_alone(kind, seed):
    X, y, random = sample(seed)
    mixing = random.normal(size=(5, 5)) + 3 * np.eye(5)
    assert_same_indices(
        indices(kind, X @ mixing + random.normal(size=5), y), indices(kind, X, y), slack(kind)
    )


@each
def test_ties_in_y_make_row_order_irrelevant_and_add_no_direction(kind, base):
    X, y = base
    y, order = np.where(y > np.quantile(y, 0.83), y, 0), np.argsort(X[:, 4])
    model, resorted = kind().fit(X, y), kind().fit(X[order], y[order])
    np.testing.assert_allclose(resorted.components_, model.components_, atol=1e-7)
    assert model.n_components_ == 1


@pytest.mark.parametrize("seed", range(4))
def test_refining_does_not_magnify_rounding_where_y_is_mostly_tied(seed):
    X = np.random.default_rng(seed + 4).normal(size=(500, 6))
    y = np.maximum(X[:, 0] - X[:, 1] + 0.1 * np.sin(99 * X[:, 2]), 1.3)
    model, backwards = RefinedSIR(1).fit(X, y), RefinedSIR(1).fit(X[::-1], y[::-1])
    np.testing.assert_allclose(backwards.components_, model.components_, atol=1e-11, rtol=0)


@each
def test_a_constant_column_gets_loading_zero_and_is_named(kind, frame):
    X, y = frame.drop(columns="y"), frame.y
    model, plain = with_dimension(kind).fit(X.assign(flat=0.1), y), with_dimension(kind).fit(X, y)
    assert model.components_[0, -1] == 0
    np.testing.assert_allclose(model.components_[:, :-1], plain.components_, atol=1e-6)
    assert any("flat" in note for note in model.summary().notes)


@each
def test_a_redundant_column_changes_no_index_and_makes_no_huge_loading(kind, base):
    X, y = base
    wider = np.column_stack([X, X[:, 0] - X[:, 1]])
    model = with_dimension(kind).fit(wider, y)
    assert np.abs(model.components_).max() < 2
    # The lasso rightly prefers the one column that is the index.
    assert_same_indices(
        model.transform(wider), indices(kind, X, y), 0.2 if kind is SparseSIR else slack(kind)
    )


@each
@pytest.mark.parametrize("change", [lambda X: X * [1e-17, 1e12, 1, 1, 1e-17, 1e12], lambda X: X + 1e9])
def test_extreme_units_and_offsets_change_no_index(kind, change, base):
    X, y = base
    np.testing.assert_allclose(indices(kind, change(X), y), indices(kind, X, y), atol=1e-4)


@each
def test_unusable_data_get_plain_errors_with_the_numbers(kind, base):
    X, y = base
    for arguments, message in [
        ((X, np.full(500, 3.0)), "y is constant: all 500 rows"),
        ((X, y[:499]), "500 rows but y has 499"),
        ((X[:2], y[:2]), "Too few rows: 2"),
        ((np.ones_like(X), y), "Every column of X is constant"),
        ((X, np.where(y > 50, np.nan, y)), "y holds NaN"),
        ((X * [1, 1e200, 1, 1, 1, 1], y), "column 1, too large"),
    ]:
        with pytest.raises(DataError, match=message):
            kind().fit(*arguments)
    with pytest.raises(DataError, match=r"n_components is 7, but .* at most [1-6]"):
        with_dimension(kind, 7, n_slices=4).fit(X, y)
    with pytest.raises(OptionError, match="n_components must be"):
        with_dimension(kind, 0).fit(X, y)


@each
@pytest.mark.parametrize(("fault", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
@pytest.mark.parametrize("n", [500, 6])
def test_a_cell_that_is_no_number_names_its_column_and_leaves_the_fit_alone(kind, fault, word, n, frame):
    X, y = frame.drop(columns="y"), frame.y
    model = kind().fit(X, y)
    before, bad = model.components_.copy(), X[:n].copy()
    bad.loc[3, "d"] = fault
    for call in (lambda: model.fit(bad, y[:n]), lambda: model.transform(bad)):
        with pytest.raises(DataError, match=f"{word}.* column 'd'"):
            call()
    np.testing.assert_array_equal(model.components_, before)


@each
def test_masked_cells_nulls_and_text_name_their_column(kind, base, frame):
    X, y = base
    with pytest.raises(DataError, match="masked cell in column 2"):
        kind().fit(np.ma.masked_where(X[5, 2] == X, X), y)
    with pytest.raises(DataError, match="column 'b'"):
        kind().fit(pl.DataFrame({"a": X[:, 0], "b": [None, *range(499)]}), y)
    with pytest.raises(DataError, match="'name' holds 500 different labels"):
        kind().fit(frame.assign(name=[f"star {k}" for k in range(500)]), y)
    with pytest.raises(DataError, match="'day' of X holds Datetime"):
        kind().fit(frame.assign(day=pd.Timestamp("2024-01-31")), y)


@each
@pytest.mark.parametrize("names", [list("abcdef"), list(range(6))])
def test_reordered_columns_are_never_matched_by_position(kind, names, base):
    X = pd.DataFrame(base[0], columns=names)
    with pytest.raises(DataError, match="same order"):
        kind().fit(X, base[1]).transform(X[names[::-1]])


@pytest.mark.parametrize("kind", [*REDUCERS, SIRRegressor])
@pytest.mark.parametrize("shape", [(500, 6), (100, 90), (60, 100)])
def test_pure_noise_shows_no_direction(kind, shape):
    random = np.random.default_rng(1)
    models = [kind().fit(random.normal(size=shape), random.normal(size=shape[0])) for _ in range(8)]
    empty = [model for model in models if model.dimension_ == 0]
    assert len(empty) >= 7
    assert all(model.n_components_ == 1 for model in empty)
    if kind in (SIR, StudentSIR, SparseSIR):
        assert max(model.eigenvalues_[0] for model in empty) < 0.5
    if kind is SIRRegressor:
        assert (
            np.mean(
                [
                    model.score(random.normal(size=(500, shape[1])), random.normal(size=500))
                    for model in models
                ]
            )
            > -0.08
        )


@pytest.mark.parametrize("kind", [SIR, StudentSIR])
def test_a_symmetric_link_is_reported_as_unseen(kind, base):
    X = base[0]
    with pytest.warns(FitWarning, match="sees no direction.*SAVE"):
        kind().fit(X, (X @ TRUTH) ** 2 + np.random.default_rng(0).normal(size=500))


@each
@pytest.mark.parametrize("n", [500, 18])
def test_weight_zero_drops_a_row_and_weight_two_repeats_it(kind, n, base):
    X, y = base[0][:n], base[1][:n]
    weights = np.arange(n) % 3
    weighted = kind().fit(np.where(weights[:, None], X, 1e6), y, sample_weight=weights)
    repeated = kind().fit(np.repeat(X, weights, axis=0), np.repeat(y, weights))
    assert weighted.n_components_ == repeated.n_components_
    np.testing.assert_allclose(weighted.transform(X), repeated.transform(X), atol=1e-5)


def test_normalised_weights_count_as_rows(base):
    X, y = base
    assert SIR().fit(X, y, np.full(500, 1 / 500)).loglik_ == pytest.approx(SIR().fit(X, y).loglik_)


def test_heavy_weights_do_not_hide_that_rows_are_few():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(50, 45)), random.normal(size=50)
    assert SIR().fit(X, y, np.full(50, 100)).eigenvalues_[0] < 0.5
    assert SIR().fit(np.tile(X, (100, 1)), np.tile(y, 100)).eigenvalues_[0] < 0.5


@pytest.mark.parametrize("kind", [kind for kind in [*REDUCERS, StreamSIR] if kind is not PHD])
def test_labels_give_the_fit_of_their_codes(kind, base):
    X, y = base
    codes = np.digitize(y, [-1, 1])
    by_label = with_dimension(kind).fit(X, np.array(["low", "mid", "high"])[codes])
    assert proximity(by_label.components_, with_dimension(kind).fit(X, codes).components_) > (
        1 - 1e-9 if kind in (SIR, StudentSIR) else 0.99
    )


def test_fits_from_several_threads_are_right_and_leave_blas_alone():
    samples = [sample(seed, 60_000)[:2] for seed in range(8)]
    before = threadpool_info()

    def fit(k):
        return (StudentSIR if k % 2 else SIR)(1).fit(*samples[k]).components_

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(fit, range(8)))
    assert threadpool_info() == before
    np.testing.assert_allclose(together, list(map(fit, range(8))), atol=1e-10)


@pytest.mark.parametrize("kind", [*REDUCERS, StreamSIR])
def test_sizes_past_the_limits_are_refused_at_once(kind):
    X = np.broadcast_to(np.zeros(1), (40_000, 30_000))
    with pytest.raises(DataError, match=r"limits are|GB of memory"):
        kind().fit(X, np.arange(40_000.0))
    with pytest.raises(OptionError, match="from 2 to 1,000"):
        with_dimension(kind, n_slices=10**6).fit(X[:100, :3], np.arange(100.0))
