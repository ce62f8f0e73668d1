"""What every file format offers: named columns, read in batches."""

import difflib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...core.arrays import Array
from ...errors import DataError, SlicespanError
from ...tables import listing

if TYPE_CHECKING:
    from .envi import Cube

STDIN = Path("-")
NUMBER = "number"
#: The kind of the columns that a target file brings.
JOINED = "in the target file"
_BATCH_BYTES = 2**22


class NoRows(DataError):
    """A file has a header and nothing else."""

    def __init__(self, message: str = "There are no rows of data below the header.") -> None:
        super().__init__(message)


class Spelling(NamedTuple):
    """What the user has said of how a text file writes its numbers."""

    decimal: str | None = None
    missing_words: Sequence[str] = ()


class Partners(NamedTuple):
    """For each row, which of a target file's keys it has, or −1."""

    positions: Array
    n_keys: int

    def matched(self) -> Array:
        return np.bincount(self.positions + 1, minlength=self.n_keys + 1)[1:] > 0


class Batch(NamedTuple):
    #: The numeric columns as a matrix of floats, with NaN where a value is missing.
    numbers: Array
    #: One Arrow array a carried column, as the file has it.
    carried: list[Any]
    #: How many closing rows bear a label such as "mean".
    n_suspect: int = 0
    partners: Partners | None = None

    def take(self, rows: Array) -> "Batch":
        partners = self.partners and self.partners._replace(positions=self.partners.positions[rows])
        return Batch(self.numbers[rows], [column.take(rows) for column in self.carried], 0, partners)


class Table(ABC):
    path: Path
    #: For each column, NUMBER or the reason that it is no predictor, such as "text".
    kinds: dict[str, str]
    #: The columns of true and false, which are read as 1 and 0.
    booleans = frozenset[str]()
    #: None where only reading all of the file would tell. Such a file is parsed once, and kept.
    n_rows: int | None = None
    #: Where this part of a file starts.
    first_row = 0
    #: How many rows that a label marks as totals the last reading passed over.
    totals_rows = 0
    #: Further words that mark a missing value.
    missing_words: Sequence[str] = ()
    _stamps: list[tuple[int, int]] | None = None

    @abstractmethod
    def batches(self, numeric: Sequence[str], carried: Sequence[str]) -> Iterator[Batch]:
        """Yield the named columns."""

    def parts(self) -> "list[Table]":
        """Return pieces that workers can read independently."""
        return [self]

    def files(self) -> list[Path]:
        """Return every file that reading this table opens."""
        return [self.path]

    @property
    def image(self) -> "Cube | None":
        """The cube whose pixels the rows are, if they are."""
        return None

    def holds_text(self, name: str) -> bool:
        return self.kinds[name] == "text"

    def scaling(self, names: Sequence[str]) -> tuple[Array, Array] | None:
        """Return the gains and offsets of columns that `batches` gives as they are stored."""
        return None

    def carried_type(self, name: str) -> Any:
        """Return a column's Arrow type, if the file declares one and holds a value of it."""
        return None

    def refuse_if_changed(self) -> None:
        """Call on opening and after each reading: passes over a file that changes would mix two data sets."""
        if self.n_rows is not None:
            stamps = [(own.st_size, own.st_mtime_ns) for own in map(Path.stat, self.files())]
            self._stamps = self._stamps or stamps
            if stamps[: len(self._stamps)] != self._stamps:
                raise DataError(
                    f"{self.label} changed while it was being read. Run again once it is complete."
                )

    @property
    def has_rows(self) -> bool:
        return self.n_rows != 0 and set(self.kinds.values()) != {"empty"}

    @property
    def can_reopen(self) -> bool:
        return True

    @property
    def label(self) -> str:
        return "standard input" if self.path == STDIN else str(self.path)

    def find(self, name: str) -> str | None:
        """Return the column that `name` means, forgiving letter case and spaces where that is unambiguous."""
        if name in self.kinds:
            return name
        alike = [own for own in self.kinds if plain(own) == plain(name)]
        return alike[0] if len(alike) == 1 else None

    def resolve(self, names: Sequence[str]) -> list[str]:
        resolved = []
        for name in names:
            own = self.find(name)
            if own is None:
                close = difflib.get_close_matches(name, list(self.kinds)[:5000], n=3)
                hint = (
                    f"Did you mean {' or '.join(map(repr, close))}?"
                    if close
                    else f"It has {listing(self.kinds)}."
                )
                raise DataError(f"{self.label} has no column {name!r}. {hint}")
            resolved.append(own)
        return resolved


def plain(name: str) -> str:
    return " ".join(name.split()).casefold()


def batch_rows(n_columns: int) -> int:
    return min(max(_BATCH_BYTES // (8 * max(n_columns, 1)), 256), 2**17)


def distinct_names(names: Sequence[str], label: str) -> list[str]:
    """Name the nameless columns, and refuse a name that stands twice."""
    names = [name or f"unnamed_{position}" for position, name in enumerate(names, 1)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"{label} has two columns named {twice[0]!r}. Rename one.")
    return names


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report whatever a format's library raises on a damaged file as an error that names the file."""
    try:
        yield
    except (SlicespanError, MemoryError):
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
        raise DataError(f"{path} cannot be read: {cause[:300]}") from error


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        package = module.split(".")[0].replace("_", "-")
        raise SlicespanError(f"This needs {package}: install slicespan with its '{extra}' extra.") from None


def listed_rows(tables: Sequence[Table]) -> int | None:
    """Return the rows that the files declare, complete or not. Text declares none."""
    counts = [table.n_rows for table in tables if table.n_rows is not None]
    return sum(counts) if len(counts) == len(tables) else None
