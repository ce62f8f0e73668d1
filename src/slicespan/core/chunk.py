"""A run of rows, and the pass that maps a function over such runs."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .arrays import Array, namespace, to_host


class Columns:
    """A matrix held as separate columns, as frames and Arrow hold it. Only a tile at a time is stacked."""

    def __init__(self, columns: Sequence[Array], rows: range | None = None) -> None:
        self._columns = columns
        self._rows = range(len(columns[0])) if rows is None else rows
        self.shape = (len(self._rows), len(columns))

    def __getitem__(self, rows: Any) -> "Columns":
        if isinstance(rows, tuple):
            run: slice = rows[0]
            return Columns(self._columns, self._rows[run])
        return Columns([column[rows] for column in self._own()])

    def _own(self) -> list[Array]:
        rows = slice(self._rows.start, self._rows.stop, self._rows.step)
        return [column[rows] for column in self._columns]

    def stacked(self) -> Array:
        return np.concatenate(self._own(), dtype=np.float64).reshape(self.shape[::-1]).T


class Chunk(NamedTuple):
    """Rows of a data set. Every field but `start` has one entry a row, or is None."""

    X: Any
    y: Any = None
    w: Any = None
    #: The level of a categorical covariate, for partial SIR.
    level: Any = None
    #: Rows that share a value here share a cross-validation fold.
    group: Any = None
    #: The basis of y, where it has been evaluated beforehand.
    basis_values: Any = None
    #: What orders rows of equal y, where X is in coordinates that rounding can change.
    tiebreak: Any = None
    #: Where order shows dependence: each row's place in the data.
    position: Any = None
    #: A stable number for the first row.
    start: int = 0

    @property
    def n_rows(self) -> int:
        return self.X.shape[0]

    @property
    def weights(self) -> Array:
        return np.ones(self.n_rows) if self.w is None else self.w

    @property
    def placed(self) -> Any:
        """A field that lives where the rows do. Where X has been left out, it is an empty array on the host."""
        return self.X if self.X.shape[1] or self.y is None else self.y

    @property
    def is_on_host(self) -> bool:
        return isinstance(self.placed, np.ndarray | Columns)

    def each(self, function: Callable[[Any], Any]) -> "Chunk":
        """Apply `function` to every per-row field."""
        return Chunk._make([*(None if field is None else function(field) for field in self[:-1]), self.start])

    def between(self, first: int, last: int) -> "Chunk":
        rows = slice(first, min(last, self.n_rows))
        return self.each(lambda field: field[rows, ...])._replace(start=self.start + first)

    def take(self, rows: Array) -> "Chunk":
        """Return the rows that a mask or a list of positions names."""
        xp = namespace(rows)
        positions = xp.nonzero(rows)[0] if rows.dtype == xp.bool else rows
        if xp is np:
            return self.each(lambda field: _rows_at(field, positions))
        return self.each(lambda field: xp.take(field, positions, axis=0))

    def counted(self) -> "Chunk":
        """Return the rows whose weight is above zero."""
        return self if self.w is None else self.take(self.w > 0)

    def on_host(self) -> "Chunk":
        return self.dense().each(to_host)

    def dense(self) -> "Chunk":
        """Return the chunk with X as one array."""
        return self._replace(X=self.X.stacked()) if isinstance(self.X, Columns) else self

    def reweighted(self, factor: Array) -> "Chunk":
        return self._replace(w=factor if self.w is None else self.w * factor)


def _rows_at(field: Any, positions: Array) -> Any:
    # `take` is the quicker, but would first copy an array that is not row-major.
    row_major = isinstance(field, np.ndarray) and field.flags.c_contiguous
    return field.take(positions, axis=0) if row_major else field[positions]


#: Maps a function over every chunk of a data set, and returns the merged results.
Pass: TypeAlias = Callable[[Callable[[Chunk], Any]], Any]


def concatenate(chunks: Sequence[Chunk]) -> Chunk:
    fields = zip(*(chunk[:-1] for chunk in chunks))
    return Chunk._make([*(None if parts[0] is None else np.concatenate(parts) for parts in fields), 0])


def add(left: Any, right: Any) -> Any:
    """Add two results of a pass: tuples field by field, and all else with `+`. None is nothing."""
    if left is None or right is None:
        return right if left is None else left
    if isinstance(left, tuple):
        return _like(left, map(add, left, right))
    return left + right


def add_all(results: Iterable[Any]) -> Any:
    total = None
    for result in results:
        total = add(total, result)
    return total


def result_on_host(result: Any) -> Any:
    """Bring the arrays of a pass's result back from their device. Lists hold rows, and stay there."""
    if isinstance(result, tuple):
        return _like(result, map(result_on_host, result))
    return to_host(result) if hasattr(result, "device") else result


def _like(template: tuple[Any, ...], fields: Iterable[Any]) -> tuple[Any, ...]:
    return getattr(template, "_make", tuple)(fields)
