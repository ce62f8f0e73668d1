"""Plots of a stream."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..errors import DataError
from ..model.model import Fitted, model_of
from ..stream import regimes
from ..stream.state import StreamState
from .style import BLUE, COLOUR_MAP, GREEN, GREY, ORANGE, PURPLE, RED, prepared

_MOST_BLOCKS = 600
_MARKS = {
    regimes.WEAK: (GREY, "s"),
    regimes.SHIFTED: (PURPLE, "v"),
    regimes.ABERRANT: (RED, "X"),
    regimes.DRIFT: (ORANGE, "D"),
    regimes.RETURN: (GREEN, "^"),
}


def stream_weights(stream: Fitted, *, ax: Axes | None = None) -> Axes:
    """Plot the proximity of each block's directions to each other's. Of very many, evenly spaced blocks are shown."""
    state, ax = _state_of(stream), prepared(ax, "block", "block")
    n = len(state.history)
    matrix = state.similarity(np.arange(0, n, -(-n // _MOST_BLOCKS)))
    unfitted = matrix.diagonal() == 0
    matrix[unfitted] = matrix[:, unfitted] = np.nan
    image = ax.imshow(
        matrix, cmap=COLOUR_MAP, vmin=0, vmax=1, origin="lower", extent=(0.5, n + 0.5, 0.5, n + 0.5)
    )
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    ax.figure.colorbar(image, ax=ax, label="proximity")
    return ax


def stream_timeline(stream: Fitted, *, ax: Axes | None = None) -> Axes:
    """Plot each block's proximity to the estimate that it met, marked by its verdict."""
    ax, history = (
        prepared(ax, "block", "proximity to the estimate before it"),
        _state_of(stream).history.table,
    )
    blocks, verdicts = np.array(history["block"]), np.array(history["verdict"])
    proximity = np.nan_to_num(history["proximity"], nan=1.0)
    if (unmeasured := (verdicts == regimes.WEAK) & np.isnan(history["proximity"])).any():
        ax.vlines(
            blocks[unmeasured], 0, 1, color=GREY, linewidth=0.8, label=f"not measured ({unmeasured.sum():,})"
        )
    for word in (regimes.CONSISTENT, regimes.COMBINED, *_MARKS):
        if (rows := (verdicts == word) & ~unmeasured).any():
            colour, marker = _MARKS.get(word, (BLUE, "o"))
            size = np.clip(3000 / rows.sum(), 2, 30)
            ax.scatter(
                blocks[rows],
                proximity[rows],
                s=size,
                color=colour,
                marker=marker,
                linewidths=0,
                label=f"{word} ({rows.sum():,})",
            )
    ax.set_ylim(-0.04, 1.04)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    ax.legend(
        frameon=False,
        fontsize="small",
        ncols=3,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        borderaxespad=0,
        handletextpad=0.3,
        handlelength=1,
        columnspacing=0.8,
    )
    return ax


def stream_errors(stream: Fitted, *, ax: Axes | None = None) -> Axes:
    """Plot the RMSE of each block's prediction before it was taken in. Those far worse than usual are marked."""
    ax, history = prepared(ax, "block", "RMSE before it was taken in"), _state_of(stream).history.table
    blocks, errors, worse = (
        np.array(history["block"]),
        np.array(history["rmse"]),
        np.array(history["cause"]) != "",
    )
    ax.plot(blocks, errors, color=BLUE, linewidth=1, marker="." if len(blocks) <= 100 else None)
    ax.scatter(blocks[worse], errors[worse], s=30, color=RED, marker="X", linewidths=0, zorder=3)
    ax.set_ylim(bottom=0)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    return ax


def _state_of(stream: Fitted) -> StreamState:
    if (state := model_of(stream).stream) is None:
        raise DataError("This plot needs a stream.")
    return state
