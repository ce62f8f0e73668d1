"""Recognise the rows that a stream has taken in before, by their hashes."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, scrambled
from ..core.chunk import Chunk

#: How many of the latest rows are remembered one by one. Older ones are remembered in runs.
RECENT_ROWS, RUN_ROWS = 2**19, 1024
#: A run is known by the digest of this many opening rows, and by that of all its rows.
OPENING_ROWS = 8
#: The bits of a hash that depend on X alone, and on y and the weight alone.
OF_X, OF_Y = np.uint64(0xFFF << 52), np.uint64(0xFFF << 40)


@dataclass
class Ledger:
    #: The hashes of the latest rows, in order and in pieces.
    pieces: list[Array] = field(default_factory=list)
    #: For each run: its rows, its opening's digest and its whole digest. No run spans two blocks.
    runs: list[Array] = field(default_factory=list)
    #: For each run that format version 1 recorded: its rows, its digest, and the hashes of 16 of its rows.
    version1_runs: list[Array] = field(default_factory=list)

    def record(self, rows: Chunk) -> None:
        hashes = row_hashes(rows)
        self.pieces.append(hashes)
        for run in np.array_split(hashes, -(-len(hashes) // RUN_ROWS)):
            sums = Digests(run)
            self.runs.append(
                np.array(
                    [len(run), *sums.of(np.zeros(2, int), np.minimum([OPENING_ROWS, RUN_ROWS], len(run)))],
                    np.uint64,
                )
            )

    def recent(self) -> Array:
        self.pieces = [np.concatenate([np.empty(0, np.uint64), *self.pieces])[-RECENT_ROWS:]]
        return self.pieces[0]


class Span(NamedTuple):
    """Where a remembered run stands among some rows."""

    number: int
    first: int
    last: int


class Digests:
    """The digest of any stretch of rows is Σ hash × (position + 1), modulo 2⁶⁴, and follows from two running sums."""

    def __init__(self, hashes: Array) -> None:
        padded = np.append(np.uint64(0), hashes)
        self._plain, self._weighted = (
            np.cumsum(padded),
            np.cumsum(padded * np.arange(len(padded), dtype=np.uint64)),
        )

    def of(self, starts: Array, lengths: Array | int) -> Array:
        ends: Array = starts + lengths
        plain = self._plain[ends] - self._plain[starts]
        return self._weighted[ends] - self._weighted[starts] - starts.astype(np.uint64) * plain


def values_of(rows: Chunk) -> Array:
    # Adding zero makes -0.0 and 0.0 one value.
    return np.column_stack([rows.X, rows.y, rows.weights]) + 0.0


def row_hashes(rows: Chunk) -> Array:
    """Values are first rounded to float32's 24 bits, about seven digits, which saving a file again leaves alone."""
    bits = values_of(rows).view(np.uint64)
    bits = mixed((bits + (2**28 - 1) + (bits >> 29 & 1)) >> 29)
    of_x, of_y = (part.sum(axis=1) for part in np.split(bits, [rows.X.shape[1]], axis=1))
    return of_x & OF_X | of_y & OF_Y | (of_x + of_y) & ~(OF_X | OF_Y)


def mixed(bits: Array) -> Array:
    """Hash each cell together with its column."""
    return scrambled(bits + scrambled(np.arange(1, bits.shape[1] + 1, dtype=np.uint64)))
