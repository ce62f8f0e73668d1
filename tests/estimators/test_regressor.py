import numpy as np
import pandas as pd
import pytest
from helpers import TRUTH, rmse
from scipy.signal import savgol_filter
from sklearn.ensemble import RandomForestRegressor
from sklearn.neighbors import KNeighborsRegressor

from slicespan import SAVE, SIR, DataError, OptionError, Preprocess, SIRRegressor, evaluate, proximity
from slicespan.datasets import make_model


@pytest.mark.parametrize(
    ("name", "reducer", "noise"), [("I", None, 0.2), ("III", None, 0.2), ("symmetric", SAVE(), 0.5)]
)
def test_it_predicts_close_to_the_noise(name, reducer, noise):
    X, y, _ = make_model(name, 4000, random_state=0)
    model = SIRRegressor(reducer).fit(X[:1500], y[:1500])
    assert rmse(model.predict(X[1500:]), y[1500:]) < 1.2 * noise


@pytest.mark.parametrize(
    "link", ["piecewise", KNeighborsRegressor(), RandomForestRegressor(10, random_state=0)]
)
def test_other_links_serve(link):
    X, y, _ = make_model("I", 1500, random_state=0)
    assert SIRRegressor(SIR(1), link=link).fit(X[:700], y[:700]).score(X[700:], y[700:]) > 0.9


def test_refinement_mends_directions_that_skewed_predictors_bias():
    random = np.random.default_rng(0)
    X = random.exponential(size=(1500, 6))
    X[:, 2] += X[:, 0] ** 2
    y = np.tanh(X @ TRUTH) + 0.05 * random.normal(size=1500)
    plain, refined = (SIRRegressor(SIR(1), refine=refine).fit(X, y) for refine in (False, True))
    assert 1 - proximity(refined.directions_, TRUTH) < (1 - proximity(plain.directions_, TRUTH)) / 3


def coverage_by_fifth(model, X, y):
    lower, upper = model.predict_interval(X).T
    covered = (lower <= y) & (y <= upper)
    return np.array([covered[rows].mean() for rows in np.array_split(np.argsort(model.predict(X)), 5)])


def test_intervals_widen_with_the_noise():
    random = np.random.default_rng(0)
    X = random.normal(size=(14_000, 6))
    y = X @ TRUTH + 0.2 * np.exp(X @ TRUTH / 2) * random.normal(size=14_000)
    coverage = coverage_by_fifth(SIRRegressor().fit(X[:4000], y[:4000]), X[4000:], y[4000:])
    np.testing.assert_allclose(coverage, 0.9, atol=0.04)


def test_intervals_cover_real_galaxies(data):
    table = pd.read_parquet(data / "sdss_sfr.parquet").dropna().sample(frac=1, random_state=1)
    X, y = table.drop(columns=["sfr", "mass"]).to_numpy(), table.sfr.to_numpy()
    coverage = coverage_by_fifth(SIRRegressor().fit(X[:14_000], y[:14_000]), X[14_000:], y[14_000:])
    assert 0.87 < coverage.mean() < 0.93
    assert coverage.min() > 0.85


@pytest.mark.parametrize("p", [6, 300])
def test_rows_unlike_the_training_rows_are_flagged(p):
    random = np.random.default_rng(0)
    X = random.normal(size=(1200, 3)) @ random.normal(size=(3, p)) + 0.05 * random.normal(size=(1200, p))
    model = SIRRegressor().fit(X[:200], X[:200, 0])
    assert model.is_outside(X[200:]).mean() < 0.02
    # Each value is ordinary here, and only their pattern is new.
    assert model.is_outside(random.permuted(X[200:], axis=0)).mean() > 0.9
    assert model.is_outside(20 * X[200:]).mean() > 0.9


def test_it_halves_the_error_of_pls_on_tecator(data):
    table = pd.read_csv(data / "tecator.csv")
    X, y = table.filter(like="nm"), table.fat
    result = evaluate(SIRRegressor(), X[:172], y[:172], test=(X[172:], y[172:]))
    assert result.rmse["slicespan"] < 1.05 < result.rmse["PLS"]


def test_labels_are_refused(base):
    with pytest.raises(DataError, match="SIRClassifier"):
        SIRRegressor().fit(base[0], np.where(base[1] > 0, "a", "b"))


def test_preprocessing_follows_its_formulas():
    X = np.random.default_rng(0).lognormal(size=(30, 20))
    logs = np.log(X)
    expected = savgol_filter(
        (logs - logs.mean(axis=1, keepdims=True)) / logs.std(axis=1, keepdims=True), 7, 3, 1
    )
    np.testing.assert_allclose(Preprocess(["log", "snv", "savgol:7:3:1"]).fit_transform(X), expected)
    np.testing.assert_allclose(
        Preprocess("asinh").fit(X).transform(-X), -np.arcsinh(X / np.median(X, axis=0))
    )
    with pytest.raises(DataError, match="log needs positive values, but column 0"):
        Preprocess("log").fit_transform(-X)
    with pytest.raises(OptionError, match="odd window"):
        Preprocess("savgol:8").fit(X)
