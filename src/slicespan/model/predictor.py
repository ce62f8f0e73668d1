"""A predictor as it is applied: directions, a link on their indices, intervals and a flag."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array, placed_like, project, to_host
from ..core.spline import SplineLink
from .intervals import Calibration
from .region import TrainingRegion


@dataclass
class BlendedLink:
    """A weighted mean of links, each on its own run of the indices."""

    links: list[SplineLink]
    weights: Array

    def __call__(self, indices: Array) -> Array:
        ends = np.cumsum([len(link.centre) for link in self.links]).tolist()
        parts = zip(self.links, self.weights.tolist(), ends)
        return reduce(
            add, (weight * link(indices[:, end - len(link.centre) : end]) for link, weight, end in parts)
        )


@dataclass
class PiecewiseLink:
    """Straight lines between the slice means of the first index and of y (Bernard-Michel et al. 2009)."""

    indices: Array
    values: Array

    def __call__(self, indices: Array) -> Array:
        return placed_like(np.interp(to_host(indices)[:, 0], self.indices, self.values), indices)


@dataclass
class ForeignLink:
    """A fitted scikit-learn regressor of y on the indices. It cannot be saved."""

    regressor: Any

    def __call__(self, indices: Array) -> Array:
        return placed_like(
            self.regressor.predict(to_host(indices)) if indices.shape[0] else np.empty(0), indices
        )


Link = SplineLink | BlendedLink | PiecewiseLink | ForeignLink


class PredictorOptions(NamedTuple):
    link: Any = "auto"
    refine: bool | str = "auto"


class HeldOut(NamedTuple):
    """Each candidate's held-out error and weight, and the figures of their blend."""

    candidates: list[str]
    errors: list[float]
    weights: list[float]
    rmse: float
    r2: float
    #: Those of the candidate of most weight.
    dimension: int
    refined: bool


@dataclass(frozen=True)
class Predictor:
    options: PredictorOptions
    centre: Array
    directions: Array
    link: Link
    calibration: Calibration | None = None
    region: TrainingRegion | None = None
    held_out: HeldOut | None = None

    def predict(self, X: Any) -> Array:
        return self.link(project(self.centre, self.directions, X))

    def bounds(self, level: float, X: Any) -> Array:
        assert self.calibration is not None
        return placed_like(self.calibration.bounds(to_host(self.predict(X)), level), X)

    def excess(self, X: Any) -> Array:
        """Return how far each row lies past the edge of the training region: above zero is outside."""
        assert self.region is not None
        return placed_like(self.region.distances(to_host(X)) - self.region.limit, X)
