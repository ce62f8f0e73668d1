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
_HEAD_ROWS = 4
# A match of part of a block must be this many times rarer than chance would make it.
_LEAST_ODDS = 1000
# The odds of a chance match are judged from this many of a file's latest rows.
_ODDS_ROWS = 2000


class _Entry(NamedTuple):
    n_rows: int
    #: Digests of the block's first few rows and of all of them.
    head: int
    whole: int
    #: The odds against two rows from its file being equal by chance.
    odds: int
    #: The hashes of its last rows. The very last may have been read while half written.
    tail: list[int]


class Ledger:
    """Follows one file. `table` is kept in the stream's state: a row for each block, led by its first row's hash."""

    def __init__(self, table: list[Array]) -> None:
        self._table = table
        # Only blocks from earlier files count: what one file repeats, it means to.
        self._by_first: dict[int, list[_Entry]] = {}
        self._by_last: dict[int, list[_Entry]] = {}
        self._longest = 0
        self._recent = np.empty(0, dtype=np.uint64)
        for first, n_rows, head, whole, odds, *tail in np.array(table).tolist():
            entry = _Entry(n_rows, head, whole, odds, tail)
            self._by_first.setdefault(first, []).append(entry)
            self._by_last.setdefault(tail[-1], []).append(entry)
            self._longest = max(self._longest, n_rows)
        self._firsts, self._lasts = (
            np.array(sorted(known), np.uint64) for known in (self._by_first, self._by_last)
        )
        self.n_skipped = self.n_edited = 0
        #: The hash of the file's first row, which names the file as it grows.
        self.opening: str | None = None

    def record(self, rows: Chunk) -> None:
        hashes = _row_hashes(rows)
        self._recent = np.append(self._recent, hashes)[-_ODDS_ROWS:]
        counts, n = np.unique(self._recent, return_counts=True)[1], len(self._recent)
        odds = n * (n - 1) // (int(counts @ (counts - 1)) + 2)
        facts = [hashes[0], len(hashes), _digest(hashes[:_HEAD_ROWS]), _digest(hashes), odds]
        tail = hashes.take(np.arange(len(hashes) - _TELLING_ROWS, len(hashes)), mode="clip")
        self._table.append(np.array([*facts, *tail], dtype=np.uint64))

    def new_rows(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        """Yield consecutive rows, less every known block, and less the part of one that they start or end in."""
        window, at_start, at_boundary = _Window(chunks), True, True
        while window.fill(1):
            known = (
                self._whole_block(window, at_boundary)
                or (self._end_of_block(window) if at_start else 0)
                or (self._start_of_block(window) if self.opening else 0)
                or (self._edited_block(window) if at_boundary else 0)
            )
            self.opening = self.opening or str(window.hashes[0])
            if known:
                self.n_skipped += window.take(known).n_rows
            else:
                yield window.take(self._next_candidate(window.hashes))
            at_start, at_boundary = False, bool(known)

    def _next_candidate(self, hashes: Array) -> int:
        return int(np.append(_among(hashes[1:], self._firsts), True).argmax()) + 1

    def _starting_here(self, window: "_Window") -> list[_Entry]:
        return sorted(self._by_first.get(int(window.hashes[0]), []), reverse=True)

    def _is_telling(self, entry: _Entry, matched: Array, n_places: int) -> bool:
        """Say whether equal rows, which could have stood in any of `n_places`, are no coincidence."""
        return entry.odds ** len(set(matched.tolist())) >= _LEAST_ODDS * n_places * len(self._by_first)

    def _begun_here(self, window: "_Window", n_places: int) -> _Entry | None:
        """Return the longest known block that starts as the window does."""
        entries = self._starting_here(window)
        whole_head = bool(entries) and window.fill(_HEAD_ROWS)
        head = window.hashes[: _HEAD_ROWS if whole_head else 1]
        alike = (
            own
            for own in entries
            if not whole_head or (own.n_rows > _HEAD_ROWS and own.head == _digest(head))
        )
        return next((entry for entry in alike if self._is_telling(entry, head, n_places)), None)

    # Each of the next four returns how many rows at the front of the window it knows.

    def _whole_block(self, window: "_Window", at_boundary: bool) -> int:
        for entry in self._starting_here(window):
            telling = at_boundary or entry.n_rows >= _TELLING_ROWS
            if (
                telling
                and window.fill(entry.n_rows)
                and _digest(window.hashes[: entry.n_rows]) == entry.whole
            ):
                return entry.n_rows
        return 0

    def _end_of_block(self, window: "_Window") -> int:
        """A rolling export starts part way through a known block."""
        window.fill(self._longest)
        ends = np.flatnonzero(_among(window.hashes[: self._longest], self._lasts)) + 1
        for end in ends[::-1].tolist():
            seen = window.hashes[max(end - _TELLING_ROWS, 0) : end]
            for entry in self._by_last[int(seen[-1])]:
                matches = end < entry.n_rows and seen.tolist() == entry.tail[-len(seen) :]
                if matches and self._is_telling(entry, seen, end):
                    return end
        return 0

    def _start_of_block(self, window: "_Window") -> int:
        """A rolling export that has its newest rows first ends part way through a known block."""
        entry = self._begun_here(window, min(len(window.hashes), self._longest))
        return len(window.hashes) if entry and not window.fill(entry.n_rows) else 0

    def _edited_block(self, window: "_Window") -> int:
        """A known block whose rows have been edited since reaches as far as its last rows."""
        if not (entry := self._begun_here(window, 1)) or not window.fill(_HEAD_ROWS):
            return 0
        window.fill(2 * entry.n_rows)
        for beyond in (1, 2):
            if len(found := np.flatnonzero(window.hashes[: 2 * entry.n_rows] == entry.tail[-beyond])):
                self.n_edited += 1
                return int(found[np.abs(found - entry.n_rows).argmin()]) + beyond
        raise DataError(
            f"Some rows begin as a block of {entry.n_rows:,} rows that was taken in before, but end otherwise, so "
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


def _among(hashes: Array, known: Array) -> Array:
    """`np.isin` for sorted `known`, which it would sort again at every call."""
    return np.searchsorted(known, hashes, "right") > np.searchsorted(known, hashes)


def _row_hashes(rows: Chunk) -> Array:
    # Adding zero makes -0.0 and 0.0 one value.
    bits = (np.column_stack([rows.X, rows.y, rows.weights]) + 0.0).view(np.uint64)
    return scrambled(bits + scrambled(np.arange(1, bits.shape[1] + 1, dtype=np.uint64))).sum(axis=1)


def _digest(hashes: Array) -> int:
    return int.from_bytes(blake2b(hashes.tobytes(), digest_size=8).digest())
