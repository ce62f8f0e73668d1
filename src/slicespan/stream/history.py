"""What a stream keeps of every block: a row of evidence, and the block's own directions."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core.arrays import Array
from .regimes import Verdict

COLUMNS = (
    "block",
    "n_rows",
    "weight",
    "eigenvalue",
    "verdict",
    "regime",
    "moved",
    "out_of_range",
    "proximity",
    "statistic",
    "p_value",
    "rmse",
    "bias",
    "cause",
    "source",
)


@dataclass
class History:
    table: dict[str, list[Any]] = field(default_factory=lambda: {name: [] for name in COLUMNS})
    #: A block that is too flat to fit has a row of zeros here, and eigenvalue 0.
    bases: list[Array] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.bases)

    def add(self, verdict: Verdict, basis: Array, **row: Any) -> None:
        """`row` holds the columns that the verdict does not."""
        for number in verdict.adopted:
            self.table["regime"][number] = verdict.label
        row |= {"block": len(self) + 1, "verdict": verdict.word, "regime": verdict.label}
        row |= zip(("proximity", "statistic", "p_value"), map(float, verdict.evidence or [np.nan] * 3))
        for name in COLUMNS:
            self.table[name].append(row[name])
        self.bases.append(basis)

    def faded_weights(self, label: int, fading: float) -> Array:
        """Return w for the blocks of one regime, faded by how many of them came later, and 0 for the others."""
        members = (np.array(self.table["regime"]) == label) & (np.array(self.table["eigenvalue"]) != 0)
        later = np.cumsum(members[::-1])[::-1] - members
        return np.array(self.table["weight"]) * members * fading**later
