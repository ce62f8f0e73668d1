"""Between models and estimators: loading, pipelines, and the functions that return an estimator."""

import os
from dataclasses import asdict, dataclass, replace
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from ..data.designing import with_design
from ..data.inputs import training_source
from ..model.file import load_model
from ..model.model import Model
from ..reduce.choice import choose_reducer
from ..reduce.grouping import with_observations
from .base import ModelEstimator
from .predictors import SIRClassifier, SIRRegressor
from .preprocessing import Preprocess
from .reducers import ReducerEstimator, estimator_for
from .stream import StreamSIR


def load(path: str | os.PathLike[str]) -> BaseEstimator:
    """Read a model that `save` or the command line wrote, in this release or an earlier one.

    Returns
    -------
    estimator
        Fitted, and of the class that was saved. A model from the command line is a `SIRRegressor` or a
        `SIRClassifier` if it has a link.
    """
    return as_estimator(load_model(path))


def as_estimator(model: Model) -> BaseEstimator:
    last = _unfitted(model).with_model(replace(model, earlier=(), step_name=None))
    if model.step_name is None:
        return last
    steps = [(name, "passthrough" if step is None else as_estimator(step)) for name, step in model.earlier]
    return Pipeline([*steps, (model.step_name, last)])


def _unfitted(model: Model) -> ModelEstimator:
    if model.method is None:
        return Preprocess(",".join(transform.name for transform in model.design.transforms))
    reducer = estimator_for(model.method)
    inner = reducer if model.method.given else None
    if model.stream is not None:
        return StreamSIR(inner, **asdict(model.stream.options))
    if (predictor := model.predictor) is None:
        return reducer
    asked = predictor.options
    return (
        SIRClassifier(inner, preprocess=asked.preprocess)
        if predictor.classes
        else SIRRegressor(inner, **asked._asdict())
    )


@dataclass
class MethodChoice:
    """An unfitted estimator, and why it was chosen."""

    estimator: ReducerEstimator
    reason: str


def choose_method(
    X: Any, y: Any = None, *, sample_weight: Any = None, groups: Any = None, **options: Any
) -> MethodChoice:
    """Choose among SIR, Student SIR and refined SIR, on a sample of the rows.

    `RefinedSIR` is taken where its indices say clearly more of y, where it finds a direction that SIR misses, or
    where the linearity condition fails. Otherwise it is `StudentSIR` under heavy tails, and `SIR` under light ones.
    `options`, such as `n_components`, go to the estimators.

    Returns
    -------
    MethodChoice
        An unfitted `estimator`, and the `reason` in words.

    Examples
    --------
    >>> import slicespan as ss
    >>> X, y, _ = ss.datasets.make_model("symmetric", 500, random_state=0)
    >>> ss.choose_method(X, y).estimator
    RefinedSIR()
    """
    data = training_source("choose_method", X, y, sample_weight, groups=groups)
    reducer, reason = with_design(
        data,
        lambda _, source: choose_reducer(
            options, with_observations(source, options.get("independent", False))
        ),
    )
    return MethodChoice(estimator_for(reducer.as_method()), reason)
