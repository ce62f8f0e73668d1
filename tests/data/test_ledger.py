"""A stream takes each row once, however the files that bring it overlap."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slicespan.core.chunk import Chunk, concatenate
from slicespan.stream.ledger import Ledger
from slicespan.stream.repeats import Repeats

LOG = np.random.default_rng(0).normal(size=(6000, 5))


def taken(*files, block_size=10**9, batch_size=10**9):
    """Return the rows that a stream would take from each file in turn, and whether it noted edits."""
    ledger, kept, edited = Ledger(), [], False
    for rows in files:
        repeats, whole = Repeats(ledger), Chunk(rows[:, 1:], rows[:, 0])
        batches = (whole.between(first, first + batch_size) for first in range(0, len(rows), batch_size))
        if parts := list(repeats.new_rows(batches)):
            new = concatenate(parts)
            kept.append(np.column_stack([new.y, new.X]))
            for first in range(0, new.n_rows, block_size):
                ledger.record(new.between(first, first + block_size))
        edited |= bool(repeats.n_edited)
    return np.concatenate(kept), edited


def assert_once_each(found, expected):
    np.testing.assert_array_equal(np.sort(found, axis=0), np.sort(expected, axis=0))


def with_rows(rows, value, log=LOG):
    changed = log.copy()
    changed[rows] = value
    return changed


@settings(max_examples=150)
@given(
    step=st.integers(1, 150),
    overlap=st.one_of(st.integers(0, 3), st.integers(0, 900)),
    order=st.sampled_from([1, -1]),
    growing=st.booleans(),
    block_size=st.sampled_from([7, 100, 10**9]),
    batch_size=st.sampled_from([33, 10**9]),
    decimals=st.sampled_from([2, 12]),
)
def test_rolling_and_growing_exports(step, overlap, order, growing, block_size, batch_size, decimals):
    log, step = LOG.round(decimals), max(step, 20 - overlap)
    files = [log[0 if growing else k * step : (k + 1) * step + overlap][::order] for k in range(12)]
    found, edited = taken(*files, block_size=block_size, batch_size=batch_size)
    assert_once_each(found, log[: 12 * step + overlap])
    assert not edited


@pytest.mark.parametrize(
    "log",
    [
        with_rows(np.arange(6000) % 500 < 30, 0),
        with_rows((np.arange(6000) + 1) % 500 < 6, 0),
        with_rows((np.arange(6000) + 10) % 500 < 20, 0),
        with_rows(np.arange(6000) % 500 > 480, LOG[0]),
        LOG.round(),
        (LOG[:, :3] > 0) * 1.0,
    ],
    ids=["idle mornings", "idle at both ends", "idle at midnight", "stuck", "rounded", "binary"],
)
def test_rows_that_truly_repeat_are_all_taken_and_a_growing_log_of_them_once(log):
    assert_once_each(taken(*np.split(log, 12))[0], log)
    assert_once_each(taken(*(log[:end] for end in range(500, 6001, 500)))[0], log)


@pytest.mark.parametrize("start", [0, 200])
@pytest.mark.parametrize("column", [0, 3])
@pytest.mark.parametrize("row", [0, 1, 250, 497, 499, slice(470, 500)])
def test_an_edited_row_hides_no_overlap(row, column, start):
    first = with_rows((row, column), 7)[:500]
    found, edited = taken(first, LOG[start:800])
    assert_once_each(found, np.vstack([first, LOG[500:800]]))
    assert edited or start


def test_a_new_row_in_the_place_of_a_withdrawn_one_is_new():
    assert_once_each(taken(LOG[:500], np.delete(LOG[:800], 499, axis=0))[0], LOG[:800])


def test_a_stuck_ending_or_an_excerpt_hides_no_overlap():
    log = with_rows(slice(480, 500), LOG[480])
    assert_once_each(taken(log[:500], log[200:1000], log[:300], log[100:400], log[600:1000])[0], log[:1000])


@pytest.mark.parametrize(
    "second",
    [LOG[:800][::-1], LOG[np.argsort(LOG[:800, 0])], LOG[np.argsort(np.arange(800) % 400)],
     LOG[:800].astype(np.float32).astype(float), np.char.mod("%.12g", LOG[:800]).astype(float)],
    ids=["reversed", "sorted", "interleaved", "as float32", "with twelve digits"],
)  # fmt: skip
def test_rows_are_known_in_any_order_and_after_saving_again(second):
    found = taken(LOG[:500], second)[0]
    np.testing.assert_allclose(np.sort(found, axis=0), np.sort(LOG[:800], axis=0), rtol=1e-6)


def test_corrected_responses_are_edits_but_a_design_that_is_run_again_is_new():
    corrected = with_rows((slice(200, 400), 0), 0)[:600]
    found, edited = taken(LOG[:500], corrected)
    assert len(found) == 600 and edited
    assert len(taken(LOG[:500], with_rows((slice(None), 0), LOG[::-1, 0])[:500])[0]) == 1000


@pytest.mark.parametrize("batch_size", [700, 10**9])
def test_rows_older_than_the_recent_ones_are_known_in_their_runs(batch_size, monkeypatch):
    monkeypatch.setattr("slicespan.stream.ledger.RECENT_ROWS", 300)
    assert_once_each(taken(LOG[:2500], LOG[:4000], LOG, batch_size=batch_size)[0], LOG)


@given(st.integers(1, 599), st.sampled_from([0, 1, 12]), st.sampled_from([50, 10**9]))
def test_a_file_that_repeats_its_own_rows_is_taken_whole_wherever_a_run_was_killed(end, decimals, batch_size):
    log = LOG[np.random.default_rng(0).integers(400, size=600)].round(decimals)
    assert_once_each(taken(log[:end], log, block_size=40, batch_size=batch_size)[0], log)
