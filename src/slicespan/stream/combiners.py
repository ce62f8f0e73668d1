"""The two ways in which a stream turns its blocks into one estimate."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.solver import signs
from ..core.subspaces import closeness, orthonormal
from ..core.uncertainty import loading_errors, without_chance, without_unfixed
from ..core.whitening import rows_needed, whiten
from .averaging import averaged, similarities, stacked
from .history import History
from .pool import Comparison, Pool
from .regimes import COMBINED, SET_ASIDE, Regimes, Rules, Verdict
from .subspace import MOST_DENSE_COLUMNS, Subspace, kept_axes, leading_part

if TYPE_CHECKING:
    from .block import Block


class Estimate(NamedTuple):
    mean: Array
    scale: Array
    eigenvalues: Array
    directions: Array


@dataclass
class ByRegimes:
    """Pool the moments of the blocks that agree."""

    #: Whether blocks are regularised only for being small, so that a large pool can go without.
    drops_prior: bool
    regimes: Regimes = field(default_factory=Regimes)
    subspace: Subspace | None = None

    @property
    def has_signal(self) -> bool:
        return bool(self.regimes.pools)

    @property
    def _pool(self) -> Pool:
        pool = self.regimes.pools[-1] if self.has_signal else self.regimes.weak
        assert pool is not None
        unneeded = (
            self.drops_prior
            and pool.prior is not None
            and self.subspace is None
            and pool.n >= rows_needed(whiten(pool.covariance))
        )
        return replace(pool, prior=None) if unneeded else pool

    def inner(self, directions: Array) -> tuple[Array, Array | None]:
        """Return directions in the coordinates in which they are compared, and the inner product there."""
        return self.subspace.coordinates(directions) if self.subspace else directions, self._pool.covariance

    def judge(self, block: "Block", number: int, before: Array | None, rules: Rules) -> tuple[Verdict, Array]:
        """Take the block in. Return its verdict, and the basis to remember it by."""
        own, space, subspace = block.reduction.components, block.space, self.subspace
        if space is not None and own.shape[1] > MOST_DENSE_COLUMNS and not self.regimes.every_pool():
            subspace = Subspace(space.scale, space.axes[:0])
        if subspace is None:
            return self.regimes.judge(number, block.pool(), own, rules), own
        pool, n_before = block.pool(in_space=True), len(subspace.axes)
        if space is None:
            pool, spanning = leading_part(pool, subspace.scale)
        else:
            spanning = space.axes * space.scale
        subspace, coordinates = subspace.extended(spanning)
        self.regimes.map_pools(np.eye(n_before, len(subspace.axes)))
        pool = replace(pool.mapped(coordinates), prior=pool.prior and replace(pool.prior, scale=None))
        verdict = self.regimes.judge(number, pool, subspace.coordinates(own), rules)
        self.regimes.map_pools(kept := kept_axes(self.regimes.every_pool(), len(own)))
        self.subspace = subspace._replace(axes=kept.T @ subspace.axes)
        return verdict, own

    def estimate(self, block: "Block", history: History, rules: Rules) -> Estimate | None:
        """Return the estimate after the newest block, or None if that block leaves it as it was."""
        if history.table["regime"][-1] == SET_ASIDE and self.has_signal:
            return None
        pool = self._pool
        eigenvalues, directions = pool.solved(len(block.reduction.components), pool.prior)
        directions = self.subspace.directions(directions) if self.subspace else directions
        return Estimate(pool.mean, np.sqrt(pool.variances), eigenvalues, directions)

    def weights(self, history: History, rules: Rules) -> Array:
        return history.faded_weights(self.regimes.labels[-1] if self.has_signal else SET_ASIDE, rules.fading)

    def standard_errors(self, current: Estimate, weights: Array) -> Array | None:
        pool = self._pool
        if pool.resampled_dof is not None or self.subspace:
            return None
        eigenvalues = without_chance(current.eigenvalues, pool.n, len(pool.mean), pool.h)
        errors = loading_errors(current.directions, eigenvalues, pool.covariance, pool.n, pool.inflation)
        return without_unfixed(errors, pool.covariance)


@dataclass
class ByBases:
    """Average the blocks' own directions (Chavent et al. 2014)."""

    adaptive: bool
    mean: Array | None = None
    variance: Array | None = None
    #: By block number: the variance of each entry of the block's direction.
    variances: list[Array] = field(default_factory=list)

    has_signal = True

    def inner(self, directions: Array) -> tuple[Array, Array | None]:
        return directions, None

    def judge(self, block: "Block", number: int, before: Array | None, rules: Rules) -> tuple[Verdict, Array]:
        own, variances = block.reduction.components, block.direction_variances()
        self.variances += [*[np.zeros_like(variances)] * (number - len(self.variances)), variances]
        evidence = None if before is None else Comparison(closeness(own, before), *[np.nan] * 3)
        return Verdict(COMBINED, 0, evidence), orthonormal(own)

    def estimate(self, block: "Block", history: History, rules: Rules) -> Estimate | None:
        fitted, faded = block.reduction, history.faded_weights(0, rules.fading)
        share = faded[-1] / faded.sum()
        self.mean = fitted.mean if self.mean is None else self.mean + share * (fitted.mean - self.mean)
        self.variance = share * fitted.scale**2 + (
            0 if self.variance is None else (1 - share) * self.variance
        )
        eigenvalues, directions = averaged(stacked(history.bases), self.weights(history, rules))
        directions *= signs(
            directions,
            history.bases[-1][0] * np.sign(history.bases[-1][0] @ fitted.components[0]),
            fitted.scale,
        )[:, None]
        return Estimate(self.mean, np.sqrt(self.variance), eigenvalues, directions)

    def weights(self, history: History, rules: Rules) -> Array:
        weights, bases = history.faded_weights(0, rules.fading), stacked(history.bases)
        newest = bases[np.flatnonzero(weights)[-1:]]
        return weights / weights.sum() * (similarities(bases, newest)[:, 0] if self.adaptive else 1)

    def standard_errors(self, current: Estimate, weights: Array) -> Array | None:
        errors = np.sqrt(weights[: len(self.variances)] ** 2 @ np.array(self.variances))[None]
        return errors if np.isfinite(errors).all() else None
