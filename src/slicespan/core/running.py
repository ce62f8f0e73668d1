"""SIR's sums in a form that can take in more rows, or another shard, and be sliced afterwards."""

from dataclasses import dataclass, replace

import numpy as np

from .arrays import Array, centred, slice_numbers, sum_by
from .chunk import Chunk
from .moments import Sums
from .quantiles import SortedResponse
from .slicing import cut_points
from .tally import Tally

_BINS = 4096
#: A saved bin holds at least this many rows, so that no single row can be read back.
MIN_BIN_ROWS = 5
_SAVED_BINS = 512


@dataclass
class Running:
    origin: Array
    gram: Array
    #: The weight of each fine bin of y, then its sum of x - origin.
    bins: Tally
    #: Whether each bin is one value of y, as with a discrete response.
    exact: bool

    @classmethod
    def of_rows(cls, origin: Array, chunk: Chunk) -> "Running":
        chunk = chunk.on_host()
        chunk = chunk.take(chunk.weights > 0) if chunk.w is not None else chunk
        with np.errstate(invalid="ignore", over="ignore"):
            z = centred(chunk.X, origin)
            weighted = z * chunk.weights[:, None]
            bins = Tally.of(chunk.y, np.column_stack([chunk.weights, weighted]), _BINS)
            return cls(origin, weighted.T @ z, bins, exact=True)

    @classmethod
    def of_bins(cls, origin: Array, sums: Sums, centres: Array, exact: bool) -> "Running":
        filled = sums.basis > 0
        table = np.column_stack([sums.basis, sums.cross])[filled]
        return cls(origin, sums.gram, Tally(centres[filled], centres[filled], table, _BINS), exact)

    def __add__(self, other: "Running") -> "Running":
        shift = other.origin - self.origin
        weights, sums = other.bins.sums[:, :1], other.bins.sums[:, 1:]
        half = np.outer(sums.sum(axis=0) + weights.sum() / 2 * shift, shift)
        moved = replace(other.bins, sums=np.hstack([weights, sums + weights * shift]))
        gram = self.gram + other.gram + half + half.T
        return Running(self.origin, gram, self.bins + moved, self.exact and other.exact)

    def response(self) -> SortedResponse:
        return SortedResponse(self.bins.low, self.bins.sums[:, 0])

    def sliced(self, cuts: Array) -> Sums:
        table = sum_by(slice_numbers(self.bins.low, cuts), len(cuts) + 1, self.bins.sums)
        return Sums(self.gram, table[:, 1:], table[:, 0])

    def anonymous(self) -> "Running":
        """Return a copy in which small bins have joined their neighbours."""
        weights, response = self.bins.sums[:, 0], self.response()
        if weights.min() >= MIN_BIN_ROWS and len(weights) <= _SAVED_BINS:
            return self
        count = int(np.clip(response.total // (2 * MIN_BIN_ROWS), 1, _SAVED_BINS))
        cuts = cut_points(response, count)
        while len(cuts) and (sizes := self.sliced(cuts).basis).min() < MIN_BIN_ROWS:
            cuts = np.delete(cuts, min(int(sizes.argmin()), len(cuts) - 1))
        sums = self.sliced(cuts)
        centres = response.locate(np.cumsum(sums.basis) - sums.basis / 2)[0]
        return Running.of_bins(self.origin, sums, centres, exact=False)
