"""Principal Hessian directions (Li 1992), on least-squares residuals."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.bases import Residual
from ...core.kernels import Kernel
from ...core.moments import Moments
from ...core.whitening import Whitening, whiten
from ...data.source import Source
from ...errors import DataError
from ..eigen import KernelMethod
from ..problem import Problem
from ..response import Slicing, response_distributions


@dataclass(frozen=True)
class PrincipalHessian(KernelMethod):
    name = "phd"
    title = "Principal Hessian directions"
    second_order = True

    def kernel(self, moments: Moments, whitening: Whitening) -> Kernel:
        """The mean of e z zᵀ, with e the residual. Its eigenvalues take either sign."""
        assert moments.spreads is not None
        return Kernel(moments.spreads[1], is_root=False)

    def slicing(self, source: Source) -> Slicing:
        if not source.schema.has_one_number:
            raise DataError("PHD needs one numeric response and no covariate. SAVE takes the others.")
        (response,) = response_distributions(source)
        centre = float(response.quantiles(np.array([0.5]))[0])
        return Slicing(Residual(centre, np.zeros(source.schema.n_features), None), response)

    def pose(self, source: Source) -> Problem:
        """Make a first pass for the least-squares fit, whose residual is then the basis."""
        problem = super().pose(source)
        first = replace(problem, second_order=False)
        moments, basis = first.moments(), problem.basis
        assert isinstance(basis, Residual) and first.sums is not None
        whitening = whiten(moments.covariance)
        y_mean = first.sums.basis[0, 1] / moments.n
        y_spread = np.sqrt(max(first.sums.basis[1, 1] / moments.n - y_mean**2, 0))
        linear = whitening.rank and (self.regularization is None or problem.is_well_posed(whitening))
        slopes = whitening.lift(whitening.apply(moments.trend[None] * y_spread))[0] if linear else None
        return replace(problem, basis=Residual(float(basis.y_mean + y_mean), moments.mean, slopes))


METHOD = PrincipalHessian
