"""How close two sets of directions are."""

import numpy as np
from numpy.typing import ArrayLike

from ..errors import DataError
from .arrays import Array, or_one


def orthonormal(directions: Array, metric: Array | None = None) -> Array:
    """Return rows that span the same space as `directions`, orthonormal under `metric`."""
    if metric is None:
        unit = directions / or_one(np.linalg.norm(directions, axis=1))[:, None]
        _, singular, rows = np.linalg.svd(unit, full_matrices=False)
        return rows[singular > 1e-12]
    gram = directions @ metric @ directions.T
    lengths = or_one(np.sqrt(np.maximum(gram.diagonal(), 0)))
    values, vectors = np.linalg.eigh(gram / np.outer(lengths, lengths))
    independent = values > 1e-12
    return (vectors[:, independent] / np.sqrt(values[independent])).T @ (directions / lengths[:, None])


def closeness(first: Array, second: Array, metric: Array | None = None) -> float:
    """`proximity` without the checks of its input. An empty span is close to nothing."""
    first, second = orthonormal(first, metric), orthonormal(second, metric)
    cosines = (first if metric is None else first @ metric) @ second.T
    return min(float(np.sum(cosines**2)) / max(len(first), len(second), 1), 1.0)


def proximity(A: ArrayLike, B: ArrayLike, metric: ArrayLike | None = None) -> float:
    """Return r = trace(P_A P_B) / d: 1 where two spans coincide, and 0 where they are orthogonal.

    Parameters
    ----------
    A, B : array of shape (d, p) or (p,)
        Directions, as rows. They need not be orthonormal. Where the spans differ in dimension, d is
        the larger.
    metric : array of shape (p, p), optional
        The inner product. The default, the Euclidean one, depends on the units of X. With the
        covariance of X, r is the mean squared canonical correlation of the indices, and does not.

    Returns
    -------
    float

    Examples
    --------
    >>> round(proximity([1, 0], [3, 4]), 2)
    0.36
    """
    first, second = (np.atleast_2d(np.asarray(rows, dtype=float)) for rows in (A, B))
    p = first.shape[1]
    if first.ndim != 2 or second.ndim != 2 or second.shape[1] != p:
        raise DataError(
            f"Directions must be rows of equal length; the shapes are {first.shape} and {second.shape}."
        )
    if not all(np.isfinite(rows).all() and rows.any() for rows in (first, second)):
        raise DataError("Directions must be finite, and not all zero.")
    inner = None if metric is None else np.asarray(metric, dtype=float)
    if inner is not None and inner.shape != (p, p):
        raise DataError(f"The metric must have shape ({p}, {p}), not {inner.shape}.")
    return closeness(first, second, inner)
