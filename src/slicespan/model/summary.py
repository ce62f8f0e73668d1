"""What a statistician wants to read of a model."""

from typing import Any

import numpy as np

from .. import options
from ..errors import OptionSpelling, as_keyword, option, spelled
from ..tables import Summary, listing, plural
from .design import Design
from .model import Fitted, Model, model_of
from .provenance import Provenance
from .reduction import Reduction
from .summary_of_loadings import loadings_table
from .summary_of_prediction import (
    prediction_facts,
    prediction_figures,
    prediction_tables,
    suspect_notes,
    target_reading,
)

_MOST_EIGENVALUES = 10


def summarize(model: Fitted, level: float = 0.95, *, spelling: OptionSpelling = as_keyword) -> Summary:
    """Describe a model: its rows, its dimension, its loadings, and what to beware of.

    Parameters
    ----------
    model : Model, or a fitted estimator or pipeline
    level : float
        That of the intervals for the loadings, where theory gives them.
    spelling : callable
        How options are named in the text. The command line passes one that writes flags.

    Returns
    -------
    Summary
        It prints as text, and has `facts`, `tables` and `notes`.
    """
    model = model_of(model)
    reduction, schema, reason = model.require_reduction(), model.design.schema, model.provenance.reason
    assert model.method is not None
    facts = {
        "Method": model.method.title
        + " on a stream" * bool(model.stream)
        + f", since {reason}" * bool(reason)
    }
    facts |= data_facts(model.design, model.provenance, spelling)
    if reading := target_reading(model):
        facts["Target"] = f"{facts.get('Target', 'y')}, {reading}"
    if not reduction.relative_weights:
        facts.setdefault("Rows", f"{model.n_samples:,.0f}")
    facts |= observation_facts(model, spelling)
    facts["Predictors"] = (
        f"{model.design.inputs.n_features:,}" + f", as {schema.n_features:,} columns" * bool(schema.terms)
    )
    facts |= model.stream.facts() if model.stream else _fit_facts(model, reduction)
    facts["Eigenvalues"] = _spectrum(reduction)
    facts["Dimension"] = f"{reduction.dimension}, {reduction.rule}"
    facts |= prediction_facts(model)
    steps = [*(step for _, step in model.earlier if step), model]
    if transforms := [transform.name for step in steps for transform in step.design.transforms]:
        facts["Preprocessing"] = ", ".join(transforms)
    return Summary(
        {name: spelled(text, spelling) for name, text in facts.items()},
        [loadings_table(model, options.coverage(level)), *prediction_tables(model)],
        [
            spelled(note, spelling)
            for note in [*fit_notes(model), *suspect_notes(model, left_out=False), *_diagnostic_notes(model)]
        ],
    )


def data_facts(design: Design, provenance: Provenance, spelling: OptionSpelling) -> dict[str, str]:
    roles = design.roles
    factors = (
        f"{design.inputs.name(position)} ({plural(len(own.labels), 'level')})"
        for position, own in design.factors.items()
    )
    facts = {
        "Target": ", ".join(roles.targets),
        "Derived": "; ".join(f"{name} = {expression.text}" for name, expression in roles.derived.items()),
        "Where": roles.where.text if roles.where else "",
        **provenance.facts(),
        "Factors": ", ".join(factors),
        "Within": f"each level of {roles.covariate}" if roles.covariate else "",
    }
    return {name: spelled(text, spelling) for name, text in facts.items() if text}


def observation_facts(model: Model, spelling: OptionSpelling) -> dict[str, str]:
    """Say how the weights were read, and what the rows are worth."""
    reduction, facts = model.require_reduction(), {}
    if reduction.relative_weights:
        facts["Weights"] = (
            f"relative, since they are not whole numbers; the rows count as {reduction.n_samples:,.0f}"
        )
    elif model.design.inputs.weighted and not model.stream:
        facts["Weights"] = f"counts, since they are whole numbers; {reduction.n_samples:,.0f} in all"
    if dependence := reduction.dependence:
        worth = f"worth about {float(f'{reduction.n_effective:.2g}'):,.0f} independent rows"
        facts["Dependence"] = (
            f"neighbouring rows are alike, so {dependence.n_runs} runs of them act as groups; {worth}. "
            f"If their order is an accident, pass {option('independent', True)}"
            if dependence.n_runs
            else f"rows come in groups, and are {worth}"
        )
    return {name: spelled(text, spelling) for name, text in facts.items()}


def constant_columns(design: Design, reduction: Reduction) -> list[str]:
    return [design.schema.name(column) for column in np.flatnonzero(reduction.scale == 0).tolist()]


def fit_notes(model: Model) -> list[str]:
    """Return the notes that `fit` gives as warnings."""
    reduction, notes = model.require_reduction(), []
    assert model.method is not None
    if constant := constant_columns(model.design, reduction):
        more = f" and {len(constant) - 20:,} more" * (len(constant) > 20)
        notes.append(f"Constant, and so given loading 0: {', '.join(constant[:20])}{more}.")
    responses = model.predictor.responses if model.predictor else []
    if not reduction.dimension and any(own.held_out and own.held_out.dimension for own in responses):
        notes.append(
            f"X does predict y on held-out rows, but not through the directions of "
            f"{model.method.title}. "
            f"{model.method.blind_spot}".strip()
        )
    elif not reduction.dimension:
        scope = " in the blocks so far" * bool(model.stream)
        notes.append(
            f"{model.method.title} sees no direction that carries y{scope}. {model.method.blind_spot}".strip()
        )
    notes += suspect_notes(model, left_out=True)
    if reduction.student and not reduction.student.converged:
        notes.append(
            f"Student SIR did not converge in {reduction.student.n_iter} iterations: raise {option('max_iter')}."
        )
    return notes


def _diagnostic_notes(model: Model) -> list[str]:
    diagnostics, name, notes = model.require_reduction().diagnostics(), model.design.schema.name, []
    if diagnostics.unfixed:
        notes.append(
            f"{listing(map(name, diagnostics.unfixed), 12)} follow exactly from each other, so "
            "other loadings would give "
            "the same indices, and theirs have no interval. To read them, leave out one column of each dependent set."
        )
    if diagnostics.cancelling:
        notes.append(
            f"{', '.join(map(name, diagnostics.cancelling))} nearly follow from each other, so their loadings are "
            "large and cancel. The indices are sound; to read those loadings, leave out one column of each "
            "dependent set."
        )
    if (linearity := diagnostics.linearity) and linearity.fails:
        notes.append(
            f"The linearity condition clearly fails: {name(linearity.column)} bends along the indices "
            f"({linearity.share:.0%} of its remaining variance), which can bias the directions. "
            f"{option('method', 'refined')} needs no such condition."
        )
    labelled = {
        model.design.inputs.name(position): levels for position, levels in model.design.factors.items()
    }
    for column, levels in (labelled | ({"y": model.design.classes} if model.design.classes else {})).items():
        if pair := levels.lookalikes():
            notes.append(
                f"{pair[0]!r} and {pair[1]!r} are taken as different levels of {column}. "
                "If they are one, spell them alike."
            )
    if model.provenance.rows_left_out > model.provenance.rows_used:
        notes.append(
            f"Most rows were left out. {option('fill')} would keep those with gaps in X, as would "
            "excluding those columns."
        )
    return notes


def _spectrum(reduction: Reduction) -> str:
    shown = reduction.eigenvalues[: max(_MOST_EIGENVALUES, len(reduction.components) + 1)]
    text = "  ".join(f"{value:.4f}" if abs(value) < 1e4 else f"{value:.4g}" for value in shown)
    return text + " …" * (len(shown) < len(reduction.eigenvalues))


def _fit_facts(model: Model, reduction: Reduction) -> dict[str, str]:
    assert model.method is not None
    facts, chosen = {"Slices": str(reduction.n_slices)} if reduction.n_slices else {}, reduction.chosen
    if student := reduction.student:
        dof = student.tails.dof
        tails = "Gaussian" if np.isinf(dof) else f"α = {dof / 2:.3g}, or {dof:.3g} degrees of freedom"
        facts["Tails"] = (
            f"{tails}; {'converged' if student.converged else 'stopped'} after {student.n_iter} iterations"
        )
    if refinement := reduction.refinement:
        facts["Refinement"] = (
            f"started from {refinement.start}; information R² {refinement.explained:.3f}, which "
            "the eigenvalues share out"
        )
    if "alpha" in chosen:
        facts["α"] = f"{chosen['alpha']:g}"
    if chosen.get("regularization"):
        penalty = ", ".join(f"{value:.3g}" for value in np.ravel(chosen["penalty"]))
        units = " on standardised columns" * (model.method.options["regularization"] == "auto")
        facts["Regularisation"] = f"{chosen['regularization']}{units}, penalty {penalty}"
    if likelihood := reduction.likelihood:
        facts["Log-likelihood"] = f"{likelihood.loglik:,.1f} (BIC {likelihood.bic:,.1f})"
    return facts


def as_dict(model: Fitted, *, spelling: OptionSpelling = as_keyword) -> dict[str, Any]:
    """Return a model's figures by name, as `--json` prints them.

    Returns
    -------
    dict
        It always has `method`, `columns`, `components` and `eigenvalues`.
    """
    model = model_of(model)
    method = "stream" if model.stream else model.method and model.method.name
    record = {
        "method": method,
        "columns": model.design.schema.column_names(),
        "components": [],
        "eigenvalues": [],
    }
    figures: dict[str, Any] = {}
    if reduction := model.reduction:
        figures = {
            "components": reduction.components,
            "eigenvalues": reduction.eigenvalues,
            "n_samples": reduction.n_samples,
            "n_effective": None if model.stream else reduction.n_effective,
            "n_components": len(reduction.components),
            "dimension": reduction.dimension,
            "mean": reduction.mean,
            "standard_errors": reduction.diagnostics().standard_errors,
            "n_slices": reduction.n_slices,
            **reduction.chosen,
            "constant_columns": constant_columns(model.design, reduction),
            "standardised_components": reduction.standardised,
            "notes": summarize(model, spelling=spelling).notes,
        }
        if student := reduction.student:
            figures |= {
                "alpha": student.tails.dof / 2,
                "converged": student.converged,
                "n_iter": student.n_iter,
            }
        if refinement := reduction.refinement:
            figures |= refinement._asdict()
        if likelihood := reduction.likelihood:
            figures |= {"loglik": likelihood.loglik, "bic": likelihood.bic}
    if model.stream:
        figures |= model.stream.figures()
    figures |= prediction_figures(model)
    given = {name: value for name, value in figures.items() if value is not None}
    return record | given | data_figures(model.design, model.provenance)


def data_figures(design: Design, provenance: Provenance) -> dict[str, Any]:
    roles = design.roles
    named: dict[str, Any] = {"target": roles.targets, "missing": roles.missing, "covariate": roles.covariate}
    named |= {
        "derived": {name: own.text for name, own in roles.derived.items()},
        "where": roles.where and roles.where.text,
    }
    factors = {design.inputs.name(position): levels.labels for position, levels in design.factors.items()}
    return (named if roles.targets else {}) | {"factors": factors} | provenance.as_dict()
