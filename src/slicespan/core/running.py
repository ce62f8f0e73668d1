"""SIR's sums in a form that can take in more rows, or another shard, and be sliced afterwards."""

from dataclasses import dataclass, replace

import numpy as np

from .arrays import Array, centred, slice_numbers, sum_by
from .chunk import Chunk
from .moments import Sums
from .quantiles import SortedResponse
from .tally import Tally

_BINS = 4096
#: A saved bin holds at least this many rows, so that no single row can be read back.
MIN_BIN_ROWS = 5
_SAVED_BINS = 512
# Fewer rows than this would leave too few such bins to slice.
MIN_SAVED_ROWS = 50


@dataclass
class Running:
    origin: Array
    gram: Array
    #: The weight of each fine bin of y, then its sum of x - origin.
    bins: Tally
    #: Whether each bin is one value of y, as with a discrete response.
    exact: bool
    #: The rows of positive weight. The sums are of the weights as they were given.
    n_rows: int

    @classmethod
    def of_rows(cls, origin: Array, chunk: Chunk) -> "Running":
        chunk = chunk.on_host().counted()
        with np.errstate(invalid="ignore", over="ignore"):
            z = centred(chunk.X, origin)
            weighted = z * chunk.weights[:, None]
            bins = Tally.of(chunk.y, np.column_stack([chunk.weights, weighted]), _BINS)
            return cls(origin, weighted.T @ z, bins, True, chunk.n_rows)

    @classmethod
    def of_bins(cls, origin: Array, sums: Sums, centres: Array, exact: bool, n_rows: int) -> "Running":
        filled = sums.basis > 0
        table = np.column_stack([sums.basis, sums.cross])[filled]
        return cls(origin, sums.gram, Tally(centres[filled], centres[filled], table, _BINS), exact, n_rows)

    def __add__(self, other: "Running") -> "Running":
        shift = other.origin - self.origin
        weights, sums = other.bins.sums[:, :1], other.bins.sums[:, 1:]
        half = np.outer(sums.sum(axis=0) + weights.sum() / 2 * shift, shift)
        moved = replace(other.bins, sums=np.hstack([weights, sums + weights * shift]))
        gram = self.gram + other.gram + half + half.T
        return Running(
            self.origin, gram, self.bins + moved, self.exact and other.exact, self.n_rows + other.n_rows
        )

    def scaled(self, factor: float) -> "Running":
        if factor == 1:
            return self
        return replace(self, gram=self.gram * factor, bins=replace(self.bins, sums=self.bins.sums * factor))

    def as_frequencies(self) -> "Running":
        """Scale up weights that average less than one, as a fit on all the rows would."""
        return self.scaled(max(self.n_rows / self.bins.sums[:, 0].sum(), 1))

    def response(self) -> SortedResponse:
        return SortedResponse(self.bins.low, self.bins.sums[:, 0])

    def sliced(self, cuts: Array) -> Sums:
        table = sum_by(slice_numbers(self.bins.low, cuts), len(cuts) + 1, self.bins.sums)
        return Sums(self.gram, table[:, 1:], table[:, 0])

    def anonymous(self) -> "Running | None":
        """Return a copy in which small bins have joined their neighbours, or None if the rows are too few for that."""
        weights, response = self.bins.sums[:, 0], self.response()
        least = (MIN_BIN_ROWS - 1e-6) * response.total / self.n_rows
        if weights.min() >= least and len(weights) <= _SAVED_BINS:
            return self
        if self.n_rows < MIN_SAVED_ROWS:
            return None
        # Close a bin as soon as it is full, so that bins can multiply as rows come in between saves.
        least, held, ends = max(least, response.total / _SAVED_BINS), 0.0, list[int]()
        for position, weight in enumerate(weights.tolist()):
            held += weight
            if held >= least:
                held, ends = 0.0, [*ends, position]
        sums = self.sliced(self.bins.low[ends[:-1]])
        centres = response.locate(np.cumsum(sums.basis) - sums.basis / 2)[0]
        return Running.of_bins(self.origin, sums, centres, False, self.n_rows)
