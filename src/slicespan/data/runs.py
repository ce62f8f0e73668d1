"""Runs of consecutive rows as groups."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..core.arrays import Array, placed_like
from ..core.chunk import Chunk
from .source import Derived, Source


def in_runs(source: Source) -> Callable[[int], Source]:
    """Return a function that cuts the source into so many runs of equal length, with their numbers as groups."""
    # Row numbers leave gaps between files, and where rows were left out.
    starts, lengths = np.array(sorted(source.reduce(_span))).T
    offsets = np.cumsum(lengths) - lengths - starts
    return lambda count: _Numbered(source, partial(_with_runs, starts, offsets, count, lengths.sum()))


class _Numbered(Derived):
    """Samples must be taken from its own passes, since those of the parent have lost their row numbers."""

    def __init__(self, parent: Source, number: Callable[[Chunk], Chunk]) -> None:
        super().__init__(parent)
        self._mapped = parent.map(number)

    def reduce(self, function: Callable[[Chunk], Any]) -> Any:
        return self._mapped.reduce(function)

    def responses(self) -> Source:
        return self._parent.responses()

    sample, draw = Source.sample, Source.draw


def _span(rows: Chunk) -> list[tuple[int, int]]:
    return [(rows.start, rows.n_rows)]


def _with_runs(starts: Array, offsets: Array, count: int, n_rows: int, rows: Chunk) -> Chunk:
    numbers = rows.start + np.arange(rows.n_rows)
    positions = numbers + offsets[np.maximum(np.searchsorted(starts, numbers, side="right") - 1, 0)]
    runs = np.minimum(positions * count // n_rows, count - 1)
    return rows._replace(
        group=placed_like(runs.astype(float), rows.y), position=placed_like(positions, rows.y)
    )
