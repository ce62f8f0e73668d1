"""Permute the part of X that lies beyond some directions, to see what chance alone gives there."""

from collections.abc import Callable

import numpy as np
from scipy.special import stdtr

from ..core.arrays import Array, about_the_mean, or_one, row_squares, within_levels
from ..core.bases import Basis
from ..core.chunk import Chunk
from ..core.folds import distinct_rows
from ..core.kernels import KernelFunction
from ..core.moments import Moments, gather, moments_of
from ..core.solver import Solution, solve_moments
from ..core.whitening import whiten

_FEWEST_PERMUTATIONS, _MOST_PERMUTATIONS = 4, 12
# An eigenvalue must be this unlikely under chance after the last permutation, or ten times more so before it.
_LEVEL = 0.02
# In fewer dimensions than this, a row's size would be little else than the index under test.
_FEWEST_DIMENSIONS = 6
_LEAST_CORRELATION = 0.15


def shuffled_groups(groups: Array, random: np.random.Generator) -> Array:
    """Return the rows' positions with the groups in a random order, and each group's rows together in their own."""
    distinct, members = np.unique(groups, return_inverse=True)
    return np.argsort(random.permutation(len(distinct))[members], kind="stable")


def shuffler(
    z: Array, directions: Array, weights: Array, groups: Array | None = None
) -> Callable[[np.random.Generator], Array]:
    """Return a function that keeps the centred rows' indices, and deals the rest out anew (Cook and Yin 2001)."""
    indices = z @ directions.T
    weighted = indices.T * weights
    kept = indices @ np.linalg.lstsq(weighted @ indices, weighted @ z)[0]
    rest = z - kept
    places = None if groups is None else np.argsort(np.argsort(groups, kind="stable"))

    def shuffled(random: np.random.Generator) -> Array:
        order = random.permutation(len(z)) if groups is None else shuffled_groups(groups, random)[places]
        dealt = rest.take(order, axis=0)
        dealt += kept
        return dealt

    return shuffled


def count_above_noise(
    rows: Chunk, basis: Basis, second_order: bool, kernel: KernelFunction, most: int
) -> int:
    """Return how many directions, from 1 to `most`, have an eigenvalue that permutations do not reach.

    Cross-validation alone takes too many, since a further direction can mend the error of the first.
    """
    rows = distinct_rows(rows)
    # Constant columns must be exactly zero, or levelling would make them vary.
    z, weights = about_the_mean(rows.X, rows.w)[0], rows.w
    z = z if rows.level is None else within_levels(z, rows.level, rows.weights)
    rows = Chunk(z, w=None if (weights == 1).all() else weights, basis_values=basis(rows))

    def moments(X: Array) -> Moments:
        return moments_of(gather(basis, None, second_order, rows._replace(X=X)), basis, None)

    own = moments(z)
    whitening = whiten(own.covariance)
    solution = solve_moments(own, kernel, whitening)
    lengths = row_squares(z @ whitening.matrix())

    def is_reached(k: int) -> bool:
        along, free = row_squares(z @ solution.directions[:k].T), whitening.rank - k
        beyond = np.maximum(lengths - along, 0) + 0.01 * free
        levelled, observed = z, solution
        # Under heavy tails all of a row grows with its indices. That common size is no direction.
        if free >= _FEWEST_DIMENSIONS and _grow_together(along, beyond):
            levelled = z / np.sqrt(beyond)[:, None]
            observed = solve_moments(moments(levelled), kernel)
        shuffled, random = shuffler(levelled, observed.directions[:k], weights), np.random.default_rng(0)
        size, chance = _log_size(observed, k), list[float]()
        while len(chance) < _MOST_PERMUTATIONS:
            chance.append(_log_size(solve_moments(moments(shuffled(random)), kernel), k))
            if chance[-1] >= size:
                return True
            if len(chance) >= _FEWEST_PERMUTATIONS and _p_value(size, chance) < _LEVEL / 10:
                return False
        return _p_value(size, chance) > _LEVEL

    return next((k for k in range(1, most) if k >= len(solution.directions) or is_reached(k)), most)


def _grow_together(first: Array, second: Array) -> bool:
    """Say whether two squared lengths are clearly correlated. Logarithms keep single rows from deciding."""
    one, other = (np.log(squares + np.median(squares) + 1e-300) for squares in (first, second))
    one, other = one - one.mean(), other - other.mean()
    correlation = one @ other / or_one(np.sqrt(one @ one * (other @ other)))
    return bool(correlation > max(_LEAST_CORRELATION, 3 / np.sqrt(len(one))))


def _log_size(solution: Solution, k: int) -> float:
    return float(np.log(abs(solution.eigenvalues[k]) + 1e-300))


def _p_value(size: float, chance: list[float]) -> float:
    """Return how likely one more draw is to pass `size`. Log eigenvalues are near normal, so few draws tell."""
    n = len(chance)
    return float(stdtr(n - 1, (np.mean(chance) - size) / or_one(np.std(chance, ddof=1) * np.sqrt(1 + 1 / n))))
