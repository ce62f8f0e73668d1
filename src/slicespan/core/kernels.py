"""A method's kernel is the matrix Γ whose leading solutions of Γb = λΣb are its directions.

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


def excess_spreads(moments: Moments) -> Array:
    """Return each slice's covariance less Σ, which is V − I once whitened."""
    assert moments.spreads is not None and moments.level_spreads is not None, "Set second_order = True."
    return moments.spreads - moments.level_spreads


def whitened_square(matrices: Array, whitening: Whitening) -> Array:
    """Return the sum of A Σ⁻¹ A over one or more symmetric matrices A."""
    size = matrices.shape[-1]
    whitened = whitening.apply(matrices.reshape(-1, size)).reshape(-1, size, whitening.rank)
    stacked = whitened.transpose(1, 0, 2).reshape(size, -1)
    return stacked @ stacked.T


def mean_square(matrices: Array, moments: Moments, whitening: Whitening) -> Array:
    """Return Σ f A Σ⁻¹ A, over slices with share f."""
    assert moments.shares is not None
    return whitened_square(np.sqrt(moments.shares)[:, None, None] * matrices, whitening)
