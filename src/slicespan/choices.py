"""The words that options take. The library and the command line share them, and nothing heavy is imported."""

from typing import Any, NamedTuple

BASES = ("slices", "polynomial", "spline")
PRIORS = ("ridge", "tikhonov", "pca", "pca-ridge", "pca-tikhonov")
COMBINATIONS = ("regimes", "adaptive", "average")


class Method(NamedTuple):
    #: As `--method` takes it, and `--json` gives it.
    word: str
    class_name: str
    title: str


METHODS = [
    Method("sir", "SIR", "SIR"),
    Method("student", "StudentSIR", "Student SIR"),
    Method("save", "SAVE", "SAVE"),
    Method("sir-alpha", "SIRAlpha", "SIR-α"),
    Method("sir2", "SIRAlpha", "SIR-II"),
    Method("dr", "DirectionalRegression", "Directional regression"),
    Method("phd", "PHD", "Principal Hessian directions"),
    Method("msir", "MSIR", "Model-based SIR"),
    Method("sparse", "SparseSIR", "Sparse SIR"),
]
CLASS_NAMES = {method.word: method.class_name for method in METHODS}
_STREAM = Method("stream", "StreamSIR", "Stream SIR")


def method_of(estimator: Any) -> Method:
    """Return how an estimator is named. A user's own subclass goes by the name of its class."""
    name = type(estimator).__name__
    known = (method for method in [*METHODS, _STREAM] if method.class_name == name)
    return next(known, Method(name, name, name))
