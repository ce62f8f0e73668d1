"""Bounded samples of a source's rows."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from ..core.arrays import Array, placed_like, scrambled, to_host
from ..core.chunk import Chunk, Pass, concatenate
from ..core.folds import ColumnRanges

#: Beyond this many rows their keys are too many to sort in memory, and a sample is drawn by position.
MOST_SORTED_ROWS = 2**22
_TABLE_BITS = 20


def tickets(numbers: Array) -> Array:
    """Return a fixed, uniform number in [0, 1) for each 64-bit integer."""
    return (scrambled((numbers + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)) >> 11) / 2.0**53


def row_numbers(chunk: Chunk) -> Array:
    return np.arange(chunk.start, chunk.start + chunk.n_rows, dtype=np.uint64)


def drawn(run: Pass, wanted: Callable[[Chunk], Array]) -> Chunk:
    """Return, on the host, the rows that `wanted` marks in each chunk."""
    return concatenate(run(partial(_marked, wanted)))


def _marked(wanted: Callable[[Chunk], Array], chunk: Chunk) -> list[Chunk]:
    rows = chunk.take(placed_like(np.flatnonzero(wanted(chunk)), chunk.X)).on_host()
    return [rows._replace(X=rows.X.astype(float, copy=False))]


def by_position(run: Pass, share: float) -> Chunk:
    return drawn(run, partial(_has_ticket, share))


def _has_ticket(share: float, chunk: Chunk) -> Array:
    return tickets(row_numbers(chunk)) < share


def by_content(run: Pass, responses: Pass, size: int) -> Chunk:
    """Return `size` rows that are evenly spaced in the order of y, and of X where y is tied.

    The sample so depends on neither the order of the rows nor the units of the columns. It takes one pass over X,
    and two more where y has ties.
    """
    keys, ranges = np.sort(np.concatenate(responses(partial(_keys, None)))[:, 0])[:, None], None
    if (keys[1:] == keys[:-1]).any():
        ranges = reduce(ColumnRanges.joined, run(_ranges))
        keys = np.concatenate(run(partial(_keys, ranges)))
        keys = keys[np.lexsort(keys.T[::-1])]
    size = min(size, len(keys))
    chosen, hits = np.unique(
        _hashes(keys[(2 * np.arange(size) + 1) * len(keys) // (2 * size)]), return_counts=True
    )
    # A table of the hashes' leading bits turns most rows away at once.
    table = np.zeros(2**_TABLE_BITS, dtype=bool)
    table[chosen >> (64 - _TABLE_BITS)] = True
    parts = run(partial(_first_matches, ranges, chosen, table))
    first = np.unique(np.concatenate([hashes for hashes, _ in parts]), return_index=True)
    rows = concatenate([rows for _, rows in parts])
    # Rows with one key are copies of each other, so one of them stands for each time that the key was chosen.
    return rows.take(np.repeat(first[1], hits[np.searchsorted(chosen, first[0])]))


def _ranges(chunk: Chunk) -> list[ColumnRanges]:
    rows = chunk.on_host().counted()
    return [ColumnRanges.of(rows)] if rows.n_rows else []


def _all_keys(ranges: ColumnRanges | None, chunk: Chunk) -> Array:
    y = np.zeros((chunk.n_rows, 1)) if chunk.y is None else to_host(chunk.y).reshape(chunk.n_rows, -1)
    if ranges is None:
        return y[:, :1] + 0.0
    with np.errstate(invalid="ignore", over="ignore"):
        rest = np.nan_to_num(ranges.tiebreak(to_host(chunk.X)))
    for own in (*y.T[1:], chunk.w, chunk.level):
        rest += 0 if own is None else np.sin(to_host(own))
    return np.column_stack([y[:, 0], rest]) + 0.0


def _keys(ranges: ColumnRanges | None, chunk: Chunk) -> list[Array]:
    keys = _all_keys(ranges, chunk)
    return [keys if chunk.w is None else keys[to_host(chunk.w) > 0]]


def _hashes(keys: Array) -> Array:
    bits = keys.view(np.uint64)
    return scrambled(bits[:, 0] if bits.shape[1] == 1 else scrambled(bits[:, 0]) + bits[:, 1])


def _first_matches(
    ranges: ColumnRanges | None, chosen: Array, table: Array, chunk: Chunk
) -> list[tuple[Array, Chunk]]:
    hashes = _hashes(_all_keys(ranges, chunk))
    rows = np.flatnonzero(
        table[hashes >> (64 - _TABLE_BITS)] & (True if chunk.w is None else to_host(chunk.w) > 0)
    )
    rows = rows[chosen[np.searchsorted(chosen[:-1], hashes[rows])] == hashes[rows]]
    rows = rows[np.unique(hashes[rows], return_index=True)[1]]
    found = chunk.take(placed_like(rows, chunk.X)).on_host()
    return [(hashes[rows], found._replace(X=found.X.astype(float, copy=False)))]
