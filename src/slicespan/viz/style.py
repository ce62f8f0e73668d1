"""What all plots share: colour-blind-safe colours, and care for far-out points and users' text."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from ..core.arrays import Array
from ..tables import printable

# Okabe and Ito's palette.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7", "#F0E442", "#8C8C8C")
BLUE, ORANGE, GREEN, RED, _, PURPLE, _, GREY = PALETTE
Limits = tuple[float, float, float, float]
COLOUR_MAP = "viridis"
#: Beyond this many rows, points give way to a density.
MOST_POINTS = 3000
# The densest rows, this percentage of them, fill a narrow strip if they take under this share of the view.
_STRIP_PERCENT, _NARROW = 30, 0.05


def prepared(ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.set(xlabel=literal(xlabel, 60), ylabel=literal(ylabel, 60))
    # Long numbers would run into each other.
    ax.ticklabel_format(axis="x", scilimits=(-3, 4), useMathText=True)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: Any, longest: int = 24) -> str:
    """Return text that Matplotlib shows as it is, and not as mathematics."""
    text = printable(str(text))
    return (text if len(text) <= longest else text[: longest - 1] + "…").replace("$", r"\$")


def bulk(values: Array) -> tuple[float, float]:
    """Return limits that show the bulk of the values, and not just a few far-out ones."""
    low, lower, upper, high = np.quantile(values, [0.001, 0.1, 0.9, 0.999], method="nearest")
    if upper > lower:
        low, high = max(low, lower - 2.5 * (upper - lower)), min(high, upper + 2.5 * (upper - lower))
    margin = 0.05 * (high - low) or 0.5
    return low - margin, high + margin


def spread_out(axis: Axis, values: Array) -> Array:
    """Return where to draw values along an axis. If most would fill a narrow strip, it is stretched there, by asinh."""
    low, high = bulk(values)
    points = np.quantile(values, np.linspace(0, 1, 101), method="nearest")
    first = int(np.argmin(points[_STRIP_PERCENT:] - points[:-_STRIP_PERCENT]))
    centre, width = points[first + _STRIP_PERCENT // 2], points[first + _STRIP_PERCENT] - points[first]
    if not 1e-6 * (high - low) < width < _NARROW * (high - low):
        return values

    def place(own: Any) -> Array:
        return np.arcsinh((own - centre) / width)

    ends = bulk(placed := place(values))
    wanted = centre + width * np.sinh(np.linspace(*ends, 11)[1::2])
    # Each tick is rounded to a digit finer than its distance from its neighbours.
    digits = -np.floor(np.log10(np.gradient(wanted) / 5)).astype(int)
    ticks = np.array([round(tick, count) + 0.0 for tick, count in zip(wanted, digits)])
    axis.set_ticks(place(ticks), [f"{tick:g}".replace("-", "−") for tick in ticks], size="small")
    axis.set_label_text(f"{axis.get_label_text()} (asinh scale)")
    return placed


def frame(ax: Axes, x: Array, y: Array, limits: Limits | None = None) -> tuple[Array, Limits]:
    """Set the view to the bulk, say how many rows fall outside it, and return those inside and the limits."""
    limits = limits or (*bulk(x), *bulk(y))
    inside = (x >= limits[0]) & (x <= limits[1]) & (y >= limits[2]) & (y <= limits[3])
    ax.set(xlim=limits[:2], ylim=limits[2:])
    if not inside.all():
        note = f"{np.sum(~inside):,} of {len(x):,} rows lie outside the view"
        ax.annotate(
            note,
            (0.5, 0),
            xytext=(0, -2),
            xycoords=ax.xaxis.label,
            textcoords="offset points",
            ha="center",
            va="top",
            size="x-small",
            color="0.35",
        )
    return inside, limits


def cloud(ax: Axes, x: Array, y: Array, limits: Limits | None = None) -> Array:
    """Draw rows as points or, where they are many, as a density. Return which are in view."""
    inside, limits = frame(ax, x, y, limits)
    if len(x) <= MOST_POINTS:
        ax.scatter(x, y, s=np.clip(4000 / len(x), 4, 20), color=BLUE, alpha=0.6, linewidths=0)
        return inside
    density = ax.hexbin(
        x[inside],
        y[inside],
        gridsize=60,
        extent=limits,
        bins="log",
        mincnt=1,
        cmap=COLOUR_MAP,
        linewidths=0.1,
    )
    ax.figure.colorbar(density, ax=ax, label="rows")
    return inside
