"""Cook's (2004) marginal coordinate test, and Wald's for a forward fit: do some predictors add anything to the
others?
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space
from scipy.special import chdtrc

from ..core.arrays import Array, or_one
from ..core.subspaces import orthonormal
from ..core.whitening import whiten
from ..model.reduction import Wald


class Scores(NamedTuple):
    """What the general law needs of some rows."""

    #: The centred predictors, and the basis of y, centred and whitened.
    z: Array
    basis: Array
    #: Frequencies that sum to one, and the weights that the fit added to them.
    shares: Array
    robust_weights: Array


def coordinate_tests(
    covariance: Array,
    between: Array,
    sizes: Array,
    h: int,
    sets: list[list[int]],
    efficiency: float,
    fitted: int,
    scores: Scores | None,
) -> tuple[Array, Array]:
    """Return the statistic and p-value for each set of columns. `sizes` has each column's effective rows.

    Under the null the statistic is a weighted sum of chi-squares. The weights come from the
    eigenvalues if X given y has a constant covariance, and from `scores` in general.
    """
    factor = whiten(covariance).matrix()
    whitened = between @ factor
    unexplained = 1 - np.pad(np.linalg.svd(whitened, compute_uv=False) ** 2, (0, h))[:h]
    # Student weights have adapted to the `fitted` directions, and add to the variance along those alone.
    unexplained *= np.where(np.arange(h) < fitted, 1 / efficiency, efficiency)
    if scores is not None:
        z = scores.z @ factor
        slopes = (z.T * (scores.shares * scores.robust_weights)) @ scores.basis
        residuals = (scores.basis - z @ slopes) * (np.sqrt(scores.shares) * scores.robust_weights)[:, None]
        residuals = residuals @ np.linalg.svd(slopes.T @ slopes)[0]
        residuals[:, :fitted] /= efficiency
    statistics, p_values = np.zeros(len(sets)), np.ones(len(sets))
    for k, columns in enumerate(sets):
        axes = _beyond_the_others(factor, covariance, columns)
        if not len(axes):
            continue
        statistics[k] = sizes[columns].min() * np.sum((whitened @ axes.T) ** 2)
        if scores is None:
            total, squares = len(axes) * unexplained.sum(), len(axes) * np.sum(unexplained**2)
        else:
            products = (residuals[:, :, None] * (z @ axes.T)[:, None, :]).reshape(len(z), -1)
            variance = products.T @ products
            total, squares = np.trace(variance), np.sum(variance**2)
        # Bentler and Xie (2000): one chi-square with the same mean and variance.
        df = max(total**2 / max(squares, 1e-300), 1e-9)
        p_values[k] = chdtrc(df, statistics[k] * df / max(total, 1e-300))
    return statistics, p_values


def _beyond_the_others(factor: Array, covariance: Array, columns: list[int]) -> Array:
    """Return whitened axes, as rows, that span what some columns hold and the other columns do not."""
    spread = np.sqrt(covariance.diagonal())[:, None]
    if factor.shape[0] == factor.shape[1]:
        return orthonormal(factor[columns])
    return null_space(np.delete(covariance @ factor / or_one(spread), columns, axis=0), rcond=1e-7).T


def wald_tests(wald: Wald, effects: Array, dropped: list[int], sets: list[list[int]]) -> tuple[Array, Array]:
    """Return the statistic and p-value for each set having no loadings, given that the `dropped` columns have none.

    `effects` has each column's design effect, over that which the covariance allows for already.
    """

    def distance(columns: list[int]) -> tuple[float, int]:
        axes = (
            _beyond_the_others(wald.axes, wald.spread, columns)
            if columns
            else np.empty((0, wald.axes.shape[1]))
        )
        values = (wald.directions @ axes.T).ravel()
        covariance = np.einsum("ki,aibj,lj->akbl", axes, wald.covariance, axes, optimize=True).reshape(
            len(values), len(values)
        )
        # A column that is a direction by itself has no variance along it.
        covariance += 1e-9 * np.einsum("aiai", wald.covariance) * np.eye(len(values)) + 1e-30 * np.eye(
            len(values)
        )
        return float(values @ np.linalg.solve(covariance, values)), len(values)

    statistics, df = (np.array([distance(dropped + own) for own in sets]) - distance(dropped)).T
    statistics = np.maximum(statistics, 0) / [effects[own].max() for own in sets]
    return statistics, np.where(df > 0, chdtrc(np.maximum(df, 1), statistics), 1.0)
