"""Follow a stream as a few regimes, and give each block a verdict."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from .pool import Comparison, Pool, compare

CONSISTENT, ABERRANT, DRIFT, RETURN, WEAK = "consistent", "aberrant", "drift", "return", "too little signal"
SHIFTED, COMBINED = "shifted", "combined"
SET_ASIDE = -1
SIGNAL_LEVEL = 1e-3
# A regime whose blocks should show a smaller likelihood ratio than this cannot expect each to pass that test.
_WEAK_SIGNAL = 60
# A block without a likelihood has signal if resampling keeps this much of its proximity.
_STABLE = 0.6
# Where most blocks differ from the one before, a change must be this many times the usual step.
_USUAL_STEPS, _STEPS_KEPT, _LEAST_PROXIMITY = 3.0, 20, 0.3


class Rules(NamedTuple):
    level: float
    min_proximity: float
    max_regimes: int
    #: What the weight of earlier blocks is multiplied by at each new one.
    fading: float

    def agrees(self, comparison: Comparison) -> bool:
        # With large blocks any trifle is significant, so a change must have a size too.
        return comparison.p_value >= self.level or comparison.proximity >= self.min_proximity


class Verdict(NamedTuple):
    word: str
    label: int
    #: Against the regime that was current when the block came.
    evidence: Comparison | None = None
    #: Earlier blocks that were set aside, and now share this one's regime.
    adopted: tuple[int, ...] = ()


@dataclass
class Regimes:
    #: The regimes and their labels, the current one last.
    pools: list[Pool] = field(default_factory=list)
    labels: list[int] = field(default_factory=list)
    n_opened: int = 0
    #: The latest odd blocks in a row, and their numbers.
    odd: list[Pool] = field(default_factory=list)
    odd_blocks: list[int] = field(default_factory=list)
    #: Blocks too weak to open the first regime alone, pooled until together they can.
    weak: Pool | None = None
    weak_blocks: list[int] = field(default_factory=list)
    #: The latest block, and how far each recent block lay from the one before it (0 where they agreed).
    previous: Pool | None = None
    steps: list[float] = field(default_factory=list)

    def judge(self, number: int, block: Pool, own: Array, rules: Rules) -> Verdict:
        """Take in block `number`, whose own directions are `own`."""
        if not self.pools:
            return self._start(number, block)

        def against(pool: Pool) -> Comparison:
            return compare(block, own, pool, pool.directions_beside(block, len(own)))

        last, regime = len(self.pools) - 1, self.pools[-1]
        current = regime.directions_beside(block, len(own))
        evidence = compare(block, own, regime, current)
        if not has_signal(block, current) and not has_signal(block):
            # Where every block is weak, leaving out the weakest would leave out most of the data.
            usual = regime.resampled_dof is None and regime.expected_signal(block.n) < _WEAK_SIGNAL
            return Verdict(WEAK, self._join(last, block, rules) if usual else SET_ASIDE, evidence)
        step = against(self.previous or regime) if self.odd or not rules.agrees(evidence) else evidence
        rules = self._allowing_for_steps(block, step, rules)
        if rules.agrees(evidence):
            return Verdict(CONSISTENT, self._join(last, block, rules), evidence)
        earlier = {position: against(pool) for position, pool in enumerate(self.pools[:-1])}
        if matches := [position for position, comparison in earlier.items() if rules.agrees(comparison)]:
            nearest = max(matches, key=lambda position: earlier[position].proximity)
            return Verdict(RETURN, self._join(nearest, block, rules), evidence)
        if self.odd and (rules.agrees(step) or step.proximity > _LEAST_PROXIMITY):
            adopted, together = (self.odd_blocks[-1],), self.odd[-1].faded(rules.fading) + block
            return Verdict(DRIFT, self._open(together, rules.max_regimes), evidence, adopted)
        if len(self.odd) > 1:
            # Where no two blocks are alike, the estimate must still move.
            return Verdict(DRIFT, self._open(block, rules.max_regimes), evidence)
        self.odd, self.odd_blocks = [*self.odd, block], [*self.odd_blocks, number]
        return Verdict(ABERRANT, SET_ASIDE, evidence)

    def every_pool(self) -> list[Pool]:
        return [*self.pools, *self.odd, *filter(None, [self.weak, self.previous])]

    def map_pools(self, matrix: Array) -> None:
        self.pools, self.odd = ([pool.mapped(matrix) for pool in own] for own in (self.pools, self.odd))
        self.weak, self.previous = (pool and pool.mapped(matrix) for pool in (self.weak, self.previous))

    def _allowing_for_steps(self, block: Pool, step: Comparison, rules: Rules) -> Rules:
        """Note how far this block lies from the one before. In a restless stream, widen what counts as agreeing."""
        # A step that serial correlation could explain is still a step that this stream takes.
        slight = rules.agrees(step._replace(p_value=step.plain_p_value))
        self.steps = [*self.steps[-_STEPS_KEPT:], 0.0 if slight else 1 - step.proximity]
        self.previous = block
        usual = sorted(self.steps)[int(0.4 * (len(self.steps) - 1))] if len(self.steps) > 1 else 0
        return rules._replace(
            min_proximity=min(rules.min_proximity, max(1 - _USUAL_STEPS * usual, _LEAST_PROXIMITY))
        )

    def _start(self, number: int, block: Pool) -> Verdict:
        if has_signal(block):
            return Verdict(CONSISTENT, self._open(block, 1))
        self.weak = self.weak + block if self.weak else block
        if self.weak_blocks and has_signal(self.weak):
            adopted = tuple(self.weak_blocks)
            return Verdict(CONSISTENT, self._open(self.weak, 1), None, adopted)
        self.weak_blocks = [*self.weak_blocks, number]
        return Verdict(WEAK, SET_ASIDE)

    def _open(self, pool: Pool, most: int) -> int:
        self.pools, self.labels = [*self.pools, pool][-most:], [*self.labels, self.n_opened][-most:]
        self.n_opened += 1
        self.odd, self.odd_blocks, self.weak, self.weak_blocks = [], [], None, []
        return self.labels[-1]

    def _join(self, position: int, block: Pool, rules: Rules) -> int:
        joined = self.pools[position].faded(rules.fading) + block
        del self.pools[position]
        self.pools.append(joined)
        self.labels.append(self.labels.pop(position))
        self.odd, self.odd_blocks = [], []
        return self.labels[-1]


def has_signal(pool: Pool, along: Array | None = None) -> bool:
    if pool.resampled_dof is not None:
        return 1 - pool.inflation / pool.n > _STABLE
    return pool.signal_p_value(along) < SIGNAL_LEVEL


def moved_most(own: Array, before: Array, scale: Array, count: int = 3) -> Array:
    """Return the columns whose standardised loadings differ most between two sets of directions.

    The sets are aligned by least absolute deviations, so that a change in a few columns stays in them.
    """
    target, basis = (own * scale).T, (before * scale).T
    weights = np.ones(len(scale))
    for _ in range(6):
        weighted = basis.T * weights
        mixing = np.linalg.solve(weighted @ basis + 1e-12 * np.eye(len(before)), weighted @ target)
        change = np.abs(target - basis @ mixing).sum(axis=1)
        weights = 1 / (change + 0.01 * change.max() + 1e-300)
    return np.argsort(-change, kind="stable")[:count]
