"""A scikit-learn `Pipeline` of slicespan's estimators as one `Model`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sklearn.pipeline import Pipeline

from ..errors import OptionError
from ..model.model import Model, Step, model_of


@model_of.register
def _model_of_pipeline(fitted: Pipeline) -> Model:
    steps = [Step(name, None if step is None else model_of(step)) for name, step in flat_steps(fitted)]
    while steps and steps[-1].model is None:
        steps.pop()
    if not steps or (last := steps[-1].model) is None:
        raise OptionError("This pipeline has no step of slicespan's.")
    return replace(last, earlier=tuple(steps[:-1]), step_name=steps[-1].name)


def flat_steps(estimator: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the steps of nested pipelines in turn, with None for "passthrough"."""
    if not isinstance(estimator, Pipeline):
        yield name, None if isinstance(estimator, str) else estimator
        return
    for inner, step in estimator.steps:
        yield from flat_steps(step, f"{name}-{inner}" if name else inner)
