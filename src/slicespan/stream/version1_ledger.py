"""Find the runs of rows that a state of format version 1 had taken in. It knew each by 16 rows, hashed exactly."""

from collections.abc import Iterator
from hashlib import blake2b

import numpy as np

from ..core.arrays import Array
from ..core.chunk import Chunk
from .ledger import Span, mixed, values_of

_N_MARKS, _MANY_ROWS = 16, 500


def exact_hashes(rows: Chunk) -> Array:
    return mixed(values_of(rows).view(np.uint64)).sum(axis=1)


def version1_spans(runs: Array, rows: Chunk, chance: float, final: bool) -> tuple[list[Span], int]:
    """Return the runs that are here, and how many rows are certain to open no other."""
    if not len(runs):
        return [], rows.n_rows
    hashes, lengths = exact_hashes(rows), runs[:, 0]
    # A run shows only by its marks, so the rows that one might cover must wait. A slow pipe's few rows need not.
    waits = not final and (rows.n_rows >= _MANY_ROWS or np.isin(hashes, runs[:, 2:]).any())
    return list(_spans(runs, hashes, chance * lengths.sum() > 1e-3)), max(
        rows.n_rows - int(lengths.max()) * bool(waits), 0
    )


def _spans(runs: Array, hashes: Array, rows_repeat: bool) -> Iterator[Span]:
    """A run must be whole or, unless rows repeat by chance, have marks that agree as far as they are in view."""
    for number in np.flatnonzero(np.isin(runs[:, 2:], hashes).any(axis=1)).tolist():
        n_rows, digest, *marks = runs[number].tolist()
        inner = 1 + np.arange(_N_MARKS - 2) * (n_rows - 3) // (_N_MARKS - 3)
        places, marks = np.sort(np.clip([0, *inner, n_rows - 1], 0, n_rows - 1)), np.array(marks, np.uint64)
        rows, which = np.nonzero(hashes[found := np.flatnonzero(np.isin(hashes, marks))][:, None] == marks)
        firsts, counts = np.unique(found[rows] - places[which], return_counts=True)
        first = int(firsts[counts.argmax()])
        in_view, span = (
            (first + places >= 0) & (first + places < len(hashes)),
            slice(max(first, 0), first + n_rows),
        )
        if rows_repeat or len(set(marks[in_view].tolist())) < in_view.sum() / 2:
            agrees = digest == int.from_bytes(blake2b(hashes[span].tobytes(), digest_size=8).digest())
        else:
            agrees = counts.max() >= 0.75 * in_view.sum()
        if agrees:
            yield Span(number, span.start, span.stop)
