import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slicespan import DataError, proximity


def test_one_direction_gives_the_squared_cosine():
    assert proximity([1, 0], [3, 4]) == pytest.approx(0.36)


@given(st.integers(0, 999), st.integers(1, 4))
def test_proximity_is_the_trace_of_the_projectors_and_ignores_units_under_a_metric(seed, d):
    random = np.random.default_rng(seed)
    A, B, root = random.normal(size=(d, 6)), random.normal(size=(d, 6)), random.normal(size=(20, 6))
    assert proximity(A, B) == pytest.approx(np.trace(np.linalg.pinv(A) @ A @ np.linalg.pinv(B) @ B) / d)
    units = 10.0 ** random.integers(-9, 9, 6)
    rescaled = proximity(A / units, B / units, metric=(root * units).T @ (root * units))
    assert rescaled == pytest.approx(proximity(A @ root.T, B @ root.T))


@pytest.mark.parametrize("other", [[1, 2, 3], [0, 0], [np.nan, 1]])
def test_unusable_directions_are_refused(other):
    with pytest.raises(DataError):
        proximity([1, 0], other)
