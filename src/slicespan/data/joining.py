"""Take the response from a second file: a table by a key, or a cube by position."""

from collections.abc import Iterator, Sequence
from copy import copy
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..core.arrays import Array
from ..errors import DataError, OptionError, option
from ..model.design import Roles
from ..model.expressions import sources_of
from .labels import coded, counted
from .readers.envi import Cube
from .readers.table import JOINED, Batch, Partners, Table, reading
from .screening import MissingValues


def joined(tables: list[Table], others: list[Table], roles: Roles, targets: Sequence[str]) -> list[Table]:
    if len(others) > 1:
        raise OptionError(f"{option('target_file')} must be one file.")
    other = others[0]
    wanted = [own for name in sources_of(targets, roles.derived) if (own := other.find(name))]
    if not wanted:
        other.resolve(targets[-1:])
    if roles.key is not None:
        lookup = _Lookup(other, roles.key, MissingValues(roles.missing))
        return [_Joined(table, lookup, roles.key, wanted) for table in tables]
    if len(tables) > 1 or not isinstance(tables[0], Cube) or not isinstance(other, Cube):
        raise OptionError(
            f"Name the column that both files share with {option('on')}. Only two cubes join by position."
        )
    tables[0].join(other, wanted)
    return tables


class _Lookup:
    """The second table, in memory, and the order of its keys."""

    def __init__(self, table: Table, key: str, missing: MissingValues) -> None:
        self.table, self._missing, self._read = table, missing.labels, dict[tuple[object, ...], Batch]()
        table.missing_words, (self.key,) = missing.words, table.resolve([key])
        codes, names = coded(self.columns([], [self.key]).carried[0], self._missing)
        self._order = np.argsort(codes)[: np.count_nonzero(~np.isnan(codes))]
        self._codes = codes[self._order]
        if len(twice := np.flatnonzero(np.diff(self._codes) == 0)):
            (label,) = counted(self._codes[twice[:1]], names)
            raise DataError(
                f"{table.label}: the key {label!r} stands in more than one row of column "
                f"{self.key!r}. Keep one row for each, or average them."
            )
        if not len(self._codes):
            raise DataError(f"{table.label} has no row with a key in column {self.key!r}.")

    def columns(self, numeric: Sequence[str], carried: Sequence[str]) -> Batch:
        if (asked := (*numeric, None, *carried)) not in self._read:
            with reading(self.table.path):
                batches = list(self.table.batches(numeric, [*carried, self.key]))
            if not batches:
                raise DataError(f"{self.table.label} has no rows of data below its header.")
            cells = [pa.concat_arrays(parts) for parts in zip(*(batch.carried for batch in batches))]
            self._read[asked] = Batch(np.vstack([batch.numbers for batch in batches]), cells)
        return self._read[asked]

    def partners(self, keys: pa.Array) -> tuple[Partners, Array]:
        """Return the place of each key among the sorted ones, and its row in the table."""
        codes = coded(keys, self._missing)[0]
        nearest = np.minimum(np.searchsorted(self._codes, codes), len(self._codes) - 1)
        return Partners(np.where(self._codes[nearest] == codes, nearest, -1), len(self._codes)), self._order[
            nearest
        ]


class _Joined(Table):
    """A table with another's columns beside its own. Those are predictors only where they are named."""

    def __init__(self, table: Table, lookup: _Lookup, key: str, targets: Sequence[str]) -> None:
        self._lookup, (self._key,) = lookup, table.resolve([key])
        self._theirs = {name for name in lookup.table.kinds if name in targets or not table.find(name)} - {
            lookup.key
        }
        self.kinds = table.kinds | {name: JOINED for name in lookup.table.kinds if name in self._theirs}
        self.wrap(table)

    def wrap(self, table: Table) -> "_Joined":
        self._table, self.path, self.n_rows, self.first_row = table, table.path, table.n_rows, table.first_row
        return self

    def parts(self) -> list[Table]:
        return [copy(self).wrap(part) for part in self._table.parts()]

    def files(self) -> list[Path]:
        return [*self._table.files(), *self._lookup.table.files()]

    @property
    def can_reopen(self) -> bool:
        return self._table.can_reopen

    def holds_text(self, name: str) -> bool:
        return (self._lookup.table if name in self._theirs else self._table).holds_text(name)

    def scaling(self, names: Sequence[str]) -> tuple[Array, Array] | None:
        own = np.array([name not in self._theirs for name in names], dtype=bool)
        if (found := self._table.scaling([name for name in names if name not in self._theirs])) is None:
            return None
        gains, offsets = np.ones(len(names)), np.zeros(len(names))
        gains[own], offsets[own] = found
        return gains, offsets

    def refuse_if_changed(self) -> None:
        self._table.refuse_if_changed()

    def batches(self, numeric: Sequence[str], carried: Sequence[str]) -> Iterator[Batch]:
        joined = np.array([name in self._theirs for name in numeric], dtype=bool)
        own_numeric, own_carried = (
            [name for name in names if name not in self._theirs] for names in (numeric, carried)
        )
        their_numeric, their_carried = (
            [name for name in names if name in self._theirs] for names in (numeric, carried)
        )
        theirs, self._table.missing_words = (
            self._lookup.columns(their_numeric, their_carried),
            self.missing_words,
        )
        for batch in self._table.batches(own_numeric, [*own_carried, self._key]):
            partners, rows = self._lookup.partners(batch.carried[-1])
            lone, numbers = partners.positions < 0, np.empty((len(rows), len(numeric)), order="F")
            numbers[:, ~joined], numbers[:, joined] = (
                batch.numbers,
                np.where(lone[:, None], np.nan, theirs.numbers[rows]),
            )
            cells = dict(zip(own_carried, batch.carried))
            cells |= {
                name: own.take(pa.array(rows, mask=lone)) for name, own in zip(their_carried, theirs.carried)
            }
            yield Batch(numbers, [cells[name] for name in carried], batch.n_suspect, partners)
        self.totals_rows = self._table.totals_rows
