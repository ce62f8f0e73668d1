"""Coordinates for data with more columns than rows, so that no p × p matrix is formed."""

from dataclasses import dataclass, replace

import numpy as np

from .arrays import Array, about_the_mean, or_one
from .chunk import Chunk, add_all
from .folds import tiebreak_of
from .solver import Pencil
from .threads import n_threads, parallel_map


def leading_axes(z: Array, most: int) -> tuple[Array, Array]:
    """Return the largest eigenvalues of zᵀz and their vectors as rows, from the smaller Gram matrix."""
    wide = z.shape[1] >= z.shape[0]
    blocks = np.array_split(z if wide else z.T, n_threads() if z.size > 2**18 else 1, axis=1)
    values, vectors = np.linalg.eigh(add_all(parallel_map(lambda block: block @ block.T, blocks)))
    kept = np.flatnonzero(values > values[-1] * 1e-13)[::-1][:most]
    values, rows = values[kept], vectors[:, kept].T
    if wide:
        mixing = rows / np.sqrt(values)[:, None]
        rows = np.hstack(list(parallel_map(lambda block: mixing @ block, blocks)))
    return values, rows


@dataclass
class RowSpace:
    """Orthonormal axes of the span of the centred rows.

    Every prior here is unchanged by a rotation, so a fit in these coordinates is the full fit.
    """

    mean: Array
    spread: Array
    #: What columns are divided by: their spread, or ones.
    scale: Array
    #: One row an axis, in the divided columns.
    axes: Array

    @classmethod
    def of(cls, rows: Chunk, standardise: bool) -> "RowSpace":
        z, mean = about_the_mean(rows.X, rows.weights)
        z *= np.sqrt(rows.weights / rows.weights.sum())[:, None]
        spread = np.sqrt(np.einsum("ij,ij->j", z, z))
        scale = or_one(spread) if standardise else np.ones_like(spread)
        z /= scale
        axes = leading_axes(z, len(z))[1]
        # Rounding and the order of the rows decide an eigenvector's sign.
        axes *= np.where(axes @ np.sin(np.arange(1.0, len(mean) + 1)) < 0, -1, 1)[:, None]
        return cls(mean, spread, scale, axes)

    def rotated(self, rows: Chunk) -> Chunk:
        """Return the rows in these coordinates."""
        tiebreak, counted = np.zeros(rows.n_rows), rows.weights > 0
        tiebreak[counted] = tiebreak_of(rows.counted())
        return rows._replace(X=self.rotate(rows.X - self.mean), tiebreak=tiebreak)

    def rotate(self, differences: Array) -> Array:
        return differences / self.scale @ self.axes.T

    def directions(self, rows: Array) -> Array:
        """Return directions found in these coordinates, in the units of X."""
        return rows @ self.axes / self.scale

    def covariances(self, rows: Array) -> Array:
        """Return covariances with the coordinates as covariances with the columns of X."""
        return rows @ self.axes * self.scale

    def widened(self, pencil: Pencil) -> Pencil:
        """Return a pencil of these coordinates in the columns of X, which does form p × p matrices."""

        def square(matrix: Array) -> Array:
            return self.covariances(self.covariances(matrix).T)

        widen = self.covariances if pencil.kernel.is_root else square
        kernel = replace(pencil.kernel, values=widen(pencil.kernel.values))
        mean, trend = self.mean + self.covariances(pencil.mean), self.covariances(pencil.trend)
        return Pencil(pencil.n, mean, square(pencil.covariance), kernel, pencil.h, trend)
