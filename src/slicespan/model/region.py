"""Flag rows that lie outside what a model was trained on."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, about_the_mean, centred, or_one, row_squares, weighted_quantile
from ..core.chunk import Chunk
from ..core.folds import tiebreak_of
from ..core.wide import leading_axes

_MOST_AXES, _ROWS_PER_AXIS = 50, 10
# The share of training-like rows that may be flagged, and how far past them the limit is set.
_TAIL, _MARGIN = 1e-3, 1.25
_RANGE_MARGIN = 0.05


@dataclass
class TrainingRegion:
    """A Mahalanobis distance on leading principal components, with the remainder as one more term."""

    mean: Array
    scale: Array
    #: Orthonormal columns, in the scaled units, with their variances and that of the remainder.
    axes: Array
    variances: Array
    remainder: float
    limit: float

    @classmethod
    def of(cls, rows: Chunk) -> "TrainingRegion":
        """The limit comes from each half of the rows under the other's shape, as new rows fit less well than its
        own.
        """
        # The halves owe nothing to y, so that one set of rows has one region whatever is predicted.
        rows = rows.take(np.argsort(tiebreak_of(rows), kind="stable"))
        z = about_the_mean(rows.X, rows.w)[0]
        scale, most = (
            or_one(np.sqrt(rows.w @ z**2 / rows.w.sum())),
            min(_MOST_AXES, max(rows.n_rows // _ROWS_PER_AXIS, 1)),
        )
        rank = min(rows.X.shape)
        halves = [rows.take(np.arange(first, rows.n_rows, 2)) for first in (0, 1)]
        distances = [
            cls._shaped(one, scale, most, rank).distances(other.X) for one, other in (halves, halves[::-1])
        ]
        tail = weighted_quantile(
            np.concatenate(distances), 1 - _TAIL, np.concatenate([halves[1].w, halves[0].w])
        )
        return replace(cls._shaped(rows, scale, most, rank), limit=_MARGIN**2 * float(or_one(tail)))

    @classmethod
    def _shaped(cls, rows: Chunk, scale: Array, most: int, rank: int) -> "TrainingRegion":
        z, mean = about_the_mean(rows.X, rows.w)
        z *= np.sqrt(rows.w / rows.w.sum())[:, None] / scale
        variances, axes = leading_axes(z, most)
        # The remainder counts as so many dimensions of equal variance, and none is taken as smaller than rounding.
        remainder = max((row_squares(z).sum() - variances.sum()) / max(rank - len(variances), 1), 1e-8)
        return cls(mean, scale, axes.T, np.maximum(variances, remainder), remainder, 1.0)

    def distances(self, X: Array) -> Array:
        z = centred(X, self.mean)
        z /= self.scale
        scores = z @ self.axes
        scores *= scores
        left = np.maximum(row_squares(z) - scores.sum(axis=1), 0) if self.axes.shape[1] < z.shape[1] else 0
        return scores @ (1 / self.variances) + left / self.remainder


class Limits(NamedTuple):
    """The range of some values in the training rows, with a margin."""

    low: Array
    high: Array

    @classmethod
    def of(cls, values: Array, loose: slice) -> "Limits":
        """The `loose` columns get a far wider margin."""
        low, high = values.min(axis=0), values.max(axis=0)
        # New rows pass the range of a few training rows more often, and further.
        margin = (_RANGE_MARGIN + 1 / np.sqrt(len(values))) * (high - low) + 1e-9 * np.abs(high) + 1e-300
        margin[loose] *= 10
        return cls(low - margin, high + margin)

    def excess(self, values: Array) -> Array:
        return (np.maximum(self.low - values, values - self.high) / (self.high - self.low)).max(
            axis=1, initial=-1
        )
