"""The account of a reading: the rows left out, and values that may stand for missing ones."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from ..core.arrays import Array
from ..errors import DataError, option
from ..tables import listing
from .readers.table import NoRows
from .totals import ColumnTotals

_PLACEHOLDERS = (-9999.0, -999.0, -99.0)
# Other values count as near a placeholder if they are below this share of it.
_NEAR = 0.75


@dataclass
class Audit:
    """What reading found."""

    rows_read: int = 0
    rows_left_out: int = 0
    totals_rows: int = 0
    #: Missing cells, by column.
    missing: Counter[str] = field(default_factory=Counter)
    #: By column and placeholder: how often it stands there, and how many other values lie near it.
    placeholders: Counter[tuple[str, float]] = field(default_factory=Counter)
    near: Counter[tuple[str, float]] = field(default_factory=Counter)
    #: From workers: the number of its file, and the foot of each part that they read.
    feet: list[tuple[int, ColumnTotals]] = field(default_factory=list, repr=False, compare=False)

    def __add__(self, other: "Audit") -> "Audit":
        return Audit(*(own + getattr(other, name) for name, own in vars(self).items()))

    def refuse_placeholders(self) -> None:
        found = [
            (column, value, count)
            for (column, value), count in self.placeholders.items()
            if count > max(self.near[column, value], 1 if value == -99 else 0)
        ]
        if found:
            column, value, count = max(found, key=lambda entry: entry[2])
            others = listing(dict.fromkeys(entry[0] for entry in found if entry[0] != column), 8)
            marks = sorted({int(entry[1]) for entry in found})
            raise DataError(
                f"Column {column!r} holds {value:g} in {count:,} row{'s' * (count > 1)}, far outside its other values"
                f"{f' (so do {others})' * bool(others)}. If that marks a missing value, "
                f"pass {option('missing', marks if len(marks) > 1 else marks[0])}; "
                f"if it is real, pass {option('missing', 'none')}."
            )

    def refuse_empty(self) -> None:
        if not self.rows_read:
            raise NoRows()
        if self.rows_left_out == self.rows_read:
            worst = ", ".join(f"{name!r} in {count:,}" for name, count in self.missing.most_common(3))
            raise DataError(
                f"All {self.rows_read:,} rows have a missing value ({worst}). "
                f"Leave such columns out with {option('exclude')}."
            )


def count_placeholders(values: Array, names: list[str], audit: Audit) -> None:
    threshold = _NEAR * _PLACEHOLDERS[-1]
    if values.min(initial=0) >= threshold:
        return
    rows, columns = np.nonzero(values < threshold)
    low = values[rows, columns]
    ordinary = ~np.isin(low, _PLACEHOLDERS)
    for mark in _PLACEHOLDERS:
        for counter, chosen in (
            (audit.placeholders, low == mark),
            (audit.near, ordinary & (low < _NEAR * mark)),
        ):
            counts = np.bincount(columns[chosen])
            counter.update(
                {(names[column], mark): int(counts[column]) for column in np.flatnonzero(counts).tolist()}
            )
