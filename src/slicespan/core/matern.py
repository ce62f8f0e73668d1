"""The Matérn kernel of smoothness 3/2: k = (1 + r) e^−r, whose gradient in u is −e^−r (u − knot)."""

from collections.abc import Iterator

import numpy as np

from .arrays import Array, row_squares

_TILE_CELLS = 2**16


def distances(points: Array, knots: Array) -> Array:
    """Return each point's distance from each knot, by one product."""
    squares = _with_squares(points) @ _against(knots)
    # Rounding can leave a zero slightly negative.
    return np.sqrt(np.abs(squares, out=squares), out=squares)


def _with_squares(points: Array) -> Array:
    return np.column_stack([points, row_squares(points), np.ones(len(points))])


def _against(knots: Array) -> Array:
    return np.vstack([-2 * knots.T, np.ones(len(knots)), row_squares(knots)])


def matern_and_decay(r: Array) -> tuple[Array, Array]:
    """Return k and e^−r. The distances are overwritten."""
    decay = np.negative(r)
    np.exp(decay, out=decay)
    r += 1.0
    r *= decay
    return r, decay


def matern(points: Array, knots: Array) -> Array:
    return matern_and_decay(distances(points, knots))[0]


def matern_tiles(points: Array, knots: Array) -> Iterator[tuple[slice, Array]]:
    """Yield the kernel for a few points at a time, in one buffer that stays in a core's cache."""
    left, right, step = _with_squares(points), _against(knots), max(_TILE_CELLS // max(len(knots), 16), 32)
    # The slight excess keeps rounding from making a square negative.
    left[:, -2] += 1e-13 * (left[:, -2] + right[-1].max(initial=0))
    buffers = np.empty((2, min(step, len(points)), len(knots)))
    for first in range(0, len(points) * bool(len(knots)), step):
        r, growth = buffers[:, : len(points) - first]
        np.sqrt(np.matmul(left[first : first + step], right, out=r), out=r)
        with np.errstate(over="ignore"):
            np.exp(r, out=growth)
        r += 1.0
        yield slice(first, first + step), np.divide(r, growth, out=r)
