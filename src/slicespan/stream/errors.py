"""A stream's recent errors: what is usual, what is far worse, and the intervals that they allow."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array
from ..model.intervals import Calibration
from .outputs import Outputs

_BLOCKS_JUDGED, _BLOCKS_CALIBRATING, _FADING = 20, 16, 0.85
_ROWS_KEPT, _ROWS_PER_KEY = 160, 20
# A block is far worse if its error exceeds the usual by this many of the stream's own steps, within these ratios, and
# then by this many standard errors.
_STEPS, _LEAST_RATIO, _MOST_RATIO, _STANDARD_ERRORS = 3.0, 1.3, 2.3, 2.5
# A smaller rise counts if a column has shifted by this many spreads, and by this many times what is usual.
_RATIO_WITH_CAUSE, _FAR_SHIFT, _USUAL_SHIFTS = 1.1, 5.0, 2.5
# Errors under this share of y's spread are all alike.
_NEGLIGIBLE = 0.005


def typical_error(sizes: Array) -> tuple[Array, Array]:
    """Return the log of each response's mean absolute error, less its worst tenth's excess, and its standard error."""
    position = int(0.9 * len(sizes))
    sizes = np.minimum(sizes, np.partition(sizes, position, axis=0)[position]) + _NEGLIGIBLE
    mean = sizes.mean(axis=0)
    return np.log(mean), 1.3 * sizes.std(axis=0) / mean / np.sqrt(len(sizes))


@dataclass(frozen=True)
class RecentErrors:
    """The latest blocks that were taken in, the newest last. Sizes are in spreads of y."""

    #: By block and response.
    typical: Array
    #: A few rows of each block, by response: the prediction, as the mean of several like it, and the rounded error.
    keys: Array
    sizes: Array
    #: How many blocks ago each came.
    ages: Array
    #: By block: how far the column that moved most had shifted.
    shifts: Array

    @classmethod
    def none(cls, n_responses: int) -> "RecentErrors":
        nothing = np.empty((0, n_responses))
        return cls(nothing, nothing, nothing, np.empty(0), np.empty(0))

    @property
    def usual(self) -> Array:
        return np.sort(self.typical, axis=0)[len(self.typical) // 2]

    @property
    def _step(self) -> Array:
        """The standard deviation of `typical`, from its mean deviation."""
        return 1.25 * np.abs(self.typical - self.usual).mean(axis=0)

    def excess(self, sizes: Array, shift: float) -> Array:
        """Return for each response how far a block's errors lie past what is usual: above zero is far worse."""
        if not len(self.typical):
            return np.full(sizes.shape[1], -np.inf)
        own, standard_error = typical_error(sizes)
        step = self._step + 0.6 / len(self.typical) ** 1.5
        allowed = np.clip(_STEPS * step, np.log(_LEAST_RATIO), np.log(_MOST_RATIO))
        if len(self.shifts) > 1 and shift > max(
            _FAR_SHIFT, _USUAL_SHIFTS * np.sort(self.shifts)[int(0.75 * len(self.shifts))]
        ):
            allowed = np.log(_RATIO_WITH_CAUSE)
        # The first block's errors come from its own halves, which are more alike than two blocks are.
        return (
            own
            - self.usual
            - allowed * (2 if len(self.typical) == 1 else 1)
            - _STANDARD_ERRORS * standard_error
        )

    def plus(self, predicted: Array, sizes: Array, shift: float) -> "RecentErrors":
        rows = np.linspace(0, len(sizes) - 1, min(len(sizes), _ROWS_KEPT)).astype(int)
        predicted = predicted[:, : sizes.shape[1]]
        order = predicted[rows].argsort(axis=0, kind="stable")
        keys, own = (np.take_along_axis(values[rows], order, 0) for values in (predicted, sizes))
        starts = np.linspace(0, len(rows), max(len(rows) // _ROWS_PER_KEY, 1) + 1).astype(int)
        counts = np.diff(starts)
        keys = np.repeat(np.add.reduceat(keys, starts[:-1]) / counts[:, None], counts, axis=0)
        recent = self.ages < _BLOCKS_CALIBRATING - 1
        return RecentErrors(
            np.vstack([self.typical[1 - _BLOCKS_JUDGED :], typical_error(sizes)[0]]),
            np.vstack([self.keys[recent], keys]),
            np.vstack([self.sizes[recent], np.exp(np.round(np.log(own + 1e-12) * 50) / 50)]),
            np.append(self.ages[recent] + 1, np.zeros(len(rows))),
            np.append(self.shifts[1 - _BLOCKS_JUDGED :], shift),
        )

    def calibration(self, response: int, outputs: Outputs) -> Calibration:
        # Where blocks differ, a few of them understate how bad the next can be.
        sizes = self.sizes * np.exp(0.5 * self._step)
        keys, low, high = (outputs.in_units(self.keys + sign * sizes)[:, response] for sign in (0, -1, 1))
        return Calibration.of(keys, np.maximum(high - keys, keys - low), _FADING**self.ages)
