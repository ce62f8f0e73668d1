"""SIR's sums in a form that can take in more rows, or another shard, and be sliced afterwards."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Array, centred, count_fractional, slice_numbers, sum_by
from ..core.chunk import Chunk
from ..core.moments import Sums
from ..core.quantiles import SortedResponse
from ..core.tally import Tally

_BINS = 4096
#: A saved bin holds at least this many rows, so that no single row can be read back.
MIN_BIN_ROWS = 5
_SAVED_BINS = 512
# Fewer rows than this would leave too few such bins to slice.
MIN_SAVED_ROWS = 50
# The columns of a bin's sums.
_WEIGHT, _SQUARED_WEIGHT, _CROSS = 0, 1, slice(2, None)


@dataclass
class Running:
    origin: Array
    gram: Array
    #: For each fine bin of y: Σw, Σw², and Σw (x − origin).
    bins: Tally
    #: Whether each bin is one value of y, as with a discrete response.
    exact: bool
    #: The rows of positive weight. The sums are of the weights as they were given.
    n_rows: int
    #: Whether some weight is not a whole number.
    relative: bool = False
    design_effect: float = 1.0

    @classmethod
    def of_rows(cls, origin: Array, chunk: Chunk) -> "Running":
        chunk = chunk.on_host().counted()
        with np.errstate(invalid="ignore", over="ignore"):
            z, weights = centred(chunk.X, origin), chunk.weights
            weighted = z * weights[:, None]
            bins = Tally.of(chunk.y, np.column_stack([weights, weights**2, weighted]), _BINS)
            return cls(origin, weighted.T @ z, bins, True, chunk.n_rows, count_fractional(weights) > 0)

    @classmethod
    def of_bins(
        cls, origin: Array, sums: Sums, squared_weights: Array, centres: Array, exact: bool, n_rows: int
    ) -> "Running":
        filled = sums.basis > 0
        table = np.column_stack([sums.basis, squared_weights, sums.cross])[filled]
        return cls(origin, sums.gram, Tally(centres[filled], centres[filled], table, _BINS), exact, n_rows)

    def about(self, origin: Array) -> "Running":
        """Return the same sums about another origin."""
        shift, table = self.origin - origin, self.bins.sums.copy()
        half = np.outer(table[:, _CROSS].sum(axis=0) + table[:, _WEIGHT].sum() / 2 * shift, shift)
        table[:, _CROSS] += np.outer(table[:, _WEIGHT], shift)
        return replace(
            self, origin=origin, gram=self.gram + half + half.T, bins=replace(self.bins, sums=table)
        )

    def recoded(self, matrix: Array, shift: Array) -> "Running":
        """Return the sums of the rows x A + b."""
        table = np.hstack([self.bins.sums[:, : _CROSS.start], self.bins.sums[:, _CROSS] @ matrix])
        origin, gram = self.origin @ matrix + shift, matrix.T @ self.gram @ matrix
        return replace(self, origin=origin, gram=gram, bins=replace(self.bins, sums=table))

    def __add__(self, other: "Running") -> "Running":
        other = other if np.array_equal(other.origin, self.origin) else other.about(self.origin)
        exact, n_rows = self.exact and other.exact, self.n_rows + other.n_rows
        effect = (self.design_effect * self.n_rows + other.design_effect * other.n_rows) / max(n_rows, 1)
        return Running(
            self.origin,
            self.gram + other.gram,
            self.bins + other.bins,
            exact,
            n_rows,
            self.relative or other.relative,
            effect,
        )

    def scaled(self, factor: float) -> "Running":
        if factor == 1:
            return self
        table = self.bins.sums * factor
        table[:, _SQUARED_WEIGHT] *= factor
        return replace(self, gram=self.gram * factor, bins=replace(self.bins, sums=table))

    def as_frequencies(self) -> "Running":
        """Scale relative weights as a fit on all the rows would."""
        weights, squares = self.bins.sums[:, : _CROSS.start].sum(axis=0)
        return self.scaled(weights / squares) if self.relative else self

    def response(self) -> SortedResponse:
        return SortedResponse(self.bins.low, self.bins.sums[:, _WEIGHT])

    def table_by_slice(self, cuts: Array) -> Array:
        return sum_by(slice_numbers(self.bins.low, cuts), len(cuts) + 1, self.bins.sums)

    def sliced(self, cuts: Array) -> Sums:
        table = self.table_by_slice(cuts)
        return Sums(self.gram, table[:, _CROSS], table[:, _WEIGHT])

    def anonymous(self) -> "Running | None":
        """Return a copy in which small bins have joined their neighbours, or None if the rows are too few for that.

        A bin's rows are counted as (Σw)²/Σw², so that one heavy row cannot fill it.
        """
        weights, squares = self.bins.sums[:, _WEIGHT], self.bins.sums[:, _SQUARED_WEIGHT]
        total, fewest = weights.sum(), MIN_BIN_ROWS - 1e-6
        # The origin may be a row of the first batch.
        centred_sums = self.about(self.origin + self.bins.sums[:, _CROSS].sum(axis=0) / total)
        own = centred_sums if self.origin.any() else self
        if (weights**2 >= fewest * squares).all() and len(weights) <= _SAVED_BINS:
            return own
        if self.n_rows < MIN_SAVED_ROWS:
            return None
        # Close a bin as soon as it is full, so that bins can multiply as rows come in between saves.
        held, held_squares, ends = 0.0, 0.0, list[int]()
        for position, (weight, square) in enumerate(zip(weights.tolist(), squares.tolist())):
            held, held_squares = held + weight, held_squares + square
            if held >= total / _SAVED_BINS and held**2 >= fewest * held_squares:
                held, held_squares = 0.0, 0.0
                ends.append(position)
        # The rows after the last full bin join it, and further bins do while one of those rows stands out.
        while ends and weights[ends[-1] + 1 :].sum() ** 2 <= fewest * squares[ends[-1] + 1 :].sum():
            ends.pop()
        if not ends:
            return None
        table = own.table_by_slice(self.bins.low[ends])
        centres = self.response().locate(np.cumsum(table[:, _WEIGHT]) - table[:, _WEIGHT] / 2)[0]
        return replace(own, bins=Tally(centres, centres, table, _BINS), exact=False)
