"""Directional regression (Li and Wang 2007)."""

from dataclasses import dataclass

import numpy as np

from ...core.kernels import Kernel, excess_spreads, mean_square, whitened_square
from ...core.moments import Moments
from ...core.whitening import Whitening
from ..eigen import KernelMethod


@dataclass(frozen=True)
class Directional(KernelMethod):
    name = "dr"
    title = "Directional regression"
    second_order = True

    def kernel(self, moments: Moments, whitening: Whitening) -> Kernel:
        """2 Σ f (V + z zᵀ − I)² + 2 K₁² + 2 trace(K₁) K₁, with K₁ SIR's kernel."""
        first = moments.between.T @ moments.between
        uncentred = excess_spreads(moments) + moments.slopes[:, :, None] * moments.slopes[:, None, :]
        trace = np.sum(whitening.apply(moments.between) ** 2)
        total = mean_square(uncentred, moments, whitening) + whitened_square(first, whitening) + trace * first
        return Kernel(2 * total, is_root=False)


METHOD = Directional
