"""The methods that solve Γb = λΣb: moments, then a kernel, then one solver."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from .. import options
from ..core.arrays import Array, or_one, row_squares
from ..core.bases import Basis, Cells, Smooth
from ..core.chunk import Chunk
from ..core.kernels import Kernel
from ..core.likelihood import choose_dimension
from ..core.moments import Moments
from ..core.quantiles import Distribution
from ..core.slicing import default_slice_count
from ..core.solver import Pencil, Solution, oriented, signs, solve
from ..core.whitening import Prior, Spectrum, Whitening, whiten
from ..data.source import Source
from ..errors import OptionError, TooLittleVariation, option
from ..model.reduction import ASKED, TESTED, VALIDATED, Reduction, Validation, Workings
from ..tables import plural
from .limits import check_size
from .permutation import count_above_noise
from .problem import Problem, pose, refuse_constant
from .reducer import MOST_VALIDATED, Reducer
from .regularization import fixed_prior, prior_options
from .response import Slicing, check_rows, slice_response
from .validation import Fold, cross_validate, path

# The design effect from which the tests are not the last word.
_WEAK_TESTS = 1.5


@dataclass(frozen=True, kw_only=True)
class KernelMethod(Reducer):
    """A method that is one kernel function of the moments of X within slices of y."""

    #: Whether the kernel needs each slice's covariance as well as its mean.
    second_order: ClassVar[bool] = False
    #: Whether the likelihood ratio chooses the dimension. Cross-validation does otherwise.
    has_likelihood: ClassVar[bool] = False
    few_passes: ClassVar[bool] = True
    checks_rows: ClassVar[bool] = True

    #: Few slices give the tests their power. A stream pools many blocks, and so asks for more.
    fewest_slices: int = field(default=0, repr=False)

    @abstractmethod
    def kernel(self, moments: Moments, whitening: Whitening) -> Kernel:
        """Return Γ, in the units of X."""

    def fit(self, source: Source) -> Reduction:
        return self.solve(self.pose(source))

    def default_slices(self, response: Distribution, exact: bool = True) -> int:
        n = response.total
        if self.second_order:
            # Each slice must estimate a covariance.
            usual = min(max(n / 100, 4), n ** (1 / 3), 10)
        else:
            usual = min(max(n ** (1 / 3), min(self.fewest_slices, n / 10)), 20)
        return default_slice_count(response, usual, exact)

    def slicing(self, source: Source) -> Slicing:
        return slice_response(source, self.asked_slices, self.default_slices)

    def pose(self, source: Source) -> Problem:
        """Lay the basis over y. A method that changes the weights or the basis does so here."""
        check_rows(source)
        basis, response = self.slicing(source)
        check_size(source.n_rows, source.schema.n_features, basis.size if self.second_order else 0)
        if self.second_order and isinstance(basis, Smooth):
            raise OptionError(f"{self.title} takes at most 3 responses.")
        return pose(source, basis, response, self.second_order, self.regularization in ("auto", None))

    def solve(self, problem: Problem) -> Reduction:
        moments, whitening, priors = self._candidates(problem)
        limit = self.most_directions(moments, whitening.rank if whitening else len(moments.mean))
        validation = None
        if (priors and len(priors) > 1) or (self.wanted is None and (priors or not self.has_likelihood)):
            dimensions = range(self.wanted or 1, (self.wanted or min(limit, MOST_VALIDATED)) + 1)
            validation = cross_validate(self.folds(problem), self.kernel, priors, dimensions)
        prior = priors[validation.best if validation else 0] if priors else None
        whitening = whitening or whiten(moments.covariance, prior)
        self.most_directions(moments, whitening.rank)
        pencil = Pencil.of(moments, self.kernel, whitening)
        solution = solve(pencil, whitening)
        if self.wanted is not None:
            dimension, rule = self.wanted, ASKED
        elif validation is not None:
            dimension, rule = min(validation.dimension, whitening.rank), VALIDATED
            if dimension > 1 and prior is None:
                dimension = count_above_noise(
                    problem.independent_sample(), problem.basis, self.second_order, self.kernel, dimension
                )
        elif problem.dimension is not None:
            dimension, rule = problem.dimension, TESTED
        else:
            sizes = problem.n_effective, whitening.rank, moments.h
            dimension, rule = choose_dimension(solution.eigenvalues, *sizes, problem.efficiency), TESTED
        if rule == TESTED and problem.design_effect > _WEAK_TESTS:
            # Slices that were counted for all the rows leave few effective ones little power. A trend alone has more,
            # and predicting whole groups is evidence too.
            trend = row_squares(whitening.apply(moments.trend[None]))
            dimension = max(dimension, choose_dimension(trend, problem.n_effective, whitening.rank, 1))
            validation = cross_validate(
                self.folds(problem), self.kernel, None, range(1, min(limit, MOST_VALIDATED) + 1)
            )
            if validation.dimension > dimension:
                dimension, rule = validation.dimension, VALIDATED
        workings = Workings(pencil, prior, whitening.rank, problem.space)
        reduction = reduction_of(solution, workings, problem.basis, dimension, rule, validation)
        reduction = replace(reduction, dependence=problem.dependence)
        return self.completed(reduction, problem.basis, moments, whitening)

    def completed(
        self, reduction: Reduction, basis: Basis, moments: Moments, whitening: Whitening
    ) -> Reduction:
        """Add what a method knows beyond its directions."""
        return reduction

    def validate(self, source: Source, most: int) -> Validation:
        """Cross-validate up to `most` directions, whatever rule the method itself would use."""
        problem = self.pose(source)
        moments, whitening, priors = self._candidates(problem)
        limit = self.most_directions(moments, whitening.rank if whitening else len(moments.mean))
        return cross_validate(self.folds(problem), self.kernel, priors, range(1, min(limit, most) + 1))

    def _candidates(self, problem: Problem) -> tuple[Moments, Whitening | None, list[Prior] | None]:
        moments = problem.moments()
        refuse_constant(np.count_nonzero(moments.covariance.diagonal()))
        if not moments.h:
            raise TooLittleVariation(
                "y is constant within every level of the covariate, so there is nothing to explain."
            )
        # Student weights sum to the number of rows only up to the tolerance.
        moments.n = problem.response.total
        noisy = self._noise(problem) is not None
        return moments, *_whitening_or_priors(self.regularization, self.penalty, problem, moments, noisy)

    def _noise(self, problem: Problem) -> Array | None:
        p = len(problem.space.mean) if problem.space else problem.source.schema.n_features
        return options.noise_levels(self.noise, p)

    def folds(self, problem: Problem) -> list[Fold]:
        return problem.folds(self.splitter, self._noise(problem))

    def most_directions(self, moments: Moments, rank: int) -> int:
        return most_directions(self.wanted, rank if self.second_order else moments.h, rank)

    def pencil(self, reduction: Reduction, rows: Chunk) -> tuple[Pencil, Prior | None]:
        assert reduction.workings is not None
        pencil, prior, _, space = reduction.workings
        return (
            (pencil, prior)
            if space is None
            else (space.widened(pencil), prior and replace(prior, scale=space.scale))
        )


def most_directions(wanted: int | None, by_basis: int, rank: int) -> int:
    """Return the most directions that there can be, and refuse a request for more."""
    most = min(by_basis, rank)
    if wanted is not None and wanted > most:
        cause = f"y has {by_basis + 1} slices or basis functions"
        cause = cause if by_basis < rank else f"X has {plural(rank, 'independent column')}"
        raise TooLittleVariation(
            f"{option('n_components')} is {wanted}, but {cause}, which allows at most {most}."
        )
    return most


def reduction_of(
    solution: Solution,
    workings: Workings,
    basis: Basis,
    dimension: int,
    rule: str,
    validation: Validation | None = None,
) -> Reduction:
    """Scale and sign a solution's directions, and put them in the columns of X."""
    pencil, prior, _, space = workings
    directions = oriented(solution.directions[: max(dimension, MOST_VALIDATED)], pencil)
    mean, scale = pencil.mean, np.sqrt(pencil.covariance.diagonal())
    if space is not None:
        directions, mean, scale = (
            space.directions(directions),
            space.mean + space.covariances(mean),
            space.spread,
        )
        directions *= signs(directions, space.covariances(pencil.trend), scale)[:, None]
    return Reduction(
        mean,
        scale,
        np.where(scale > 0, directions, 0.0),
        solution.eigenvalues,
        dimension,
        int(pencil.n) if pencil.n == int(pencil.n) else pencil.n,
        rule,
        prior_options(prior),
        n_slices=basis.size if isinstance(basis, Cells) else None,
        validation=validation,
        workings=workings,
    )


def _whitening_or_priors(
    regularization: Any, penalty: Any, problem: Problem, moments: Moments, noisy: bool
) -> tuple[Whitening | None, list[Prior] | None]:
    """Return the exact whitening where no regularisation applies, and the priors to try otherwise."""
    fixed = fixed_prior(regularization, penalty)
    if regularization is None:
        whitening = whiten(moments.covariance)
        if not problem.has_distinct_rows(whitening.rank + 2):
            p = len(problem.space.mean) if problem.space else len(moments.mean)
            raise TooLittleVariation(
                f"Too few rows: {problem.source.n_rows:,} for {p:,} columns. Without regularisation a fit "
                f"needs more distinct rows than columns; use {option('regularization', 'auto')}."
            )
        return whitening, None
    automatic = regularization == "auto"
    if automatic and fixed is None and not noisy and problem.space is None:
        whitening = whiten(moments.covariance)
        if problem.is_well_posed(whitening):
            return whitening, None
    n_steps = 12 if problem.second_order else 32
    standardise = automatic and problem.space is None
    return None, _candidate_priors(regularization, fixed, moments.covariance, standardise, n_steps)


def _candidate_priors(
    regularization: str, fixed: Prior | None, covariance: Array, standardise: bool, n_steps: int
) -> list[Prior]:
    scale = or_one(np.sqrt(covariance.diagonal())) if standardise else None
    if fixed is not None:
        return [replace(fixed, scale=scale)]
    kind = "ridge" if regularization == "auto" else regularization
    return path(kind, Spectrum(covariance, scale).values, scale, n_steps)
