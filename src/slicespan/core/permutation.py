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
from .threads import parallel_map
from .tuning import within_levels
from .whitening import whiten

_PERMUTATIONS = 40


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
        shuffled, seeds = (
            shuffler(z, observed.directions[:k], rows.w),
            np.random.default_rng(0).spawn(_PERMUTATIONS),
        )
        sizes = parallel_map(lambda random: abs(solved(shuffled(random)).eigenvalues[k]), seeds)
        return any(size >= abs(observed.eigenvalues[k]) for size in sizes)

    return next((k for k in range(1, most) if k >= len(observed.eigenvalues) or is_reached(k)), most)
