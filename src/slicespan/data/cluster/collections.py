"""Dask arrays and frames as a source."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.chunk import Chunk
from ...core.threads import as_worker
from ...errors import DataError
from ...model.schema import Schema
from ..array_kinds import is_dask
from ..frames import read_rows
from ..memory import MemorySource
from ..readers.table import require
from ..source import ROWS_PER_PART, LabelCounts, Source
from .passes import Cluster, dask


def collection_source(X: Any, y: Any, weights: Any, levels: Any, groups: Any) -> Source:
    """Present a Dask array or frame, with per-row inputs that are Dask collections or in memory."""
    if hasattr(X, "chunks"):
        if X.ndim != 2:
            raise DataError(f"X must be a table of rows and columns, but its shape is {X.shape}.")
        X = X.rechunk({1: -1})
    fields = [y, weights, levels, groups]
    # Optimised one by one, X and y would each get their own shuffle or their own partitions of a file.
    together = not hasattr(X, "chunks") and any(map(is_dask, fields))
    blocks = _blocks(X, optimise=not together)
    split = [_aligned(field, X, blocks, optimise=not together) for field in fields]
    examples = [None if field is None else _example(field) for field in fields]
    schema = read_rows(_example(X), *examples)[1]
    parts = [dask.delayed(_read_part)(k, block, *own) for k, (block, *own) in enumerate(zip(blocks, *split))]
    responses: Source | None = None
    if any(map(is_dask, fields)) and y is not None:
        responses = Cluster(
            [dask.delayed(_read_part)(k, None, *own) for k, own in enumerate(zip(*split))], schema
        )
    elif y is not None:
        responses = MemorySource(_read_part(0, None, *fields), schema)
    labelled = zip(blocks, split[0]) if schema.factors or schema.labels else ()
    labels = [dask.delayed(_label_counts)(block, own) for block, own in labelled]
    return _Collection(X, parts, schema, responses, labels)


def _blocks(collection: Any, optimise: bool) -> list[Any]:
    blocks = collection.to_delayed(optimize_graph=optimise)
    return list(np.ravel(blocks) if hasattr(collection, "chunks") else blocks)


def _example(values: Any) -> Any:
    """Return one made-up row of the type of `values`, from which the schema follows."""
    if is_dask(values) and not hasattr(values, "chunks"):
        frames = require("dask.dataframe.utils", "dask")
        example = frames.meta_nonempty(frames.make_meta(values)).head(1)
        return example.fillna(0) if example.isna().any(axis=None) else example
    values = values if is_dask(values) else np.asarray(values)
    return np.full((1, *values.shape[1:]), "a" if values.dtype.kind in "OUST" else 1)


def _aligned(field: Any, X: Any, partitions: list[Any], optimise: bool) -> list[Any]:
    n_blocks = len(partitions)
    if field is None:
        return [None] * n_blocks
    lengths = X.chunks[0] if hasattr(X, "chunks") else (np.nan,)
    if not is_dask(field) or (hasattr(field, "chunks") and not np.isnan([*lengths, field.shape[0]]).any()):
        if np.isnan(lengths).any():
            lengths = tuple(dask.compute(*(dask.delayed(len)(block) for block in partitions)))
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
    blocks = _blocks(field, optimise)
    if len(blocks) != n_blocks:
        raise DataError(
            f"X has {n_blocks} partitions, but y or another per-row input has {len(blocks)}. Partition them alike."
        )
    return blocks


def _read_part(number: int, X: Any, y: Any, *others: Any) -> list[Chunk]:
    rows = read_rows(np.empty((len(y), 1)) if X is None else X, y, *others)[0]
    return [rows._replace(X=rows.X[:, :0] if X is None else rows.X, start=number * ROWS_PER_PART)]


def _label_counts(X: Any, y: Any) -> LabelCounts:
    return read_rows(X, y).labels


class _Collection(Cluster):
    def __init__(
        self, X: Any, parts: list[Any], schema: Schema, responses: Source | None, labels: list[Any]
    ) -> None:
        super().__init__(parts, schema, responses)
        self._X, self._labels = X, labels

    def label_counts(self) -> LabelCounts:
        totals: LabelCounts = {}
        for part in dask.compute(*self._labels):
            totals |= {
                position: totals.get(position, Counter()) + counts for position, counts in part.items()
            }
        return totals

    def apply(self, function: Callable[[Chunk], Array]) -> Any:
        """Return a lazy Dask array, unless there is a response to go with the rows."""
        if self.schema.n_responses:
            return super().apply(function)
        X, meta = self._X, function(Chunk(np.empty((0, self.schema.n_features))))
        work = partial(_apply_to_block, function, meta)
        if not hasattr(X, "chunks"):
            return X.map_partitions(work, meta=meta)
        return X.map_blocks(
            work, meta=meta, chunks=(X.chunks[0], *meta.shape[1:]), drop_axis=[1] * (meta.ndim == 1)
        )


def _apply_to_block(function: Callable[[Chunk], Array], empty: Array, block: Any) -> Array:
    rows, schema, _ = read_rows(block)
    with as_worker():
        return MemorySource([rows], schema).apply(function) if rows.n_rows else empty
