"""Find values that stand for "missing": one that repeats far outside a column's other values."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from ..core.arrays import Array
from ..errors import DataError, option
from ..tables import listing, plural

# A column with fewer distinct values than this may hold designed levels, such as doses of 1, 10 and 1,000.
_MANY_VALUES = 12
# Another cell is near a value if it lies this share as far from the centre. The value must outnumber those cells
# several times, as a cap does not.
_NEAR, _NEAR_CONVENTIONAL, _OUTNUMBERING = 0.2, 0.5, 4
# No measurement has these values, so they count even once.
_UNMISTAKABLE, _ENORMOUS = (-999.0, -9999.0), 1e30
_PREVIEW_ROWS = 200


def _all_nines(values: Array) -> Array:
    """99, −999, 99.99 and their kin."""
    sizes = np.abs(values)
    shortfall = 10 ** np.ceil(np.log10(sizes)) - sizes
    return (
        (sizes >= 99)
        & (shortfall <= 1)
        & (np.abs(np.log10(shortfall) - np.round(np.log10(shortfall))) < 1e-2)
    )


def _is_no_level(values: Array) -> Array:
    """Say which values mark a gap even among a few designed levels. 99 does not: flags use it as a code."""
    return (_all_nines(values) & ((values < 0) | (values > 100))) | (np.abs(values) >= _ENORMOUS)


def _conventional(values: Array) -> Array:
    """Say which values look chosen: all nines, one digit and zeros, the limit of an integer type, or enormous."""
    sizes = np.abs(values)
    digits, bits = sizes / 10 ** np.floor(np.log10(sizes)), np.round(np.log2(sizes))
    limit = (bits >= 8) & (np.abs(sizes - 2**bits) <= 1) & (sizes == np.round(sizes))
    return _all_nines(values) | (np.abs(digits - np.round(digits)) < 1e-6) | limit | (sizes >= 1e19)


@dataclass
class Placeholders:
    """By column and far-out value: how often it stands there, how often it must, and how many cells lie near it."""

    counts: Counter[tuple[str, float]] = field(default_factory=Counter)
    near: Counter[tuple[str, float]] = field(default_factory=Counter)
    needed: dict[tuple[str, float], float] = field(default_factory=dict)
    #: By column: the values between which nothing is far out, going by the first batch.
    fences: Array | None = field(default=None, compare=False)

    def __add__(self, other: "Placeholders") -> "Placeholders":
        return Placeholders(self.counts + other.counts, self.near + other.near, other.needed | self.needed)

    def take(self, values: Array, names: list[str], selected: Array | None) -> None:
        """Look closely at the far-out columns that end in a conventional value, or in which values repeat."""
        if not values.size:
            return
        ends, first = np.array([np.fmin.reduce(values), np.fmax.reduce(values)]), self.fences is None
        with np.errstate(all="ignore"):
            if self.fences is None:
                self.fences = _fences(values, ends)
            suspects = np.flatnonzero(_beyond(ends, self.fences))
            if not len(suspects):
                return
            if first:
                repeats = [_has_repeats(values[:, column]) for column in suspects]
            else:
                repeated = {name for (name, _), count in self.counts.items() if count > 2}
                repeats = [names[column] in repeated for column in suspects]
            for column in suspects[np.array(repeats) | _conventional(ends[:, suspects]).any(axis=0)].tolist():
                self._tally(
                    names[column], values[:, column] if selected is None else values[selected, column]
                )

    def _tally(self, name: str, column: Array) -> None:
        distinct, counts = np.unique(column[np.isfinite(column)], return_counts=True)
        many = len(distinct) >= _MANY_VALUES
        ordinary = distinct if many else distinct[~(_is_no_level(distinct))]
        if not len(ordinary):
            return
        trim = max(len(ordinary) // 20, 2) * many
        low, centre, high = ordinary[[trim, len(ordinary) // 2, -1 - trim]]
        far = np.flatnonzero(((distinct < 2 * low - high) | (distinct > 2 * high - low)) & (distinct != 0))
        candidates = {*far[np.argsort(-counts[far], kind="stable")[:3]], *far[:1], *far[-1:]}
        for k in sorted(candidates):
            value, key = distinct[k], (name, float(distinct[k]))
            # Another conventional value is no sign that this one is real.
            beside = far[_all_nines(distinct[far]) | (far == k)]
            reach = _NEAR_CONVENTIONAL if _conventional(value) else _NEAR
            near = np.delete(counts * ((distinct - centre) / (value - centre) > reach), beside).sum()
            self.counts[key] += int(counts[k])
            self.near[key] += int(near)
            once = value in _UNMISTAKABLE or (
                abs(value) >= _ENORMOUS and abs(value) > 1e12 * max(abs(low), abs(high))
            )
            # Replicates and duplicate rows repeat every value alike.
            usual = np.median(counts) if abs(value - centre) < 20 * (high - low) else 1
            self.needed[key] = 1 if once else 2 if _conventional(value) else 2 * usual + 1

    def refuse(self) -> None:
        found = [
            (name, value, count)
            for (name, value), count in self.counts.items()
            if count >= self.needed[name, value] + _OUTNUMBERING * self.near[name, value]
            and count > self._as_far(name, value)
        ]
        if not found:
            return
        column, value, count = max(found, key=lambda entry: entry[2])
        others = listing(dict.fromkeys(entry[0] for entry in found if entry[0] != column), 8)
        marks = [_shortest(own) for own in sorted({entry[1] for entry in found})][:5]
        raise DataError(
            f"Column {column!r} holds {_shortest(value)} in {plural(count, 'row')}, far outside its other values"
            f"{f' (so do {others})' * bool(others)}. If that marks a missing value, pass "
            f"{option('missing', marks if len(marks) > 1 else marks[0])}; if it is real, pass "
            f"{option('missing', 'none')}."
        )

    def _as_far(self, name: str, value: float) -> int:
        """Count the lone values that other batches had as far out: in a long tail, two can be equal by chance."""
        return sum(
            own == name and count == 1 and other != value and 0.5 < other / value < 2
            for (own, other), count in self.counts.items()
        )


def _has_repeats(column: Array) -> bool:
    ordered = np.sort(column)
    return bool((ordered[1:] == ordered[:-1]).any())


def _fences(values: Array, ends: Array) -> Array:
    """Return, from a few rows, the bulk of each column widened by its own width on each side."""
    preview = values[:: max(len(values) // _PREVIEW_ROWS, 1)]
    preview = np.sort(np.where((preview == ends[0]) | (preview == ends[1]), np.nan, preview), axis=0)
    last = np.maximum(np.isfinite(preview).sum(axis=0) - 1, 0)
    low, high = np.take_along_axis(preview, np.array([last // 14, last - last // 14]), axis=0)
    # A column of two values has no bulk between them, and one that is all placeholders has none at all.
    bare = np.where(_is_no_level(ends), 0, ends)
    return np.where(np.isnan(low), np.nan_to_num(bare), [2 * low - high, 2 * high - low])


def _beyond(ends: Array, fences: Array) -> Array:
    return (((ends < fences[0]) | (ends > fences[1])) & (ends != 0)).any(axis=0)


def _shortest(value: float) -> float:
    """Return the number as it was written, before a 32-bit column stored it."""
    with np.errstate(over="ignore"):
        value = float(str(np.float32(value))) if float(np.float32(value)) == value else value
    return int(value) if value.is_integer() and abs(value) < 1e15 else value
