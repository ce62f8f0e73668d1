"""Functions of a few indices. The splines are those of format version 1, and are only ever applied."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.arrays import Array, project
from ..core.matern import distances
from .surface import Blend


@dataclass
class SplineLink:
    """A cubic polyharmonic spline, on indices that may be compressed beyond two spreads."""

    centre: Array
    scale: Array
    compress: bool
    knots: Array
    #: The intercept and the slopes, and a weight for each knot.
    linear: Array
    bends: Array

    def __call__(self, indices: Array) -> Array:
        u = (indices - self.centre) / self.scale
        u = 2 * np.arcsinh(u / 2) if self.compress else u
        r = distances(u, self.knots)
        return self.linear[0] + u @ self.linear[1:] + (r * r * r) @ self.bends


@dataclass
class BlendedSplines:
    """A weighted mean of splines, each on its own run of the indices."""

    links: list[SplineLink]
    weights: Array

    def __call__(self, indices: Array) -> Array:
        runs = np.split(indices, np.cumsum([len(link.centre) for link in self.links])[:-1], axis=1)
        return self.weights @ np.array([link(run) for link, run in zip(self.links, runs)])


@dataclass
class PiecewiseLink:
    """Straight lines between the slice means of the first index and of y (Bernard-Michel et al. 2009)."""

    indices: Array
    values: Array

    def __call__(self, indices: Array) -> Array:
        return np.interp(indices[:, 0], self.indices, self.values)


@dataclass
class ForeignLink:
    """A fitted scikit-learn regressor of y on the indices. It cannot be saved."""

    regressor: Any

    def __call__(self, indices: Array) -> Array:
        return self.regressor.predict(indices) if len(indices) else np.empty(0)


@dataclass
class OnIndices:
    """A function of X through (X − centre) @ directionsᵀ alone."""

    centre: Array
    directions: Array
    link: Blend | PiecewiseLink | ForeignLink | SplineLink | BlendedSplines

    def __call__(self, X: Array) -> Array:
        return self.link(project(self.centre, self.directions, X))
