"""Factors: columns of labels, each of which becomes an indicator for every level but its first."""

import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from ..core.arrays import Array
from ..errors import DataError, option
from .labels import label_code

MAX_LEVELS = 1000
#: The level of a factor's gaps, where gaps are filled.
MISSING_LEVEL = "(missing)"
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


class Levels(NamedTuple):
    """The levels of a factor, or the classes of y. A factor's first level is its baseline."""

    labels: tuple[str, ...]
    counts: tuple[int, ...]

    @classmethod
    def of(cls, counts: Counter[str]) -> "Levels":
        """Sort the labels, numbers by size. Spellings of one level, such as 1 and 1.0, are joined."""
        by_code: dict[float, tuple[str, int]] = {}
        for label in sorted(
            counts, key=lambda label: (_is_word(label), 0 if _is_word(label) else label_code(label), label)
        ):
            first, count = by_code.get(code := label_code(label), (label, 0))
            by_code[code] = first, count + counts[label]
        return cls(
            tuple(label for label, _ in by_code.values()), tuple(count for _, count in by_code.values())
        )

    def __or__(self, other: "Levels") -> "Levels":
        """Return these levels in their order, followed by any that only `other` has."""
        counts = dict(zip(self.codes.tolist(), zip(self.labels, self.counts)))
        for code, label, count in zip(other.codes.tolist(), other.labels, other.counts):
            first, before = counts.get(code, (label, 0))
            counts[code] = first, before + count
        return Levels(
            tuple(label for label, _ in counts.values()), tuple(count for _, count in counts.values())
        )

    @property
    def codes(self) -> Array:
        return _codes(self.labels)

    @property
    def indicated(self) -> tuple[str, ...]:
        """The levels that have a column. A lone level keeps one, which is constant."""
        return self.labels[1:] or self.labels

    def lookalikes(self) -> tuple[str, str] | None:
        """Return two labels that differ only in case, width, spaces or a closing full stop."""
        seen: dict[str, str] = {}
        for label in self.labels:
            key = "".join(normalize("NFKC", label).casefold().split()).rstrip(".")
            if seen.setdefault(key, label) != label:
                return seen[key], label
        return None

    def positions(self, codes: Array) -> Array:
        """Return each code's place among the levels, and −1 for one that is not among them."""
        own, order = self.codes, np.argsort(self.codes)
        if MISSING_LEVEL in self.labels:
            codes = np.where(np.isnan(codes), label_code(MISSING_LEVEL), codes)
        nearest = order[np.minimum(np.searchsorted(own[order], codes), len(own) - 1)]
        return np.where(own[nearest] == codes, nearest, -1)

    def indicators(self, codes: Array) -> Array:
        """A row of an unseen level gets each level's share of the training rows, and so belongs to none."""
        positions, first = self.positions(codes), len(self.labels) - len(self.indicated)
        table = (positions[:, None] == np.arange(first, len(self.labels))).astype(float)
        table[positions < 0] = np.array(self.counts[first:]) / sum(self.counts)
        return table


@lru_cache(maxsize=256)
def _codes(labels: tuple[str, ...]) -> Array:
    return np.array([label_code(label) for label in labels])


def _is_word(label: str) -> bool:
    try:
        return float(label) != label_code(label)
    except ValueError:
        return True


def refuse_numbers_with_words(column: str, counts: Counter[str]) -> None:
    """Refuse measurements with cells such as <0.05 or "n.d.", which would pass for labels."""
    words = [label for label in counts if label != MISSING_LEVEL and not _NUMBER.fullmatch(label)]
    numbers = [label for label in counts if _NUMBER.fullmatch(label)]
    measured = len(numbers) > 20 or any(not own.lstrip("+-").isdecimal() for own in numbers)
    if words and len(numbers) > len(words) and (measured or any(word[:1] in "<>≤≥" for word in words)):
        raise DataError(
            f"{column} holds numbers, but also {max(words, key=counts.__getitem__)[:60]!r}, which is "
            "not one. Correct it, "
            f"name it with {option('missing')}, or name the column in {option('categorical')} if its values are labels."
        )


def refuse_too_many(column: str, counts: Counter[str], finished: bool = True) -> None:
    """`finished` is false where more rows may follow."""
    n_rows = counts.total()
    if len(counts) > (min(MAX_LEVELS, max(0.75 * n_rows, 2)) if finished else MAX_LEVELS):
        refuse_numbers_with_words(column, counts)
        raise DataError(
            f"{column} holds {len(counts):,} different labels in {n_rows:,} rows, too many to be "
            "levels or classes (the "
            f"limit is {MAX_LEVELS:,}). If they name the rows, leave them out. If they are numbers stored "
            "as text, convert them."
        )
