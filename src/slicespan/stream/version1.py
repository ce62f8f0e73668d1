"""Convert the attributes of a `StreamSIR` of format version 1. Each of its parts has them as `state`."""

from typing import Any

import numpy as np

from ..core.deferred import known
from ..model.links import OnIndices
from ..model.reduction import HELD, Diagnostics, Reduction
from .combiners import ByBases, ByRegimes, Estimate
from .extent import Extent
from .history import History
from .ledger import Ledger
from .pool import Pool
from .regimes import Regimes
from .state import Intake, StreamOptions, StreamState, Waiting
from .version1_spline import fit_spline


def converted_stream(
    state: dict[str, Any], taken: dict[str, Any] | None
) -> tuple[StreamState, Reduction | None]:
    names = ("_combine", "half_life", "level", "min_proximity", "max_regimes", "min_block_size")
    rows, intake = state["_waiting_rows"], Intake()
    if taken is not None:
        left_out = {key: tuple(own) for key, own in taken["left_out"].items()}
        intake = Intake(list(taken["files"]), Ledger(version1_runs=taken["blocks"]), left_out)
    combiner, cells = _combiner(state["_combiner"])
    stream = StreamState(
        StreamOptions(*(state[name] for name in names)),
        combiner,
        _history(**state["_history"].state),
        state["_held"],
        Waiting._make([*rows, state["_waiting_weight"]]) if rows else None,
        intake,
    )
    if "components_" not in state:
        return stream, None
    estimate = Estimate(*(state[name] for name in ("mean_", "scale_", "eigenvalues_", "components_")))
    mean, scale, eigenvalues, directions = estimate
    if cells is not None:
        X, y, weights = (cells.state[name] for name in ("X", "y", "weights"))
        stream.inherited = OnIndices(mean, directions, fit_spline((X - mean) @ directions.T, y, weights))
        means = np.column_stack([X, y])[weights > 1e-6 * weights.max()]
        stream.extent = Extent(means.min(axis=0), means.max(axis=0), np.append(scale, 0))
    diagnostics = known(Diagnostics(combiner.standard_errors(estimate, stream.block_weights())))
    dimension = len(directions) * combiner.has_signal
    return stream, Reduction(
        mean, scale, directions, eigenvalues, dimension, 0, HELD, diagnostics=diagnostics
    )


def _combiner(old: Any) -> tuple[ByRegimes | ByBases, Any]:
    """Return the means of cells too, to which the link was fitted."""
    if old.kind == "ByBases":
        own = old.state
        return ByBases(own["adaptive"], own["mean"], own["variance"], own["variances"]), own["prototypes"]
    own = old.state["regimes"].state
    current = own["pools"][-1] if own["pools"] else own["weak"]
    own = own | {name: list(map(_pool, own[name])) for name in ("pools", "odd")}
    own |= {name: own[name] and _pool(own[name]) for name in ("weak", "previous")}
    return ByRegimes(old.state["drops_prior"], Regimes(**own)), current and current.state["prototypes"]


def _pool(old: Any) -> Pool:
    own = {name: value for name, value in old.state.items() if name != "prototypes"}
    return Pool(**own, variances=own["covariance"].diagonal().copy())


def _history(table: dict[str, list[Any]], bases: list[Any]) -> History:
    n = len(bases)
    return History(
        table | {"rmse": [np.nan] * n, "bias": [np.nan] * n, "cause": [""] * n, "source": [""] * n}, bases
    )
