"""Laws of y given a network's outputs. Arrays here have a column for each row of data.

A loss is the negative log of the law's density over y's marginal one. Its mean is minus the information that the
outputs hold on y, and compares between laws.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import gammaln, ndtri

from ...core.arrays import Array, as_float, namespace, placed_like, slice_numbers, sum_by
from ...core.chunk import Chunk
from ...core.quantiles import SortedResponse
from ...core.slicing import cut_points

# Degrees of freedom for y's normal scores: few enough to forgive a wild row, at a cost of 2% in variance.
_DOF = 10.0
_LEAST_SPREAD = 0.02
_SLICES, _ROWS_PER_SLICE, _COSINES, _MOST_CLASSES = 20, 5, 4, 20
# y has a location and a scale only if it has this many values, and none holds more than this share.
_FEWEST_VALUES, _LARGEST_TIE = 8, 0.3


class Law(ABC):
    n_outputs: int

    @abstractmethod
    def encode(self, y: Array) -> Array:
        """Return what the other methods need of each y."""

    @abstractmethod
    def losses(self, outputs: Array, coded: Array) -> tuple[Array, Array]:
        """Return each row's loss, and its score: minus the loss's gradient in the outputs."""

    @abstractmethod
    def information_roots(self, outputs: Array, coded: Array) -> Array:
        """Return R, of shape (k, outputs, n), such that a row's Fisher information is Σ R[j] R[j]ᵀ."""

    def initial(self, features: Array, coded: Array, weights: Array) -> Array:
        """Return first coefficients, an output a row, for features whose last is the constant."""
        return np.zeros((self.n_outputs, len(features)))


@dataclass
class LocationScale(Law):
    """y's normal score follows a t law, with the outputs as its location and log scale."""

    #: The distinct values of y, their scores, and the variance of the normal law over each one's ranks.
    values: Array
    scores: Array
    ties: Array
    n_outputs = 2

    @classmethod
    def of(cls, values: Array, shares: Array) -> "LocationScale":
        ends = ndtri(np.clip(np.append(0, np.cumsum(shares)), 1e-4, 1 - 1e-4))
        return cls(values, ndtri(np.cumsum(shares) - shares / 2), np.diff(ends) ** 2 / 12 * (shares > 0.01))

    def encode(self, y: Array) -> Array:
        xp, nearest = namespace(y), slice_numbers(y, self.values[1:] / 2 + self.values[:-1] / 2)
        return xp.take(placed_like(np.array([self.scores, self.ties + _LEAST_SPREAD**2]), y), nearest, axis=1)

    def _variances(self, outputs: Array, coded: Array) -> tuple[Array, Array]:
        """Return the squared scale, and the share of it that the outputs set."""
        xp = namespace(outputs)
        own = xp.exp(2 * xp.clip(outputs[1, :], -30.0, 30.0))
        return own + coded[1, :], own / (own + coded[1, :])

    def losses(self, outputs: Array, coded: Array) -> tuple[Array, Array]:
        xp, (variances, share) = namespace(outputs), self._variances(outputs, coded)
        residuals = coded[0, :] - outputs[0, :]
        squares = residuals * residuals / variances
        constant = float(gammaln(_DOF / 2) - gammaln((_DOF + 1) / 2) + np.log(_DOF / 2) / 2)
        losses = (xp.log(variances) + (_DOF + 1) * xp.log1p(squares / _DOF) - coded[0, :] ** 2) / 2 + constant
        damping = (_DOF + 1) / (_DOF + squares)
        return losses, xp.stack([damping * residuals / variances, (damping * squares - 1) * share])

    def information_roots(self, outputs: Array, coded: Array) -> Array:
        variances, share = self._variances(outputs, coded)
        roots = np.zeros((2, *outputs.shape))
        roots[0, 0], roots[1, 1] = (
            np.sqrt((_DOF + 1) / (_DOF + 3) / variances),
            np.sqrt(2 * _DOF / (_DOF + 3)) * share,
        )
        return roots

    def initial(self, features: Array, coded: Array, weights: Array) -> Array:
        coefficients, weighted = np.zeros((2, len(features))), features * weights
        coefficients[0] = np.linalg.solve(
            weighted @ features.T + 0.3 * np.eye(len(features)), weighted @ coded[0]
        )
        squares = (coded[0] - coefficients[0] @ features) ** 2
        coefficients[1, -1] = np.log(np.average(squares, weights=weights) + _LEAST_SPREAD**2) / 2
        return coefficients


@dataclass
class Tilted(Law):
    """y falls in a slice or class with probability ∝ share × exp(outputs · contrasts). It can have several modes."""

    cuts: Array
    #: The cell of each interval between the cuts. Rare classes share one.
    cells: Array
    shares: Array
    #: A row for each cell.
    contrasts: Array

    def __post_init__(self) -> None:
        self.n_outputs = self.contrasts.shape[1]

    @classmethod
    def of(cls, values: Array, shares: Array, labels: bool) -> "Tilted":
        if labels:
            cuts, cells = (
                values[:-1],
                np.minimum(np.argsort(np.argsort(-shares, kind="stable")), _MOST_CLASSES - 1),
            )
        else:
            count = (
                len(values)
                if len(values) <= _FEWEST_VALUES
                else np.clip(len(values) // _ROWS_PER_SLICE, _FEWEST_VALUES, _SLICES)
            )
            cuts = cut_points(SortedResponse(values, shares), int(count))
            cells = np.arange(len(cuts) + 1)
        shares = sum_by(cells[slice_numbers(values, cuts)], cells.max() + 1, weights=shares)
        # Orthogonal cosines. With all of them, as for classes, this is the softmax.
        size = len(shares)
        orders = np.arange(1, size if labels else min(size, _COSINES + 1))
        return cls(
            cuts, cells, shares, np.sqrt(2) * np.cos(np.pi * np.outer(np.arange(size) + 0.5, orders) / size)
        )

    def encode(self, y: Array) -> Array:
        return namespace(y).take(
            placed_like(self.contrasts[self.cells].T, y), slice_numbers(y, self.cuts), axis=1
        )

    def _chances(self, outputs: Array) -> tuple[Array, Array]:
        """Return each cell's probability, and the log of what normalises them."""
        xp, tilts = namespace(outputs), placed_like(self.contrasts, outputs) @ outputs
        largest = xp.max(tilts, axis=0)
        chances = xp.exp(tilts - largest) * placed_like(self.shares[:, None], outputs)
        total = xp.sum(chances, axis=0)
        return chances / total, largest + xp.log(total)

    def losses(self, outputs: Array, coded: Array) -> tuple[Array, Array]:
        chances, log_total = self._chances(outputs)
        losses = log_total - namespace(outputs).sum(outputs * coded, axis=0)
        return losses, coded - placed_like(self.contrasts.T, outputs) @ chances

    def information_roots(self, outputs: Array, coded: Array) -> Array:
        chances, k = self._chances(outputs)[0].T, self.n_outputs
        means = chances @ self.contrasts
        products = (self.contrasts[:, :, None] * self.contrasts[:, None, :]).reshape(-1, k * k)
        covariances = (chances @ products).reshape(-1, k, k) - means[:, :, None] * means[:, None, :]
        return np.linalg.cholesky(covariances + 1e-9 * np.eye(k)).transpose(2, 1, 0)


@dataclass
class Responses:
    """A law for each response, as if they were independent given the indices."""

    laws: list[Law]

    @property
    def n_outputs(self) -> int:
        return sum(law.n_outputs for law in self.laws)

    def _parts(self) -> list[slice]:
        return [
            slice(*ends) for ends in pairwise(np.cumsum([0, *(law.n_outputs for law in self.laws)]).tolist())
        ]

    def encode(self, y: Array) -> list[Array]:
        y = as_float(y)
        return [law.encode(y if y.ndim == 1 else y[:, k]) for k, law in enumerate(self.laws)]

    def losses(self, outputs: Array, coded: list[Array]) -> tuple[Array, Array]:
        losses, scores = zip(
            *(law.losses(outputs[part, :], own) for law, part, own in zip(self.laws, self._parts(), coded))
        )
        return sum(losses[1:], losses[0]), namespace(outputs).concat(scores, axis=0)

    def information_roots(self, outputs: Array, coded: list[Array]) -> Array:
        roots = np.zeros((self.n_outputs, *outputs.shape))
        for law, part, own in zip(self.laws, self._parts(), coded):
            roots[part, part] = law.information_roots(outputs[part], own)
        return roots

    def initial(self, features: Array, coded: list[Array], weights: Array) -> Array:
        return np.vstack([law.initial(features, own, weights) for law, own in zip(self.laws, coded)])


def candidate_laws(rows: Chunk, labels: bool) -> list[Responses]:
    """Return the laws that suit the responses: the quicker first, and then one that allows any shape."""
    quick, general = list[Law](), list[Law]()
    for response in rows.y.reshape(rows.n_rows, -1).T:
        values, inverse = np.unique(response, return_inverse=True)
        shares = np.bincount(inverse, rows.weights) / rows.weights.sum()
        general.append(Tilted.of(values, shares, labels))
        is_discrete = labels or len(values) < _FEWEST_VALUES or shares.max() > _LARGEST_TIE
        quick.append(general[-1] if is_discrete else LocationScale.of(values, shares))
    differ = len(quick) == 1 and quick[0] is not general[0]
    return [Responses(quick), *[Responses(general)] * differ]
