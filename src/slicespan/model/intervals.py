"""Conformal prediction intervals whose width follows the prediction."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array, sum_by, weighted_quantile
from ..core.slicing import equal_cells
from ..errors import DataError

_ROWS_PER_BIN, _MOST_HALVINGS = 100, 4
# Scores are kept at these tail shares, and not one for each row.
_TAILS = np.unique(np.round(np.concatenate([np.linspace(0.01, 0.99, 99), np.geomspace(1e-4, 0.01, 21)]), 6))


@dataclass
class Calibration:
    """Held-out errors, each divided by the usual error at its prediction."""

    predictions: Array
    usual_errors: Array
    #: The score that a new row exceeds with at most each probability in `tails`.
    tails: Array
    scores: Array

    @classmethod
    def of(cls, predicted: Array, observed: Array, weights: Array) -> "Calibration":
        errors, n = np.abs(observed - predicted), len(predicted)
        bins = equal_cells(
            predicted[:, None], weights, int(np.clip(np.log2(n / _ROWS_PER_BIN), 0, _MOST_HALVINGS))
        )
        size = int(bins.max()) + 1
        centres = sum_by(bins, size, weights=weights * predicted) / sum_by(bins, size, weights=weights)
        usual = np.array(
            [weighted_quantile(errors[bins == k], 0.85, weights[bins == k]) for k in range(size)]
        )
        usual = np.maximum(usual, 1e-3 * errors.mean() + 1e-300)
        scores = errors / np.interp(predicted, centres, usual)
        levels = np.ceil((1 - _TAILS) * (n + 1) - 1e-9) / n
        possible = levels <= 1
        return cls(
            centres, usual, _TAILS[possible], weighted_quantile(scores, levels[possible] - 1e-12, weights)
        )

    def allows(self, level: float) -> bool:
        return bool(self.tails[0] <= 1 - level + 1e-9)

    def bounds(self, predicted: Array, level: float) -> Array:
        position = np.searchsorted(self.tails, 1 - level + 1e-9) - 1
        if not self.allows(level):
            raise DataError(
                f"The model had too few rows to calibrate a {100 * level:g}% interval: the highest level is "
                f"{100 * (1 - self.tails[0]):g}%."
            )
        half_widths = self.scores[position] * np.interp(predicted, self.predictions, self.usual_errors)
        return np.column_stack([predicted - half_widths, predicted + half_widths])
