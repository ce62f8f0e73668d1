"""The one way from a source to directions. A method adds its kernel, and changes little else."""

import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..core import kernels
from ..core.arrays import Array
from ..core.bases import Basis, Cells, Smooth
from ..core.chunk import Chunk
from ..core.kernels import KernelFunction
from ..core.likelihood import choose_dimension
from ..core.linearity import Linearity, check_linearity
from ..core.moments import Moments
from ..core.permutation import count_above_noise
from ..core.quantiles import Distribution
from ..core.slicing import MAX_SLICES, default_slice_count
from ..core.solver import Pencil, Solution, oriented, signs, solve
from ..core.threads import one_blas_thread
from ..core.tuning import Fold, Validation, cross_validate
from ..core.whitening import Prior, Whitening, whiten
from ..core.wide import RowSpace
from ..data.memory import MemorySource
from ..data.preparation import Layout, lay_out
from ..data.schema import Schema
from ..data.source import Source
from ..errors import DataError, FitWarning, OptionError
from . import options
from .limits import check_size
from .problem import Problem, pose, refuse_constant
from .projection import Projection
from .regularization import describe_prior, fixed_prior, whitening_or_priors

MIN_ROWS = 4
#: Cross-validation looks for at most this many directions.
MOST_VALIDATED = 4


@dataclass
class Reduction:
    """The solved problem, in the coordinates that it was posed in."""

    moments: Moments
    pencil: Pencil
    whitening: Whitening
    solution: Solution
    dimension: int
    prior: Prior | None = None
    validation: Validation | None = None


class InverseRegression(Projection):
    """Base of the estimators that solve Γb = λΣb. See `SIR` for the options and attributes."""

    #: Whether the kernel needs each slice's covariance as well as its mean.
    _second_order: ClassVar[bool] = False
    #: Whether the likelihood ratio chooses the dimension. Cross-validation does otherwise.
    _has_likelihood = False
    #: What to add when no direction is found.
    _blind_spot: ClassVar[str] = ""
    #: Few slices give the tests their power. A stream pools many blocks, and so asks for more.
    _fewest_slices = 0
    #: Options besides the dimension and the penalty that a stream holds once they are chosen.
    _also_held: ClassVar[tuple[str, ...]] = ()
    #: The share of the weighted moments' information that is real: below one for Student weights.
    _efficiency = 1.0
    #: Whether an automatic prior only makes up for few rows, so that a stream's large pool can drop it.
    _pools_without_prior: ClassVar[bool] = True
    #: Whether a fit reads X only a few times, so that a file's rows need not be kept.
    _few_passes: ClassVar[bool] = True
    _most_validated = MOST_VALIDATED
    _pencil: Any
    _linearity: Linearity | None = None
    #: A few training rows, held until a diagnostic is first asked for. Pickling and saving ask.
    _undiagnosed: Chunk | None = None
    _space: RowSpace | None = None

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        n_slices: int | str = "auto",
        regularization: str | None = "auto",
        penalty: Any = "auto",
        cv: Any = 5,
        noise: Any = None,
    ) -> None:
        self.n_components = n_components
        self.n_slices = n_slices
        self.regularization = regularization
        self.penalty = penalty
        self.cv = cv
        self.noise = noise

    def _kernel(self) -> KernelFunction:
        return kernels.sir

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, groups: Any = None, covariate: Any = None
    ) -> Self:
        """Find the directions.

        Parameters
        ----------
        X : array, data frame, Dask collection or the result of `scan`, of shape (n, p)
        y : array of shape (n,) or (n, k)
            Numbers or labels. Leave it out with `scan`.
        sample_weight : array of shape (n,), optional
            Frequencies: a weight of 2 acts as the row twice.
        groups : array of shape (n,), optional
            Rows of one group, such as replicate scans, stay together in cross-validation.
        covariate : array of shape (n,), optional
            A categorical covariate. Each level is centred and sliced by itself (partial SIR).
        """
        source = self._training_source(X, y, sample_weight, covariate, groups)
        source.fitted(self._fit_with_diagnostics, self._few_passes)
        for note in self.notes():
            warnings.warn(note, FitWarning, stacklevel=2)
        return self

    def notes(self) -> list[str]:
        notes = super().notes()
        if not self.dimension_:
            notes.append(f"{type(self).__name__} sees no direction that carries y.{self._blind_spot}")
        return notes

    def _fit_with_diagnostics(self, source: Source) -> None:
        self._fit_source(source)
        if source.resident and self.dimension_ and not source.schema.has_levels:
            self._undiagnosed = source.preview().each(np.array)

    @property
    def linearity_(self) -> Linearity | None:
        check_is_fitted(self)
        self._settle_diagnostics()
        return self._linearity

    def _settle_diagnostics(self) -> None:
        if (rows := self._undiagnosed) is not None:
            with one_blas_thread:
                self._diagnose(rows)
            self._undiagnosed = None

    def _diagnose(self, rows: Chunk) -> None:
        weights = self._as_weighted(rows).weights
        self._linearity = check_linearity(rows.X - self.mean_, self.components_, weights)

    def __getstate__(self) -> Any:
        self._settle_diagnostics()
        return super().__getstate__()

    def _as_weighted(self, rows: Chunk) -> Chunk:
        """Return rows with the weights that the fit gave them."""
        return rows

    def _fit_source(self, source: Source) -> Self:
        """Fit a checked source. Streams and resampling call this, and skip the warnings."""
        # Work on a copy, so that a refused fit leaves this estimator as it was. `copy` would diagnose it.
        draft = object.__new__(type(self))
        draft.__dict__ = dict(self.__dict__)
        with one_blas_thread:
            draft._fit_draft(source)
        self.__dict__ = draft.__dict__
        self._remember(source.schema)
        return self

    def _fit_draft(self, source: Source) -> None:
        problem = self._prepare(self._pose(source))
        self._store(self._solve(problem), problem.basis, source.schema, problem.space)

    def _default_slice_count(self, response: Distribution, exact: bool = True) -> int:
        n = response.total
        if self._second_order:
            # Each slice must estimate a covariance.
            usual = min(max(n / 100, 4), n ** (1 / 3), 10)
        else:
            usual = min(max(n ** (1 / 3), min(self._fewest_slices, n / 10)), 20)
        return default_slice_count(response, usual, exact)

    def _n_slices(self) -> int | None:
        return options.count_or_auto("n_slices", self.n_slices, 2, MAX_SLICES)

    def _wanted(self) -> int | None:
        return options.count_or_auto("n_components", self.n_components, 1)

    def _lay_out(self, source: Source, kind: Any = "slices", degree: int = 3) -> Layout:
        return lay_out(source, kind, self._n_slices(), degree, self._default_slice_count)

    def _check_prior(self) -> None:
        fixed_prior(self.regularization, self.penalty)

    def _checked_layout(self, source: Source) -> Layout:
        self._wanted()
        self._check_prior()
        if (n := source.n_rows) < MIN_ROWS and (not n or source.preview().weights.sum() < MIN_ROWS):
            raise DataError(f"Too few rows: {n} sample{'s' * (n != 1)}, and a fit needs at least {MIN_ROWS}.")
        layout = self._lay_out(source)
        basis, total = layout.basis, layout.response.total
        if basis.size > 0.75 * total:
            raise DataError(
                f"Too few rows: {total:,.0f} for {basis.size} slices or basis functions. Use fewer of those."
            )
        return layout

    def _pose(self, source: Source) -> Problem:
        basis, response = self._checked_layout(source)
        n, p = source.n_rows, source.schema.n_features
        check_size(n, p, basis.size if self._second_order else 0)
        if self._second_order and isinstance(basis, Smooth):
            raise OptionError(f"{type(self).__name__} takes at most 3 responses.")
        return pose(
            source, basis, response, self._second_order, standardise=self.regularization in ("auto", None)
        )

    def _prepare(self, problem: Problem) -> Problem:
        """Change the weights or the basis before the moments are gathered."""
        return problem

    def _solve(self, problem: Problem) -> Reduction:
        moments, kernel, wanted = problem.moments(), self._kernel(), self._wanted()
        refuse_constant(np.count_nonzero(moments.covariance.diagonal()))
        if not moments.h:
            raise DataError(
                "y is constant within every level of the covariate, so there is nothing to explain."
            )
        # Student weights sum to the number of rows only up to the tolerance.
        moments.n = problem.response.total
        noisy = self._noise(problem) is not None
        whitening, priors = whitening_or_priors(self.regularization, self.penalty, problem, moments, noisy)
        limit = self._check_count(wanted, moments, whitening.rank if whitening else len(moments.mean))
        tested = self._has_likelihood and priors is None
        validation = None
        if (priors and len(priors) > 1) or (wanted is None and not tested):
            dimensions = range(wanted or 1, (wanted or min(limit, self._most_validated)) + 1)
            validation = cross_validate(self._folds(problem), kernel, priors, dimensions)
        prior = priors[validation.best if validation else 0] if priors else None
        whitening = whitening or whiten(moments.covariance, prior)
        self._check_count(wanted, moments, whitening.rank)
        pencil = Pencil.of(moments, kernel, whitening)
        solution = solve(pencil, whitening)
        if wanted is not None:
            dimension = wanted
        elif validation is not None:
            dimension = min(validation.dimension, whitening.rank)
            if dimension > 1 and prior is None:
                dimension = count_above_noise(
                    problem.sample(), problem.basis, problem.second_order, kernel, dimension
                )
        elif problem.dimension is not None:
            dimension = problem.dimension
        else:
            dimension = choose_dimension(
                solution.eigenvalues, moments.n, whitening.rank, moments.h, problem.efficiency
            )
        return Reduction(moments, pencil, whitening, solution, dimension, prior, validation)

    def _noise(self, problem: Problem) -> Array | None:
        p = len(problem.space.mean) if problem.space else problem.source.schema.n_features
        return options.noise_levels(self.noise, p)

    def _folds(self, problem: Problem) -> list[Fold]:
        return problem.folds(self._splitter(), self._noise(problem))

    def _frozen(self) -> "InverseRegression":
        """Return an unfitted copy that repeats this fit's choices, and so cross-validates nothing."""
        chosen: dict[str, Any] = {
            "n_components": self.n_components_,
            "regularization": None,
            "penalty": "auto",
        }
        if self.regularization_ is not None:
            # "auto" with a penalty means standardised columns, which the prior's own name would not.
            name = "auto" if self.regularization == "auto" else self.regularization_
            chosen |= {"regularization": name, "penalty": self.penalty_}
        # A splitter names rows of the data that it was given, and a refit has others.
        return type(self)(**self.get_params(deep=False) | chosen | {"cv": 5})

    def _leading_on(self, rows: Chunk) -> Array:
        """Refit on some of the rows, with this fit's choices. Directions that they cannot give are zero."""
        leading, refit = np.zeros_like(self._leading), self._frozen()
        # They are fewer than the whole, perhaps too few to go without regularisation.
        refit.regularization = refit.regularization or self.regularization
        with suppress(DataError):
            refit._fit_source(MemorySource([rows._replace(group=None)], self._schema))
            found = refit._leading[: len(leading)]
            leading[: len(found)] = found
        return leading

    def _splitter(self) -> Any:
        if (hasattr(self.cv, "split") and not isinstance(self.cv, str)) or isinstance(self.cv, list | tuple):
            return self.cv
        return options.count("cv (a splitter, or the number of folds)", 5 if self.cv is None else self.cv, 2)

    def _check_count(self, wanted: int | None, moments: Moments, rank: int) -> int:
        """Return the most directions that there can be, and refuse a request for more."""
        by_basis = rank if self._second_order else moments.h
        if wanted is not None and wanted > min(by_basis, rank):
            cause = (
                f"y has {moments.h + 1} slices or basis functions"
                if by_basis < rank
                else f"X has {rank} independent column{'s' * (rank != 1)}"
            )
            raise DataError(
                f"n_components is {wanted}, but {cause}, which allows at most {min(by_basis, rank)}."
            )
        return min(by_basis, rank)

    def _store(
        self, reduction: Reduction, basis: Basis, schema: Schema, space: RowSpace | None = None
    ) -> None:
        pencil, d = reduction.pencil, max(reduction.dimension, 1)
        directions = oriented(reduction.solution.directions[: max(d, MOST_VALIDATED)], pencil)
        self.mean_, self.scale_ = pencil.mean, np.sqrt(pencil.covariance.diagonal())
        if space is not None:
            directions, self.mean_ = space.directions(directions), space.mean + space.covariances(pencil.mean)
            self.scale_ = space.spread
            directions *= signs(directions, space.covariances(pencil.trend), self.scale_)[:, None]
        #: A few directions more than were chosen, for a regressor to try.
        self._leading = np.where(self.scale_ > 0, directions, 0.0)
        self.components_ = self._leading[:d]
        self.eigenvalues_ = reduction.solution.eigenvalues
        self.dimension_, self.n_components_ = reduction.dimension, d
        self.n_samples_ = int(pencil.n) if pencil.n == int(pencil.n) else pencil.n
        self.n_slices_ = basis.size if isinstance(basis, Cells) else None
        self.regularization_, self.penalty_ = describe_prior(reduction.prior)
        self.validation_ = reduction.validation
        self._linearity = self._undiagnosed = None
        self._pencil, self._prior, self._space = pencil, reduction.prior, space
        self._rank = reduction.whitening.rank

    def _saved_state(self) -> dict[str, Any]:
        self._settle_diagnostics()
        state = super()._saved_state()
        # A wide fit's pencil is in coordinates made of the rows. A splitter says nothing of the result.
        state |= {"_pencil": None} if self._space is not None else {}
        return state | ({} if isinstance(self.cv, int) else {"cv": 5})

    def _full_pencil(self, rows: Chunk) -> tuple[Pencil, Prior | None]:
        """Return the pencil and the prior in the columns of X, for pooling with other blocks."""
        if self._space is None:
            return self._pencil, self._prior
        return self._space.widened(self._pencil), self._prior and replace(
            self._prior, scale=self._space.scale
        )
