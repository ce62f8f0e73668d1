"""Read the rows that a report plots."""

from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.chunk import Chunk, concatenate
from ..data.files import FileSource
from ..data.memory import MemorySource
from ..data.source import Source
from ..errors import DataError
from ..model.model import Model

_PLOTTED_ROWS, _PLOTTED_CELLS = 100_000, 2**22
_NAMED = 5


class Shown(NamedTuple):
    """Rows for a report's plots, and all rows' Student weights with names for the least."""

    X: Source
    y: Array
    #: The same rows, with every response.
    rows: Chunk
    weights: Array | None = None
    names: dict[int, str] | None = None


def shown_rows(model: Model, source: FileSource, identifier: str | None) -> Shown | None:
    """Keep evenly spaced rows, and the strongest outliers among all, named by a column or their row number."""
    reduction, schema, table = model.require_reduction(), source.schema, source.tables[0]
    most = schema.rows_within(_PLOTTED_CELLS, 2000, _PLOTTED_ROWS)
    if not table.can_reopen and schema.labels:
        return None
    kept: list[Chunk] = []
    weights, outliers, seen, step = [], [], 0, 1
    for rows, labels, names in _batches(source, identifier):
        if reduction.student:
            weights.append(reduction.row_weights(model.encode_rows(rows)).astype(np.float32))
            least = np.argsort(weights[-1])[:_NAMED]
            outliers += [(seen + int(row), names(int(row))) for row in least]
        shown = Chunk(
            rows.X, rows.y if labels is None else labels, basis_values=np.arange(seen, seen + rows.n_rows)
        )
        kept, seen = [*kept, shown.take(shown.basis_values % step == 0)], seen + rows.n_rows
        while seen > most * step:
            step *= 2
            kept = [part.take(part.basis_values % step == 0) for part in kept]
    if not kept:
        raise DataError("No row of the files is complete, so there is nothing to plot.")
    rows = concatenate(kept)
    y = rows.y.reshape(rows.n_rows, -1)[:, 0]
    return Shown(
        MemorySource([Chunk(rows.X)], model.first_design.inputs),
        y,
        rows,
        np.concatenate(weights) if weights else None,
        dict(outliers),
    )


def _batches(source: FileSource, identifier: str | None) -> Any:
    """Yield complete rows, their labels as text if y holds labels, and a function that names a row."""
    if not source.tables[0].can_reopen:
        rows = source.load().sample(_PLOTTED_ROWS)
        yield rows, None, lambda _: "a sampled row"
        return
    carried = [*([identifier] if identifier else []), *source.selection.targets[: source.schema.labels]]
    read = 0
    for rows, kept, columns, _ in source.screened(carried):
        positions = np.arange(rows.n_rows) if kept is None else np.flatnonzero(kept)

        def name(row: int, positions: Any = positions, columns: Any = columns, read: int = read) -> str:
            return (
                f"{identifier[:10]} {columns[0][positions[row]]}"
                if identifier
                else f"row {read + positions[row] + 1}"
            )

        labels = (
            np.array(columns[-1].take(positions).to_pylist(), dtype=str) if source.schema.labels else None
        )
        if rows.n_rows:
            yield rows, labels, name
        read += rows.n_rows if kept is None else len(kept)
