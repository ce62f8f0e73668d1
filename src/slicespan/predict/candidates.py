"""The surfaces that a predictor may blend: how each sees X, and what it learns of y before its coefficients."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..core.arrays import Array, is_rounding
from ..core.chunk import Chunk
from ..core.deferred import Deferred
from ..core.folds import thinned
from ..core.metric import Search, learn_metric
from ..model.schema import Schema
from ..model.surface import Bands, Straightening, Surface, View
from .knots import descended, scaled_axes, typical_distance, with_knots
from .views import band_columns, column_view, component_view, treatments

# A metric is learned on the columns if they are no more than this, and each has this many rows.
_MOST_COLUMNS, _ROWS_PER_COLUMN = 200, 3
_SEARCH, _DESCENT_ROWS = Search(1.0, 0.05, 4, 500), 2000
# The metric's eigenvalues are tempered by this power, and this share of it is isotropic.
_TEMPER, _FLOOR = 0.75, 0.01
# Of kernels on principal components, in typical distances between rows.
_LENGTHS = {"narrow": 1.0, "wide": 6.0}
#: Knots are added in these steps while that pays.
_KNOTS, _INDEX_KNOTS = (150, 300, 1000), (30, 80, 150)


class Candidate(ABC):
    name: str
    #: Whether the surface's shape depends on y, and so must be made anew in each fold.
    supervised = True
    knot_counts: tuple[int, ...] = (0,)
    #: The prior variance of a slope, where the kernel's is one.
    slope_variance = 1.0
    least_penalty = 1e-4
    #: Whether the frame from a single fold also serves all the rows.
    keeps_frame = True

    @abstractmethod
    def frame(self, rows: Chunk, fold: int | None) -> tuple[View, Array]:
        """Return the view and the kernel's axes, from a fold's training rows or, for None, from all."""

    def final_frame(self, rows: Chunk, by_fold: list[Surface]) -> tuple[View, Array]:
        return self.frame(rows, None)

    def surface(self, frame: tuple[View, Array], z: Array, n_knots: int) -> Surface:
        view, axes = frame
        return (
            with_knots(view, z, axes, n_knots)
            if n_knots
            else Surface(view, axes, np.empty((0, axes.shape[1])), np.empty((0, 0)))
        )


@dataclass
class Fixed(Candidate):
    """Ridge regression on a view and, with a `length`, a kernel on its leading coordinates."""

    name: str
    view: Callable[[], View]
    length: float | None = None
    n_axes: int = 40
    knot_counts: tuple[int, ...] = (200,)
    slope_variance: float = 1.0
    supervised = False

    def __post_init__(self) -> None:
        self.knot_counts = (0,) if self.length is None else self.knot_counts
        # A kernel's features shrink like the square of its length.
        self.least_penalty = 1e-9 if self.length is None else 1e-3 / self.length**4

    def frame(self, rows: Chunk, fold: int | None) -> tuple[View, Array]:
        z = self.view()(rows.X[:: max(rows.n_rows // 300, 1)])
        if self.length is None:
            return self.view(), np.empty((z.shape[1], 0))
        k = min(self.n_axes, z.shape[1], max(rows.n_rows // 3, 1))
        return self.view(), np.eye(z.shape[1], k) / (self.length * typical_distance(z[:, :k]))


@dataclass
class LearnedMetric(Candidate):
    """A kernel whose metric is learned from y, so that directions fade and are not cut off."""

    name: str
    view: Callable[[], View]
    #: Whether the search starts from whitened columns, which shows fine contrasts, or leans to single columns.
    whitened: bool
    #: False makes a quick one, whose held-out errors are a little too small.
    supervised: bool = True
    knot_counts: tuple[int, ...] = _KNOTS

    def frame(self, rows: Chunk, fold: int | None) -> tuple[View, Array]:
        z = self.view()(rows.X)
        turn = np.eye(p := z.shape[1])
        if self.whitened:
            values, vectors = np.linalg.eigh(z.T * rows.weights @ z / rows.weights.sum())
            turn = vectors / np.sqrt(np.maximum(values, 0) + 0.01) @ vectors.T
        turned = Chunk(z @ turn, rows.y, rows.w)
        metric = learn_metric(
            turned, np.eye(p), _SEARCH._replace(n_rows=max(_SEARCH.n_rows, min(20 * p, 1000)))
        )
        metric = metric if self.whitened else (metric + np.diag(metric.diagonal())) / 2
        values, vectors = np.linalg.eigh(metric)
        values = np.maximum(values, 1e-6) ** _TEMPER
        axes = scaled_axes(turned.X, vectors * (values / values.sum() + _FLOOR / p) @ vectors.T)
        if self.supervised and rows.n_rows >= _DESCENT_ROWS:
            axes = descended(turned, axes)
        return self.view(), scaled_axes(z, turn @ axes @ axes.T @ turn)

    def final_frame(self, rows: Chunk, by_fold: list[Surface]) -> tuple[View, Array]:
        """The folds' mean metric is steadier than one from all the rows."""
        metric = np.mean([surface.axes @ surface.axes.T for surface in by_fold], axis=0)
        return self.view(), scaled_axes(self.view()(thinned(rows, 300).X), metric)

    def surface(self, frame: tuple[View, Array], z: Array, n_knots: int) -> Surface:
        """Closer knots get a shorter kernel, or their bumps would differ by little more than rounding."""
        view, axes = frame
        return super().surface((view, axes * np.sqrt(max(min(n_knots, len(z) / 4) / 100, 1))), z, n_knots)


@dataclass
class OfIndices(Candidate):
    """A kernel on a reducer's first few indices, with their tails compressed, and a slope on each as it is."""

    name: str
    #: The directions from a fold's training rows or, for None, from all.
    directions: Callable[[int | None], Array]
    d: int
    refined: bool = False
    keeps_frame = False

    def __post_init__(self) -> None:
        self.knot_counts = (_INDEX_KNOTS[min(self.d, len(_INDEX_KNOTS)) - 1],)

    def frame(self, rows: Chunk, fold: int | None) -> tuple[View, Array]:
        directions = self.directions(fold)[: self.d].T
        soft, plain = (column_view(rows, shape, directions) for shape in ("soft", "plain"))
        assert soft.straightening is not None and plain.straightening is not None
        both = Straightening(*map(np.concatenate, zip(soft.straightening, plain.straightening)))
        view = View(None, soft.mean, np.hstack([directions, directions]), both)
        return view, np.eye(2 * self.d, self.d) / np.sqrt(self.d)


def free_candidates(rows: Chunk, schema: Schema, treats_spectra: bool) -> Iterator[Candidate]:
    """Yield the candidates that use all of X. The first is a quick one, by which to judge y, and is not blended."""
    n, p = rows.X.shape
    if (columns := band_columns(rows, schema)) is not None:
        views = list(treatments(columns, schema))[: None if treats_spectra else 1]
        yield from _of_components(
            rows,
            [
                (name + " scaled by noise" * (scaling == "noise"), bands, scaling)
                for name, bands in views
                for scaling in ("none", "noise")
            ],
        )
    elif p > _MOST_COLUMNS or n < _ROWS_PER_COLUMN * p:
        yield from _of_components(rows, [("principal components", None, "spread")])
    if p > _MOST_COLUMNS or n < _ROWS_PER_COLUMN * p or (columns is not None and n < 20 * p):
        return
    # A constant column would take a share of the metric's isotropic part.
    varies = ~is_rounding(np.ptp(rows.X, axis=0), rows.X[0])
    selection = None if varies.all() or not varies.any() else np.eye(p)[:, varies]
    plain, soft, normal = (once(column_view, rows, shape, selection) for shape in ("plain", "soft", "normal"))
    if columns is None:
        yield LearnedMetric("", soft, True, supervised=False, knot_counts=(100,))
    yield LearnedMetric("kernel", soft, True)
    yield LearnedMetric("kernel on straightened columns", normal, False)
    yield Fixed("line", plain)
    yield Fixed("line on straightened columns", normal)


def _of_components(rows: Chunk, views: list[tuple[str, Bands | None, str]]) -> Iterator[Candidate]:
    for k, (name, bands, scaling) in enumerate(views):
        view = once(component_view, rows, bands, scaling)
        yield from [Fixed("", view, 4.0)] * (not k)
        yield Fixed(f"line on {name}", view)
        yield from (Fixed(f"{width} kernel on {name}", view, length) for width, length in _LENGTHS.items())


def once(function: Callable[..., View], *arguments: object) -> Callable[[], View]:
    return Deferred(partial(function, *arguments))
