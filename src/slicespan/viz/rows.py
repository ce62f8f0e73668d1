"""Plots of the rows: y against the indices, predictions, and Student weights."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..core.arrays import Array, to_host
from ..core.chunk import Chunk
from ..core.folds import distinct_rows, thinned
from ..data.matching import new_rows, per_row, student_weights
from ..errors import DataError
from ..model.model import Fitted, model_of
from ..model.predictor import HeldOut
from ..predict.smoothing import smooth
from .style import (
    BLUE,
    COLOUR_MAP,
    GREY,
    MOST_POINTS,
    PALETTE,
    RED,
    bulk,
    cloud,
    frame,
    literal,
    prepared,
    spread_out,
)

_LINK_ROWS = 20_000


def _indices_and_response(model: Fitted, X: Any, y: Any) -> tuple[Array, Array]:
    fitted = model_of(model)
    source = new_rows(fitted.first_design, X).unlabelled()
    indices, y = np.asarray(per_row(source, lambda rows: fitted.transform(rows.X))), np.asarray(y)
    if len(y) != len(indices):
        raise DataError(f"X has {len(indices):,} rows but y has {len(y):,}.")
    return indices, y.reshape(len(y), -1)[:, 0]


def _is_numeric(y: Array) -> bool:
    return y.dtype.kind in "iufb"


def index(
    model: Fitted, X: Any, y: Any, *, component: int = 0, target: str = "y", ax: Axes | None = None
) -> Axes:
    """Plot y against one index, with the smooth mean of y given that index. Labels get a row each."""
    indices, y = _indices_and_response(model, X, y)
    if not 0 <= component < indices.shape[1]:
        raise DataError(
            f"component counts from 0, and the model has {indices.shape[1]}: {component} is out of range."
        )
    ax = prepared(ax, f"index {component + 1}", target)
    z = spread_out(ax.xaxis, indices[:, component])
    if not _is_numeric(y):
        names, codes = np.unique(y.astype(str), return_inverse=True)
        cloud(
            ax,
            z,
            codes + np.random.default_rng(0).uniform(-0.3, 0.3, len(z)),
            (*bulk(z), -0.5, len(names) - 0.5),
        )
        shown = slice(None, None, -(-len(names) // 20))
        ax.set_yticks(np.arange(len(names))[shown], [literal(name) for name in names[shown]])
        return ax
    y = y.astype(float)
    # The curve is that of the rows in view: a few far-out ones would bend it to themselves.
    inside = cloud(ax, z, y)
    rows = distinct_rows(thinned(Chunk(z[inside, None], y[inside]), _LINK_ROWS))
    grid = np.linspace(rows.X.min(), rows.X.max(), 200)
    ax.plot(grid, smooth(rows, 1, 20)[0](grid[:, None])[:, 0], color=RED, linewidth=2, label="mean")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0, frameon=False, fontsize="small")
    return ax


def plane(model: Fitted, X: Any, y: Any, *, target: str = "y", ax: Axes | None = None) -> Axes:
    """Plot the first two indices, coloured by y: by its median in each cell where the rows are many."""
    indices, y = _indices_and_response(model, X, y)
    if indices.shape[1] < 2:
        raise DataError("The model has one index. Fit it with n_components=2, or use plot.index.")
    ax = prepared(ax, "index 1", "index 2")
    first, second = map(spread_out, (ax.xaxis, ax.yaxis), indices.T)
    inside, limits = frame(ax, first, second)
    if not _is_numeric(y):
        names, counts = np.unique(y.astype(str), return_counts=True)
        shown = (np.arange(len(y)) % -(-len(y) // MOST_POINTS)) == 0
        for k, name in enumerate(names[np.argsort(-counts, kind="stable")][:16]):
            rows = shown & (y.astype(str) == name)
            ax.scatter(
                first[rows],
                second[rows],
                s=np.clip(8000 / len(y), 3, 14),
                alpha=0.7,
                color=PALETTE[k % 8],
                marker="o^"[k // 8],
                linewidths=0,
                label=" " + literal(name),
            )
        ax.legend(
            title=literal(target),
            markerscale=1.8,
            frameon=False,
            fontsize="small",
            loc="upper left",
            bbox_to_anchor=(1, 1),
        )
        return ax
    low, high = np.quantile(y.astype(float), [0.02, 0.98])
    colours: dict[str, Any] = {"cmap": COLOUR_MAP, "vmin": low, "vmax": high, "linewidths": 0}
    drawn: Any
    if len(y) <= MOST_POINTS:
        drawn = ax.scatter(first, second, c=y, s=14, **colours)
    else:
        drawn = ax.hexbin(
            first[inside],
            second[inside],
            y[inside],
            gridsize=40,
            extent=limits,
            reduce_C_function=np.median,
            **colours,
        )
    ax.figure.colorbar(drawn, ax=ax, label=literal(target), extend="both")
    return ax


def predicted(observed: Any, predictions: Any, *, target: str = "y", ax: Axes | None = None) -> Axes:
    """Plot predicted against observed values, with the line where they agree."""
    observed, predictions = (np.asarray(values, dtype=float).ravel() for values in (observed, predictions))
    ax = prepared(ax, f"observed {target}", f"predicted {target}")
    limits = bulk(np.append(observed, predictions))
    cloud(ax, observed, predictions, (*limits, *limits))
    ax.plot(limits, limits, color=RED, linewidth=1)
    return ax


def held_out(
    model: Fitted, *, response: int = 0, residuals: bool = False, target: str = "y", ax: Axes | None = None
) -> Axes:
    """Plot what was observed against a regressor's held-out predictions or, with `residuals`, the difference.

    A saved model holds no rows, and so shows only the mean and spread in bins.
    """
    figures = _held_out_of(model, response)
    if figures.confusion is not None:
        raise DataError("This model predicts classes: use plot.calibration.")
    ax = prepared(
        ax, f"held-out prediction of {target}", "observed − predicted" if residuals else f"observed {target}"
    )
    if figures.pairs is not None:
        observed, own = figures.pairs.T
        limits = bulk(figures.pairs.ravel())
        cloud(ax, own, observed - own * residuals, None if residuals else (*limits, *limits))
    if figures.curve is not None and (residuals or figures.pairs is None):
        own, observed, errors, _ = figures.curve.T
        ax.errorbar(
            own, observed - own * residuals, errors, fmt="o", color="black", markersize=4, linewidth=1.2
        )
        ax.set_title("Bins: mean ± RMSE", loc="left", size="small")
    ax.axline(
        (ax.get_xlim()[0], 0 if residuals else ax.get_xlim()[0]),
        slope=0 if residuals else 1,
        color=RED,
        linewidth=1,
    )
    return ax


def calibration(model: Fitted, *, ax: Axes | None = None) -> Axes:
    """Plot how often a classifier's held-out probabilities came true, over all classes."""
    figures, ax = _held_out_of(model), prepared(ax, "held-out probability", "share that came true")
    if figures.confusion is None or figures.curve is None:
        raise DataError("This plot needs a model of classes, from at least ten rows.")
    given, observed, _, sizes = figures.curve.T
    ax.plot([0, 1], [0, 1], color=RED, linewidth=1)
    ax.errorbar(given, observed, 2 * np.sqrt(given * (1 - given) / sizes), fmt="o", color=BLUE, linewidth=1.2)
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    ax.set_title("Bars: two standard errors", loc="left", size="small")
    return ax


def _held_out_of(model: Fitted, response: int = 0) -> HeldOut:
    responses = model_of(model).require_predictor().responses
    if not 0 <= response < len(responses) or (figures := responses[response].held_out) is None:
        raise DataError(f"The model has no held-out figures for response {response}, counting from 0.")
    return figures


def weights(
    model: Fitted,
    X: Any = None,
    y: Any = None,
    *,
    names: Any = None,
    n_named: int = 5,
    ax: Axes | None = None,
) -> Axes:
    """Plot a `StudentSIR`'s row weights from the smallest up, and name the strongest outliers.

    Without X and y they are the training rows'. `names` has a label for each row; the default is its position.
    """
    fitted = model_of(model)
    reduction = fitted.require_reduction()
    if reduction.student is None or (X is None and reduction.training_weights is None):
        raise DataError("This plot needs a StudentSIR, and X and y unless it has just been fitted in memory.")
    values = reduction.training_weights
    if X is not None:
        values = student_weights(fitted, new_rows(fitted.first_design, X, y))
    return ranked_weights(to_host(values), None if names is None else np.asarray(names), n_named, ax)


def ranked_weights(values: Array, names: Any, n_named: int, ax: Axes | None) -> Axes:
    ax, order = prepared(ax, "rank, from the strongest outlier", "Student weight"), np.argsort(values)
    order = order[: np.count_nonzero(np.isfinite(values))]
    ranks = np.unique(np.geomspace(1, len(order), 400).round().astype(int))
    ax.loglog(ranks, values[order[ranks - 1]], ".-", color=BLUE, markersize=3, linewidth=1)
    ax.axhline(1, color=GREY, linewidth=0.8, linestyle=":")
    outliers = [row for row in order[:n_named] if values[row] < 0.5]
    for rank, row in enumerate(outliers):
        name = f"row {row}" if names is None else names[row]
        ax.plot(rank + 1, values[row], "o", color=RED, markersize=5)
        line = {"arrowstyle": "-", "color": "0.75", "linewidth": 0.6, "relpos": (0, 0.5)}
        ax.annotate(
            literal(name, 30),
            (rank + 1, values[row]),
            (0.99, 0.04 + 0.07 * rank),
            ha="right",
            textcoords="axes fraction",
            size="small",
            arrowprops=line,
        )
    return ax
