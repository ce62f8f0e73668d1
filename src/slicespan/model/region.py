"""Flag rows that lie outside what a model was trained on."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Array, about_the_mean, centred, is_rounding, row_squares, weighted_quantile
from ..core.chunk import Chunk
from ..core.wide import leading_axes

_MOST_AXES, _ROWS_PER_AXIS = 50, 10
# The share of training-like rows that may be flagged, and how far past them the limit is set.
_TAIL, _MARGIN = 1e-3, 1.25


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
        # The shape comes from half of the rows and the limit from all, as new rows fit less well than their own.
        shares = rows.w[::2] / rows.w[::2].sum()
        z, mean = about_the_mean(rows.X[::2], shares)
        scale = np.sqrt(rows.w @ (rows.X - mean) ** 2 / rows.w.sum())
        scale = np.where(is_rounding(scale, mean), 1.0, scale)
        z *= np.sqrt(shares)[:, None] / scale
        variances, axes = leading_axes(z, min(_MOST_AXES, max(rows.n_rows // _ROWS_PER_AXIS, 1)))
        left = row_squares(z).sum() - variances.sum()
        remainder = max(left / max(min(z.shape) - len(variances), 1), 1e-8)
        draft = cls(mean, scale, axes.T, np.maximum(variances, remainder), remainder, 1.0)
        return replace(
            draft, limit=_MARGIN**2 * float(weighted_quantile(draft.distances(rows.X), 1 - _TAIL, rows.w))
        )

    def distances(self, X: Array) -> Array:
        z = centred(X, self.mean)
        z /= self.scale
        scores = z @ self.axes
        scores *= scores
        left = np.maximum(row_squares(z) - scores.sum(axis=1), 0) if self.axes.shape[1] < z.shape[1] else 0
        return scores @ (1 / self.variances) + left / self.remainder

    def outside(self, X: Array) -> Array:
        return self.distances(X) > self.limit
