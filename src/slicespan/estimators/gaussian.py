"""What SIR and Student SIR share: a model for X given y, with any basis of y."""

from typing import Any, ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..choices import BASES
from ..core.arrays import Array, or_one
from ..core.bases import Basis, Cells, combine
from ..core.chunk import Chunk
from ..core.likelihood import Tests, bic, gaussian_loglik, likelihood_ratio_tests
from ..core.uncertainty import evenly_spaced_runs, loading_errors, sandwich_factor
from ..core.wide import RowSpace
from ..data.inputs import read_rows
from ..data.preparation import Layout
from ..data.schema import Schema
from ..data.source import Source
from ..errors import DataError
from . import options
from .base import InverseRegression, Reduction

# A normal law has 3.
_LIGHT_KURTOSIS = 4


class InverseModel(InverseRegression):
    """The model X = μ + V B Cᵀ s(y) + ε, where B is `components_.T`."""

    _has_likelihood = True
    #: What heavy tails that the weights have not tamed multiply the variance of the directions by.
    _inflation = 1.0
    _blind_spot: ClassVar[str] = " It is blind to links that are symmetric, such as a square: try SAVE."

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        n_slices: int | str = "auto",
        basis: Any = "slices",
        degree: int = 3,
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
        self.basis = basis
        self.degree = degree

    def _lay_out(self, source: Source, kind: Any = "slices", degree: int = 3) -> Layout:
        if not callable(self.basis):
            options.choice("basis (unless it is a function)", self.basis, BASES)
        options.count("degree", self.degree, 1, 20)
        return super()._lay_out(source, self.basis, self.degree)

    def _store(
        self, reduction: Reduction, basis: Basis, schema: Schema, space: RowSpace | None = None
    ) -> None:
        super()._store(reduction, basis, schema, space)
        moments, d = reduction.moments, self.n_components_
        self._basis, self._inflation = basis, 1.0
        self._slopes = None if space else moments.slopes @ self.components_.T
        self.loglik_: float | None = None
        self.bic_: float | None = None
        if reduction.prior is None and space is None:
            log_det = reduction.whitening.log_det
            self._set_likelihood(
                gaussian_loglik(moments.n, self._rank, log_det, self.eigenvalues_[:d]), self._rank, False
            )

    def _diagnose(self, rows: Chunk) -> None:
        super()._diagnose(rows)
        if self._prior is None and self._slopes is not None and self._efficiency == 1:
            squares = ((rows.X - self.mean_) / or_one(self.scale_)) ** 2
            if np.vdot(squares, squares) > _LIGHT_KURTOSIS * squares.size:
                self._inflation = max(self._sandwich_factor(rows), 1.0)

    def _sandwich_factor(self, rows: Chunk) -> float:
        """Return how much more the directions vary, going by these rows, than the weighted moments suggest."""
        assert self._slopes is not None
        rows = evenly_spaced_runs(rows)
        means = combine(self._basis(rows), self._slopes)
        # A frequency counts once in the variance, where a Student weight counts twice.
        root, robust = np.sqrt(rows.weights)[:, None], self._as_weighted(rows._replace(w=None)).weights
        z = (rows.X - self.mean_) * root
        return (
            sandwich_factor(z, means * root, robust, self.components_, self._pencil.covariance)
            / self._efficiency
        )

    def _sizes(self) -> tuple[float, int, int]:
        """Return the n, p and h of the likelihood."""
        return self._pencil.n, self._rank, self._pencil.h

    def _dimension_tests(self) -> Tests:
        return likelihood_ratio_tests(self.eigenvalues_, *self._sizes(), self._efficiency, self.n_components_)

    def _set_likelihood(self, loglik: float, p: int, student: bool) -> None:
        self.loglik_ = loglik
        self.bic_ = bic(loglik, self.n_samples_, p, self._pencil.h, self.n_components_, student)

    def _loadings(self) -> Array:
        """Return BᵀΣ, or refuse where the fit is not a likelihood's."""
        check_is_fitted(self)
        if self._prior is not None or self._slopes is None:
            raise AttributeError(
                "μ, V, C and standard errors belong to the unregularised model: fit with regularization=None."
            )
        return self.components_ @ self._pencil.covariance

    def _coefficients(self) -> tuple[Array, Array]:
        """Return E[index | y] as a constant and the coefficients of s(y)."""
        self._loadings()
        assert self._slopes is not None
        if isinstance(self._basis, Cells):
            return np.zeros(self.n_components_), self._slopes
        return self._slopes[0], self._slopes[1:]

    @property
    def location_(self) -> Array:
        """μ, of shape (p,)."""
        return self.mean_ + self._coefficients()[0] @ self._loadings()

    @property
    def scatter_(self) -> Array:
        """V, of shape (p, p): the covariance of ε or, for Student SIR, its scatter as an ordinary t law."""
        loadings = self._loadings()
        return self._pencil.covariance - loadings.T * self.eigenvalues_[: len(loadings)] @ loadings

    @property
    def coordinates_(self) -> Array:
        """C, with a row for each column of `basis_values` and a column for each direction."""
        return self._coefficients()[1] / (1 - self.eigenvalues_[: self.n_components_])

    @property
    def standard_errors_(self) -> Array:
        """Of `components_`, for independent rows. `bootstrap_loadings` assumes less."""
        self._loadings()
        self._settle_diagnostics()
        n, covariance = self._pencil.n - self._rank, self._pencil.covariance
        return loading_errors(
            self.components_, self.eigenvalues_, covariance, max(n, 1), self._inflation / self._efficiency
        )

    def basis_values(self, y: Any) -> Array:
        """Return s(y): an indicator for every slice, or the smooth basis without its constant."""
        check_is_fitted(self)
        rows, _ = read_rows(np.empty((len(y), 1)), y, None, None, None)
        design = self._design(rows)
        return np.eye(self._basis.size)[design] if design.ndim == 1 else design[:, 1:]

    def _design(self, rows: Chunk) -> Array:
        schema = self._schema
        if (1 if rows.y.ndim == 1 else rows.y.shape[1]) != schema.n_responses:
            raise DataError(f"y must have the {schema.n_responses} column(s) that it had in the fit.")
        if schema.has_levels != (rows.level is not None):
            raise DataError("A covariate must be given exactly when the fit had one.")
        return self._basis(rows)
