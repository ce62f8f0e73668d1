"""Rows that are in memory, as a source."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.arrays import current_device, namespace
from ..core.chunk import Chunk, concatenate, result_on_host
from ..core.folds import thinned
from ..core.quantiles import Distribution, SortedResponse
from ..core.threads import n_threads
from ..model.design import Design
from ..model.schema import Schema
from .source import LabelCounts, Source
from .tiling import join_rows, pieces, reduce_chunks, tile_bytes_for, tile_rows

# Multiplications in XᵀX below which starting threads costs more than it saves.
_WORTH_A_THREAD = 2**24
_PREVIEW_ROWS = 1000
_HEAD_ROWS, _HEAD_CELLS = 1024, 2**18
#: Predictors of up to this size are held in memory.
MEMORY_BYTES = 144 * 2**20


class MemorySource(Source):
    """Arrays in memory, on any device. X is never copied whole."""

    resident = True

    def __init__(self, chunks: list[Chunk], schema: Schema, labels: LabelCounts | None = None) -> None:
        self.chunks, self.schema, self._labels = chunks, schema, labels or {}
        self._n_rows = sum(chunk.n_rows for chunk in chunks)

    @classmethod
    def of(cls, rows: Chunk, like: Schema) -> "MemorySource":
        """Wrap `rows`, which hold the responses of `like` and perhaps other columns."""
        same = rows.X.shape[1] == like.n_features
        return cls(
            [rows], like if same else replace(like, n_features=rows.X.shape[1], names=None, terms=None)
        )

    def reduce(self, function: Callable[[Chunk], Any]) -> Any:
        if len(self.chunks) != 1 or not self.chunks[0].is_on_host:
            return reduce_chunks(function, self.chunks)
        whole = self.chunks[0]
        tile_bytes = tile_bytes_for(whole.X)
        n_tiles = -(-whole.n_rows // tile_rows(whole.X, tile_bytes))
        if n_tiles <= 1 and whole.n_rows * whole.X.shape[1] ** 2 < _WORTH_A_THREAD:
            return result_on_host(function(whole.dense()))
        threads = n_threads()
        shares = pieces(whole, threads * min(max(n_tiles // (4 * threads), 1), 4))
        return reduce_chunks(function, shares, tile_bytes)

    def label_counts(self) -> LabelCounts:
        return self._labels

    def encoded(self, design: Design) -> Source:
        """Encode the rows once, unless they are so many that a copy would matter."""
        lazily = super().encoded(design)
        if lazily is self or not self.n_rows or 8 * self.n_rows * design.schema.n_features > MEMORY_BYTES:
            return lazily
        rows = lazily.reduce(lambda chunk: [chunk])
        return MemorySource(
            [concatenate(rows)] if isinstance(rows[0].X, np.ndarray) else rows,
            design.schema,
            lazily.label_counts(),
        )

    def responses(self) -> Source:
        return MemorySource(
            [chunk._replace(X=np.empty((chunk.n_rows, 0))) for chunk in self.chunks], self.schema
        )

    def distribution(self, select: Callable[[Chunk], Chunk]) -> Distribution:
        with current_device(self.chunks[0].y):
            parts = [select(chunk._replace(X=np.empty((chunk.n_rows, 0)))) for chunk in self.chunks]
        weights = None if parts[0].w is None else join_rows([part.w for part in parts])
        return SortedResponse(join_rows([part.y for part in parts]), weights)

    def head(self) -> Chunk:
        return head_of(self.chunks, self.schema)

    def preview(self) -> Chunk:
        parts = []
        for chunk in self.chunks:
            most = max(_PREVIEW_ROWS * chunk.n_rows // max(self.n_rows, 1), 1)
            if chunk.w is None:
                parts.append(thinned(chunk, most).on_host())
            else:
                with current_device(chunk.w):
                    positive = namespace(chunk.w).nonzero(chunk.w > 0)[0]
                    parts.append(chunk.take(positive[:: max(1, -(-positive.shape[0] // most))]).on_host())
        return parts[0] if len(parts) == 1 else concatenate(parts)

    def rows(self, purpose: str) -> Chunk:
        if len(self.chunks) > 1:
            return super().rows(purpose)
        return self.chunks[0].on_host()


def head_of(chunks: Iterable[Chunk], schema: Schema) -> Chunk:
    """Return `Source.head`, reading no more chunks than it takes."""
    parts, wanted = [], schema.rows_within(_HEAD_CELLS, 256, _HEAD_ROWS)
    for chunk in chunks:
        first = 0
        while wanted and first < chunk.n_rows:
            part = chunk.between(first, first + (step := wanted if chunk.w is None else 4 * _HEAD_ROWS))
            parts.append(part.on_host() if chunk.w is None else part.on_host().counted().between(0, wanted))
            first, wanted = first + step, wanted - parts[-1].n_rows
        if not wanted:
            break
    if not parts:
        return Chunk(np.empty((0, schema.n_features)), np.empty(0))
    return parts[0] if len(parts) == 1 else concatenate(parts)


def sample_source(source: Source, size: int) -> MemorySource:
    """Return `source.sample` as a source, which knows how dependent its rows still are."""
    sample = MemorySource([source.sample(size)], source.schema)
    sample.dependence = source.dependence and source.dependence.thinned(sample.n_rows / source.n_rows)
    return sample
