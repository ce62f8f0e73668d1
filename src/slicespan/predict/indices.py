"""Candidates that predict from a reducer's indices alone."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.arrays import Array, project, slice_numbers, sum_by
from ..core.chunk import Chunk
from ..core.quantiles import SortedResponse
from ..core.slicing import cut_points
from ..core.threads import parallel_map
from ..data.memory import MemorySource
from ..model.links import ForeignLink, OnIndices, PiecewiseLink
from ..model.predictor import PredictorOptions
from ..model.reduction import Reduction
from ..model.schema import Schema
from ..model.surface import Blend, Surface
from ..reduce.methods.refined import Refined
from ..reduce.reducer import MOST_VALIDATED, Reducer
from ..tables import plural
from .candidates import OfIndices
from .task import Pair, Task
from .trials import Trial

_PIECEWISE_SLICES, _MOST_DIRECTIONS = 20, 6
# With this many rows a loading, directions from all the rows flatter held-out error by under 1%.
_ROWS_PER_LOADING = 200


def is_free(asked: PredictorOptions, reducer: Reducer) -> bool:
    """Say whether the prediction may use all of X, and not only a few indices."""
    return (
        reducer.wanted is None
        and asked.refine == "auto"
        and isinstance(asked.link, str)
        and asked.link == "auto"
    )


def index_candidates(
    asked: PredictorOptions,
    reducer: Reducer,
    reduction: Reduction,
    schema: Schema,
    rows: Chunk,
    folds: list[Pair],
) -> Iterator[OfIndices]:
    """Yield them from the simplest up. `rows` have y as the reducer takes it."""

    def by_fold(method: Reducer, found: Reduction) -> Callable[[int | None], Array]:
        if reduction.n_effective >= _ROWS_PER_LOADING * found.components.size:
            return lambda _: found.leading
        refits = list(parallel_map(lambda pair: method.refitted(found, schema, rows.take(pair[0])), folds))
        return lambda fold: found.leading if fold is None else refits[fold]

    d, free, piecewise = len(reduction.components), is_free(asked, reducer), asked.link == "piecewise"
    most = (
        min(d, _MOST_DIRECTIONS)
        if free
        else 1
        if piecewise
        else max(d, min(len(reduction.leading), MOST_VALIDATED))
    )
    if asked.refine is not True:
        directions = by_fold(reducer, reduction)
        for k in range(1, most + 1) if reducer.wanted is None else [d]:
            yield OfIndices(plural(k, "direction"), directions, k)
    if asked.refine is True or (asked.refine == "auto" and not (free or piecewise or reduction.refinement)):
        shared = {name: getattr(reducer, name) for name in ("regularization", "penalty", "noise")}
        refined = Refined(1 if piecewise else d, **({} if reducer.name == "sparse" else shared))
        found = refined.fit(MemorySource([rows], schema))
        yield OfIndices(
            plural(len(found.components), "refined direction"),
            by_fold(refined, found),
            len(found.components),
            True,
        )


def link_trial(link: Any, candidate: OfIndices, task: Task, y: Array, centre: Array) -> Trial:
    """Try a piecewise link, or a regressor of the user's. It sees y in its own units, and so does what it finishes."""
    fit = _fit_piecewise if isinstance(link, str) else lambda *rows: _fit_regressor(link, *rows)
    rows, shift, scale = task.rows._replace(y=y), y.mean(), y.std() or 1.0

    def fitted(own: Chunk, fold: int | None) -> OnIndices:
        directions = candidate.directions(fold)[: candidate.d]
        return OnIndices(centre, directions, fit(project(centre, directions, own.X), own.y, own.w))

    parts = [fitted(rows.take(train), fold)(rows.X[test]) for fold, (train, test) in enumerate(task.folds)]
    return Trial(candidate.name, (np.concatenate(parts)[:, None] - shift) / scale, lambda: fitted(rows, None))


def on_indices(surface: Surface, d: int) -> OnIndices:
    """Return the surface of an `OfIndices` as a function of the indices."""
    view = surface.view
    assert view.projection is not None
    inner = view._replace(mean=np.zeros(d), projection=np.hstack([np.eye(d), np.eye(d)]))
    return OnIndices(view.mean, view.projection[:, :d].T, Blend([replace(surface, view=inner)], np.ones(1)))


def _fit_regressor(regressor: Any, indices: Array, y: Array, weights: Array) -> ForeignLink:
    from sklearn.base import clone
    from sklearn.utils.validation import has_fit_parameter

    link, weights = clone(regressor), weights / weights.min()
    if has_fit_parameter(link, "sample_weight"):
        return ForeignLink(link.fit(indices, y, sample_weight=weights))
    # Weights are frequencies, so a link that takes none gets each row that many times, within reason.
    repeats = np.clip(np.round(weights), 1, 20).astype(int)
    return ForeignLink(link.fit(np.repeat(indices, repeats, axis=0), np.repeat(y, repeats)))


def _fit_piecewise(indices: Array, y: Array, weights: Array) -> PiecewiseLink:
    cuts = cut_points(SortedResponse(y, weights), _PIECEWISE_SLICES)
    slices, size = slice_numbers(y, cuts), len(cuts) + 1
    means = (
        sum_by(slices, size, np.column_stack([indices[:, 0], y]), weights)
        / sum_by(slices, size, weights=weights)[:, None]
    )
    return PiecewiseLink(*means[np.argsort(means[:, 0])].T)
