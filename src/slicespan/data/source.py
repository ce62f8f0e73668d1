"""A data set as every method sees it: something to make passes over."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..core.arrays import Array, count_fractional, to_host
from ..core.chunk import Chunk, concatenate
from ..core.dependence import Dependence
from ..core.memory import check_memory
from ..core.quantiles import Distribution, ScannedResponse
from ..errors import DataError
from ..model.design import Design, Roles
from ..model.provenance import Provenance
from ..model.schema import Schema, non_finite_error
from .sampling import MOST_SORTED_ROWS, by_content, by_position
from .tiling import join_rows

Result = TypeVar("Result")

#: Row numbers leave this much room for each file or partition, so that they need no count of those before.
ROWS_PER_PART = 2**40
#: Stands for y among the positions of columns.
RESPONSE = -1
LabelCounts = dict[int, Counter[str]]
# A method that holds its rows works on about this many copies of them.
_COPIES = 4


class RowsLeftOut(Exception):
    """A pass found incomplete rows that an earlier look at y alone had counted. Start the fit again."""


class WeightTotals(NamedTuple):
    total: float
    squares: float
    n_positive: int
    n_fractional: int

    @classmethod
    def of(cls, chunk: Chunk) -> "WeightTotals":
        weights = to_host(chunk.weights)
        return cls(
            float(weights.sum()),
            float(weights @ weights),
            int(np.count_nonzero(weights)),
            count_fractional(weights),
        )


class Source(ABC):
    schema: Schema
    #: Whether the rows are in memory, so that a pass costs no reading.
    resident = False
    roles = Roles()
    #: What the given weights have been multiplied by, and whether they are relative.
    weight_factor = 1.0
    relative_weights = False
    #: Set where rows are known to come in groups.
    dependence: Dependence | None = None
    _sample: tuple[int, Chunk] | None = None
    _n_rows: int | None = None

    @abstractmethod
    def reduce(self, function: Callable[[Chunk], Any]) -> Any:
        """Make a pass: map `function` over the chunks, and merge the results."""

    @abstractmethod
    def preview(self) -> Chunk:
        """Return a few rows of positive weight, on the host, without a pass."""

    @abstractmethod
    def head(self) -> Chunk:
        """Return the first rows of positive weight, in their order, on the host, without a pass."""

    def responses(self) -> "Source":
        """Return the same rows with X left out, where that is cheaper to read."""
        return self

    def load(self) -> "Source":
        """Return the source to fit on. A small file becomes arrays in memory."""
        return self

    def encoded(self, design: Design) -> "Source":
        """Return a source of the rows that `design` makes of these."""
        return (
            Recoded(self, design.encode_rows, design.schema)
            if design.changes_columns or design.hashed_fields
            else self
        )

    def label_counts(self) -> LabelCounts:
        """Return how often each label stands in each factor, and in y."""
        return {}

    def provenance(self) -> Provenance:
        """Return the account of the rows that have been read."""
        return Provenance()

    def weight_totals(self) -> WeightTotals:
        """Return the sums of the weights as they were given."""
        if self.schema.weighted and self.n_rows:
            return self.responses().reduce(WeightTotals.of)
        return WeightTotals(self.n_rows, self.n_rows, self.n_rows, 0)

    def with_frequencies(self) -> "Source":
        """Whole weights count rows. Others are relative, and are scaled to sum to the effective number of rows."""
        if not self.schema.weighted:
            return self
        totals = self.weight_totals()
        if self.n_rows and not totals.n_positive:
            raise DataError("All sample weights are zero, so no row is left to fit.")
        return _Rescaled(self, totals.total / totals.squares) if totals.n_fractional else self

    def for_few_passes(self) -> "Source":
        """Return the source for a fit that reads the rows only a few times, so that keeping them would not pay."""
        return self.load()

    def run(self, work: "Callable[[Source], Result]", few_passes: bool = False) -> Result:
        """Call `work` on the loaded source, once more if its first pass over X found rows to leave out."""
        source = self.for_few_passes() if few_passes else self.load()
        try:
            return work(source)
        except RowsLeftOut:
            return work(source)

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
        """Return about `size` rows on the host, or all if there are no more.

        Their order in the source plays no part.
        """
        size = min(size, self.n_rows)
        if self._sample is None or self._sample[0] != size:
            sortable = size < self.n_rows <= MOST_SORTED_ROWS and self.schema.n_responses
            rows = by_content(self.reduce, self.responses().reduce, size) if sortable else self.draw(size)
            self._sample = size, rows
        return self._sample[1]

    def draw(self, size: int) -> Chunk:
        """Return about `size` rows by their position, in one pass."""
        return by_position(self.reduce, size / max(self.n_rows, 1))

    def rows(self, purpose: str) -> Chunk:
        """Return every row, on the host, for a method that needs them all at once."""
        if not self.resident:
            check_memory(
                purpose, _COPIES * 8 * self.n_rows * self.schema.n_features, "Pass a sample of the rows."
            )
        return concatenate(self.reduce(_on_host))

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
        self.weight_factor, self.relative_weights = parent.weight_factor, parent.relative_weights
        self.dependence = parent.dependence

    def head(self) -> Chunk:
        return self._parent.head()

    def preview(self) -> Chunk:
        return self._parent.preview()

    def distribution(self, select: Callable[[Chunk], Chunk]) -> Distribution:
        return self._parent.distribution(select)

    def sample(self, size: int) -> Chunk:
        return self._parent.sample(size)

    def draw(self, size: int) -> Chunk:
        return self._parent.draw(size)

    def weight_totals(self) -> WeightTotals:
        return self._parent.weight_totals()

    @property
    def n_rows(self) -> int:
        return self._parent.n_rows


class Unchanged(Derived):
    """The rows of another source, with their dependence."""

    def __init__(self, parent: Source, dependence: Dependence) -> None:
        super().__init__(parent)
        self.dependence = dependence

    def reduce(self, function: Callable[[Chunk], Any]) -> Any:
        return self._parent.reduce(function)

    def responses(self) -> Source:
        return self._parent.responses()

    def rows(self, purpose: str) -> Chunk:
        return self._parent.rows(purpose)

    def with_frequencies(self) -> Source:
        return self


class _Mapped(Derived):
    def __init__(self, parent: Source, function: Callable[[Chunk], Chunk]) -> None:
        super().__init__(parent)
        self._function = function

    def reduce(self, function: Callable[[Chunk], Any]) -> Any:
        return self._parent.reduce(partial(_composed, self._function, function))

    def preview(self) -> Chunk:
        return self._function(super().preview())

    def head(self) -> Chunk:
        return self._function(super().head())

    def sample(self, size: int) -> Chunk:
        return self._function(super().sample(size))

    def draw(self, size: int) -> Chunk:
        return self._function(super().draw(size))


class _Rescaled(_Mapped):
    def __init__(self, parent: Source, factor: float) -> None:
        super().__init__(parent, partial(_reweighted, factor))
        self.weight_factor, self.relative_weights = factor, True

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


class Recoded(_Mapped):
    """The rows of another source with other columns of X, made row by row as they are read."""

    def __init__(self, parent: Source, function: Callable[[Chunk], Chunk], schema: Schema) -> None:
        super().__init__(parent, function)
        self.schema, roles = schema, parent.roles
        self.roles = Roles(roles.targets, missing=roles.missing, categorical=roles.categorical)

    def sample(self, size: int) -> Chunk:
        """Rows are ordered by the columns as they are made here, as those of a table built by hand would be."""
        return Source.sample(self, size)

    def load(self) -> Source:
        loaded = self._parent.load()
        return self if loaded is self._parent else Recoded(loaded, self._function, self.schema)

    def label_counts(self) -> LabelCounts:
        return {
            position: counts
            for position, counts in self._parent.label_counts().items()
            if position == RESPONSE
        }

    def responses(self) -> Source:
        return self._parent.responses()

    def provenance(self) -> Provenance:
        return self._parent.provenance()

    def unlabelled(self) -> Source:
        unlabelled = self._parent.unlabelled()
        return self if unlabelled is self._parent else Recoded(unlabelled, self._function, self.schema)

    def apply(self, function: Callable[[Chunk], Array]) -> Any:
        return self._parent.apply(partial(_composed, self._function, function))


def _composed(first: Callable[[Any], Any], second: Callable[[Any], Any], value: Any) -> Any:
    return second(first(value))


def _on_host(chunk: Chunk) -> list[Chunk]:
    return [chunk.on_host()]


def _count_rows(chunk: Chunk) -> int:
    return chunk.n_rows


def _largest_by_column(chunk: Chunk) -> list[Array]:
    return [np.abs(to_host(chunk.X).astype(float)).max(axis=0)]
