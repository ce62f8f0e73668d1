"""Weights that keep far-out rows of X from deciding a fit. They ignore y, and so bias no model of y given X."""

from typing import NamedTuple

import numpy as np

from .arrays import Array, centred, is_rounding, namespace, placed_like, robust_location, row_squares
from .chunk import Chunk

# A row is far out beyond this mean of its squared standard scores. Normal rows hardly ever are, however correlated.
_FAR = 20.0


class Taming(NamedTuple):
    median: Array
    #: Each column's robust spread; for a dummy its range, and for a constant infinity.
    scale: Array
    #: No row has more leverage than one at this squared distance.
    far: float

    @classmethod
    def of(cls, sample: Chunk) -> "Taming":
        median, spread = robust_location(sample.X.astype(float, copy=False), sample.w)
        z = sample.X - median
        spread = np.where(spread > 0, spread, np.abs(z).max(axis=0))
        scale = np.where(is_rounding(spread, median), np.inf, spread)
        return cls(median, scale, _FAR * max(int(np.sum(scale < np.inf)), 1))

    def standardised(self, X: Array) -> Array:
        z = centred(X, self.median)
        return z * placed_like(1 / self.scale, z)

    def weights(self, standardised: Array) -> Array:
        squares = row_squares(standardised)
        # An infinite value would get weight zero, and so be hidden.
        return self.far / namespace(squares).clip(squares, self.far, None) + 0 * squares

    def tamed(self, rows: Chunk) -> Chunk:
        with np.errstate(invalid="ignore", over="ignore"):
            return rows.reweighted(self.weights(self.standardised(rows.X)))
