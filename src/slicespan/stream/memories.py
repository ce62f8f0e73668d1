"""Sums of features at a long, a middling and a short memory, and the ridge fits that each gives."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..core.arrays import Array
from ..predict.ridge import Normal
from .features import Features

#: What each memory keeps of its sums at a new block.
KEPT = np.array([1.0, 0.8, 0.4])
# Penalties, in rows, on a slope and on all the waves together. None leaves the waves out.
_ON_COLUMNS = ((0.01, None), (10.0, None), (300.0, None), (0.01, 0.05), (10.0, 3.0))
_ON_INDICES = ((0.01, 0.003), (0.01, 0.3))


@dataclass(frozen=True)
class Memories:
    features: Features
    on_indices: bool
    #: The parts of a `Normal`, for each memory. The weights behind them average one a row.
    grams: Array
    moments: Array

    @classmethod
    def empty(cls, features: Features, on_indices: bool, n_outputs: int) -> "Memories":
        grams, moments = (np.zeros((len(KEPT), features.size, side)) for side in (features.size, n_outputs))
        return cls(features, on_indices, grams, moments)

    @property
    def penalties(self) -> tuple[tuple[float, float | None], ...]:
        return _ON_INDICES if self.on_indices else _ON_COLUMNS

    @property
    def n_fits(self) -> int:
        return len(KEPT) * len(self.penalties)

    def plus(self, sums: Normal, kept: Array | float = 1.0) -> "Memories":
        factors = np.reshape(kept, (-1, 1, 1))
        return replace(
            self, grams=self.grams * factors + sums.gram, moments=self.moments * factors + sums.moments
        )

    @cached_property
    def coefficients(self) -> Array:
        """Of shape (features, fits, outputs)."""
        size, k = self.features.size, self.features.n_linear
        found = np.zeros((len(KEPT), len(self.penalties), size, self.moments.shape[2]))
        for position, (on_slopes, on_waves) in enumerate(self.penalties):
            used = k if on_waves is None else size
            # A wave has mean square 1/2, so that this gives their sum a prior variance of 1/penalty.
            roughness = np.diag(
                np.repeat([on_slopes, 0, (on_waves or 0) * (size - k) / 2], [k - 1, 1, used - k])
            )
            for memory, (gram, moments) in enumerate(zip(self.grams, self.moments)):
                found[memory, position, :used] = Normal(gram[:used, :used], moments[:used]).solved(
                    roughness, 1.0
                )
        return np.ascontiguousarray(found.reshape(self.n_fits, size, -1).swapaxes(0, 1))

    def predictions(self, values: Array) -> Array:
        """Return what each fit makes of rows of features, of shape (rows, fits, outputs)."""
        return (values @ self.coefficients.reshape(self.features.size, -1)).reshape(
            len(values), *self.coefficients.shape[1:]
        )

    def coordinates(self, memory: int) -> tuple[Array, Array]:
        """Return the mean and the covariance of z."""
        k = self.features.n_linear - 1
        sums = self.grams[memory, : k + 1, : k + 1] / self.grams[memory, k, k]
        return sums[k, :k], sums[:k, :k] - np.outer(sums[k, :k], sums[k, :k])

    def most_moved(self, values: Array) -> tuple[int, float]:
        """Return the column that lies furthest from where the others put it, and by how many spreads.

        For the precision P that is (P δ)ⱼ/√Pⱼⱼ, which tells one faulty sensor from a change in the weather.
        """
        if self.features.n_linear - 1 != len(self.features.view.mean) or not self.grams[1].trace():
            return 0, 0.0
        mean, covariance = self.coordinates(1)
        precision = np.linalg.inv(covariance + 1e-4 * np.eye(len(mean)))
        residuals = (values[:, : len(mean)] - mean) @ precision / np.sqrt(precision.diagonal())
        # The median size also shows a gain in a column whose mean is zero.
        sizes = np.sort(np.abs(residuals), axis=0)[len(values) // 2] / 0.6745
        return int(sizes.argmax()), float(sizes.max())
