"""What the analyses share."""

from collections.abc import Callable
from typing import Any, TypeVar

from sklearn.base import clone

from ..core.threads import one_blas_thread
from ..data.source import Source
from ..errors import OptionError
from ..estimators.base import InverseRegression

Result = TypeVar("Result")


def analyse(
    estimator: Any, X: Any, y: Any, sample_weight: Any, analysis: Callable[[Any, Source], Result]
) -> Result:
    """Run `analysis` on an unfitted copy of the estimator and the checked data."""
    if not isinstance(estimator, InverseRegression):
        raise OptionError(
            f"The first argument must be SIR or one of its family, not {type(estimator).__name__}."
        )
    with one_blas_thread:
        return estimator._training_source(X, y, sample_weight).fitted(
            lambda source: analysis(clone(estimator), source)
        )
