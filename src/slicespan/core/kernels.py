"""One kernel function a method: the matrix Γ whose leading solutions of Γb = λΣb are its directions.

Kernels are in the units of X, so that those of different blocks or groups can be summed. Where
the textbook formula multiplies two whitened matrices, the whitening stands between them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from .arrays import Array
from .moments import Moments
from .whitening import Whitening


@dataclass
class Kernel:
    """Γ itself or, where that is cheaper, a root with Γ = valuesᵀ values."""

    values: Array
    is_root: bool

    def matrix(self) -> Array:
        return self.values.T @ self.values if self.is_root else self.values


KernelFunction: TypeAlias = Callable[[Moments, Whitening], Kernel]


def sir(moments: Moments, whitening: Whitening) -> Kernel:
    """K₁ = Σ f z zᵀ, over slices with share f and mean z."""
    return Kernel(moments.between, is_root=True)


def save(moments: Moments, whitening: Whitening) -> Kernel:
    """Σ f (I − V)², over slices with covariance V."""
    return Kernel(_mean_square(_excess_spreads(moments), moments, whitening), is_root=False)


def sir_alpha(moments: Moments, whitening: Whitening, alpha: float) -> Kernel:
    """(1 − α) K₁² + α Σ f (V − V̄)²."""
    first = moments.between.T @ moments.between
    # V̄ = I − K₁, so V − V̄ = (V − I) + K₁.
    second = _mean_square(_excess_spreads(moments) + first, moments, whitening)
    return Kernel((1 - alpha) * _square(first, whitening) + alpha * second, is_root=False)


def directional_regression(moments: Moments, whitening: Whitening) -> Kernel:
    """2 Σ f (V + z zᵀ − I)² + 2 K₁² + 2 trace(K₁) K₁."""
    first = moments.between.T @ moments.between
    uncentred = _excess_spreads(moments) + moments.slopes[:, :, None] * moments.slopes[:, None, :]
    trace = np.sum(whitening.apply(moments.between) ** 2)
    total = _mean_square(uncentred, moments, whitening) + _square(first, whitening) + trace * first
    return Kernel(2 * total, is_root=False)


def principal_hessian(moments: Moments, whitening: Whitening) -> Kernel:
    """The mean of e z zᵀ, with e the residual. Its eigenvalues take either sign."""
    assert moments.spreads is not None
    return Kernel(moments.spreads[1], is_root=False)


def _excess_spreads(moments: Moments) -> Array:
    assert moments.spreads is not None and moments.level_spreads is not None
    return moments.spreads - moments.level_spreads


def _square(matrices: Array, whitening: Whitening) -> Array:
    """Return the sum of A Σ⁻¹ A over one or more symmetric matrices A."""
    size = matrices.shape[-1]
    whitened = whitening.apply(matrices.reshape(-1, size)).reshape(-1, size, whitening.rank)
    stacked = whitened.transpose(1, 0, 2).reshape(size, -1)
    return stacked @ stacked.T


def _mean_square(matrices: Array, moments: Moments, whitening: Whitening) -> Array:
    assert moments.shares is not None
    return _square(np.sqrt(moments.shares)[:, None, None] * matrices, whitening)
