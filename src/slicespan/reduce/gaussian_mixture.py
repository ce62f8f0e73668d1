"""Weighted Gaussian mixtures with a shared covariance, for the components within a slice.

scikit-learn's mixture takes no row weights, and its random start would let row order matter.
"""

import numpy as np

from ..core.arrays import Array, row_squares
from ..core.whitening import whiten

_MOST_COMPONENTS, _MOST_ITERATIONS = 4, 50
# EM runs on at most about this many rows of a slice; all rows are then assigned.
_FIT_ROWS = 2000


def component_numbers(z: Array, weights: Array) -> Array:
    """Return each row's most likely component, for rows of one slice whitened by the whole sample's covariance."""
    z = z - np.average(z, axis=0, weights=weights)
    step = -(-len(z) // _FIT_ROWS)
    rows, weights = z[::step], weights[::step]
    n, p = weights.sum(), z.shape[1]
    covariance = (rows.T * weights) @ rows / n + 1e-3 * np.eye(p)
    # Components lie apart along the axis where the slice is widest.
    widest = rows @ np.linalg.eigh(covariance)[1][:, -1]
    widest *= 1 if weights @ widest**3 >= 0 else -1
    order = np.argsort(widest)
    rank = np.empty(len(rows))
    rank[order] = (np.cumsum(weights[order]) - weights[order] / 2) / n
    best, scores = np.inf, np.zeros((1, p + 1))
    for count in range(1, _MOST_COMPONENTS + 1):
        if count > 1 and len(rows) < count * (p + 5):
            break
        loglik, found = _em(rows, weights, covariance, np.eye(count)[(rank * count).astype(int)])
        bic = -2 * loglik + count * (p + 1) * np.log(n)
        if bic >= best:
            break
        best, scores = bic, found
    return np.unique((z @ scores[:, 1:].T + scores[:, 0]).argmax(axis=1), return_inverse=True)[1]


def _em(rows: Array, weights: Array, total: Array, memberships: Array) -> tuple[float, Array]:
    """Return the log-likelihood, and each component's linear score: an intercept, then slopes."""
    n, loglik = weights.sum(), -np.inf
    for _ in range(_MOST_ITERATIONS):
        weighted = memberships * weights[:, None] + 1e-12
        sizes = weighted.sum(axis=0)
        means = weighted.T @ rows / sizes[:, None]
        whitening = whiten(total - (means.T * sizes) @ means / n)
        centres = whitening.apply(means)
        scores = np.column_stack([np.log(sizes / n) - row_squares(centres) / 2, whitening.lift(centres)])
        logits = scores[:, 1:] @ rows.T + scores[:, :1]
        top = logits.max(axis=0)
        odds = np.exp(logits - top)
        memberships = (odds / odds.sum(axis=0)).T
        # The rows' own quadratic term is n trace(W⁻¹ T), with T the total covariance.
        quadratic = n * (len(total) + sizes @ row_squares(centres) / n)
        previous = loglik
        loglik = weights @ (top + np.log(odds.sum(axis=0))) - (quadratic + n * whitening.log_det) / 2
        if loglik - previous < 1e-4 * n:
            break
    return float(loglik), scores
