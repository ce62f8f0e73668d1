"""What the analyses share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from ..data.designing import with_design
from ..data.inputs import training_source
from ..data.source import Source
from ..reduce.grouping import with_observations
from ..reduce.reducer import Reducer, reducer_of

if TYPE_CHECKING:
    from ..estimators.reducers import ReducerEstimator

#: `SIR` or one of its family, or the result of `make_reducer`.
AnyReducer: TypeAlias = "Reducer | ReducerEstimator"
Result = TypeVar("Result")


def analyse(
    estimator: AnyReducer,
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    analysis: Callable[[Reducer, Source], Result],
) -> Result:
    """Run `analysis` on the estimator's method and the checked data."""
    reducer = reducer_of(estimator)
    source = training_source(reducer.title, X, y, sample_weight, groups=groups)
    return with_design(
        source, lambda _, encoded: analysis(reducer, with_observations(encoded, reducer.independent))
    )
