"""Check new data against a model's columns, and apply a function to them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..core.arrays import Array, namespace, to_host
from ..core.chunk import Chunk
from ..errors import DataError
from ..model.model import Model
from ..model.schema import Schema, non_finite_error
from .source import Source


def matching(source: Source, known: Schema, owner: str = "the model") -> Source:
    """Return `source` with the training columns in the training order, or refuse it."""
    source = source.with_columns(known.names)
    given = source.schema
    if known.names is not None and given.names is not None and known.names != given.names:
        raise DataError(_name_mismatch(known.names, given.names))
    if known.n_features != given.n_features:
        raise DataError(
            f"X has {given.n_features} features, but {owner} is expecting {known.n_features} features as input."
        )
    return source


def per_row(source: Source, function: Callable[[Chunk], Array]) -> Any:
    """Return `function` of the rows, in the library that they came in. NaN or infinity in X is refused by column."""
    return source.apply(partial(_finite_result, function, source.schema))


def _finite_result(function: Callable[[Chunk], Array], schema: Schema, rows: Chunk) -> Array:
    with np.errstate(invalid="ignore", over="ignore"):
        result = function(rows)
    xp = namespace(result)
    if not bool(xp.all(xp.isfinite(result))):
        raise non_finite_error(np.abs(to_host(rows.X)).max(axis=0), schema)
    return result


def _name_mismatch(known: list[str], given: list[str]) -> str:
    """Word the refusal as scikit-learn does."""
    message = "The feature names should match those that were passed during fit.\n"
    differences = {
        "unseen at fit time": sorted(set(given) - set(known)),
        "seen at fit time, yet now missing": sorted(set(known) - set(given)),
    }
    for heading, names in differences.items():
        if names:
            shown = names if len(names) <= 5 else [*names[:5], "..."]
            message += f"Feature names {heading}:\n" + "".join(f"- {name}\n" for name in shown)
    same_names = not any(differences.values())
    return message + "Feature names must be in the same order as they were in fit.\n" * same_names


def check_response_matches(known: Schema, given: Schema) -> None:
    if given.n_responses != known.n_responses:
        raise DataError(f"y must have the {known.n_responses} column(s) that it had in the fit.")
    if given.has_levels != known.has_levels:
        raise DataError("A covariate must be given exactly when the fit had one.")


def student_weights(model: Model, source: Source) -> Any:
    """Return each row's weight under a Student fit, given its y if the source has one."""
    reduction = model.require_reduction()
    assert reduction.student is not None
    tails = reduction.student.tails
    if not source.schema.n_responses:
        return per_row(source, lambda rows: tails.weights_without_response(model.encode(rows.X)))
    check_response_matches(model.design.inputs, source.schema)
    return per_row(source, lambda rows: reduction.row_weights(model.encode_rows(rows)))
