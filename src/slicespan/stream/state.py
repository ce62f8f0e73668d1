"""What a stream remembers between blocks."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .. import options
from ..core.arrays import Array
from ..core.subspaces import orthonormal
from ..errors import DataError, option
from ..model.design import Design
from ..model.links import OnIndices
from ..model.predictor import MAX_CLASSES, Predictor, PredictorOptions, Response
from ..model.reduction import Reduction
from ..names import COMBINATIONS
from ..tables import plural
from .averaging import similarities, stacked
from .combiners import ByBases, ByRegimes
from .extent import Extent
from .forecast import Forecaster
from .history import History
from .ledger import Ledger
from .predictor import as_predictor
from .regimes import Rules


@dataclass(frozen=True)
class StreamOptions:
    """`StreamSIR` describes these."""

    combine: str = "regimes"
    half_life: float | None = None
    level: float = 1e-4
    min_proximity: float = 0.98
    max_regimes: int = 10
    min_block_size: int | str = "auto"
    link: str | None = "auto"

    def __post_init__(self) -> None:
        options.choice("combine", self.combine, COMBINATIONS)
        if self.half_life is not None:
            options.number("half_life", self.half_life, 0.1)
        options.number("level", self.level, 0, 1)
        options.number("min_proximity", self.min_proximity, 0, 1)
        options.count("max_regimes", self.max_regimes, 1)
        options.count_or_auto("min_block_size", self.min_block_size, 4)
        options.choice("link", self.link, ("auto", None))

    @property
    def rules(self) -> Rules:
        fading = 0.5 ** (1 / self.half_life) if self.half_life else 1.0
        return Rules(self.level, self.min_proximity, self.max_regimes, fading)


class Waiting(NamedTuple):
    """Rows that are too few for a block, and their weight as one."""

    X: Array
    y: Array
    weights: Array
    block_weight: float


@dataclass
class Intake:
    """What `update_stream` has read."""

    #: Digests of whole files.
    files: list[str] = field(default_factory=list)
    ledger: Ledger = field(default_factory=Ledger)
    #: By file: its incomplete rows, and its missing cells by column.
    left_out: dict[str, tuple[int, dict[str, int]]] = field(default_factory=dict)


@dataclass
class StreamState:
    options: StreamOptions
    combiner: ByRegimes | ByBases
    history: History = field(default_factory=History)
    #: The reducer's options that the first block with signal fixed.
    held: dict[str, Any] = field(default_factory=dict)
    waiting: Waiting | None = None
    intake: Intake = field(default_factory=Intake)
    extent: Extent | None = None
    forecaster: Forecaster | None = None
    #: The link of a state of format version 1, until the forecaster begins and takes it over.
    inherited: OnIndices | None = None

    @property
    def n_waiting(self) -> int:
        return len(self.waiting.y) if self.waiting else 0

    @property
    def n_samples(self) -> int:
        return sum(self.history.table["n_rows"])

    def block_weights(self) -> Array:
        weights = self.combiner.weights(self.history, self.options.rules)
        return weights / weights.sum()

    def similarity(self, positions: Any) -> Array:
        own, metric = self.combiner.inner(stacked([self.history.bases[position] for position in positions]))
        bases = stacked([orthonormal(basis, metric) for basis in own])
        return similarities(bases, bases, metric) if bases.size else np.zeros((len(bases), len(bases)))

    def predictor(self, reduction: Reduction, design: Design) -> Predictor:
        if self.forecaster is not None:
            return as_predictor(self.forecaster, reduction, design)
        if self.inherited is not None:
            return Predictor(
                PredictorOptions(), reduction.mean, [Response(self.inherited, reduction.components)]
            )
        if self.options.link is None:
            raise DataError(
                f"This stream has {option('link', None)}: it keeps directions only, and cannot predict."
            )
        raise DataError(
            f"This stream cannot predict before its next block, nor more than {MAX_CLASSES} classes."
        )

    def facts(self) -> dict[str, str]:
        verdicts = self.history.table["verdict"]
        counts = ", ".join(f"{verdicts.count(word):,} {word}" for word in dict.fromkeys(verdicts))
        waiting = f"; {plural(self.n_waiting, 'row')} waiting for more" * bool(self.n_waiting)
        n_counted = int(np.count_nonzero(self.block_weights()))
        recent = [own for own in self.history.table["rmse"][-10:] if own == own]
        outputs = self.forecaster and self.forecaster.outputs
        scope = " of the first response" if outputs and len(outputs.centre) > 1 else ""
        scope = " of the classes' probabilities" if outputs and outputs.classes is not None else scope
        error = (
            f"RMSE{scope} {np.median(recent or [0]):.4g} on new blocks (the median of the last {len(recent)})"
        )
        return {
            "Blocks": f"{len(verdicts):,} ({counts}){waiting}",
            "Estimate": f"{self.options.combine}, from {plural(n_counted, 'block')}",
        } | ({"Prediction": error} if recent else {})

    def figures(self) -> dict[str, Any]:
        return {
            "n_samples": self.n_samples,
            "n_blocks": len(self.history),
            "n_waiting": self.n_waiting,
            "regime_labels": self.history.table["regime"],
        }
