"""Prediction of classes, several responses and spectra, and of awkward responses."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import TRUTH, rmse, write_cube
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

import slicespan as ss


def rows(n, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 6))
    return X, X @ TRUTH, random


def classed(n, seed=0):
    """Return X, labels, and the true probabilities of "high", "low" and "rim"."""
    X, u, random = rows(n, seed)
    scores = np.column_stack([1.5 * u, -1.5 * u, 2 * X[:, 2] ** 2 - 2])
    chances = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    return X, np.array(["high", "low", "rim"])[(scores + random.gumbel(size=(n, 3))).argmax(axis=1)], chances


def spectra(n, seed=0):
    """Three absorbers, under a gain and a sloping baseline that differ from sample to sample."""
    random, bands = np.random.default_rng(seed), np.arange(1000, 1600, 5)
    peaks, amounts = (
        np.exp(-(((bands - np.array([[1150], [1300], [1450]])) / 40) ** 2)),
        random.uniform(1, 2, (n, 3)),
    )
    X = (amounts @ peaks + 3 * np.exp(-(((bands - 1550) / 30) ** 2))) * random.uniform(0.5, 1.5, (n, 1))
    X += random.normal(size=(n, 2)) @ [bands / 1000, np.ones(120)] + 0.003 * random.normal(size=(n, 120))
    return pd.DataFrame(X, columns=[f"nm{band}" for band in bands]), amounts


def test_probabilities_are_near_the_true_ones():
    (X, y, _), (new, truth, chances) = classed(2000), classed(4000, 1)
    model = ss.SIRClassifier().fit(X, y)
    assert model.classes_.tolist() == ["high", "low", "rim"]
    assert np.abs(model.predict_proba(new) - chances).mean() < 0.035
    assert model.log_loss_ == pytest.approx(log_loss(truth, model.predict_proba(new)), abs=0.05)


@pytest.mark.parametrize("names", [[False, True], [0, 1], [7, 3, 12], ["9", "10"], [0.5, 1.5]])
def test_classes_keep_their_names_and_types_through_a_file(names):
    X, u, _ = rows(200)
    y = np.array(names)[np.digitize(u, [0, 1][: len(names) - 1])]
    ss.save(ss.SIRClassifier().fit(X, y), "m.npz")
    model = ss.load("m.npz")
    assert model.classes_.tolist() == sorted(names) and model.classes_.dtype.kind == y.dtype.kind
    assert np.mean(model.predict(X) == y) > 0.9


@pytest.mark.parametrize(
    ("values", "option", "expected"),
    [(["no", "=yes"], "", ["p_=yes", "p_no"]), ([False, True], "", ["p_False", "p_True"]), ([0, 1], "", ["p_0", "p_1"]),
     ([1, 2, 3], "--categorical y", ["p_1", "p_2", "p_3"]), ([1, 2, 3], "", ["lower", "upper"])],
)  # fmt: skip
def test_the_commands_say_how_they_took_the_target(values, option, expected, cli):
    X, u, _ = rows(300)
    table = (
        pd.DataFrame(X).add_prefix("x").assign(y=np.array(values)[np.digitize(u, [0, 1][: len(values) - 1])])
    )
    table.to_csv("t.csv", index=False)
    summary = cli("fit t.csv --target y --method sir -o m.npz", option).stdout
    assert ("--categorical y" if expected[0] == "lower" else f"as {len(values)} classes") in summary
    cli("predict m.npz t.csv -o p.parquet")
    result = pd.read_parquet("p.parquet")
    assert list(result)[1:] == ["prediction", *expected, "outside"]
    assert (
        np.mean((result.prediction.round() if expected[0] == "lower" else result.prediction) == table.y)
        > 0.85
    )
    assert '"=yes"' not in cli("predict m.npz t.csv").stdout


def test_classes_are_evaluated_reported_and_mapped(cli, tmp_path):
    X, y, _ = classed(600)
    pd.DataFrame(X, columns=[f"nm{k}00" for k in range(1, 7)]).assign(kind=y).to_csv("t.csv", index=False)
    losses = cli("evaluate t.csv --target kind --method sir --folds 2 --json").json["log_loss"]
    assert losses["slicespan"] < min(losses["logistic"], losses["boosting"])
    cli("fit t.csv --target kind -o m.npz --report r.html")
    assert "by their class" in (page := (tmp_path / "r.html").read_text("utf-8")) and "came true" in page
    cube = write_cube(tmp_path / "cube", X.reshape(20, 30, 6), wavelength=list(range(100, 700, 100)))
    cli("predict m.npz", cube, "-o map.hdr"), cli("predict m.npz", cube, "-o map.png")
    assert "class names = { high , low , rim }" in (tmp_path / "map.hdr").read_text()
    assert np.mean(np.fromfile("map.img", "<f4")[::5] == np.unique(y, return_inverse=True)[1]) > 0.7


def test_several_responses_each_have_their_interval(cli):
    X, u, random = rows(3000)
    Y = np.column_stack([u + 0.1 * random.normal(size=3000), X[:, 2] ** 2 + random.normal(size=3000)])
    model = ss.SIRRegressor().fit(X[:800], Y[:800])
    bounds = model.predict_interval(X[800:])
    np.testing.assert_allclose(
        ((bounds[..., 0] < Y[800:]) & (Y[800:] < bounds[..., 1])).mean(axis=0), 0.9, atol=0.04
    )
    np.testing.assert_allclose(model.rmse_, [0.1, 1], rtol=0.15)
    pd.DataFrame(np.hstack([X, Y])[:300], columns=[*"abcdef", "p", "q"]).to_csv("t.csv", index=False)
    cli("fit t.csv --target p,q --method sir -o m.npz")
    header = cli("predict m.npz t.csv").stdout.split()[0].replace('"', "")
    assert header == "p,q,prediction_p,lower_p,upper_p,prediction_q,lower_q,upper_q,outside"
    assert len(cli("evaluate t.csv --target p,q --method sir --folds 2 --json").json["rmse"]["PLS"]) == 2


def test_spectra_get_their_treatment_inside_the_model():
    (X, amounts), (new, truth) = spectra(60), spectra(300, 1)
    ss.save(ss.SIRRegressor().fit(X, amounts[:, 0]), "m.npz")
    errors = [
        rmse(own.predict(new), truth[:, 0])
        for own in (ss.load("m.npz"), ss.SIRRegressor(preprocess=None).fit(X, amounts[:, 0]))
    ]
    assert errors[0] < 0.7 * errors[1] and ss.load("m.npz").is_outside(new).mean() < 0.1
    assert "nm" in (first := ss.load("m.npz").summary().tables[0].rows[0][0]) and " to " in first


def test_a_suspect_sample_is_named_by_its_row_in_the_file(cli):
    X, amounts = spectra(60)
    table = X.assign(fat=amounts[:, 1] + 0.03 * np.random.default_rng(1).normal(size=60))
    table.loc[40, "fat"] += 0.2
    table.loc[3, "fat"] = np.nan
    table.to_csv("t.csv", index=False)
    assert "row 41 " in cli("fit t.csv --target fat --method sir -o m.npz").stderr


def test_the_figures_of_an_evaluation_follow_their_formulas():
    X, amounts = spectra(80)
    y = amounts[50:, 0]
    result = ss.evaluate(ss.SIRRegressor(preprocess=None), X[:50], amounts[:50, 0], test=(X[50:], y))
    errors = (predicted := result.predictions["PLS"]) - result.observed
    expected = (
        errors.mean(),
        np.polyfit(predicted, result.observed, 1)[0],
        errors.std(ddof=1),
        y.std() / errors.std(),
    )
    np.testing.assert_allclose(
        [own["PLS"] for own in (result.bias, result.slope, result.sep, result.rpd)], expected
    )
    assert "boosting" not in result.rmse


def test_one_wild_response_is_named_and_spoils_nothing():
    (X, u, random), (new, truth, _) = rows(400), rows(1000, 1)
    y = np.tanh(u) + 0.2 * random.normal(size=400)
    y[17] = -500
    with pytest.warns(ss.FitWarning, match="row 17 "):
        assert rmse(ss.SIRRegressor().fit(X, y).predict(new), np.tanh(truth)) < 0.08


@pytest.mark.parametrize(
    ("noise", "mean", "tolerance"),
    [(lambda r, n: r.standard_cauchy(n) / 3, 0, 0.3), (lambda r, n: r.lognormal(0, 1, n), np.exp(0.5), 0.3),
     (lambda r, n: 30.0 * (r.random(n) < 0.02), 0.6, 0.5)],
    ids=["Cauchy", "lognormal", "rare spikes"],
)  # fmt: skip
def test_heavy_tails_are_tamed_and_skewness_keeps_its_mean(noise, mean, tolerance):
    (X, u, random), (new, truth, _) = rows(2500), rows(1000, 1)
    errors = (
        ss.SIRRegressor().fit(X, 2 * np.tanh(u) + noise(random, 2500)).predict(new)
        - 2 * np.tanh(truth)
        - mean
    )
    assert abs(errors.mean()) < 0.2 and errors.std() < tolerance


def test_a_response_that_is_never_negative_is_never_predicted_so():
    X, u, random = rows(600)
    model = ss.SIRRegressor().fit(X, random.poisson(np.exp(u)))
    assert min(model.predict(3 * X).min(), model.predict_interval(3 * X).min()) == 0


def test_widths_follow_a_spread_that_the_mean_does_not_show():
    X, u, random = rows(8000)
    y = u + np.exp(0.7 * X[:, 4]) * random.normal(size=8000)
    lower, upper = ss.SIRRegressor().fit(X[:2500], y[:2500]).predict_interval(X[2500:]).T
    covered = ((lower < y[2500:]) & (y[2500:] < upper))[np.argsort(X[2500:, 4])]
    np.testing.assert_allclose(covered.reshape(5, -1).mean(axis=1), 0.9, atol=0.05)


def test_more_than_four_directions_are_used_and_none_is_a_copy():
    X, _, random = rows(4000)
    y = np.abs(X).sum(axis=1) + 0.1 * random.normal(size=4000)
    model = ss.SIRRegressor().fit(X, y)
    assert model.r2_ > 0.95 and model.link_dimension_ == 6
    np.testing.assert_allclose(np.corrcoef(model.directions_ @ X.T), np.eye(6), atol=0.1)
    assert not model.dimension_ and "does predict y" in model.notes()[0]


def test_order_threads_and_rounding_move_no_prediction():
    X, amounts = spectra(120)
    order, X = np.random.default_rng(0).permutation(120), X.to_numpy()
    expected = ss.SIRRegressor().fit(X, amounts[:, 0]).predict_interval(X)
    with threadpool_limits(1):
        other = ss.SIRRegressor().fit((X * (1 + 1e-15))[order], amounts[order, 0])
    np.testing.assert_allclose(other.predict_interval(X), expected, atol=1e-5)


def test_far_indices_are_flagged_among_many_columns_and_counted(cli):
    X = np.random.default_rng(0).normal(size=(800, 60))
    table = pd.DataFrame(X).add_prefix("c").assign(y=np.tanh(X[:, 0]) + 0.1 * X[::-1, 1])
    (
        table.to_csv("t.csv", index=False),
        table[:50].assign(c0=np.repeat([0, 6], 25)).to_csv("new.csv", index=False),
    )
    cli("fit t.csv --target y --method sir -o m.npz")
    assert "25 of 50 rows lie outside" in cli("predict m.npz new.csv").stderr


@pytest.mark.parametrize("wide", [False, True])
def test_the_file_holds_no_row_in_any_of_its_coordinates(wide):
    X, y = (spectra(40)[0].to_numpy(), spectra(40)[1][:, 0]) if wide else (rows(60)[0], np.sin(rows(60)[1]))
    model = ss.SIRRegressor().fit(X, y)
    ss.save(model, "m.npz")
    assert (
        zipfile.is_zipfile("m.npz") and ss.load_model("m.npz").predictor.responses[0].held_out.pairs is None
    )
    for surface in model.model_.predictor.responses[0].function.surfaces:
        gaps = np.linalg.norm((surface.view(X) @ surface.axes)[:, None] - surface.knots, axis=2)
        assert gaps.min(initial=1) > 1e-6


def test_the_summary_and_the_report_give_each_figure_to_its_owner(cli, tmp_path):
    X, _, random = rows(1000)
    pd.DataFrame(X).add_prefix("x").assign(y=X[:, 0] + X[:, 1] ** 2 + 0.1 * random.normal(size=1000)).to_csv(
        "t.csv", index=False
    )
    record = cli("fit t.csv --target y --method sir --report r.html --json").json
    (alone,), page = record["held_out_by_dimension"], (tmp_path / "r.html").read_text("utf-8")
    assert alone["r2"] < 0.45 and record["held_out_r2"] > 0.98
    assert f"R² {alone['r2']:.3f}; the full predictor gives" in page


def test_random_walks_predict_each_other_only_where_they_are_linked():
    claimed = []
    for seed in range(8):
        walks = np.random.default_rng(seed).normal(size=(600, 5)).cumsum(axis=0)
        X, y = walks[:, 1:], walks[:, 0]
        claimed.append([ss.SIRRegressor().fit(X, own).r2_ > 0.05 for own in (y, X[:, 0] + y / 2)])
    assert np.sum(claimed, axis=0).tolist() == [0, 8]


def test_impossible_values_new_gaps_and_rows_that_fail_a_cut_are_outside(cli):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "wild": random.standard_cauchy(3000) ** 3,
            "angle": random.uniform(0, 90, 3000),
            "a": random.normal(size=3000),
        }
    )
    table.assign(y=table.a + 0.1 * random.normal(size=3000), split="train").to_csv("t.csv", index=False)
    new = pd.DataFrame({"wild": 0, "angle": [40, 200, np.nan, 40], "a": [0, 0, 0, -1.6], "split": "test"})
    new.to_csv("new.csv", index=False)
    for where, expected in (("a>-1.5", [0, 1, 1, 1]), ("split=='train'", [0, 1, 1, 0])):
        cli("fit t.csv --target y --fill --method sir -o m.npz --where", where)
        cli("predict m.npz new.csv -o p.csv")
        assert pd.read_csv("p.csv").outside.tolist() == expected


def test_test_rows_are_kept_out_of_the_training():
    X, _, _ = rows(150)
    y = np.random.default_rng(1).normal(size=150)
    assert (
        "after training on 100; 50 more"
        in ss.evaluate(ss.SIRRegressor(), X, y, test=(X[100:], y[100:])).description
    )
    with pytest.raises(ss.DataError, match="holds the training rows"):
        ss.evaluate(ss.SIRRegressor(), X, y, test=(X, y))
