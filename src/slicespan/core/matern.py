"""The Matérn kernel of smoothness 3/2: k = (1 + r) e^−r, whose gradient in u is −e^−r (u − knot)."""

import numpy as np

from .arrays import Array, namespace, placed_like, row_squares


def distances(points: Array, knots: Array) -> Array:
    """Return each point's distance from each knot, by one product. The knots are on the host."""
    xp = namespace(points)
    ones = xp.ones((points.shape[0], 1), dtype=points.dtype, device=points.device)
    left = xp.concat([points, row_squares(points)[:, None], ones], axis=1)
    right = np.vstack([-2 * knots.T, np.ones(len(knots)), row_squares(knots)])
    squares = left @ placed_like(right, points)
    # Rounding can leave a zero slightly negative.
    return np.sqrt(np.abs(squares, out=squares), out=squares) if xp is np else xp.sqrt(xp.abs(squares))


def matern_and_decay(r: Array) -> tuple[Array, Array]:
    """Return k and e^−r. The distances are overwritten."""
    decay = -r
    decay = np.exp(decay, out=decay) if isinstance(r, np.ndarray) else namespace(r).exp(decay)
    r += 1.0
    r *= decay
    return r, decay


def matern(points: Array, knots: Array) -> Array:
    return matern_and_decay(distances(points, knots))[0]
