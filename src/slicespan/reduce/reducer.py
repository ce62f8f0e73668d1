"""What every method is: a frozen set of options that turns a source into a `Reduction`."""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import partial, singledispatch
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np
import scipy.linalg  # noqa: F401  Loaded before a fit, so that its BLAS is held to one thread with NumPy's.

from .. import options
from ..core.arrays import Array
from ..core.chunk import Chunk
from ..core.deferred import Deferred
from ..core.kernels import Kernel
from ..core.slicing import MAX_SLICES
from ..core.solver import Pencil
from ..core.threads import one_blas_thread
from ..core.whitening import Prior
from ..data.memory import MemorySource
from ..data.source import Source
from ..errors import DataError, OptionError, option
from ..model.model import Method
from ..model.reduction import Diagnostics, Reduction
from ..model.schema import Schema
from ..names import METHODS
from .diagnostics import diagnose
from .regularization import fixed_prior
from .response import check_rows, response_distributions

#: Cross-validation looks for at most this many directions.
MOST_VALIDATED = 4


@dataclass(frozen=True)
class Reducer(ABC):
    """A method of finding directions. `SIR` describes the options."""

    #: As `--method` takes it, and as prose has it.
    name: ClassVar[str]
    title: ClassVar[str]
    #: What to add when no direction is found.
    blind_spot: ClassVar[str] = ""
    #: Whether a fit reads X only a few times, so that keeping a file's rows would not pay.
    few_passes: ClassVar[bool] = False
    #: Whether `fit` itself refuses too few rows and a constant y. Otherwise that is done for it.
    checks_rows: ClassVar[bool] = False

    n_components: int | str = "auto"
    _: KW_ONLY
    n_slices: int | str = "auto"
    regularization: str | None = "auto"
    penalty: Any = "auto"
    cv: Any = 5
    noise: Any = None
    independent: bool = False

    def __post_init__(self) -> None:
        options.count_or_auto("n_components", self.n_components, 1)
        options.count_or_auto("n_slices", self.n_slices, 2, MAX_SLICES)
        options.choice("independent", self.independent, (False, True))
        self.check_penalty()

    def check_penalty(self) -> None:
        fixed_prior(self.regularization, self.penalty)

    @abstractmethod
    def fit(self, source: Source) -> Reduction:
        """Find the directions. Read the rows with `source.reduce`, `source.sample` or `source.rows`."""

    def diagnose(self, reduction: Reduction, rows: Chunk | None) -> Diagnostics:
        """Return standard errors and checks. `rows` are a few of the training rows, if those were in memory."""
        return diagnose(reduction, rows)

    def pencil(self, reduction: Reduction, rows: Chunk) -> tuple[Pencil, Prior | None]:
        """Return Σ and Γ of a block, for a stream to pool. Γ = Σ Bᵀ Λ B Σ gives back the directions B."""
        z, shares = rows.X - reduction.mean, rows.weights / rows.weights.sum()
        covariance = (z.T * shares) @ z
        loadings = reduction.components @ covariance
        root = np.sqrt(np.abs(reduction.eigenvalues[: len(loadings), None])) * loadings
        kernel = Kernel(root, is_root=True)
        return Pencil(reduction.n_samples, reduction.mean, covariance, kernel, len(root), loadings[0]), None

    @property
    def wanted(self) -> int | None:
        """The dimension that was asked for."""
        return None if isinstance(self.n_components, str) else int(self.n_components)

    @property
    def asked_slices(self) -> int | None:
        return None if isinstance(self.n_slices, str) else int(self.n_slices)

    @property
    def splitter(self) -> Any:
        """The number of folds, a scikit-learn splitter, or pairs of positions."""
        if (hasattr(self.cv, "split") and not isinstance(self.cv, str)) or isinstance(self.cv, list | tuple):
            return self.cv
        return options.count("cv", 5 if self.cv is None else self.cv, 2, also="a splitter or ")

    def options(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self) if field.repr}

    def as_method(self, given: bool = True) -> Method:
        return Method(self.name, self.title, self.options(), self.blind_spot, given)

    def repeating(self, reduction: Reduction) -> Self:
        """Return a copy that repeats a fit's choices, and so cross-validates nothing."""
        chosen: dict[str, Any] = {"regularization": None, "penalty": "auto"} | reduction.chosen
        if chosen["regularization"] is not None and self.regularization == "auto":
            # "auto" with a penalty means standardised columns, which the prior's own name would not.
            chosen["regularization"] = "auto"
        # A splitter names rows of the data that it was given, and a refit has others.
        return replace(self, n_components=len(reduction.components), cv=5, **chosen)

    def refitted(self, reduction: Reduction, schema: Schema, rows: Chunk) -> Array:
        """Return `leading` from some of the rows, with a fit's choices. Directions that they cannot give are zero."""
        leading, refit = np.zeros_like(reduction.leading), self.repeating(reduction)
        # They are fewer than the whole, perhaps too few to go without regularisation.
        refit = replace(refit, regularization=refit.regularization or self.regularization)
        with suppress(DataError):
            found = refit.fit(MemorySource([rows._replace(group=None)], schema)).leading[: len(leading)]
            leading[: len(found)] = found
        return leading


def make_reducer(method: str, **given: Any) -> Reducer:
    """Return a method by its name, such as "student", with its estimator's options.

    The analyses take it in place of an estimator, and it needs no scikit-learn.

    Examples
    --------
    >>> make_reducer("save", n_components=2).title
    'SAVE'
    """
    options.choice("method", method, METHODS)
    kind = import_module(f"{__package__}.methods.{method.replace('-', '_')}").METHOD
    if foreign := set(given) - {field.name for field in fields(kind) if field.init}:
        raise OptionError(f"{option(min(foreign))} does not apply to {option('method', method)}.")
    return kind(**given)


@singledispatch
def reducer_of(estimator: object) -> Reducer:
    """Return an estimator's reducer. The estimators register their type."""
    if isinstance(estimator, Reducer):
        return estimator
    raise OptionError(f"The method must be SIR or one of its family, not {type(estimator).__name__}.")


def fit_with_diagnostics(reducer: Reducer, source: Source) -> Reduction:
    """Fit, and leave the diagnostics until they are read: on a small table they cost more than the fit."""
    if not reducer.checks_rows:
        check_rows(source)
        response_distributions(source)
    reduction, rows = reducer.fit(source), None
    if not np.isfinite(reduction.leading).all():
        raise DataError(f"{reducer.title} found no finite directions in these data.")
    reduction = replace(reduction, dependence=source.dependence, relative_weights=source.relative_weights)
    if source.resident and reduction.dimension and not source.schema.has_levels:
        rows = source.preview().each(np.array)
    return replace(reduction, diagnostics=Deferred(partial(_diagnosed, reducer, reduction, rows)))


def _diagnosed(reducer: Reducer, reduction: Reduction, rows: Chunk | None) -> Diagnostics:
    with one_blas_thread:
        return reducer.diagnose(reduction, rows)
