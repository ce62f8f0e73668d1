"""Recognise, from their numbers, closing rows that sum up a table."""

import numpy as np

from ..core.arrays import Array

_LAST_ROWS = 12


def _rows_before_totals(values: Array, totals: Array, rows_before: int, n_suspect: int) -> int:
    """Return how many rows of a batch come before closing rows that sum up those above them.

    The last row is tested for holding their sums. Rows with a statistic's label may also hold their means.
    """
    first = max(len(values) - _LAST_ROWS, 0)
    filled = first + np.flatnonzero(np.isfinite(values[first:]).any(axis=1))
    candidates = filled[-max(n_suspect, 1) :].tolist()
    for row in candidates:
        own, above, n_above = values[row], totals - np.nansum(values[row:], axis=0), rows_before + row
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
            return candidates[0]
    return len(values)
