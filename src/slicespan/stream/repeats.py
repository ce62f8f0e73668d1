"""Follow one file, and pass over the rows that the stream has taken in from earlier ones.

What one file repeats, it means to. So each remembered row cancels one row of the file at most, and a run that is killed
and started again skips exactly what it had taken.
"""

from collections.abc import Iterator

import numpy as np

from ..core.arrays import Array
from ..core.chunk import Chunk, concatenate
from .ledger import OF_X, OF_Y, OPENING_ROWS, Digests, Ledger, Span, row_hashes, values_of
from .version1_ledger import exact_hashes, version1_spans

# Single rows count as repeats if there are this many times more of them than chance would give.
_ODDS = 20
# A row that has come more often than this, such as an idle machine's, is known only by its neighbours.
_RARE = 2
# So many known rows, or so long a run, are no coincidence.
_TELLING_ROWS = 8
_CONTEXT_ROWS, _SAMPLE_ROWS = 64, 500


class Repeats:
    def __init__(self, ledger: Ledger) -> None:
        self._recent = ledger.recent()
        self._order = np.argsort(self._recent, kind="stable")
        self._sorted, self._used = self._recent[self._order], np.zeros(len(self._recent), bool)
        self._runs = np.array(ledger.runs, np.uint64).reshape(-1, 3)
        self._runs_used = np.zeros(len(self._runs), bool)
        self._old_runs = np.array(ledger.version1_runs, np.uint64)
        #: Where runs begin among the recent rows.
        self._edges = len(self._recent) - np.cumsum(self._runs[::-1, 0].astype(int))[::-1]
        #: How often two readings are equal by chance, and from how many rows that was judged.
        self._chance, self._n_judged = 1.0, 0
        self.n_skipped = self.n_edited = 0
        #: The hash of the file's first row, which names the file as it grows.
        self.opening: str | None = None

    def new_rows(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        """Yield the rows that are new. Only those that may open a known run wait for the rows after them."""
        held: list[Chunk] = []
        # The last row before those held: whether it was known, and its place among the recent rows, or −1.
        before = True, -1
        while True:
            chunk = next(chunks, None)
            held += [] if chunk is None else [chunk]
            if held:
                rows = held[0] if len(held) == 1 else concatenate(held)
                self.opening = self.opening or str(exact_hashes(rows.between(0, 1))[0])
                known, before = self._known(rows, before, final=chunk is None)
                held = [rows.between(len(known), rows.n_rows)] * (len(known) < rows.n_rows)
                self.n_skipped += int(known.sum())
                if not known.all():
                    decided = rows.between(0, len(known))
                    yield decided.take(~known) if known.any() else decided
            if chunk is None:
                return

    def _known(self, rows: Chunk, before: tuple[bool, int], final: bool) -> tuple[Array, tuple[bool, int]]:
        """Say which of the leading rows are known. Unless these are the `final` rows, the last few may have to wait."""
        if not len(self._runs) and not len(self._old_runs):
            return np.zeros(rows.n_rows, bool), (False, -1)
        hashes = row_hashes(rows)
        # A few rows say too little of how often rows repeat.
        if not final and rows.n_rows < _CONTEXT_ROWS and self._remembers(hashes).any():
            return np.zeros(0, bool), before
        if rows.n_rows > self._n_judged:
            self._n_judged, self._chance = (
                min(rows.n_rows, _SAMPLE_ROWS),
                _chance_of_a_repeat(rows.between(0, _SAMPLE_ROWS)),
            )
        places = self._single_rows(hashes)
        edited = self._aligned(hashes, places, before[1])
        runs, certain = self._whole_runs(hashes, before[0], final)
        old_runs, old_certain = version1_spans(self._old_runs, rows, self._chance, final)
        count, known = min(certain, old_certain), places >= 0
        if not final and self._chance * len(self._recent) < 0.1 and not known[-1]:
            # A few remembered rows at the end may be the first of many.
            count = min(count, rows.n_rows - _leading(self._remembers(hashes[:-_CONTEXT_ROWS:-1])))
        for _, first, last in sorted(runs + old_runs, key=lambda span: -span.first):
            known[first:last], count = True, first if first < count < last else count
        self._used[places[:count][places[:count] >= 0]] = True
        self._runs_used[[span.number for span in runs if span.first < count]] = True
        self._old_runs = np.delete(
            self._old_runs, [span.number for span in old_runs if span.first < count], axis=0
        )
        self.n_edited += int(edited[:count].sum())
        return known[:count], (bool(known[count - 1]), int(places[count - 1])) if count else before

    def _remembers(self, hashes: Array) -> Array:
        return np.searchsorted(self._sorted, hashes, "right") > np.searchsorted(self._sorted, hashes)

    def _single_rows(self, hashes: Array) -> Array:
        """Return each row's place among the recent ones, or −1. Its k-th coming in the file matches the k-th there."""
        low, high = (np.searchsorted(self._sorted, hashes, side) for side in ("left", "right"))
        places, rare = np.full(len(hashes), -1), np.flatnonzero((high > low) & (high - low <= _RARE))
        if len(rare) <= _ODDS * self._chance * len(hashes) * len(self._recent):
            return places
        for copy in range(_RARE):
            free = rare[(places[rare] < 0) & (low[rare] + copy < high[rare])]
            free = free[~self._used[self._order[low[free] + copy]]]
            free = free[np.unique(hashes[free], return_index=True)[1]]
            places[free] = self._order[low[free] + copy]
        return places

    def _aligned(self, hashes: Array, places: Array, place_before: int) -> Array:
        """Give places to the common and the edited rows that stand next to known ones. Return which are edited.

        An edited row has the X or the y of the row whose place it takes, in the same run as its known neighbour.
        """
        edited, anchored = np.zeros(len(hashes), bool), places >= 0
        if anchored.sum() + _TELLING_ROWS * (place_before >= 0) < min(_TELLING_ROWS, len(hashes)):
            return edited
        taken = self._used.copy()
        taken[places[anchored]] = True
        for first, last in (
            np.flatnonzero(np.diff(~anchored, prepend=False, append=False)).reshape(-1, 2).tolist()
        ):
            left, right = (
                places[first - 1] if first else place_before,
                places[last] if last < len(hashes) else -1,
            )
            for step, anchor in ((1, left), (-1, right)):
                rows = np.arange(first, last)[::step]
                theirs = anchor + step * np.arange(1, len(rows) + 1)
                count = _leading((theirs >= 0) & (theirs < len(taken)) & (places[rows] < 0)) * (anchor >= 0)
                theirs = theirs[: _leading(~taken[theirs[:count]])]
                difference = hashes[rows[: len(theirs)]] ^ self._recent[theirs]
                same_run = np.searchsorted(self._edges, theirs, "right") == np.searchsorted(
                    self._edges, anchor, "right"
                )
                count = _leading(
                    (difference == 0) | same_run & ((difference & OF_X == 0) | (difference & OF_Y == 0))
                )
                places[rows[:count]], taken[theirs[:count]] = theirs[:count], True
                edited[rows[:count]] = difference[:count] != 0
        return edited

    def _whole_runs(self, hashes: Array, after_known: bool, final: bool) -> tuple[list[Span], int]:
        """Return the remembered runs that are here, and how many rows are certain to open no other."""
        n, digests, lengths = len(hashes), Digests(hashes), self._runs[:, 0].astype(int)
        candidates, certain = [], n
        for opening in np.unique(np.minimum(lengths, OPENING_ROWS)).tolist():
            numbers = np.flatnonzero((np.minimum(lengths, OPENING_ROWS) == opening) & ~self._runs_used)
            own = digests.of(np.arange(max(n - opening + 1, 0)), opening)
            for start in np.flatnonzero(np.isin(own, self._runs[numbers, 1])).tolist():
                alike = numbers[self._runs[numbers, 1] == own[start]]
                fits = alike[start + lengths[alike] <= n]
                whole = fits[digests.of(np.full(len(fits), start), lengths[fits]) == self._runs[fits, 2]]
                candidates += [(start, -lengths[number], number) for number in whole.tolist()]
                certain = certain if final or len(fits) == len(alike) or len(whole) else min(certain, start)
        known, runs, used = np.zeros(n, bool), [], set()
        for start, _, number in sorted(candidates):
            rows = slice(start, start + lengths[number])
            # A short or monotonous run could come again by chance. It counts only where a known one has just ended.
            telling = lengths[number] >= _TELLING_ROWS and len(np.unique(hashes[rows])) >= _TELLING_ROWS / 2
            if (
                number not in used
                and not known[start]
                and (telling or (known[start - 1] if start else after_known))
            ):
                known[rows] = True
                runs.append(Span(number, start, start + int(lengths[number])))
                used.add(number)
        # The last few rows may open a run too, if they follow one or if many rows are coming at a time.
        if not final and (n >= 4 * _SAMPLE_ROWS or known[-OPENING_ROWS:].any()):
            certain = min(certain, max(n - OPENING_ROWS + 1, int(np.flatnonzero(known).max(initial=-1)) + 1))
        return runs, certain


def _leading(holds: Array) -> int:
    return len(holds) if holds.all() else int(holds.argmin())


def _chance_of_a_repeat(rows: Chunk) -> float:
    """Return about how often two different readings are equal in every column, from how finely each is recorded."""
    values = np.unique(values_of(rows), axis=0)
    n, n_levels = len(values), 1 + np.count_nonzero(np.diff(np.sort(values, axis=0), axis=0), axis=0)
    # A column that shows almost no ties has many more levels than rows.
    levels = np.maximum(n_levels, n * (n - 1) / 2 / (n - n_levels + 1) * (2 * n_levels > n))
    # Columns move together, so each counts for less.
    return float(np.exp(-0.6 * np.log(levels).sum()))
