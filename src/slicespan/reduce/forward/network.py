"""A network of one hidden layer on the indices u = B z. Arrays here have a column for each row of data.

Its parameters, as one vector, are a move of B along `across`, the hidden weights, and the output weights.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ...core.arrays import Array, namespace, placed_like

# The length of a hidden unit's first weights, for indices of unit variance.
_FIRST_SLOPE = 1.2


class Activations(NamedTuple):
    #: The indices, any indicators of a covariate's level, and a one.
    inputs: Array
    #: The hidden units, and then the inputs.
    features: Array
    outputs: Array


@dataclass(frozen=True)
class Network:
    #: Orthonormal rows, in whitened coordinates.
    directions: Array
    hidden: Array
    output: Array

    @classmethod
    def untrained(cls, directions: Array, n_units: int, n_constants: int) -> "Network":
        """Spread the hidden units over the indices, by a fixed seed. There are no outputs yet."""
        random, n_units = np.random.default_rng(0), n_units * bool(len(directions))
        slopes = random.normal(size=(n_units, len(directions)))
        slopes /= np.linalg.norm(slopes, axis=1, keepdims=True)
        # tanh is odd, so along one index mirrored units would be twins, which only rounding could tell apart.
        slopes = np.abs(slopes) if len(directions) == 1 else slopes
        offsets = ndtri((random.permutation(n_units) + 0.5) / max(n_units, 1))
        hidden = _FIRST_SLOPE * np.column_stack([slopes, np.zeros((n_units, n_constants - 1)), offsets])
        return cls(directions, hidden, np.empty((0, n_units + hidden.shape[1])))

    @cached_property
    def across(self) -> Array:
        """Orthonormal rows that complete the directions. Moves within their span are left to the hidden weights."""
        return np.linalg.qr(self.directions.T, mode="complete")[0].T[len(self.directions) :]

    @property
    def n_loadings(self) -> int:
        d, p = self.directions.shape
        return d * (p - d)

    def weights(self) -> Array:
        """Return the parameters at this network, where the directions' move is zero."""
        return np.concatenate([np.zeros(self.n_loadings), self.hidden.ravel(), self.output.ravel()])

    def moved(self, step: Array) -> "Network":
        turn, hidden, output = np.split(step, [self.n_loadings, self.n_loadings + self.hidden.size])
        directions = self.directions
        if turn.any():
            left, _, right = np.linalg.svd(
                directions + turn.reshape(len(directions), -1) @ self.across, full_matrices=False
            )
            directions = left @ right
        return Network(
            directions,
            self.hidden + hidden.reshape(self.hidden.shape),
            self.output + output.reshape(self.output.shape),
        )

    def projected(self, rotation: Array) -> "Network":
        """Return the network on the indices rotation @ u, with the rest of u held at zero."""
        d, n_units = len(self.directions), len(self.hidden)
        hidden = np.hstack([self.hidden[:, :d] @ rotation.T, self.hidden[:, d:]])
        units, indices, constants = np.split(self.output, [n_units, n_units + d], axis=1)
        return Network(
            rotation @ self.directions, hidden, np.hstack([units, indices @ rotation.T, constants])
        )

    def forward(self, indices: Array, constants: Array) -> Activations:
        xp = namespace(indices)
        inputs = xp.concat([indices, constants], axis=0)
        features = xp.concat([xp.tanh(placed_like(self.hidden, inputs) @ inputs), inputs], axis=0)
        return Activations(inputs, features, placed_like(self.output, inputs) @ features)

    def backward(self, state: Activations, scores: Array) -> tuple[Array, Array]:
        """Return the gradients of scores · outputs in the indices, and in the hidden units' arguments."""
        n_units, d = len(self.hidden), len(self.directions)
        by_feature, units = placed_like(self.output.T, scores) @ scores, state.features[:n_units, :]
        by_unit = (1 - units * units) * by_feature[:n_units, :]
        return placed_like(self.hidden[:, :d].T, scores) @ by_unit + by_feature[
            n_units : n_units + d, :
        ], by_unit

    def jacobian(self, state: Activations, scores: Array, beyond: Array) -> Array:
        """Return each row's gradient of scores · outputs in the parameters. `beyond` is across @ z."""
        by_index, by_unit = self.backward(state, scores)
        pairs = (by_index, beyond), (by_unit, state.inputs), (scores, state.features)
        jacobian, first, n = (
            np.empty((sum(len(a) * len(b) for a, b in pairs), scores.shape[1])),
            0,
            scores.shape[1],
        )
        for left, right in pairs:
            block = jacobian[first : (first := first + len(left) * len(right))]
            np.multiply(left[:, None], right, out=block.reshape(len(left), len(right), n))
        return jacobian
