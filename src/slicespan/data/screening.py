"""Turn a file's batches into complete rows, and keep account of what was left out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.chunk import Chunk, add
from ..errors import DataError, option
from .audit import Audit, count_placeholders
from .labels import label_codes
from .readers.cells import to_labels
from .readers.table import Table, reading
from .selection import Selection
from .totals import ColumnTotals


@dataclass
class MissingValues:
    """What marks a missing value besides an empty cell and the usual words."""

    numbers: list[float]
    words: list[str]
    #: Whether to stop at −9999 and the like. The value "none" turns this off.
    suspicious: bool
    #: All the marks, as text.
    given: tuple[str, ...] = ()

    def as_text(self) -> list[str]:
        return [*self.words, *(text for number in self.numbers for text in (f"{number:.15g}", repr(number)))]

    @classmethod
    def of(cls, given: Any) -> "MissingValues":
        result = cls([], [], True)
        for value in [] if given is None else np.atleast_1d(np.array(given, dtype=object)):
            result.given += (str(value),)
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
    #: What the table's rows add up to so far.
    foot: ColumnTotals


def screen(
    table: Table,
    selection: Selection,
    missing: MissingValues,
    audit: Audit,
    start: int,
    carried: Sequence[str] = (),
    foot: ColumnTotals | None = None,
) -> Iterator[Screened]:
    """Yield a table's batches, with rows numbered from `start`, and add what is found to `audit`.

    Where the table is the last part of a file, `foot` is that of the parts before it.
    """
    roles = [*selection.targets, *selection.extras.values()]
    labelled = [name for name in roles if name in selection.labelled]
    numeric = [*selection.predictors, *(name for name in roles if name not in selection.labelled)]
    own = [*table.resolve(selection.predictors), *table.resolve(numeric[len(selection.predictors) :])]
    table.missing_words = missing.words
    names, position = [*numeric, *labelled], table.first_row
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
                count_placeholders(values, names, audit)
            foot = add(foot, ColumnTotals(len(values), sums[: len(numeric)], values[:, : len(numeric)]))
            may_be_last = table.n_rows is None or position + len(values) == table.first_row + table.n_rows
            if selection.predictors and may_be_last:
                kept = len(values) - foot.n_totals_rows(batch.n_suspect)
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
            yield Screened(rows, complete, extra, foot)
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
                f"Correct it, or leave such rows out with {option('missing', str(values[row, column]))}."
            )
        gaps = np.isnan(values)
        return np.ones(len(values)) @ np.where(gaps, 0, values), gaps


def _chunk(values: Array, names: list[str], selection: Selection, start: int) -> Chunk:
    p = len(selection.predictors)
    roles = dict(zip(names[p:], values[:, p:].T))
    y = np.column_stack([roles[name] for name in selection.targets]) if selection.targets else None
    extras: dict[str, Any] = {role: roles[name].copy() for role, name in selection.extras.items()}
    if "w" in extras and (extras["w"] < 0).any():
        raise DataError(f"The weights in column {selection.extras['w']!r} must not be negative.")
    return Chunk(values[:, :p], y[:, 0] if y is not None and y.shape[1] == 1 else y, start=start, **extras)
