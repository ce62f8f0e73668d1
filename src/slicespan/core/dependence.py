"""Rows that are not independent: how that shows in their order, and what it costs."""

from typing import NamedTuple

import numpy as np

from .arrays import Array, or_one, within_levels
from .chunk import Chunk

_FEWEST_ROWS, _MOST_COLUMNS, _FEW_VALUES = 40, 64, 5
# A lag-one correlation counts from this size, and this many standard errors.
_LEAST_CORRELATION, _MARGIN = 0.15, 3.5
# Any smooth function of a sort key is nearly straight over this many rows.
_WINDOW = 32


class Dependence(NamedTuple):
    """How many rows carry the information of one independent row: the design effect (Kish 1965)."""

    design_effect: float = 1.0
    #: The same for each column's loading, and never less. None where it is not known.
    by_column: Array | None = None
    #: The runs of consecutive rows that stand for groups; 0 where the groups were declared.
    n_runs: int = 0

    def thinned(self, share: float) -> "Dependence":
        """Return that of a random share of the rows, in which each has that share of its neighbours."""
        return Dependence(1 + (self.design_effect - 1) * min(share, 1), None, self.n_runs)

    def of_columns(self, p: int) -> Array:
        return np.full(p, self.design_effect) if self.by_column is None else self.by_column


def are_serial(rows: Chunk, labels: bool) -> bool:
    """Say whether some column resembles its last value, in consecutive rows, by more than sorting explains.

    Without that, no order of y can inflate the variance of sums of x s(y).
    """
    X = rows.X[:, :: -(-rows.X.shape[1] // _MOST_COLUMNS)]
    if not has_memory(X):
        return False
    # Exact copies side by side are counts, as weights are.
    y = rows.y.reshape(rows.n_rows, -1)
    new = np.append(True, (rows.X[1:] != rows.X[:-1]).any(axis=1) | (y[1:] != y[:-1]).any(axis=1))
    if not has_memory(X[new]):
        return False
    classes, members = np.unique(y[new, 0], return_inverse=True)
    if (labels or len(classes) <= _FEW_VALUES) and np.count_nonzero(np.diff(members)) == len(classes) - 1:
        # Each class stands together, in whatever order, so the columns are judged within the classes.
        within = _lag_one(within_levels(X[new].astype(float), members, np.ones(len(members))))
        if np.median(within) <= max(_LEAST_CORRELATION, _MARGIN / np.sqrt(len(members))):
            return False
    keys = rows.X if rows.level is None else np.column_stack([rows.X, rows.level])
    is_sorted = _monotone(y).any() or (_monotone(keys) & (keys[0] != keys[-1])).any()
    return not is_sorted or _locally_correlated(X[new].astype(float))


def _lag_one(centred: Array) -> Array:
    """Return the lag-one correlation down the first axis."""
    return np.einsum("i...,i...->...", centred[1:], centred[:-1]) / or_one(
        np.einsum("i...,i...->...", centred, centred)
    )


def has_memory(X: Array, least: float = _LEAST_CORRELATION) -> bool:
    """Say whether some column's lag-one correlation is above `least`, and beyond chance."""
    if len(X) < _FEWEST_ROWS:
        return False
    with np.errstate(all="ignore"):
        # Taking one row off first makes constant columns exactly zero.
        z = np.subtract(X, X[0], dtype=float)
        z -= np.ones(len(z)) @ z / len(z)
        return bool((_lag_one(z) > max(least, _MARGIN / np.sqrt(len(X)))).any())


def _monotone(values: Array) -> Array:
    return np.logical_or((values[1:] >= values[:-1]).all(axis=0), (values[1:] <= values[:-1]).all(axis=0))


def _locally_correlated(X: Array) -> bool:
    """Look within short windows, less a line in each. The median passes over those where a key jumps."""
    count = len(X) // _WINDOW
    windows = X[: count * _WINDOW].reshape(count, _WINDOW, -1).transpose(1, 0, 2)
    line = np.linalg.qr(np.vander(np.arange(_WINDOW), 2))[0]
    with np.errstate(all="ignore"):
        correlations = _lag_one(windows - np.tensordot(line @ line.T, windows, axes=1)) * ~_monotone(windows)
        # A median's standard error is 1.25 times a mean's.
        bar = max(_LEAST_CORRELATION, 1.25 * _MARGIN / np.sqrt(count * _WINDOW))
        return bool((np.median(correlations, axis=0) > bar).any())


def jackknife_effects(squares: Array, rank: int, axes: Array) -> tuple[float, Array]:
    """Return the design effect for regressing targets t on z, on average and for each row of `axes` times z.

    `squares` holds each group's sum of v vᵀ, with v = (1, z, t) and z of length `rank`. The effect is the variance
    of the slopes when groups are left out in turn, over that which independent rows would give.
    """
    total, k = squares.sum(axis=0), rank + 1
    others = total - squares
    # A column that varies in one group alone has no slope without it.
    ridge = 1e-4 * total[0, 0] * np.eye(k)
    slopes = np.linalg.solve(others[:, :k, :k] + ridge, others[:, :k, k:])
    residual = np.trace(total[k:, k:] - total[k:, :k] @ np.linalg.solve(total[:k, :k] + ridge, total[:k, k:]))
    moves = (slopes - slopes.mean(axis=0))[:, 1:].transpose(1, 0, 2).reshape(rank, -1)
    observed = moves @ moves.T * (1 - 1 / len(squares))
    expected = max(residual / total[0, 0], 1e-12) * np.linalg.inv(total[:k, :k] + ridge)[1:, 1:]
    by_column = np.sum(axes @ observed * axes, axis=1) / or_one(np.sum(axes @ expected * axes, axis=1))
    return float(np.trace(np.linalg.solve(expected, observed)) / rank), by_column
