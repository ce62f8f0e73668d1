import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from slicespan import (
    SAVE,
    SIR,
    DataError,
    StudentSIR,
    bootstrap_grid,
    bootstrap_loadings,
    select_dimension,
    subset_stability,
)
from slicespan.datasets import chain_covariance, make_model
from slicespan.inference.dimension import CRITERIA


def test_lis_test_equals_that_of_r(dr_fits, data):
    for fit in (fit for fit in dr_fits if "dimension_test" in fit):
        X = pd.read_csv(data / fit["file"])[fit["predictors"]]
        result = select_dimension(
            SIR(), np.log(X) if fit["log_predictors"] else X, fit["slice_of_row"], criterion="li"
        )
        for name, values in fit["dimension_test"].items():
            np.testing.assert_allclose(result.evidence[name][:3], values, atol=1e-8)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(("kind", "law"), [(SIR, "normal"), (StudentSIR, "student")])
def test_every_criterion_finds_two_directions_and_none_in_noise(criterion, kind, law):
    X, y, _ = make_model("III", 1000, 6, law=law, random_state=2)
    options = {"criterion": criterion, "n_resamples": 30, "max_dimension": 3, "level": 0.04}
    result = select_dimension(kind(), X, y, **options)
    assert result.dimension == 2
    assert "d = 2" in str(result)
    assert select_dimension(kind(), X, np.random.default_rng(0).normal(size=1000), **options).dimension == 0


def test_bic_agrees_with_the_fits_own():
    X, y, _ = make_model("III", 500, 6, law="student", random_state=0)
    for kind in (SIR, StudentSIR):
        evidence = select_dimension(kind(), X, y, criterion="bic").evidence
        np.testing.assert_allclose(
            evidence["bic"][1:4], [kind(d).fit(X, y).bic_ for d in (1, 2, 3)], rtol=1e-7
        )


def test_criteria_without_a_likelihood_serve_other_methods():
    X, y, _ = make_model("symmetric", 600, 6, random_state=0)
    assert {
        select_dimension(SAVE(), X, y, criterion=name, n_resamples=50).dimension
        for name in ("permutation", "ladle", "cv")
    } == {1}
    with pytest.raises(DataError, match="Use permutation"):
        select_dimension(SAVE(), X, y)


@pytest.mark.parametrize(
    ("kind", "law", "least"),
    [(SIR, "normal", 0.8), (StudentSIR, "normal", 0.8), (StudentSIR, "cauchy", 0.75)],
)
def test_the_default_choice_is_usually_right_in_small_samples(kind, law, least):
    samples = [make_model("III", law=law, random_state=seed) for seed in range(100)]
    assert np.mean([kind().fit(X, y).dimension_ == 2 for X, y, _ in samples]) >= least
    assert (
        np.mean([kind().fit(X, samples[k - 1].y).dimension_ == 0 for k, (X, *_) in enumerate(samples)])
        >= 0.93
    )


@pytest.mark.parametrize("criterion", ["lr", "li"])
def test_tests_of_dimension_hold_their_level(criterion):
    samples = (make_model("I", 400, 6, random_state=seed) for seed in range(500))
    p_values = np.array(
        [select_dimension(SIR(), X, y, criterion=criterion).evidence["p_value"][1] for X, y, _ in samples]
    )
    assert 0.03 < np.mean(p_values < 0.05) < 0.08


def test_the_bootstrap_grid_equals_a_plain_loop_and_suggests_the_dimension():
    X, y, _ = make_model("III", 600, 6, random_state=0)
    grid = bootstrap_grid(SIR(), X, y, slice_counts=[4, 10], n_resamples=20, max_dimension=4)
    slices = np.argsort(np.argsort(y)) // 60

    def projector(rows, d):
        B, sigma = SIR(d).fit(X[rows], slices[rows]).components_.T, np.cov(X[rows].T)
        return B @ np.linalg.solve(B.T @ sigma @ B, B.T @ sigma)

    draws = [random.integers(600, size=600) for random in np.random.default_rng(0).spawn(20)]
    expected = [
        np.mean([np.trace(projector(slice(None), d) @ projector(rows, d)) / d for rows in draws])
        for d in (1, 2, 3, 4)
    ]
    np.testing.assert_allclose(grid.criterion[1], expected, atol=1e-9)
    assert np.isnan(grid.criterion[0, 3])
    assert grid.dimension == 2
    assert bootstrap_grid(SIR(), X, y[::-1]).dimension == 0


def test_resampling_gives_one_answer_on_any_number_of_cores():
    X, y, _ = make_model("III", 20_000, 8, law="student", random_state=0)

    def answers():
        return [
            bootstrap_grid(StudentSIR(2), X, y, n_resamples=4, max_dimension=3).criterion,
            bootstrap_loadings(SIR(2), X, y, n_resamples=6).standard_errors,
            subset_stability({"a": SIR(2)}, X, y, subset_size=300, n_subsets=6).proximities["a"],
        ]

    with threadpool_limits(1):
        alone = answers()
    with threadpool_limits(3):
        for first, second in zip(alone, answers()):
            np.testing.assert_allclose(first, second, rtol=1e-9)


def test_student_sir_is_the_more_stable_under_heavy_tails():
    X, y, _ = make_model("I", 4000, law="cauchy", random_state=0)
    result = subset_stability({"plain": SIR(1), "robust": StudentSIR(1)}, X, y, subset_size=300, n_subsets=20)
    assert (result.proximities["robust"] > result.proximities["plain"]).mean() > 0.9


@pytest.mark.parametrize("kind", [SIR, StudentSIR])
def test_intervals_for_loadings_cover_the_truth(kind):
    by_formula, by_bootstrap = [], []
    for seed in range(150):
        X, y, truth = make_model("I", 300, 6, random_state=seed)
        truth = truth / np.sqrt(truth @ chain_covariance(6) @ truth.T)
        model = kind(1).fit(X, y)
        by_formula.append(np.abs(model.components_ - truth) < 1.96 * model.standard_errors_)
        if kind is SIR and seed < 60:
            result = bootstrap_loadings(kind(1), X, y, n_resamples=60)
            by_bootstrap.append((result.lower < truth) & (truth < result.upper))
    assert 0.92 < np.mean(by_formula) < 0.98
    assert not by_bootstrap or 0.92 < np.mean(by_bootstrap) < 0.98
