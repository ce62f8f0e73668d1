"""Summarise rows by the means of small cells in the space of the indices."""

from dataclasses import dataclass

import numpy as np

from .arrays import Array, sum_by

_FAR_SPREADS = 4


def equal_cells(points: Array, weights: Array, n_halvings: int) -> Array:
    """Number cells of about equal weight, made by halving along each axis in turn. Numbers have no gaps."""
    cells = np.zeros(len(points), dtype=np.intp)
    d = points.shape[1]
    for axis in range(min(d, n_halvings)):
        pieces = 2 ** len(range(axis, n_halvings, d))
        order = np.argsort(points[:, axis])
        order = order[np.argsort(cells[order].astype(np.int16), kind="stable")] if axis else order
        totals = np.bincount(cells, weights)
        parents, ordered = cells[order], weights[order]
        middle = np.cumsum(ordered) - ordered / 2 - (np.cumsum(totals) - totals)[parents]
        # The small excess keeps a row that sits exactly on a boundary on one side, whatever the rounding.
        children = parents * pieces + np.minimum(middle / totals[parents] * pieces + 1e-9, pieces - 1).astype(
            np.intp
        )
        cells[order] = np.cumsum(np.diff(children, prepend=children[0]) > 0)
    return cells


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

    def condensed(self, directions: Array, n_halvings: int) -> "Prototypes":
        cells = equal_cells(self.X @ directions.T, self.weights, n_halvings)
        size = int(cells.max()) + 1
        weights = sum_by(cells, size, weights=self.weights)
        X = sum_by(cells, size, self.X, self.weights) / weights[:, None]
        return Prototypes(X, sum_by(cells, size, weights=self.weights * self.y) / weights, weights)
