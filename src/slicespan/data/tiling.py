"""The pass on one machine: threads take chunks in turn, and walk each in tiles."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ..core.arrays import Array, centred, current_device, namespace
from ..core.chunk import Chunk, Columns, add_all, concatenate, result_on_host
from ..core.threads import one_blas_thread, parallel_map

# A tile stays in a core's cache. An accelerator wants far larger ones.
_TILE_BYTES, _DEVICE_TILE_BYTES = 2**21, 2**28

# Until a process has freed one large block, glibc hands each tile's temporaries back to the system, and
# faulting them in again doubles the time of a pass (mallopt(3), M_MMAP_THRESHOLD). This block is never touched.
np.empty(12 * _TILE_BYTES, dtype=np.uint8)


def tile_rows(X: Any, tile_bytes: int | None = None) -> int:
    if not X.shape[1]:
        return 2**17
    p = max(X.shape[1], 8)
    on_accelerator = "cpu" not in str(getattr(X, "device", "cpu")).lower()
    # With many columns the p × p product dominates, and needs enough rows to pay for adding it up.
    return max(
        (_DEVICE_TILE_BYTES if on_accelerator else tile_bytes or _TILE_BYTES) // (8 * p), min(4 * p, 5000)
    )


def tile_bytes_for(X: Any) -> int:
    """Return a tile size for data in memory, at which a pass's temporaries stay small beside X."""
    return _TILE_BYTES if 8 * X.shape[0] * X.shape[1] > 48 * _TILE_BYTES else _TILE_BYTES // 2


def pieces(chunk: Chunk, count: int) -> list[Chunk]:
    ends = [chunk.n_rows * k // count for k in range(count + 1)]
    return [chunk.between(first, last) for first, last in pairwise(ends)]


def tiles(chunk: Chunk, tile_bytes: int | None = None) -> Iterator[Chunk]:
    for tile in pieces(chunk, max(-(-chunk.n_rows // tile_rows(chunk.X, tile_bytes)), 1)):
        # Turn a frame's columns into rows at once, so that a pass does not hold the tile in both forms.
        yield tile._replace(X=centred(tile.X.stacked(), None)) if isinstance(tile.X, Columns) else tile


def reduce_tiles(function: Callable[[Chunk], Any], chunk: Chunk, tile_bytes: int | None = None) -> Any:
    with current_device(chunk.placed):
        return add_all(map(function, tiles(chunk, tile_bytes))) if chunk.n_rows else None


@dataclass
class AfterUpload:
    """A pass's function, to be applied to rows once they are on a device."""

    function: Callable[[Chunk], Any]
    upload: Callable[[Any], Any]

    def __call__(self, chunk: Chunk) -> Any:
        return reduce_tiles(self.function, chunk.dense().each(self.upload))


def reduce_chunks(
    function: Callable[[Chunk], Any], chunks: Iterable[Chunk], tile_bytes: int | None = None
) -> Any:
    """A device has parallelism of its own, so its work stays on this thread."""
    work = partial(reduce_tiles, function, tile_bytes=tile_bytes)
    with one_blas_thread:
        if isinstance(function, AfterUpload):
            return add_all(result_on_host(function(rows)) for rows in _joined(chunks))
        if isinstance(chunks, list) and chunks and not chunks[0].is_on_host:
            return add_all(result_on_host(work(rows)) for rows in chunks)
        return result_on_host(add_all(parallel_map(work, chunks)))


def _joined(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Join consecutive chunks until they are worth a transfer."""
    held: list[Chunk] = []
    for chunk in chunks:
        follows = held and chunk.start == held[-1].start + held[-1].n_rows
        if held and (
            not follows or 8 * chunk.X.shape[1] * (chunk.start - held[0].start) >= _DEVICE_TILE_BYTES
        ):
            yield concatenate(held)._replace(start=held[0].start)
            held = []
        held.append(chunk.dense())
    if held:
        yield concatenate(held)._replace(start=held[0].start)


def join_rows(parts: list[Array]) -> Array:
    with current_device(parts[0]):
        return parts[0] if len(parts) == 1 else namespace(parts[0]).concat(parts, axis=0)
