"""How a stream's y becomes the targets of least squares, and how fitted values become predictions."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, or_one

#: Each fit predicts in two ways: see `Outputs.from_targets`.
N_SCALES = 2
# Predictions stay within this share of y's range beyond it, and probabilities this far above zero.
_RANGE_MARGIN, _LEAST_CHANCE = 0.15, 0.002
# A value is wild if it lies this many times further out than 95% of its block's do.
_WILD = 10.0
# Tails are heavy if the 90% point of the deviations is this many times their median. For a normal law it is 2.4.
_HEAVY = 20.0


class Outputs(NamedTuple):
    """y as columns: standardised numbers, or an indicator for each class."""

    centre: Array
    scale: Array
    #: Where y's tails are too heavy for least squares, its column is the asinh.
    bent: Array
    #: Of the columns so far.
    low: Array
    high: Array
    #: Each class's code, in the order in which they first came.
    classes: Array | None

    @classmethod
    def of(cls, y: Array, classifies: bool) -> "Outputs":
        if classifies:
            classes = np.unique(y)
            return cls(np.zeros(1), np.ones(1), np.zeros(1, bool), np.zeros(1), np.ones(1), classes)
        y = y.reshape(len(y), -1)
        centre = np.sort(y, axis=0)[len(y) // 2]
        sizes = [own[own > 0] if own.any() else np.ones(1) for own in np.abs(y - centre).T]
        usual, far = np.array([np.quantile(own, [0.5, 0.9]) for own in sizes]).T
        bent = far > _HEAVY * usual
        return cls(
            centre,
            np.where(bent, usual, or_one(tamed(y - centre).std(axis=0))),
            bent,
            np.zeros_like(centre),
            np.zeros_like(centre),
            None,
        )

    @property
    def n_targets(self) -> int:
        return 2 * len(self.centre) if self.classes is None else len(self.classes)

    def columns(self, y: Array) -> Array:
        if self.classes is None:
            columns = (y.reshape(len(y), -1) - self.centre) / self.scale
            return np.where(self.bent, np.arcsinh(columns), columns) if self.bent.any() else columns
        return (y[:, None] == self.classes) * 1.0

    def in_units(self, columns: Array) -> Array:
        if self.bent.any():
            columns = np.where(self.bent, np.sinh(columns * self.bent), columns)
        return columns * self.scale + self.centre

    def targets(self, columns: Array) -> Array:
        """Numbers are also fitted as square roots, in which effects that multiply are nearer to adding."""
        if self.classes is not None:
            return columns
        middle = self.centre / self.scale
        return np.hstack([columns, _root(columns + middle) - _root(middle)])

    def from_targets(self, fitted: Array) -> Array:
        """From shape (rows, fits, targets) to (rows, fits on each scale, outputs)."""
        if self.classes is not None:
            # Least squares on indicators is too timid, so each fit also stands with its odds squared.
            chances = self.bounded(fitted)
            return np.concatenate([chances, chances**2 / np.sum(chances**2, axis=2, keepdims=True)], axis=1)
        plain, roots = np.split(fitted, 2, axis=2)
        roots = roots + _root(self.centre / self.scale)
        return np.concatenate([plain, roots * np.abs(roots) - self.centre / self.scale], axis=1)

    def bounded(self, fitted: Array) -> Array:
        if self.classes is None:
            margin = _RANGE_MARGIN * (self.high - self.low)
            return np.clip(fitted, self.low - margin, self.high + margin)
        chances = np.clip(fitted, _LEAST_CHANCE, 1)
        return chances / chances.sum(axis=-1, keepdims=True)

    def squares(self, errors: Array) -> Array:
        """Return the squared error of each response. Classes are one response, and this is their Brier score."""
        return (
            errors * errors if self.classes is None else np.sum(errors * errors, axis=-1, keepdims=True) / 2
        )

    def spanning(self, columns: Array) -> "Outputs":
        if self.classes is not None:
            return self
        return self._replace(
            low=np.minimum(self.low, columns.min(axis=0)), high=np.maximum(self.high, columns.max(axis=0))
        )


def reach_of(sizes: Array) -> Array:
    """Return for each column the size past which a value is wild. Events that are only rare, 1% or more, are not."""
    n = len(sizes)
    positions = [int(0.95 * (n - 1)), max(n - 2 - n // 100, 0)]
    usual, rare = np.partition(sizes, positions, axis=0)[positions]
    return np.where(rare > 0, np.maximum(_WILD * usual, 2 * rare), np.inf)


def tamed(deviations: Array) -> Array:
    reach = reach_of(np.abs(deviations))
    return np.clip(deviations, -reach, reach)


def _root(values: Array) -> Array:
    return np.sign(values) * np.sqrt(np.abs(values))
