"""Find what the observations are: rows, declared groups of them, or runs of consecutive rows."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..core.arrays import (
    Array,
    scrambled,
    to_host,
)
from ..core.chunk import Chunk
from ..core.dependence import Dependence, are_serial, has_memory, jackknife_effects
from ..core.leverage import Taming
from ..core.moments import sums_of
from ..core.wide import leading_axes
from ..data.runs import in_runs
from ..data.source import Source, Unchanged
from .targets import Targets

# The jackknife works on this many sets of groups. Joining independent groups leaves its mean unchanged.
_SETS = 40
# Runs are the shortest of these counts that span this many times the design effect.
_RUN_COUNTS, _RUN_EFFECTS = (40, 20, 10), 10
# Below this design effect, rows in order are taken as independent.
_LEAST_EFFECT = 1.5
# Its errors are serial from a lag-one correlation of this size, or of this many standard errors. Below that size
# the design effect is small unless the runs of like rows are long, which they cannot be in a short table.
_CLEAR_MEMORY, _CLEAR_MARGIN, _NEARLY_REPEATED = 0.35, 5.0, 0.8
# The regression behind it uses leading principal components, from a sample.
_SAMPLE_ROWS, _SAMPLE_CELLS, _MOST_AXES, _ROWS_PER_AXIS = 4000, 2**20, 100, 10


def with_observations(source: Source, independent: bool = False) -> Source:
    """Return the source with its `dependence`, and with runs as groups where its order shows some."""
    if source.dependence is not None:
        return source
    head = source.head()
    if head.group is not None and _repeats(head):
        return _in_groups(source)
    if not independent and are_serial(head, source.schema.labels) and _has_serial_errors(source, head):
        # Groups that do not repeat in the first rows may further on, and must then stay whole.
        if head.group is not None and _repeats(_sample(source)):
            return _in_groups(source)
        return _in_runs(source)
    return _in_groups(source) if head.group is not None and source.n_rows > head.n_rows else source


def _repeats(rows: Chunk) -> bool:
    return len(np.unique(rows.group)) < rows.n_rows


def _sample(source: Source) -> Chunk:
    rows = source.draw(source.schema.rows_within(_SAMPLE_CELLS, 500, _SAMPLE_ROWS)).counted()
    source.refuse_non_finite(rows.X)
    return rows


def _in_groups(source: Source) -> Source:
    sample = _sample(source)
    distinct = np.unique(_hashes(sample.group))
    if len(distinct) < 2 or len(distinct) == source.n_rows:
        return source
    cuts = distinct[np.unique(np.arange(_SETS) * len(distinct) // _SETS)[1:]]
    if (found := _group_squares(source, sample, partial(_set_numbers, cuts))) is None:
        return source
    return Unchanged(source, _dependence(*found, n_runs=0))


def _hashes(groups: Array) -> Array:
    """Neighbouring codes may be alike in y, as sample numbers often are, so sets must not follow them."""
    return scrambled((to_host(groups).astype(float) + 0.0).view(np.uint64))


def _set_numbers(cuts: Array, groups: Array) -> Array:
    return np.searchsorted(cuts, _hashes(groups), side="right")


def _in_runs(source: Source) -> Source:
    numbered = in_runs(source)
    if (found := _group_squares(numbered(_SETS), _sample(source), _run_numbers)) is None:
        return source
    squares, axes = found
    for count in _RUN_COUNTS:
        dependence = _dependence(squares.reshape(count, -1, *squares.shape[1:]).sum(axis=1), axes, count)
        if source.n_rows / count >= _RUN_EFFECTS * dependence.design_effect:
            break
    return source if dependence.design_effect < _LEAST_EFFECT else Unchanged(numbered(count), dependence)


def _run_numbers(groups: Array) -> Array:
    return to_host(groups).astype(np.intp)


def _dependence(squares: Array, axes: Array, n_runs: int) -> Dependence:
    squares = squares[squares[:, 0, 0] > 0]
    if len(squares) < 2:
        return Dependence()
    weights = squares[:, 0, 0]
    # At worst each set of rows is one observation.
    worst = weights @ weights / weights.sum()
    effect, by_column = jackknife_effects(squares, axes.shape[1], axes)
    effect = float(max(min(effect, worst), 1))
    return Dependence(effect, np.maximum(np.minimum(by_column, 2 * worst), effect), n_runs)


class _Regression(NamedTuple):
    """The regression of y's scores on X's leading principal components, in which dependence is measured."""

    taming: Taming
    axes: Array
    targets: Targets

    @classmethod
    def of(cls, sample: Chunk, labels: bool) -> "_Regression | None":
        """None means that X or y does not vary."""
        taming = Taming.of(sample)
        z, weights = taming.standardised(sample.X), taming.tamed(sample).w
        if not z.any() or not np.ptp(sample.y):
            return None
        z *= np.sqrt(weights / weights.sum())[:, None]
        variances, axes = leading_axes(z, min(_MOST_AXES, max(sample.n_rows // _ROWS_PER_AXIS, 1)))
        return cls(taming, axes.T / np.sqrt(variances), Targets(sample, labels, spread=False))

    def terms(self, rows: Chunk) -> tuple[Array, Array]:
        """Return each row's (1, z, t), and its weight."""
        z = self.taming.standardised(rows.X)
        weights = rows.weights * self.taming.weights(z)
        return np.column_stack([np.ones(rows.n_rows), z @ self.axes, self.targets(rows.y)]), weights

    def squares(self, sets: Callable[[Array], Array], rows: Chunk) -> Array | None:
        rows = rows.on_host()
        with np.errstate(invalid="ignore", over="ignore"):
            terms, weights = self.terms(rows)
            return sums_of(terms, sets(rows.group), _SETS, weights, second_order=True).squares


def _has_serial_errors(source: Source, head: Chunk) -> bool:
    source.refuse_non_finite(head.X)
    if (regression := _Regression.of(head, source.schema.labels)) is None:
        return True
    terms, weights = regression.terms(head)
    z, t = np.split(terms * np.sqrt(weights)[:, None], [regression.axes.shape[1] + 1], axis=1)
    # Where y hardly changes from row to row, the regression may fit its few values and leave no trace of them.
    least = min(_CLEAR_MARGIN / np.sqrt(head.n_rows), _CLEAR_MEMORY)
    return has_memory(t - z @ np.linalg.lstsq(z, t)[0], least) or has_memory(t, _NEARLY_REPEATED)


def _group_squares(
    source: Source, sample: Chunk, sets: Callable[[Array], Array]
) -> tuple[Array, Array] | None:
    """Return each set's sums for `jackknife_effects`, and the axes."""
    if (regression := _Regression.of(sample, source.schema.labels)) is None:
        return None
    squares = source.reduce(partial(regression.squares, sets))
    source.refuse_non_finite(squares)
    return squares, regression.axes
