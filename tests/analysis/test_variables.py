import numpy as np
import pandas as pd
import pytest
from helpers import TRUTH
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import KFold

from slicespan import (
    SIR,
    DataError,
    SIRRegressor,
    StudentSIR,
    backward_select,
    drop_test,
    evaluate,
)
from slicespan.core.chunk import Chunk
from slicespan.datasets import make_model
from slicespan.inference.rivals import _pls_predictions


def test_drop_tests_equal_those_of_r(dr_fits, data):
    for fit in (fit for fit in dr_fits if "drop_one_test" in fit):
        X = pd.read_csv(data / fit["file"])[fit["predictors"]]
        X, slices = np.log(X) if fit["log_predictors"] else X, fit["slice_of_row"]
        for law in ["dr", *["constant"] * (len(set(slices)) <= X.shape[1] + 1)]:
            result = drop_test(SIR(), X, slices, law=law)
            np.testing.assert_allclose(result.statistic, fit["drop_one_test"]["statistic"], atol=1e-8)
            np.testing.assert_allclose(result.p_value, fit["drop_one_test"]["p_value"], atol=1e-9)


@pytest.mark.parametrize("law", ["general", "constant"])
@pytest.mark.parametrize(("kind", "predictors"), [(SIR, "normal"), (StudentSIR, "student")])
def test_drop_tests_hold_their_level_and_have_power(law, kind, predictors):
    samples = (make_model("I", 500, 7, law=predictors, random_state=seed) for seed in range(300))
    sets = [0, 3, 4, 5, 6, [3, 4], [5, 6]]
    rejected = np.array([drop_test(kind(1), X, y, law=law, sets=sets).p_value < 0.05 for X, y, _ in samples])
    assert rejected[:, 0].all()
    assert 0.03 < rejected[:, 1:].mean() < 0.08


def test_only_the_general_law_holds_when_a_null_columns_spread_follows_y():
    random, rejected = np.random.default_rng(0), []
    for _ in range(200):
        X = random.normal(size=(500, 3))
        y = np.round(X[:, 0] + 0.3 * random.normal(size=500)).clip(0, 2)
        X[:, 2] *= np.where(y == 2, 4, 1)
        rejected.append(
            [drop_test(SIR(), X, y, law=law).p_value[2] < 0.05 for law in ("general", "constant")]
        )
    general, constant = np.mean(rejected, axis=0)
    assert general < 0.09 < 0.15 < constant


def test_backward_selection_keeps_the_planted_columns(frame):
    X = frame.drop(columns="y")
    assert backward_select(SIR(), X, frame.y, level=0.01).kept == ["a", "b"]
    assert drop_test(SIR(), X, frame.y, sets=[["c", "d"], "a"]).names == ["c, d", "a"]
    with pytest.raises(DataError, match="no column 'z'"):
        drop_test(SIR(), X, frame.y, sets=["z"])


def test_a_column_that_others_repeat_can_always_be_dropped(frame):
    X = frame.drop(columns="y").assign(copy=frame.a)
    p_values = dict(zip(X, drop_test(SIR(), X, frame.y).p_value))
    assert p_values["a"] == p_values["copy"] == 1
    assert backward_select(SIR(), X, frame.y, level=0.01).kept == ["a", "b"]


def test_the_summary_names_columns_whose_loadings_cancel(frame):
    X = frame.drop(columns="y").assign(f=frame.c - frame.d + 1e-3 * frame.f)
    assert SIR().fit(X, frame.y).summary().notes[0].startswith("c, d, f nearly follow")


def test_the_summary_mentions_a_failed_linearity_condition_and_escapes_names(frame):
    X = frame.drop(columns="y")
    assert not SIR().fit(X, frame.y).summary().notes
    summary = SIR(1).fit(X.assign(**{"<b>": (X.a - X.b) ** 2 + X.c}), frame.y).summary()
    assert "linearity condition clearly fails" in summary.notes[0]
    assert "&lt;b&gt;" in summary._repr_html_()


def test_evaluation_scores_held_out_rows_and_says_who_wins(base):
    X, y = base
    result = evaluate(SIRRegressor(), X, y, cv=KFold(3))
    assert result.r2["slicespan"] > 0.97 > 0.7 > result.r2["PLS"] > 0.4
    assert "predicts best" in result.verdict
    coarse = evaluate(SIRRegressor(link="piecewise"), X, X @ TRUTH + 0.01 * np.sin(y))
    assert "wins here" in coarse.verdict
    assert min(coarse.rmse, key=coarse.rmse.get) in coarse.verdict
    noisy = X @ TRUTH + np.random.default_rng(0).normal(size=len(X))
    assert evaluate(SIRRegressor(), X, noisy, cv=2).verdict.startswith("Too close to call")


def test_the_path_of_pls_equals_separate_fits(base):
    X, y = base
    expected = [PLSRegression(k).fit(X[:300], y[:300]).predict(X[300:]) for k in (1, 2, 3)]
    np.testing.assert_allclose(_pls_predictions(Chunk(X[:300], y[:300]), X[300:], 3, True).T, expected)
