import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import slicespan as ss


def block(seed, n=300, noise=0.3):
    """Two of the columns are sensors of one quantity."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n, 5)), columns=list("abcde"))
    X = X.assign(a=X.a + 5, e=X.a + 0.1 * X.e + 5)
    return X, (X.a - X.b + 0.5 * np.sin(2 * X.c)).to_numpy() + noise * random.normal(size=n)


def follow(blocks, **options):
    stream = ss.StreamSIR(**options)
    for X, y in blocks:
        stream.partial_fit(X, y)
    return stream


def rmse(stream, X, y):
    return np.sqrt(np.mean((stream.predict(X) - y) ** 2))


def test_the_history_holds_each_blocks_error_before_it_was_taken_in():
    stream, (X, y) = follow(map(block, range(8))), block(8)
    errors = stream.predict(X) - y
    lower, upper = stream.predict_interval(X, 0.8).T
    assert stream.score(X, y) == pytest.approx(1 - np.mean(errors**2) / y.var())
    history = stream.partial_fit(X, y).history_
    assert (history["rmse"][-1], history["bias"][-1]) == pytest.approx(
        (np.sqrt(np.mean(errors**2)), errors.mean())
    )
    assert np.isnan(history["rmse"][0]) and history["rmse"][-1] < 0.36
    assert 0.74 < np.mean((lower <= y) & (y <= upper)) < 0.9
    assert stream.is_outside(X).mean() < 0.01 and stream.is_outside(X.assign(a=X.a + 2)).mean() > 0.95


FAULTS = {
    "a gain of 2": lambda X, y: (X, 2 * y - 5),
    "a gain of -": lambda X, y: (X, 10 - y),
    "a bias in y, which is up by": lambda X, y: (X, y + 2),
    "a moved": lambda X, y: (X.assign(a=X.a + 2), y),
    "more noise": lambda X, y: (X, y + np.random.default_rng(0).normal(size=len(y))),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_one_faulty_block_is_named_and_changes_no_prediction(cause):
    stream, new = follow(map(block, range(8))), block(20)
    before = stream.predict(new[0])
    history = stream.partial_fit(*FAULTS[cause](*block(8))).history_
    assert history["verdict"][-1] == "shifted" and history["cause"][-1].startswith(cause)
    np.testing.assert_array_equal(stream.predict(new[0]), before)
    assert stream.partial_fit(*block(9)).history_["verdict"][-1] == "consistent"
    assert rmse(stream, *new) < 0.36


@pytest.mark.parametrize("cause", FAULTS)
def test_a_lasting_shift_is_learned(cause):
    stream = follow([*map(block, range(8)), *(FAULTS[cause](*block(seed)) for seed in range(8, 13))])
    assert stream.history_["verdict"][8:] == ["shifted"] * 2 + ["consistent"] * 3
    assert stream.history_["rmse"][10] < {"a gain of 2": 0.8, "more noise": 1.15}.get(cause, 0.42)


def test_wild_values_raise_no_alarm_and_spoil_nothing():
    blocks = list(map(block, range(8)))
    for number in (0, 4):
        blocks[number][1][7] = 1e6
    blocks[5][0].iloc[3, 3] = 1e7
    stream = follow(blocks)
    assert "shifted" not in stream.history_["verdict"] and rmse(stream, *block(9)) < 0.38


def test_classes_keep_their_names_and_a_late_one_is_learned(tmp_path):
    def labelled(seed):
        X, y = block(seed)
        return X, np.where(y < 5, "low", np.where((y > 6.5) & (seed > 1), "extreme", "high"))

    ss.save(follow(map(labelled, range(10))), tmp_path / "s.npz")
    stream, (X, y) = ss.load(tmp_path / "s.npz"), labelled(20)
    chances = stream.predict_proba(X)
    assert stream.classes_.tolist() == ["extreme", "high", "low"] and stream.score(X, y) > 0.83
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert abs(chances.max(axis=1).mean() - stream.score(X, y)) < 0.07
    assert not hasattr(follow([block(0)]), "predict_proba")


def test_several_responses_are_predicted_and_one_that_is_never_negative_stays_so():
    def both(seed):
        X, y = block(seed)
        return X, np.column_stack([y, np.maximum(X.d, 0)])

    stream, (X, y) = follow(map(both, range(8))), both(9)
    bounds = stream.predict_interval(X)
    assert bounds.shape == (300, 2, 2) and bounds[:, 1].min() == 0 and stream.score(X, y) > 0.93


def test_without_a_link_the_directions_are_the_same():
    bare, whole = (follow(map(block, range(4)), link=link) for link in (None, "auto"))
    np.testing.assert_array_equal(bare.components_, whole.components_)
    assert len(pickle.dumps(bare)) < 20_000
    with pytest.raises(ss.DataError, match="directions only"):
        bare.predict(block(0)[0])


def test_wide_blocks_form_no_square_matrix_and_a_drift_is_found(tmp_path):
    random = np.random.default_rng(0)
    shapes = np.cumsum(random.normal(size=(6, 4000)), axis=1) / 50
    factors = [random.normal(size=(100, 6)) for _ in range(8)]
    blocks = [
        (F @ shapes + 0.3 * random.normal(size=(100, 4000)), F[:, int(k >= 4)]) for k, F in enumerate(factors)
    ]
    tracemalloc.start()
    ss.save(follow(blocks[:3]), tmp_path / "s.npz")
    stream = ss.load(tmp_path / "s.npz")
    for X, y in blocks[3:7]:
        stream.partial_fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 4000**2 / 2
    assert stream.history_["verdict"][3:] == ["consistent", "aberrant", "drift", "consistent"]
    X, y = blocks[7]
    assert abs(np.corrcoef(stream.transform(X)[:, 0], y)[0, 1]) > 0.98 and stream.score(X, y) > 0.93


def test_a_given_penalty_binds_the_prediction_to_the_directions():
    stream, (X, _) = follow(map(block, range(4)), estimator=ss.SIR(1, penalty=1.0)), block(9)
    across = np.linalg.svd(stream.components_)[2][-1]
    np.testing.assert_allclose(stream.predict(X + across), stream.predict(X), atol=1e-5)


def test_wide_blocks_are_pooled_alike_whatever_signs_the_eigenvectors_have(monkeypatch):
    random = np.random.default_rng(0)
    shapes = np.cumsum(random.normal(size=(6, 400)), axis=1) / 20
    blocks = [
        (F @ shapes + 0.3 * random.normal(size=(80, 400)), F[:, 0]) for F in random.normal(size=(4, 80, 6))
    ]
    expected, eigh = follow(blocks, link=None).components_, np.linalg.eigh

    def flipped(matrix):
        values, vectors = result = eigh(matrix)
        return result._replace(eigenvectors=vectors * random.choice([-1, 1], values.shape[-1]))

    monkeypatch.setattr(np.linalg, "eigh", flipped)
    np.testing.assert_allclose(follow(blocks, link=None).components_, expected, atol=1e-8)
