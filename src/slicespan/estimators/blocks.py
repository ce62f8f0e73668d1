"""Summarise one block of a stream, whichever estimator fits it."""

import numpy as np

from ..core.arrays import Array
from ..core.bases import combine
from ..core.chunk import Chunk
from ..core.folds import distinct_rows
from ..core.pool import Pool
from ..core.prototypes import Prototypes
from ..core.running import MIN_BIN_ROWS
from ..core.subspaces import closeness
from ..core.uncertainty import sandwich_factor
from .base import InverseRegression
from .gaussian import InverseModel
from .resampling import bootstrap_directions

_RESAMPLES = 16
_BLOCK_HALVINGS = 6


def has_likelihood(fitted: InverseRegression) -> bool:
    return isinstance(fitted, InverseModel) and fitted.regularization_ is None


def uncertainty(fitted: InverseRegression, rows: Chunk) -> tuple[float, float | None]:
    """Return a pool's `inflation` and `resampled_dof`."""
    pencil, prior = fitted._full_pencil(rows)
    own = fitted.components_
    if isinstance(fitted, InverseModel) and prior is None:
        assert fitted._slopes is not None
        means = combine(fitted._basis(rows), fitted._slopes)
        weights = fitted._as_weighted(rows).weights
        # A frequency counts once in the variance, where a Student weight counts twice.
        root = np.sqrt(np.maximum(rows.weights, 1e-300))[:, None]
        factor = sandwich_factor(
            (rows.X - pencil.mean) * root, means * root, weights / root[:, 0] ** 2, own, pencil.covariance
        )
        return factor / fitted._efficiency, None
    losses = np.array(
        [
            1 - closeness(other, own, pencil.covariance)
            for other in bootstrap_directions(fitted, rows, _RESAMPLES, 0)
        ]
    )
    # Half of what matching two moments gives, since a few resamples estimate the spread poorly.
    dof = np.clip(losses.mean() ** 2 / max(losses.var(ddof=1), 1e-300), 1, max(own.size - len(own) ** 2, 1))
    return float(pencil.n * losses.mean()), float(dof)


def pool_of(fitted: InverseRegression, rows: Chunk, weight: float) -> Pool:
    pencil, prior = fitted._full_pencil(rows)
    moments = pencil.mean, pencil.covariance, pencil.kernel.matrix(), pencil.trend
    return Pool(
        weight,
        weight**2 / pencil.n,
        *moments,
        pencil.h,
        prior,
        *uncertainty(fitted, rows),
        prototypes_of(fitted, rows, weight),
    )


def prototypes_of(fitted: InverseRegression, rows: Chunk, weight: float) -> Prototypes | None:
    if fitted._schema.labels or rows.y.ndim > 1:
        return None
    rows = distinct_rows(rows)
    n_halvings = int(np.clip(np.log2(rows.n_rows / MIN_BIN_ROWS), 0, _BLOCK_HALVINGS))
    shares: Array = rows.weights * (weight / rows.weights.sum())
    return Prototypes(rows.X, rows.y, shares).condensed(fitted.components_, n_halvings)
