"""Cut a file into the blocks of a stream."""

import sys
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..core.chunk import Chunk, concatenate
from ..data.files import FileSource
from ..data.labels import counted
from ..data.memory import MemorySource
from ..data.screening import Screened
from ..data.source import RESPONSE, LabelCounts
from ..errors import DataError, option
from ..model.labels import label_code
from ..model.provenance import Provenance
from .repeats import Repeats


class KeyedRows(NamedTuple):
    rows: Chunk
    #: The value of the column that the block was cut by.
    key: str | None = None

    def name(self) -> str | None:
        """Return the key or, where each row's label stands in for its group, the first and the last of those."""
        if self.key is not None or self.rows.group is None:
            return self.key
        return " to ".join(dict.fromkeys(str(label).strip()[:40] for label in self.rows.group[[0, -1]]))


class BlockOfFile(MemorySource):
    """Rows of a file that is being read, with the names of their labels."""

    def __init__(self, file: FileSource, rows: Chunk) -> None:
        super().__init__([rows], file.schema)
        assert file.running_audit is not None
        self.roles, self._audit, self._tallied = file.roles, file.running_audit, file.selection.tallied()

    def label_counts(self) -> LabelCounts:
        rows = self.chunks[0]
        return {
            position: counted(
                rows.y if position == RESPONSE else rows.X[:, position],
                {label_code(label): label for label in self._audit.labels_of(name)},
                keep_gaps=True,
            )
            for position, name in self._tallied.items()
        }

    def provenance(self) -> Provenance:
        return self._audit.provenance({})


def new_blocks(
    source: FileSource,
    size: int | None,
    by: str | None,
    label: str | None,
    repeats: Repeats,
    on_wait: Callable[[], None],
) -> Iterator[KeyedRows]:
    """Yield a file's new rows as one block, as blocks of `size` complete rows, or as a block for each value of `by`.

    `on_wait` is called before each reading from a pipe, which may take long.
    """
    keys = []
    if (size or by) and source.tables[0].can_reopen:
        # Read it through first, so that a fault near its end refuses the file before any of it is taken in.
        keys = [key for key, _ in groupby(run.key for run in _runs(source, by))]
    runs = _runs(source, by, label, on_wait)
    if by is None:
        yield from _sized(repeats.new_rows(run.rows for run in runs), size or sys.maxsize)
        return
    if len(set(keys)) < len(keys):
        order = {key: position for position, key in enumerate(dict.fromkeys(keys))}
        runs = iter(sorted(runs, key=lambda run: order[run.key]))
    seen = set()
    for key, together in groupby(runs, lambda run: run.key):
        if key in seen:
            raise DataError(
                f"The value {key!r} of {option('block_by')} comes back after its block has ended. Sort the rows by it."
            )
        seen.add(key)
        if new := list(repeats.new_rows(iter([concatenate([run.rows for run in together])]))):
            yield KeyedRows(concatenate(new), key)


def _runs(
    source: FileSource, by: str | None, label: str | None = None, on_wait: Callable[[], None] = lambda: None
) -> Iterator[KeyedRows]:
    """Yield runs of rows that share their value of `by`."""
    for batch in source.screened([name] if (name := by or label) else []):
        if not source.tables[0].can_reopen and source.running_audit:
            source.running_audit.placeholders.refuse()
        rows = batch.rows
        if label and not by and rows.n_rows:
            rows = rows._replace(group=_carried_text(batch).to_numpy(zero_copy_only=False))
        if by is None or not rows.n_rows:
            yield from [KeyedRows(rows)] * bool(rows.n_rows)
        else:
            yield from _by_key(batch)
        if not source.tables[0].can_reopen:
            on_wait()


def _carried_text(batch: Screened) -> pa.Array:
    column = batch.carried[0] if batch.kept is None else batch.carried[0].filter(batch.kept)
    return column.cast(pa.string()).fill_null("")


def _by_key(batch: Screened) -> Iterator[KeyedRows]:
    rows = batch.rows
    encoded = _carried_text(batch).dictionary_encode()
    codes, keys = encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
    starts = np.flatnonzero(np.diff(codes, prepend=-1)).tolist()
    for first, last in zip(starts, [*starts[1:], len(codes)]):
        yield KeyedRows(rows.between(first, last), keys[codes[first]].strip())


def _sized(chunks: Iterator[Chunk], size: int) -> Iterator[KeyedRows]:
    held: list[Chunk] = []
    count = 0
    for rows in chunks:
        first = 0
        while first < rows.n_rows:
            held.append(rows.between(first, first + size - count))
            first, count = first + held[-1].n_rows, count + held[-1].n_rows
            if count == size:
                yield KeyedRows(concatenate(held))
                held, count = [], 0
    if held:
        yield KeyedRows(concatenate(held))
