"""Permute the part of X that lies beyond some directions, to see what chance alone gives there."""

from collections.abc import Callable

import numpy as np
from scipy.special import stdtrit

from .arrays import Array, row_squares
from .bases import Basis
from .chunk import Chunk
from .folds import distinct_rows
from .kernels import KernelFunction
from .moments import Moments, gather, moments_of
from .solver import Solution, solve_exactly
from .tuning import within_levels
from .whitening import whiten

_PERMUTATIONS, _FEWEST_PERMUTATIONS = 40, 5
# Further permutations are spared once those so far make the eigenvalue this unlikely.
_OUT_OF_REACH = 0.002
# In fewer dimensions than this, a row's size would be little else than the index under test.
_FEWEST_DIMENSIONS = 6


def shuffler(z: Array, directions: Array, weights: Array) -> Callable[[np.random.Generator], Array]:
    """Return a function that keeps the centred rows' indices, and deals the rest out anew (Cook and Yin 2001)."""
    indices = z @ directions.T
    weighted = indices.T * weights
    kept = indices @ np.linalg.lstsq(weighted @ indices, weighted @ z)[0]
    rest = z - kept

    def shuffled(random: np.random.Generator) -> Array:
        dealt = rest.take(random.permutation(len(z)), axis=0)
        dealt += kept
        return dealt

    return shuffled


def count_above_noise(
    rows: Chunk, basis: Basis, second_order: bool, kernel: KernelFunction, most: int
) -> int:
    """Return how many directions, from 1 to `most`, have an eigenvalue that no permutation reaches.

    Cross-validation alone takes too many, since a further direction can mend the error of the first.
    """
    rows = distinct_rows(rows)
    z, weights = within_levels(rows.X, rows), rows.w
    rows = Chunk(z, w=None if (weights == 1).all() else weights, design=basis(rows))

    def moments(X: Array) -> Moments:
        return moments_of(gather(basis, None, second_order, rows._replace(X=X)), basis, None)

    own = moments(z)
    leading, whitening = solve_exactly(own, kernel).directions, whiten(own.covariance)
    lengths = row_squares(z @ whitening.matrix())

    def is_reached(k: int) -> bool:
        levelled = z
        if whitening.rank - k >= _FEWEST_DIMENSIONS:
            # Under heavy tails all of a row grows with its indices. That common size is no direction.
            beyond = np.maximum(lengths - row_squares(z @ leading[:k].T), 0)
            levelled = z / np.sqrt(beyond + 0.01 * (whitening.rank - k))[:, None]
        observed, random = solve_exactly(moments(levelled), kernel), np.random.default_rng(0)
        shuffled = shuffler(levelled, observed.directions[:k], weights)
        size, chance = _log_size(observed, k), list[float]()
        while len(chance) < _PERMUTATIONS and not _is_out_of_reach(size, chance):
            chance.append(_log_size(solve_exactly(moments(shuffled(random)), kernel), k))
            if chance[-1] >= size:
                return True
        return False

    return next((k for k in range(1, most) if k >= len(leading) or is_reached(k)), most)


def _log_size(solution: Solution, k: int) -> float:
    return float(np.log(abs(solution.eigenvalues[k]) + 1e-300))


def _is_out_of_reach(size: float, chance: list[float]) -> bool:
    """Say whether `size` lies above a prediction bound for one more draw like those of `chance`."""
    n = len(chance)
    if n < _FEWEST_PERMUTATIONS:
        return False
    margin = stdtrit(n - 1, 1 - _OUT_OF_REACH) * np.std(chance, ddof=1) * np.sqrt(1 + 1 / n)
    return bool(size > np.mean(chance) + margin)
