"""What is to be predicted, on which folds, and how a prediction is scored."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.chunk import Chunk
from ..core.folds import default_folds

# From this many independent rows on, one part of them is held out and not each in turn.
_SINGLE_SPLIT_ROWS, _SINGLE_SPLIT_PARTS, _FEWEST_GROUPS = 3000, 4, 200
Pair = tuple[Array, Array]


def fold_positions(rows: Chunk, cv: Any, single: bool = True) -> list[Pair]:
    """Return the training and the held-out positions of each fold."""
    if not isinstance(cv, int):
        pairs = cv.split(rows.X, rows.y, rows.group) if hasattr(cv, "split") else cv
        return [(np.asarray(train), np.asarray(test)) for train, test in pairs]
    single = (
        single
        and rows.n_rows >= _SINGLE_SPLIT_ROWS
        and (rows.group is None or len(np.unique(rows.group)) >= _FEWEST_GROUPS)
    )
    tests = default_folds(rows, _SINGLE_SPLIT_PARTS)[:1] if single else default_folds(rows, cv)
    return [(np.delete(np.arange(rows.n_rows), test), test) for test in tests]


@dataclass(frozen=True)
class Task:
    #: Their y has one standardised column, or an indicator for each class. Their weights average one.
    rows: Chunk
    folds: list[Pair]
    #: Whether a row may be predicted from all the others, where that is cheap.
    leaves_one_out: bool

    @property
    def classifies(self) -> bool:
        return self.rows.y.shape[1] > 1

    @cached_property
    def tested(self) -> Array:
        return np.concatenate([test for _, test in self.folds])

    @cached_property
    def held_out(self) -> Chunk:
        return self.rows._replace(X=self.rows.X[:, :0]).take(self.tested)

    def losses(self, predicted: Array) -> Array:
        """Return each held-out row's squared error or log loss. Any further axes come first."""
        y = self.held_out.y
        return (
            -np.log(np.sum(predicted * y, axis=-1) + 1e-6)
            if self.classifies
            else (predicted[..., 0] - y[:, 0]) ** 2
        )

    def loss(self, predicted: Array) -> Array:
        return self.losses(predicted) @ self.held_out.w / self.held_out.w.sum()
