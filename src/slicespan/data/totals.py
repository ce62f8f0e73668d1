"""Recognise, from their numbers, closing rows that sum up a table."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array

_LAST_ROWS = 12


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
            telling = np.isfinite(own) & (own != 0)
            # Sums of rounded cells match only roughly, and a sheet may total only some columns.
            needed = max(2, 0.6 * telling.sum())
            matches = telling & (np.abs(above - own) <= 2e-3 * np.abs(own))
            if n_suspect and n_above >= 5:
                spread = np.abs(np.nan_to_num(np.diff(values[: row + 1], axis=0))).mean(axis=0) if row else 0
                matches |= telling & (np.abs(above / n_above - own) <= 0.01 * spread)
            # A sparse row can equal the sum of one or two others by chance.
            if matches.sum() >= needed and (
                rows_before or (np.count_nonzero(values[:row, matches], axis=0) >= 5).sum() >= 2
            ):
                return len(values) - candidates[0]
        return 0
