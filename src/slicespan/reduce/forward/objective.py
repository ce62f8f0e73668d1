"""The loss of a network: on a sample with its Fisher information, or on all rows by a pass."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array, as_float, centred, namespace, or_one, placed_like
from ...core.chunk import Chunk, Pass, add_all
from ...core.threads import parallel_map
from .laws import Responses
from .network import Activations, Network

# With more outputs than this, the outer product of the scores stands in for the information.
_MOST_EXACT_OUTPUTS = 8


class Coordinates(NamedTuple):
    """z = (x − mean) @ axes, of unit covariance."""

    mean: Array
    axes: Array
    #: Under regularisation a direction b costs b @ roughness @ b, in units of the information along its index.
    roughness: Array | None
    #: A covariate's levels but the first.
    levels: Array

    def constants(self, rows: Chunk, like: Array) -> Array:
        xp = namespace(like)
        ones = xp.ones((1, rows.n_rows), dtype=xp.float64, device=like.device)
        if rows.level is None:
            return ones
        return xp.concat(
            [as_float(placed_like(self.levels[:, None], like) == rows.level[None, :]), ones], axis=0
        )


@dataclass(frozen=True)
class Objective:
    coordinates: Coordinates
    law: Responses
    #: The sample, with X as z and weights that count independent rows.
    rows: Chunk
    #: Where the loss is that of more rows than the sample: their pass, and their weight over the sample's.
    run: Pass | None = None
    ratio: float = 1.0

    @cached_property
    def z(self) -> Array:
        return np.ascontiguousarray(self.rows.X.T)

    @cached_property
    def coded(self) -> list[Array]:
        return self.law.encode(self.rows.y)

    @cached_property
    def constants(self) -> Array:
        return self.coordinates.constants(self.rows, self.rows.X)

    @property
    def total_weight(self) -> float:
        return float(self.rows.w.sum()) * self.ratio

    def activations(self, network: Network) -> Activations:
        return network.forward(network.directions @ self.z, self.constants)

    def with_outputs(self, network: Network) -> Network:
        """Give a network first output weights for this law."""
        return replace(
            network, output=self.law.initial(self.activations(network).features, self.coded, self.rows.w)
        )

    def loss(self, network: Network) -> tuple[float, Array]:
        """Return the loss, and minus its gradient."""
        if self.run is None:
            state = self.activations(network)
            loss, turn, *rest = _sums(network, self.law, state, self.coded, self.rows.w, self.rows.X)
        else:
            loss, turn, *rest = self.run(partial(_chunk_sums, network, self.law, self.coordinates))
            turn = turn @ self.coordinates.axes
        return float(loss), np.concatenate([own.ravel() for own in (turn @ network.across.T, *rest)])

    def _roots(self, state: Activations) -> Array:
        if self.law.n_outputs > _MOST_EXACT_OUTPUTS:
            return self.law.losses(state.outputs, self.coded)[1][None]
        return self.law.information_roots(state.outputs, self.coded)

    def _products(self, network: Network, state: Activations, roots: Array, weights: Array) -> Array:
        beyond, root = network.across @ self.z, np.sqrt(weights * self.ratio)

        def product(scores: Array) -> Array:
            jacobian = network.jacobian(state, scores * root, beyond)
            return jacobian @ jacobian.T

        return add_all(parallel_map(product, roots, beyond.size * len(network.directions) / 4))

    def information(self, network: Network) -> Array:
        state = self.activations(network)
        return self._products(network, state, self._roots(state), self.rows.w)

    def score_variance(self, network: Network, weights: Array) -> Array:
        """Return Σ weights × s sᵀ over the rows' scores s."""
        state = self.activations(network)
        return self._products(network, state, self.law.losses(state.outputs, self.coded)[1][None], weights)

    def importance(self, network: Network) -> tuple[Array, Array]:
        """Return the principal axes of the indices' pull on the law of y, as rows, after each one's share."""
        pulls = self.sensitivities(network)
        sizes = np.einsum("naa->n", pulls)
        # A few rows near a pole of the link must not outweigh the rest.
        weights = self.rows.w / np.maximum(sizes, np.quantile(sizes, 0.9) + 1e-300)
        values, vectors = np.linalg.eigh(np.einsum("n,nab->ab", weights, pulls))
        return np.maximum(values[::-1], 0) / or_one(values.sum()), vectors.T[::-1]

    def sensitivities(self, network: Network) -> Array:
        """Return each row's information on the indices, of shape (n, d, d)."""
        state = self.activations(network)
        slopes = np.array([network.backward(state, scores)[0] for scores in self._roots(state)])
        return np.einsum("kan,kbn->nab", slopes, slopes)


def _chunk_sums(network: Network, law: Responses, coordinates: Coordinates, rows: Chunk) -> tuple[Array, ...]:
    x = centred(rows.X, coordinates.mean)
    indices = placed_like(network.directions @ coordinates.axes.T, x) @ x.T
    state = network.forward(indices, coordinates.constants(rows, x))
    return _sums(network, law, state, law.encode(rows.y), rows.w, x)


def _sums(
    network: Network, law: Responses, state: Activations, coded: list[Array], weights: Array, x: Array
) -> tuple[Array, ...]:
    losses, scores = law.losses(state.outputs, coded)
    scores = scores * weights
    by_index, by_unit = network.backward(state, scores)
    return losses @ weights, by_index @ x, by_unit @ state.inputs.T, scores @ state.features.T
