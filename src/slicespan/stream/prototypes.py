"""Summarise rows by the means of small cells in the space of the indices."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array, sum_by
from ..core.chunk import Chunk
from ..core.slicing import equal_cells

_FAR_SPREADS = 4


@dataclass
class Prototypes:
    """Means of X and y over cells. They stand in for the rows when a link is fitted, and reveal none."""

    X: Array
    y: Array
    weights: Array

    def __add__(self, other: "Prototypes") -> "Prototypes":
        return Prototypes(*(np.concatenate([own, getattr(other, name)]) for name, own in vars(self).items()))

    def faded(self, factor: float) -> "Prototypes":
        # The floor keeps a cell's mean defined after thousands of blocks.
        return Prototypes(self.X, self.y, np.maximum(self.weights * factor, 1e-12 * self.weights.max()))

    def far_from(self, X: Array, y: Array | None, within: Array) -> Array:
        """Say, for each column and then for any y, whether some rows' median lies far outside these cells.

        `within` is each column's spread, most of which the cells' means have averaged away.
        """
        step = -(-len(X) // 64)
        middle = np.median(X[::step] if y is None else np.column_stack([X[::step], y[::step]]), axis=0)
        cells = np.column_stack([self.X, self.y])[self.weights > 1e-6 * self.weights.max(), : len(middle)]
        low, high = cells.min(axis=0), cells.max(axis=0)
        margin = high - low + _FAR_SPREADS * np.append(within, 0)[: len(middle)] + 1e-9 * np.abs(middle)
        return (middle < low - margin) | (middle > high + margin)

    @classmethod
    def of_rows(cls, rows: Chunk, directions: Array, n_halvings: int, total: float) -> "Prototypes":
        """Rows count alike within a cell: a weighted mean would be close to its heaviest row."""
        cells = equal_cells(rows.X @ directions.T, np.ones(rows.n_rows), n_halvings)
        size = int(cells.max()) + 1
        means = sum_by(cells, size, np.column_stack([rows.X, rows.y])) / sum_by(cells, size)[:, None]
        return cls(means[:, :-1], means[:, -1], sum_by(cells, size, weights=rows.w) * (total / rows.w.sum()))

    def condensed(self, directions: Array, n_halvings: int) -> "Prototypes":
        cells = equal_cells(self.X @ directions.T, self.weights, n_halvings)
        size = int(cells.max()) + 1
        weights = sum_by(cells, size, weights=self.weights)
        X = sum_by(cells, size, self.X, self.weights) / weights[:, None]
        return Prototypes(X, sum_by(cells, size, weights=self.weights * self.y) / weights, weights)
