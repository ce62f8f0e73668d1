"""Look inside a fitted model, be it an estimator, a regressor or a pipeline."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from ..core.arrays import Array, row_squares
from ..core.whitening import whiten


def steps_of(model: Any) -> list[Any]:
    """Return a pipeline's estimators, or a lone estimator as a list of one."""
    return [step for _, step in model.steps] if hasattr(model, "steps") else [model]


def final_step(model: Any) -> Any:
    return steps_of(model)[-1]


def reducer_of(model: Any) -> Any:
    """Return the estimator that found a model's directions."""
    return getattr(final_step(model), "reducer_", final_step(model))


def preprocessed_rows(model: Any, X: Any) -> Any:
    """Return rows as a pipeline's last step sees them."""
    for step in steps_of(model)[:-1]:
        X = step._of_rows()(X)
    return X


def column_names(model: Any) -> list[str]:
    return [model._schema.name(column) for column in range(model.n_features_in_)]


def standardised_loadings(reducer: Any) -> Array:
    """Return how much each index moves for a standard deviation of each column."""
    return reducer.components_ * reducer.scale_


def half_widths(reducer: Any, level: float) -> Array | None:
    errors = getattr(reducer, "standard_errors_", None)
    return None if errors is None or not reducer.dimension_ else ndtri((1 + level) / 2) * errors


def cancelling(reducer: Any) -> Array:
    """Mark the few columns of which the others explain over 99.99%, in a fit that does not regularise them."""
    marked = np.zeros(reducer.n_features_in_, dtype=bool)
    if getattr(reducer, "loglik_", None) is not None:
        marked = row_squares(whiten(reducer._pencil.covariance).matrix()) * reducer.scale_**2 > 1e4
    # Where many columns are so, as in spectra, none stands out.
    return marked & (1 < marked.sum() <= 10)
