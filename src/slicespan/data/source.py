"""A data set as every method sees it: something to make passes over."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ..core.arrays import Array, placed_like, scrambled, to_host
from ..core.chunk import Chunk, concatenate
from ..core.quantiles import Distribution, ScannedResponse
from ..errors import DataError
from ..model.design import Design, Roles
from ..model.preprocessing import learn_transforms, learns_from_rows, transform_names
from ..model.provenance import Provenance
from ..model.schema import Schema, non_finite_error
from .tiling import join_rows

Result = TypeVar("Result")

#: Row numbers leave this much room for each file or partition, so that they need no count of those before.
ROWS_PER_PART = 2**40
_DESIGN_ROWS = 20_000


class RowsLeftOut(Exception):
    """A pass found incomplete rows that an earlier look at y alone had counted. Start the fit again."""


class Source(ABC):
    schema: Schema
    #: Whether the rows are in memory, so that a pass costs no reading.
    resident = False
    roles = Roles()
    #: What the given weights have been multiplied by.
    weight_factor = 1.0
    _sample: tuple[float, Array, Chunk] | None = None
    _n_rows: int | None = None

    @abstractmethod
    def reduce(self, function: Callable[[Chunk], Any]) -> Any:
        """Make a pass: map `function` over the chunks, and merge the results."""

    @abstractmethod
    def preview(self) -> Chunk:
        """Return a few rows of positive weight, on the host, without a pass."""

    def responses(self) -> "Source":
        """Return the same rows with X left out, where that is cheaper to read."""
        return self

    def load(self) -> "Source":
        """Return the source to fit on. A small file becomes arrays in memory."""
        return self

    def with_columns(self, names: list[str] | None) -> "Source":
        """Return the source with these predictors, if it can pick columns by name."""
        return self

    def design(self, preprocess: str | Iterable[str] = ()) -> Design:
        """Learn how this source's columns become X."""
        names, sample = transform_names(preprocess), np.ones((1, self.schema.n_features))
        if learns_from_rows(names):
            sample = self.fitted(lambda own: own.sample(_DESIGN_ROWS).X if own.n_rows else sample)
        return Design(self.schema, self.roles, learn_transforms(names, self.schema, sample))

    def encoded(self, design: Design) -> "Source":
        """Return a source of the rows that `design` makes of these."""
        return _Encoded(self, design) if design.changes_columns or design.hashed_fields else self

    def provenance(self) -> Provenance:
        """Return the account of the rows that have been read."""
        return Provenance()

    def weight_totals(self) -> tuple[float, int]:
        """Return the sum of the weights as they were given, and how many are not zero."""
        return (
            self.responses().reduce(_weight_totals)
            if self.schema.weighted and self.n_rows
            else (self.n_rows, self.n_rows)
        )

    def with_frequencies(self) -> "Source":
        """Weights count rows. Where they average less than one, as normalised ones do, scale them up to one."""
        if not self.schema.weighted:
            return self
        total, count = self.weight_totals()
        if self.n_rows and not count:
            raise DataError("All sample weights are zero, so no row is left to fit.")
        return self if total >= count else _Rescaled(self, count / total)

    def for_few_passes(self) -> "Source":
        """Return the source for a fit that reads the rows only a few times, so that keeping them would not pay."""
        return self.load()

    def fitted(self, fit: "Callable[[Source], Result]", few_passes: bool = False) -> Result:
        """Call `fit` on the settled source, once more if the first try was told of rows to leave out."""
        source = self.for_few_passes() if few_passes else self.load()
        try:
            return fit(source.with_frequencies())
        except RowsLeftOut:
            return fit(source.with_frequencies())

    @property
    def n_rows(self) -> int:
        if self._n_rows is None:
            responses = self.responses()
            self._n_rows = (self.reduce(_count_rows) or 0) if responses is self else responses.n_rows
        return self._n_rows

    def distribution(self, select: Callable[[Chunk], Chunk]) -> Distribution:
        """Return the distribution of the y of the chunks that `select` makes of this source's."""
        responses = self.responses()
        if responses.resident and responses is not self:
            return responses.distribution(select)
        return ScannedResponse(responses.map(select).reduce)

    def map(self, function: Callable[[Chunk], Chunk]) -> "Source":
        """Return a source whose chunks are changed as they are read. Slicing still sees the original y."""
        return _Mapped(self, function)

    def apply(self, function: Callable[[Chunk], Array]) -> Any:
        """Return `function` of the rows, with a result for each row that was given."""
        return join_rows(self.reduce(lambda chunk: [function(chunk)]))

    def unlabelled(self) -> "Source":
        """Return the source in which only a missing predictor makes a row incomplete."""
        return self

    def sample(self, size: int) -> Chunk:
        """Return about `size` rows on the host, or all if there are no more. The same call gives the same rows."""
        share = min(1.0, size / max(self.n_rows, 1))
        if self._sample is None or self._sample[0] < share:
            tickets, chunks = self.reduce(partial(_draw, share))
            self._sample = share, np.concatenate(tickets), concatenate(chunks)
        drawn, all_tickets, rows = self._sample
        return rows if drawn == share else rows.take(all_tickets < share)

    def rows(self, purpose: str) -> Chunk:
        """Return every row, on the host, for a method that needs them all at once."""
        if not self.resident:
            raise DataError(f"{purpose} needs the data in memory. Pass arrays, or a sample of the rows.")
        return concatenate(self.reduce(lambda chunk: [chunk.on_host()]))

    def refuse_non_finite(self, *results: Array) -> None:
        """Explain a result that is not finite. NaN and infinity reach it, so X needs no scan of its own."""
        if all(np.isfinite(result).all() for result in results):
            return
        largest = np.max(self.reduce(_largest_by_column), axis=0)
        raise non_finite_error(largest, self.schema)


class Derived(Source):
    """A source with the rows and the response of another."""

    def __init__(self, parent: Source) -> None:
        self._parent, self.schema, self.resident = parent, parent.schema, parent.resident

    def preview(self) -> Chunk:
        return self._parent.preview()

    def distribution(self, select: Callable[[Chunk], Chunk]) -> Distribution:
        return self._parent.distribution(select)

    def sample(self, size: int) -> Chunk:
        return self._parent.sample(size)

    def weight_totals(self) -> tuple[float, int]:
        return self._parent.weight_totals()

    @property
    def n_rows(self) -> int:
        return self._parent.n_rows


class _Mapped(Derived):
    def __init__(self, parent: Source, function: Callable[[Chunk], Chunk]) -> None:
        super().__init__(parent)
        self._function = function

    def reduce(self, function: Callable[[Chunk], Any]) -> Any:
        return self._parent.reduce(partial(_composed, self._function, function))

    def preview(self) -> Chunk:
        return self._function(super().preview())

    def sample(self, size: int) -> Chunk:
        return self._function(super().sample(size))


class _Rescaled(_Mapped):
    def __init__(self, parent: Source, factor: float) -> None:
        super().__init__(parent, partial(_reweighted, factor))
        self.weight_factor = factor

    def with_frequencies(self) -> Source:
        return self

    def responses(self) -> Source:
        return _Rescaled(self._parent.responses(), self.weight_factor)

    def distribution(self, select: Callable[[Chunk], Chunk]) -> Distribution:
        return self._parent.distribution(partial(_composed, self._function, select))

    def rows(self, purpose: str) -> Chunk:
        return self._function(self._parent.rows(purpose))


def _reweighted(factor: float, chunk: Chunk) -> Chunk:
    return chunk._replace(w=chunk.w * factor)


def _weight_totals(chunk: Chunk) -> tuple[float, int]:
    weights = to_host(chunk.weights)
    return float(weights.sum()), int(np.count_nonzero(weights))


class _Encoded(_Mapped):
    def __init__(self, parent: Source, design: Design) -> None:
        super().__init__(parent, design.encode_rows)
        self._design, self.schema, self.roles = design, design.schema, parent.roles

    def load(self) -> Source:
        return _Encoded(self._parent.load(), self._design)

    def responses(self) -> Source:
        return self._parent.responses()

    def provenance(self) -> Provenance:
        return self._parent.provenance()

    def unlabelled(self) -> Source:
        return _Encoded(self._parent.unlabelled(), self._design)

    def apply(self, function: Callable[[Chunk], Array]) -> Any:
        return self._parent.apply(partial(_composed, self._function, function))


def _composed(first: Callable[[Any], Any], second: Callable[[Any], Any], value: Any) -> Any:
    return second(first(value))


def _count_rows(chunk: Chunk) -> int:
    return chunk.n_rows


def _largest_by_column(chunk: Chunk) -> list[Array]:
    return [np.abs(to_host(chunk.X).astype(float)).max(axis=0)]


def _draw(share: float, chunk: Chunk) -> tuple[list[Array], list[Chunk]]:
    """Keep the rows whose ticket, a hash of the row's number, is below `share`."""
    numbers = np.arange(chunk.start + 1, chunk.start + 1 + chunk.n_rows, dtype=np.uint64)
    tickets = (scrambled(numbers * 0x9E3779B97F4A7C15) >> 11) / 2.0**53
    rows = np.flatnonzero(tickets < share)
    drawn = chunk.take(placed_like(rows, chunk.X)).on_host()
    return [tickets[rows]], [drawn._replace(X=drawn.X.astype(float, copy=False))]
