"""Every field of a model file of the current version. A stream's are in `stream/format.py`.

Sizes: "p" is the number of columns of X, "inputs" that of the columns given, and "d" the directions kept.
"""

from typing import Any

from ..core.bases import Curve, Slices, Smooth
from ..core.dependence import Dependence
from ..core.tally import Tally
from ..errors import ModelFileError
from .design import Design, Roles
from .expressions import Expression, checked
from .factors import Levels
from .fields import (
    COUNT,
    FLAG,
    NUMBER,
    OPTION,
    TEXT,
    ByName,
    Converted,
    Either,
    Field,
    Later,
    Many,
    Maybe,
    Numbers,
    Record,
    Scalar,
    Sizing,
    deferred,
    one_of,
)
from .model import Method, Model, Step, Unsolved
from .predictor_format import PREDICTOR
from .preprocessing import Transform
from .provenance import Provenance, without_folders
from .reduction import Diagnostics, Likelihood, Linearity, Reduction, Refinement, StudentFit, Validation
from .running import MIN_SAVED_ROWS, Running
from .schema import Schema
from .tails import Tails

VERSION = 2


def _by_position(field: Field) -> Field:
    return Converted(Many(Record(tuple, position=COUNT, value=field)), dict.items, dict)


_NAMES = Many(TEXT, collect=tuple)
_EXPRESSION = Record(
    Expression,
    text=TEXT,
    tree=Converted(Scalar("a tree", lambda node: isinstance(node, list | tuple)), reading=checked),
)
_LEVELS = Record(Levels, labels=Many(TEXT, "levels", tuple), counts=Many(COUNT, "levels", tuple))
_DESIGN = Record(
    Design,
    inputs=Sizing(
        Record(
            Schema,
            n_columns=Sizing(COUNT, lambda count: {"inputs": count}),
            names=Maybe(Many(TEXT, "inputs")),
            n_responses=COUNT,
            labels=FLAG,
            covariate=FLAG,
            weighted=FLAG,
            numbered=FLAG,
            factors=_by_position(one_of("text", "boolean")),
        ),
        lambda schema: {"inputs": schema.n_features},
    ),
    roles=Record(
        Roles,
        targets=_NAMES,
        weights=Maybe(TEXT),
        covariate=Maybe(TEXT),
        groups=Maybe(TEXT),
        key=Maybe(TEXT),
        missing=_NAMES,
        derived=ByName(_EXPRESSION),
        where=Maybe(_EXPRESSION),
        labelled=_NAMES,
        categorical=_NAMES,
        fill=FLAG,
    ),
    factors=_by_position(_LEVELS),
    classes=Maybe(_LEVELS),
    medians=Maybe(Numbers("numeric")),
    gapped=Many(COUNT, collect=tuple),
    preprocessing=Many(Record(Transform, name=TEXT, learned=Maybe(Numbers("numeric"))), collect=tuple),
    hashed_labels=Many(one_of("y", "level"), collect=tuple),
)


def _without_splitter(options: dict[str, Any]) -> dict[str, Any]:
    """A splitter names training rows, and says nothing of the result."""
    return options if isinstance(options["cv"], int | None) else options | {"cv": 5}


_METHOD = Record(
    Method,
    name=TEXT,
    title=TEXT,
    options=Converted(ByName(OPTION), _without_splitter),
    blind_spot=TEXT,
    given=FLAG,
)
_BASIS = Either(
    slices=Record(
        Slices, positions=Numbers("cells"), levels=Numbers("cells", kind="i"), cuts=Many(Many(Numbers(None)))
    ),
    smooth=Record(
        Smooth,
        curves=Many(
            Record(Curve, kind=one_of("slices", "polynomial", "spline"), knots=Numbers(None), size=COUNT)
        ),
    ),
)
_RUNNING = Record(
    Running,
    origin=Numbers("p"),
    gram=Numbers("p", "p"),
    bins=Record(
        Tally,
        low=Numbers("bins"),
        high=Numbers("bins"),
        sums=Numbers("bins", "p + 2"),
        limit=COUNT,
        dropped_bits=COUNT,
    ),
    exact=FLAG,
    n_rows=COUNT,
    relative=FLAG,
    design_effect=NUMBER,
)
_REDUCTION = Record(
    Reduction,
    mean=Numbers("p"),
    scale=Numbers("p"),
    directions=Numbers(None, "p"),
    eigenvalues=Numbers(None),
    dimension=Sizing(COUNT, lambda dimension: {"d": max(dimension, 1)}),
    n_samples=NUMBER,
    rule=TEXT,
    chosen=ByName(OPTION),
    n_slices=Maybe(COUNT),
    basis=Maybe(_BASIS),
    likelihood=Maybe(
        Record(
            Likelihood,
            loglik=NUMBER,
            bic=NUMBER,
            rank=COUNT,
            h=COUNT,
            covariance=Numbers("p", "p"),
            slopes=Numbers(None, "d"),
        )
    ),
    student=Maybe(
        Record(
            StudentFit,
            tails=Record(
                Tails,
                origin=Maybe(Numbers("p")),
                whitening=Numbers("p", "rank"),
                locations=Numbers(None, "rank"),
                dof=NUMBER,
                log_det=NUMBER,
                cells=FLAG,
            ),
            logliks=Numbers(None),
            n_iter=COUNT,
            converged=FLAG,
        )
    ),
    validation=Maybe(
        Record(
            Validation,
            penalties=Numbers("priors"),
            ranks=Numbers("priors", kind="i"),
            errors=Numbers("priors", None, finite=False),
            best=COUNT,
            dimension=COUNT,
        )
    ),
    running=Converted(Maybe(_RUNNING), lambda running: running and running.anonymous()),
    diagnostics=deferred(
        Record(
            Diagnostics,
            standard_errors=Maybe(Numbers(None, "p", finite=False)),
            linearity=Maybe(Record(Linearity, column=COUNT, share=NUMBER, p_value=NUMBER)),
            cancelling=Many(COUNT, collect=tuple),
            unfixed=Many(COUNT, collect=tuple),
        )
    ),
    dependence=Maybe(Record(Dependence, design_effect=NUMBER, by_column=Maybe(Numbers("p")), n_runs=COUNT)),
    relative_weights=FLAG,
    refinement=Maybe(Record(Refinement, start=TEXT, explained=NUMBER)),
)


def _anonymous(running: Running) -> Running:
    if (anonymous := running.anonymous()) is None:
        raise ModelFileError(
            f"A one-pass fit of under {MIN_SAVED_ROWS} rows would reveal them, and is not saved."
        )
    return anonymous


def _stream_state() -> Field:
    from ..stream.format import STATE

    return STATE


MODEL: Field = Record(
    Model,
    design=Sizing(
        _DESIGN, lambda design: {"p": design.schema.n_features, "p + 2": design.schema.n_features + 2}
    ),
    method=Maybe(_METHOD),
    reduction=Maybe(_REDUCTION),
    predictor=Maybe(PREDICTOR),
    stream=Maybe(Later(_stream_state)),
    unsolved=Maybe(Record(Unsolved, running=Converted(_RUNNING, _anonymous), cause=TEXT)),
    provenance=Record(
        Provenance,
        rows_read=COUNT,
        rows_left_out=COUNT,
        rows_filtered=COUNT,
        totals_rows=COUNT,
        rows_unmatched=COUNT,
        keys_unmatched=COUNT,
        missing_cells=ByName(COUNT),
        filled_cells=ByName(COUNT),
        unused_columns=ByName(TEXT),
        reason=Maybe(TEXT),
        command=Maybe(Converted(TEXT, without_folders)),
        whole_values=COUNT,
    ),
    earlier_steps=Many(Record(Step, name=TEXT, model=Maybe(Later(lambda: MODEL))), collect=tuple),
    step_name=Maybe(TEXT),
)
