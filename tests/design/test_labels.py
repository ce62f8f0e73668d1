import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from slicespan.data.labels import coded, counted


@given(
    st.lists(st.none() | st.sampled_from([7, -999, 2**53 - 1]) | st.integers(-(2**63), 2**63 - 1), max_size=4)
)
def test_whole_numbers_are_the_labels_that_they_are_when_written(numbers):
    missing = {"", "NA", "-999", "007"}
    stored = coded(pa.array(numbers, pa.int64()), missing)
    written = coded(pa.array(["NA" if own is None else str(own) for own in numbers], pa.string()), missing)
    np.testing.assert_array_equal(stored[0], written[0])
    assert counted(*stored) == counted(*written)
