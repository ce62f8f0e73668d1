"""Student SIR: inverse regression with heavy-tailed errors."""

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..core.arrays import Array, beside, centred, or_one, robust_location, row_squares, to_host
from ..core.bases import Basis, combine
from ..core.chunk import Chunk
from ..core.folds import distinct_rows
from ..core.moments import Sums, gather
from ..core.student import StudentFit, Tails, fit_student, starting_tails
from ..core.wide import RowSpace, leading_axes
from ..data.schema import Schema
from ..data.tiling import join_rows
from . import options
from .base import Reduction
from .gaussian import InverseModel
from .problem import Problem

# With fewer rows a column than this, distances are measured on leading principal components.
_ROWS_PER_COLUMN, _MOST_COMPONENTS = 5, 50


class StudentSIR(InverseModel):
    """Student sliced inverse regression (Chiancone, Forbes and Girard 2017), for heavy tails and outliers.

    Rows far from the model get less weight. It describes the bulk of the data, and so can discount
    rare rows that matter: compare held-out error with `SIR`'s, as `choose_method` does.

    It takes the options of `SIR`, has its attributes, and adds those below.

    Parameters
    ----------
    tol : float
        Stop when an iteration raises the log-likelihood by less than this for each row.
    max_iter : int
        The most iterations; each is one pass over the data.

    Attributes
    ----------
    alpha_ : float
        The errors have 2α degrees of freedom. It is infinite where they look Gaussian.
    weights_ : array of shape (n,)
        Each training row's weight, averaging 1; outliers are near 0. It is kept only for data in
        memory, and is not saved: `row_weights` gives it for any rows.
    n_iter_ : int
    converged_ : bool
    loglik_path_ : array
        The log-likelihood after each iteration at the final dimension.

    Notes
    -----
    Distances are measured given any column in which one value holds most rows, such as a dummy: with
    it among them the likelihood has no maximum. With fewer than five rows a column, they use leading principal
    components. `loglik_` is that of what they use. The directions always use every column.
    """

    _few_passes: ClassVar[bool] = False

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
        tol: float = 1e-8,
        max_iter: int = 200,
    ) -> None:
        shared = {"regularization": regularization, "penalty": penalty, "cv": cv, "noise": noise}
        super().__init__(n_components, n_slices=n_slices, basis=basis, degree=degree, **shared)
        self.tol = tol
        self.max_iter = max_iter

    def row_weights(self, X: Any, y: Any = None, *, covariate: Any = None) -> Any:
        """Return the weight that the model gives each row; small weights mark outliers.

        Without `y`, a row is judged against the nearest point that any y could put it at.
        """
        check_is_fitted(self)
        if y is None and not getattr(getattr(X, "schema", None), "n_responses", 0):
            return self._per_row(X, self._tails.weights_without_response)
        source = self._matching(self._training_source(X, y, None, covariate))
        weights = join_rows(source.fitted(lambda settled: settled.reduce(lambda rows: [self._weigh(rows)])))
        source.refuse_non_finite(to_host(weights))
        return weights

    def _weigh(self, rows: Chunk) -> Array:
        return self._tails.weights_of(rows.X, self._design(rows))

    def _as_weighted(self, rows: Chunk) -> Chunk:
        return rows.reweighted(self._weigh(rows))

    def notes(self) -> list[str]:
        stopped = f"StudentSIR did not converge in {self.n_iter_} iterations: raise max_iter."
        return super().notes() + [stopped] * (not self.converged_)

    def _prepare(self, problem: Problem) -> Problem:
        source, basis, origin = problem.source, problem.basis, problem.origin
        fit, view = self._run_em(problem, self._wanted())
        tails = (
            fit.tails
            if view is None
            else replace(fit.tails, origin=origin, whitening=view @ fit.tails.whitening)
        )
        self._fit = fit._replace(tails=tails)
        sums, weights = source.reduce(partial(_weighted_sums, tails, basis, origin, source.resident))
        source.refuse_non_finite(sums.gram.diagonal())
        self._weights = join_rows(weights) if weights else None
        return replace(
            problem,
            source=source.map(partial(_reweighted, tails, basis)),
            sums=sums,
            dimension=fit.dimension if view is None else None,
            efficiency=tails.efficiency,
        )

    def _run_em(self, problem: Problem, n_components: int | None) -> tuple[StudentFit, Array | None]:
        """Return the fit, and the view of X that it was made on."""
        tol = options.number("tol", self.tol, 0)
        max_iter = options.count("max_iter", self.max_iter, 1)
        source, basis, origin = problem.source, problem.basis, problem.origin
        sample = source.sample(max(2000, 2 * _ROWS_PER_COLUMN * source.schema.n_features))
        source.refuse_non_finite(sample.X)
        sample = distinct_rows(sample)
        view = _view(sample, basis, rescale=problem.space is None)
        if view is not None:
            if not view.shape[1]:
                return StudentFit(
                    Tails(None, np.empty((0, 0)), np.empty((basis.size, 0)), np.inf, 0.0), 0, [], 1, True
                ), view
            narrow = partial(_viewed, origin, view)
            source, sample, origin = source.map(narrow), narrow(sample), None

        def check(sums: Sums) -> None:
            problem.source.refuse_non_finite(sums.gram.diagonal())

        start = starting_tails(sample, basis, origin)
        return fit_student(source.reduce, basis, start, n_components, tol, max_iter, check), view

    def _store(
        self, reduction: Reduction, basis: Basis, schema: Schema, space: RowSpace | None = None
    ) -> None:
        super()._store(reduction, basis, schema, space)
        fit = self.__dict__.pop("_fit")
        tails = fit.tails
        if space is not None:
            tails = replace(tails, origin=space.mean, whitening=space.directions(tails.whitening.T).T)
        self._tails, self._efficiency = tails, tails.efficiency
        self.alpha_, self.n_iter_, self.converged_ = tails.dof / 2, fit.n_iter, bool(fit.converged)
        self.loglik_path_ = np.array(fit.logliks)
        self.__dict__.pop("weights_", None)
        if (weights := self.__dict__.pop("_weights", None)) is not None:
            self.weights_ = weights
        if fit.logliks and self.loglik_ is not None:
            self._set_likelihood(fit.logliks[-1], tails.rank, student=True)


def _view(sample: Chunk, basis: Basis, rescale: bool) -> Array | None:
    """Return a matrix whose columns span what distances are measured on, or None for all of X.

    Principal components must not be rescaled, or the noisiest would count as much as the first.
    """
    median, spread = robust_location(sample.X, sample.w)
    regular = spread > 0
    affordable = (sample.n_rows - basis.size) // _ROWS_PER_COLUMN
    if regular.all() and len(regular) <= affordable:
        return None
    z, scale = sample.X - median, np.where(regular, spread if rescale else 1, np.inf)
    lengths = row_squares(z / scale)
    if regular.sum() > affordable:
        # Rows of equal length give components that outliers do not steer.
        levelled = z / scale * np.sqrt(sample.w / or_one(lengths))[:, None]
        return (leading_axes(levelled, max(min(affordable // 2, _MOST_COMPONENTS), 0))[1] / scale).T
    view = np.eye(len(regular))[:, regular]
    if len(regular) <= affordable:
        # Take out what the dominated columns explain, or their rare rows would look like outliers.
        dominated, sizes = z[:, ~regular], or_one(np.abs(z[:, ~regular]).max(axis=0))
        terms = np.column_stack([dominated / sizes, combine(basis(sample), np.eye(basis.size))])
        root = np.sqrt(sample.w / (lengths + regular.sum() + 1))[:, None]
        view[~regular] = (
            -np.linalg.lstsq(terms * root, z[:, regular] * root)[0][: len(sizes)] / sizes[:, None]
        )
    return view


def _viewed(origin: Array | None, view: Array, rows: Chunk) -> Chunk:
    with np.errstate(invalid="ignore"):
        z = centred(rows.X, origin)
        return rows._replace(X=z @ beside(view, z))


def _reweighted(tails: Tails, basis: Basis, rows: Chunk) -> Chunk:
    return rows.reweighted(tails.weights_of(rows.X, basis(rows)))


def _weighted_sums(
    tails: Tails, basis: Basis, origin: Array | None, keep_weights: bool, rows: Chunk
) -> tuple[Sums, list[Array]]:
    rows = rows._replace(design=basis(rows))
    weights = tails.weights_of(rows.X, rows.design)
    return gather(basis, origin, False, rows.reweighted(weights)), [weights] * keep_weights
