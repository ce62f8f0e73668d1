"""What SIR and Student SIR share: the model X = μ + V B Cᵀ s(y) + ε, with any basis s of y (Cook 2007)."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from .. import options
from ..core import kernels
from ..core.bases import Basis
from ..core.kernels import Kernel
from ..core.likelihood import bic, gaussian_loglik
from ..core.moments import Moments
from ..core.whitening import Whitening
from ..data.source import Source
from ..model.reduction import Likelihood, Reduction
from ..names import BASES
from .eigen import KernelMethod
from .response import Slicing, slice_response


@dataclass(frozen=True, kw_only=True)
class InverseModel(KernelMethod):
    has_likelihood: ClassVar[bool] = True
    blind_spot: ClassVar[str] = (
        "It is blind to links that are symmetric, such as a square: try refined SIR or SAVE."
    )

    basis: Any = "slices"
    degree: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        if not callable(self.basis):
            options.choice("basis", self.basis, BASES, also="a function or ")
        options.count("degree", self.degree, 1, 20)

    def kernel(self, moments: Moments, whitening: Whitening) -> Kernel:
        return kernels.sir(moments, whitening)

    def slicing(self, source: Source) -> Slicing:
        return slice_response(source, self.asked_slices, self.default_slices, self.basis, self.degree)

    def completed(
        self, reduction: Reduction, basis: Basis, moments: Moments, whitening: Whitening
    ) -> Reduction:
        assert reduction.workings is not None
        likelihood = None
        if reduction.workings.prior is None and reduction.workings.space is None:
            n, p, h, d = moments.n, whitening.rank, moments.h, len(reduction.components)
            loglik = gaussian_loglik(n, p, whitening.log_det, reduction.eigenvalues[:d])
            slopes = moments.slopes @ reduction.components.T
            likelihood = Likelihood(
                loglik,
                bic(loglik, n, p, h, d, False, reduction.design_effect),
                p,
                h,
                moments.covariance,
                slopes,
            )
        return replace(reduction, basis=basis, likelihood=likelihood)
