"""Predict a block before it is taken in, and then let the predictor learn from it."""

from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.chunk import Chunk
from ..model.model import Model
from ..model.predictor import MAX_CLASSES
from ..model.schema import Schema
from ..options import is_auto
from ..reduce.reducer import Reducer
from .causes import likely_cause
from .extent import Extent
from .forecast import Forecaster, Trial
from .regimes import DRIFT, RETURN
from .state import StreamState


class Check(NamedTuple):
    extent: Extent
    out_of_range: list[str]
    #: The predictor, with room for whatever is new in the block.
    forecaster: Forecaster | None = None
    trial: Trial | None = None
    #: Of the first response. The bias is the mean of the prediction less y.
    rmse: float = np.nan
    bias: float = np.nan
    #: Empty unless the block was predicted far worse than usual.
    cause: str = ""

    def columns(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("out_of_range", "rmse", "bias", "cause")}


def checked(model: Model, state: StreamState, rows: Chunk) -> Check:
    schema = model.design.schema
    extent = Extent.of(rows.X, rows.y if schema.has_one_number else None)
    far = state.extent.far(extent)[-5:].tolist() if state.extent else []
    check = Check(extent, ["the response" if k == schema.n_features else schema.name(k) for k in far])
    if state.options.link is None or _has_too_many_classes(state, rows, schema):
        return check
    if state.forecaster is None:
        return (
            check._replace(**_figures(state.inherited(rows.X) - rows.y, rows.w)) if state.inherited else check
        )
    forecaster = state.forecaster.ready_for(rows)
    trial, outputs = forecaster.tried(rows), forecaster.outputs
    whole = trial.rows.n_rows == rows.n_rows
    predicted = outputs.in_units(trial.predicted) if whole else forecaster.predict(rows.X)
    errors = predicted - outputs.in_units(outputs.columns(rows.y))
    figures = _figures(errors[:, 0], rows.w)
    if outputs.classes is not None:
        figures = _figures(np.sqrt(outputs.squares(errors))[:, 0], rows.w) | {"bias": np.nan}
    if (trial.excess > 0).any():
        several = [f"y{k}" for k in range(schema.n_responses)] if schema.n_responses > 1 else ["y"]
        figures["cause"] = likely_cause(
            forecaster, trial, schema, list(model.design.roles.targets) or several
        )
    return check._replace(forecaster=forecaster, trial=trial, **figures)


def _figures(errors: Array, weights: Array) -> dict[str, Any]:
    shares = weights / weights.sum()
    return {"rmse": float(np.sqrt(shares @ errors**2)), "bias": float(shares @ errors)}


def _has_too_many_classes(state: StreamState, rows: Chunk, schema: Schema) -> bool:
    known = state.forecaster.outputs.classes if state.forecaster else None
    return schema.labels and len(np.union1d(rows.y, [] if known is None else known)) > MAX_CLASSES


def learn(
    state: StreamState, check: Check, rows: Chunk, directions: Array, schema: Schema, reducer: Reducer
) -> None:
    """Call this once the block stands in the history."""
    table = state.history.table
    # One block in other units must change nothing. A second like it shows that the range has moved.
    strays = bool(check.out_of_range) and not any(table["out_of_range"][-2:-1])
    if not strays:
        state.extent = state.extent | check.extent if state.extent else check.extent
    if state.options.link is None or _has_too_many_classes(state, rows, schema):
        state.forecaster = state.inherited = None
    elif check.forecaster is None or check.trial is None:
        # A penalty that the user chose, as for noise that these rows lack, must hold for the prediction too.
        bound = reducer.noise is not None or not is_auto(reducer.penalty)
        state.forecaster = Forecaster.begun(
            rows, directions, schema.labels or schema.truth, bound, state.inherited
        )
        state.inherited = None
    else:
        stuck = check.forecaster.outputs.classes is None and not np.ptp(rows.y, axis=0).all()
        lasting = not stuck and (
            check.forecaster.aside is not None or table["verdict"][-1] in (DRIFT, RETURN)
        )
        odd = check.trial.defeats_all or strays
        state.forecaster = check.forecaster.after(
            check.trial, directions, odd, lasting, state.options.rules.fading
        )
