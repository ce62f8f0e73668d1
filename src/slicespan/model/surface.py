"""The functions of X that a predictor is made of: linear terms and Matérn bumps on a view of the columns."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.matern import matern_tiles
from .preprocessing import Transform, preprocessed
from .schema import Schema


class Bands(NamedTuple):
    """The preprocessing of those columns that make a spectrum."""

    columns: Array
    transforms: tuple[Transform, ...]

    def __call__(self, X: Array) -> Array:
        changed = X.copy()
        changed[:, self.columns] = preprocessed(
            self.transforms, Schema(len(self.columns)), X[:, self.columns]
        )
        return changed


class Straightening(NamedTuple):
    """(v − centre) × gain, through asinh where `bent`, and then standardised."""

    centre: Array
    gain: Array
    bent: Array
    mean: Array
    scale: Array

    def __call__(self, values: Array) -> Array:
        z = values - self.centre
        z *= self.gain
        if self.bent.all():
            np.arcsinh(z, out=z)
        elif self.bent.any():
            z[:, self.bent] = np.arcsinh(z[:, self.bent])
        z -= self.mean
        z *= 1 / self.scale
        return z


class View(NamedTuple):
    """How X becomes z: any preprocessing, centring, any projection, and any straightening, in that order."""

    bands: Bands | None
    mean: Array
    projection: Array | None = None
    straightening: Straightening | None = None

    def __call__(self, X: Array) -> Array:
        z = (X if self.bands is None else self.bands(X)) - self.mean
        z = z if self.projection is None else z @ self.projection
        return z if self.straightening is None else self.straightening(z)


@dataclass(frozen=True)
class Surface:
    """f(z) = (k(z @ axes, knots), z, 1) @ coefficients, with a column of those for each output.

    Knots are means of several rows, or drawn at random, so that none is a row.
    """

    view: View
    axes: Array
    knots: Array
    coefficients: Array

    def features(self, z: Array) -> Array:
        features, m = np.ones((len(z), len(self.knots) + z.shape[1] + 1)), len(self.knots)
        features[:, m:-1] = z
        for rows, kernel in matern_tiles(z @ self.axes, self.knots):
            features[rows, :m] = kernel
        return features

    def compacted(self) -> "Surface":
        """Fold the slopes and the axes into a plain projection, whose many components could give the rows back."""
        if self.view.straightening is not None or self.view.projection is None:
            return self
        (m, k), n_outputs = self.knots.shape, self.coefficients.shape[1]
        projection = self.view.projection @ np.hstack([self.axes, self.coefficients[m:-1]])
        slopes = np.eye(k + n_outputs, n_outputs, -k)
        coefficients = np.vstack([self.coefficients[:m], slopes, self.coefficients[-1:]])
        return Surface(
            self.view._replace(projection=projection), np.eye(k + n_outputs, k), self.knots, coefficients
        )

    def __call__(self, X: Array) -> Array:
        return self.of_view(self.view(X))

    def of_view(self, z: Array) -> Array:
        m = len(self.knots)
        values, points = z @ self.coefficients[m:-1] + self.coefficients[-1], z @ self.axes
        for rows, kernel in matern_tiles(points, self.knots):
            values[rows] += kernel @ self.coefficients[:m]
        return values


def softmax(scores: Array) -> Array:
    chances = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return chances / chances.sum(axis=-1, keepdims=True)


@dataclass(frozen=True)
class Blend:
    """A weighted mean of surfaces. With several outputs, each is first turned into probabilities."""

    surfaces: list[Surface]
    weights: Array

    def __call__(self, X: Array) -> Array:
        values = np.array([surface(X) for surface in self.surfaces])
        return (
            self.weights @ values[..., 0]
            if values.shape[2] == 1
            else np.tensordot(self.weights, softmax(values), 1)
        )
