"""Files as a source, read in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.chunk import Chunk
from ..core.threads import parallel_map
from .audit import Audit
from .device import on_device
from .formats.table import NoRows, Table
from .screening import MissingValues, Screened, screen
from .selection import Selection
from .source import ROWS_PER_PART, RowsLeftOut, Source
from .store import MEMORY_BYTES, Store, first_rows
from .tiling import reduce_chunks, tiles


class FileSource(Source):
    """What `scan` returns.

    Attributes
    ----------
    selection : Selection
        The predictors, the targets, and the columns that were not used, with the reason.
    audit : Audit or None
        After the first pass: the rows read, those left out, and the missing cells by column.
    """

    distributed = False
    device: str | None = None
    #: What the latest reading has found so far.
    running_audit: Audit | None = None
    _settled: Source | None = None

    def __init__(
        self,
        tables: list[Table],
        selection: Selection,
        missing: MissingValues,
        progress: Callable[[int, int | None], None] | None = None,
    ) -> None:
        self.tables, self.selection, self.missing, self._progress = tables, selection, missing, progress
        self.schema = selection.schema()
        self.audit: Audit | None = None
        counts = [table.n_rows for table in tables if table.n_rows is not None]
        #: The rows that the files declare, complete or not. Text declares none.
        self.n_listed_rows = sum(counts) if len(counts) == len(tables) else None
        self._kept: Store | None = None
        self._responses: Source | None = None
        # How many rows a look at y alone counted, before any pass had seen the gaps in X.
        self._counted: int | None = None
        self._started: Iterator[Chunk] | None = None

    def _narrowed(self, selection: Selection) -> "FileSource":
        source = FileSource(self.tables, selection, self.missing, self._progress)
        source.distributed, source.device = self.distributed, self.device
        return source

    def with_columns(self, names: list[str] | None) -> Source:
        if names is None or names == self.schema.names:
            return self
        return self._narrowed(replace(self.selection, predictors=names, unused={}))

    def screened(self, carried: Sequence[str] = ()) -> Iterator[Screened]:
        """Yield every batch. `audit` is set, and placeholders are refused, when the last has gone."""
        audit = self.running_audit = Audit()
        for number, table in enumerate(self.tables):
            for batch in screen(
                table, self.selection, self.missing, audit, number * ROWS_PER_PART, table.resolve(carried)
            ):
                if self._progress and self.selection.predictors:
                    self._progress(audit.rows_read, self.n_listed_rows)
                yield batch
        audit.refuse_placeholders()
        self.audit = audit

    def _chunks(self) -> Iterator[Chunk]:
        started, self._started = self._started, None
        return started or (batch.rows for batch in self.screened() if batch.rows.n_rows)

    def _watched(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        done, total = 0, self.audit and self.audit.rows_read - self.audit.rows_left_out
        for chunk in chunks:
            done += chunk.n_rows
            if self._progress:
                self._progress(done, total or None)
            yield chunk

    def _stored(self, predictors: bool) -> tuple[Store, Iterator[Chunk]]:
        """Return a store, and the chunks of a pass that fills it."""
        store = Store(self.schema, self._watched if predictors else iter, predictors)

        def filling() -> Iterator[Chunk]:
            for chunk in self._chunks():
                store.add(chunk)
                yield chunk
            assert self.audit is not None
            self.audit.refuse_empty()

        return store, filling()

    def settle(self) -> Source:
        if self._settled is None and self.distributed:
            from .cluster.files import FileCluster

            self._settled = FileCluster(self)
        elif self._settled is None:
            self._settled = on_device(self._kept_or_self(), self.device)
        return self._settled

    def for_few_passes(self) -> Source:
        large = (
            self.n_listed_rows is not None
            and 8 * self.n_listed_rows * self.schema.n_features > MEMORY_BYTES / 8
        )
        return self if large and not (self._settled or self.distributed or self.device) else self.settle()

    def rows(self, purpose: str) -> Chunk:
        return super().rows(purpose) if self.settle() is self else self.settle().rows(purpose)

    def _kept_or_self(self) -> Source:
        """Text is parsed once and kept, as is any small file. A large binary file is read again in each pass."""
        if self._kept is None and (
            self.n_listed_rows is None or 8 * self.n_listed_rows * self.schema.n_features <= MEMORY_BYTES
        ):
            store, chunks = self._stored(predictors=True)
            for _ in chunks:
                pass
            self._kept = store
        return self if self._kept is None else self._kept.settle()

    def reduce(self, function: Callable[[Chunk], Any]) -> Any:
        if self._kept is not None:
            return self._kept.settle().reduce(function)
        if self.audit is not None:
            return reduce_chunks(function, self._chunks())
        store, chunks = self._stored(predictors=False)
        result = reduce_chunks(function, chunks)
        self._responses, self._n_rows = store.settle(), None
        if self._counted not in (None, self._responses.n_rows):
            raise RowsLeftOut
        return result

    def responses(self) -> Source:
        if self._responses is None and self.selection.predictors:
            store, chunks = self._narrowed(replace(self.selection, predictors=[]))._stored(predictors=False)
            self._counted = sum(chunk.n_rows for chunk in chunks)
            self._responses = store.settle()
        return self._responses or self

    def preview(self) -> Chunk:
        # The batches that this reads go on to the next pass: a pipe could not give them again.
        chunks, seen = self._chunks(), list[Chunk]()

        def noted() -> Iterator[Chunk]:
            for chunk in chunks:
                seen.append(chunk)
                yield chunk

        rows = first_rows(noted(), self.schema)
        self._started = chain(seen, chunks)
        return rows

    def map_rows(
        self, function: Callable[[Any], Array], carried: Sequence[str] = ()
    ) -> Iterator[tuple[Array, list[Any]]]:
        """Yield `function` of each batch's predictors, with NaN for incomplete rows, and its carried columns."""

        def compute(batch: Screened) -> tuple[Array, list[Any]]:
            result = np.concatenate([function(tile.X) for tile in tiles(batch.rows)])
            if batch.complete is not None:
                result, found = np.full((len(batch.complete), *result.shape[1:]), np.nan), result
                result[batch.complete] = found
            return result, batch.carried

        unlabelled = copy(self)
        unlabelled.selection = replace(self.selection, targets=[], extras={})
        yield from parallel_map(compute, unlabelled.screened(carried))
        self.running_audit = unlabelled.audit

    def apply(self, function: Callable[[Any], Array]) -> Array:
        parts = [result for result, _ in self.map_rows(function)]
        if not parts:
            raise NoRows()
        return np.concatenate(parts)
