"""Functions of y that stand for it where a method needs numbers to predict."""

import numpy as np
from scipy.special import ndtri

from ..core.arrays import Array, sum_by
from ..core.chunk import Chunk

_MOST_LABELS = 20


class Targets:
    """Class indicators, or the normal scores of y's ranks.

    Ranks keep the choice unchanged under a monotone change of y. With `spread`, their square, at a lower weight,
    shows directions that act on y's spread alone.
    """

    def __init__(self, rows: Chunk, labels: bool, spread: bool = True) -> None:
        self._labels, self._spread = labels, spread
        #: For each response: its commonest labels, or its values and their scores.
        self._tables: list[Array] = []
        for response in rows.y.reshape(rows.n_rows, -1).T:
            values, inverse = np.unique(response, return_inverse=True)
            weights = sum_by(inverse, len(values), weights=rows.weights)
            if labels:
                self._tables.append(values[np.argsort(-weights, kind="stable")[:_MOST_LABELS]])
            else:
                ranks = np.clip((np.cumsum(weights) - weights / 2) / weights.sum(), 1e-6, 1 - 1e-6)
                self._tables.append(np.stack([values, ndtri(ranks)]))

    def __call__(self, y: Array) -> Array:
        columns = []
        for response, table in zip(y.reshape(len(y), -1).T, self._tables):
            if self._labels:
                columns += [response == label for label in table]
            else:
                scores = np.interp(response, table[0], table[1])
                columns += [scores, *[scores**2 / 4] * self._spread]
        return np.array(columns, dtype=float).T
