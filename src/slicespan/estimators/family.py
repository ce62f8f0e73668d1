"""Methods that use second moments, and so see the symmetric links that SIR cannot."""

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ..core import kernels
from ..core.bases import Basis, Residual
from ..core.kernels import KernelFunction
from ..core.tuning import cross_validate
from ..core.whitening import whiten
from ..data.preparation import Layout
from ..data.source import Source
from ..errors import DataError
from . import options
from .base import MOST_VALIDATED, InverseRegression, Reduction
from .problem import Problem


class SAVE(InverseRegression):
    """Sliced average variance estimation (Cook and Weisberg 1991).

    It finds directions along which the spread of X changes with y. It also assumes that var(X | indices)
    is constant, and needs more rows than `SIR`. It takes `SIR`'s options but for the basis, and
    chooses the dimension by cross-validation.
    """

    _second_order: ClassVar[bool] = True

    def _kernel(self) -> KernelFunction:
        return kernels.save


class DirectionalRegression(InverseRegression):
    """Directional regression (Li and Wang 2007): nearly as good as `SIR` on monotone links, and as `SAVE` on others.

    It takes the options of `SAVE`.
    """

    _second_order: ClassVar[bool] = True

    def _kernel(self) -> KernelFunction:
        return kernels.directional_regression


class SIRAlpha(InverseRegression):
    """SIR-α (Li 1991), which mixes SIR (α = 0) with SIR-II (α = 1). At α = ½ it has SAVE's directions.

    It takes the options of `SAVE`, and:

    Parameters
    ----------
    alpha : float or "auto"
        "auto" chooses it by cross-validation, and leaves the choice in `alpha_`.
    """

    _second_order: ClassVar[bool] = True
    _also_held: ClassVar[tuple[str, ...]] = ("alpha",)

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        alpha: float | str = "auto",
        n_slices: int | str = "auto",
        regularization: str | None = "auto",
        penalty: Any = "auto",
        cv: Any = 5,
        noise: Any = None,
    ) -> None:
        super().__init__(
            n_components,
            n_slices=n_slices,
            regularization=regularization,
            penalty=penalty,
            cv=cv,
            noise=noise,
        )
        self.alpha = alpha

    def _kernel(self) -> KernelFunction:
        return partial(kernels.sir_alpha, alpha=self.alpha_)

    def _solve(self, problem: Problem) -> Reduction:
        self.alpha_ = 0.5 if options.is_auto(self.alpha) else options.number("alpha", self.alpha, 0, 1)
        reduction = super()._solve(problem)
        if not options.is_auto(self.alpha):
            return reduction
        wanted, folds = self._wanted(), self._folds(problem)
        dimensions = range(wanted or 1, (wanted or min(reduction.whitening.rank, MOST_VALIDATED)) + 1)
        priors = [reduction.prior] if reduction.prior else None

        def error(alpha: float) -> float:
            validation = cross_validate(folds, partial(kernels.sir_alpha, alpha=alpha), priors, dimensions)
            return validation.errors[0, max(validation.dimension, dimensions[0]) - 1]

        self.alpha_ = min((0.5, 0.25, 0.75, 0.1, 0.0, 1.0), key=lambda alpha: round(error(alpha), 9))
        return reduction if self.alpha_ == 0.5 else super()._solve(problem)

    def _frozen(self) -> InverseRegression:
        return super()._frozen().set_params(alpha=self.alpha_)


class PHD(InverseRegression):
    """Principal Hessian directions (Li 1992), on least-squares residuals.

    It finds the directions in which y curves, and misses a purely linear trend. Its eigenvalues are
    in the units of y, and take either sign. It takes the options of `SAVE`; it uses no slices. Where X
    is too wide for least squares, it uses y less its mean.
    """

    _second_order: ClassVar[bool] = True

    def _kernel(self) -> KernelFunction:
        return kernels.principal_hessian

    def _lay_out(self, source: Source, kind: Any = "slices", degree: int = 3) -> Layout:
        schema = source.schema
        if not schema.has_one_number:
            raise DataError("PHD needs one numeric response and no covariate. SAVE takes the others.")
        response = super()._lay_out(source, "polynomial", 1).response
        centre = float(response.quantiles(np.array([0.5]))[0])
        return Layout(Residual(centre, np.zeros(schema.n_features), None), response)

    def _prepare(self, problem: Problem) -> Problem:
        first = replace(problem, second_order=False)
        moments, basis = first.moments(), problem.basis
        assert isinstance(basis, Residual) and first.sums is not None
        whitening = whiten(moments.covariance)
        y_mean = first.sums.basis[0, 1] / moments.n
        y_spread = np.sqrt(max(first.sums.basis[1, 1] / moments.n - y_mean**2, 0))
        linear = whitening.rank and (self.regularization is None or problem.is_well_posed(whitening))
        slopes = whitening.lift(whitening.apply(moments.trend[None] * y_spread))[0] if linear else None
        residual: Basis = Residual(float(basis.y_mean + y_mean), moments.mean, slopes)
        return replace(problem, basis=residual)
