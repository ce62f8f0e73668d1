"""From a command's options to estimators."""

from inspect import signature
from typing import Any

from sklearn.pipeline import Pipeline

import slicespan

from ..choices import CLASS_NAMES
from ..data.files import FileSource
from ..errors import OptionError
from .flags import Options
from .progress import Progress

_ESTIMATOR_OPTIONS = ("n_components", "n_slices", "basis", "alpha", "regularization", "penalty", "noise")


def estimator_options(options: Options) -> Options:
    given = {name: options[name] for name in _ESTIMATOR_OPTIONS if options.get(name) is not None}
    return given | ({"regularization": None} if given.get("regularization") == "none" else {})


def named_estimator(method: str, options: Options) -> Any:
    """Return the estimator that a word of `--method` names. Auto starts from SIR."""
    kind, given = getattr(slicespan, CLASS_NAMES.get(method, "SIR")), estimator_options(options)
    if foreign := [
        name
        for name in given
        if name not in signature(kind).parameters or (name, method) == ("alpha", "sir2")
    ]:
        raise OptionError(f"--{foreign[0]} does not apply to --method {method}.")
    return kind(**given | ({"alpha": 1.0} if method == "sir2" else {}))


def asked_method(options: Options) -> str:
    return options.get("method") or ("sir-alpha" if options.get("alpha") is not None else "auto")


def chosen_estimator(source: Any, options: Options, progress: Progress) -> tuple[Any, str | None]:
    """Return the estimator that the options name or, for auto, the one that the data call for and why."""
    method = asked_method(options)
    estimator = named_estimator(method, options)
    if method != "auto":
        return estimator, None
    source.settle()
    progress.stage("Choosing a method")
    choice = slicespan.choose_method(source, **estimator_options(options))
    return choice.estimator, choice.reason


def preprocessor(options: Options) -> Any:
    return slicespan.Preprocess(list(options["preprocess"])) if options["preprocess"] else None


def preprocessed(source: FileSource, step: Any) -> Any:
    return source if step is None else step.fit(source).transform(source)


def chained(step: Any, estimator: Any) -> Any:
    return estimator if step is None else Pipeline([("preprocess", step), ("model", estimator)])
