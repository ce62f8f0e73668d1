"""Passes on Dask: workers read their own partitions, and only the merged results travel."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.arrays import Array
from ..core.chunk import Chunk, merge_all
from ..core.threads import as_worker
from ..errors import DataError
from .formats.table import STDIN, Table, require
from .memory import is_dask, read_rows
from .screening import Audit, MissingValues, screen
from .selection import Selection
from .source import ROWS_PER_PART, MemorySource, RowsLeftOut, Schema, Source
from .store import first_rows
from .tiling import reduce_chunks

if TYPE_CHECKING:
    from .files import FileSource

dask = require("dask", "dask")
_FAN_IN = 8
_LOCAL_SETTINGS = {
    # By default workers hand each tile's memory back to the system, which makes a pass much slower.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    # The scheduler shares the workers' cores, so they should seldom wait for it or be watched.
    "distributed.scheduler.worker-saturation": float("inf"),
    "distributed.worker.profile.enabled": False,
    # Otherwise a worker prints each refusal as a traceback.
    "logging.distributed": "critical",
}


@contextmanager
def local_cluster(n_workers: int) -> Iterator[Any]:
    """Start single-threaded worker processes that listen on loopback alone."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    start = require("distributed", "dask").LocalCluster
    with (
        dask.config.set(_LOCAL_SETTINGS),
        start(n_workers=n_workers, threads_per_worker=1, **options) as cluster,
    ):
        yield cluster


class Cluster(Source):
    """Rows held as delayed parts, each of which gives some chunks."""

    def __init__(self, parts: list[Any], schema: Schema, responses: Source | None = None) -> None:
        self._parts, self.schema, self._responses = parts, schema, responses
        self._preview: Chunk | None = None

    def reduce(self, function: Callable[[Chunk], Any]) -> Any:
        return self._compute(function)[0]

    def _compute(self, function: Callable[[Chunk], Any]) -> tuple[Any, Audit | None]:
        shared = dask.delayed(_Opaque(function), traverse=False)
        results = [dask.delayed(_reduce_part)(shared, part) for part in self._parts]
        while len(results) > 1:
            results = [
                dask.delayed(merge_all)(results[k : k + _FAN_IN]) for k in range(0, len(results), _FAN_IN)
            ]
        return results[0].compute()

    def preview(self) -> Chunk:
        if self._preview is None:
            previews = (
                dask.delayed(_preview_part)(part, _Opaque(self.schema)).compute() for part in self._parts
            )
            self._preview = first_rows(previews, self.schema)
        return self._preview

    def responses(self) -> Source:
        return self._responses or self


class _Opaque:
    """Keeps Dask from looking inside a value for tasks of its own."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _reduce_part(function: _Opaque, part: Iterable[Chunk]) -> tuple[Any, Audit | None]:
    # A copy, since a part that is read from a file keeps the audit of its latest reading.
    part = copy(part)
    with as_worker():
        return reduce_chunks(function.value, part), getattr(part, "audit", None)


def _preview_part(part: Iterable[Chunk], schema: _Opaque) -> Chunk:
    return first_rows(iter(copy(part)), schema.value)


def collection_source(X: Any, y: Any, weights: Any, levels: Any, groups: Any) -> Source:
    """Present a Dask array or frame, with per-row inputs that are Dask collections or in memory."""
    if hasattr(X, "chunks"):
        if X.ndim != 2:
            raise DataError(f"X must be a table of rows and columns, but its shape is {X.shape}.")
        X = X.rechunk({1: -1})
    blocks, fields = _blocks(X), [y, weights, levels, groups]
    split = [_aligned(field, X, len(blocks)) for field in fields]
    examples = [None if field is None else _example(field) for field in fields]
    schema = read_rows(_example(X), *examples)[1]
    parts = [dask.delayed(_read_part)(k, block, *own) for k, (block, *own) in enumerate(zip(blocks, *split))]
    light = [dask.delayed(_read_part)(k, None, *own) for k, own in enumerate(zip(*split))]
    return _Collection(X, parts, schema, None if y is None else Cluster(light, schema))


def _blocks(collection: Any) -> list[Any]:
    return list(
        np.ravel(collection.to_delayed()) if hasattr(collection, "chunks") else collection.to_delayed()
    )


def _example(values: Any) -> Any:
    """Return one made-up row of the type of `values`, from which the schema follows."""
    if hasattr(values, "_meta_nonempty"):
        example = values._meta_nonempty.head(1)
        return example.fillna(0) if example.isna().any(axis=None) else example
    values = values if is_dask(values) else np.asarray(values)
    return np.full((1, *values.shape[1:]), "a" if values.dtype.kind in "OUST" else 1)


def _aligned(field: Any, X: Any, n_blocks: int) -> list[Any]:
    if field is None:
        return [None] * n_blocks
    lengths = X.chunks[0] if hasattr(X, "chunks") else (np.nan,)
    if not is_dask(field) or (hasattr(field, "chunks") and not np.isnan([*lengths, field.shape[0]]).any()):
        if np.isnan(lengths).any():
            lengths = tuple(dask.compute(*(dask.delayed(len)(block) for block in _blocks(X))))
        if len(field) != sum(lengths):
            raise DataError(
                f"X has {sum(lengths):,} rows, but y or another per-row input has {len(field):,}."
            )
        field = (
            field
            if is_dask(field)
            else require("dask.array", "dask").from_array(np.asarray(field), chunks=-1)
        )
        field = field.rechunk((lengths, *(-1,) * (field.ndim - 1)))
    blocks = _blocks(field)
    if len(blocks) != n_blocks:
        raise DataError(
            f"X has {n_blocks} partitions, but y or another per-row input has {len(blocks)}. Partition them alike."
        )
    return blocks


def _read_part(number: int, X: Any, y: Any, *others: Any) -> list[Chunk]:
    rows = read_rows(np.empty((len(y), 1)) if X is None else X, y, *others)[0]
    return [rows._replace(X=rows.X[:, :0] if X is None else rows.X, start=number * ROWS_PER_PART)]


class _Collection(Cluster):
    def __init__(self, X: Any, parts: list[Any], schema: Schema, responses: Source | None) -> None:
        super().__init__(parts, schema, responses)
        self._X = X

    def apply(self, function: Callable[[Any], Array]) -> Any:
        """Return a lazy Dask array."""
        X, meta = self._X, function(np.empty((0, self.schema.n_features)))
        work = partial(_apply_to_block, function, meta)
        if not hasattr(X, "chunks"):
            return X.map_partitions(work, meta=meta)
        return X.map_blocks(
            work, meta=meta, chunks=(X.chunks[0], *meta.shape[1:]), drop_axis=[1] * (meta.ndim == 1)
        )


def _apply_to_block(function: Callable[[Any], Array], empty: Array, block: Any) -> Array:
    rows, schema = read_rows(block, None, None, None, None)
    with as_worker():
        return MemorySource([rows], schema).apply(function) if rows.n_rows else empty


@dataclass
class _FilePart:
    table: Table
    selection: Selection
    missing: MissingValues
    start: int
    audit: Audit | None = None
    #: The chunks of a text file, which is parsed only once.
    parsed: list[Chunk] | None = None

    def __iter__(self) -> Iterator[Chunk]:
        if self.parsed is not None:
            return iter(self.parsed)
        self.audit = Audit()
        return (
            batch.rows for batch in screen(self.table, self.selection, self.missing, self.audit, self.start)
        )


def _opened(part: _Opaque) -> _FilePart:
    return part.value


def _parsed(part: _Opaque) -> _FilePart:
    parsed = copy(part.value)
    parsed.parsed = list(parsed)
    return parsed


class FileCluster(Cluster):
    """Files that the workers read: a part for each row group or run of rows, and for each text file."""

    def __init__(self, files: "FileSource") -> None:
        self._files = files
        pieces = []
        for number, table in enumerate(files.tables):
            if table.path == STDIN:
                raise DataError(
                    "Workers cannot read standard input. Save it to a file, or fit without a cluster."
                )
            pieces += [
                _FilePart(part, files.selection, files.missing, number * ROWS_PER_PART)
                for part in table.parts()
            ]
        if not pieces:
            Audit().refuse_empty()
        if any(piece.table.n_rows is None for piece in pieces):
            super().__init__(
                list(dask.persist(*(dask.delayed(_parsed)(_Opaque(piece)) for piece in pieces))), files.schema
            )
            return
        y_alone = replace(files.selection, predictors=[])
        light = [dask.delayed(_opened)(_Opaque(replace(piece, selection=y_alone))) for piece in pieces]
        super().__init__(
            [dask.delayed(_opened)(_Opaque(piece)) for piece in pieces],
            files.schema,
            Cluster(light, files.schema),
        )

    def reduce(self, function: Callable[[Chunk], Any]) -> Any:
        result, audit = self._compute(function)
        assert audit is not None
        audit.refuse_placeholders()
        audit.refuse_empty()
        self._files.audit = audit
        if self._responses is not None and self._responses.n_rows != audit.rows_read - audit.rows_left_out:
            self._responses = self._n_rows = self._sample = None
            raise RowsLeftOut
        return result
