"""The pooled moments of blocks, each centred and sliced by itself, and the test of whether two pools agree."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import scipy

from ..core.arrays import Array
from ..core.kernels import Kernel
from ..core.likelihood import bartlett, likelihood_ratio_tests, log_unexplained
from ..core.solver import Pencil, Solution, oriented, solve
from ..core.subspaces import closeness
from ..core.uncertainty import sandwich_dof, without_chance
from ..core.whitening import Prior, whiten


@dataclass
class Pool:
    """Means over blocks, weighted by w. One block is a pool too."""

    #: Σw, and Σw²/n, from which the effective number of rows follows.
    mass: float
    variance_mass: float
    #: Of the columns. What follows is in the coordinates of a `Subspace`, where the stream has one.
    mean: Array
    variances: Array
    covariance: Array
    gamma: Array
    trend: Array
    h: int
    prior: Prior | None
    #: With a likelihood: the sandwich factor. Without: n times the mean loss of proximity under resampling.
    inflation: float
    #: Without a likelihood, the degrees of freedom that the resampled loss behaves as having. Else None.
    resampled_dof: float | None

    @property
    def n(self) -> float:
        return self.mass**2 / self.variance_mass

    def __add__(self, newer: "Pool") -> "Pool":
        mass, variance_mass = self.mass + newer.mass, self.variance_mass + newer.variance_mass
        share = newer.mass / mass
        means = {
            name: getattr(self, name) + share * (getattr(newer, name) - getattr(self, name))
            for name in ("mean", "variances", "covariance", "gamma", "trend")
        }
        inflation = (
            self.inflation * self.variance_mass + newer.inflation * newer.variance_mass
        ) / variance_mass
        totals: dict[str, Any] = {"mass": mass, "variance_mass": variance_mass, "h": self.h + newer.h}
        return replace(newer, **totals, **means, inflation=inflation)

    def faded(self, factor: float) -> "Pool":
        return replace(self, mass=self.mass * factor, variance_mass=self.variance_mass * factor**2)

    def mapped(self, matrix: Array) -> "Pool":
        """Return the pool in the coordinates z @ matrix."""
        covariance, gamma = (matrix.T @ own @ matrix for own in (self.covariance, self.gamma))
        return replace(self, covariance=covariance, gamma=gamma, trend=self.trend @ matrix)

    def solved(self, d: int, prior: Prior | None) -> Solution:
        pencil = Pencil(
            self.n, self.mean, self.covariance, Kernel(self.gamma, is_root=False), self.h, self.trend
        )
        eigenvalues, directions = solve(pencil, whiten(self.covariance, prior))
        return Solution(eigenvalues[: max(self.h, d)], oriented(directions[:d], pencil))

    def directions_beside(self, block: "Pool", d: int) -> Array:
        """Return the directions to compare a block's with: shrunk as much as those, but on this pool's own columns."""
        selects_columns = block.prior is not None and not block.prior.penalty and block.prior.rank is None
        return self.solved(d, self.prior if selects_columns else block.prior).directions

    def expected_signal(self, n: float) -> float:
        """Return the likelihood ratio that a block of n rows like this pool's should show beyond chance."""
        eigenvalues = without_chance(self.solved(1, None).eigenvalues, self.n, len(self.trend), self.h)
        return -n * float(log_unexplained(eigenvalues)[0])

    def misfit(self, directions: Array) -> float:
        """Return Σ log(1 − λ) for the eigenvalues restricted to `directions`."""
        whitening = whiten(directions @ self.covariance @ directions.T)
        restricted = whitening.apply(whitening.apply(directions @ self.gamma @ directions.T).T)
        return float(log_unexplained(np.linalg.eigvalsh(restricted)).sum())

    def signal_p_value(self, along: Array | None = None) -> float:
        """Test that X carries nothing of y, or nothing along given directions. For pools with a likelihood."""
        if along is not None:
            return float(
                scipy.special.chdtrc(
                    len(along) * self.h, -bartlett(self.n, len(along), self.h) * self.misfit(along)
                )
            )
        eigenvalues = self.solved(1, None).eigenvalues
        return float(likelihood_ratio_tests(eigenvalues, self.n, len(self.trend), self.h).p_value[0])


class Comparison(NamedTuple):
    #: In the inner product of the pooled covariance, so that units do not matter.
    proximity: float
    statistic: float
    p_value: float
    #: As if rows were independent and normal.
    plain_p_value: float


def compare(block: Pool, own: Array, regime: Pool, regimes_own: Array) -> Comparison:
    """Test whether a block and a regime share their directions, given those of each."""
    d, p = own.shape
    # Each side's evidence counts by its rows, whatever weight the user gave it.
    joint = replace(regime, mass=regime.n) + replace(block, mass=block.n)
    proximity = closeness(own, regimes_own, joint.covariance)
    df = d * (p - d)
    if not df:
        return Comparison(proximity, 0.0, 1.0, 1.0)
    if block.resampled_dof is not None or regime.resampled_dof is not None:
        dof = block.resampled_dof or regime.resampled_dof or df
        expected = sum(
            pool.inflation / pool.n if pool.resampled_dof else _expected_loss(pool, directions)
            for pool, directions in ((block, own), (regime, regimes_own))
        )
        statistic = dof * (1 - proximity) / max(expected, 1e-15)
        return Comparison(proximity, statistic, *[float(scipy.special.chdtrc(dof, statistic))] * 2)
    shared = joint.solved(d, None).directions
    ratio = sum(
        bartlett(pool.n, p, d) * (pool.misfit(shared) - pool.misfit(directions))
        for pool, directions in ((block, own), (regime, regimes_own))
    )
    factor = (block.inflation * regime.n + regime.inflation * block.n) / (block.n + regime.n)
    statistic = max(ratio, 0.0) / max(factor, regime.inflation, 1.0)
    p_value = float(scipy.special.fdtrc(df, sandwich_dof(df), statistic / df))
    return Comparison(proximity, statistic, p_value, float(scipy.special.chdtrc(df, max(ratio, 0.0))))


def _expected_loss(pool: Pool, directions: Array) -> float:
    """Return the loss of proximity that chance gives a pool with a likelihood."""
    eigenvalues = np.maximum(np.einsum("ij,ij->i", directions @ pool.gamma, directions), 1e-9)
    return float(
        pool.inflation * (directions.shape[1] - len(directions)) / pool.n * np.mean(1 / eigenvalues - 1)
    )
