"""The directions along which a prediction changes."""

from collections.abc import Callable

import numpy as np

from ..core.arrays import Array, about_the_mean, or_one, row_squares
from ..core.chunk import Chunk
from ..core.folds import thinned
from ..core.threads import parallel_map
from ..core.wide import leading_axes

_MOST_AXES, _PROBES, _PROBE_CELLS, _STEP = 100, 2000, 2**17, 0.2
# Directions are kept while they have this share of the mean squared gradient.
_LEAST_SHARE = 0.01


def directions_of(function: Callable[[Array], Array], rows: Chunk) -> Array:
    """Return the principal axes of the function's gradients, whose indices are uncorrelated and of unit variance."""
    rows = thinned(rows, 2000)
    z, _ = about_the_mean(rows.X, rows.weights)
    z *= np.sqrt(rows.weights / rows.weights.sum())[:, None]
    if not (spread := np.linalg.norm(z, axis=0)).any():
        return np.empty((0, len(spread)))
    variances, axes = leading_axes(z / or_one(spread), min(_MOST_AXES, max(rows.n_rows // 2, 1)))
    moves, whitening = (
        axes * spread * np.sqrt(variances)[:, None],
        axes / or_one(spread) / np.sqrt(variances)[:, None],
    )
    # The data fix each axis's sign, since a one-sided difference depends on it.
    signs = np.where(np.sin(np.arange(len(z))) @ z @ whitening.T < 0, -1, 1)[:, None]
    points = thinned(rows, max(_PROBES // len(axes), 10)).X
    moves = np.vstack([np.zeros(len(spread)), _STEP * signs * moves])

    def changes(some: Array) -> Array:
        values = function((some[:, None] + moves).reshape(-1, len(spread))).reshape(len(some), len(moves), -1)
        return (values[:, 1:] - values[:, :1]).transpose(0, 2, 1).reshape(-1, len(axes))

    pieces = np.array_split(points, min(-(-len(points) * moves.size // _PROBE_CELLS), len(points)))
    gradients = np.vstack(list(parallel_map(changes, pieces)))
    if not (sizes := row_squares(gradients)).any():
        return np.empty((0, len(spread)))
    # A few rows where the function is steep must not outweigh the rest.
    gradients /= np.sqrt(np.maximum(sizes, np.quantile(sizes[sizes > 0], 0.9)))[:, None]
    shares, found = leading_axes(gradients, len(axes))
    found = found[shares >= _LEAST_SHARE * shares.sum()] @ (signs * whitening)
    return found * np.where(found @ z.T @ np.linspace(0, 1, len(z)) < 0, -1, 1)[:, None]
