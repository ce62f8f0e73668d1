"""Find the runs of rows that a state of format version 1 had taken in. It knew each by 16 rows, hashed exactly."""

from collections.abc import Iterator
from hashlib import blake2b

import numpy as np

from ..core.arrays import Array
from ..core.chunk import Chunk
from .ledger import mixed, values_of

_N_MARKS = 16


def exact_hashes(rows: Chunk) -> Array:
    return mixed(values_of(rows).view(np.uint64)).sum(axis=1)


def version1_spans(runs: Array, hashes: Array, rows_repeat: bool) -> Iterator[tuple[int, int, int]]:
    """Yield the number, the first row and the end of each run that is here.

    It is whole or, unless rows repeat by chance, its marks agree as far as they are in view.
    """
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
            yield number, span.start, span.stop
