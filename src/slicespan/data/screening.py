"""Turn a file's batches into complete rows, and keep account of what was left out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.chunk import Chunk
from ..errors import DataError
from .formats.cells import to_labels
from .formats.table import Table, listing, reading
from .labels import label_codes
from .selection import Selection

_PLACEHOLDERS = (-9999.0, -999.0, -99.0)
# Other values count as near a placeholder if they are below this share of it.
_NEAR = 0.75
_LAST_ROWS = 12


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
            others = listing(dict.fromkeys(entry[0] for entry in found if entry[0] != column), 8)
            flags = " ".join(f"--missing {value:g}" for value in sorted({entry[1] for entry in found}))
            raise DataError(
                f"Column {column!r} holds {value:g} in {count:,} row{'s' * (count > 1)}, far outside its other values"
                f"{f' (so do {others})' * bool(others)}. If that marks a missing value, "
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

    def as_text(self) -> list[str]:
        return [*self.words, *(text for number in self.numbers for text in (f"{number:.15g}", repr(number)))]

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
    names, totals, position = [*numeric, *labelled], np.zeros(len(numeric)), table.first_row
    with reading(table.path):
        for batch in table.batches(own, [*table.resolve(labelled), *carried]):
            values, extra = _blanked(batch.numbers, missing.numbers), batch.carried[len(labelled) :]
            if labelled:
                codes = [
                    label_codes(to_labels(column, missing.as_text()))
                    for column in batch.carried[: len(labelled)]
                ]
                values = np.column_stack([values if numeric else np.empty((len(codes[0]), 0)), *codes])
            if not len(values):
                continue
            sums, gaps = _inspect(values, names, table.label, position)
            if missing.suspicious:
                _count_placeholders(values, names, audit)
            totals += sums[: len(numeric)]
            may_be_last = table.n_rows is None or position + len(values) == table.first_row + table.n_rows
            if selection.predictors and may_be_last:
                kept = _rows_before_totals(
                    values[:, : len(numeric)], totals, position - table.first_row, batch.n_suspect
                )
                audit.totals_rows += len(values) - kept
                values, extra = values[:kept], [column[:kept] for column in extra]
            rows, complete = _chunk(values, names, selection, start + position), None
            if gaps is not None:
                audit.missing += Counter(dict(zip(names, gaps[: len(values)].sum(axis=0).tolist())))
                complete = gaps[: len(values)].sum(axis=1) == 0
                rows = rows.take(complete)
            audit.rows_read += len(values)
            audit.rows_left_out += len(values) - rows.n_rows
            position += len(values)
            yield Screened(rows, complete, extra)
    audit.totals_rows += table.totals_rows


def _blanked(values: Array, marks: list[float]) -> Array:
    if not marks:
        return values
    with np.errstate(over="ignore"):
        # Also as a float32 column would have stored them.
        return np.where(np.isin(values, [*marks, *np.array(marks, np.float32).tolist()]), np.nan, values)


def _inspect(values: Array, names: list[str], label: str, rows_before: int) -> tuple[Array, Array | None]:
    """Return each column's sum, and which cells are missing if any is. A clean batch costs one product."""
    with np.errstate(invalid="ignore", over="ignore"):
        sums = np.ones(len(values)) @ values
        if np.isfinite(sums).all():
            return sums, None
        if (infinite := np.isinf(values)).any():
            row, column = np.argwhere(infinite)[0]
            raise DataError(
                f"{label}: row {rows_before + row + 1}, column {names[column]!r} holds infinity. "
                f"Correct it, or leave such rows out with --missing {values[row, column]:g}."
            )
        gaps = np.isnan(values)
        return np.ones(len(values)) @ np.where(gaps, 0, values), gaps


def _count_placeholders(values: Array, names: list[str], audit: Audit) -> None:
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


def _chunk(values: Array, names: list[str], selection: Selection, start: int) -> Chunk:
    p = len(selection.predictors)
    roles = dict(zip(names[p:], values[:, p:].T))
    y = np.column_stack([roles[name] for name in selection.targets]) if selection.targets else None
    extras: dict[str, Any] = {role: roles[name].copy() for role, name in selection.extras.items()}
    if "w" in extras and (extras["w"] < 0).any():
        raise DataError(f"The weights in column {selection.extras['w']!r} must not be negative.")
    return Chunk(values[:, :p], y[:, 0] if y is not None and y.shape[1] == 1 else y, start=start, **extras)
