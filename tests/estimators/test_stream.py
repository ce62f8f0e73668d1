import pickle

import numpy as np
import pytest
import textbook
from helpers import REDUCERS

from slicespan import PHD, SAVE, SIR, DataError, StreamSIR, StudentSIR, proximity
from slicespan.datasets import chain_covariance, make_model, make_stream


def follow(blocks, *arguments, **options):
    stream = StreamSIR(*arguments, **options)
    for X, y, *_ in blocks:
        stream.partial_fit(X, y)
    return stream


def error(model, truth):
    return 1 - proximity(model.components_, truth, chain_covariance(truth.shape[1]))


def verdicts(stream):
    return "".join(word[0] for word in stream.history_["verdict"])


@pytest.mark.parametrize("combine", ["adaptive", "average"])
@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("weights", [None, [3, 1, 1, 0.5, 2, 7]])
def test_the_published_estimators_equal_their_formula(combine, d, weights):
    blocks = [make_model("III", 150 + 40 * k, random_state=k) for k in range(6)]
    stream = StreamSIR(SIR(d), combine=combine)
    for k, (X, y, _) in enumerate(blocks):
        stream.partial_fit(X, y, block_weight=weights and weights[k])
    bases = [SIR(d).fit(X, y).components_ for X, y, _ in blocks]
    expected = textbook.stream_estimate(
        bases, weights or [len(y) for _, y, _ in blocks], combine == "adaptive"
    )
    np.testing.assert_allclose(np.abs(stream.components_), np.abs(expected), atol=1e-10)
    np.testing.assert_allclose(
        stream.similarity_, [[proximity(A, B) for A in bases] for B in bases], atol=1e-10
    )


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        ("stationary", "c" * 20),
        ("aberrant", "c" * 9 + "a" + "c" * 10),
        ("drift", "c" * 9 + "ad" + "c" * 9),
        ("moderate", "c" * 9 + "ad" + "c" * 9),
    ],
)
def test_regimes_use_exactly_the_blocks_that_share_the_direction(scenario, expected):
    errors = []
    for seed in range(10):
        blocks = make_stream(scenario, random_state=seed)
        stream, truth = follow(blocks), blocks[-1].directions
        shared = [np.allclose(block.directions, truth) for block in blocks]
        assert verdicts(stream) == expected
        np.testing.assert_allclose(stream.block_weights_, shared / np.sum(shared))
        X, y = (np.concatenate([block[k] for block, kept in zip(blocks, shared) if kept]) for k in (0, 1))
        errors.append([error(stream, truth), error(SIR(1).fit(X, y), truth)])
    assert np.divide(*np.mean(errors, axis=0)) < 1.3


def test_an_odd_block_does_not_move_the_estimate_and_the_columns_that_moved_are_named():
    blocks = make_stream("moderate", 10, 2000, random_state=0)
    stream = follow(blocks)
    np.testing.assert_array_equal(stream.components_, follow(blocks[:9]).components_)
    assert stream.regime_labels_.tolist() == [0] * 9 + [-1]
    assert set(stream.history_["moved"][-1][:2]) == {"x4", "x5"}


def test_a_return_takes_up_the_earlier_regime_and_noise_is_set_aside():
    blocks = make_stream("drift", 12, random_state=0)
    noise = blocks[0].X, np.random.default_rng(0).normal(size=200)
    stream = follow([*blocks[:4], *blocks[9:], noise, (noise[0], np.zeros(200)), *blocks[4:6]])
    assert verdicts(stream) == "ccccadcttrc"
    assert stream.regime_labels_.tolist() == [0, 0, 0, 0, 1, 1, 1, -1, -1, 0, 0]
    assert stream.similarity_.shape == (11, 11)


def test_units_change_neither_indices_nor_verdicts():
    blocks, units = make_stream("drift", random_state=1), 10.0 ** np.linspace(-8, 8, 20)
    plain, rescaled = follow(blocks), follow((X * units, y) for X, y, _ in blocks)
    assert verdicts(plain) == verdicts(rescaled)
    np.testing.assert_allclose(
        rescaled.transform(blocks[0].X * units), plain.transform(blocks[0].X), atol=1e-8
    )


@pytest.mark.parametrize(
    ("options", "estimator"),
    [
        ({"law": "student"}, None),
        ({"serial_correlation": 0.9, "block_size": 2000}, None),
        ({"law": "cauchy"}, StudentSIR()),
    ],
)
def test_hard_stationary_streams_raise_few_alarms_and_real_drifts_are_still_found(options, estimator):
    runs = [
        verdicts(follow(make_stream("drift", 10, random_state=seed, **options), estimator))
        for seed in range(25)
    ]
    assert np.mean([letter != "c" for run in runs for letter in run[:9]]) < 0.015
    assert np.mean([run[9] != "c" for run in runs]) > 0.9


def test_the_estimate_never_freezes_and_regimes_are_bounded():
    random, stream = np.random.default_rng(0), StreamSIR(max_regimes=3)
    for k in range(24):
        X = random.normal(size=(300, 24))
        stream.partial_fit(X, X[:, k] + 0.2 * random.normal(size=300))
        assert np.abs(stream.components_[0]).argmax() >= k - 2
    assert len(stream.model_.stream.combiner.regimes.pools) == 3


def test_a_half_life_follows_a_slow_drift():
    random = np.random.default_rng(0)
    betas = [np.array([np.cos(angle), np.sin(angle), 0, 0]) for angle in np.linspace(0, 0.6, 60)]
    blocks = [
        (X, X @ beta + random.normal(size=100)) for beta, X in zip(betas, random.normal(size=(60, 100, 4)))
    ]
    forgetful, faithful = (follow(blocks, SIR(1), half_life=life, level=1e-9) for life in (4, None))
    assert (
        1 - proximity(forgetful.components_, betas[-1]) < (1 - proximity(faithful.components_, betas[-1])) / 3
    )
    assert forgetful.block_weights_[-5] == pytest.approx(forgetful.block_weights_[-1] / 2)


def test_weak_blocks_pool_until_they_show_the_direction():
    random = np.random.default_rng(0)
    stream = follow((X, 0.25 * X[:, 0] + random.normal(size=100)) for X in random.normal(size=(150, 100, 6)))
    assert proximity(stream.components_, np.eye(1, 6)) > 0.95
    assert verdicts(stream).count("t") > 75
    assert np.mean(stream.regime_labels_ == 0) > 0.9


@pytest.mark.parametrize("combine", ["regimes", "adaptive", "average"])
def test_signs_hold_intervals_cover_and_the_state_predicts(combine):
    covered = []
    for seed in range(25):
        blocks, stream = (
            make_stream(n_blocks=8, block_size=400, n_features=8, random_state=seed),
            StreamSIR(combine=combine),
        )
        path = np.array(
            [stream.partial_fit(X, y if k < 7 else -y).components_[0] for k, (X, y, _) in enumerate(blocks)]
        )
        assert (path[1:] @ path[0] > 0).all()
        truth = blocks[0].directions / (1 if combine == "regimes" else np.linalg.norm(blocks[0].directions))
        covered.append(np.abs(stream.components_ - truth) < 1.96 * stream.standard_errors_)
    assert 0.9 < np.mean(covered) < 0.99
    X, y, _ = make_stream(n_blocks=1, block_size=3000, n_features=8, random_state=99)[0]
    assert np.mean((follow(blocks, combine=combine).predict(X) - y) ** 2) < 0.15 * y.var()


@pytest.mark.parametrize("kind", REDUCERS)
def test_any_estimator_fits_the_blocks(kind):
    random = np.random.default_rng(0)
    link = np.square if kind in (SAVE, PHD) else np.sinh
    blocks = [
        (X, link(X[:, int(k >= 4)]) + 0.2 * random.normal(size=500))
        for k, X in enumerate(random.normal(size=(7, 500, 6)))
    ]
    stream = follow(blocks, kind(1))
    assert verdicts(stream) == "ccccadc"
    assert proximity(stream.components_, np.eye(6)[1]) > 0.97


def test_several_responses_and_wide_blocks_fit_too():
    random = np.random.default_rng(0)
    several = follow(
        (X, X[:, :2] + 0.3 * random.normal(size=(400, 2))) for X in random.normal(size=(4, 400, 6))
    )
    assert proximity(several.components_, np.eye(2, 6)) > 0.99
    loadings = random.normal(size=(4, 150))
    blocks = [
        (F @ loadings + 0.1 * random.normal(size=(100, 150)), F[:, int(k >= 4)])
        for k, F in enumerate(random.normal(size=(7, 100, 4)))
    ]
    wide = follow(blocks, SIR(1, regularization="ridge"))
    assert verdicts(wide) == "ccccadc"
    assert np.corrcoef(wide.predict(blocks[-1][0]), blocks[-1][1])[0, 1] > 0.98


def test_a_block_too_flat_for_the_held_dimension_is_set_aside():
    X, y, _ = make_model("III", 1000, random_state=0)
    assert verdicts(follow([(X, y), (X, np.arange(1000) == 3), (np.ones_like(X), y), (X, y)])) == "cttc"


@pytest.mark.parametrize("combine", ["regimes", "average"])
def test_a_block_in_other_units_is_named_and_kept_out_of_the_link(combine):
    blocks = [make_model("I", 100, 4, random_state=seed) for seed in range(9)]
    X, y, _ = blocks[5]
    stream = follow(
        [*blocks[:5], (X, 10 * y + 90), blocks[6], (X + np.eye(4)[3] * 900, y), blocks[7]], combine=combine
    )
    assert stream.history_["out_of_range"] == [[], [], [], [], [], ["the response"], [], ["x3"], []]
    assert np.std(stream.predict(blocks[8].X) - blocks[8].y) < 0.3


def test_small_blocks_wait_and_every_row_is_accounted_for(base):
    X, y = base
    stream = follow((X[rows], y[rows]) for rows in np.split(np.arange(500), [250, 499, 500]))
    assert (stream.n_blocks_, stream.n_samples_, stream.n_waiting_) == (2, 499, 1)
    stream.partial_fit(X[:40], y[:40])
    assert (stream.history_["n_rows"], stream.n_waiting_) == ([250, 249, 41], 0)


@pytest.mark.parametrize("combine", ["regimes", "adaptive"])
def test_a_refused_block_changes_nothing(combine, frame):
    X, y = frame.drop(columns="y"), frame.y
    stream = follow([(X[:300], y[:300]), (X[300:305], y[300:305])], SIR(2), combine=combine)
    before = pickle.dumps(stream)
    for bad in [
        (X.assign(c=np.inf), y),
        (X.assign(c=np.inf)[:2], y[:2]),
        (X.rename(columns={"a": "z"}), y),
        (X, y.astype(str)),
    ]:
        with pytest.raises(DataError):
            stream.partial_fit(*bad)
    assert pickle.dumps(stream) == before


def test_the_state_grows_by_about_a_direction_a_block():
    blocks = make_stream(n_blocks=300, random_state=0)
    sizes = [len(pickle.dumps(follow(blocks[:count]))) for count in (100, 300)]
    assert (sizes[1] - sizes[0]) / 200 < 8 * 20 + 400
