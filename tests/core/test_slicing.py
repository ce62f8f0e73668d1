import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slicespan.core import quantiles
from slicespan.core.arrays import slice_numbers
from slicespan.core.chunk import Chunk, add_all
from slicespan.core.quantiles import ScannedResponse, SortedResponse
from slicespan.core.slicing import cut_points
from slicespan.core.tally import Tally

responses = st.lists(
    st.one_of(st.integers(-3, 3).map(float), st.floats(-1e12, 1e12)), min_size=8, max_size=200
).map(np.array)


def slices_of(y, n_slices, weights=None):
    return slice_numbers(y, cut_points(SortedResponse(y, weights), n_slices))


@pytest.mark.parametrize("n_slices", [2, 7, 100, 400])
def test_slices_have_equal_weight(n_slices):
    counts = np.bincount(slices_of(np.random.default_rng(0).standard_cauchy(2003), n_slices))
    assert len(counts) == n_slices
    assert np.ptp(counts) <= 1


def test_a_value_that_holds_most_rows_gets_one_slice_and_the_rest_is_still_sliced():
    y = np.append(np.zeros(9910), np.arange(1, 91))
    assert np.bincount(slices_of(y, 10)).tolist() == [9910, *[10] * 9]


@given(responses, st.integers(2, 12))
def test_slices_are_ordered_full_and_never_too_many(y, n_slices):
    slices = slices_of(y, n_slices)
    assert (np.diff(slices[np.argsort(y)]) >= 0).all()
    assert np.bincount(slices).min() > 0
    assert min(2, len(set(y))) <= slices.max() + 1 <= n_slices


@given(responses, st.integers(2, 12), st.integers(0, 99))
def test_integer_weights_act_as_repeated_rows(y, n_slices, seed):
    weights = np.random.default_rng(seed).integers(0, 4, len(y))
    weights[0] = 1
    weighted = slices_of(y, n_slices, weights.astype(float))
    np.testing.assert_array_equal(np.repeat(weighted, weights), slices_of(np.repeat(y, weights), n_slices))


@given(responses, st.integers(1, 9))
def test_quantiles_by_passes_equal_those_by_sorting(y, n_chunks):
    chunks = [Chunk(np.empty((len(part), 0)), part) for part in np.array_split(y, n_chunks)]
    masses = np.array([0.21, 0.5, 0.77]) * len(y)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(quantiles, "_TALLY_BINS", 8)
        scanned = ScannedResponse(lambda function: add_all(map(function, chunks))).locate(masses)
    np.testing.assert_array_equal(scanned, SortedResponse(y).locate(masses))


@given(responses, st.integers(0, 99))
def test_merged_tallies_equal_the_tally_of_all_in_any_order(y, seed):
    parts = np.array_split(np.random.default_rng(seed).permutation(y), 5)
    merged = add_all(Tally.of(part, np.ones((len(part), 1)), 6) for part in parts)
    whole = Tally.of(y, np.ones((len(y), 1)), 6)
    assert len(whole.low) <= 6
    np.testing.assert_array_equal(
        [merged.low, merged.high, merged.sums[:, 0]], [whole.low, whole.high, whole.sums[:, 0]]
    )
