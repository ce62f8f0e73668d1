"""Recognise, from their numbers, rows that sum up others."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.arrays import Array

_LAST_ROWS, _LOOK_AHEAD, _MOST_CANDIDATES = 12, 512, 50


@dataclass
class ColumnTotals:
    """How many rows have been read, the sum of each column, and the latest batch."""

    n_rows: int
    sums: Array
    batch: Array

    def __add__(self, later: "ColumnTotals") -> "ColumnTotals":
        return ColumnTotals(self.n_rows + later.n_rows, self.sums + later.sums, later.batch)

    def trimmed(self) -> "ColumnTotals":
        """Return it with only the last rows of the batch, which are enough to test one that bears no label."""
        return ColumnTotals(self.n_rows, self.sums, self.batch[-_LAST_ROWS:].copy())

    def n_totals_rows(self, n_suspect: int = 0) -> int:
        """Return how many rows close the batch by summing up those above them.

        The last row is tested for holding their sums. The last `n_suspect`, which bear the label of a
        statistic, may also hold their means.
        """
        values, rows_before = self.batch, self.n_rows - len(self.batch)
        first = max(len(values) - _LAST_ROWS, 0)
        filled = first + np.flatnonzero(np.isfinite(values[first:]).any(axis=1))
        candidates = filled[-max(n_suspect, 1) :].tolist()
        for row in candidates:
            own, above, n_above = values[row], self.sums - np.nansum(values[row:], axis=0), rows_before + row
            matches = _close(above, own)
            if n_suspect and n_above >= 5:
                spread = np.abs(np.nan_to_num(np.diff(values[: row + 1], axis=0))).mean(axis=0) if row else 0
                matches |= (own != 0) & (np.abs(above / n_above - own) <= 0.01 * spread)
            # A sparse row can equal the sum of one or two others by chance.
            if _enough(matches, own) and (
                rows_before or (np.count_nonzero(values[:row, matches], axis=0) >= 5).sum() >= 2
            ):
                return len(values) - candidates[0]
        return 0


class Subtotals:
    """Finds the rows of a sheet that hold the sums of those since the last such row, or of all those above."""

    def __init__(self) -> None:
        #: Sums by column: of the rows since the last subtotal, and of all rows.
        self._sums: Any = 0.0
        self._n_rows = 0
        self._first: Array | None = None
        self._n_found = 0

    def find(self, values: Array) -> list[int]:
        """Return their positions in the next batch."""
        found, start, p = list[int](), 0, values.shape[1]
        if p < 2 or not len(values):
            return found
        if self._first is None:
            self._first, self._sums = values[0].copy(), np.zeros((2, p))
        probes = sorted({0, 1, p // 2, p - 1})
        cells = np.nan_to_num(values[:, probes]).T.copy()
        while start < len(values):
            # Where subtotals are frequent, look only a little way ahead.
            end = min(start + _LOOK_AHEAD, len(values)) if self._n_found else len(values)
            row = self._next(values, cells[:, start:end], probes, start)
            self._sums += np.nansum(values[start : end if row is None else row], axis=0)
            self._n_rows += (end if row is None else row) - start
            start = end if row is None else row + 1
            if row is not None:
                found.append(row)
                self._sums[0], self._n_found = 0, self._n_found + 1
        return found

    def _next(self, values: Array, cells: Array, probes: list[int], start: int) -> int | None:
        before = np.cumsum(cells, axis=1) - cells
        candidates = [
            (row, sums)
            for sums in self._sums[: 1 + bool(self._n_found)]
            for row in np.flatnonzero(_close(before + sums[probes, None], cells).sum(axis=0) >= 2).tolist()
        ]
        for row, sums in sorted(candidates, key=lambda candidate: candidate[0])[:_MOST_CANDIDATES]:
            own, recent = (
                values[start + row],
                np.abs(np.nan_to_num(values[max(start + row - 50, 0) : start + row])),
            )
            matches = _close(sums + np.nansum(values[start : start + row], axis=0), own)
            # Small whole numbers can equal a sum by chance. Once a table has shown one subtotal, chance is no concern.
            stands_out = np.sum(matches & (np.abs(own) > recent.max(axis=0, initial=0))) >= 2
            evidence = np.minimum(np.count_nonzero(recent[:, matches], axis=0), 5).sum() + 5 * np.sum(
                matches & (own % 1 > 0)
            )
            if _enough(matches, own) and (
                self._n_found or (len(recent) > 1 and stands_out and evidence >= 10)
            ):
                return start + row
        return None

    def opens_with_total(self) -> bool:
        """Say, once all rows have been seen, whether the first holds the sums of the others."""
        if self._first is None or self._n_rows < 10:
            return False
        return _enough(_close(self._sums[1] - np.nan_to_num(self._first), self._first), self._first, least=3)


def _close(sums: Array, cells: Array) -> Array:
    """Sums of rounded cells match only roughly."""
    return (cells != 0) & (np.abs(sums - cells) <= 2e-3 * np.abs(cells))


def _enough(matches: Array, row: Array, least: int = 2) -> bool:
    """A sheet may total only some columns."""
    return bool(matches.sum() >= max(least, 0.6 * np.sum(np.isfinite(row) & (row != 0))))
