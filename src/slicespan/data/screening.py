"""Turn a file's batches into complete rows, and keep account of what was left out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.chunk import Chunk, Columns
from ..errors import DataError
from .formats.cells import to_labels
from .formats.table import Table, reading
from .labels import label_codes
from .selection import Selection

_PLACEHOLDERS = (-9999.0, -999.0, -99.0)
# Other values count as near a placeholder if they are below this share of it.
_NEAR = 0.75
_LAST_ROWS = 3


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
            others = len({entry[0] for entry in found}) - 1
            flags = " ".join(f"--missing {value:g}" for value in sorted({entry[1] for entry in found}))
            raise DataError(
                f"Column {column!r} holds {value:g} in {count:,} row{'s' * (count > 1)}, far outside its other values"
                f"{f' (as do {others} more columns)' * bool(others)}. If that marks a missing value, "
                f"pass {flags}; if it is real, pass --missing none."
            )

    def refuse_empty(self) -> None:
        if not self.rows_read:
            raise DataError("There are no rows of data below the header.")
        if self.rows_left_out == self.rows_read:
            worst = ", ".join(f"{name!r} in {count:,}" for name, count in self.missing.most_common(3))
            raise DataError(
                f"All {self.rows_read:,} rows have a missing value ({worst}). Leave such columns out with --exclude."
            )


@dataclass
class MissingValues:
    """What marks a missing value besides an empty cell and the usual words."""

    numbers: list[float]
    words: list[str]
    #: Whether to stop at −9999 and the like. The value "none" turns this off.
    suspicious: bool

    @classmethod
    def of(cls, given: Any) -> "MissingValues":
        result = cls([], [], True)
        for value in [] if given is None else np.atleast_1d(np.array(given, dtype=object)):
            try:
                result.numbers.append(float(value))
            except ValueError:
                result.words.append(value)
                result.suspicious &= value.lower() != "none"
        return result


class Screened(NamedTuple):
    #: The complete rows.
    rows: Chunk
    #: Which rows of the batch those are; None where all are complete.
    complete: Array | None
    #: The carried columns, with every row.
    carried: list[Any]


def screen(
    table: Table,
    selection: Selection,
    missing: MissingValues,
    audit: Audit,
    start: int,
    carried: Sequence[str] = (),
) -> Iterator[Screened]:
    """Yield a table's batches, with rows numbered from `start`, and add what is found to `audit`."""
    roles = [*selection.targets, *selection.extras.values()]
    labelled = [name for name in roles if name in selection.labelled]
    numeric = [*selection.predictors, *(name for name in roles if name not in selection.labelled)]
    own = [*table.resolve(selection.predictors), *table.resolve(numeric[len(selection.predictors) :])]
    table.missing_words = missing.words
    totals, position = np.zeros(len(numeric)), table.first_row
    with reading(table.path):
        for batch in table.batches(own, [*table.resolve(labelled), *carried]):
            values = [_blanked(column, missing.numbers) for column in batch.numbers]
            values += [
                label_codes(to_labels(column, missing.words)) for column in batch.carried[: len(labelled)]
            ]
            extra = batch.carried[len(labelled) :]
            if not (n := len(values[0])):
                continue
            columns = dict(zip([*numeric, *labelled], values))
            gaps, sums = _inspect(columns, audit, missing.suspicious, table, position)
            totals += sums[: len(numeric)]
            kept = (
                _without_totals(values[: len(numeric)], totals, position - table.first_row + n)
                if selection.predictors
                else n
            )
            if kept < n:
                columns = {name: column[:kept] for name, column in columns.items()}
                gaps, extra = (
                    {name: gap[:kept] for name, gap in gaps.items()},
                    [column[:kept] for column in extra],
                )
                audit.totals_rows += 1
            audit.missing += {name: int(gap.sum()) for name, gap in gaps.items()}
            complete = ~np.logical_or.reduce(list(gaps.values())) if gaps else None
            rows = _chunk(columns, selection, kept, start + position)
            rows = rows if complete is None else rows.take(complete)
            audit.rows_read, audit.rows_left_out = (
                audit.rows_read + kept,
                audit.rows_left_out + kept - rows.n_rows,
            )
            position += kept
            yield Screened(rows, complete, extra)
    audit.totals_rows += table.totals_rows


def _blanked(column: Array, marks: list[float]) -> Array:
    # In the column's own precision, so that -99.9 is found among float32 values too.
    return np.where(np.isin(column, np.array(marks, dtype=column.dtype)), np.nan, column) if marks else column


def _inspect(
    columns: dict[str, Array], audit: Audit, suspicious: bool, table: Table, rows_before: int
) -> tuple[dict[str, Array], Array]:
    """Return where each column has gaps, and its sum. Clean columns cost a sum and a minimum."""
    gaps, sums = {}, []
    for name, column in columns.items():
        with np.errstate(invalid="ignore", over="ignore"):
            total = column.sum(dtype=float)
        if not np.isfinite(total):
            if (infinite := np.isinf(column)).any():
                raise DataError(
                    f"{table.label}: row {rows_before + infinite.argmax() + 1}, column {name!r} holds infinity. "
                    f"Correct it, or leave such rows out with --missing {column[infinite.argmax()]:g}."
                )
            gaps[name] = np.isnan(column)
            column = column[~gaps[name]]
            total = column.sum(dtype=float)
        sums.append(total)
        if suspicious and column.min(initial=0) < _NEAR * _PLACEHOLDERS[-1]:
            low = column[column < _NEAR * _PLACEHOLDERS[-1]]
            ordinary = low[~np.isin(low, _PLACEHOLDERS)]
            audit.placeholders += {(name, value): int(np.sum(low == value)) for value in _PLACEHOLDERS}
            audit.near += {(name, value): int(np.sum(ordinary < _NEAR * value)) for value in _PLACEHOLDERS}
    return gaps, np.array(sums)


def _without_totals(columns: list[Array], totals: Array, n_so_far: int) -> int:
    """Return how many rows of a batch come before a closing row that holds the sums of all rows above it."""
    tail = np.array([column[-_LAST_ROWS:] for column in columns], dtype=float).T
    filled = np.flatnonzero(np.isfinite(tail).any(axis=1))
    if len(filled) and n_so_far > 5:
        last = tail[filled[-1]]
        telling = np.isfinite(last) & (last != 0)
        # Sums of rounded cells match only roughly, and a sheet may total only some columns.
        matches = np.abs(totals - 2 * last)[telling] <= 2e-3 * np.abs(last[telling])
        if matches.sum() >= max(2, 0.6 * telling.sum()):
            return len(columns[0]) - len(tail) + int(filled[-1])
    return len(columns[0])


def _chunk(columns: dict[str, Array], selection: Selection, n: int, start: int) -> Chunk:
    X = (
        Columns([columns[name] for name in selection.predictors])
        if selection.predictors
        else np.empty((n, 0))
    )
    responses = [columns[name].astype(float) for name in selection.targets]
    y = None if not responses else responses[0] if len(responses) == 1 else np.column_stack(responses)
    extras = {role: columns[name].astype(float) for role, name in selection.extras.items()}
    if "w" in extras and (extras["w"] < 0).any():
        raise DataError(f"The weights in column {selection.extras['w']!r} must not be negative.")
    return Chunk(X, y, start=start, **extras)
