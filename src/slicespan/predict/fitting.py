"""Fit the predictor that goes with a reduction."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import options
from ..core.arrays import Array
from ..core.chunk import Chunk
from ..core.folds import distinct_rows, thinned
from ..core.threads import parallel_map
from ..data.memory import sample_source
from ..data.source import Source
from ..model.links import OnIndices
from ..model.predictor import (
    SPREAD_INDICES,
    HeldOut,
    Label,
    Predictor,
    PredictorOptions,
    Response,
    Suspect,
    spread_inputs,
)
from ..model.reduction import Reduction
from ..model.region import Limits, TrainingRegion
from ..model.schema import Schema
from ..model.surface import Blend, Surface
from ..reduce.problem import Jitter
from ..reduce.reducer import Reducer
from .accuracy import accuracy, confusion, curve
from .blending import beats_a_constant, blend_weights, single_weights
from .candidates import Candidate, OfIndices, free_candidates
from .directions import directions_of
from .indices import index_candidates, is_free, link_trial, on_indices
from .outliers import screened
from .spread import calibrated
from .task import Pair, Task, fold_positions
from .trials import Trial, constant_trial, tried
from .views import band_columns

# The predictor is fitted on a sample of at most this many rows and cells.
_SAMPLE_ROWS, _SAMPLE_CELLS = 40_000, 2**23
# For rows in order, intervals widen by this over the effective number of rows.
_STRAYING = 2.5
# A spectrum is suspect if its error is this many times the 85% point of such rows' errors: 3.2 standard deviations.
_SUSPECT, _MOST_SUSPECTS = 2.2, 5


def fit_predictor(
    asked: PredictorOptions,
    reducer: Reducer,
    reduction: Reduction,
    source: Source,
    classes: dict[float, Label],
    bare: bool = False,
) -> tuple[Predictor, Chunk]:
    """Return the predictor, and the rows whose positions its suspects hold. `classes` gives each code's label.

    A `bare` one only predicts: it has no intervals, flags or directions.
    """
    cv, schema = reducer.splitter, source.schema
    if isinstance(cv, int):
        sample = sample_source(source, schema.rows_within(_SAMPLE_CELLS, 5000, _SAMPLE_ROWS))
        exact, dependence = distinct_rows(sample.chunks[0]), sample.dependence
    else:
        exact, dependence = source.rows("A splitter"), source.dependence
    exact = exact._replace(X=exact.X.astype(float, copy=False), w=exact.weights)
    rows = Jitter(options.noise_levels(reducer.noise, schema.n_features))(exact)
    folds = fold_positions(rows, cv)
    pilot, *others = free_candidates(rows, schema, asked.preprocess == "auto")
    candidates = [
        *index_candidates(asked, reducer, reduction, schema, exact, folds),
        *others * is_free(asked, reducer),
    ]
    region = None if bare else TrainingRegion.of(thinned(rows.counted(), 8000))
    shared = _Shared(
        asked,
        reducer,
        reduction,
        schema,
        rows,
        folds,
        pilot,
        candidates,
        region,
        dependence.design_effect if dependence else 1.0,
    )
    responses = (
        [shared.for_classes(classes)]
        if classes
        else [shared.for_number(y) for y in rows.y.reshape(rows.n_rows, -1).T]
    )
    # Among many columns of few rows, some new value would pass the range by chance.
    ranges = None if bare or rows.n_rows < 10 * schema.n_features else Limits.of(rows.X, slice(None))
    return Predictor(asked, reduction.mean, responses, region, ranges), exact


@dataclass
class _Shared:
    """What the responses have in common."""

    asked: PredictorOptions
    reducer: Reducer
    reduction: Reduction
    schema: Schema
    rows: Chunk
    folds: list[Pair]
    pilot: Candidate
    candidates: list[Candidate]
    #: None where only predictions are wanted.
    region: TrainingRegion | None
    design_effect: float

    def _task(self, y: Array, left_out: Array) -> Task:
        """Rows that are left out stay in place, so that the folds' positions hold, but have no weight."""
        weights = self.rows.w / self.rows.w.mean()
        weights[left_out] = 1e-12
        folds = [(train[weights[train] > 1e-12], test[weights[test] > 1e-12]) for train, test in self.folds]
        by_default = isinstance(self.reducer.splitter, int)
        return Task(
            self.rows._replace(y=y, w=np.maximum(weights, 1e-12)),
            folds,
            by_default and self.rows.group is None and len(folds) > 1,
        )

    def for_classes(self, classes: dict[float, Label]) -> Response:
        task = self._task((self.rows.y[:, None] == list(classes)) * 1.0, np.empty(0, int))
        response, predicted = self._blended(task, task.rows.y, 0.0, 1.0)
        assert response.held_out is not None
        held_out = response.held_out._replace(
            confusion=confusion(predicted, task.held_out.y, self.rows.w[task.tested])
        )
        return replace(
            response,
            classes=tuple(classes.values()),
            held_out=held_out,
            limits=Limits.of(indices := self._indices(response), self._overfitted(indices)),
        )

    def for_number(self, y: Array) -> Response:
        rows = self.rows
        tamed, wild, sizes = screened(rows._replace(y=y), self.pilot)
        tamed, kept = tamed.copy(), np.delete(np.arange(len(y)), wild)
        tamed[wild] = np.median(y)
        shift, scale = tamed.mean(), tamed.std() or 1.0
        task = self._task((tamed[:, None] - shift) / scale, wild)
        floor = 0.0 if y[kept].min() >= 0 else -np.inf
        response, predicted = self._blended(task, y[:, None], shift, scale, floor)
        if self.region is None:
            return response
        indices, tested = self._indices(response), rows.take(task.tested)
        inputs = spread_inputs(
            predicted[:, 0], self.region.distances(tested.X), indices[task.tested], tested.X
        )
        # Relative weights say how precise a row is, and not how common, so each new row is like any one of these.
        weights = np.ones(tested.n_rows) if self.reduction.relative_weights else tested.w
        # A held-out run has neighbours on both sides, but later rows stray beyond all that was seen.
        straying = 1 + _STRAYING * self.design_effect / rows.n_rows * (rows.position is not None)
        errors = Chunk(
            inputs, straying * np.abs(y[task.tested] - predicted[:, 0]), weights, group=tested.group
        )
        calibration, spread, scores = calibrated(
            errors, 2 + min(indices.shape[1], SPREAD_INDICES), self.design_effect
        )
        suspects = [Suspect(int(row), float(size), True) for row, size in zip(wild, sizes)]
        if band_columns(rows, self.schema) is not None:
            worst = np.argsort(-scores)[:_MOST_SUSPECTS]
            suspects += [
                Suspect(int(task.tested[k]), float(1.44 * scores[k]), False)
                for k in worst
                if scores[k] > _SUSPECT
            ]
        limits = Limits.of(np.column_stack([indices, y])[kept], self._overfitted(indices))
        return replace(response, calibration=calibration, spread=spread, limits=limits, suspects=suspects)

    def _overfitted(self, indices: Array) -> slice:
        """With few rows a column, the weaker directions lean on noise, along which new rows spread further."""
        return slice(1, indices.shape[1] if self.rows.n_rows < 4 * self.schema.n_features else 1)

    def _indices(self, response: Response) -> Array:
        return (self.rows.X - self.reduction.mean) @ response.directions.T

    def _trial(self, candidate: Candidate, task: Task, y: Array) -> Trial:
        if isinstance(candidate, OfIndices) and not options.is_auto(self.asked.link):
            return link_trial(self.asked.link, candidate, task, y, self.reduction.mean)
        return tried(candidate, task)

    def _weights(self, predicted: Array, task: Task) -> Array:
        if is_free(self.asked, self.reducer):
            weights = blend_weights(predicted, task, len(task.tested) / self.design_effect)
        else:
            weights = single_weights(predicted, task)
        may_give_up = self.reducer.wanted is None and self.asked.refine is not True
        if may_give_up and not beats_a_constant(np.tensordot(weights, predicted, 1), predicted[0], task):
            return np.eye(len(weights))[0]
        return weights

    def _function(self, finished: list[Any], weights: Array) -> tuple[Callable[[Array], Array], Array, bool]:
        """Return the function, its directions, and whether they have left the reducer's."""
        used = [self.candidates[k - 1] for k in np.flatnonzero(weights) if k]
        refined = any(not isinstance(own, OfIndices) or own.refined for own in used)
        if used and isinstance(used[0], OfIndices) and not is_free(self.asked, self.reducer):
            bound = finished[0] if isinstance(finished[0], OnIndices) else on_indices(finished[0], used[0].d)
            return bound, bound.directions, refined
        blend = Blend(finished, weights[weights > 0])
        return (
            blend,
            directions_of(blend, self.rows) if used and self.region else self.reduction.leading[:0],
            refined,
        )

    def _blended(
        self, task: Task, observed: Array, shift: float, scale: float, floor: float = -np.inf
    ) -> tuple[Response, Array]:
        """Return a response with its function and figures, and its held-out predictions in the units of y."""
        # The costly candidates go first, so that the threads end together.
        order = sorted(range(len(self.candidates)), key=lambda k: -max(self.candidates[k].knot_counts))
        y = task.rows.y[:, 0] * scale + shift
        done = dict(zip(order, parallel_map(lambda k: self._trial(self.candidates[k], task, y), order)))
        trials = [constant_trial(task), *(done[k] for k in range(len(order)))]
        weights = self._weights(predicted := np.array([trial.predicted for trial in trials]), task)
        finished = parallel_map(
            lambda k: _in_units(trials[k].finish(), shift, scale), np.flatnonzero(weights).tolist()
        )
        function, directions, refined = self._function(list(finished), weights)
        predicted = np.maximum(
            np.concatenate([predicted, [np.tensordot(weights, predicted, 1)]]) * scale + shift, floor
        )
        observed = observed[task.tested]
        *each, whole = (accuracy(own, observed, task.held_out.w, predicted[0]) for own in predicted)
        held_out = HeldOut(
            [trial.name for trial in trials],
            [own.error for own in each],
            weights.tolist(),
            whole,
            len(directions),
            refined,
            {
                own.d: figures
                for own, figures in zip(self.candidates, each[1:])
                if isinstance(own, OfIndices) and not own.refined
            },
            curve(predicted[-1], observed),
            pairs=None if task.classifies else np.column_stack([observed, predicted[-1]]),
        )
        directions = directions if len(directions) else self.reduction.leading[:1]
        return Response(function, directions, floor, held_out=held_out), predicted[-1]


def _in_units(fitted: Surface | OnIndices, shift: float, scale: float) -> Surface | OnIndices:
    if isinstance(fitted, OnIndices):
        return fitted
    coefficients = fitted.coefficients * scale
    coefficients[-1] += shift
    return replace(fitted, coefficients=coefficients).compacted()
