"""The weighted lasso that sparse SIR rests on."""

import warnings

import numpy as np
from sklearn.linear_model import lasso_path

from ..core.arrays import Array
from ..core.chunk import Chunk

_STEPS = 24


def _path(X: Array, y: Array, weights: Array, penalties: Array) -> Array:
    """Return a column of coefficients for each penalty, for centred X and y."""
    root = np.sqrt(weights / weights.mean())
    rows, target = X * root[:, None] if np.ptp(root) else X, y * root
    # From the products of tall rows, a step costs p² and the rows need no column-major copy.
    products = (
        {"precompute": rows.T @ rows, "Xy": target @ rows, "check_input": False}
        if len(X) > X.shape[1]
        else {}
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Objective did not converge")
        return lasso_path(
            rows, target, alphas=np.minimum(penalties, 1e3), tol=1e-5, copy_X=False, **products
        )[1]


def penalties_for(X: Array, y: Array, weights: Array) -> Array:
    """Return a path from a penalty that keeps no column. With wide data it stops short of a perfect fit."""
    largest = np.abs((weights * y) @ X).max() / weights.sum()
    weakest = 0.3 * np.sqrt(np.log(X.shape[1] + 1) / weights.sum()) if X.shape[1] > weights.sum() / 2 else 0
    return np.append(
        np.inf, np.geomspace(0.9 * largest, np.clip(weakest / 2, largest / 300, largest / 2), _STEPS)
    )


def lasso_solution(X: Array, y: Array, weights: Array, penalty: float) -> Array:
    """Return the coefficients, with the penalty lowered if need be so that at least one column enters."""
    largest = np.abs((weights * y) @ X).max() / weights.sum()
    return _path(X, y, weights, np.geomspace(0.9 * largest, min(penalty, 0.9 * largest), 5))[:, -1]


def lasso_losses(train: Chunk, test: Chunk, penalties: Array) -> Array:
    """Return held-out squared errors by penalty and row. The response is the chunks' `design`."""
    x_mean, y_mean = (np.average(values, axis=0, weights=train.w) for values in (train.X, train.basis_values))
    coefficients = _path(train.X - x_mean, train.basis_values - y_mean, train.w, penalties)
    return ((test.X - x_mean) @ coefficients + y_mean - test.basis_values[:, None]).T ** 2
