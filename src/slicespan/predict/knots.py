"""Place a surface's knots, and learn the metric in which it measures distances from them."""

import numpy as np
import scipy

from ..core.arrays import Array, or_one, row_squares, sum_by
from ..core.chunk import Chunk
from ..core.matern import distances, matern_and_decay
from ..core.metric import metric_root
from ..model.surface import Surface, View

# A knot is the mean of at least this many rows, and cells start with this many on average.
_FEWEST_ROWS, _ROWS_PER_KNOT, _MOST_ROWS_PER_KNOT, _MEANS_STEPS = 3, 4, 8, 2
# Where rows give fewer knots than this, random ones make up the number.
_FEWEST_KNOTS, _MOST_AXES = 150, 40
_DESCENT_STEPS, _DESCENT_ROWS, _DESCENT_KNOTS, _DESCENT_RATE, _DESCENT_PENALTY = 14, 3000, 200, 0.12, 3e-3
# On the coefficients themselves. Without it their rounding errors would steer the descent.
_DESCENT_RIDGE = 4e-5


def typical_distance(points: Array) -> float:
    points = points[:: max(len(points) // 300, 1)]
    spans = distances(points[::5], points)
    return float(np.median(spans[spans > 1e-6 * spans.max()])) if np.ptp(points, axis=0).any() else 1.0


def scaled_axes(z: Array, metric: Array) -> Array:
    """Return a root of the metric under which rows typically lie 1 apart."""
    axes = metric_root(metric)[:, :_MOST_AXES]
    return axes / typical_distance(z[:: max(len(z) // 300, 1)] @ axes)


def with_knots(view: View, z: Array, axes: Array, count: int) -> Surface:
    """Return a surface with up to `count` knots, and no coefficients yet. The rows are in the order of y."""
    points = z @ axes
    # The data fix each axis's sign, so that random knots do not hang on the order of the columns.
    signs = np.where(np.sin(np.arange(len(z))) @ points < 0, -1, 1)
    points *= signs
    knots = _cell_means(points, min(count, len(z) // _ROWS_PER_KNOT))
    if (missing := min(count, _FEWEST_KNOTS) - len(knots)) > 0 and len(z) < _ROWS_PER_KNOT * count:
        values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(points.T, bias=True)))
        root = vectors * np.sqrt(values * (values > 1e-8 * values[-1])) @ vectors.T
        drawn = np.random.default_rng(0).normal(size=(len(root), missing)).T @ root
        knots = np.vstack([knots, points.mean(axis=0) + drawn])
    return Surface(view, axes * signs, knots, np.empty((0, 0)))


def _cell_means(points: Array, count: int) -> Array:
    """A few steps of k-means on a subset of the rows."""
    points = points[np.random.default_rng(0).permutation(len(points))[: _MOST_ROWS_PER_KNOT * count]]
    knots = points[:count]
    for step in range(_MEANS_STEPS + 1):
        if not len(knots):
            break
        # The small slope settles ties between knots, which rounding would settle otherwise.
        nearest = (row_squares(knots) + 1e-10 * np.arange(len(knots)) - 2 * points @ knots.T).argmin(axis=1)
        sizes = np.bincount(nearest, minlength=len(knots))
        kept = sizes >= (_FEWEST_ROWS if step else 1)
        knots = sum_by(nearest, len(knots), points)[kept] / sizes[kept, None]
    return knots


def descended(rows: Chunk, axes: Array) -> Array:
    """Move the axes down the gradient of a small surface's penalised error, with momentum, on a new subset each step.

    The mean outer product of gradients only points the way: this also finds how fine each direction should be.
    """
    centres = _cell_means(rows.X @ axes, _DESCENT_KNOTS) @ np.linalg.pinv(axes, rcond=1e-10)
    random, momentum, size = np.random.default_rng(0), np.zeros_like(axes), 0.0
    for step in range(1, _DESCENT_STEPS * (len(centres) > 1) + 1):
        gradient = _descent(rows.take(random.permutation(rows.n_rows)[:_DESCENT_ROWS]), centres, axes)
        momentum, size = (
            0.7 * momentum + 0.3 * gradient,
            0.9 * size + 0.1 * float(np.vdot(gradient, gradient)),
        )
        rate = _DESCENT_RATE * np.linalg.norm(axes) * np.sqrt(1 - step / (_DESCENT_STEPS + 1))
        axes = axes + rate * momentum / (1 - 0.7**step) / or_one(np.sqrt(size / (1 - 0.9**step)))
    return axes


def _descent(rows: Chunk, centres: Array, axes: Array) -> Array:
    """Return minus the gradient in the axes. The coefficients are at their best, so their own change adds nothing."""
    points, knots, weights = rows.X @ axes, centres @ axes, rows.weights / rows.weights.mean()
    kernel, decay = matern_and_decay(distances(points, knots))
    roughness, knot_decay = matern_and_decay(distances(knots, knots))
    root = np.sqrt(weights)[:, None]
    kernel -= weights @ kernel / len(weights)
    kernel *= root
    targets = (rows.y - weights @ rows.y / len(weights)) * root
    system = kernel.T @ kernel + _DESCENT_PENALTY * roughness + _DESCENT_RIDGE * np.eye(len(knots))
    coefficients = scipy.linalg.cho_solve(
        scipy.linalg.cho_factor(system, check_finite=False), kernel.T @ targets
    )
    decay *= (targets - kernel @ coefficients) * root @ coefficients.T
    knot_decay *= -_DESCENT_PENALTY * coefficients @ coefficients.T
    by_point = decay @ knots - points * decay.sum(axis=1)[:, None]
    by_knot = (
        decay.T @ points + knot_decay @ knots - knots * (decay.sum(axis=0) + knot_decay.sum(axis=1))[:, None]
    )
    return rows.X.T @ by_point + centres.T @ by_knot
