"""Where each column has lain from block to block."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array

_ROWS_LOOKED_AT, _FAR_SPREADS = 64, 6


class Extent(NamedTuple):
    """For each column and then any numeric y: the least and the greatest median of a block, and the widest spread."""

    low: Array
    high: Array
    spread: Array

    @classmethod
    def of(cls, X: Array, y: Array | None) -> "Extent":
        step = -(-len(X) // _ROWS_LOOKED_AT)
        values = np.sort(X[::step] if y is None else np.column_stack([X[::step], y[::step]]), axis=0)
        median, tail = values[len(values) // 2], len(values) // 20
        return cls(
            median, median, np.maximum(values[-1 - tail] - values[tail], (values[-1] - values[0]) / 10) / 3.3
        )

    def __or__(self, other: "Extent") -> "Extent":
        return Extent(
            *(join(*pair) for join, pair in zip((np.minimum, np.maximum, np.maximum), zip(self, other)))
        )

    def far(self, block: "Extent") -> Array:
        """Return the columns in which a block's median lies far outside. They may leave out y."""
        low, high, spread = (own[: len(block.low)] for own in self)
        margin = high - low + _FAR_SPREADS * spread + 1e-9 * np.abs(block.low)
        return np.flatnonzero((block.low < low - margin) | (block.low > high + margin))
