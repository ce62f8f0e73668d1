"""The fitted model: what is saved, shown and applied."""

from dataclasses import dataclass, field
from functools import cached_property, singledispatch
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from ..core.arrays import Array
from ..core.chunk import Chunk
from ..errors import DataError, OptionError
from ..tables import plural
from .design import Design
from .predictor import Predictor
from .provenance import Provenance
from .reduction import Reduction
from .running import Running

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

    from ..stream.state import StreamState

#: What the library's functions take as a fitted model: a `Model`, a fitted estimator, or a `Pipeline` of them.
Fitted: TypeAlias = "Model | BaseEstimator"


class Method(NamedTuple):
    """A reducer and its options, as plain values."""

    #: As `--method` takes it.
    name: str
    title: str
    options: dict[str, Any]
    #: What to add when it finds no direction.
    blind_spot: str = ""
    #: False where an estimator that takes a reducer was left to use its default.
    given: bool = True


class Unsolved(NamedTuple):
    """The sums of a one-pass fit whose rows do not allow directions yet, and why."""

    running: Running
    cause: str


class Step(NamedTuple):
    name: str
    #: None for "passthrough".
    model: "Model | None"


@dataclass(frozen=True)
class Model:
    """A fitted model, as plain values that need no scikit-learn.

    `fit_model`, `load_model` and `update_stream` return one, and a fitted estimator keeps its own as `model_`.
    Every function that takes a fitted estimator takes a `Model` too.

    Attributes
    ----------
    design
        How a table's columns become X and y.
    method
        The reducer's name and options.
    reduction
        The directions and their evidence. None while a stream or a one-pass fit has too few rows.
    predictor
        None where only directions were asked for.
    stream
        The state of a stream.
    provenance
        The rows that were read and left out, and why the method was chosen.
    """

    design: Design
    #: None for preprocessing alone.
    method: Method | None = None
    reduction: Reduction | None = None
    predictor: Predictor | None = None
    stream: "StreamState | None" = None
    unsolved: Unsolved | None = None
    provenance: Provenance = field(default_factory=Provenance)
    #: In a pipeline: the steps before this one, and this one's name.
    earlier: tuple[Step, ...] = ()
    step_name: str | None = None

    def __repr__(self) -> str:
        found = "no directions" if self.reduction is None else plural(self.reduction.dimension, "direction")
        return f"<Model: {self.method.title if self.method else 'preprocessing'}, {found}>"

    @property
    def first_design(self) -> Design:
        """The design that new data must fit: in a pipeline, that of the first step."""
        return next((step.model.design for step in self.earlier if step.model), self.design)

    @property
    def n_samples(self) -> float:
        """The total weight of the rows behind the directions or, for a stream, the rows of all its blocks."""
        return self.stream.n_samples if self.stream else self.require_reduction().n_samples

    def encode(self, X: Any) -> Array:
        """Return rows of the inputs as the reduction and the predictor see them."""
        for _, step in self.earlier:
            X = X if step is None else step.transform(X)
        return self.design.encode(X)

    def encode_rows(self, rows: Chunk) -> Chunk:
        return self.design.with_known_labels(rows)._replace(X=self.encode(rows.X))

    def transform(self, X: Any) -> Array:
        return self.encode(X) if self.method is None else self.require_reduction().indices(self.encode(X))

    def excess(self, inputs: Array, predicted: Array | None = None) -> Array:
        """Return how far each row of the inputs lies outside the training rows: above zero is outside."""
        X, predictor, design = self.encode(inputs), self.require_predictor(), self.first_design
        excess = predictor.excess(X, predictor.predict(X) if predicted is None else predicted)
        return np.where(design.unlike_the_fit(inputs), 1.0, excess) if design.changes_columns else excess

    def require_reduction(self) -> Reduction:
        if self.reduction is not None:
            return self.reduction
        cause = self.unsolved.cause if self.unsolved else ""
        cause = f"{self.stream.n_waiting} rows wait for more." if self.stream else cause
        raise DataError(f"This model has no directions{' yet' * bool(cause)}. {cause}".strip())

    @cached_property
    def _stream_predictor(self) -> Predictor:
        assert self.stream is not None
        return self.stream.predictor(self.require_reduction(), self.design)

    def require_predictor(self) -> Predictor:
        self.require_reduction()
        if self.stream is not None:
            return self._stream_predictor
        if self.predictor is None:
            raise DataError(
                "This model has no link, so it cannot predict. Fit it with a link, and with no covariate."
            )
        return self.predictor


@singledispatch
def model_of(fitted: object) -> Model:
    """Return the `Model` of a fitted estimator or pipeline. The estimators register their types."""
    if isinstance(fitted, Model):
        return fitted
    raise OptionError(f"This needs a fitted model of slicespan's, not {type(fitted).__name__}.")
