"""A stream's sums, as the `Predictor` that is applied to new rows."""

from functools import partial

import numpy as np
import scipy

from ..core.arrays import Array, or_one
from ..model.design import Design
from ..model.predictor import Label, Predictor, PredictorOptions, Response
from ..model.reduction import Reduction
from ..model.region import Limits, TrainingRegion
from .forecast import Forecaster

# Rows are outside past this tail of a normal law, with a margin for the heavier tails of real ones.
_TAIL, _MARGIN = 1e-3, 1.5**2
_INDEX_SPREADS = 6


def as_predictor(forecaster: Forecaster, reduction: Reduction, design: Design) -> Predictor:
    outputs, directions = forecaster.outputs, forecaster.on_indices.features.view
    assert directions.projection is not None
    if region := _region(forecaster):
        # The indices have turned since the earlier rows came, so their own sums no longer say where those lie.
        middle = (region.mean - reduction.mean) @ directions.projection
        variances = region.variances @ (region.axes.T * region.scale @ directions.projection) ** 2
    else:
        mean, covariance = forecaster.on_indices.coordinates(0)
        middle, variances = (
            mean + (directions.mean - reduction.mean) @ directions.projection,
            covariance.diagonal(),
        )
    reach = _INDEX_SPREADS * or_one(np.sqrt(variances.clip(0)))
    limits, axes = Limits(middle - reach, middle + reach), directions.projection.T
    if outputs.classes is not None:
        labels = _labels(design, outputs.classes)
        order = sorted(range(len(labels)), key=labels.__getitem__)
        function = partial(_columns, forecaster, order)
        responses = [Response(function, axes, classes=tuple(labels[k] for k in order), limits=limits)]
    else:
        margin = 0.1 * (outputs.high - outputs.low) + 1e-9
        ranges = outputs.in_units(np.array([outputs.low - margin, outputs.high + margin]))
        responses = [
            Response(
                partial(_columns, forecaster, k),
                axes,
                0.0 if outputs.in_units(outputs.low)[k] >= -1e-9 * outputs.scale[k] else -np.inf,
                calibration=forecaster.errors.calibration(k, outputs),
                limits=Limits(*map(np.append, limits, ranges[:, k])),
            )
            for k in range(len(outputs.centre))
        ]
    return Predictor(PredictorOptions(), reduction.mean, responses, region)


def _columns(forecaster: Forecaster, positions: int | list[int], X: Array) -> Array:
    return forecaster.predict(X)[:, positions]


def _labels(design: Design, codes: Array) -> list[Label]:
    if design.classes is None:
        return [bool(code) for code in codes]
    known = design.class_labels()
    return [known[code] for code in codes.tolist()]


def _region(forecaster: Forecaster) -> TrainingRegion | None:
    """The shape of the rows in the longest memory. Wide rows, known by a few components only, have none."""
    view, (mean, covariance) = forecaster.on_columns.features.view, forecaster.on_columns.coordinates(0)
    assert view.projection is not None
    if len(mean) != len(view.mean):
        return None
    gains, p = view.projection.diagonal(), len(mean)
    # A column that has never varied is outside as soon as it does.
    scale = np.where(gains > 0, 1 / or_one(gains), 1e-6 * or_one(np.abs(view.mean)))
    variances, axes = np.linalg.eigh(covariance)
    n = forecaster.on_columns.grams[0, p, p]
    # New rows lie further out than those that gave the shape, and the more so the fewer those are.
    limit = _MARGIN * scipy.special.chdtri(p, _TAIL) * (1 + 4 * p / n)
    return TrainingRegion(
        view.mean + mean * scale, scale, axes, np.maximum(variances, 1e-3 + (n < 2 * p)), 1.0, limit
    )
