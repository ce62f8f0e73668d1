"""Parquet files, alone or in a partitioned folder."""

from collections.abc import Iterator, Sequence
from copy import copy
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...core.threads import n_threads
from .cells import StrayCell, is_number, to_matrix
from .kinds import kind_of_arrow
from .table import NUMBER, Batch, Table, batch_rows, distinct_names

_HEAD_ROWS = 1000


class ParquetTable(Table):
    def __init__(self, path: Path, root: Path | None) -> None:
        self.path = path
        with self._open() as file:
            schema = file.schema_arrow
            self._group_rows = [file.metadata.row_group(k).num_rows for k in range(file.num_row_groups)]
            self.kinds = dict.fromkeys(distinct_names(schema.names, self.label), NUMBER)
            self._stored = dict(zip(self.kinds, schema.names))
            self._types = dict(zip(self.kinds, schema.types))
            self.booleans = frozenset(name for name, kind in self._types.items() if pa.types.is_boolean(kind))
            self._empty, fractional = (
                _glance(file.metadata) if len(schema) == file.metadata.num_columns else (set(), set())
            )
            unsure = [name for position, name in enumerate(self.kinds) if position not in fractional]
            stored = [self._stored[name] for name in unsure]
            head = next(file.iter_batches(_HEAD_ROWS, columns=stored), None) if unsure else None
        for name, own in zip(
            unsure, head.columns if head else [pa.nulls(0, self._types[name]) for name in unsure]
        ):
            self.kinds[name] = kind_of_arrow(name, own)
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        self.kinds |= {
            name: "stored index"
            for name in index
            if isinstance(name, str) and self.kinds.get(name) not in (None, "text")
        }
        self._groups = list(range(len(self._group_rows)))
        self.n_rows = sum(self._group_rows)
        folders = path.relative_to(root).parts[:-1] if root else ()
        keys = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
        self._partition = {name: value for name, value in keys if name not in self.kinds}
        self.kinds |= dict.fromkeys(self._partition, "partition key")

    def holds_text(self, name: str) -> bool:
        return not is_number(self._partition[name]) if name in self._partition else super().holds_text(name)

    def carried_type(self, name: str) -> Any:
        if name in self._partition:
            return pa.string()
        empty = pa.types.is_null(self._types[name]) or list(self._types).index(name) in self._empty
        return None if empty else self._types[name]

    def _open(self) -> Any:
        # A read buffer makes Arrow stream each column's pages, and not load a whole row group.
        return pq.ParquetFile(self.path, pre_buffer=False, buffer_size=2**16)

    def parts(self) -> list[Table]:
        return [copy(self).narrow_to(group) for group in self._groups]

    def narrow_to(self, group: int) -> Table:
        self._groups, self.n_rows = [group], self._group_rows[group]
        self.first_row = sum(self._group_rows[:group])
        return self

    def batches(self, numeric: Sequence[str], carried: Sequence[str]) -> Iterator[Batch]:
        rows = self.first_row
        try:
            for batch in self._record_batches([*numeric, *carried]):
                yield Batch(
                    to_matrix(batch.select(numeric), missing=self.missing_words)
                    if numeric
                    else np.empty((batch.num_rows, 0)),
                    batch.select(carried).columns,
                )
                rows += batch.num_rows
        except StrayCell as stray:
            raise stray.explain(self.label, rows) from None

    def _record_batches(self, wanted: Sequence[str]) -> Iterator[Any]:
        names = list(dict.fromkeys(wanted))
        stored = [self._stored[name] for name in names if name in self._stored]
        own_names = {own: name for name, own in self._stored.items()}
        with self._open() as file:
            # With few cores, the threads that compute need them more than Arrow's do.
            for batch in file.iter_batches(batch_rows(len(stored)), self._groups, stored, n_threads() > 3):
                if "" in stored:
                    batch = batch.rename_columns([own_names[own] for own in batch.schema.names])
                for name in self._partition.keys() & names:
                    batch = batch.append_column(name, pa.repeat(self._key(name), batch.num_rows))
                yield batch

    def _key(self, name: str) -> Any:
        value = self._partition[name]
        return pa.scalar(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pa.string())


def _glance(metadata: Any) -> tuple[set[int], set[int]]:
    """Return, from the statistics alone, the columns that are null throughout and those that surely hold fractions."""
    empty, fractional = set(), set()
    groups = [metadata.row_group(k) for k in range(metadata.num_row_groups)]
    for position in range(metadata.num_columns) if groups else ():
        first = groups[0].column(position).statistics
        if first is None:
            continue
        if (
            first.has_min_max
            and first.physical_type in ("FLOAT", "DOUBLE")
            and (first.min_raw % 1 or first.max_raw % 1)
        ):
            fractional.add(position)
        elif all(
            (own := group.column(position).statistics) and own.null_count == group.num_rows
            for group in groups
        ):
            empty.add(position)
    return empty, fractional
