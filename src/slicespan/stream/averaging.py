"""The stream estimator of Chavent et al. (2014), from the blocks' orthonormal bases."""

import numpy as np

from ..core.arrays import Array
from ..core.solver import Solution
from ..core.wide import leading_axes


def stacked(bases: list[Array]) -> Array:
    """Return bases as one (blocks, d, p) array. Those of fewer directions are filled with zeros."""
    d = max(map(len, bases))
    return np.stack(
        [basis if len(basis) == d else np.pad(basis, ((0, d - len(basis)), (0, 0))) for basis in bases]
    )


def similarities(bases: Array, others: Array, metric: Array | None = None) -> Array:
    """Return the proximity of each of `bases` to each of `others`. All are orthonormal under `metric`."""
    n, d, p = bases.shape
    left = bases.reshape(-1, p) if metric is None else bases.reshape(-1, p) @ metric
    total = np.zeros((n, len(others)))
    for k in range(d):
        total += ((left @ others[:, k].T) ** 2).reshape(n, d, -1).sum(axis=1)
    return np.minimum(total / d, 1)


def averaged(bases: Array, weights: Array) -> Solution:
    """Return the leading eigenvectors of Σ w B Bᵀ, without forming a p × p sum for each block."""
    rows = (bases * np.sqrt(weights)[:, None, None]).reshape(-1, bases.shape[2])
    values, vectors = leading_axes(rows, len(rows))
    return Solution(values, vectors[: bases.shape[1]])
