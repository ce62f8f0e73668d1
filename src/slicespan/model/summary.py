"""What a statistician wants to read of a model."""

from typing import Any

import numpy as np

from .. import options
from ..errors import OptionSpelling, as_keyword, option, spelled
from ..tables import Summary, TextTable, listing, plural
from .design import Design
from .model import Fitted, Model, model_of
from .predictor import HeldOut
from .provenance import Provenance
from .reduction import Reduction

_MOST_COLUMNS, _MOST_DIRECTIONS, _MOST_EIGENVALUES = 50, 4, 10
_SHOWN_OF_MANY = 20
# The held-out R² from which a fit without directions has missed something.
_PREDICTABLE = 0.05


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
    if not reduction.relative_weights:
        facts.setdefault("Rows", f"{model.n_samples:,.0f}")
    facts |= observation_facts(model, spelling)
    facts["Predictors"] = (
        f"{model.design.inputs.n_features:,}" + f", as {schema.n_features:,} columns" * bool(schema.terms)
    )
    facts |= model.stream.facts() if model.stream else _fit_facts(model, reduction)
    facts["Eigenvalues"] = _spectrum(reduction)
    facts["Dimension"] = f"{reduction.dimension}, {reduction.rule}"
    if model.predictor and model.predictor.held_out:
        facts["Prediction"] = _prediction(model.predictor.held_out)
    steps = [*(step for _, step in model.earlier if step), model]
    if transforms := [transform.name for step in steps for transform in step.design.transforms]:
        facts["Preprocessing"] = ", ".join(transforms)
    return Summary(
        {name: spelled(text, spelling) for name, text in facts.items()},
        [_loadings(model, options.coverage(level))],
        [spelled(note, spelling) for note in [*fit_notes(model), *_diagnostic_notes(model)]],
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
    held_out = model.predictor and model.predictor.held_out
    if not reduction.dimension and held_out and held_out.r2 > _PREDICTABLE:
        notes.append(
            f"X does predict y (held-out R² {held_out.r2:.2f}), but not through the directions of "
            f"{model.method.title}. "
            f"{model.method.blind_spot}".strip()
        )
    elif not reduction.dimension:
        scope = " in the blocks so far" * bool(model.stream)
        notes.append(
            f"{model.method.title} sees no direction that carries y{scope}. {model.method.blind_spot}".strip()
        )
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
    for position, levels in model.design.factors.items():
        if pair := levels.lookalikes():
            notes.append(
                f"{pair[0]!r} and {pair[1]!r} are taken as different levels of {model.design.inputs.name(position)}. "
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


def _prediction(held_out: HeldOut) -> str:
    weighted = [name for name, weight in zip(held_out.candidates, held_out.weights) if weight]
    used = weighted[0] if len(weighted) == 1 else f"the average of {len(weighted)} equally good predictors"
    return f"held-out RMSE {held_out.rmse:.4g}, R² {held_out.r2:.3f}, from {used}"


def _loadings(model: Model, level: float) -> TextTable:
    reduction, design, schema = model.require_reduction(), model.design, model.design.schema
    components, p = reduction.components, schema.n_features
    d = min(len(components), _MOST_DIRECTIONS)
    standardised, margins = reduction.standardised[:d], reduction.margins(level)
    within = " within a block" * bool(model.stream)
    title = f"Loadings: raw, and standardised (per standard deviation{within})"
    title += f" with {100 * level:g}% intervals" * (margins is not None)
    columns = np.arange(p)
    if p > _MOST_COLUMNS:
        columns = np.sort(np.argsort(-np.abs(standardised).max(axis=0), kind="stable")[:_SHOWN_OF_MANY])
        title += f"; the {_SHOWN_OF_MANY} largest of {p:,}"
    title += f"; the first {d} of {len(components)} directions" * (d < len(components))

    def cells(k: int, column: int) -> list[str]:
        known = margins is not None and np.isfinite(margins[k, column])
        margin = (
            f" ± {margins[k, column] * reduction.scale[column]:.3f}" if margins is not None and known else ""
        )
        return [f"{components[k, column] + 0.0:.4g}", f"{standardised[k, column] + 0.0:.3f}{margin}"]

    headings = [heading for k in range(1, d + 1) for heading in (f"raw {k}", f"standardised {k}")]
    rows, headed = [], set()
    for column in columns.tolist():
        label, position = schema.name(column), int(np.searchsorted(design.starts, column, "right")) - 1
        if (levels := design.factors.get(position)) and len(levels.labels) > 1:
            if position not in headed:
                rows.append([f"{design.inputs.name(position)}, against {levels.labels[0]}", *[""] * (2 * d)])
                headed.add(position)
            label = "  " + levels.indicated[column - design.starts[position]]
        rows.append([label, *(cell for k in range(d) for cell in cells(k, column))])
    return TextTable(title, ["column", *headings], rows)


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
    if model.predictor and (held_out := model.predictor.held_out):
        figures |= {"held_out_rmse": held_out.rmse, "held_out_r2": held_out.r2}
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
