"""Which method suits these data?"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array, within_levels
from ..core.chunk import Chunk, concatenate
from ..core.folds import clearly_lower, held_out_rows, splits
from ..core.spline import fit_spline
from ..core.threads import parallel_map
from ..data.memory import sample_source
from ..data.source import Source
from ..errors import DataError
from ..model.reduction import Reduction
from ..model.schema import Schema
from .reducer import MOST_VALIDATED, Reducer, make_reducer
from .response import check_rows, response_distributions
from .targets import Targets
from .validation import quick_link_losses

_SAMPLE_ROWS, _SAMPLE_CELLS = 12_000, 2**21
# Tails are heavy below this many degrees of freedom.
_HEAVY = 10
# Student SIR predicts about as well if its squared error is within this factor of SIR's.
_TOLERATED = 1.1
# A second-moment method must cut the error to this share, by this many standard errors.
_NEEDED, _MARGIN = 0.9, 3.0
_MOST_COMPARED = 3


def choose_reducer(options: dict[str, Any], source: Source) -> tuple[Reducer, str]:
    """Return the method that suits a sample of the rows, with these options, and the reason."""
    sir, schema = make_reducer("sir", **options), source.schema
    p = schema.n_features
    check_rows(source)
    response_distributions(source)
    sample = sample_source(source, schema.rows_within(_SAMPLE_CELLS, 3000, _SAMPLE_ROWS))
    rows = sample.chunks[0]

    def fitted(method: str, **own: Any) -> _Fitted:
        reducer = make_reducer(method, **own)
        return _Fitted(reducer, reducer.fit(sample))

    try:
        first = plain = fitted("sir", **options)
        student = fitted("student", **options, tol=1e-5)
    except DataError:
        # The sample may lack what the whole has. If not, the fit itself will say what is wrong.
        return sir, "the methods could not be compared on a sample"
    pairs = list(splits(rows, 3 if rows.n_rows > 1500 else 5))
    held_out = held_out_rows(test for _, test in pairs)
    weights, targets = held_out.w, Targets(rows, source.schema.labels)

    def losses(own: _Fitted, d: int, smooth: bool) -> Array:
        score = partial(_losses, own, schema, d, None if smooth else targets)
        return np.concatenate(list(parallel_map(score, pairs, rows.X.size)))

    assert student.reduction.student is not None
    dof = student.reduction.student.tails.dof
    reason = "the tails are light" + (f" ({dof:.3g} degrees of freedom)" if dof < 1000 else "")
    if dof < _HEAVY:
        d = sir.wanted or min(max(plain.n_components, student.n_components), _MOST_COMPARED)
        gaussian, robust = (losses(own, d, schema.has_one_number) for own in (plain, student))
        ratio = (weights @ robust) / max(weights @ gaussian, 1e-300)
        worse = ratio > _TOLERATED and clearly_lower(gaussian, robust, held_out, 1.0)
        first = plain if worse else student
        verdict = "worse than" if worse else "better than" if ratio <= 1 / _TOLERATED else "about as well as"
        reason = (
            f"the tails are heavy ({dof:.2g} degrees of freedom), {'but' if worse else 'and'} Student SIR's indices "
            f"predict held-out y {verdict} SIR's ({ratio:.2f} times the squared error)"
        )
    if (
        options.get("basis", "slices") == "slices"
        and schema.n_responses <= 3
        and rows.n_rows >= 10 * p
        and p <= 200
    ):
        shared = {name: value for name, value in options.items() if name not in ("basis", "degree")}
        baseline = losses(first, min(first.n_components, MOST_VALIDATED), False)
        others = [fitted(method, **shared) for method in ("save", "dr")]
        found = [
            (losses(other, other.n_components, False), other) for other in others if other.reduction.dimension
        ]
        loss, best = min(found, key=lambda entry: weights @ entry[0], default=(baseline, first))
        ratio = (weights @ loss) / max(weights @ baseline, 1e-300)
        if ratio < _NEEDED and clearly_lower(loss, baseline, held_out, _MARGIN):
            return best.reducer, (
                "y changes with the spread of X in a way that SIR misses "
                f"({ratio:.2f} times its held-out squared error)"
            )
    return make_reducer(first.reducer.name, **options), reason


class _Fitted(NamedTuple):
    reducer: Reducer
    reduction: Reduction

    @property
    def n_components(self) -> int:
        return len(self.reduction.components)


def _losses(
    fitted: _Fitted, schema: Schema, d: int, targets: Targets | None, pair: tuple[Chunk, Chunk]
) -> Array:
    """Return held-out squared errors from `d` directions: of y itself, or of `targets` under the quick link."""
    train, test = pair
    directions = fitted.reducer.refitted(fitted.reduction, schema, train)[:d]
    rows = concatenate([train, test])
    indices = (rows.X - fitted.reduction.mean) @ directions.T
    if targets is None:
        link = fit_spline(indices[: train.n_rows], train.y, train.w)
        return (link(indices[train.n_rows :]) - test.y) ** 2
    wanted = targets(rows.y)
    if rows.level is not None:
        indices, wanted = (within_levels(own, rows.level, rows.weights) for own in (indices, wanted))
    return quick_link_losses(indices.T[None], wanted, train.w)[0, -1]
