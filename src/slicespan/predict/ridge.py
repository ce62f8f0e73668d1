"""Penalised least squares along a path of penalties, from sums of the rows."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from ..core.arrays import Array, row_squares

# Each feature's square is raised by this share, which keeps rounding in the sums from reaching the predictions.
_ROUNDING_RIDGE = 1e-9
# Up to this many penalties, a Cholesky factor for each is quicker than one eigendecomposition.
_FEW_PENALTIES = 8


class Normal(NamedTuple):
    """Σ w f fᵀ and Σ w f yᵀ over the rows' features f."""

    gram: Array
    moments: Array

    @classmethod
    def of(cls, features: Array, y: Array, weights: Array) -> "Normal":
        root = np.sqrt(weights)[:, None]
        scaled = features * root if np.ptp(weights) or weights[0] != 1 else features
        return cls(scaled.T @ scaled, scaled.T @ (y * root))

    def system(self, roughness: Array, penalty: float) -> Array:
        system = self.gram + penalty * roughness
        system.flat[:: len(system) + 1] += _ROUNDING_RIDGE * self.gram.diagonal() + 1e-200
        return system

    def solved(self, roughness: Array, penalty: float) -> Array:
        """Return the c that minimises the squared error plus penalty × cᵀ roughness c."""
        factor = scipy.linalg.cho_factor(
            self.system(roughness, penalty), overwrite_a=True, check_finite=False
        )
        return scipy.linalg.cho_solve(factor, self.moments, check_finite=False)

    def useful(self, roughness: Array, penalty: float, n_optional: int, tolerance: float) -> Array:
        """Return the features past the first `n_optional`, and as few of those as come within `tolerance` of all."""
        system, chosen = self.system(roughness, penalty), list[int]()
        left, needed = (
            float(np.vdot(self.moments, self.solved(roughness, penalty))),
            range(len(system) - 1, n_optional - 1, -1),
        )
        for feature, gain in forward_selection(
            system.__getitem__, system.diagonal(), self.moments, len(system), needed
        ):
            chosen.append(feature)
            if (left := left - gain) <= tolerance and len(chosen) >= len(needed):
                break
        return np.sort(chosen)


def forward_selection(
    gram_row: Callable[[int], Array], squares: Array, moments: Array, most: int, first: Sequence[int] = ()
) -> Iterator[tuple[int, float]]:
    """Yield the feature that lowers the squared error most, and by how much, after those that must come `first`.

    This is a Cholesky factor that pivots on the gain. `squares` is the Gram matrix's diagonal.
    """
    factor = np.empty((most, len(squares)))
    for k in range(most):
        best = first[k] if k < len(first) else int((row_squares(moments) / squares).argmax())
        factor[k] = (gram_row(best) - factor[:k, best] @ factor[:k]) / np.sqrt(squares[best])
        gains = moments[best] / np.sqrt(squares[best])
        moments, squares = moments - np.outer(factor[k], gains), squares - factor[k] ** 2
        squares[best] = np.inf
        yield best, float(gains @ gains)


class Path:
    """One decomposition serves every penalty: with VᵀAV = I and VᵀRV = diag(μ), (A + δR)⁻¹ = V diag(1/(1 + δμ)) Vᵀ."""

    def __init__(self, normal: Normal, roughness: Array, penalties: Array) -> None:
        self._normal, self._roughness, self._penalties = normal, roughness, penalties

    @cached_property
    def _decomposed(self) -> tuple[Array, Array]:
        middle = self._penalties[len(self._penalties) // 2]
        values, vectors = scipy.linalg.eigh(
            self._roughness, self._normal.system(self._roughness, middle), check_finite=False
        )
        return vectors, 1 / np.maximum(
            1 + np.outer(values.clip(0), self._penalties - middle),
            self._penalties / middle * (self._penalties < middle),
        )

    def coefficients(self) -> Array:
        """Return a column for each penalty. There is one output."""
        if len(self._penalties) <= _FEW_PENALTIES:
            return np.hstack([self._normal.solved(self._roughness, penalty) for penalty in self._penalties])
        vectors, gains = self._decomposed
        return vectors @ (gains * (vectors.T @ self._normal.moments))

    def left_out(self, features: Array, y: Array, weights: Array) -> Array:
        """Return each training row's prediction from the others, with a column for each penalty."""
        vectors, gains = self._decomposed
        leverages = weights[:, None] * (np.square(features @ vectors) @ gains)
        return y - (y - features @ self.coefficients()) / np.maximum(1 - leverages, 1e-9)
