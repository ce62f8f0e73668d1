"""Recognise the rows that a stream has taken in before, from the hashes of a few rows of each run of them."""

from collections import deque
from collections.abc import Iterator
from functools import cached_property, lru_cache
from hashlib import blake2b
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, scrambled
from ..core.chunk import Chunk, concatenate
from ..errors import DataError

_N_MARKS = 16
# Amid new rows, an exact copy of a run counts if it has this many rows, and half as many marks that differ.
_TELLING_ROWS = 8
# Matching marks must be this many times rarer than chance would make them.
_LEAST_ODDS = 1000
# How finely values are recorded is judged from this many rows.
_ODDS_ROWS = 500


class _Run(NamedTuple):
    """Rows that were consecutive in their file, and went into one block."""

    n_rows: int
    digest: int
    #: The hashes of the rows at `_mark_places`.
    marks: Array


class Ledger:
    """Follows one file. `table` is kept in the stream's state, and has a row for each `_Run`."""

    def __init__(self, table: list[Array]) -> None:
        self._table = table
        # Only runs from earlier files count: what one file repeats, it means to.
        self._earlier = np.array(table, dtype=np.uint64).reshape(-1, 2 + _N_MARKS)
        marks = self._earlier[:, 2:].ravel()
        self._mark_order = np.argsort(marks)
        self._marks = marks[self._mark_order]
        self._longest = int(self._earlier[:, 0].max(initial=0))
        #: The lengths of the runs of new rows that have been yielded, and not yet recorded.
        self._unrecorded: deque[int] = deque()
        self.n_skipped = self.n_edited = 0
        #: The hash of the file's first row, which names the file as it grows.
        self.opening: str | None = None

    def record(self, rows: Chunk) -> None:
        """Note the next of the rows that `new_rows` yielded as taken in."""
        hashes = _row_hashes(rows)
        while len(hashes):
            run, hashes = np.split(hashes, [self._unrecorded[0]])
            self._table.append(np.array([len(run), _digest(run), *run[_mark_places(len(run))]], np.uint64))
            self._unrecorded[0] -= len(run)
            if not self._unrecorded[0]:
                self._unrecorded.popleft()

    def new_rows(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        """Yield consecutive rows, less those that are known."""
        window, after_new = _Window(chunks), False
        while window.fill(1):
            self.opening = self.opening or str(window.hashes[0])
            # The last rows in view wait for the next round, so that a run that starts before them is seen whole.
            ahead = 2 * self._longest
            count = len(window.hashes) - ahead if window.fill(2 * ahead + 1) else len(window.hashes)
            known = self._known(window, count, after_new)
            for stretch in np.split(known, np.flatnonzero(np.diff(known)) + 1):
                rows = window.take(len(stretch))
                if stretch[0]:
                    self.n_skipped += rows.n_rows
                else:
                    continues = after_new and self._unrecorded
                    self._unrecorded.append(rows.n_rows + (self._unrecorded.pop() if continues else 0))
                    yield rows
                after_new = not stretch[0]

    def _run(self, number: int) -> _Run:
        entry = self._earlier[number]
        return _Run(int(entry[0]), int(entry[1]), entry[2:])

    def _known(self, window: "_Window", count: int, after_new: bool) -> Array:
        """Say which rows are known: of the first `count`, and of any further ones in a run that starts among them."""
        hashes, known = window.hashes, np.zeros(len(window.hashes), dtype=bool)
        for first, last in self._aligned_spans(window, count):
            known[max(first, 0) : last] = True
        # Where rows repeat too often to be aligned, only an exact copy of a run tells.
        for row, run in self._possible_copies(hashes, np.flatnonzero(~known[:count])):
            expected = known[row - 1] if row else not after_new
            telling = run.n_rows >= _TELLING_ROWS and len(set(run.marks.tolist())) >= _TELLING_ROWS / 2
            rows = slice(row, row + run.n_rows)
            if not known[row] and (expected or telling) and _digest(hashes[rows]) == run.digest:
                known[rows] = True
        return known[: max(count, np.flatnonzero(known).max(initial=0) + 1)]

    def _possible_copies(self, hashes: Array, rows: Array) -> list[tuple[int, _Run]]:
        """Return those of `rows` from which all of a run's marks are in place: in order, and longer runs first."""
        rows = rows[np.isin(hashes[rows], self._earlier[:, 2])]
        lengths, found = self._earlier[:, 0], []
        for n_rows in np.unique(lengths)[::-1].tolist() if len(rows) else []:
            numbers, starts = np.flatnonzero(lengths == n_rows), rows[rows + n_rows <= len(hashes)]
            own = _joint_hashes(self._earlier[numbers, 2:])
            here = _joint_hashes(hashes[starts[:, None] + _mark_places(n_rows)])
            for k in np.flatnonzero(np.isin(here, own)).tolist():
                found += [(int(starts[k]), self._run(number)) for number in numbers[own == here[k]]]
        return sorted(found, key=itemgetter(0))

    def _aligned_spans(self, window: "_Window", count: int) -> Iterator[tuple[int, int]]:
        """Yield where runs lie, if they start in the first `count` rows. They may reach past either end of the rows."""
        log_odds = window.log_odds
        least = np.log(_LEAST_ODDS * max(len(self._earlier), 1))
        for number, own in groupby(self._hits(window.hashes), itemgetter(0)):
            run, (_, places, rows) = self._run(number), np.array(list(own)).T
            if len(rows) * (log_odds - np.log(_N_MARKS * len(window.hashes))) < least:
                # Chance could have scattered these. It does not line them up.
                shifts, counts = np.unique(rows - places, return_counts=True)
                lined_up = rows - places == shifts[counts.argmax()]
                places, rows = places[lined_up], rows[lined_up]
            first, last = int(rows[0] - places[0]), int(rows[-1] + run.n_rows - places[-1])
            in_view = window.hashes[max(first, 0) : last]
            if first >= count or len(rows) * log_odds - np.log(len(in_view) or 1) < least:
                continue
            agree = _agreeing_marks(run, places, rows, window.hashes)
            if len(rows) == 1 and not agree.all() and len(agree) > 2:
                continue  # One row that has come again, in other company.
            _refuse_unclear(run, agree, rows, last - first)
            whole = first >= 0 and last <= len(window.hashes)
            self.n_edited += _digest(in_view) != run.digest if whole else not agree.all()
            yield first, last

    def _hits(self, hashes: Array) -> list[tuple[int, int, int]]:
        """Return the run, the place in it, and the row here, of each mark that stands here exactly once."""
        if not len(self._marks):
            return []
        values, rows, counts = np.unique(hashes, return_index=True, return_counts=True)
        lows, highs = (np.searchsorted(self._marks, values, side) for side in ("left", "right"))
        found: dict[tuple[int, int], set[int]] = {}
        for k in np.flatnonzero((highs > lows) & (counts == 1)).tolist():
            for position in self._mark_order[lows[k] : highs[k]].tolist():
                number, mark = divmod(position, _N_MARKS)
                place = _mark_places(self._run(number).n_rows)[mark]
                found.setdefault((number, int(rows[k])), set()).add(int(place))
        return sorted(
            (number, min(places), row) for (number, row), places in found.items() if len(places) == 1
        )


def _agreeing_marks(run: _Run, places: Array, rows: Array, hashes: Array) -> Array:
    """Say of each mark in view whether it stands where the nearest of the found marks puts it."""
    marked, firsts = np.unique(_mark_places(run.n_rows), return_index=True)
    expected = marked + (rows - places)[np.abs(marked[:, None] - places).argmin(axis=1)]
    in_view = (expected >= 0) & (expected < len(hashes))
    return hashes[expected[in_view]] == run.marks[firsts[in_view]]


def _refuse_unclear(run: _Run, agree: Array, rows: Array, n_spanned: int) -> None:
    """A few edits leave a run's ends plain. Many, or new rows among its own, do not."""
    plain_ends = agree[:2].any() and agree[-2:].any()
    in_order = (np.diff(rows) > 0).all() and n_spanned - run.n_rows <= 3 + 0.02 * run.n_rows
    if not (plain_ends and in_order and 2 * agree.sum() >= len(agree)):
        raise DataError(
            f"Some rows are from {run.n_rows:,} that were taken in before, but reordered, much changed or mixed with "
            "others, so it cannot be told which are new. Pass only the new rows, or begin a new state."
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

    def rows(self) -> Chunk:
        self._held = self._held if len(self._held) == 1 else [concatenate(self._held)]
        return self._held[0]

    @cached_property
    def log_odds(self) -> float:
        """The log of the odds against two different readings being equal in every column, going by the first rows."""
        first = np.unique(self.hashes[:_ODDS_ROWS], return_index=True)[1]
        columns = np.sort(_values(self.rows().take(first)), axis=0)
        n, n_levels = len(columns), 1 + np.count_nonzero(np.diff(columns, axis=0), axis=0)
        # A column that shows almost no ties has many more levels than rows.
        levels = np.maximum(n_levels, n * (n - 1) / 2 / (n - n_levels + 1) * (2 * n_levels > n))
        # Halved, since columns move together.
        return float(np.log(levels).sum() / 2)

    def take(self, count: int) -> Chunk:
        rows = self.rows()
        self._held, self.hashes = [rows.between(count, rows.n_rows)], self.hashes[count:]
        return rows.between(0, count)


@lru_cache
def _mark_places(n_rows: int) -> Array:
    """Return evenly spaced rows, and a second at each end, since a log's last row may be half written."""
    inner = 1 + np.arange(_N_MARKS - 2) * (n_rows - 3) // (_N_MARKS - 3)
    return np.sort(np.clip([0, *inner, n_rows - 1], 0, n_rows - 1))


def _values(rows: Chunk) -> Array:
    # Adding zero makes -0.0 and 0.0 one value.
    return np.column_stack([rows.X, rows.y, rows.weights]) + 0.0


def _row_hashes(rows: Chunk) -> Array:
    return _joint_hashes(_values(rows).view(np.uint64))


def _joint_hashes(bits: Array) -> Array:
    return scrambled(bits + scrambled(np.arange(1, bits.shape[1] + 1, dtype=np.uint64))).sum(axis=1)


def _digest(hashes: Array) -> int:
    return int.from_bytes(blake2b(hashes.tobytes(), digest_size=8).digest())
