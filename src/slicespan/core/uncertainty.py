"""Large-sample standard errors of the directions of inverse regression."""

import numpy as np

from .arrays import Array, row_squares
from .chunk import Chunk
from .whitening import whiten

_RUNS, _MOST_RUN_ROWS = 20, 2500


def loading_errors(
    directions: Array, eigenvalues: Array, covariance: Array, n: float, inflation: float = 1.0
) -> Array:
    """Return standard errors for directions of unit variance, by the theory of canonical variates.

    `inflation` multiplies the variance of the part that turns a direction out of the span.
    """
    d = len(directions)
    own = np.clip(eigenvalues[:d], 1e-12, 1 - 1e-12)[:, None]
    squares = directions**2
    outside = np.maximum((whiten(covariance).matrix() ** 2).sum(axis=1) - squares.sum(axis=0), 0)
    gaps = np.maximum((own - own.T) ** 2, 1e-24)
    # Directions also turn into each other, and their scale is estimated.
    within = np.where(np.eye(d, dtype=bool), 0.5, (1 - own) * (own + own.T - 2 * own * own.T) / gaps)
    return np.sqrt((inflation * (1 - own) / own * outside + within @ squares) / n)


def without_chance(eigenvalues: Array, n: float, p: int, h: int) -> Array:
    """Return eigenvalues less the part that fitting p loadings and h slice means adds by chance."""
    return np.maximum(1 - (1 - eigenvalues) / max(1 - (p + h) / n, 0.5), 1e-4)


def evenly_spaced_runs(rows: Chunk) -> Chunk:
    """Return as many of the rows as `sandwich_factor` needs."""
    if rows.n_rows <= _RUNS * _MOST_RUN_ROWS:
        return rows
    starts = np.arange(_RUNS) * (rows.n_rows // _RUNS)
    return rows.take((starts[:, None] + np.arange(_MOST_RUN_ROWS)).ravel())


def sandwich_factor(z: Array, fitted: Array, weights: Array, directions: Array, covariance: Array) -> float:
    """Return the observed variance of the score for the directions, over the variance that the model implies.

    `z` holds the centred rows in their order, and `fitted` the mean of the indices given each y.
    Sums over runs of consecutive rows take in serial correlation as well as heavy tails.
    """
    whitening = whiten(covariance)
    (n, d), free = fitted.shape, whitening.rank - len(directions)
    n_runs = min(_RUNS, n)
    if free < 1:
        return 1.0
    indices = z @ directions.T
    weighted = indices.T * weights
    residuals = fitted - indices @ np.linalg.lstsq(weighted @ indices, weighted @ fitted)[0]
    residuals *= weights[:, None] / np.sqrt(np.maximum(weights @ residuals**2, 1e-300))
    # A far-out row pulls the fit to itself, and so hides its own residual.
    leverage = weights * row_squares(z @ whitening.matrix())
    residuals /= np.sqrt(np.maximum(1 - leverage * whitening.rank / leverage.sum(), 0.05))[:, None]
    used = n // n_runs * n_runs
    sums = residuals[:used].reshape(n_runs, -1, d).transpose(0, 2, 1) @ z[:used].reshape(
        n_runs, -1, z.shape[1]
    )
    sums = (sums - sums.mean(axis=0)).reshape(n_runs * d, -1)
    across = np.sum(whitening.apply(sums) ** 2) - np.sum((sums @ directions.T) ** 2)
    return float(across / (d * free) * n_runs / (n_runs - 1) * n / used)


def sandwich_dof(df: int) -> int:
    """Return the degrees of freedom of a sandwich factor for a statistic that has `df`."""
    return (_RUNS - 1) * df


def likelihood_errors(
    directions: Array, eigenvalues: Array, covariance: Array, n: float, rank: float, inflation: float
) -> Array:
    """Return `loading_errors` for a fit on n rows of which `rank` went into Σ."""
    return loading_errors(directions, eigenvalues, covariance, max(n - rank, 1), inflation)


def unfixed_columns(covariance: Array) -> tuple[int, ...]:
    """Return the columns, constants apart, that take part in an exact linear relation: diag(Σ Σ⁺) is below one."""
    factor = whiten(covariance).matrix()
    spanned = np.sum(covariance @ factor * factor, axis=1)
    return tuple(np.flatnonzero((spanned < 1 - 1e-4) & (covariance.diagonal() > 0)).tolist())


def without_unfixed(errors: Array, covariance: Array) -> Array:
    """Return standard errors with NaN where any loading would give the same indices."""
    unfixed = covariance.diagonal() == 0
    unfixed[list(unfixed_columns(covariance))] = True
    return np.where(unfixed, np.nan, errors)


def cancelling_columns(covariance: Array) -> tuple[int, ...]:
    """Return the columns of which the others explain over 99.99%. Where many are so, as in spectra, none stands out."""
    marked = np.flatnonzero(row_squares(whiten(covariance).matrix()) * covariance.diagonal() > 1e4)
    return tuple(marked.tolist()) if 1 < len(marked) <= 10 else ()
