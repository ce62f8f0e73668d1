"""Calibrate intervals, with a model of how large each row's error will be."""

import numpy as np

from ..core.arrays import Array
from ..core.chunk import Chunk
from ..model.intervals import Calibration
from ..model.surface import Surface
from .smoothing import smooth

_FEWEST_ROWS = 150
# An error counts as at least this share of the median one, since its logarithm is what is fitted.
_LEAST_ERROR = 0.3
# The model of the errors must leave at most this share of their logarithms' variance.
_LEAST_GAIN = 0.99


def calibrated(rows: Chunk, n_curved: int, design_effect: float) -> tuple[Calibration, Surface | None, Array]:
    """Return the calibration, the model of log errors, and each row's error over the usual one for such a row.

    The rows hold `spread_inputs` and absolute held-out errors. The first `n_curved` inputs have a kernel.
    """
    errors, keys, surface = rows.y, rows.X[:, 0], None
    if rows.n_rows / design_effect >= _FEWEST_ROWS and (median := np.median(errors)):
        logs = np.log(errors / median + _LEAST_ERROR)
        fitted, foreseen = smooth(rows._replace(y=logs), n_curved)
        # Leaving a row out lowers the mean by its own share, so a nearly constant fit ranks the errors backwards.
        if np.average((logs - foreseen) ** 2, weights=rows.w) < _LEAST_GAIN * np.cov(logs, aweights=rows.w):
            surface, keys = fitted, foreseen
    calibration = Calibration.of(keys, errors, rows.w, design_effect, logarithmic=surface is not None)
    return calibration, surface, errors / calibration.usual(keys)
