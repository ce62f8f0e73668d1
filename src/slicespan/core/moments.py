"""The sums that one pass gathers, and the centred moments that follow from them."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .arrays import Array, centred, is_rounding, namespace, or_one, runs, sum_by, to_host
from .bases import Basis, Cells
from .chunk import Chunk

# Sums about a point this many spreads from the centre lose under three digits.
_HARMLESS_OFFSET = 16
# A variance below this share of the raw square is rounding error.
_ROUNDING = 1e-14


class Sums(NamedTuple):
    """Weighted sums of z = x - origin. They add across chunks, and subtract for cross-validation."""

    #: The sum of z zᵀ.
    gram: Array
    #: The sum of s zᵀ, a row for each basis function s.
    cross: Array
    #: Each cell's weight or, for a smooth basis, the sum of s sᵀ.
    basis: Array
    #: For second-moment methods, the sum of s z zᵀ for each basis function.
    squares: Array | None = None

    def without(self, part: "Sums") -> "Sums":
        return Sums._make(None if own is None else own - other for own, other in zip(self, part))


def choose_origin(rows: Array) -> Array | None:
    """Return a point near the centre of some `rows` to take sums about, or None if zero will do.

    It is made of values that occur, so that a constant column becomes exactly zero.
    """
    ordered = np.sort(rows[:: max(1, len(rows) // 32)].astype(np.float64), axis=0)
    lower, middle, upper = ordered[len(ordered) * np.array([1, 2, 3]) // 4]
    with np.errstate(invalid="ignore"):
        return None if (np.abs(middle) <= _HARMLESS_OFFSET * (upper - lower)).all() else middle


def gather(basis: Basis, origin: Array | None, second_order: bool, chunk: Chunk) -> Sums:
    """Return one chunk's sums. NaN and infinity pass into them, where one check finds them."""
    with np.errstate(invalid="ignore", over="ignore"):
        return sums_of(centred(chunk.X, origin), basis(chunk), basis.size, chunk.w, second_order)


def sums_of(z: Array, basis_values: Array, size: int, w: Array | None, second_order: bool = False) -> Sums:
    xp = namespace(z)
    scaled = z if w is None else z * xp.sqrt(w)[:, None]
    if basis_values.ndim == 2:
        weighted = basis_values if w is None else basis_values * w[:, None]
        gram, squares = scaled.T @ scaled, None
        if second_order:
            squares = xp.stack([gram, *((z * weighted[:, k, None]).T @ z for k in range(1, size))])
        return Sums(gram, weighted.T @ z, weighted.T @ basis_values, squares)
    cross, weights = sum_by(basis_values, size, z, w), sum_by(basis_values, size, weights=w)
    if not second_order:
        return Sums(scaled.T @ scaled, cross, weights)
    order, starts = runs(basis_values, size)
    grouped = (
        scaled if bool(xp.all(basis_values[1:] >= basis_values[:-1])) else xp.take(scaled, order, axis=0)
    )
    ends = to_host(starts).tolist()
    cells = (grouped[first:last, :] if last > first else grouped[:0, :] for first, last in pairwise(ends))
    squares = xp.stack([cell.T @ cell for cell in cells])
    return Sums(xp.sum(squares, axis=0), cross, weights, squares)


@dataclass
class Moments:
    """Centred moments. With a categorical covariate, each level is centred by itself."""

    n: float
    mean: Array
    covariance: Array
    #: A root of Γ, the covariance of E[X | y]: Γ = betweenᵀ between.
    between: Array
    #: The number of independent basis functions, constants apart.
    h: int
    #: E[X | y] = s(y) @ (centres + slopes), of which only `slopes` depends on y.
    centres: Array
    slopes: Array
    #: The covariance of X with a standardised function that rises with y.
    trend: Array
    #: Each cell's share of the weight; None for a smooth basis.
    shares: Array | None = None
    #: The covariance of X in each cell or, for a smooth basis, the mean of s x xᵀ.
    spreads: Array | None = None
    #: The covariance of X in the level of the covariate that each cell belongs to.
    level_spreads: Array | None = None


def moments_of(sums: Sums, basis: Basis, origin: Array | None) -> Moments:
    moments = _of_cells(sums, basis) if isinstance(basis, Cells) else _of_smooth(sums, basis)
    constant = moments.covariance.diagonal() <= _ROUNDING / moments.n * sums.gram.diagonal()
    if origin is not None:
        constant |= is_rounding(np.sqrt(np.abs(moments.covariance.diagonal())), origin)
    if constant.any():
        moments.covariance[constant] = moments.covariance[:, constant] = 0
    if origin is not None:
        moments.mean = moments.mean + origin
        moments.centres[slice(None) if isinstance(basis, Cells) else 0] += origin
    return moments


def _covariance(gram: Array, n: float, means: Array, shares: Array) -> Array:
    covariance = (means.T * -shares * n) @ means
    covariance += gram
    covariance /= n
    return covariance


def _of_cells(sums: Sums, cells: Cells) -> Moments:
    n = float(sums.basis.sum())
    # Subtracting a fold can leave rounding error in an emptied cell.
    occupied = sums.basis > 1e-12 * n
    weights = np.where(occupied, sums.basis, 0)
    shares = weights / n
    members = np.arange(cells.levels.max() + 1)[:, None] == cells.levels
    level_weights = members @ weights
    level_means = members @ sums.cross / or_one(level_weights)[:, None]
    cell_means = sums.cross / or_one(weights)[:, None]
    centres = level_means[cells.levels]
    slopes = (cell_means - centres) * occupied[:, None]
    positions = cells.order - shares @ cells.order
    moments = Moments(
        n=n,
        mean=sums.cross.sum(axis=0) / n,
        covariance=_covariance(sums.gram, n, level_means, level_weights / n),
        between=np.sqrt(shares)[:, None] * slopes,
        h=int(occupied.sum() - np.count_nonzero(level_weights)),
        centres=centres,
        slopes=slopes,
        trend=(shares * positions) @ slopes / or_one(np.sqrt(shares @ positions**2)),
        shares=shares,
    )
    if sums.squares is not None:
        moments.spreads = _spreads(sums.squares, weights, cell_means)
        level_squares = np.tensordot(members, sums.squares, axes=1)
        moments.level_spreads = _spreads(level_squares, level_weights, level_means)[cells.levels]
    return moments


def _spreads(squares: Array, weights: Array, means: Array) -> Array:
    return squares / or_one(weights)[:, None, None] - means[:, :, None] * means[:, None, :]


def _of_smooth(sums: Sums, basis: Basis) -> Moments:
    n = float(sums.basis[0, 0])
    mean, basis_mean = sums.cross[0] / n, sums.basis[0] / n
    basis_covariance = sums.basis / n - np.outer(basis_mean, basis_mean)
    cross = sums.cross / n - np.outer(basis_mean, mean)
    scale = or_one(np.sqrt(sums.basis.diagonal() / n))
    values, vectors = np.linalg.eigh(basis_covariance / np.outer(scale, scale))
    independent = values > 1e-13 * len(values)
    whitening = vectors[:, independent] / np.sqrt(values[independent]) / scale[:, None]
    between = whitening.T @ cross
    slopes = whitening @ between
    slopes[0] -= basis_mean @ slopes
    order_variance = max(basis.order @ basis_covariance @ basis.order, 0)
    spreads: Any = None
    if sums.squares is not None:
        skew = cross[:, :, None] * mean
        spreads = (
            sums.squares / n
            - skew
            - skew.transpose(0, 2, 1)
            - basis_mean[:, None, None] * np.outer(mean, mean)
        )
    return Moments(
        n=n,
        mean=mean,
        covariance=_covariance(sums.gram, n, mean[None], np.ones(1)),
        between=between,
        h=len(between),
        centres=np.outer(np.eye(1, basis.size), mean),
        slopes=slopes,
        trend=basis.order @ cross / or_one(np.sqrt(order_variance)),
        spreads=spreads,
    )
