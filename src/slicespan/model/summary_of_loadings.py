"""The summary's table of loadings."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, or_one
from ..tables import TextTable
from .model import Model
from .schema import band_runs, numeric_axis

_MOST_COLUMNS, _MOST_DIRECTIONS, _SHOWN_OF_MANY = 50, 4, 20
# Loadings are smoothed over this share of the bands, and a region holds those above half of its peak.
_SMOOTHING, _MOST_REGIONS = 0.02, 6


class Region(NamedTuple):
    name: str
    #: Of the squared standardised loadings, for each direction.
    shares: Array


def _is_smooth(values: Array) -> bool:
    """Numbered columns may also be genes or sensors, whose neighbours have nothing in common."""
    return bool(np.median(np.abs(np.diff(values))) < 0.5 * np.median(np.abs(values - np.median(values))))


def band_regions(model: Model) -> list[Region]:
    """Return the runs of bands that weigh most, the heaviest first, or nothing if X is no spectrum."""
    reduction, names = model.require_reduction(), model.design.schema.column_names()
    squares, axis = reduction.standardised[:_MOST_DIRECTIONS] ** 2, numeric_axis(names)
    if len(names) <= _MOST_COLUMNS or axis is None or not _is_smooth(reduction.scale):
        return []
    squares /= or_one(squares.sum(axis=1, keepdims=True))
    window, starts = np.hanning(2 * max(int(_SMOOTHING * len(names)), 1) + 3), band_runs(axis)
    weight = np.convolve(or_one(np.abs(reduction.eigenvalues[: len(squares)])) @ squares, window, "same")
    regions, tallest = list[Region](), weight.max()
    while len(regions) < _MOST_REGIONS and weight.max() > 0.1 * tallest:
        peak = int(weight.argmax())
        ends = np.concatenate([np.flatnonzero(weight < weight[peak] / 2), [-1, len(names)]])
        first, last = (
            max(ends[ends < peak].max() + 1, starts[starts <= peak].max()),
            np.append(ends[ends > peak], starts[starts > peak]).min(),
        )
        regions.append(Region(f"{names[first]} to {names[last - 1]}", squares[:, first:last].sum(axis=1)))
        weight[max(first - len(window) // 2, 0) : last + len(window) // 2] = 0
    return regions


def loadings_table(model: Model, level: float) -> TextTable:
    if regions := band_regions(model):
        headings = [f"direction {k + 1}" for k in range(len(regions[0].shares))]
        lines = [[name, *(f"{share:.0%}" for share in shares)] for name, shares in regions]
        return TextTable(
            "The regions that weigh most, and their share of the squared standardised loadings",
            ["bands", *headings],
            lines,
        )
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
