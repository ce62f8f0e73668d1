"""Student SIR (Chiancone, Forbes and Girard 2017): inverse regression with heavy-tailed errors."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ... import options
from ...core import kernels
from ...core.arrays import Array, centred, is_rounding, or_one, placed_like, robust_location, row_squares
from ...core.bases import Basis, basis_times
from ...core.chunk import Chunk
from ...core.folds import distinct_rows, thinned
from ...core.likelihood import bic, gaussian_loglik
from ...core.moments import Moments, Sums, gather
from ...core.solver import solve_moments
from ...core.whitening import whiten
from ...core.wide import leading_axes
from ...data.memory import MemorySource
from ...data.source import Source
from ...data.tiling import join_rows
from ...model.reduction import Reduction, StudentFit
from ...model.tails import Tails
from ..inverse_model import InverseModel
from ..problem import Problem
from ..student_em import Outcome, finish_student, fit_student, starting_tails

# With fewer rows a column than this, distances are measured on leading principal components.
_ROWS_PER_COLUMN, _MOST_COMPONENTS = 5, 50
# Many rows are first fitted on a sample of about this many cells, and this loosely.
_SAMPLE_CELLS, _SAMPLE_TOLERANCE, _SAMPLES_IN_MANY, _MANY_ROWS = 2**18, 1e-3, 6, 100_000


@dataclass(frozen=True, kw_only=True)
class Student(InverseModel):
    name = "student"
    title = "Student SIR"
    few_passes = False

    tol: float = 1e-8
    max_iter: int = 200

    def __post_init__(self) -> None:
        super().__post_init__()
        options.number("tol", self.tol, 0)
        options.count("max_iter", self.max_iter, 1)

    def fit(self, source: Source) -> Reduction:
        plain = super().pose(source)
        problem, fit, weights = self._reweighted(plain)
        reduction, tails, space = self.solve(problem), fit.tails, problem.space
        if space is not None:
            tails = replace(tails, origin=space.mean, whitening=space.directions(tails.whitening.T).T)
        likelihood = reduction.likelihood
        if likelihood is not None and len(fit.logliks):
            d = len(reduction.components)
            fit = fit._replace(logliks=fit.logliks + _loglik_of_the_rest(plain, tails, d))
            loglik = float(fit.logliks[-1])
            criterion = bic(
                loglik, reduction.n_samples, likelihood.rank, likelihood.h, d, True, reduction.design_effect
            )
            likelihood = likelihood._replace(loglik=loglik, bic=criterion)
        return replace(
            reduction, likelihood=likelihood, student=fit._replace(tails=tails), training_weights=weights
        )

    def pose(self, source: Source) -> Problem:
        return self._reweighted(super().pose(source))[0]

    def logliks(self, source: Source, dimensions: Iterable[int]) -> Array:
        """Return the maximised log-likelihood at each dimension."""
        problem = super().pose(source)
        fits = {d: self._law(problem, d).fit for d in dimensions}
        return np.array(
            [fit.logliks[-1] + _loglik_of_the_rest(problem, fit.tails, d) for d, fit in fits.items()]
        )

    def _reweighted(self, problem: Problem) -> tuple[Problem, StudentFit, Array | None]:
        """Return SIR's problem under the Student weights, the law behind those, and the weights of rows in memory."""
        source, basis, origin = problem.source, problem.basis, problem.origin
        fit, dimension, last_pass = self._law(problem, self.wanted)
        tails = fit.tails
        if last_pass is None:
            # Where the law leaves out part of X, the likelihood of that part needs the plain sums.
            plain = tails.rank < len(tails.whitening) and problem.space is None
            sums, weights, problem.sums = source.reduce(
                partial(_weighted_sums, tails, basis, origin, source.resident, plain)
            )
        else:
            sums, weights = last_pass
        source.refuse_non_finite(sums.gram.diagonal())
        weighted = replace(
            problem,
            source=source.map(partial(_with_weights, tails, basis)),
            sums=sums,
            dimension=dimension,
            efficiency=tails.efficiency,
        )
        return weighted, fit, join_rows(weights) if weights else None

    def _law(self, problem: Problem, n_components: int | None) -> Outcome:
        """Return the fit, in the problem's columns."""
        source, basis, origin, p = (
            problem.source,
            problem.basis,
            problem.origin,
            problem.source.schema.n_features,
        )
        fewest = max(2000, 2 * _ROWS_PER_COLUMN * p)
        size = max(_SAMPLE_CELLS // max(p, 4), 2 * fewest)
        many = source.n_rows >= max(_SAMPLES_IN_MANY * size, _MANY_ROWS)
        # The optimum owes nothing to the start, so the quicker kind of sample serves.
        sample = source.draw(size).counted() if many else source.sample(fewest)
        source.refuse_non_finite(sample.X)
        few = distinct_rows(thinned(sample, fewest) if many else sample)
        view = _view(few, basis, rescale=problem.space is None)
        if view is not None:
            if not view.shape[1]:
                nothing = Tails(problem.origin, np.empty((p, 0)), np.empty((basis.size, 0)), np.inf, 0.0)
                return Outcome(StudentFit(nothing, np.empty(0), 1, True), None)
            narrow = partial(_viewed, origin, view)
            source, sample, few, origin = source.map(narrow), narrow(sample), narrow(few), None

        def check(sums: Sums) -> None:
            problem.source.refuse_non_finite(sums.gram.diagonal())

        start, effect = starting_tails(few, basis, origin), problem.design_effect
        if many:
            run = MemorySource.of(sample._replace(basis_values=basis(sample)), source.schema).reduce
            rough = fit_student(run, basis, start, n_components, _SAMPLE_TOLERANCE, 50, check, 1.0)
            del run, sample
            keep = source.resident and view is None
            outcome = finish_student(
                source.reduce, basis, rough, n_components, self.tol, self.max_iter, check, effect, keep
            )
        else:
            outcome = fit_student(
                source.reduce, basis, start, n_components, self.tol, self.max_iter, check, effect
            )
        if view is None:
            return outcome
        tails = replace(
            outcome.fit.tails, origin=problem.origin, whitening=view @ outcome.fit.tails.whitening
        )
        return Outcome(outcome.fit._replace(tails=tails), None)


def _loglik_of_the_rest(problem: Problem, tails: Tails, d: int) -> float:
    """Return the Gaussian log-likelihood of what the t law leaves out of X, given y and what it covers.

    With it the likelihood is that of all of X, as SIR's is.
    """
    if tails.rank == len(tails.whitening):
        return 0.0
    whole, factor = problem.moments(), tails.whitening
    covered = replace(whole, covariance=factor.T @ whole.covariance @ factor, between=whole.between @ factor)

    def gaussian(moments: Moments) -> float:
        whitening = whiten(moments.covariance)
        kept = solve_moments(moments, kernels.sir, whitening).eigenvalues[:d]
        return gaussian_loglik(moments.n, whitening.rank, whitening.log_det, kept)

    # The factor has divided the covered part by the t law's scatter.
    return gaussian(whole) - gaussian(covered) + whole.n / 2 * tails.log_det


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
        dominated, sizes = z[:, ~regular], np.abs(z[:, ~regular]).max(axis=0, initial=0)
        sizes[is_rounding(sizes, median[~regular])] = np.inf
        terms = np.column_stack([dominated / sizes, basis_times(basis(sample), np.eye(basis.size))])
        root = np.sqrt(sample.w / (lengths + regular.sum() + 1))[:, None]
        view[~regular] = (
            -np.linalg.lstsq(terms * root, z[:, regular] * root)[0][: len(sizes)] / sizes[:, None]
        )
    return view


def _viewed(origin: Array | None, view: Array, rows: Chunk) -> Chunk:
    with np.errstate(invalid="ignore"):
        z = centred(rows.X, origin)
        return rows._replace(X=z @ placed_like(view, z))


def _with_weights(tails: Tails, basis: Basis, rows: Chunk) -> Chunk:
    return rows.reweighted(tails.weights_of(rows.X, basis(rows)))


def _weighted_sums(
    tails: Tails, basis: Basis, origin: Array | None, keep_weights: bool, plain: bool, rows: Chunk
) -> tuple[Sums, list[Array], Sums | None]:
    rows = rows._replace(basis_values=basis(rows))
    weights = tails.weights_of(rows.X, rows.basis_values)
    return (
        gather(basis, origin, False, rows.reweighted(weights)),
        [weights] * keep_weights,
        gather(basis, origin, False, rows) if plain else None,
    )


METHOD = Student
