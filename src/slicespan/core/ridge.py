"""Ridge regression that chooses its own penalty."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .arrays import Array, row_squares

_RELATIVE_PENALTIES = np.geomspace(1e3, 1e-12, 61)[:, None]


class RidgeFit(NamedTuple):
    #: The coefficients of the unpenalised terms, and of the penalised ones.
    free: Array
    penalised: Array
    #: Returns the weighted squared error of predicting each row from the others.
    left_out_error: Callable[[], float]


def fit_ridge(free: Array, penalised: Array, y: Array, weights: Array) -> RidgeFit:
    """Regress y on both sets of terms, with the penalty that maximises the restricted likelihood."""
    root = np.sqrt(weights / weights.mean())[:, None]
    axes, singular, mixing = np.linalg.svd(free * root, full_matrices=False)
    kept = singular > 1e-10 * singular[0]
    axes, solver = axes[:, kept], mixing[kept].T / singular[kept]
    terms, target = penalised * root, y * root[:, 0]
    overlap, explained = axes.T @ terms, axes.T @ target
    terms -= axes @ overlap
    target -= axes @ explained
    values, vectors = _principal_axes(terms)
    moment = target @ terms @ vectors
    coefficients, shrunk = np.zeros(len(values)), values
    if len(values) and (spare := len(y) - axes.shape[1]) > 0:
        grid = values[-1] * _RELATIVE_PENALTIES
        misfit = np.maximum(
            target @ target - (moment**2 / (values + grid)).sum(axis=1), 1e-14 * (target @ target) + 1e-300
        )
        shrunk = values + grid[np.argmin(spare * np.log(misfit) + np.log1p(values / grid).sum(axis=1))]
        coefficients = moment / shrunk
    found = vectors @ coefficients

    def left_out_error() -> float:
        leverage = row_squares(axes) + row_squares(terms @ (vectors / np.sqrt(shrunk)))
        return float(np.sum(((target - terms @ found) / np.maximum(1 - leverage, 1e-9)) ** 2))

    return RidgeFit(solver @ (explained - overlap @ found), found, left_out_error)


def _principal_axes(terms: Array) -> tuple[Array, Array]:
    """Return the eigenvalues of termsᵀ terms that rounding leaves, ascending, and their vectors."""
    wide = terms.shape[1] > terms.shape[0]
    values, vectors = np.linalg.eigh(terms @ terms.T if wide else terms.T @ terms)
    kept = values > max(1e-14 * values.max(initial=0), 1e-18)
    values, vectors = values[kept], vectors[:, kept]
    return values, terms.T @ vectors / np.sqrt(values) if wide else vectors
