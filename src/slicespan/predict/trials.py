"""Try a candidate on held-out rows, choose its penalty and its number of knots, and fit it to all the rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.chunk import Chunk, add, add_all
from ..core.matern import matern
from ..model.surface import Surface, View, softmax
from .candidates import Candidate
from .logistic import logistic_path
from .ridge import Normal, Path
from .task import Task

_MOST_PENALTY, _CLASS_PENALTIES = 3e3, np.geomspace(300, 3e-3, 9)
# More knots are tried while the last step lowered the held-out loss by this share. Classes stop sooner, for time.
_KNOTS_GAIN, _MOST_CLASS_KNOTS = 0.015, 400
_GRAM_ROWS = 2000
# With more knots, only penalties near the last one are tried.
_NEARBY, _CLASS_NEARBY = np.geomspace(30, 0.1, 6), np.array([4, 1, 0.25])
# A surface with more knots than this drops as many as raise its penalised error by this share, to predict sooner.
_SPARE_KNOTS, _SPARED_ERROR = 150, 0.01


class Trial(NamedTuple):
    name: str
    #: For `Task.tested`, with a column for each output.
    predicted: Array
    #: Fits all the rows.
    finish: Callable[[], Any]
    penalty: float = 0.0
    #: For classes, the first fold's fit. Further fits start from its scores.
    start: Surface | None = None


class _Fold(NamedTuple):
    """A frame with its training and held-out rows, whose X is now z."""

    frame: tuple[View, Array]
    train: Chunk
    test: Chunk


def tried(candidate: Candidate, task: Task) -> Trial:
    rows, shared = task.rows, None
    if not candidate.supervised:
        frame = candidate.frame(rows, None)
        shared = frame, rows._replace(X=frame[0](rows.X))
        if task.leaves_one_out and not task.classifies:
            return _left_out(candidate, task, *shared)

    def fold(number: int, train: Array, test: Array) -> _Fold:
        frame = shared[0] if shared else candidate.frame(rows.take(train), number)
        seen = shared[1] if shared else rows._replace(X=frame[0](rows.X))
        return _Fold(frame, seen.take(train), seen.take(test))

    folds = [fold(number, *pair) for number, pair in enumerate(task.folds)]
    counts = candidate.knot_counts
    counts = counts if len(folds) == 1 else counts[: 1 + (rows.n_rows > 1000) + (rows.n_rows > 8000)][-1:]
    if task.classifies:
        counts = tuple(sorted({min(count, _MOST_CLASS_KNOTS) for count in (counts[0], counts[-1])}))
    best, penalties = None, _penalties(candidate, task)
    for count in counts:
        trial = _with_knots(candidate, task, folds, count, penalties, best.start if best else None)
        penalties = trial.penalty * (_CLASS_NEARBY if task.classifies else _NEARBY)
        gain = 1 - task.loss(trial.predicted) / task.loss(best.predicted) if best else 1
        best = trial if gain > _KNOTS_GAIN / 3 else best
        if gain < _KNOTS_GAIN:
            break
    assert best is not None
    return best


def _penalties(candidate: Candidate, task: Task) -> Array:
    if task.classifies:
        return (
            _CLASS_PENALTIES
            if candidate.supervised
            else _CLASS_PENALTIES * np.geomspace(1, 1e-2, len(_CLASS_PENALTIES))
        )
    return np.geomspace(
        _MOST_PENALTY, candidate.least_penalty, int(3 * np.log10(_MOST_PENALTY / candidate.least_penalty))
    )


def _roughness(candidate: Candidate, surface: Surface) -> Array:
    """Return the prior's precision: the kernel among the knots, a constant for the slopes, and none for the
    intercept.
    """
    m, size = len(surface.knots), len(surface.knots) + len(surface.axes) + 1
    roughness = np.diag(np.append(np.full(size - 1, 1 / candidate.slope_variance), 0))
    roughness[:m, :m] = matern(surface.knots, surface.knots) + 1e-6 * np.eye(m)
    return roughness


def _normal(surface: Surface, rows: Chunk) -> Normal:
    tiles = (rows.between(first, first + _GRAM_ROWS) for first in range(0, rows.n_rows, _GRAM_ROWS))
    return add_all(Normal.of(surface.features(tile.X), tile.y, tile.w) for tile in tiles)


def _left_out(candidate: Candidate, task: Task, frame: tuple[View, Array], seen: Chunk) -> Trial:
    surface, penalties = (
        candidate.surface(frame, seen.X, candidate.knot_counts[0]),
        _penalties(candidate, task),
    )
    features, roughness = surface.features(seen.X), _roughness(candidate, surface)
    normal = Normal.of(features, seen.y, seen.w)
    predicted = (
        Path(normal, roughness, penalties).left_out(features, seen.y, seen.w)[task.tested].T[..., None]
    )
    best = int(task.loss(predicted).argmin())
    return Trial(
        candidate.name,
        predicted[best],
        lambda: replace(surface, coefficients=normal.solved(roughness, penalties[best])),
    )


def _with_knots(
    candidate: Candidate, task: Task, folds: list[_Fold], count: int, penalties: Array, start: Surface | None
) -> Trial:
    parts, surfaces, paths, normal = [], [], [], None
    for frame, train, test in folds:
        surfaces.append(surface := candidate.surface(frame, train.X, count))
        if task.classifies:
            paths.append(
                _class_path(candidate, surface, train, penalties, start.of_view(train.X) if start else None)
            )
            parts.append(softmax(surface.features(test.X) @ paths[-1]))
        else:
            coefficients = Path(
                normal := _normal(surface, train), _roughness(candidate, surface), penalties
            ).coefficients()
            parts.append(replace(surface, coefficients=coefficients).of_view(test.X).T[..., None])
    predicted = np.concatenate(parts, axis=1)
    best = int(task.loss(predicted).argmin())
    first = replace(surfaces[0], coefficients=paths[0][best]) if paths else None

    def solved(surface: Surface, sums: Normal) -> Surface:
        roughness, m = _roughness(candidate, surface), len(surface.knots)
        if m > _SPARE_KNOTS:
            tolerance = _SPARED_ERROR * float(task.loss(predicted[best])) * task.rows.w.sum()
            kept = sums.useful(roughness, penalties[best], m, tolerance)
            sums, roughness = (
                Normal(sums.gram[np.ix_(kept, kept)], sums.moments[kept]),
                roughness[np.ix_(kept, kept)],
            )
            surface = replace(surface, knots=surface.knots[kept[kept < m]])
        return replace(surface, coefficients=sums.solved(roughness, penalties[best]))

    def finish() -> Surface:
        if len(folds) == 1 and normal is not None and candidate.keeps_frame:
            return solved(surfaces[0], add(normal, _normal(surfaces[0], folds[0].test)))
        frame = candidate.final_frame(task.rows, surfaces)
        seen = task.rows._replace(X=frame[0](task.rows.X))
        surface = candidate.surface(frame, seen.X, count)
        if first is None:
            return solved(surface, _normal(surface, seen))
        (coefficients,) = _class_path(candidate, surface, seen, penalties[[best]], first(task.rows.X))
        return replace(surface, coefficients=coefficients)

    return Trial(candidate.name, predicted[best], finish, penalties[best], first)


def _class_path(
    candidate: Candidate, surface: Surface, rows: Chunk, penalties: Array, start: Array | None
) -> Array:
    features, roughness = surface.features(rows.X), _roughness(candidate, surface)
    return np.array(list(logistic_path(features, rows.y, rows.w, roughness, penalties, start)))


def constant_trial(task: Task) -> Trial:
    """Predict y's mean, or the classes' shares."""

    def mean(rows: Chunk) -> Array:
        return (rows.w @ rows.y + 0.5 * task.classifies) / (
            rows.w.sum() + 0.5 * task.classifies * rows.y.shape[1]
        )

    def finish() -> Surface:
        view = View(None, np.zeros(p := task.rows.X.shape[1]), np.empty((p, 0)))
        return Surface(
            view,
            np.empty((0, 0)),
            np.empty((0, 0)),
            (np.log if task.classifies else np.array)(mean(task.rows))[None],
        )

    light = task.rows._replace(X=task.rows.X[:, :0])
    predicted = np.concatenate(
        [np.tile(mean(light.take(train)), (len(test), 1)) for train, test in task.folds]
    )
    return Trial("the shares" if task.classifies else "the mean", predicted, finish)
