"""Cut a response into slices of equal weight, never through a tie, and points into cells."""

import numpy as np

from .arrays import Array
from .quantiles import Distribution

MAX_SLICES = 1000
# A discrete response gets a slice for each value, up to this many, if each has a few rows.
_MAX_DISCRETE_SLICES = 50
_ROWS_PER_DISCRETE_SLICE = 5


def default_slice_count(response: Distribution, usual: float, exact: bool = True) -> int:
    """Give a discrete response a slice for each value, and any other about `usual` slices.

    `exact` is false where the values stand for bins, and so say nothing of y being discrete.
    """
    n = response.total
    if exact and response.n_distinct <= min(_MAX_DISCRETE_SLICES, n / _ROWS_PER_DISCRETE_SLICE):
        return response.n_distinct
    return int(max(2, min(round(usual), n // _ROWS_PER_DISCRETE_SLICE)))


def cut_points(response: Distribution, n_slices: int) -> Array:
    """Return the upper ends of all slices but the last: a value belongs left of the first cut not below it.

    A value that fills a slice by itself gets one, and the remaining weight shares the rest.
    """
    if response.n_distinct <= n_slices:
        return response.distinct()[:-1]
    heavy: dict[float, tuple[float, float]] = {}
    while True:
        targets, share = _targets(response.total, n_slices, sorted(heavy.values()))
        values, below, through = response.locate(targets)
        found = {
            values[k]: (below[k], through[k])
            for k in np.flatnonzero(through - below >= share * (1 - 1e-12))
            if values[k] not in heavy
        }
        if not found:
            break
        heavy |= found
    # Cut at the nearer end of each value. Halfway, lean to the middle, so that -y slices as y does.
    lean = 1e-12 * (response.total / 2 - targets)
    after = targets + lean >= (below + through) / 2
    cuts = dict(zip(np.where(after, through, below), np.where(after, values, np.nextafter(values, -np.inf))))
    for value, (start, end) in heavy.items():
        cuts |= {start: np.nextafter(value, -np.inf), end: value}
    tiny = 1e-12 * response.total
    masses = np.array(sorted(cuts))
    masses = masses[(masses - np.concatenate([[0], masses[:-1]]) > tiny) & (masses < response.total - tiny)]
    while len(masses) >= n_slices:
        sizes = np.diff(masses, prepend=0, append=response.total)
        masses = np.delete(masses, np.argmin(sizes[:-1] + sizes[1:]))
    return np.array([cuts[mass] for mass in masses])


def _targets(total: float, n_slices: int, heavy: list[tuple[float, float]]) -> tuple[Array, float]:
    """Space the cuts evenly over the weight that heavy values leave free."""
    free_slices = max(n_slices - len(heavy), 1)
    share = (total - sum(end - start for start, end in heavy)) / free_slices
    targets = share * np.arange(1, free_slices)
    for start, end in heavy:
        targets[targets > start] += end - start
    return targets, share


def equal_cells(points: Array, weights: Array, n_halvings: int) -> Array:
    """Number cells of about equal weight, made by halving along each axis in turn. Numbers have no gaps."""
    cells = np.zeros(len(points), dtype=np.intp)
    d = points.shape[1]
    for axis in range(min(d, n_halvings)):
        pieces = 2 ** len(range(axis, n_halvings, d))
        order = np.argsort(points[:, axis])
        order = order[np.argsort(cells[order].astype(np.int16), kind="stable")] if axis else order
        totals = np.bincount(cells, weights)
        parents, ordered = cells[order], weights[order]
        middle = np.cumsum(ordered) - ordered / 2 - (np.cumsum(totals) - totals)[parents]
        # The small excess keeps a row that sits exactly on a boundary on one side, whatever the rounding.
        children = parents * pieces + np.minimum(middle / totals[parents] * pieces + 1e-9, pieces - 1).astype(
            np.intp
        )
        cells[order] = np.cumsum(np.diff(children, prepend=children[0]) > 0)
    return cells
