"""The one forward optimiser: Fisher scoring, damped as by Levenberg and Marquardt.

The hidden weights, and each output's weights, have a Gaussian prior whose precision maximises the evidence
(MacKay 1992). So a constant variance, or a straight link, costs next to nothing.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy

from ...core.arrays import Array
from .network import Network
from .objective import Objective

_FIRST_PRECISION, _PRECISIONS = 0.1, (0.01, 1e3)
# The precisions are revised every few steps, this many times, and then held so that the steps converge.
_REVISION_STEPS, _REVISIONS = 4, 4
_FIRST_DAMPING, _LEAST_DAMPING, _TRIALS = 1e-3, 1e-3, 8
# A sample misses rare rows, such as those of a rare level. This share of the mean information stands in for theirs.
_UNSEEN_SHARE = 0.1
# The Hessian differs from the information by a sum of scores, which is of the order of the information's root. Steps
# that ignore this overshoot along flat directions, and there double any rounding error again and again.
_OMITTED = 0.6


class Stopping(NamedTuple):
    most_steps: int
    #: Stop when two steps in a row each lower the loss by less than this.
    tolerance: float


@dataclass(frozen=True)
class Fit:
    network: Network
    #: Of the hidden weights, and then of each output's.
    precisions: Array
    #: The factor of `Coordinates.roughness`.
    stiffness: float = 0.0
    loss: float = np.inf
    #: The effective number of parameters.
    dof: float = 0.0
    #: What the log evidence takes off the log-likelihood for the parameters, by Laplace's approximation.
    complexity: float = 0.0
    n_steps: int = 0
    damping: float | None = None

    @classmethod
    def starting(cls, objective: Objective, network: Network) -> "Fit":
        network = objective.with_outputs(network)
        return cls(network, np.full(1 + len(network.output), _FIRST_PRECISION)).restiffened(objective)

    def restiffened(self, objective: Objective) -> "Fit":
        if objective.coordinates.roughness is None or not len(self.network.directions):
            return self
        mean = np.einsum("n,naa", objective.rows.w, objective.sensitivities(self.network)) / len(
            self.network.directions
        )
        return replace(self, stiffness=float(mean) * objective.ratio)

    def _blocks(self) -> Array:
        """Return each parameter's place among the precisions. Loadings and intercepts have −1."""
        network = self.network
        outputs = np.repeat(1 + np.arange(len(network.output))[:, None], network.output.shape[1], axis=1)
        outputs[:, -1] = -1
        return np.concatenate(
            [np.full(network.n_loadings, -1), np.zeros(network.hidden.size, int), outputs.ravel()]
        )

    def penalty(self, objective: Objective) -> tuple[float, Array]:
        """Return the priors' part of the loss, and its gradient."""
        network, roughness = self.network, objective.coordinates.roughness
        gradient = np.append(self.precisions, 0)[self._blocks()] * network.weights()
        value = gradient @ network.weights() / 2
        if roughness is not None:
            pull = self.stiffness * network.directions @ roughness
            value, gradient[: network.n_loadings] = (
                value + np.vdot(pull, network.directions) / 2,
                (pull @ network.across.T).ravel(),
            )
        return float(value), gradient

    def curvature(self, objective: Objective) -> Array:
        """Return the priors' Hessian."""
        network, roughness, k = self.network, objective.coordinates.roughness, self.network.n_loadings
        matrix = np.diag(np.append(self.precisions, _LEAST_DAMPING)[self._blocks()])
        if roughness is not None:
            matrix[:k, :k] += self.stiffness * np.kron(
                np.eye(len(network.directions)), network.across @ roughness @ network.across.T
            )
        return matrix

    def determined(self, objective: Objective, information: Array) -> Array:
        """Return how far the data, and not its prior, determine each parameter."""
        curvature = self.curvature(objective)
        return 1 - np.einsum("ij,ji->i", _solve(information + curvature, np.eye(len(curvature))), curvature)

    def complexity_under(self, objective: Objective, information: Array) -> float:
        """A direction is uniform on the sphere beforehand, so that each of its p loadings has precision p."""
        flat = np.where(self._blocks() < 0, 1.0, 0.0)
        flat[: self.network.n_loadings] = self.network.directions.shape[1]
        prior = self.curvature(objective) + np.diag(flat)
        shrinkage = np.linalg.slogdet(information + prior)[1] - np.linalg.slogdet(prior)[1]
        return float(shrinkage / 2 + self.penalty(objective)[0])

    def revised(self, objective: Objective, information: Array) -> "Fit":
        blocks, size = self._blocks() + 1, len(self.precisions) + 1
        counts, squares = (
            np.bincount(blocks, own, size)[1:]
            for own in (self.determined(objective, information), self.network.weights() ** 2)
        )
        return replace(
            self, precisions=np.clip(counts / np.maximum(squares, 1e-300), *_PRECISIONS)
        ).restiffened(objective)


def _solve(matrix: Array, right: Array) -> Array:
    # The small ridge keeps rounding from making a matrix of huge entries indefinite.
    factor = scipy.linalg.cho_factor(
        matrix + np.diag(1e-11 * matrix.diagonal()), overwrite_a=True, check_finite=False
    )
    return scipy.linalg.cho_solve(factor, right, check_finite=False)


def improved(fit: Fit, objective: Objective, stopping: Stopping, turn: bool = True) -> Fit:
    """Take further steps. Without `turn`, the directions stay as they are."""
    loss, descent = objective.loss(fit.network)
    damping, n_small = fit.damping or _FIRST_DAMPING * objective.total_weight, 0
    k = fit.network.n_loadings
    free = slice(0 if turn else k, None)
    for _ in range(stopping.most_steps):
        information = objective.information(fit.network)
        if not turn:
            information[:k] = information[:, :k] = 0
        revising = fit.n_steps <= _REVISION_STEPS * _REVISIONS
        if revising and fit.n_steps and not fit.n_steps % _REVISION_STEPS:
            fit = fit.revised(objective, information)
        hessian, (penalty, pull) = information + fit.curvature(objective), fit.penalty(objective)
        if objective.run is not None:
            hessian[:k, :k] += _UNSEEN_SHARE * _mean_blocks(information[:k, :k], len(fit.network.directions))
        hessian += _OMITTED * np.sqrt(information.diagonal()[k:].mean()) * np.eye(len(hessian))
        hessian, right, step = hessian[free, free], (descent - pull)[free], np.zeros(len(descent))
        for _ in range(_TRIALS):
            step[free] = _solve(hessian + damping * np.eye(len(right)), right)
            trial = replace(fit, network=fit.network.moved(step), n_steps=fit.n_steps + 1)
            trial_loss, trial_descent = objective.loss(trial.network)
            if (gain := loss + penalty - trial_loss - trial.penalty(objective)[0]) > 0:
                break
            damping *= 4
        else:
            break
        # Nielsen's rule: damp less where the gain was as foreseen.
        foreseen = step[free] @ (right + damping * step[free]) / 2
        damping = max(damping * max(1 / 3, 1 - (2 * min(gain / foreseen, 1) - 1) ** 3), _LEAST_DAMPING)
        fit, loss, descent = trial, trial_loss, trial_descent
        n_small = n_small + 1 if gain < stopping.tolerance else 0
        if n_small >= 2 and fit.n_steps > 2 * _REVISION_STEPS:
            break
    dof, complexity = (
        float(fit.determined(objective, information).sum()),
        fit.complexity_under(objective, information),
    )
    return replace(fit, loss=loss, dof=dof, complexity=complexity, damping=damping)


def _mean_blocks(information: Array, d: int) -> Array:
    """Return the loadings' information as it would be if it were alike along every axis."""
    size = len(information) // max(d, 1)
    return np.kron(np.einsum("aibi->ab", information.reshape(d, size, d, size)) / max(size, 1), np.eye(size))


def loading_covariance(fit: Fit, objective: Objective, robust: Array) -> Array:
    """Return the sandwich covariance of the directions in z, of shape (d, p, d, p).

    `robust` is the part of each row's weight that counts no rows, and so enters the variance twice.
    """
    network, k, d = fit.network, fit.network.n_loadings, len(fit.network.directions)
    information = objective.information(network)
    bread = _solve(information + fit.curvature(objective), np.eye(len(information), k))
    # The fit has shrunk the residuals and swollen the information, each by about its share of the rows. Both enter
    # twice.
    spare = max(1 - fit.dof / objective.total_weight, 0.25)
    covariance = bread.T @ objective.score_variance(network, objective.rows.w * robust) @ bread / spare**4
    lift = np.kron(np.eye(d), network.across)
    return (lift.T @ covariance @ lift).reshape(*network.directions.shape, *network.directions.shape)
