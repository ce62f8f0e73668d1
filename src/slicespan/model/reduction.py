"""What a reducer finds: directions, and the evidence for them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array, project
from ..core.bases import Basis, Cells
from ..core.chunk import Chunk
from ..core.deferred import Deferred, known
from ..core.dependence import Dependence
from ..core.likelihood import Tests, likelihood_ratio_tests
from ..core.solver import Pencil
from ..core.whitening import Prior
from ..core.wide import RowSpace
from .running import Running
from .tails import Tails

#: How a dimension can have been found, in the summary's words.
ASKED, TESTED, VALIDATED = "as asked", "chosen by likelihood-ratio tests", "chosen by cross-validation"
HELD, PENALISED = "held along the stream", "chosen by penalised likelihood"


@dataclass
class Validation:
    """Held-out error of each candidate prior (rows) with 1, 2, … directions (columns).

    Errors are relative to that of using no direction.
    """

    penalties: Array
    #: Principal components kept by each candidate; zero where all are.
    ranks: Array
    errors: Array
    #: The row that was chosen.
    best: int
    dimension: int


@dataclass
class Linearity:
    """How far the worst predictor bends along the indices."""

    column: int
    #: The share of its variance about the linear fit that a bend explains.
    share: float
    #: Corrected for taking the worst of all predictors and bends.
    p_value: float

    @property
    def fails(self) -> bool:
        """Whether the bend is both beyond chance and large enough to bias the directions."""
        return self.p_value < 1e-3 and self.share > 0.1


class Diagnostics(NamedTuple):
    #: Of `components`, where theory gives them.
    standard_errors: Array | None = None
    linearity: Linearity | None = None
    #: The few columns that nearly follow from the others, so that their loadings are large and cancel.
    cancelling: tuple[int, ...] = ()
    #: The columns that follow exactly from others, so that the data cannot fix their loadings.
    unfixed: tuple[int, ...] = ()


class Likelihood(NamedTuple):
    """The unregularised model X = μ + V B Cᵀ s(y) + ε (Cook 2007)."""

    loglik: float
    bic: float
    #: The independent columns of X, and the basis functions of y, constants apart.
    rank: int
    h: int
    covariance: Array
    #: E[indices | y] = s(y) @ slopes.
    slopes: Array


class StudentFit(NamedTuple):
    tails: Tails
    #: The log-likelihood after each iteration at the final dimension.
    logliks: Array
    n_iter: int
    converged: bool


class Refinement(NamedTuple):
    """What a forward fit started from, and the share of y that its indices explain."""

    start: str
    explained: float


class Wald(NamedTuple):
    """A forward fit's directions and their covariance, in the whitened coordinates (x − mean) @ axes."""

    axes: Array
    #: The covariance of X that the axes whiten.
    spread: Array
    directions: Array
    #: Of shape (d, axes, d, axes).
    covariance: Array


class Workings(NamedTuple):
    """What a fit leaves for analyses of the same rows. It is never saved: parts of it are made of rows."""

    pencil: Pencil
    prior: Prior | None
    rank: int
    #: The coordinates of the pencil, where the data were wide.
    space: RowSpace | None = None


@dataclass(frozen=True)
class Reduction:
    mean: Array
    scale: Array
    #: The directions as rows, best first, each index of unit variance. A few more than `dimension` may follow.
    leading: Array
    eigenvalues: Array
    dimension: int
    #: The total weight of the rows.
    n_samples: float
    rule: str = ASKED
    #: The value that the fit gave to each option that can be automatic, such as `penalty`.
    chosen: dict[str, Any] = field(default_factory=dict)
    n_slices: int | None = None
    basis: Basis | None = None
    likelihood: Likelihood | None = None
    student: StudentFit | None = None
    validation: Validation | None = None
    #: Sums that can take in more rows.
    running: Running | None = None
    diagnostics: Deferred[Diagnostics] = field(default=known(Diagnostics()), compare=False)
    dependence: Dependence | None = None
    #: Whether the weights were relative, and so scaled to sum to the effective number of rows.
    relative_weights: bool = False
    refinement: Refinement | None = None
    workings: Workings | None = None
    #: For drop tests on the same rows. It is never saved.
    wald: Deferred[Wald] | None = field(default=None, compare=False)
    #: Student SIR's weight for each training row that was in memory. It is never saved.
    training_weights: Array | None = None

    @property
    def components(self) -> Array:
        """The directions that are kept: at least one, so that pipelines work."""
        return self.leading if self.rule == HELD else self.leading[: max(self.dimension, 1)]

    @property
    def standardised(self) -> Array:
        """How far each index moves for a standard deviation of each column."""
        return self.components * self.scale

    @property
    def efficiency(self) -> float:
        """The share of the weighted moments' information that is real: below one for Student weights."""
        return self.student.tails.efficiency if self.student else 1.0

    @property
    def design_effect(self) -> float:
        return self.dependence.design_effect if self.dependence else 1.0

    @property
    def n_effective(self) -> float:
        """The number of independent rows that would say as much."""
        return self.n_samples / self.design_effect

    def column_effects(self) -> Array:
        """Return the design effect of each column's loading."""
        return (self.dependence or Dependence()).of_columns(len(self.mean))

    def indices(self, X: Any) -> Array:
        return project(self.mean, self.components, X)

    def row_weights(self, rows: Chunk) -> Array:
        assert self.student is not None and self.basis is not None
        return self.student.tails.weights_of(rows.X, self.basis(rows))

    def weighted(self, rows: Chunk) -> Chunk:
        """Return rows with the weights that the fit gives them."""
        return rows.reweighted(self.row_weights(rows)) if self.student else rows

    def margins(self, level: float) -> Array | None:
        """Return the half widths of intervals for `components`."""
        from statistics import NormalDist

        errors = self.diagnostics().standard_errors
        return (
            None if errors is None or not self.dimension else NormalDist().inv_cdf((1 + level) / 2) * errors
        )

    def sizes(self) -> tuple[float, int, int]:
        """Return the n, p and h of the likelihood."""
        assert self.likelihood is not None
        return self.n_effective, self.likelihood.rank, self.likelihood.h

    def dimension_tests(self) -> Tests:
        return likelihood_ratio_tests(self.eigenvalues, *self.sizes(), self.efficiency, len(self.components))

    def inverse_model(self) -> tuple[Array, Array, Array]:
        """Return μ, V and C of the likelihood."""
        assert self.likelihood is not None
        covariance, slopes = self.likelihood.covariance, self.likelihood.slopes
        loadings, eigenvalues = self.components @ covariance, self.eigenvalues[: len(self.components)]
        # A smooth basis is led by a constant, which belongs to μ.
        constant, slopes = (
            (np.zeros(len(loadings)), slopes) if isinstance(self.basis, Cells) else (slopes[0], slopes[1:])
        )
        scatter = covariance - loadings.T * eigenvalues @ loadings
        return self.mean + constant @ loadings, scatter, slopes / (1 - eigenvalues)
