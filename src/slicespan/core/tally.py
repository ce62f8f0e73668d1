"""Sums in fine bins of y that merge in any order, with no edges given in advance."""

from dataclasses import dataclass

import numpy as np

from .arrays import Array, sum_by


def _keys(values: Array) -> Array:
    """Map floats to integers in the same order. Adding zero turns -0.0 into 0.0."""
    bits = (values + 0.0).view(np.int64)
    return bits ^ ((bits >> 63) & np.int64(2**63 - 1))


@dataclass
class Tally:
    """At most `limit` bins, each named by the leading bits of y's floating-point form.

    Bins start as single values. When there are too many, all lose one more trailing bit. The
    final bins depend on the set of values alone, and not on the order in which they came.
    """

    low: Array
    high: Array
    #: One row a bin: its weight, then any further sums.
    sums: Array
    limit: int
    dropped_bits: int = 0

    @classmethod
    def of(cls, values: Array, sums: Array, limit: int) -> "Tally":
        return cls(values, values, sums, limit).coarsened()

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            np.concatenate([self.low, other.low]),
            np.concatenate([self.high, other.high]),
            np.concatenate([self.sums, other.sums]),
            self.limit,
            max(self.dropped_bits, other.dropped_bits),
        ).coarsened()

    def coarsened(self) -> "Tally":
        if not len(self.low):
            return self
        # A stable sort is quick on runs that are already in order, as those of two tallies are.
        order = np.argsort(self.low, kind="stable")
        low = self.low[order]
        keys = _keys(low)
        # Neighbours stay apart while the highest bit in which they differ is kept.
        differences = (keys[1:] ^ keys[:-1]).view(np.uint64)
        dropped = self.dropped_bits
        if len(differences) >= self.limit:
            dropped = max(dropped, int(np.partition(differences, -self.limit)[-self.limit]).bit_length())
        opens = np.concatenate([[True], differences >> np.uint64(dropped) > 0])
        starts, bins = np.flatnonzero(opens), np.cumsum(opens) - 1
        if self.sums.shape[1] == 1:
            sums = np.add.reduceat(self.sums[order, 0], starts)[:, None]
        else:
            bins[order] = bins.copy()
            sums = sum_by(bins, len(starts), self.sums)
        return Tally(low[starts], np.maximum.reduceat(self.high[order], starts), sums, self.limit, dropped)
