"""Recognise the rows that a stream has taken in before, from a few digests of each block."""

from collections.abc import Iterator
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, scrambled
from ..core.chunk import Chunk, concatenate
from ..errors import DataError

# This many equal rows in a row are no coincidence.
_TELLING_ROWS = 8
# Nor are this many, all different, where a known block could be expected to start.
_HEAD_ROWS = 4


class _Entry(NamedTuple):
    n_rows: int
    #: Digests of the block's first few rows and of all of them.
    head: int
    whole: int
    #: The hashes of its last two rows. The very last may have been read while half written.
    last: int
    last_but_one: int


class Ledger:
    """Follows one file. `table` is kept in the stream's state: a row for each block, led by its first row's hash."""

    def __init__(self, table: list[Array]) -> None:
        self._table = table
        # Only blocks from earlier files count: what one file repeats, it means to.
        self._known: dict[int, list[_Entry]] = {}
        for first, *rest in np.array(table).tolist():
            self._known.setdefault(first, []).append(_Entry(*rest))
        self._firsts = np.sort(np.array(list(self._known), dtype=np.uint64))
        self.n_skipped = self.n_edited = 0
        #: The hash of the file's first row, which names the file as it grows.
        self.opening: str | None = None

    def record(self, rows: Chunk) -> None:
        hashes = _row_hashes(rows)
        digests = _digest(hashes[:_HEAD_ROWS]), _digest(hashes)
        self._table.append(
            np.array([hashes[0], len(hashes), *digests, hashes[-1], hashes[-2:][0]], dtype=np.uint64)
        )

    def new_rows(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        """Yield consecutive rows, less every run of them that is a known block."""
        window, at_boundary = _Window(chunks), True
        while window.fill(1):
            self.opening = self.opening or str(window.hashes[0])
            if known := self._known_length(window, at_boundary):
                self.n_skipped += window.take(known).n_rows
            else:
                yield window.take(self._next_candidate(window.hashes))
            at_boundary = bool(known)

    def _next_candidate(self, hashes: Array) -> int:
        if not len(self._firsts):
            return len(hashes)
        nearest = self._firsts[np.minimum(np.searchsorted(self._firsts, hashes[1:]), len(self._firsts) - 1)]
        return int(np.append(nearest == hashes[1:], True).argmax()) + 1

    def _known_length(self, window: "_Window", at_boundary: bool) -> int:
        """Return how many rows at the front of the window belong to a known block."""
        entries = sorted(self._known.get(int(window.hashes[0]), []), reverse=True)
        for entry in entries:
            telling = at_boundary or entry.n_rows >= _TELLING_ROWS
            if (
                telling
                and window.fill(entry.n_rows)
                and _digest(window.hashes[: entry.n_rows]) == entry.whole
            ):
                return entry.n_rows
        head = window.hashes[:_HEAD_ROWS]
        alike = [entry for entry in entries if entry.n_rows > _HEAD_ROWS and entry.head == _digest(head)]
        if not alike or not at_boundary or len(set(head.tolist())) < _HEAD_ROWS:
            return 0
        # A known block whose rows have been edited since: it reaches as far as its last rows.
        window.fill(2 * alike[0].n_rows)
        for anchor, beyond in ((alike[0].last, 1), (alike[0].last_but_one, 2)):
            if len(found := np.flatnonzero(window.hashes[: 2 * alike[0].n_rows] == anchor)):
                self.n_edited += 1
                return int(found[np.abs(found - alike[0].n_rows).argmin()]) + beyond
        raise DataError(
            f"Some rows begin as a block of {alike[0].n_rows:,} rows that was taken in before, but end otherwise, so "
            "it cannot be told which are new. Pass only the new rows, or begin a new state."
        )


class _Window:
    """The next rows of a run of chunks, with their hashes."""

    def __init__(self, chunks: Iterator[Chunk]) -> None:
        self._chunks, self._held = chunks, list[Chunk]()
        self.hashes: Array = np.empty(0, dtype=np.uint64)

    def fill(self, count: int) -> bool:
        while len(self.hashes) < count and (chunk := next(self._chunks, None)) is not None:
            self._held.append(chunk)
            self.hashes = np.append(self.hashes, _row_hashes(chunk))
        return len(self.hashes) >= count

    def take(self, count: int) -> Chunk:
        rows = self._held[0] if len(self._held) == 1 else concatenate(self._held)
        self._held, self.hashes = [rows.between(min(count, rows.n_rows), rows.n_rows)], self.hashes[count:]
        return rows.between(0, count)


def _row_hashes(rows: Chunk) -> Array:
    # Adding zero makes -0.0 and 0.0 one value.
    bits = (np.column_stack([rows.X, rows.y, rows.weights]) + 0.0).view(np.uint64)
    return scrambled(bits + scrambled(np.arange(1, bits.shape[1] + 1, dtype=np.uint64))).sum(axis=1)


def _digest(hashes: Array) -> int:
    return int.from_bytes(blake2b(hashes.tobytes(), digest_size=8).digest())
