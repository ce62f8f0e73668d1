"""Keep parsed rows for later passes: in memory while they are few, and in a temporary file beyond."""

import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..core.chunk import Chunk
from ..errors import DataError
from ..model.schema import Schema
from .memory import MEMORY_BYTES, MemorySource, head_of
from .source import Source
from .tiling import reduce_chunks

# Responses are sorted in a copy, so fewer of those are.
_RESPONSE_BYTES = 32 * 2**20


class Store(Source):
    def __init__(
        self, schema: Schema, watch: Callable[[Iterator[Chunk]], Iterator[Chunk]], predictors: bool
    ) -> None:
        """With `predictors` false it keeps the other fields alone. `watch` sees each pass over the file."""
        self.schema, self._watch = schema, watch
        self._responses = Store(schema, iter, predictors=False) if predictors else None
        self._room = MEMORY_BYTES if predictors else _RESPONSE_BYTES
        self._held: list[Chunk] = []
        self._file: Any = None
        self._places: list[tuple[int, Chunk]] = []
        self._lock = threading.Lock()

    def add(self, chunk: Chunk) -> None:
        if self._responses is None:
            chunk = chunk._replace(X=np.empty((chunk.n_rows, 0)))
        else:
            self._responses.add(chunk)
        self._held.append(chunk)
        self._room -= 8 * chunk.n_rows * (chunk.X.shape[1] + 1)
        while self._room < 0 and self._held:
            self._write(self._held.pop(0))

    def _write(self, chunk: Chunk) -> None:
        try:
            if self._file is None:
                # The file has no name, so the system removes it however the process ends.
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._places.append((self._file.tell(), chunk.each(lambda _: True)))
            chunk.each(lambda field: np.save(self._file, field))
            self._file.flush()
        except OSError as error:
            raise DataError(
                f"The parsed rows cannot be kept in {tempfile.gettempdir()}: {error.strerror or error}. "
                "Set TMPDIR to a folder with room, or convert the file to Parquet."
            ) from error

    def _chunks(self) -> Iterator[Chunk]:
        for offset, present in self._places:
            with self._lock:
                self._file.seek(offset)
                chunk = present.each(lambda _: np.load(self._file))
            yield chunk

    def load(self) -> Source:
        return self if self._file else MemorySource(self._held, self.schema)

    def reduce(self, function: Callable[[Chunk], Any]) -> Any:
        return reduce_chunks(function, self._watch(self._chunks()))

    def preview(self) -> Chunk:
        return first_rows(self._chunks(), self.schema)

    def head(self) -> Chunk:
        return head_of(self._chunks(), self.schema)

    def responses(self) -> Source:
        return self if self._responses is None else self._responses.load()


def first_rows(chunks: Iterator[Chunk], schema: Schema) -> Chunk:
    """Return a preview from the first chunk that has rows of positive weight."""
    previews = (MemorySource([chunk], schema).preview() for chunk in chunks)
    return next(
        (rows for rows in previews if rows.n_rows), Chunk(np.empty((0, schema.n_features)), np.empty(0))
    )
