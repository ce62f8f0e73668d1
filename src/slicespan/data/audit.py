"""The account of a reading."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import DataError, option
from ..model.provenance import Provenance
from .placeholders import Placeholders
from .readers.table import NoRows
from .totals import ColumnTotals


@dataclass
class Audit:
    """What reading found."""

    rows_read: int = 0
    #: The rows with a missing value, among those that the filter selected.
    rows_left_out: int = 0
    rows_filtered: int = 0
    totals_rows: int = 0
    #: With a target file: the rows whose key it lacks, and which of its own rows were matched.
    rows_unmatched: int = 0
    matched: Any = False
    #: By column: the missing cells that left a row out, and those that were filled.
    missing: Counter[str] = field(default_factory=Counter)
    filled: Counter[str] = field(default_factory=Counter)
    #: By column and label, in the rows that were kept.
    labels: Counter[tuple[str, str]] = field(default_factory=Counter, repr=False)
    placeholders: Placeholders = field(default_factory=Placeholders, repr=False)
    #: From workers: the number of its file, and the totals of each part that they read.
    part_totals: list[tuple[int, ColumnTotals]] = field(default_factory=list, repr=False, compare=False)

    def __add__(self, other: "Audit") -> "Audit":
        return Audit(*(own + getattr(other, name) for name, own in vars(self).items()))

    @property
    def rows_kept(self) -> int:
        return self.rows_read - self.rows_filtered - self.rows_left_out

    def labels_of(self, column: str) -> Counter[str]:
        return Counter({label: count for (own, label), count in self.labels.items() if own == column})

    def provenance(self, unused: dict[str, str]) -> Provenance:
        keys_unmatched = int(np.sum(self.matched == 0)) if np.ndim(self.matched) else 0
        counts = self.rows_read, self.rows_left_out, self.rows_filtered, self.totals_rows, self.rows_unmatched
        return Provenance(
            *counts, keys_unmatched, dict(self.missing.most_common()), dict(self.filled.most_common()), unused
        )

    def refuse_empty(self) -> None:
        if not self.rows_read:
            raise NoRows()
        if self.rows_unmatched == self.rows_read:
            raise DataError(
                f"None of the {self.rows_read:,} rows has its key in the target file. Check how both spell it."
            )
        if self.rows_filtered == self.rows_read:
            raise DataError(f"{option('where')} selects none of the {self.rows_read:,} rows.")
        if not self.rows_kept:
            worst = ", ".join(f"{name!r} in {count:,}" for name, count in self.missing.most_common(3))
            raise DataError(
                f"All {self.rows_left_out:,} rows have a missing value ({worst}). "
                f"Where that is a predictor, leave it out with {option('exclude')}, or pass {option('fill')}."
            )
