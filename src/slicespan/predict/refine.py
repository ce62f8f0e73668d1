"""Refine directions against prediction error: alternate the link with a penalised Gauss-Newton step."""

import numpy as np

from ..core.arrays import Array, or_one
from ..core.ridge import fit_ridge
from ..core.spline import fit_spline

_STEPS = 10
# Stop when a step changes the predictions by less than this share of the residuals' variance.
_SETTLED = 2e-3


def refine(Z: Array, y: Array, weights: Array, start: Array, damped: bool) -> Array:
    """Return directions in the coordinates of the centred rows Z.

    Linearising g(Bz) in B makes each step a ridge regression on the rows g′ ⊗ z. The penalty is on
    B itself, so under a linear link the result is ordinary ridge regression.
    """
    n, directions = len(y), start
    indices = Z @ directions.T
    link = fit_spline(indices, y, weights, rough=True)
    fitted, slopes = link.with_gradient(indices)
    stride, moved = 1.0, np.inf
    for _ in range(_STEPS):
        # Scale each index so that its prior's width follows its bearing on y.
        bearing = or_one(np.sqrt(np.average(slopes**2, axis=0, weights=weights)) * link.scale)
        widths = link.scale / np.sqrt(bearing / bearing.max())
        jacobian = ((slopes * widths)[:, :, None] * Z[:, None, :]).reshape(n, -1)
        target = y - fitted + np.sum(slopes * indices, axis=1)
        size = or_one(np.abs(jacobian).max())
        step = fit_ridge(np.column_stack([np.ones(n), slopes]), jacobian / size, target, weights)
        proposed = step.penalised.reshape(len(directions), -1) * widths[:, None] / size
        if not (np.abs(Z @ proposed.T).max(axis=0) > 1e-6 * link.scale).all():
            break
        directions = directions + stride * (proposed - directions)
        indices = Z @ directions.T
        link, previous = fit_spline(indices, y, weights, link.compress, rough=True), fitted
        fitted, slopes = link.with_gradient(indices)
        before, moved = moved, weights @ (fitted - previous) ** 2
        if moved < _SETTLED * (weights @ (y - fitted) ** 2):
            break
        # On collinear columns full steps can swing ever wider, and rounding then decides where they end.
        if damped and moved > before:
            stride /= 2
    return directions
