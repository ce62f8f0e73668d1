"""Coordinates for a stream of wide blocks, so that no p × p matrix is formed."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from .pool import Pool

#: Blocks with more columns than rows, and than this, are pooled in a subspace.
MOST_DENSE_COLUMNS = 300
# What is kept between blocks: the leading axes of Σ, and those of each pool's Γ.
_AXES, _KERNEL_AXES = 64, 4


class Subspace(NamedTuple):
    """Orthonormal axes, as rows, in columns that are divided by `scale`."""

    scale: Array
    axes: Array

    def extended(self, spanning: Array) -> tuple["Subspace", Array]:
        """Add the axes that some rows need. Return the rows' coordinates too."""
        rows = spanning / self.scale
        within = rows @ self.axes.T
        size, rows = np.vdot(rows, rows), rows - within @ self.axes
        values, vectors = np.linalg.eigh(rows @ rows.T)
        kept = values > 1e-10 * size
        vectors, lengths = vectors[:, kept], np.sqrt(values[kept])
        axes = np.vstack([self.axes, (vectors / lengths).T @ rows])
        return self._replace(axes=axes), np.hstack([within, vectors * lengths])

    def coordinates(self, directions: Array) -> Array:
        return directions * self.scale @ self.axes.T

    def directions(self, coordinates: Array) -> Array:
        return coordinates @ self.axes / self.scale


def kept_axes(pools: list[Pool], d: int) -> Array:
    """Return orthonormal columns that span what matters most to the pools."""
    spread = sum(pool.covariance / max(np.trace(pool.covariance), 1e-300) for pool in pools)
    random = np.random.default_rng(0).normal(size=(len(pools[0].trend), d + _KERNEL_AXES))
    # Two steps of subspace iteration find Γ's leading axes well enough, since its eigenvalues fall fast.
    # The start takes its signs from the data, as those of the axes depend on the processor.
    starts = [np.copysign(1, pool.trend)[:, None] * random for pool in pools]
    kernels = [pool.gamma @ np.linalg.qr(pool.gamma @ start).Q for pool, start in zip(pools, starts)]
    return np.linalg.qr(np.hstack([np.linalg.eigh(spread)[1][:, -_AXES:], *kernels])).Q


def leading_part(pool: Pool, scale: Array) -> tuple[Pool, Array]:
    """Return a tall block's pool on its own leading axes, and those as rows in the units of X."""
    scaled = pool.mapped(np.diag(1 / scale))
    axes = kept_axes([scaled], 4)
    return scaled.mapped(axes), axes.T * scale
