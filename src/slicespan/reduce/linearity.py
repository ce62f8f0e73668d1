"""A diagnostic for SIR's condition that E[X | BᵀX] be linear."""

import numpy as np
from scipy.special import chdtrc

from ..core.arrays import Array, or_one
from ..core.whitening import whiten
from ..model.reduction import Linearity


def check_linearity(z: Array, directions: Array, weights: Array) -> Linearity:
    """Regress each centred column on the indices, and look for a bend or a kink in what is left."""
    root = np.sqrt(weights / weights.sum())
    # No indicator is linear in an index, and no transformation makes it so. Its levels may also shift the others.
    two_valued = ((z == z.min(axis=0)) | (z == z.max(axis=0))).all(axis=0)
    indices = directions @ z.T
    # Bounded bends and a sandwich variance keep heavy tails alone from raising the alarm.
    bounded = np.tanh(indices / or_one(2 * np.abs(indices) @ root**2)[:, None])
    square = bounded * bounded
    terms = (
        np.concatenate([np.ones((1, len(z))), z[:, two_valued].T, indices, square, square * bounded]) * root
    )
    gram = terms @ terms.T
    gram.flat[:: len(gram) + 1] += 1e-10 * gram.diagonal() + 1e-30
    axes = whiten(gram).apply(terms.T)
    linear, bends = np.split(axes, [len(terms) - 2 * len(indices)], axis=1)
    z = z * root[:, None]
    residuals = z - linear @ (linear.T @ z)
    squares = residuals * residuals
    left = squares.sum(axis=0)
    explained = (bends.T @ residuals) ** 2 * (left > 1e-7 * np.einsum("ij,ij->j", z, z))
    if not explained.size:
        return Linearity(0, 0.0, 1.0)
    shares = explained.sum(axis=0) / or_one(left)
    column = int(shares.argmax())
    statistic = (explained[:, column] / or_one((bends**2).T @ squares[:, column])).max()
    return Linearity(column, float(shares[column]), min(1.0, explained.size * float(chdtrc(1, statistic))))
