"""Sliced average variance estimation (Cook and Weisberg 1991)."""

from dataclasses import dataclass

from ...core.kernels import Kernel, excess_spreads, mean_square
from ...core.moments import Moments
from ...core.whitening import Whitening
from ..eigen import KernelMethod


@dataclass(frozen=True)
class AverageVariance(KernelMethod):
    name = "save"
    title = "SAVE"
    second_order = True

    def kernel(self, moments: Moments, whitening: Whitening) -> Kernel:
        """Σ f (I − V)², over slices with share f and covariance V."""
        return Kernel(mean_square(excess_spreads(moments), moments, whitening), is_root=False)


METHOD = AverageVariance
