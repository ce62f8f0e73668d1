"""Penalised multinomial regression along a path of penalties, by Newton's method with conjugate gradients."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import scipy

from ..core.arrays import Array
from ..model.surface import softmax
from .ridge import Normal

_NEWTON_STEPS, _GRADIENT_STEPS, _HALVINGS = 3, 6, 12
# A matrix product first copies its operands. For so few classes, a product with each on a cached tile is quicker.
_FEW_CLASSES, _TILE_CELLS = 6, 2**18


def logistic_path(
    features: Array, y: Array, weights: Array, roughness: Array, penalties: Array, start: Array | None = None
) -> Iterator[Array]:
    """Yield the coefficients at each penalty, from the strongest down. `y` has an indicator for each class.

    `start` holds the rows' scores under a similar fit.
    """
    coefficients = np.zeros((features.shape[1], y.shape[1]))
    coefficients[-1] = np.log((weights @ y + 0.5) / weights.sum())
    # Sums over the classes are several times quicker with each class contiguous.
    y, column = np.asfortranarray(y), weights[:, None]
    scores = _times(features, coefficients) if start is None else np.asfortranarray(start)
    step_rows = max(_TILE_CELLS // features.shape[1], 256)
    tiles = [slice(first, first + step_rows) for first in range(0, len(y), step_rows)]

    def loss(own: Array, own_scores: Array, prior: Array) -> float:
        chances = np.sum(softmax(own_scores) * y, axis=1)
        return float(np.vdot(own, prior @ own) / 2 - weights @ np.log(chances + 1e-300))

    def hessian_times(chances: Array, prior: Array, direction: Array) -> Array:
        product = prior @ direction
        for rows in tiles:
            moved = chances[rows] * _times(features[rows], direction)
            moved -= chances[rows] * moved.sum(axis=1, keepdims=True)
            product += _times(features[rows].T, column[rows] * moved)
        return product

    for penalty in penalties:
        # The intercepts get a slight prior, so that a class with no row here has a finite one.
        prior, chances = penalty * roughness + np.diag(np.eye(len(roughness))[-1] * 1e-2), softmax(scores)
        curvature = weights * (np.sum(chances * (1 - chances), axis=1) / (y.shape[1] - 1) + 1e-4)
        normal = Normal.of(features, scores, curvature)
        precondition = partial(
            scipy.linalg.cho_solve,
            scipy.linalg.cho_factor(normal.system(prior, 1.0), check_finite=False),
            check_finite=False,
        )
        if start is not None:
            coefficients, start = precondition(normal.moments), None
            scores = _times(features, coefficients)
        for _ in range(_NEWTON_STEPS):
            chances, before = softmax(scores), loss(coefficients, scores, prior)
            descent = _times(features.T, column * (y - chances)) - prior @ coefficients
            step = _conjugate_gradients(partial(hessian_times, chances, prior), precondition, descent)
            moved = _times(features, step)
            size = next(
                (
                    size
                    for size in 0.5 ** np.arange(_HALVINGS)
                    if loss(coefficients + size * step, scores + size * moved, prior) <= before
                ),
                0,
            )
            coefficients, scores = coefficients + size * step, scores + size * moved
            if np.vdot(step, descent) < 1e-3 * before:
                break
        yield coefficients


def _times(matrix: Array, columns: Array) -> Array:
    """Return their product, with each column contiguous."""
    if columns.shape[1] > _FEW_CLASSES:
        return (columns.T @ matrix.T).T
    return np.matmul(matrix, np.ascontiguousarray(columns.T)[:, :, None])[:, :, 0].T


def _conjugate_gradients(
    times: Callable[[Array], Array], precondition: Callable[[Array], Array], right: Array
) -> Array:
    solution, residual = np.zeros_like(right), right
    direction = precondition(residual)
    size = first = np.vdot(residual, direction)
    for _ in range(_GRADIENT_STEPS):
        if size <= 1e-3 * first:
            break
        product = times(direction)
        length = size / np.vdot(direction, product)
        solution, residual = solution + length * direction, residual - length * product
        preconditioned = precondition(residual)
        size, before = np.vdot(residual, preconditioned), size
        direction = preconditioned + size / before * direction
    return solution
