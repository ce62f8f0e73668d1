"""Permute the part of X that lies beyond some directions, to see what chance alone gives there."""

from collections.abc import Callable

import numpy as np

from .arrays import Array
from .bases import Basis
from .chunk import Chunk
from .folds import distinct_rows
from .kernels import KernelFunction
from .moments import gather, moments_of
from .solver import Pencil, Solution, solve
from .tuning import within_levels
from .whitening import whiten

_PERMUTATIONS, _FEWEST_PERMUTATIONS, _OUT_OF_REACH = 40, 4, 1.6


def shuffler(z: Array, directions: Array, weights: Array) -> Callable[[np.random.Generator], Array]:
    """Return a function that keeps the centred rows' indices, and deals the rest out anew (Cook and Yin 2001)."""
    indices, root = z @ directions.T, np.sqrt(weights)[:, None]
    kept = indices @ np.linalg.lstsq(indices * root, z * root)[0]
    rest = z - kept
    return lambda random: kept + random.permutation(rest)


def count_above_noise(
    rows: Chunk, basis: Basis, second_order: bool, kernel: KernelFunction, most: int
) -> int:
    """Return how many directions, from 1 to `most`, have an eigenvalue that no permutation reaches.

    Cross-validation alone takes too many, since a further direction can mend the error of the first.
    """
    rows = distinct_rows(rows)
    rows = rows._replace(design=basis(rows))
    z = within_levels(rows.X, rows if rows.level is not None else rows._replace(level=np.zeros(rows.n_rows)))

    def solved(X: Array) -> Solution:
        moments = moments_of(gather(basis, None, second_order, rows._replace(X=X)), basis, None)
        whitening = whiten(moments.covariance)
        return solve(Pencil.of(moments, kernel, whitening), whitening)

    observed = solved(z)

    def is_reached(k: int) -> bool:
        shuffled, random = shuffler(z, observed.directions[:k], rows.w), np.random.default_rng(0)
        size, chance = abs(observed.eigenvalues[k]), list[float]()
        while len(chance) < _PERMUTATIONS and size > max(chance, default=0):
            # Chance eigenvalues vary by a tenth or so, so a few show when the rest would be wasted.
            if len(chance) >= _FEWEST_PERMUTATIONS and size > _OUT_OF_REACH * max(chance):
                break
            chance.append(abs(solved(shuffled(random)).eigenvalues[k]))
        return size <= max(chance, default=0)

    return next((k for k in range(1, most) if k >= len(observed.eigenvalues) or is_reached(k)), most)
