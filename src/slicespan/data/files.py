"""Files as a source, read in bounded memory."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.chunk import Chunk
from ..core.threads import parallel_map
from ..errors import DataError, OptionError
from .device import on_device
from .formats import Found, expand, open_table
from .formats.envi import Cube
from .formats.table import STDIN, Spelling, Table
from .screening import Audit, MissingValues, Screened, screen
from .selection import Selection, as_list, select
from .source import ROWS_PER_PART, RowsLeftOut, Source
from .store import MEMORY_BYTES, Store, first_rows
from .tiling import reduce_chunks, tiles

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Names = str | Sequence[str] | None


def scan(
    path: Paths,
    *,
    target: Names = None,
    columns: Names = None,
    exclude: Names = None,
    missing: Any = None,
    weights: str | None = None,
    covariate: str | None = None,
    groups: str | None = None,
    target_file: str | os.PathLike[str] | None = None,
    decimal: str | None = None,
    progress: Callable[[int, int | None], None] | None = None,
    distributed: bool = False,
    device: str | None = None,
) -> "FileSource":
    """Present files as data that any estimator takes in place of X and y: `SIR().fit(scan(...))`.

    Rows with a missing value are left out of a fit, and counted in the result's `audit`. `transform`
    and `predict` match columns by name, and return NaN for such rows.

    Parameters
    ----------
    path : path, glob, folder, or a list of them
        CSV and other text tables (also .gz, .bz2, .xz, or "-" for standard input), Parquet, FITS,
        .npy, ENVI or Excel.
    target : str or list of str
        The response column or columns.
    columns, exclude : str or list of str, optional
        Names or patterns such as "nm*". By default every other numeric column is a predictor.
    missing : number, str or a list of them, optional
        Further marks of a missing value. "none" declares that −9999, −999 and −99 are real values.
    weights, covariate, groups : str, optional
        The columns that stand for `fit`'s `sample_weight`, `covariate` and `groups`.
    target_file : path, optional
        A second ENVI cube, of which `target` is a band.
    decimal : "." or ",", optional
        The decimal mark, where a text file leaves it in doubt.
    progress : callable, optional
        Called as each batch is read, with the rows so far in this pass and their total, if known.
    distributed : bool
        Whether Dask's current scheduler fits the model. Its workers must see the files at the same paths.
    device : str, optional
        A PyTorch or CuPy device, such as "cuda", on which to fit.
    """
    if decimal not in (None, ".", ","):
        raise OptionError(f"decimal must be '.' or ',', not {decimal!r}.")
    targets, wanted_columns = as_list(target), as_list(columns)
    wanted = [
        *targets,
        *(part for name in targets for part in name.split(",") if part != name),
    ] or wanted_columns
    files, marks = expand(path), MissingValues.of(missing)
    if distributed:
        # Workers have their own working folders.
        files = [
            Found(file if file == STDIN else file.absolute(), root and root.absolute())
            for file, root in files
        ]
    tables = [open_table(file, wanted, Spelling(decimal, marks.words), root) for file, root in files]
    if target_file is not None:
        _join_cubes(tables, Path(target_file), [part for name in targets for part in name.split(",")])
    extras = {
        role: name for role, name in {"w": weights, "level": covariate, "group": groups}.items() if name
    }
    tables = [table for table in tables if table.has_rows] or tables
    selection = select(tables[0], targets, wanted_columns, as_list(exclude), extras)
    if distributed and device:
        raise OptionError("A fit runs on a cluster or on a device, not on both.")
    source = FileSource(tables, selection, marks, progress)
    source.distributed, source.device = distributed, device
    return source


def _join_cubes(tables: list[Table], target_file: Path, targets: list[str]) -> None:
    other = open_table(expand(target_file)[0][0])
    if len(tables) > 1 or not isinstance(tables[0], Cube) or not isinstance(other, Cube):
        raise OptionError("A target file is a second ENVI cube, beside one cube of predictors.")
    tables[0].join(other, targets)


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
        store = Store(self.schema, self._watched, predictors)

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

    def for_one_pass(self) -> Source:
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
            raise DataError("There are no rows of data below the header.")
        return np.concatenate(parts)
