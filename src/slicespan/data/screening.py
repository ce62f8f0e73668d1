"""Turn a file's batches into the rows to learn from, and keep account of what was left out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.chunk import Chunk, add
from ..errors import DataError, option
from ..model.expressions import with_derived
from ..model.factors import refuse_too_many
from .audit import Audit
from .labels import coded, counted
from .readers.table import JOINED, Batch, Table, reading
from .selection import Selection
from .totals import ColumnTotals, Subtotals

# "None" and "-" are common classes, so only the plainest marks make a label missing.
_MISSING_LABELS = ("", "NA", "N/A", "#N/A", "NaN", "nan", "NULL")


@dataclass
class MissingValues:
    """What marks a missing value besides an empty cell and the usual words."""

    given: tuple[str, ...]

    @classmethod
    def of(cls, given: Any) -> "MissingValues":
        return cls(() if given is None else tuple(map(str, np.atleast_1d(np.array(given, dtype=object)))))

    @cached_property
    def words(self) -> list[str]:
        return [mark for mark in self.given if not _is_number(mark)]

    @cached_property
    def numbers(self) -> list[float]:
        """The numeric marks, also as a 32-bit column would have stored them."""
        marks = [float(mark) for mark in self.given if _is_number(mark)]
        with np.errstate(over="ignore"):
            return [*marks, *np.array(marks, np.float32).tolist()]

    @property
    def suspicious(self) -> bool:
        """Whether to stop at placeholders. The mark "none" turns this off."""
        return "none" not in map(str.lower, self.given)

    @property
    def labels(self) -> set[str]:
        spellings = (text for number in self.numbers for text in (f"{number:.15g}", repr(number)))
        return {*_MISSING_LABELS, *self.words, *spellings} - {"none"}

    def blanked(self, values: Array) -> Array:
        return np.where(np.isin(values, self.numbers), np.nan, values) if self.numbers else values


def _is_number(mark: str) -> bool:
    try:
        float(mark)
    except ValueError:
        return False
    return True


class Screened(NamedTuple):
    #: The rows that are kept: those that are selected and complete.
    rows: Chunk
    #: Which rows of the batch those are; None where all are.
    kept: Array | None
    #: The carried columns, with every row.
    carried: list[Any]
    #: What the table's rows add up to so far.
    totals: ColumnTotals


def screen(
    table: Table,
    selection: Selection,
    audit: Audit,
    start: int,
    carried: Sequence[str] = (),
    totals: ColumnTotals | None = None,
) -> Iterator[Screened]:
    """Yield a table's batches, with rows numbered from `start`, and add what is found to `audit`.

    Where the table is the last part of a file, `totals` are those of the parts before it.
    """
    missing, (numeric, labelled) = MissingValues(selection.roles.missing), selection.columns_to_read()
    # A cube matches the predictors to its bands as one set.
    n_first = len(set(numeric) & set(selection.predictors))
    own = [*table.resolve(numeric[:n_first]), *table.resolve(numeric[n_first:])]
    table.missing_words, position, subtotals = missing.words, table.first_row, Subtotals()
    screener = _Screener(selection, missing, audit, numeric, labelled, table, table.scaling(own))
    with reading(table.path):
        for batch in table.batches(own, [*table.resolve(labelled), *carried]):
            if not (n_rows := len(batch.numbers)):
                continue
            batch = batch._replace(numbers=missing.blanked(batch.numbers))
            sums, is_clean = _column_sums(batch.numbers)
            totals = add(totals, ColumnTotals(n_rows, sums, batch.numbers))
            if not selection.responses_only:
                may_be_last = table.n_rows is None or position + n_rows == table.first_row + table.n_rows
                n_data = n_rows - (totals.n_totals_rows(batch.n_suspect) if may_be_last else 0)
                inner = subtotals.find(batch.numbers[:n_data]) if table.n_rows is None else []
                if inner or n_data < n_rows:
                    batch = batch.take(np.delete(np.arange(n_data), inner))
                    audit.totals_rows += n_rows - len(batch.numbers)
            rows, kept = screener.rows_of(batch, is_clean, position)
            yield Screened(
                rows._replace(start=start + position), kept, batch.carried[len(labelled) :], totals
            )
            position += n_rows
        table.refuse_if_changed()
    if subtotals.opens_with_total():
        raise DataError(f"{table.label}: row 1 holds the totals of the rows below it. Delete it.")
    audit.totals_rows += table.totals_rows


def _column_sums(values: Array) -> tuple[Array, bool]:
    """Return each column's sum, and whether every cell is finite. A clean batch costs one product."""
    with np.errstate(invalid="ignore", over="ignore"):
        sums = np.ones(len(values)) @ values
        if np.isfinite(sums).all():
            return sums, True
        return np.ones(len(values)) @ np.where(np.isfinite(values), values, 0), False


@dataclass
class _Screener:
    selection: Selection
    missing: MissingValues
    audit: Audit
    #: The columns that are read as numbers, and as labels.
    numeric: list[str]
    labelled: list[str]
    table: Table
    #: The gains and offsets that turn stored numbers into values.
    scaling: tuple[Array, Array] | None

    def rows_of(self, batch: Batch, is_clean: bool, rows_before: int) -> tuple[Chunk, Array | None]:
        selection, audit, stored = self.selection, self.audit, batch.numbers
        roles, n, used = selection.roles, len(stored), selection.used
        values = (
            stored
            if self.scaling is None
            else self.missing.blanked(stored * self.scaling[0] + self.scaling[1])
        )
        columns, names = dict(zip(self.numeric, values.T)), dict[str, dict[float, str]]()
        for name, cells in zip(self.labelled, batch.carried):
            columns[name], names[name] = coded(cells, self.missing.labels)
        with_derived(columns, roles.derived, n)
        selected = None if roles.where is None else np.abs(roles.where.evaluate(columns, n)) > 0
        self._inspect(stored, selected, is_clean, rows_before)
        kept = selected if selection.filters else None
        audit.rows_read += n
        audit.rows_filtered += 0 if kept is None else n - int(kept.sum())
        if batch.partners is not None:
            audit.rows_unmatched += int(np.sum(batch.partners.positions < 0))
            audit.matched = audit.matched + batch.partners.matched()
        plain = set(self.numeric) if is_clean else ()
        gaps = {
            name: own for name in used if name not in plain and (own := ~np.isfinite(columns[name])).any()
        }
        kept = self._without_gaps(gaps, kept, n) if gaps else kept
        table = values.T if used == self.numeric[: len(used)] else [columns[name] for name in used]
        rows = self._chunk(_stacked(table, len(used), kept, n))
        for position, name in selection.tallied().items():
            codes = rows.y if position < 0 else rows.X[:, position]
            counts = counted(codes, names.get(name, {}), keep_gaps=True)
            audit.labels.update({(name, label): count for label, count in counts.items()})
            if selection.filters:
                refuse_too_many(f"Column {name!r}", audit.labels_of(name), finished=False)
        return rows, kept

    def _inspect(self, stored: Array, selected: Array | None, is_clean: bool, rows_before: int) -> None:
        """Refuse infinity and look for placeholders, in the rows that the filter selects."""
        if (
            not is_clean
            and (infinite := np.isinf(stored) & (True if selected is None else selected[:, None])).any()
        ):
            row, column = np.argwhere(infinite)[0]
            name = self.numeric[column]
            whose = f" of its partner {JOINED}" * (self.table.kinds.get(name) == JOINED)
            raise DataError(
                f"{self.table.label}: row {rows_before + row + 1}, column {name!r}{whose} holds infinity. "
                f"Correct it, or leave such rows out with {option('missing', str(stored[row, column]))}."
            )
        if self.missing.suspicious and not self.selection.responses_only:
            self.audit.placeholders.take(stored, self.numeric, selected)

    def _without_gaps(self, gaps: dict[str, Array], selected: Array | None, n: int) -> Array:
        selection, selected = self.selection, np.ones(n, dtype=bool) if selected is None else selected
        fillable = set(selection.predictors) & gaps.keys() if selection.roles.fill else set()
        incomplete = np.any(
            [np.zeros(n, dtype=bool), *(own for name, own in gaps.items() if name not in fillable)], axis=0
        )
        if fillable and len(fillable) == len(selection.predictors) and not selection.responses_only:
            # A row with no predictor at all, such as a pixel outside the scene, has nothing to fill from.
            incomplete |= np.all([gaps[name] for name in fillable], axis=0)
        kept, left_out = selected & ~incomplete, selected & incomplete
        self.audit.rows_left_out += int(left_out.sum())
        self.audit.missing += Counter({name: int(np.sum(own & left_out)) for name, own in gaps.items()})
        self.audit.filled += Counter(
            {name: int(np.sum(gaps[name] & kept)) for name in gaps if name in fillable}
        )
        return kept

    def _chunk(self, table: Array) -> Chunk:
        roles, p = self.selection.roles, len(self.selection.predictors)
        others = dict(zip(self.selection.used[p:], table[p:]))
        y = np.column_stack([others[name] for name in roles.targets]) if roles.targets else None
        weights, levels, groups = (
            others[name].copy() if name else None for name in (roles.weights, roles.covariate, roles.groups)
        )
        if weights is not None and np.any(weights < 0):
            raise DataError(f"The weights in column {roles.weights!r} must not be negative.")
        return Chunk(
            table[:p].T, y[:, 0] if y is not None and y.shape[1] == 1 else y, weights, levels, groups
        )


def _stacked(columns: Any, count: int, kept: Array | None, n: int) -> Array:
    """Return the kept rows of some columns, a column to a row, with at most one copy."""
    if kept is None:
        return np.asarray(columns[:count]).reshape(count, n)
    positions = np.flatnonzero(kept)
    table = np.empty((count, len(positions)))
    for column, out in zip(columns, table):
        column.take(positions, out=out, mode="clip")
    return table
