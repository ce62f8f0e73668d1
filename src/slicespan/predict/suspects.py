"""Find where the rows that a fit suspects stand in the user's data."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..core.arrays import Array, to_host
from ..core.chunk import Chunk
from ..data.files import FileSource
from ..data.source import Source
from ..model.design import Design
from ..model.predictor import Predictor


def with_row_numbers(predictor: Predictor, sample: Chunk, design: Design, data: Source) -> Predictor:
    """Replace each suspect's position in the sample, which is in the order of y, by its row number."""
    positions = sorted({suspect.row for response in predictor.responses for suspect in response.suspects})
    if not positions:
        return predictor
    provenance, is_file = data.provenance(), isinstance(data, FileSource)
    # Only a second reading shows where the rows stood that were left out.
    reread = (
        isinstance(data, FileSource)
        and provenance.rows_used < provenance.rows_read
        and data.tables[0].can_reopen
    )
    matches = to_host(
        (data if reread else data.load()).apply(partial(_matches, design, sample.take(np.array(positions))))
    )
    numbers = {position: int(np.argmax(matches == k + 1)) + is_file for k, position in enumerate(positions)}
    responses = [
        replace(
            response, suspects=[suspect._replace(row=numbers[suspect.row]) for suspect in response.suspects]
        )
        for response in predictor.responses
    ]
    return replace(predictor, responses=responses)


def _matches(design: Design, wanted: Chunk, rows: Chunk) -> Array:
    """Return for each row which of the wanted ones it is, from 1, or 0."""
    rows, found = rows.on_host(), np.zeros(rows.n_rows)
    for k in range(wanted.n_rows):
        alike = np.flatnonzero((rows.y == wanted.y[k]).reshape(rows.n_rows, -1).all(axis=1))
        found[alike[np.isclose(design.encode(rows.X[alike]), wanted.X[k], atol=0).all(axis=1)]] = k + 1
    return found
