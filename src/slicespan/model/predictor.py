"""A predictor as it is applied: for each response a function of X and its intervals, and a flag for unusual rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array
from .intervals import Calibration
from .region import Limits, TrainingRegion
from .surface import Surface

Label = str | float | bool
MAX_CLASSES = 100


class PredictorOptions(NamedTuple):
    link: Any = "auto"
    refine: bool | str = "auto"
    #: "auto" averages over treatments of spectra. Anything else is done by the design.
    preprocess: Any = "auto"

    @classmethod
    def of(
        cls, link: Any = "auto", refine: bool | str = "auto", preprocess: Any = "auto"
    ) -> "PredictorOptions":
        words = [preprocess] if isinstance(preprocess, str) else list(map(str, preprocess or ()))
        return cls(link, refine, ",".join(words).lower() or None)


class Accuracy(NamedTuple):
    """RMSE and R² or, for classes, the log loss and the share that is right."""

    error: float
    score: float


class HeldOut(NamedTuple):
    """Each candidate's held-out error and weight, and the figures of their blend."""

    candidates: list[str]
    errors: list[float]
    weights: list[float]
    accuracy: Accuracy
    #: How many directions the prediction rests on, and whether they have left the reducer's.
    dimension: int
    refined: bool
    #: From the reducer's first 1, 2, … directions alone.
    by_dimension: dict[int, Accuracy]
    #: In bins of several rows: the mean prediction, the mean of what was observed, the RMSE, and the rows.
    curve: Array | None = None
    #: For classes: the rows by observed class (down) and predicted class.
    confusion: Array | None = None
    #: Observed and predicted y. They are never saved.
    pairs: Array | None = None


class Suspect(NamedTuple):
    """A training row whose y is far from its held-out prediction."""

    #: As messages count rows: from 1 in files, and from 0 in arrays.
    row: int
    #: Its error, in usual errors.
    size: float
    left_out: bool


@dataclass(frozen=True)
class Response:
    #: From rows of X to a number each or, for classes, to probabilities.
    function: Callable[[Array], Array]
    #: What it varies along, as rows.
    directions: Array
    #: The least that y can be: 0 if it was never negative, and otherwise −∞.
    floor: float = -np.inf
    classes: tuple[Label, ...] = ()
    calibration: Calibration | None = None
    #: The log size of the error, from `spread_inputs`. Without it the calibration goes by the prediction.
    spread: Surface | None = None
    limits: Limits | None = None
    held_out: HeldOut | None = None
    suspects: list[Suspect] = field(default_factory=list)

    def predict(self, X: Array) -> Array:
        return np.maximum(self.function(X), self.floor)


#: The spread of the error is modelled on this many of the indices, and on the columns if there are no more than this.
SPREAD_INDICES, SPREAD_COLUMNS = 4, 100


def spread_inputs(predicted: Array, distances: Array, indices: Array, X: Array) -> Array:
    own = [predicted, np.log1p(distances), indices[:, :SPREAD_INDICES]]
    return np.column_stack([*own, X] if X.shape[1] <= SPREAD_COLUMNS else own)


@dataclass(frozen=True)
class Predictor:
    """Its methods take rows on the host, and give a column for each response."""

    options: PredictorOptions
    centre: Array
    responses: list[Response]
    region: TrainingRegion | None = None
    #: Of the columns. Heavy tails in one would otherwise hide an impossible value in another.
    ranges: Limits | None = None

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.responses[0].classes

    def predict(self, X: Array) -> Array:
        """For classes, the columns are their probabilities."""
        return np.column_stack([response.predict(X) for response in self.responses])

    def bounds(self, level: float, X: Array, predicted: Array) -> Array:
        """Return an array of shape (n, responses, 2)."""
        bounds = []
        for response, own in zip(self.responses, predicted.T):
            assert response.calibration is not None
            key = own
            if response.spread is not None and self.region is not None:
                indices = (X - self.centre) @ response.directions.T
                key = response.spread(spread_inputs(own, self.region.distances(X), indices, X))[:, 0]
            half_widths = response.calibration.half_widths(key, level)
            bounds.append(np.column_stack([np.maximum(own - half_widths, response.floor), own + half_widths]))
        return np.stack(bounds, axis=1)

    def excess(self, X: Array, predicted: Array) -> Array:
        """Return how far each row lies past the training rows, overall or along an index or a prediction."""
        excess = np.zeros(len(X)) if self.region is None else self.region.distances(X) / self.region.limit - 1
        if self.ranges is not None:
            excess[((self.ranges.low > X) | (self.ranges.high < X)).any(axis=1)] = 1.0
        for response, own in zip(self.responses, predicted.T):
            if response.limits is not None:
                indices = (X - self.centre) @ response.directions.T
                excess = np.maximum(
                    excess,
                    response.limits.excess(indices if self.classes else np.column_stack([indices, own])),
                )
        return excess
