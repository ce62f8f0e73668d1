"""Find the directions, and how many there are, on a sample."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ...core.arrays import Array
from ...core.metric import Search, learn_metric, metric_root
from ..targets import Targets
from .network import Network
from .objective import Objective
from .scoring import Fit, Stopping, improved
from .setting import Setting

MOST_DIRECTIONS = 6
# The broad search sees trends, symmetry and changes of spread. The narrow one, on y's rank alone, sees oscillation.
_BROAD, _NARROW = Search(0.8, 0.1, 6, 500), Search(0.1, 0.1, 15, 1000, settled=0.9)
_COSINES, _METRIC_ROWS_PER_AXIS = 4, 25
# Steps after which the worse starts are dropped, and after which a fit ends.
_TRIAL_STEPS, _MOST_STEPS = 5, 40
_TOLERANCE = 2e-4
# A direction with less than this share of the importance is tried for leaving out.
_SLIGHT = 0.05
# Below this information a row, which is an R² of 0.5, the narrow search is made too.
_STRONG = 0.35


class DimensionRule(NamedTuple):
    """What a direction must gain in log-likelihood. The constants keep noise at d = 0 from 30 × 3 to 2,000 × 60."""

    #: This share of what it adds to the complexity. Laplace's approximation overstates that a little.
    complexity: float = 0.85
    #: On top of that, for the first direction.
    first: float = 7.0
    #: With enough rows any flaw of the link would earn a further direction. So one must also gain this for each row,
    #: and this share of all that has been gained.
    per_row: float = 0.004
    per_gain: float = 0.01


RULE = DimensionRule()


class Found(NamedTuple):
    fit: Fit
    objective: Objective
    #: Where the steps began.
    start: str

    @property
    def dimension(self) -> int:
        return len(self.fit.network.directions)

    @property
    def criterion(self) -> float:
        """The loss with its penalties: lower is better."""
        d, per_row = (
            self.dimension,
            RULE.per_row * self.objective.total_weight - RULE.per_gain * min(self.fit.loss, 0),
        )
        return (
            self.fit.loss
            + RULE.complexity * self.fit.complexity
            + RULE.first * (d > 0)
            + per_row * max(d - 1, 0)
        )

    @property
    def information(self) -> float:
        """What the indices say of y for each row, less Akaike's allowance for the parameters."""
        return max(-(self.fit.loss + self.fit.dof) / self.objective.total_weight, 0.0)

    @property
    def explained(self) -> float:
        """1 − e^−2I, for the information I. For a normal y with a constant variance that is R²."""
        return float(-np.expm1(-2 * self.information))


@dataclass
class Searcher:
    setting: Setting

    @property
    def _objective(self) -> Objective:
        return self.setting.objectives[0]

    @property
    def rank(self) -> int:
        return self.setting.rows.X.shape[1]

    @cached_property
    def _targets(self) -> Array:
        """Class indicators, or cosines of each response's rank, the higher ones at less weight."""
        rows = self.setting.sample
        scores = Targets(rows, self.setting.labels, spread=False)(rows.y)
        if self.setting.labels:
            return scores
        return np.hstack([np.cos(np.pi * k * ndtr(scores)) / np.sqrt(k) for k in range(1, _COSINES + 1)])

    @cached_property
    def _sliced(self) -> Array:
        return self.setting.whitened(self.setting.sliced.leading)

    @cached_property
    def _broad(self) -> Array:
        strengths = np.abs(self.setting.sliced.eigenvalues[: len(self._sliced)])
        start = np.eye(self.rank) / self.rank + (self._sliced.T * strengths) @ self._sliced
        return self._learned(self._targets, start, _BROAD)

    @cached_property
    def _narrow(self) -> Array:
        first = (
            self._targets if self.setting.labels else self._targets[:, : self._targets.shape[1] // _COSINES]
        )
        return self._learned(first, np.eye(self.rank), _NARROW)

    def _learned(self, targets: Array, start: Array, search: Search) -> Array:
        search = search._replace(n_rows=max(search.n_rows, min(_METRIC_ROWS_PER_AXIS * self.rank, 1500)))
        return metric_root(learn_metric(self.setting.rows._replace(y=targets), start, search)).T

    def _signed(self, directions: Array) -> Array:
        """Make them orthonormal, with signs that the data decide, so that the start depends on no coordinates."""
        directions, rows = np.linalg.qr(directions.T)[0].T, self.setting.rows
        indices = np.tanh(directions @ rows.X.T)
        odd = (indices * (self._targets[:, 0] + self._targets[:, -1] + 0.1 * indices**2)) @ rows.w
        return directions * np.where(odd < 0, -1, 1)[:, None]

    def _begun(
        self, directions: Array, start: str, turn: bool = True, objective: Objective | None = None
    ) -> Found:
        objective = objective or self._objective
        # More rows need a finer link, or its flaws would come to bias the directions more than chance moves them.
        n_units = int(np.clip(3 * np.log2(self.setting.n_distinct / 40), 3, 10 + 8 * len(directions)))
        network = Network.untrained(self._signed(directions), n_units, len(objective.constants))
        return self._advanced(Found(Fit.starting(objective, network), objective, start), _TRIAL_STEPS, turn)

    def _advanced(self, found: Found, n_steps: int, turn: bool = True) -> Found:
        stopping = Stopping(n_steps, _TOLERANCE * found.objective.total_weight)
        return found._replace(fit=improved(found.fit, found.objective, stopping, turn))

    def from_directions(self, directions: Array, start: str) -> Found:
        return self._advanced(self._begun(directions, start), _MOST_STEPS)

    def held_at(self, directions: Array, objective: Objective) -> Found:
        """Return the best link for some directions, under a given law."""
        return self._advanced(self._begun(directions, "", False, objective), _MOST_STEPS, False)

    def _starts(self, d: int, fewer: Found | None) -> Iterator[tuple[Array, str]]:
        if len(self._sliced) >= d:
            yield self._sliced[:d], "SIR"
        if self.setting.is_restricted and len(self._sliced) >= d:
            return
        yield self._broad[:d], "a learned metric"
        if fewer is not None and fewer.dimension:
            kept = fewer.fit.network.directions
            rest = np.vstack([self._broad, 1e-3 * self._sliced])
            rest -= rest @ kept.T @ kept
            yield np.vstack([kept, np.linalg.svd(rest)[2][0]]), fewer.start

    def with_dimension(self, d: int, fewer: Found | None = None) -> Found:
        trials = (self._begun(*start) for start in self._starts(d, fewer))
        found = self._advanced(min(trials, key=_criterion), _MOST_STEPS)
        if (
            self.setting.is_restricted
            or found.information > _STRONG
            or (fewer is not None and fewer.dimension)
        ):
            return found
        return min(found, self.from_directions(self._narrow[:d], "a learned metric"), key=_criterion)

    @cached_property
    def nothing(self) -> Found:
        return self._begun(np.empty((0, self.rank)), "")

    def by_dimension(self, most: int, patience: int = 0) -> list[Found]:
        """Return the fits with 0, 1, … directions, until more than `patience` in a row have not paid."""
        found = [self.nothing]
        while len(found) <= min(most, self.rank):
            found.append(self.with_dimension(len(found), found[-1]))
            if len(found) > 2 and found[-1].criterion < found[-2].criterion:
                # The further direction may only have led to a better link.
                found[-2] = min(found[-2], self._without_weakest(found[-1], _SLIGHT), key=_criterion)
            if found[-1].dimension - min(found, key=_criterion).dimension > patience:
                break
        return found

    def _without_weakest(self, found: Found, slight: float = 1.0) -> Found:
        shares, axes = found.objective.importance(found.fit.network)
        fewer = found._replace(
            fit=replace(found.fit, network=found.fit.network.projected(axes[:-1]), damping=None)
        )
        return self._advanced(fewer, _MOST_STEPS if shares[-1] < slight else 1)

    def pruned(self, found: Found) -> Found:
        """Leave out directions that only made up for the shape of the quick law."""
        while found.objective is not self._objective and found.dimension > 1:
            if (fewer := self._without_weakest(found)).criterion > found.criterion:
                break
            found = fewer
        return found

    def under_best_law(self, found: Found) -> Found:
        """Try the general law from where the quick one ended."""
        for objective in self.setting.objectives[1:]:
            other = Found(
                Fit.starting(objective, found.fit.network),
                objective,
                found.start,
            )
            other = self._advanced(other, _TRIAL_STEPS)
            if other.fit.loss < found.fit.loss + 0.02 * objective.total_weight:
                found = min(found, self._advanced(other, _MOST_STEPS), key=_criterion)
        return found


def _criterion(found: Found) -> float:
    return found.criterion
