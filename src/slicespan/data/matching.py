"""Check new data against a model's columns, and apply a function to them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..core.arrays import Array, namespace, to_host
from ..core.chunk import Chunk
from ..errors import DataError
from ..model.design import Design
from ..model.expressions import Expression, sources_of, with_derived
from ..model.labels import label_code
from ..model.model import Model
from ..model.schema import Schema, non_finite_error
from ..tables import listing, plural
from .files import FileSource
from .inputs import as_source
from .source import RESPONSE, LabelCounts, Recoded, Source


def new_rows(
    design: Design, X: Any, y: Any = None, weights: Any = None, levels: Any = None, owner: str = "the model"
) -> Source:
    """Return new data as a source of a model's inputs, or refuse them."""
    if isinstance(X, FileSource):
        return matching(as_source(X.replaying(design), y, weights, levels), design, owner)
    names, derived = design.inputs.names or [], design.roles.derived
    given = (
        []
        if isinstance(X, Source | np.ndarray)
        else list(getattr(X, "column_names", getattr(X, "columns", ())))
    )
    if not given or set(names) <= set(given) or not derived.keys() & set(names):
        return matching(as_source(X, y, weights, levels), design, owner)
    # A frame has the columns that the derived ones are made from, and gives them by name.
    from .frames import picked

    needed = [name for name in sources_of(names, derived) if name not in derived]
    if absent := [name for name in needed if name not in given]:
        raise DataError(f"X has no column {absent[0]!r}, which the model needs.")
    return _Derivation(as_source(picked(X, needed), y, weights, levels), design)


class _Derivation(Recoded):
    def __init__(self, parent: Source, design: Design) -> None:
        own, names = parent.schema.column_names(), design.inputs.column_names()
        self._places = {own.index(name): names.index(name) for name in own if name in names} | {
            RESPONSE: RESPONSE
        }
        schema = replace(parent.schema, n_features=len(names), names=names, factors=design.inputs.factors)
        super().__init__(parent, partial(_with_derived, own, names, design.roles.derived), schema)

    def label_counts(self) -> LabelCounts:
        counts = self._parent.label_counts()
        return {self._places[position]: own for position, own in counts.items() if position in self._places}


def _with_derived(given: list[str], names: list[str], derived: dict[str, Expression], rows: Chunk) -> Chunk:
    columns = with_derived(dict(zip(given, to_host(rows.X).astype(float).T)), derived, rows.n_rows)
    return rows._replace(X=np.column_stack([columns[name] for name in names]))


def matching(source: Source, design: Design, owner: str = "the model") -> Source:
    """Refuse a source that does not have the training columns in the training order."""
    known, given = design.inputs, source.schema
    if known.names is not None and given.names is not None and known.names != given.names:
        raise DataError(_name_mismatch(known.names, given.names))
    if known.n_features != given.n_features:
        raise DataError(
            f"X has {given.n_features} features, but {owner} is expecting {known.n_features} features as input."
        )
    if worded := [
        position
        for position, kind in given.factors.items()
        if kind == "text" and position not in design.factors
    ]:
        raise DataError(f"X holds labels in {given.describe(worded[0])}, which held numbers in the fit.")
    return source


def unseen_notes(design: Design, counts: LabelCounts) -> list[str]:
    notes = []
    for position, levels in design.factors.items():
        given, known = counts.get(position, Counter()), set(levels.codes.tolist())
        if unseen := [label for label in given if label_code(label) not in known]:
            notes.append(
                f"{design.inputs.name(position)} has a level that the fit never saw in "
                f"{plural(sum(given[label] for label in unseen), 'row')}: {listing(unseen, 5)}. "
                "Those count as outside, "
                "and are given the average over the known levels."
            )
    return notes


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
