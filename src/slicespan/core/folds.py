"""Cross-validation folds that depend on neither the order of the rows nor the units of the columns."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy

from .arrays import Array, is_rounding, sum_by
from .chunk import Chunk, concatenate


class ColumnRanges(NamedTuple):
    """Each column's least and greatest value and weighted sum. They add across chunks."""

    low: Array
    high: Array
    sums: Array
    weight: float

    @classmethod
    def of(cls, rows: Chunk) -> "ColumnRanges":
        X = rows.X.astype(float, copy=False)
        return cls(X.min(axis=0), X.max(axis=0), rows.weights @ X, rows.weights.sum())

    def joined(self, other: "ColumnRanges") -> "ColumnRanges":
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return ColumnRanges(low, high, self.sums + other.sums, self.weight + other.weight)

    def tiebreak(self, X: Array) -> Array:
        """Return an irregular combination of the columns, to order rows of equal y.

        A column's factor follows from where its mean lies in its range, so neither the units nor the order of the
        columns matter. Its position only separates columns that are alike in that.
        """
        span = np.where(is_rounding(self.high - self.low, self.low), np.inf, self.high - self.low)
        factors = 2 + np.sin(40 * (self.sums / self.weight - self.low) / span)
        factors += 1e-9 * np.sin(np.arange(1, len(span) + 1) ** 2.0)
        return ((np.ascontiguousarray(X, dtype=float) - self.low) * (factors / span)).sum(axis=1)


def tiebreak_of(rows: Chunk) -> Array:
    return ColumnRanges.of(rows).tiebreak(rows.X)


def distinct_rows(rows: Chunk) -> Chunk:
    """Sort rows by y and merge exact duplicates, adding up their weights."""
    rows = rows.counted()
    keys = list(np.reshape(rows.y, (rows.n_rows, -1)).T)
    keys += [extra for extra in (rows.level, rows.group) if extra is not None]
    order = np.argsort(keys[0])
    if (np.diff(keys[0][order]) == 0).any():
        keys.append(tiebreak_of(rows) if rows.tiebreak is None else rows.tiebreak)
        order = np.lexsort(keys[::-1])
    opens = np.concatenate([[True], np.diff(np.array(keys)[:, order], axis=1).any(axis=0)])
    weights = sum_by(np.cumsum(opens) - 1, int(opens.sum()), weights=rows.weights[order])
    return rows.take(order[opens])._replace(w=weights)


def default_folds(rows: Chunk, n_folds: int, seed: int = 0) -> list[Array]:
    """Return the held-out positions of each fold, for rows that `distinct_rows` has sorted.

    Each run of `n_folds` neighbours in y is dealt out at random, so every fold spans y's range.
    Rows of one group stay together.
    """
    units = np.arange(rows.n_rows)
    if rows.group is not None:
        _, first, inverse = np.unique(rows.group, return_index=True, return_inverse=True)
        units = np.argsort(np.argsort(first))[inverse]
    n_units = int(units.max()) + 1
    n_folds = min(n_folds, n_units)
    hands = np.tile(np.arange(n_folds), (-(-n_units // n_folds), 1))
    fold_of_row = np.random.default_rng(seed).permuted(hands, axis=1).ravel()[units]
    return [np.flatnonzero(fold_of_row == fold) for fold in range(n_folds)]


def splits(rows: Chunk, cv: Any, n_repeats: int = 1) -> Iterator[tuple[Chunk, Chunk]]:
    """Yield training and held-out rows. `cv` is a number of folds, a splitter, or pairs of positions."""
    if isinstance(cv, int):
        rows = distinct_rows(rows)
        for seed in range(n_repeats):
            for test in default_folds(rows, cv, seed):
                yield rows.take(np.delete(np.arange(rows.n_rows), test)), rows.take(test)
        return
    for train, test in cv.split(rows.X, rows.y, rows.group) if hasattr(cv, "split") else cv:
        yield distinct_rows(rows.take(np.asarray(train))), distinct_rows(rows.take(np.asarray(test)))


def thinned(rows: Chunk, most: int) -> Chunk:
    """Return at most `most` evenly spaced rows."""
    step = -(-rows.n_rows // most)
    return rows.each(lambda field: field[step // 2 :: step, ...]) if step > 1 else rows


def held_out_rows(tests: Iterable[Chunk]) -> Chunk:
    """Return the held-out rows of all folds, without X."""
    return concatenate([test._replace(X=test.X[:, :0]) for test in tests])


def clearly_lower(losses: Array, baseline: Array, rows: Chunk, margin: float) -> bool:
    """Say whether paired held-out losses beat `baseline` by `margin` standard errors. A group is one observation."""
    gains, weights = baseline - losses, rows.weights
    if rows.group is not None:
        if weights @ gains <= 0:
            return False
        members = np.unique(rows.group, return_inverse=True)[1]
        weights, gains, sizes = (np.bincount(members, weights * own) for own in (1, gains, baseline + losses))
        # Among a few groups, one of large losses would make any gain look uncertain. So each one's is relative.
        gains = gains / np.maximum(sizes + 0.25 * weights * sizes.sum() / weights.sum(), 1e-300)
        dof = max(len(gains) - 1, 1)
        margin = scipy.special.stdtrit(dof, scipy.special.ndtr(margin)) * np.sqrt(1 + 1 / dof)
    gain = np.average(gains, weights=weights)
    return bool(gain > margin * np.linalg.norm(weights * (gains - gain)) / weights.sum())
