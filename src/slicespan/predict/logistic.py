"""Penalised multinomial regression along a path of penalties, by Newton's method with conjugate gradients."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import scipy

from ..core.arrays import Array
from ..model.surface import softmax
from .ridge import Normal

_NEWTON_STEPS, _GRADIENT_STEPS, _HALVINGS = 3, 6, 12


def logistic_path(
    features: Array, y: Array, weights: Array, roughness: Array, penalties: Array
) -> Iterator[Array]:
    """Yield the coefficients at each penalty, from the strongest down. `y` has an indicator for each class."""
    coefficients = np.zeros((features.shape[1], y.shape[1]))
    coefficients[-1] = np.log((weights @ y + 0.5) / weights.sum())
    scores, column = features @ coefficients, weights[:, None]

    def loss(own: Array, own_scores: Array, prior: Array) -> float:
        chances = np.sum(softmax(own_scores) * y, axis=1)
        return float(np.vdot(own, prior @ own) / 2 - weights @ np.log(chances + 1e-300))

    def hessian_times(chances: Array, prior: Array, direction: Array) -> Array:
        moved = chances * (features @ direction)
        return (
            features.T @ (column * (moved - chances * moved.sum(axis=1, keepdims=True))) + prior @ direction
        )

    for penalty in penalties:
        # The intercepts get a slight prior, so that a class with no row here has a finite one.
        prior, chances = penalty * roughness + np.diag(np.eye(len(roughness))[-1] * 1e-2), softmax(scores)
        curvature = weights * (np.sum(chances * (1 - chances), axis=1) / (y.shape[1] - 1) + 1e-4)
        factor = scipy.linalg.cho_factor(
            Normal.of(features, y, curvature).system(prior, 1.0), check_finite=False
        )
        for _ in range(_NEWTON_STEPS):
            chances, before = softmax(scores), loss(coefficients, scores, prior)
            descent = features.T @ (column * (y - chances)) - prior @ coefficients
            step = _conjugate_gradients(
                partial(hessian_times, chances, prior),
                partial(scipy.linalg.cho_solve, factor, check_finite=False),
                descent,
            )
            moved = features @ step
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
