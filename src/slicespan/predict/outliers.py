"""Keep a mistyped y, or heavy-tailed noise, from spoiling a fit by least squares."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, or_one, robust_location, weighted_quantile
from ..core.chunk import Chunk
from .candidates import Candidate
from .task import Task
from .trials import tried

# An error is wild beyond this many times the 98% point of the errors, and this many of their robust spreads.
_WILD_TAILS, _WILD_SPREADS = 3.0, 8.0
# More than one row, and one in this many, are a part of the population and no mistakes.
_ROWS_PER_WILD = 400
# Noise is clipped at this many robust spreads, where both tails are long and hold over half of its variance.
_CLIP_SPREADS, _TAIL_RATIO = 4.0, 4
_FEWEST_ROWS = 20


class Screening(NamedTuple):
    #: y, with heavy tails of noise clipped.
    y: Array
    #: The positions of the wild rows, and their errors in robust spreads.
    wild: Array
    sizes: Array


def screened(rows: Chunk, pilot: Candidate) -> Screening:
    """Judge y by a quick fit of asinh(y), in which large values have errors like any others."""
    y, weights = rows.y, rows.weights
    median, spread = robust_location(y, weights)
    if not spread or rows.n_rows < _FEWEST_ROWS:
        return Screening(y, np.empty(0, int), np.empty(0))
    compressed = np.arcsinh((y - median) / spread)
    everything = np.arange(rows.n_rows)
    task = Task(
        rows._replace(y=compressed[:, None], w=weights / weights.mean()), [(everything, everything)], True
    )
    fitted = tried(pilot, task).predicted[:, 0]
    errors = np.abs(compressed - fitted)
    usual, tail = (
        or_one(1.4826 * weighted_quantile(errors, 0.5, weights)),
        np.sort(errors)[-2 - rows.n_rows // 50],
    )
    low, high = (
        median + spread * np.sinh(np.clip(fitted + side * _CLIP_SPREADS * usual, -50, 50)) for side in (-1, 1)
    )
    bulk = weighted_quantile(y, [0.05, 0.95], weights)
    clipped, centre = (
        np.clip(y, np.minimum(low, bulk[0]), np.maximum(high, bulk[1])),
        median + spread * np.sinh(np.clip(fitted, -50, 50)),
    )
    wild = np.flatnonzero(errors > max(_WILD_TAILS * tail, _WILD_SPREADS * usual))
    wild = wild if len(wild) <= 1 + rows.n_rows // _ROWS_PER_WILD else wild[:0]
    weights = np.where(np.isin(everything, wild), 0, weights)
    fewer, more = sorted([weights @ (y > clipped), weights @ (y < clipped)])
    # Clipping one long tail alone would lose its share of the mean.
    is_heavy = (
        _TAIL_RATIO * fewer > more and weights @ (y - centre) ** 2 > 2 * weights @ (clipped - centre) ** 2
    )
    return Screening(clipped if is_heavy else y, wild, errors[wild] / usual)
