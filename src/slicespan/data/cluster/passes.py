"""The pass as a Dask graph: a task for each part, and a tree that merges their results."""

from collections.abc import Callable, Iterable
from copy import copy
from itertools import tee
from typing import Any

from ...core.chunk import Chunk, add_all
from ...core.threads import as_worker
from ...model.schema import Schema
from ..audit import Audit
from ..memory import head_of
from ..readers.table import require
from ..source import Source
from ..store import first_rows
from ..tiling import reduce_chunks

dask = require("dask", "dask")
_FAN_IN = 32


class Cluster(Source):
    """Rows held as parts, each of which gives some chunks. A part may be delayed."""

    def __init__(self, parts: list[Any], schema: Schema, responses: Source | None = None) -> None:
        self._parts, self.schema, self._responses = parts, schema, responses
        self._preview: tuple[Chunk, Chunk] | None = None

    def reduce(self, function: Callable[[Chunk], Any]) -> Any:
        return self._compute(function)[0]

    def _compute(self, function: Callable[[Chunk], Any]) -> tuple[Any, Audit | None]:
        shared = dask.delayed(_Opaque(function), traverse=False)
        results = [dask.delayed(_reduce_part)(shared, part) for part in self._parts]
        while len(results) > 1:
            groups = (results[first : first + _FAN_IN] for first in range(0, len(results), _FAN_IN))
            results = list(map(dask.delayed(add_all), groups))
        return results[0].compute()

    def preview(self) -> Chunk:
        return self._first_part()[0]

    def head(self) -> Chunk:
        return self._first_part()[1]

    def _first_part(self) -> tuple[Chunk, Chunk]:
        """Return the preview and the head of the first part that has rows."""
        if self._preview is None:
            for part in self._parts:
                self._preview = dask.delayed(_preview_part)(part, _Opaque(self.schema)).compute()
                if self._preview[0].n_rows:
                    break
        assert self._preview is not None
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


def _preview_part(part: Iterable[Chunk], schema: _Opaque) -> tuple[Chunk, Chunk]:
    for_preview, for_head = tee(copy(part))
    return first_rows(for_preview, schema.value), head_of(for_head, schema.value)
