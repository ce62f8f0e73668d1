"""The fields of a predictor in a model file. "p" is the number of columns that a function takes."""

import numpy as np

from .fields import (
    COUNT,
    FLAG,
    NUMBER,
    OPTION,
    TEXT,
    Converted,
    Either,
    Malformed,
    Many,
    Maybe,
    Numbers,
    Record,
    Scalar,
    Sizing,
    Unsized,
)
from .intervals import Calibration
from .links import BlendedSplines, OnIndices, PiecewiseLink, SplineLink
from .predictor import Accuracy, HeldOut, Predictor, PredictorOptions, Response, Suspect
from .preprocessing import Transform
from .region import Limits, TrainingRegion
from .surface import Bands, Blend, Straightening, Surface, View

VIEW = Record(
    View,
    bands=Maybe(
        Record(
            Bands,
            columns=Numbers("bands", kind="i"),
            transforms=Many(Record(Transform, name=TEXT, learned=Maybe(Numbers("bands"))), collect=tuple),
        )
    ),
    mean=Numbers("p"),
    projection=Maybe(Numbers("p", None)),
    straightening=Maybe(
        Record(
            Straightening,
            centre=Numbers("z"),
            gain=Numbers("z"),
            bent=Numbers("z", kind="b"),
            mean=Numbers("z"),
            scale=Numbers("z"),
        )
    ),
)
_SURFACE = Record(
    Surface,
    view=VIEW,
    axes=Numbers(None, "axes"),
    knots=Numbers(None, "axes"),
    coefficients=Numbers(None, None),
)
_BLEND = Record(Blend, surfaces=Many(_SURFACE, "members"), weights=Numbers("members"))
_SPLINE = Record(
    SplineLink,
    centre=Numbers("indices"),
    scale=Numbers("indices"),
    compress=FLAG,
    knots=Numbers("knots", "indices"),
    linear=Numbers(None),
    bends=Numbers("knots"),
)
ON_INDICES = Record(
    OnIndices,
    centre=Numbers("p"),
    directions=Sizing(Numbers(None, "p"), lambda directions: {"p": len(directions)}),
    link=Either(
        blend=_BLEND,
        piecewise=Record(PiecewiseLink, indices=Numbers("points"), values=Numbers("points")),
        spline=_SPLINE,
        splines=Record(BlendedSplines, links=Many(_SPLINE, "links"), weights=Numbers("links")),
    ),
)
_ACCURACY = Record(Accuracy, error=NUMBER, score=NUMBER)
CALIBRATION = Record(
    Calibration,
    keys=Numbers("bins"),
    errors=Numbers("bins"),
    tails=Numbers("tails"),
    scores=Numbers("tails"),
    logarithmic=FLAG,
)
LABELS = Many(Scalar("a label", lambda node: isinstance(node, str | int | float)), collect=tuple)
_RESPONSE = Record(
    Response,
    function=Either(blend=_BLEND, on_indices=ON_INDICES),
    directions=Numbers(None, "p"),
    floor=NUMBER,
    classes=LABELS,
    calibration=Maybe(CALIBRATION),
    spread=Maybe(Unsized(_SURFACE)),
    limits=Maybe(Record(Limits, low=Numbers("limits"), high=Numbers("limits"))),
    held_out=Maybe(
        Record(
            HeldOut,
            candidates=Many(TEXT, "candidates"),
            errors=Many(NUMBER, "candidates"),
            weights=Many(NUMBER, "candidates"),
            accuracy=_ACCURACY,
            dimension=COUNT,
            refined=FLAG,
            by_dimension=Converted(
                Many(Record(tuple, dimension=COUNT, accuracy=_ACCURACY)), dict.items, dict
            ),
            curve=Maybe(Numbers(None, 4)),
            confusion=Maybe(Numbers("classes", "classes")),
        )
    ),
    suspects=Many(Record(Suspect, row=COUNT, size=NUMBER, left_out=FLAG)),
)
PREDICTOR = Converted(
    Record(
        Predictor,
        options=Record(PredictorOptions, link=OPTION, refine=OPTION, preprocess=OPTION),
        centre=Numbers("p"),
        responses=Many(_RESPONSE),
        region=Maybe(
            Record(
                TrainingRegion,
                mean=Numbers("p"),
                scale=Numbers("p"),
                axes=Numbers("p", "axes"),
                variances=Numbers("axes"),
                remainder=NUMBER,
                limit=NUMBER,
            )
        ),
        ranges=Maybe(Record(Limits, low=Numbers("p"), high=Numbers("p"))),
    ),
    reading=lambda predictor: _tried(predictor),
)


def _tried(predictor: Predictor) -> Predictor:
    """Apply it to one row, which shows whether its parts fit each other."""
    try:
        with np.errstate(all="ignore"):
            predicted = predictor.predict(X := predictor.centre[None])
            predictor.excess(X, predicted)
            if any(response.calibration for response in predictor.responses):
                predictor.bounds(0.01, X, predicted)
    except (ValueError, IndexError, TypeError, AssertionError) as error:
        raise Malformed(f"the predictor's parts do not fit each other ({error})") from None
    if predicted.shape != (1, len(predictor.classes) or len(predictor.responses)):
        raise Malformed("the predictor has the wrong number of outputs")
    if any(
        own.held_out and not any(weight > 0 for weight in own.held_out.weights) for own in predictor.responses
    ):
        raise Malformed("no candidate has any weight")
    return predictor
