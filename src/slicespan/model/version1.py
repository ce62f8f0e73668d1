"""Convert a file of format version 1, which held each estimator's attributes, into a `Model`."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.bases import Curve, Slices, Smooth
from ..core.deferred import known
from ..core.tally import Tally
from ..core.uncertainty import cancelling_columns, likelihood_errors
from ..core.whitening import Prior
from ..stream.version1 import converted_stream
from .design import Design, Roles
from .fields import Malformed
from .intervals import Calibration
from .links import BlendedSplines, OnIndices, PiecewiseLink, SplineLink
from .model import Method, Model, Step, Unsolved
from .predictor import Accuracy, HeldOut, Predictor, PredictorOptions, Response
from .preprocessing import Transform
from .provenance import Provenance
from .reduction import (
    ASKED,
    TESTED,
    VALIDATED,
    Diagnostics,
    Likelihood,
    Linearity,
    Reduction,
    StudentFit,
    Validation,
)
from .region import TrainingRegion
from .running import Running
from .schema import Schema
from .tails import Tails


class _Old(NamedTuple):
    """An object that has no twin today: its class's name and its attributes."""

    kind: str
    state: dict[str, Any]


# The parts that live on, and the attributes that version 1 gave them, in the order of today's fields.
_PARTS: dict[str, tuple[type, str]] = {
    "BlendedLink": (BlendedSplines, "links weights"),
    "Calibration": (Calibration, "predictions usual_errors tails scores"),
    "Curve": (Curve, "kind knots size"),
    "Envelope": (TrainingRegion, "mean scale axes variances remainder limit"),
    "Linearity": (Linearity, "column share p_value"),
    "PiecewiseLink": (PiecewiseLink, "indices values"),
    "Prior": (Prior, "kind penalty rank scale"),
    "Schema": (Schema, "n_features names n_responses labels has_levels weighted numbered"),
    "Slices": (Slices, "positions levels cuts"),
    "Smooth": (Smooth, "curves"),
    "SplineLink": (SplineLink, "centre scale compress knots linear bends"),
    "Tails": (Tails, "origin whitening locations dof log_det cells"),
    "Tally": (Tally, "low high sums limit dropped_bits"),
    "Validation": (Validation, "penalties ranks errors best dimension"),
}
# For each reducer's class: its method's name and title, and its options beyond those of all.
_METHODS = {
    "SIR": ("sir", "SIR", "basis degree"),
    "StudentSIR": ("student", "Student SIR", "basis degree tol max_iter"),
    "SAVE": ("save", "SAVE", ""),
    "SIRAlpha": ("sir-alpha", "SIR-α", "alpha"),
    "DirectionalRegression": ("dr", "Directional regression", ""),
    "PHD": ("phd", "Principal Hessian directions", ""),
    "MSIR": ("msir", "Model-based SIR", ""),
    "SparseSIR": ("sparse", "Sparse SIR", ""),
}
_BLIND_SPOT = "It is blind to links that are symmetric, such as a square: try SAVE."
_DEFAULT_SIR = _Old(
    "SIR",
    dict.fromkeys(["n_components", "n_slices", "regularization", "penalty"], "auto")
    | {"cv": 5, "noise": None, "basis": "slices", "degree": 3},
)


def converted(tree: Any, arrays: dict[str, Array]) -> Model:
    return _model(_decoded(tree, arrays))


def _decoded(node: Any, arrays: dict[str, Array]) -> Any:
    match node:
        case list(items):
            return [_decoded(item, arrays) for item in items]
        case {"float": str(text)}:
            return float(text)
        case {"names": list(names)}:
            return names
        case {"array": str(member)}:
            return arrays[member]
        case {"rows": rows}:
            return list(_decoded(rows, arrays))
        case {"tuple": list(items)}:
            return tuple(_decoded(items, arrays))
        case {"dict": dict(entries)}:
            return {key: _decoded(item, arrays) for key, item in entries.items()}
        case {"class": str(name), "state": dict(entries)}:
            state = _decoded({"dict": entries}, arrays)
            if name not in _PARTS:
                return _Old(name, state)
            kind, attributes = _PARTS[name]
            return kind(*(state[attribute] for attribute in attributes.split()))
        case dict():
            raise Malformed("the header has an entry of no known type")
    return node


def _model(old: _Old) -> Model:
    state = old.state
    if old.kind == "Pipeline":
        *earlier, (name, last) = state["steps"]
        steps = (Step(name, _model(step) if isinstance(step, _Old) else None) for name, step in earlier)
        return replace(_model(last), earlier=tuple(steps), step_name=name)
    about, schema = state.get("about_", {}), state["_schema"]
    roles = Roles(
        tuple(about.get("target", ())),
        about.get("weights"),
        about.get("covariate"),
        missing=tuple(about.get("missing", ())),
    )
    roles = replace(roles, labelled=roles.targets * schema.labels)
    design = Design(schema, roles, hashed_fields=_hashed_fields(schema, state.get("_basis")))
    model = Model(design, provenance=_provenance(about))
    if old.kind == "Preprocess":
        transforms = (
            Transform(name, learned if name == "asinh" else None) for name, learned in state["_steps"]
        )
        return Model(Design(schema, transforms=tuple(transforms)))
    if old.kind == "StreamSIR":
        return _with_stream(model, state, about.get("taken"))
    if old.kind == "SIRRegressor":
        method = _method(state["reducer_"])._replace(given=state["reducer"] is not None)
        return replace(
            model, method=method, reduction=_reduction(state["reducer_"]), predictor=_predictor(state)
        )
    if "components_" not in state:
        return replace(
            model, method=_method(old), unsolved=Unsolved(_running(state["_running"]), state["_why_unfitted"])
        )
    return replace(model, method=_method(old), reduction=_reduction(old))


def _hashed_fields(schema: Schema, basis: Any) -> tuple[str, ...]:
    """A covariate was hashed if it was text, or came from a file."""
    hashed_levels = schema.has_levels and isinstance(basis, Slices) and (basis.cuts[0][0] > 2**32).all()
    return ("y",) * schema.labels + ("level",) * bool(hashed_levels)


def _provenance(about: dict[str, Any]) -> Provenance:
    """Only the command line wrote these, and a stream's state not all of them."""
    read, left_out, totals = (about.get(name, 0) for name in ("rows_read", "rows_left_out", "totals_rows"))
    cells, unused = about.get("missing_cells", {}), about.get("unused_columns", {})
    return Provenance(
        read, left_out, 0, totals, 0, 0, cells, {}, unused, about.get("reason"), about.get("command")
    )


def _method(old: _Old) -> Method:
    name, title, own = _METHODS[old.kind]
    options = {
        key: old.state[key] for key in f"n_components n_slices regularization penalty cv {own}".split()
    }
    options["noise"] = None if name == "sparse" else old.state["noise"]
    options["independent"] = False
    return Method(name, title, options, _BLIND_SPOT * (name in ("sir", "student")))


def _reduction(old: _Old) -> Reduction:
    state, modelled = old.state, old.kind in ("SIR", "StudentSIR")
    chosen = (
        {"regularization": state["regularization_"], "penalty": state["penalty_"]}
        if state["regularization_"]
        else {}
    )
    rule = ASKED if state["n_components"] != "auto" else TESTED if modelled and not chosen else VALIDATED
    student = likelihood = errors = None
    cancelling: tuple[int, ...] = ()
    if old.kind == "StudentSIR":
        student = StudentFit(state["_tails"], state["loglik_path_"], state["n_iter_"], state["converged_"])
    if modelled and state["loglik_"] is not None:
        pencil, rank = state["_pencil"].state, state["_rank"]
        covariance, inflation = (
            pencil["covariance"],
            state["_inflation"] / (student.tails.efficiency if student else 1),
        )
        likelihood = Likelihood(
            state["loglik_"], state["bic_"], rank, pencil["h"], covariance, state["_slopes"]
        )
        errors = likelihood_errors(
            state["components_"], state["eigenvalues_"], covariance, pencil["n"], rank, inflation
        )
        cancelling = cancelling_columns(covariance)
    return Reduction(
        state["mean_"],
        state["scale_"],
        state["_leading"],
        state["eigenvalues_"],
        state["dimension_"],
        state["n_samples_"],
        rule,
        chosen | ({"alpha": state["alpha_"]} if old.kind == "SIRAlpha" else {}),
        state["n_slices_"],
        state["_basis"] if modelled else None,
        likelihood,
        student,
        state["validation_"],
        _running(state["_running"]) if old.kind == "SIR" and state["_running"] else None,
        known(Diagnostics(errors, state["_linearity"], cancelling)),
    )


def _running(old: _Old) -> Running:
    """Version 1 kept no Σw². It counted a bin's rows as if all weighed the same."""
    state, bins = old.state, old.state["bins"]
    weights = bins.sums[:, 0]
    sums = np.insert(bins.sums, 1, weights * weights.sum() / state["n_rows"], axis=1)
    # It scaled up weights that averaged under one, which these sums, as relative ones, also do.
    relative = bool(weights.sum() < state["n_rows"])
    return Running(
        state["origin"], state["gram"], replace(bins, sums=sums), state["exact"], state["n_rows"], relative
    )


def _predictor(state: dict[str, Any]) -> Predictor:
    table, centre, directions = state["held_out_"], state["_centre"], state["directions_"]
    figures = (
        Accuracy(state["rmse_"], state["r2_"]),
        state["link_dimension_"],
        state["refined_"],
        dict[int, Accuracy](),
    )
    response = Response(
        OnIndices(centre, directions, state["link_"]),
        directions,
        calibration=state["_calibration"],
        held_out=HeldOut(table["candidate"], table["rmse"], table["weight"], *figures),
    )
    return Predictor(
        PredictorOptions(state["link"], state["refine"], None), centre, [response], state["_envelope"]
    )


def _with_stream(model: Model, state: dict[str, Any], taken: dict[str, Any] | None) -> Model:
    method = _method(state["estimator"] or _DEFAULT_SIR)._replace(given=state["estimator"] is not None)
    stream, reduction = converted_stream(state, taken)
    return replace(model, method=method, reduction=reduction, stream=stream)
