"""What a statistician wants to read of a fit."""

from typing import Any

import numpy as np

from ..choices import method_of
from ..tables import Summary, TextTable
from . import options
from .inspection import cancelling, column_names, half_widths, reducer_of, standardised_loadings

_MOST_COLUMNS, _MOST_DIRECTIONS, _MOST_EIGENVALUES = 50, 4, 10
_SHOWN_OF_MANY = 20


def summarize(model: Any, level: float) -> Summary:
    reducer = reducer_of(model)
    facts = {
        "Method": method_of(reducer).title,
        "Rows": f"{reducer.n_samples_:,.0f}",
        "Predictors": f"{reducer.n_features_in_:,}",
    }
    facts |= _stream_facts(reducer) if hasattr(reducer, "history_") else _fit_facts(reducer)
    if reducer is not model:
        weighted = [
            name for name, weight in zip(model.held_out_["candidate"], model.held_out_["weight"]) if weight
        ]
        used = (
            weighted[0] if len(weighted) == 1 else f"the average of {len(weighted)} equally good predictors"
        )
        facts["Prediction"] = f"held-out RMSE {model.rmse_:.4g}, R² {model.r2_:.3f}, from {used}"
    notes = reducer.notes()
    if names := [reducer._schema.name(column) for column in np.flatnonzero(cancelling(reducer)).tolist()]:
        notes.append(
            f"{', '.join(names)} nearly follow from each other, so their loadings are large and cancel. "
            "The indices are sound; to read those loadings, leave out one column of each dependent set."
        )
    if (linearity := getattr(reducer, "linearity_", None)) and linearity.fails:
        notes.append(
            f"The linearity condition clearly fails: {reducer._schema.name(linearity.column)} bends along the indices "
            f"({linearity.share:.0%} of its remaining variance), which can bias the directions. Transforming "
            "skewed predictors, with log or asinh, often helps."
        )
    return Summary(facts, [_loadings(reducer, options.coverage(level))], notes)


def _spectrum(reducer: Any) -> str:
    shown = reducer.eigenvalues_[: max(_MOST_EIGENVALUES, reducer.n_components_ + 1)]
    return "  ".join(f"{value:.4f}" if abs(value) < 1e4 else f"{value:.4g}" for value in shown) + " …" * (
        len(shown) < len(reducer.eigenvalues_)
    )


def _fit_facts(reducer: Any) -> dict[str, str]:
    facts = {"Slices": str(reducer.n_slices_)} if reducer.n_slices_ else {}
    if hasattr(reducer, "converged_"):
        tails = (
            "Gaussian"
            if np.isinf(reducer.alpha_)
            else f"α = {reducer.alpha_:.3g}, or {2 * reducer.alpha_:.3g} degrees of freedom"
        )
        facts["Tails"] = (
            f"{tails}; {'converged' if reducer.converged_ else 'stopped'} after {reducer.n_iter_} iterations"
        )
    elif hasattr(reducer, "alpha_"):
        facts["α"] = f"{reducer.alpha_:g}"
    if reducer.regularization_:
        penalty = ", ".join(f"{value:.3g}" for value in np.ravel(reducer.penalty_))
        units = " on standardised columns" * (reducer.regularization == "auto")
        facts["Regularisation"] = f"{reducer.regularization_}{units}, penalty {penalty}"
    if getattr(reducer, "loglik_", None) is not None:
        facts["Log-likelihood"] = f"{reducer.loglik_:,.1f} (BIC {reducer.bic_:,.1f})"
    tested = reducer._has_likelihood and not reducer.regularization_
    how = (
        "as asked"
        if not options.is_auto(reducer.n_components)
        else f"chosen by {'likelihood-ratio tests' if tested else 'cross-validation'}"
    )
    return facts | {"Eigenvalues": _spectrum(reducer), "Dimension": f"{reducer.dimension_}, {how}"}


def _stream_facts(stream: Any) -> dict[str, str]:
    verdicts = stream.history_["verdict"]
    counts = ", ".join(f"{verdicts.count(word):,} {word}" for word in dict.fromkeys(verdicts))
    waiting = f"; {stream.n_waiting_} rows wait for more" * bool(stream.n_waiting_)
    return {
        "Blocks": f"{stream.n_blocks_:,} ({counts}){waiting}",
        "Estimate": f"{stream.combine}, from {np.count_nonzero(stream.block_weights_):,} blocks",
        "Eigenvalues": _spectrum(stream),
        "Dimension": str(stream.dimension_),
    }


def _loadings(reducer: Any, level: float) -> TextTable:
    d, names = min(reducer.n_components_, _MOST_DIRECTIONS), column_names(reducer)
    standardised, margins = standardised_loadings(reducer)[:d], half_widths(reducer, level)
    within = " within a block" * hasattr(reducer, "history_")
    title = f"Loadings: raw, and standardised (per standard deviation{within})"
    title += f" with {100 * level:g}% intervals" * (margins is not None)
    columns = np.arange(len(names))
    if len(names) > _MOST_COLUMNS:
        columns = np.sort(np.argsort(-np.abs(standardised).max(axis=0), kind="stable")[:_SHOWN_OF_MANY])
        title += f"; the {_SHOWN_OF_MANY} largest of {len(names):,}"
    title += f"; the first {d} of {reducer.n_components_} directions" * (d < reducer.n_components_)

    def cells(k: int, column: int) -> list[str]:
        margin = "" if margins is None else f" ± {margins[k, column] * reducer.scale_[column]:.3f}"
        return [f"{reducer.components_[k, column] + 0.0:.4g}", f"{standardised[k, column] + 0.0:.3f}{margin}"]

    headings = [
        "column",
        *(heading for k in range(1, d + 1) for heading in (f"raw {k}", f"standardised {k}")),
    ]
    return TextTable(
        title,
        headings,
        [[names[j], *(cell for k in range(d) for cell in cells(k, j))] for j in columns.tolist()],
    )
