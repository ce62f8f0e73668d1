"""Figures must hold for new data when rows are in time order, come in groups, or have relative weights."""

import zipfile

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.stats import multivariate_t

import slicespan as ss
from slicespan.model.provenance import without_folders


def series(seed, n=2000, p=6, correlation=0.9, signal=0.0):
    values = lfilter(
        [np.sqrt(1 - correlation**2)],
        [1, -correlation],
        np.random.default_rng(seed).normal(size=(n, p + 1)),
        axis=0,
    )
    return values[:, :p], signal * (values[:, 0] - values[:, 1]) + values[:, p]


def replicated(seed, n_samples=60, signal=0.0):
    random, groups = np.random.default_rng(seed), np.repeat(np.arange(n_samples), 8)
    X = random.normal(size=(n_samples, 5))
    y = signal * X[:, 0] + random.normal(size=n_samples)
    return X[groups] + 0.1 * random.normal(size=(len(groups), 5)), y[groups], groups


def test_the_effective_rows_are_those_of_theory():
    # For two AR(1) series the design effect is (1 + ρ²)/(1 − ρ²).
    found = np.mean([ss.SIR().fit(*series(seed, 20_000)).n_effective_ for seed in range(5)])
    assert found == pytest.approx(20_000 * 0.19 / 1.81, rel=0.15)
    order = np.random.default_rng(0).permutation(4000)
    samples = (replicated(seed, 500) for seed in range(8))
    found = [ss.SIR().fit(X[order], y[order], groups=groups[order]).n_effective_ for X, y, groups in samples]
    assert np.mean(found) == pytest.approx(500, rel=0.15)


@pytest.mark.parametrize("kind", [ss.SIR, ss.StudentSIR, ss.SAVE, ss.SparseSIR])
def test_unrelated_series_have_no_direction(kind):
    assert sum(kind().fit(*series(seed, 1000, correlation=0.97)).dimension_ > 0 for seed in range(10)) <= 1
    assert ss.SIR(independent=True).fit(*series(0, 1000, correlation=0.97)).dimension_ > 0


def test_a_signal_in_a_series_is_found_and_its_loadings_are_covered():
    models = [ss.SIR().fit(*series(seed, signal=0.6)) for seed in range(30)]
    assert np.mean([model.dimension_ == 1 for model in models]) >= 0.9
    errors = np.array([model.components_[0, 2:] / model.standard_errors_[0, 2:] for model in models])
    assert 0.6 < errors.std() < 1.15


def test_tests_and_resampling_count_groups():
    rejections, sizes = [], []
    for seed in range(10):
        X, y, groups = replicated(seed)
        tests = [
            ss.select_dimension(ss.SIR(), X, y, groups=groups, criterion=own, max_dimension=1, n_resamples=40)
            for own in ("lr", "li", "bic", "permutation", "cv")
        ]
        rejections.append(
            [
                *(test.dimension > 0 for test in tests),
                ss.drop_test(ss.SIR(), X, y, groups=groups).p_value[0] < 0.05,
            ]
        )
        X, y, groups = replicated(seed, signal=1.5)
        loadings = ss.bootstrap_loadings(ss.SIR(1), X, y, groups=groups, n_resamples=30)
        sizes.append(loadings.components[0, 1:] / loadings.standard_errors[0, 1:])
    assert np.sum(rejections, axis=0).max() <= 2
    assert 0.4 < np.std(sizes) < 1.3


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.integers(0, 10**6),
    st.sampled_from([80, 700, 4000]),
    st.sampled_from(["y", "x0", "x3", "dummy"]),
    st.booleans(),
)
def test_a_sorted_table_gets_the_shuffled_tables_answer(seed, n, key, ascending):
    X, y, _ = ss.datasets.make_model("III", n, 5, random_state=seed)
    table = pd.DataFrame(X).add_prefix("x").assign(dummy=X[:, 0] + X[:, 4] > 0.5, y=y).astype(float)
    ordered = table.sort_values(key, ascending=ascending, kind="stable")
    first, second = (ss.SIR().fit(own.drop(columns="y"), own.y) for own in (table, ordered))
    assert second.n_effective_ == n and first.dimension_ == second.dimension_


def test_a_time_column_does_not_hide_dependence():
    X, y = series(0)
    assert ss.SIR().fit(np.column_stack([X, np.arange(len(y))]), y).n_effective_ < 400


def test_files_and_dask_find_the_same_dependence(cli):
    X, y = series(1, 6000, signal=1)
    table = pd.DataFrame(X).add_prefix("x").assign(y=y)
    table[:2500].to_parquet("a.parquet"), table[2500:].to_csv("b.csv", index=False)
    expected = ss.SIR().fit(X, y).n_effective_
    for data in ([ss.scan(["a.parquet", "b.csv"], target="y")], [da.from_array(X, chunks=(1500, -1)), y]):
        assert ss.SIR().fit(*data).n_effective_ == pytest.approx(expected, rel=0.05)
    assert "runs of them act as groups" in cli("fit a.parquet --target y --method sir -o m.npz").stdout
    assert "pass --independent" in cli("show m.npz").stdout
    assert cli("fit a.parquet --target y --method sir --independent --json").json["n_effective"] == 2500


def test_one_pass_fits_and_shards_keep_their_dependence():
    X, y = series(2, 6000)
    batches = ss.SIR().partial_fit(X[:3000], y[:3000]).partial_fit(X[3000:], y[3000:])
    merged = ss.merge(ss.SIR().fit(X[:3000], y[:3000]), ss.SIR().fit(X[3000:], y[3000:]))
    assert batches.n_effective_ == pytest.approx(merged.n_effective_) == pytest.approx(630, rel=0.3)


def test_evaluate_holds_out_whole_runs():
    result = ss.evaluate(ss.SIRRegressor(), *series(3, 600, correlation=0.98))
    assert "whole runs" in result.description and max(result.r2.values()) < 0.2


@pytest.mark.parametrize("factor", [1e-30, 1.0, 300.0, 1e34])
def test_weights_that_are_not_whole_are_relative(factor):
    X, y, _ = ss.datasets.make_model("I", 500, random_state=0)
    weights = np.random.default_rng(0).uniform(0.2, 3, 500)
    for model in (ss.SIR().fit(X, y, factor * weights), ss.SIR().partial_fit(X, y, factor * weights)):
        assert model.n_effective_ == pytest.approx(weights.sum() ** 2 / (weights @ weights))
        assert model.dimension_ == 1 and "relative" in model.summary().facts["Weights"]
    assert "counts" in ss.SIR().fit(X, y, np.ceil(weights)).summary().facts["Weights"]


def test_students_likelihood_covers_a_dummy():
    random = np.random.default_rng(0)
    X = multivariate_t(np.zeros(3), df=3, seed=0).rvs(3000)
    y, dummy = X[:, 0] + random.normal(size=3000), random.random(3000) < 0.01
    gains = [
        ss.StudentSIR(1).fit(own, y).loglik_ - ss.SIR(1).fit(own, y).loglik_
        for own in (X, np.column_stack([X, dummy]))
    ]
    assert gains[1] == pytest.approx(gains[0], abs=10)


def test_loadings_that_the_data_cannot_fix_have_no_interval():
    X, y, _ = ss.datasets.make_model("I", 500, 4, random_state=0)
    table = pd.DataFrame(X, columns=list("ugri")).assign(colour=X[:, 0] - X[:, 1])
    model, unfixed = ss.SIR(1).fit(table, y), [True, True, False, False, True]
    assert np.isnan(model.standard_errors_[0]).tolist() == unfixed
    assert np.isnan(ss.bootstrap_loadings(ss.SIR(1), table, y, n_resamples=10).lower[0]).tolist() == unfixed
    assert "'u', 'g', 'colour' follow exactly" in str(model.summary()) and "nan" not in str(model.summary())


def test_no_folder_is_named_in_a_report_or_a_model(cli, tmp_path):
    X, y, _ = ss.datasets.make_model("I", 300, 3, random_state=0)
    (folder := tmp_path / "secret").mkdir()
    pd.DataFrame(X, columns=["a", "b", "c"]).assign(y=y).to_csv(folder / "t.csv", index=False)
    for files in ("secret", "secret/*.csv", str(folder / "t.csv")):
        cli(
            "fit --no-link",
            files,
            "--target y --add r=a/b --method sir --output=secret/m.npz --report",
            folder / "r.html",
        )
        page, header = (folder / "r.html").read_text(), zipfile.ZipFile(folder / "m.npz").read("header.npy")
        assert "secret" not in page and b"secret" not in header and "r=a/b" in page
    assert (
        without_folders("slicespan fit 'C:\\Users\\me\\t.csv' --target km/h")
        == "slicespan fit t.csv --target km/h"
    )
