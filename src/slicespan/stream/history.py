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
)


@dataclass
class History:
    table: dict[str, list[Any]] = field(default_factory=lambda: {name: [] for name in COLUMNS})
    #: A block that is too flat to fit has a row of zeros here, and eigenvalue 0.
    bases: list[Array] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.bases)

    def add(
        self,
        n_rows: int,
        weight: float,
        eigenvalue: float,
        verdict: Verdict,
        basis: Array,
        moved: list[str],
        far: list[str],
    ) -> None:
        for number in verdict.adopted:
            self.table["regime"][number] = verdict.label
        row = [len(self) + 1, n_rows, weight, float(eigenvalue), verdict.word, verdict.label, moved, far]
        for name, value in zip(COLUMNS, [*row, *map(float, verdict.evidence or [np.nan] * 3)]):
            self.table[name].append(value)
        self.bases.append(basis)

    def faded_weights(self, label: int, fading: float) -> Array:
        """Return w for the blocks of one regime, faded by how many of them came later, and 0 for the others."""
        members = (np.array(self.table["regime"]) == label) & (np.array(self.table["eigenvalue"]) != 0)
        later = np.cumsum(members[::-1])[::-1] - members
        return np.array(self.table["weight"]) * members * fading**later
