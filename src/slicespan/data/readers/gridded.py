"""Formats in which any run of rows can be read by its position."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...core.arrays import Array
from .kinds import kind_of_numbers
from .table import NUMBER, Batch, Table, batch_rows, distinct_names

_BATCHES_PER_PART = 4


class GriddedTable(Table):
    n_rows: int

    @abstractmethod
    def read(self, names: Sequence[str], first: int, last: int) -> list[Array]:
        """Return copies of some rows, masked where values are missing.

        The file is mapped anew for each call, so that pages already read leave the process's memory.
        """

    def _step(self) -> int:
        # Opening the file anew for each batch costs enough to want larger ones.
        return 4 * batch_rows(len(self.kinds))

    def classify(self, names: Sequence[str]) -> None:
        self.kinds = dict.fromkeys(names, NUMBER)
        for name, head in zip(names, self.read(names, 0, min(self.n_rows, 1000))):
            if head.dtype.kind in "iuf":
                self.kinds[name] = kind_of_numbers(name, np.ma.compressed(head))
            elif head.dtype.kind != "b":
                self.kinds[name] = {"U": "text", "S": "text", "M": "date"}.get(head.dtype.kind, "not numbers")

    def parts(self) -> list[Table]:
        parts: list[Table] = []
        size = self._step() * _BATCHES_PER_PART
        for first in range(0, self.n_rows, size):
            part = copy(self)
            part.first_row, part.n_rows = first, min(size, self.n_rows - first)
            parts.append(part)
        return parts

    def batches(self, numeric: Sequence[str], carried: Sequence[str]) -> Iterator[Batch]:
        end = self.first_row + self.n_rows
        for first in range(self.first_row, end, self._step()):
            last = min(first + self._step(), end)
            columns = self.read(carried, first, last) if carried else []
            yield Batch(self.read_matrix(numeric, first, last), list(map(_arrow, columns)))

    def read_matrix(self, names: Sequence[str], first: int, last: int) -> Array:
        columns = [
            np.ma.filled(column.astype(float, copy=False), np.nan) for column in self.read(names, first, last)
        ]
        return np.stack(columns).T if columns else np.empty((last - first, 0))


def _arrow(column: Array) -> pa.Array:
    values = np.ma.getdata(column)
    if values.dtype.kind in "SOcV":
        values = np.array(
            [cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell) for cell in values]
        )
    return pa.array(values.astype(values.dtype.newbyteorder("=")), mask=np.ma.getmaskarray(column))


class HeldTable(GriddedTable):
    """A table that a library has read whole. A column of vectors becomes a column for each element."""

    def __init__(self, path: Path, columns: Mapping[str, Array]) -> None:
        self.path, self._columns = path, dict[str, Array]()
        for name, column in columns.items():
            self.n_rows, flat = (
                len(column),
                column.reshape(len(column), -1) if len(column) else column[:, None],
            )
            self._columns |= {
                name if column.ndim == 1 else f"{name}_{k}": own for k, own in enumerate(flat.T)
            }
        self.classify(distinct_names(list(self._columns), self.label))

    def read(self, names: Sequence[str], first: int, last: int) -> list[Array]:
        return [self._columns[name][first:last] for name in names]

    def parts(self) -> list[Table]:
        return [self]
