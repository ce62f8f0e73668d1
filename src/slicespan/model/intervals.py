"""Conformal prediction intervals whose width follows a key, such as the foreseen size of the error."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Array, sum_by, weighted_quantile
from ..core.slicing import equal_cells
from ..errors import DataError

_ROWS_PER_BIN, _MOST_HALVINGS = 150, 4
# Scores are kept at these tail shares, and not one for each row.
_TAILS = np.unique(np.round(np.concatenate([np.linspace(0.01, 0.99, 99), np.geomspace(1e-4, 0.01, 21)]), 6))


@dataclass
class Calibration:
    """Held-out errors, each divided by the usual error at its key."""

    keys: Array
    usual_errors: Array
    #: The score that a new row exceeds with at most each probability in `tails`.
    tails: Array
    scores: Array
    logarithmic: bool = False

    @classmethod
    def of(
        cls, keys: Array, errors: Array, weights: Array, design_effect: float = 1.0, logarithmic: bool = False
    ) -> "Calibration":
        n, n_effective = len(keys), max(len(keys) / design_effect, min(len(keys), 5))
        bins = equal_cells(
            keys[:, None], weights, int(np.clip(np.log2(n_effective / _ROWS_PER_BIN), 0, _MOST_HALVINGS))
        )
        size = int(bins.max()) + 1
        centres = sum_by(bins, size, weights=weights * keys) / sum_by(bins, size, weights=weights)
        usual = np.array(
            [weighted_quantile(errors[bins == k], 0.85, weights[bins == k]) for k in range(size)]
        )
        usual = np.maximum(usual, 1e-3 * errors.mean() + 1e-300)
        usual = np.maximum.accumulate(usual) if logarithmic else usual
        tails = _TAILS[np.ceil((1 - _TAILS) * (n + 1) - 1e-9) <= n]
        # The conformal level is (1 − α)(n + 1)/n, where n counts independent rows.
        levels = np.minimum(np.ceil((1 - tails) * (1 + 1 / n_effective) * n - 1e-9) / n, 1)
        draft = cls(centres, usual, tails, tails, logarithmic)
        return replace(draft, scores=weighted_quantile(errors / draft.usual(keys), levels - 1e-12, weights))

    def usual(self, keys: Array) -> Array:
        usual = np.interp(keys, self.keys, self.usual_errors)
        # A key that is a log size goes on telling beyond the outer bins' centres.
        return (
            usual * np.exp(np.clip(keys - np.clip(keys, *self.keys[[0, -1]]), -1, 2))
            if self.logarithmic
            else usual
        )

    def allows(self, level: float) -> bool:
        return bool(self.tails[0] <= 1 - level + 1e-9)

    def half_widths(self, keys: Array, level: float) -> Array:
        position = np.searchsorted(self.tails, 1 - level + 1e-9) - 1
        if not self.allows(level):
            raise DataError(
                f"The model had too few rows to calibrate a {100 * level:g}% interval: the highest level is "
                f"{100 * (1 - self.tails[0]):g}%."
            )
        return self.scores[position] * self.usual(keys)
