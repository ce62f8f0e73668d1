"""Plots of a fit and of the evidence about it."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..core.arrays import Array
from ..errors import DataError
from ..model.model import Fitted, model_of
from ..model.schema import band_runs, numeric_axis
from .style import BLUE, COLOUR_MAP, GREY, PALETTE, RED, literal, prepared

_MOST_EIGENVALUES, _MOST_BARS, _FEWEST_BANDS = 10, 25, 20


def eigenvalues(model: Fitted, *, choice: Any = None, ax: Axes | None = None) -> Axes:
    """Plot the leading eigenvalues, each with the evidence that its direction is real.

    The evidence is the p-values of `choice`, a result of `select_dimension`, or else what the fit used.
    """
    reduction, ax = model_of(model).require_reduction(), prepared(ax, "direction", "eigenvalue")
    d = choice.dimension if choice else reduction.dimension
    values = reduction.eigenvalues[: max(_MOST_EIGENVALUES, d + 1)]
    bars = ax.bar(
        np.arange(1, len(values) + 1), values, color=[BLUE if k < d else GREY for k in range(len(values))]
    )
    p_values, labels, meaning = choice.evidence.get("p_value") if choice else None, [], ""
    if not choice and reduction.likelihood:
        p_values = reduction.dimension_tests().p_value
    if p_values is not None:
        labels = ["<.001" if p < 1e-3 else f"{p:.3f}".lstrip("0") for p in p_values]
        meaning = "; labels are p-values"
    elif (curve := reduction.validation) is not None and reduction.refinement is None:
        labels = [f"{error:.2f}" for error in curve.errors[curve.best]]
        meaning = "; labels are relative held-out errors"
    ax.bar_label(bars, [*labels, *[""] * len(values)][: len(values)], size="x-small", padding=2)
    ax.set_title(f"d = {d}{meaning}", loc="left", size="medium")
    ax.xaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
    ax.set_xlim(0.4, len(values) + 0.6)
    ax.margins(y=0.1)
    return ax


def _interleaved(axis: Array) -> Array:
    """Say which bands are from two detectors in turn, as their uneven steps show. A line through those would zigzag."""
    steps = np.abs(np.diff(axis))
    uneven = np.pad(np.abs(np.diff(steps)) > 0.3 * np.maximum(steps[1:], steps[:-1]), 1)
    return np.convolve(np.convolve(uneven, np.ones(7), "same") >= 4, np.ones(5), "same") > 0


def loadings(model: Fitted, *, component: int = 0, intervals: Any = None, ax: Axes | None = None) -> Axes:
    """Plot a direction's standardised loadings: as bars or, where the names are a numeric axis, as a curve.

    The 95% intervals are the model's, where it has them, or those of `intervals`, a result of
    `bootstrap_loadings`. Of many named columns, the 25 largest are shown.
    """
    model = model_of(model)
    reduction = model.require_reduction()
    if not 0 <= component < len(reduction.components):
        raise DataError(
            f"component counts from 0, and the model has {len(reduction.components)}: {component} is out of range."
        )
    values, names = reduction.standardised[component], model.design.schema.column_names()
    margins = reduction.margins(0.95) if intervals is None else intervals.upper - intervals.components
    margins = None if margins is None else np.nan_to_num(margins[component]) * reduction.scale
    label, axis = f"standardised loading, direction {component + 1}", numeric_axis(names)
    counted = axis is not None and np.array_equal(axis, axis[0] + np.arange(len(axis))) and axis[0] <= 1
    if axis is not None and len(names) > (2 * _MOST_BARS if counted else _FEWEST_BANDS):
        ax = prepared(ax, "column" if counted else f"wavelength ({names[0]} to {names[-1]})", label)
        # A line is not drawn across bands that were left out, nor from one detector to the next.
        mixed, colour = _interleaved(axis), PALETTE[component % 8]
        if mixed.any():
            ax.plot(axis[mixed], values[mixed], ".", color=colour, markersize=2)
        for run in np.split(np.arange(len(axis)), band_runs(axis)[1:]):
            ax.plot(axis[run], np.where(mixed, np.nan, values)[run], color=colour, linewidth=1)
            if margins is not None:
                ax.fill_between(
                    axis[run],
                    (values - margins)[run],
                    (values + margins)[run],
                    color=GREY,
                    alpha=0.3,
                    linewidth=0,
                )
        ax.axhline(0, color=GREY, linewidth=0.8)
        return ax
    shown = np.sort(np.argsort(-np.abs(values), kind="stable")[:_MOST_BARS])
    ax = prepared(
        ax,
        label,
        "column" if len(shown) == len(names) else f"the {len(shown)} largest of {len(names):,} columns",
    )
    # The levels of a factor share a colour.
    colours = np.full(len(names), BLUE)
    for k, position in enumerate(model.design.factors):
        colours[model.design.starts[position] :][: len(model.design.factors[position].indicated)] = PALETTE[
            1 + k % 5
        ]
    if model.design.factors:
        ax.set_title("Blue columns are numbers. Each factor has its own colour", loc="left", size="small")
    cancelled = np.isin(shown, reduction.diagnostics().cancelling)
    ax.barh(
        np.arange(len(shown)),
        values[shown],
        xerr=None if margins is None else margins[shown],
        color=[GREY if own else colours[column] for own, column in zip(cancelled, shown)],
        error_kw={"elinewidth": 1},
    )
    if cancelled.any() and (
        reach := (np.abs(values) + (0 if margins is None else margins))[shown][~cancelled].max(initial=0)
    ):
        ax.set_xlim(-1.3 * reach, 1.3 * reach)
        ax.set_title("Grey loadings cancel, and may run off the scale", loc="left", size="small")
    ax.set_yticks(
        np.arange(len(shown)),
        [literal(names[k]) for k in shown],
        size="x-small" if len(shown) > 15 else "small",
    )
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.axvline(0, color=GREY, linewidth=0.8)
    return ax


def validation(model: Fitted, *, ax: Axes | None = None) -> Axes:
    """Plot the cross-validation curve that chose the penalty or, with a fixed penalty, the dimension."""
    curve = model_of(model).require_reduction().validation
    if curve is None:
        raise DataError("This fit cross-validated nothing, so it has no curve.")
    ylabel, chosen = "held-out error, relative to no direction", max(curve.dimension, 1)
    if len(curve.penalties) == 1:
        ax = prepared(ax, "directions", ylabel)
        ax.plot(np.append(1, curve.errors[0]), "o-", color=BLUE)
        ax.axvline(curve.dimension, color=RED, linestyle=":")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        return ax
    by_rank = not curve.penalties.any()
    ax = prepared(ax, "principal components" if by_rank else "penalty λ", ylabel)
    x = curve.ranks if by_rank else curve.penalties
    rows = np.ones(len(x), dtype=bool) if by_rank else curve.ranks == curve.ranks[curve.best]
    for k, errors in enumerate(curve.errors.T):
        ax.loglog(
            x[rows],
            errors[rows],
            color=PALETTE[k % 8],
            linewidth=2.2 if k + 1 == chosen else 1,
            label=f"d = {k + 1}",
        )
    ax.plot(x[curve.best], curve.errors[curve.best, chosen - 1], "o", color="black", label="chosen")
    ax.legend(frameon=False, fontsize="small")
    return ax


def bootstrap_surface(grid: Any, *, ax: Axes | None = None) -> Axes:
    """Plot a result of `bootstrap_grid`, with the suggested pair marked."""
    ax = prepared(ax, "dimension", "slices")
    image = ax.imshow(grid.criterion, cmap=COLOUR_MAP, origin="lower", aspect="auto", vmax=1)
    ax.set_xticks(np.arange(len(grid.dimensions)), grid.dimensions)
    ax.set_yticks(np.arange(len(grid.slice_counts)), grid.slice_counts)
    if grid.dimension:
        ax.plot(
            grid.dimension - 1,
            list(grid.slice_counts).index(grid.n_slices),
            "*",
            color=RED,
            markersize=14,
            markeredgecolor="white",
        )
    ax.figure.colorbar(image, ax=ax, label="mean bootstrap proximity")
    return ax


def stability(result: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the first two estimators of a `subset_stability` against each other, a point for each subset."""
    if len(result.proximities) < 2:
        raise DataError("This plot compares two estimators, and the result has one.")
    (first, x), (second, y), *_ = result.proximities.items()
    ax, low = prepared(ax, f"proximity, {first}", f"proximity, {second}"), min(x.min(), y.min())
    ax.scatter(x, y, s=10, color=BLUE, alpha=0.6, linewidths=0)
    ax.plot([low, 1], [low, 1], color=RED, linewidth=1)
    ax.set_title(
        f"{literal(second)} is the more stable in {np.mean(y > x):.0%} of subsets", loc="left", size="medium"
    )
    return ax
