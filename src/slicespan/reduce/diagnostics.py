"""Standard errors and checks of a fit."""

import numpy as np

from ..core.arrays import Array, or_one
from ..core.bases import basis_times
from ..core.chunk import Chunk
from ..core.uncertainty import (
    cancelling_columns,
    evenly_spaced_runs,
    likelihood_errors,
    sandwich_factor,
    unfixed_columns,
    without_unfixed,
)
from ..model.reduction import Diagnostics, Reduction
from .linearity import check_linearity

# A normal law has 3.
_LIGHT_KURTOSIS = 4


def diagnose(reduction: Reduction, rows: Chunk | None) -> Diagnostics:
    linearity, inflation = None, 1.0
    if rows is not None:
        weights = reduction.weighted(rows).weights
        linearity = check_linearity(rows.X - reduction.mean, reduction.components, weights)
    if (likelihood := reduction.likelihood) is None:
        return Diagnostics(linearity=linearity)
    if rows is not None and reduction.efficiency == 1:
        squares = ((rows.X - reduction.mean) / or_one(reduction.scale)) ** 2
        if np.vdot(squares, squares) > _LIGHT_KURTOSIS * squares.size:
            inflation = max(variance_inflation(reduction, rows), 1.0)
    errors = likelihood_errors(
        reduction.components,
        reduction.eigenvalues,
        likelihood.covariance,
        reduction.n_samples,
        # Each column uses up an independent row. Half of them are always left.
        min(likelihood.rank * reduction.design_effect, max(reduction.n_samples / 2, likelihood.rank)),
        inflation / reduction.efficiency,
    )
    errors *= np.sqrt(reduction.column_effects())
    return checked_loadings(errors, likelihood.covariance)._replace(linearity=linearity)


def checked_loadings(errors: Array, covariance: Array) -> Diagnostics:
    """Return the standard errors of those loadings that the data can fix, and name the others."""
    return Diagnostics(
        without_unfixed(errors, covariance), None, cancelling_columns(covariance), unfixed_columns(covariance)
    )


def variance_inflation(reduction: Reduction, rows: Chunk) -> float:
    """Return how much more the directions vary, going by these rows, than the likelihood implies."""
    assert reduction.likelihood is not None and reduction.basis is not None
    rows = evenly_spaced_runs(rows)
    means = basis_times(reduction.basis(rows), reduction.likelihood.slopes)
    # A frequency counts once in the variance, where a Student weight counts twice.
    root, robust = np.sqrt(rows.weights)[:, None], reduction.weighted(rows._replace(w=None)).weights
    z, covariance = (rows.X - reduction.mean) * root, reduction.likelihood.covariance
    return sandwich_factor(z, means * root, robust, reduction.components, covariance) / reduction.efficiency
