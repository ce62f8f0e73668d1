"""Say why a block was badly predicted."""

import numpy as np

from ..core.arrays import or_one
from ..model.schema import Schema
from .forecast import Forecaster, Trial

# A column has moved if it lies this many spreads from where the others put it.
_MOVED = 2.5
# A cause must leave no more than this share of the squared error.
_LEFT = 0.5


def likely_cause(forecaster: Forecaster, trial: Trial, schema: Schema, names: list[str]) -> str:
    """`names` are those of the responses."""
    if trial.shift > max(_MOVED, 1.5 * np.median(forecaster.errors.shifts)):
        return f"{schema.name(trial.column)} moved"
    outputs, k = forecaster.outputs, int(trial.excess.argmax())
    if outputs.classes is not None:
        return "the classes changed"
    y, predicted, name = trial.rows.y[:, k], trial.predicted[:, k], names[k]
    errors, gain = y - predicted, np.cov(y, predicted)[0, 1] / or_one(predicted.var(ddof=1))
    whole, unbiased, rescaled = np.mean(errors**2), errors.var(), np.var(y - gain * predicted)
    if rescaled < _LEFT * whole and rescaled < 0.7 * unbiased:
        return f"a gain of {gain:.2g} in {name}"
    if unbiased < _LEFT * whole:
        offsets = outputs.in_units(trial.rows.y) - outputs.in_units(trial.predicted)
        offset = np.median(offsets[:, k])
        return f"a bias in {name}, which is {'up' if offset > 0 else 'down'} by {abs(offset):.3g}"
    return f"more noise in {name}, or another link"
