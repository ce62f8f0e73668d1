"""Files as a source, read in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.chunk import Chunk
from ..core.threads import one_blas_thread, parallel_map
from ..model.design import Design
from ..model.provenance import Provenance
from ..model.schema import Schema
from .audit import Audit
from .device import on_device
from .memory import MEMORY_BYTES, head_of
from .readers.table import NoRows, Table, listed_rows
from .screening import Screened, screen
from .selection import Selection, replayed
from .source import ROWS_PER_PART, LabelCounts, RowsLeftOut, Source
from .store import Store, first_rows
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

    #: What the latest reading has found so far.
    running_audit: Audit | None = None
    _loaded: Source | None = None
    _has_passed = False

    def __init__(
        self,
        tables: list[Table],
        selection: Selection,
        progress: Callable[[int, int | None], None] | None = None,
        distributed: bool = False,
        device: str | None = None,
    ) -> None:
        self.tables, self.selection, self._progress = tables, selection, progress
        self.schema, self.roles, self.distributed, self.device = (
            selection.schema,
            selection.roles,
            distributed,
            device,
        )
        #: Of the quick look at y and the factors.
        self._first_audit: Audit | None = None
        self.audit: Audit | None = None
        self.n_listed_rows = listed_rows(tables)
        self._kept: Store | None = None
        self._responses: Source | None = None
        # How many rows a look at y alone counted, before any pass had seen the gaps in X.
        self._counted: int | None = None
        self._started: Iterator[Chunk] | None = None

    def _narrowed(self, selection: Selection) -> "FileSource":
        return FileSource(self.tables, selection, self._progress, self.distributed, self.device)

    def replaying(self, design: Design) -> "FileSource":
        """Return the source with a model's predictors, made as they were for its fit."""
        known, own = design.roles, self.roles
        names, factors = design.inputs.names, [design.inputs.name(position) for position in design.factors]
        if names is None:
            return self
        numbers = set(names) - set(factors)
        roles = replace(
            own,
            missing=tuple(dict.fromkeys([*known.missing, *own.missing])),
            derived=own.derived | known.derived,
            labelled=tuple(
                name
                for name in dict.fromkeys([*known.labelled, *factors, *own.labelled])
                if name not in numbers
            ),
            fill=known.fill,
        )
        return (
            self
            if (names, roles) == (self.schema.names, own)
            else self._narrowed(replayed(self.tables[0], names, roles))
        )

    def screened(self, carried: Sequence[str] = ()) -> Iterator[Screened]:
        """Yield every batch. `audit` is set, and placeholders are refused, when the last has gone."""
        audit = self.running_audit = Audit()
        for number, table in enumerate(self.tables):
            for batch in screen(table, self.selection, audit, number * ROWS_PER_PART, table.resolve(carried)):
                if self._progress and not self.selection.responses_only:
                    self._progress(audit.rows_read, self.n_listed_rows)
                yield batch
        audit.placeholders.refuse()
        self.audit = audit

    def _chunks(self) -> Iterator[Chunk]:
        started, self._started = self._started, None
        return started or (batch.rows for batch in self.screened() if batch.rows.n_rows)

    def _watched(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        done, total = 0, self.audit and self.audit.rows_kept
        for chunk in chunks:
            done += chunk.n_rows
            if self._progress:
                self._progress(done, total or None)
            yield chunk

    def stored(self, predictors: bool) -> tuple[Store, Iterator[Chunk]]:
        """Return a store, and the chunks of a pass that fills it."""
        store = Store(self.schema, self._watched if predictors else iter, predictors)

        def filling() -> Iterator[Chunk]:
            for chunk in self._chunks():
                store.add(chunk)
                yield chunk
            assert self.audit is not None
            self.audit.refuse_empty()

        return store, filling()

    def load(self) -> Source:
        if self._loaded is None and self.distributed:
            from .cluster.files import FileCluster

            self._loaded = FileCluster(self.tables, self.selection, self._take_audit)
        elif self._loaded is None:
            self._loaded = on_device(self._kept_or_self(), self.device)
        return self._loaded

    def _take_audit(self, audit: Audit, of_all_columns: bool) -> None:
        self.audit, self._first_audit = (audit, None) if of_all_columns else (self.audit, audit)

    def label_counts(self) -> LabelCounts:
        if self.audit is None and self._first_audit is None:
            self.for_few_passes().responses().reduce(lambda rows: rows.n_rows)
        audit = self.audit or self._first_audit
        assert audit is not None
        return {position: audit.labels_of(name) for position, name in self.selection.tallied().items()}

    def for_few_passes(self) -> Source:
        large = (
            self.n_listed_rows is not None
            and 8 * self.n_listed_rows * self.schema.n_features > MEMORY_BYTES / 8
        )
        # Groups take further passes, each of which would code their labels again.
        held = self._loaded or self.distributed or self.device or self.roles.groups
        return self if large and not held else self.load()

    def rows(self, purpose: str) -> Chunk:
        return super().rows(purpose) if self.load() is self else self.load().rows(purpose)

    def _kept_or_self(self) -> Source:
        """Text is parsed once and kept, as is any small file. A large binary file is read again in each pass."""
        if self._kept is None and (
            self.n_listed_rows is None or 8 * self.n_listed_rows * self.schema.n_features <= MEMORY_BYTES
        ):
            store, chunks = self.stored(predictors=True)
            for _ in chunks:
                pass
            self._kept = store
        return self if self._kept is None else self._kept.load()

    def reduce(self, function: Callable[[Chunk], Any]) -> Any:
        if self._kept is not None:
            return self._kept.load().reduce(function)
        if self._has_passed:
            return reduce_chunks(function, self._chunks())
        store, chunks = self.stored(predictors=False)
        result = reduce_chunks(function, chunks)
        self._responses, self._n_rows, self._has_passed = store.load(), None, True
        if self._counted not in (None, self._responses.n_rows):
            raise RowsLeftOut
        return result

    def responses(self) -> Source:
        if self._responses is None and not self.selection.responses_only:
            quick = self._narrowed(self.selection.for_responses())
            store, chunks = quick.stored(predictors=False)
            self._counted = sum(chunk.n_rows for chunk in chunks)
            self._responses, self._first_audit = store.load(), quick.audit
        return self._responses or self

    def preview(self) -> Chunk:
        return self._peek(first_rows)

    def head(self) -> Chunk:
        return self._peek(head_of)

    def _peek(self, look: Callable[[Iterator[Chunk], Schema], Chunk]) -> Chunk:
        # The batches that this reads go on to the next pass: a pipe could not give them again.
        chunks, seen = self._chunks(), list[Chunk]()

        def noted() -> Iterator[Chunk]:
            for chunk in chunks:
                seen.append(chunk)
                yield chunk

        rows = look(noted(), self.schema)
        self._started = chain(seen, chunks)
        return rows

    def provenance(self) -> Provenance:
        return (self.audit or Audit()).provenance(self.selection.unused)

    def paths(self) -> list[Path]:
        """Return every file that reading opens."""
        return [path for table in self.tables for path in table.files()]

    def unlabelled(self) -> "FileSource":
        return self._narrowed(self.selection.unlabelled(self.tables[0]))

    def map_rows(
        self, function: Callable[[Chunk], Array], carried: Sequence[str] = ()
    ) -> Iterator[tuple[Array, list[Any]]]:
        """Yield `function` of each batch, with NaN for incomplete rows, and the batch's carried columns."""

        def compute(batch: Screened) -> tuple[Array, list[Any]]:
            result = np.concatenate([function(tile) for tile in tiles(batch.rows)])
            if batch.kept is not None:
                result, found = np.full((len(batch.kept), *result.shape[1:]), np.nan), result
                result[batch.kept] = found
            return result, batch.carried

        return parallel_map(compute, self.screened(carried))

    def apply(self, function: Callable[[Chunk], Array]) -> Array:
        with one_blas_thread:
            parts = [result for result, _ in self.map_rows(function)]
        if not parts:
            raise NoRows()
        return np.concatenate(parts)
