"""Fit the spline by which a stream of format version 1 predicted, from the means of cells that its file holds."""

import numpy as np

from ..core.arrays import Array, or_one, robust_location, row_squares, sum_by
from ..core.matern import distances
from ..core.slicing import equal_cells
from ..model.links import SplineLink

# Indices are compressed if some lie this many spreads out, and that predicts better.
_FAR_OUT = 8.0
_RELATIVE_PENALTIES = np.geomspace(1e3, 1e-12, 61)[:, None]


def fit_spline(indices: Array, y: Array, weights: Array) -> SplineLink:
    centre, scale = robust_location(indices, weights)
    scale = or_one(np.maximum(scale, 1e-3 * np.average(np.abs(indices - centre), axis=0, weights=weights)))
    n_halvings, spread = int(np.clip(np.log2(len(y) / 4), 1, min(3 + indices.shape[1], 6))), or_one(np.std(y))
    scores = (indices - centre) / scale

    def fitted(compress: bool) -> tuple[float, SplineLink]:
        u = 2 * np.arcsinh(scores / 2) if compress else scores
        knots = _knots(u, weights, n_halvings)
        shapes = _penalised_shapes(knots)
        linear, bends, error = _ridge(
            np.column_stack([np.ones(len(y)), u]), distances(u, knots) ** 3 @ shapes, y / spread, weights
        )
        return error, SplineLink(centre, scale, compress, knots, linear * spread, shapes @ bends * spread)

    return min(map(fitted, [False, True][: 1 + (np.abs(scores).max() > _FAR_OUT)]), key=lambda own: own[0])[1]


def _knots(u: Array, weights: Array, n_halvings: int) -> Array:
    """Place knots where the rows are dense, then as many again, on a grid, where those leave the widest gaps."""
    cells = equal_cells(u, weights, n_halvings)
    size = int(cells.max()) + 1
    knots = sum_by(cells, size, u, weights) / sum_by(cells, size, weights=weights)[:, None]
    candidates = np.round(np.vstack([u, u[u.argmin(axis=0)], u[u.argmax(axis=0)]]) * 8 + 1e-6) / 8
    gaps = distances(knots, candidates).min(axis=0) ** 2
    for _ in range(size):
        farthest = (gaps > gaps.max() * (1 - 1e-6)).argmax()
        if gaps[farthest] < 0.01:
            break
        knots, gaps = (
            np.vstack([knots, candidates[farthest]]),
            np.minimum(gaps, row_squares(candidates - candidates[farthest])),
        )
    return knots


def _penalised_shapes(knots: Array) -> Array:
    """Return combinations of the knots' cubes that grow only linearly, each of unit roughness."""
    affine = np.column_stack([np.ones(len(knots)), knots])
    free = np.linalg.svd(affine)[0][:, affine.shape[1] :]
    roughness, vectors = np.linalg.eigh(free.T @ distances(knots, knots) ** 3 @ free)
    kept = roughness > max(1e-13 * roughness.max(initial=0), 1e-9)
    return free @ vectors[:, kept] / np.sqrt(roughness[kept])


def _ridge(free: Array, penalised: Array, y: Array, weights: Array) -> tuple[Array, Array, float]:
    """Return both sets of coefficients under the penalty of most restricted likelihood, and the left-out error."""
    root = np.sqrt(weights / weights.mean())[:, None]
    axes, singular, mixing = np.linalg.svd(free * root, full_matrices=False)
    kept = singular > 1e-10 * singular[0]
    axes, solver = axes[:, kept], mixing[kept].T / singular[kept]
    terms, target = penalised * root, y * root[:, 0]
    overlap, explained = axes.T @ terms, axes.T @ target
    terms, target = terms - axes @ overlap, target - axes @ explained
    values, vectors = np.linalg.eigh(terms.T @ terms)
    kept = values > max(1e-14 * values.max(initial=0), 1e-18)
    values, vectors = values[kept], vectors[:, kept]
    moment, found, shrunk = target @ terms @ vectors, np.zeros(len(vectors)), values
    if len(values) and (spare := len(y) - axes.shape[1]) > 0:
        grid = values[-1] * _RELATIVE_PENALTIES
        misfit = np.maximum(
            target @ target - (moment**2 / (values + grid)).sum(axis=1), 1e-14 * (target @ target) + 1e-300
        )
        shrunk = values + grid[np.argmin(spare * np.log(misfit) + np.log1p(values / grid).sum(axis=1))]
        found = vectors @ (moment / shrunk)
    leverage = row_squares(axes) + row_squares(terms @ (vectors / np.sqrt(shrunk)))
    error = np.sum(((target - terms @ found) / np.maximum(1 - leverage, 1e-9)) ** 2)
    return solver @ (explained - overlap @ found), found, float(error)
