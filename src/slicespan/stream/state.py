"""What a stream remembers between blocks."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .. import options
from ..core.arrays import Array
from ..core.chunk import Chunk
from ..core.subspaces import orthonormal
from ..errors import DataError
from ..model.links import OnIndices
from ..model.predictor import Predictor, PredictorOptions, Response
from ..model.reduction import Reduction
from ..model.schema import Schema
from ..model.version1_spline import fit_spline
from ..names import COMBINATIONS
from .averaging import similarities, stacked
from .combiners import ByBases, ByRegimes
from .history import History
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

    def __post_init__(self) -> None:
        options.choice("combine", self.combine, COMBINATIONS)
        if self.half_life is not None:
            options.number("half_life", self.half_life, 0.1)
        options.number("level", self.level, 0, 1)
        options.number("min_proximity", self.min_proximity, 0, 1)
        options.count("max_regimes", self.max_regimes, 1)
        options.count_or_auto("min_block_size", self.min_block_size, 4)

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

    #: Digests of whole files, and the ledger's table of runs of rows.
    files: list[str] = field(default_factory=list)
    runs: list[Array] = field(default_factory=list)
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
        metric = self.combiner.metric
        bases = stacked([orthonormal(self.history.bases[position], metric) for position in positions])
        return similarities(bases, bases, metric) if bases.size else np.zeros((len(bases), len(bases)))

    def predictor(self, reduction: Reduction) -> Predictor:
        if (prototypes := self.combiner.prototypes) is None:
            raise DataError("A stream predicts only one numeric response.")
        link = fit_spline(reduction.indices(prototypes.X), prototypes.y, prototypes.weights)
        return Predictor(
            PredictorOptions(),
            reduction.mean,
            [Response(OnIndices(reduction.mean, reduction.components, link), reduction.components)],
        )

    def out_of_range(self, reduction: Reduction | None, schema: Schema, rows: Chunk) -> list[str]:
        if reduction is None or (known := self.combiner.prototypes) is None:
            return []
        far = np.flatnonzero(known.far_from(rows.X, rows.y, reduction.scale))
        return ["the response" if k == schema.n_features else schema.name(k) for k in far[-5:].tolist()]

    def facts(self) -> dict[str, str]:
        verdicts = self.history.table["verdict"]
        counts = ", ".join(f"{verdicts.count(word):,} {word}" for word in dict.fromkeys(verdicts))
        waiting = f"; {self.n_waiting} rows wait for more" * bool(self.n_waiting)
        return {
            "Blocks": f"{len(verdicts):,} ({counts}){waiting}",
            "Estimate": f"{self.options.combine}, from {np.count_nonzero(self.block_weights()):,} blocks",
        }

    def figures(self) -> dict[str, Any]:
        return {
            "n_samples": self.n_samples,
            "n_blocks": len(self.history),
            "n_waiting": self.n_waiting,
            "regime_labels": self.history.table["regime"],
        }
