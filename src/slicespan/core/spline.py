"""A smoothing spline of y on a few indices. Its cost is linear in the rows, and it holds no row."""

from dataclasses import dataclass, replace

import numpy as np

from .arrays import (
    Array,
    namespace,
    or_one,
    placed_like,
    robust_location,
    row_squares,
    sum_by,
)
from .ridge import RidgeFit, fit_ridge
from .slicing import equal_cells

# Indices are compressed beyond about this many spreads, if some lie far out and that predicts better.
_SOFT_LIMIT, _FAR_OUT = 2.0, 8.0
_KNOT_ROWS = 2000


@dataclass
class SplineLink:
    """A cubic polyharmonic spline: in one dimension the natural smoothing spline. It extrapolates linearly."""

    centre: Array
    scale: Array
    compress: bool
    knots: Array
    #: The intercept and the slopes, and a weight for each knot.
    linear: Array
    bends: Array

    def coordinates(self, indices: Array) -> Array:
        u = (indices - placed_like(self.centre, indices)) / placed_like(self.scale, indices)
        return _SOFT_LIMIT * namespace(u).asinh(u / _SOFT_LIMIT) if self.compress else u

    def __call__(self, indices: Array) -> Array:
        u = self.coordinates(indices)
        return (
            float(self.linear[0])
            + u @ placed_like(self.linear[1:], u)
            + _cubes(u, self.knots) @ placed_like(self.bends, u)
        )

    def with_gradient(self, indices: Array) -> tuple[Array, Array]:
        """Return the link's values and its slopes along each index, from one set of distances."""
        u = self.coordinates(indices)
        squares = _squared_distances(u, self.knots)
        distances = np.sqrt(squares)
        # The gradient of Σ b r³ is 3 Σ b r (u − knot).
        pulls = distances @ (
            3 * np.column_stack([np.ones(len(self.knots)), self.knots]) * self.bends[:, None]
        )
        squares *= distances
        values = self.linear[0] + u @ self.linear[1:] + squares @ self.bends
        slopes = self.linear[1:] + u * pulls[:, :1] - pulls[:, 1:]
        return values, slopes / self.scale / (np.cosh(u / _SOFT_LIMIT) if self.compress else 1)


def straight_link(intercept: float, slope: float) -> SplineLink:
    return SplineLink(
        np.zeros(1), np.ones(1), False, np.empty((0, 1)), np.array([intercept, slope]), np.empty(0)
    )


def _squared_distances(u: Array, knots: Array) -> Array:
    xp = namespace(u)
    ones = xp.ones((u.shape[0], 1), dtype=u.dtype, device=u.device)
    left = xp.concat([u, row_squares(u)[:, None], ones], axis=1)
    right = np.vstack([-2 * knots.T, np.ones(len(knots)), row_squares(knots)])
    squares = left @ placed_like(right, u)
    # Rounding can leave a zero slightly negative.
    return np.abs(squares, out=squares) if xp is np else xp.abs(squares)


def _cubes(u: Array, knots: Array) -> Array:
    squares = _squared_distances(u, knots)
    squares *= namespace(u).sqrt(squares)
    return squares


def fit_spline(
    indices: Array, y: Array, weights: Array, compress: bool | None = None, rough: bool = False
) -> SplineLink:
    """Fit the link, choosing its smoothness. `compress` None also chooses whether to compress the tails.

    A `rough` fit takes at most half as many knots, and a quarter of the time.
    """
    step = -(-len(y) // _KNOT_ROWS)
    centre, scale = robust_location(indices[::step], weights[::step])
    scale = or_one(np.maximum(scale, 1e-3 * np.average(np.abs(indices - centre), axis=0, weights=weights)))
    n_halvings = int(np.clip(np.log2(len(y) / 4), 1, min(3 + indices.shape[1], 5 if rough else 6)))
    spread = or_one(np.std(y))

    def fitted(compressed: bool) -> tuple[SplineLink, RidgeFit]:
        link = replace(straight_link(0, 0), centre=centre, scale=scale, compress=compressed)
        u = link.coordinates(indices)
        knots = _knots(u, weights, step, n_halvings)
        shapes = _penalised_shapes(knots)
        fit = fit_ridge(np.column_stack([np.ones(len(y)), u]), _cubes(u, knots) @ shapes, y / spread, weights)
        return replace(
            link, knots=knots, linear=fit.free * spread, bends=shapes @ fit.penalised * spread
        ), fit

    if compress is not None or np.abs((indices - centre) / scale).max() <= _FAR_OUT:
        return fitted(bool(compress))[0]
    return min(map(fitted, (False, True)), key=lambda result: result[1].left_out_error())[0]


def _knots(u: Array, weights: Array, step: int, n_halvings: int) -> Array:
    """Place knots where the rows are dense, then as many again where those leave the widest gaps."""
    cells = equal_cells(u[::step], weights[::step], n_halvings)
    size = int(cells.max()) + 1
    knots = (
        sum_by(cells, size, u[::step], weights[::step])
        / sum_by(cells, size, weights=weights[::step])[:, None]
    )
    # On a grid, so that no knot is a training row.
    candidates = np.round(np.vstack([u[::step], u[u.argmin(axis=0)], u[u.argmax(axis=0)]]) * 8 + 1e-6) / 8
    gaps, extra = _squared_distances(knots, candidates).min(axis=0), []
    axes, lengths = np.ascontiguousarray(-2 * candidates.T), row_squares(candidates)
    for _ in range(size):
        farthest = (gaps > gaps[gaps.argmax()] * (1 - 1e-6)).argmax()
        if gaps[farthest] < 0.01:
            break
        extra.append(candidates[farthest])
        np.minimum(gaps, extra[-1] @ axes + (lengths + lengths[farthest]), out=gaps)
    return np.vstack([knots, *extra])


def _penalised_shapes(knots: Array) -> Array:
    """Return combinations of the knots' cubes that grow only linearly, each of unit roughness."""
    affine = np.column_stack([np.ones(len(knots)), knots])
    free = np.linalg.svd(affine)[0][:, affine.shape[1] :]
    roughness, vectors = np.linalg.eigh(free.T @ _cubes(knots, knots) @ free)
    kept = roughness > max(1e-13 * roughness.max(initial=0), 1e-9)
    return free @ vectors[:, kept] / np.sqrt(roughness[kept])
