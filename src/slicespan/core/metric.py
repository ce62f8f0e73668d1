"""Learn the directions along which some targets change, with no model of how.

This is the recursive feature machine of Radhakrishnan et al. (2024): fit a kernel ridge, and take the mean outer
product of its gradients as the kernel's next metric.
"""

from typing import NamedTuple

import numpy as np
import scipy

from .arrays import Array, or_one
from .chunk import Chunk
from .matern import distances, matern_and_decay


class Search(NamedTuple):
    """How a metric is learned."""

    #: The kernel's length, in typical distances between rows.
    length: float
    ridge: float
    n_steps: int
    #: Each step uses a new subset of this many rows, and costs its cube.
    n_rows: int
    #: The share of the metric that stays isotropic, so that a weak direction can still grow.
    floor: float = 0.05
    #: The steps end early when the squared eigenvalues sum to this, so that one direction has nearly all.
    settled: float = np.inf


def metric_root(metric: Array) -> Array:
    """Return R with R Rᵀ = metric, its columns in descending order of size."""
    values, vectors = np.linalg.eigh(metric)
    return (vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1]


def learn_metric(rows: Chunk, start: Array, search: Search) -> Array:
    """Return a matrix of trace one. The rows hold standardised X, and a column of y for each target."""
    metric, random, p = start / np.trace(start), np.random.default_rng(0), len(start)
    for _ in range(search.n_steps):
        metric = (1 - search.floor) * metric + search.floor / p * np.eye(p)
        products = _gradient_products(
            rows.take(random.permutation(rows.n_rows)[: search.n_rows]), metric, search
        )
        if np.trace(products) > 0:
            metric = products / np.trace(products)
        if np.vdot(metric, metric) > search.settled:
            break
    return metric


def _gradient_products(rows: Chunk, metric: Array, search: Search) -> Array:
    weights, (n, p) = rows.weights / rows.weights.mean(), rows.X.shape
    points = rows.X @ metric_root(metric)
    r = distances(points, points)
    r /= search.length * or_one(np.median(r[:: max(n // 16, 1)]))
    kernel, decay = matern_and_decay(r)
    kernel.flat[:: n + 1] += search.ridge / weights
    targets = rows.y - weights @ rows.y / n
    factor = scipy.linalg.cho_factor(kernel.T, overwrite_a=True, check_finite=False)
    coefficients = scipy.linalg.cho_solve(factor, targets, check_finite=False)
    # The gradient at x is M Σ a e^−r (knot − x), up to a constant.
    terms = np.column_stack([np.ones(n), rows.X])
    pulls = (decay @ (coefficients[:, :, None] * terms[:, None, :]).reshape(n, -1)).reshape(n, -1, p + 1)
    gradients = (pulls[:, :, 1:] - pulls[:, :, :1] * rows.X[:, None, :]) * np.sqrt(weights)[:, None, None]
    gradients = gradients.reshape(-1, p) @ metric
    return gradients.T @ gradients
