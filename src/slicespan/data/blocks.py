"""Cut a file into the blocks of a stream, and recognise rows that were taken in before."""

from collections.abc import Iterator
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..core.chunk import Chunk, concatenate
from ..errors import DataError
from .files import FileSource

# Two blocks of fewer rows than this could be equal by chance.
_TELLING_ROWS = 30


class Block(NamedTuple):
    rows: Chunk
    #: The value of the column that the block was cut by.
    key: str | None = None


def cut(source: FileSource, size: int | None, by: str | None) -> Iterator[Block]:
    """Yield a file as one block, as blocks of `size` complete rows, or as a block for each value of `by`."""
    if size is None and by is None:
        runs = [run.rows for run in _runs(source, None)]
        yield from [Block(concatenate(runs))] if runs else []
        return
    if source.tables[0].can_reopen:
        # Read it through first, so that a fault near its end refuses the file before any of it is taken in.
        keys = [
            block.key
            for block in _joined(Block(Chunk(np.empty((0, 0))), run.key) for run in _runs(source, by))
        ]
        if len(set(keys)) < len(keys):
            order = {key: position for position, key in enumerate(dict.fromkeys(keys))}
            yield from _joined(iter(sorted(_runs(source, by), key=lambda run: order[run.key])))
            return
    yield from _sized(_runs(source, None), size) if size else _joined(_runs(source, by), refuse_repeats=True)


def _runs(source: FileSource, by: str | None) -> Iterator[Block]:
    """Yield runs of rows that share their value of `by`."""
    for batch in source.screened([by] if by else []):
        if not source.tables[0].can_reopen and source.running_audit:
            source.running_audit.refuse_placeholders()
        rows = batch.rows.dense()
        if by is None or not rows.n_rows:
            yield from [Block(rows)] * bool(rows.n_rows)
            continue
        column = batch.carried[0] if batch.complete is None else batch.carried[0].filter(batch.complete)
        encoded = column.cast(pa.string()).fill_null("").dictionary_encode()
        codes, keys = encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
        starts = np.flatnonzero(np.diff(codes, prepend=-1)).tolist()
        for first, last in zip(starts, [*starts[1:], len(codes)]):
            yield Block(rows.between(first, last), keys[codes[first]].strip())


def _joined(runs: Iterator[Block], refuse_repeats: bool = False) -> Iterator[Block]:
    held: list[Block] = []
    seen = set()
    for run in runs:
        if held and run.key != held[0].key:
            yield Block(concatenate([block.rows for block in held]), held[0].key)
            seen.add(held[0].key)
            held = []
        if refuse_repeats and run.key in seen:
            raise DataError(
                f"The value {run.key!r} of --block-by comes back after its block has ended. Sort the rows by it."
            )
        held.append(run)
    if held:
        yield Block(concatenate([block.rows for block in held]), held[0].key)


def _sized(runs: Iterator[Block], size: int) -> Iterator[Block]:
    held: list[Chunk] = []
    count = 0
    for rows, _ in runs:
        first = 0
        while first < rows.n_rows:
            held.append(rows.between(first, first + size - count))
            first, count = first + held[-1].n_rows, count + held[-1].n_rows
            if count == size:
                yield Block(concatenate(held))
                held, count = [], 0
    if held:
        yield Block(concatenate(held))


class Ledger:
    """Digests of what a stream has taken in, kept in its state. One ledger follows one file.

    A block is known by its own values. The start of a file is known by the digest of all its rows up
    to the end of each block, so that a file that has grown, or whose run was killed, goes on where it stopped.
    """

    def __init__(self, record: dict[str, Any]) -> None:
        self._blocks: dict[str, bool] = record.setdefault("blocks", {})
        self._starts: dict[str, dict[str, int]] = record.setdefault("starts", {})
        self._known: dict[str, int] = {}
        self._key: str | None = None
        self._running, self._position = blake2b(digest_size=12), 0
        self._pending: str | None = None

    def new_rows(self, rows: Chunk) -> Chunk:
        """Return the rows of the file's next block that have not been taken in."""
        values = np.ascontiguousarray(np.column_stack([rows.X, rows.y, rows.weights]))
        if self._key is None:
            self._key = blake2b(values[0].data, digest_size=12).hexdigest()
            self._known = dict(self._starts.get(self._key, {}))
        ends = {
            end - self._position for end in self._known.values() if 0 < end - self._position <= len(values)
        }
        done = taken = 0
        for end in sorted({*ends, len(values)}):
            self._running.update(values[done:end].data)
            done, taken = end, end if self._running.hexdigest() in self._known else taken
        self._position += len(values)
        self._pending = (
            blake2b(values.data, digest_size=12).hexdigest() if len(values) >= _TELLING_ROWS else None
        )
        return rows.between(len(values) if self._pending in self._blocks else taken, len(values))

    def confirm(self) -> None:
        """Record that the latest block is now in the stream."""
        assert self._key is not None
        self._starts.setdefault(self._key, {})[self._running.hexdigest()] = self._position
        if self._pending:
            self._blocks[self._pending] = True
