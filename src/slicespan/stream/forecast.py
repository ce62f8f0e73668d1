"""A stream's predictor: ridge fits from bounded sums, weighted by how each has been predicting new blocks."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, row_squares
from ..core.chunk import Chunk, add
from ..core.folds import distinct_rows, thinned, tiebreak_of
from ..model.links import OnIndices
from ..predict.ridge import Normal
from .errors import RecentErrors
from .features import Features
from .memories import KEPT, Memories
from .outputs import N_SCALES, Outputs, reach_of, tamed

# A larger block is learned from evenly spaced rows.
_MOST_ROWS, _TILE_ROWS = 20_000, 2000
# A fit's weight is its discounted squared error, as a multiple of the best's, to this power.
_POWER, _DISCOUNT, _DISCOUNT_AT_CHANGE = -4.0, 0.7, 0.3
_LEAST_INHERITED_WEIGHT = 1e-3


class Trial(NamedTuple):
    """A block, and how it was predicted. Its y is the outputs' columns."""

    rows: Chunk
    #: Its features of the columns.
    values: Array
    predicted: Array
    #: By row and response.
    sizes: Array
    #: By fit and response.
    losses: Array
    #: By response: above zero where the blend did far worse than usual.
    excess: Array
    #: Whether the best of the fits did too.
    defeats_all: bool
    #: The column that lies furthest from where the others put it, and by how many spreads.
    column: int
    shift: float


@dataclass(frozen=True)
class Forecaster:
    outputs: Outputs
    on_columns: Memories
    on_indices: Memories
    #: By fit and response: the discounted mean of the loss over the best fit's.
    regrets: Array
    errors: RecentErrors
    #: What a row's weight is divided by.
    unit_weight: float
    #: Whether only the fits on the indices count.
    bound: bool
    #: The sums of the latest block, if it was far off. They count only if the next one is too.
    aside: Normal | None = None
    #: The link of a state of format version 1. It is one more fit, until the others have overtaken it.
    inherited: OnIndices | None = None

    @classmethod
    def begun(
        cls, rows: Chunk, directions: Array, classifies: bool, bound: bool, inherited: OnIndices | None
    ) -> "Forecaster":
        rows = distinct_rows(thinned(rows, _MOST_ROWS))
        outputs = Outputs.of(rows.y, classifies)
        on_columns = Memories.empty(
            Features.of_columns(Chunk(rows.X, tamed(outputs.columns(rows.y)))), False, outputs.n_targets
        )
        on_indices = Memories.empty(Features.of_indices(rows, directions), True, outputs.n_targets)
        regrets = np.ones(
            (
                N_SCALES * (on_columns.n_fits + on_indices.n_fits) + (inherited is not None),
                len(outputs.centre),
            )
        )
        empty = cls(
            outputs,
            on_columns,
            on_indices,
            regrets,
            RecentErrors.none(len(outputs.centre)),
            float(rows.weights.mean()),
            bound,
            None,
            inherited,
        )
        return empty.restarted(empty.prepared(rows), 0.0)

    @property
    def weights(self) -> Array:
        weights = (self.regrets / self.regrets.min(axis=0)) ** _POWER
        if self.bound:
            n_fits = self.on_columns.n_fits + self.on_indices.n_fits
            weights[: N_SCALES * n_fits].reshape(N_SCALES, n_fits, -1)[:, : self.on_columns.n_fits] = 0
        return weights / weights.sum(axis=0)

    def each(self, X: Array, values: Array) -> Array:
        """Return every fit's prediction, of shape (rows, fits, outputs)."""
        parts = [
            self.on_columns.predictions(values),
            self.on_indices.predictions(self.on_indices.features(X)),
        ]
        parts = [self.outputs.from_targets(np.concatenate(parts, axis=1))]
        parts += [self.outputs.columns(self.inherited(X))[:, None]] if self.inherited else []
        return self.outputs.bounded(np.concatenate(parts, axis=1))

    def _blended(self, each: Array) -> Array:
        return np.einsum("ifk,fk->ik", each, np.broadcast_to(self.weights, each.shape[1:]))

    def predict(self, X: Array) -> Array:
        """Return a column for each response, or each class's probability."""
        tiles = np.array_split(X, max(len(X) // _TILE_ROWS, 1))
        blended = np.concatenate(
            [self._blended(self.each(tile, self.on_columns.features(tile))) for tile in tiles]
        )
        return self.outputs.in_units(blended)

    def ready_for(self, rows: Chunk) -> "Forecaster":
        """Make room for classes and columns that show for the first time. No prediction changes much."""
        on_columns = self.on_columns
        if (features := on_columns.features.woken(rows.X)) is not on_columns.features:
            on_columns = replace(on_columns, features=features)
        ready, classes = replace(self, on_columns=on_columns), self.outputs.classes
        if classes is None or not len(new := np.setdiff1d(rows.y, classes)):
            return ready

        def widened(moments: Array) -> Array:
            return np.concatenate([moments, np.zeros((*moments.shape[:-1], len(new)))], axis=-1)

        return replace(
            ready,
            outputs=self.outputs._replace(classes=np.append(classes, new)),
            on_columns=replace(on_columns, moments=widened(on_columns.moments)),
            on_indices=replace(self.on_indices, moments=widened(self.on_indices.moments)),
            aside=self.aside and self.aside._replace(moments=widened(self.aside.moments)),
        )

    def prepared(self, rows: Chunk) -> Chunk:
        some = thinned(rows, _MOST_ROWS)
        weights = some.weights * (rows.n_rows / some.n_rows / self.unit_weight)
        return Chunk(some.X, self.outputs.columns(some.y), weights)

    def tried(self, rows: Chunk) -> Trial:
        rows = self.prepared(rows)
        values = self.on_columns.features(rows.X)
        return self.scored(rows, values, self.each(rows.X, values))

    def scored(self, rows: Chunk, values: Array, each: Array) -> Trial:
        predicted, squares = self._blended(each), self.outputs.squares(each - rows.y[:, None])
        sizes = np.sqrt(self.outputs.squares(predicted - rows.y))
        losses = np.tensordot(rows.w, np.minimum(squares, reach_of(sizes) ** 2), 1) / rows.w.sum() + 1e-12
        column, shift = self.on_columns.most_moved(values[:: max(len(values) // 100, 1)])
        excess = self.errors.excess(sizes, shift)
        best = np.sqrt(squares[:, losses.argmin(axis=0), np.arange(losses.shape[1])])
        defeats_all = bool((excess > 0).any() and (self.errors.excess(best, shift) > 0).any())
        return Trial(rows, values, predicted, sizes, losses, excess, defeats_all, column, shift)

    def regretting(self, trial: Trial, discount: float) -> "Forecaster":
        regrets = discount * self.regrets + (1 - discount) * trial.losses / trial.losses.min(axis=0)
        rated = replace(self, regrets=regrets)
        if self.inherited and rated.weights[-1].max() < _LEAST_INHERITED_WEIGHT:
            return replace(rated, regrets=regrets[:-1], inherited=None)
        return rated

    def after(self, trial: Trial, directions: Array, odd: bool, lasting: bool, fading: float) -> "Forecaster":
        """Return the predictor once it has taken in a block that it has tried.

        An `odd` block is set aside, unless the change is known to be `lasting`.
        """
        rows, rated = (
            self._tamed(trial.rows, trial.predicted, trial.values),
            self.regretting(trial, _DISCOUNT),
        )
        sums = Normal.of(trial.values, targets := self.outputs.targets(rows.y), rows.w)
        if odd and not lasting:
            return replace(self, aside=sums)
        kept, on_indices = np.minimum(KEPT, fading), self.on_indices
        if reshaped := len(directions) != on_indices.features.n_linear - 1:
            on_indices = Memories.empty(Features.of_indices(rows, directions), True, self.outputs.n_targets)
        on_indices = replace(
            on_indices, features=on_indices.features.turned(rows.X[rows.w == trial.rows.w], directions)
        )
        if odd or reshaped:
            kept[-1] *= not odd
            nothing = Normal(np.zeros(1), np.zeros(1))
            changed = replace(
                rated,
                on_columns=self.on_columns.plus(self.aside or nothing, kept),
                on_indices=on_indices.plus(nothing, kept),
                aside=None,
            )
            return changed.restarted(rows, _DISCOUNT_AT_CHANGE)
        return replace(
            rated,
            outputs=self.outputs.spanning(rows.y),
            on_columns=self.on_columns.plus(sums, kept),
            on_indices=on_indices.plus(Normal.of(on_indices.features(rows.X), targets, rows.w), kept),
            errors=self.errors.plus(trial.predicted, trial.sizes, trial.shift),
            aside=None,
        )

    def _tamed(self, rows: Chunk, predicted: Array | float, values: Array) -> Chunk:
        """Bring in a wild y, and weigh a wild X down, since the longest memory would never forget either."""
        z = values[:, : self.on_columns.features.n_linear - 1]
        distances = np.sqrt(row_squares(z)) + 1
        weights = rows.w * np.minimum(reach_of(distances) / distances, 1) ** 4
        return Chunk(
            rows.X,
            rows.y if self.outputs.classes is not None else predicted + tamed(rows.y - predicted),
            weights,
        )

    def restarted(self, rows: Chunk, discount: float) -> "Forecaster":
        """Take in a block unlike any before it. Each half of it, predicted from the other, rates the fits anew."""
        values = self.on_columns.features(rows.X)
        rows = self._tamed(rows, 0.0, values) if not discount else rows
        indices, order = self.on_indices.features(rows.X), np.argsort(tiebreak_of(rows), kind="stable")
        halves, spanning = (order[::2], order[1::2]), replace(self, outputs=self.outputs.spanning(rows.y))
        sums = [
            tuple(
                Normal.of(own[half], self.outputs.targets(rows.y[half]), rows.w[half])
                for own in (values, indices)
            )
            for half in halves
        ]

        def taking(both: tuple[Normal, ...]) -> Forecaster:
            return replace(
                spanning, on_columns=self.on_columns.plus(both[0]), on_indices=self.on_indices.plus(both[1])
            )

        each = np.concatenate(
            [taking(own).each(rows.X[half], values[half]) for own, half in zip(sums, halves[::-1])]
        )
        score = partial(Forecaster.scored, rows=rows.take(np.concatenate(halves[::-1])), values=values)
        rated = taking(add(*sums)).regretting(score(spanning, each=each), discount)
        trial = score(rated, each=each[:, : len(rated.regrets)])
        # If even these errors are unusual, they are the new usual.
        errors = RecentErrors.none(len(trial.excess)) if (trial.excess > 0).any() else self.errors
        return replace(
            rated,
            errors=errors if len(errors.ages) else errors.plus(trial.predicted, trial.sizes, trial.shift),
        )
