"""Which method suits these data?"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from ..core.arrays import Array
from ..core.chunk import Chunk, concatenate
from ..core.folds import clearly_lower, splits
from ..core.link import fit_spline
from ..core.threads import parallel_map
from ..core.tuning import Targets, quick_link_losses, within_levels
from ..data.memory import MemorySource
from ..data.source import Source
from ..errors import DataError
from ..estimators.base import MOST_VALIDATED, InverseRegression
from ..estimators.family import SAVE, DirectionalRegression
from ..estimators.sir import SIR
from ..estimators.student import StudentSIR
from .common import analyse

_SAMPLE_ROWS, _SAMPLE_CELLS = 12_000, 2**21
# Tails are heavy below this many degrees of freedom.
_HEAVY = 10
# Student SIR predicts about as well if its squared error is within this factor of SIR's.
_TOLERATED = 1.1
# A second-moment method must cut the error to this share, by this many standard errors.
_NEEDED, _MARGIN = 0.9, 3.0
_MOST_COMPARED = 3


@dataclass
class MethodChoice:
    """An unfitted estimator, and why it was chosen."""

    estimator: InverseRegression
    reason: str


def choose_method(X: Any, y: Any = None, *, sample_weight: Any = None, **options: Any) -> MethodChoice:
    """Choose among SIR, Student SIR and the second-moment methods, on a seeded sample of the rows.

    Student SIR is taken where the tails are heavy and its indices predict held-out y about as well as
    SIR's. SAVE or directional regression is taken where its indices predict clearly better than
    those. `options`, such as `n_components`, go to the estimators.
    """
    return analyse(SIR(**options), X, y, sample_weight, lambda sir, source: _choose(sir, source, options))


def _choose(sir: SIR, source: Source, options: dict[str, Any]) -> MethodChoice:
    p = source.schema.n_features
    sir._checked_layout(source)
    rows = source.sample(source.schema.rows_within(_SAMPLE_CELLS, 3000, _SAMPLE_ROWS))
    sample = MemorySource([rows], source.schema)
    try:
        first: InverseRegression = sir._fit_source(sample)
        student = StudentSIR(**options, tol=1e-5)._fit_source(sample)
    except DataError:
        # The sample may lack what the whole has. If not, the fit itself will say what is wrong.
        return MethodChoice(SIR(**options), "the methods could not be compared on a sample")
    pairs = list(splits(rows, 3 if rows.n_rows > 1500 else 5))
    weights, targets = np.concatenate([test.w for _, test in pairs]), Targets(rows, source.schema.labels)

    def losses(fitted: InverseRegression, d: int, smooth: bool) -> Array:
        score = partial(_losses, fitted, d, None if smooth else targets)
        return np.concatenate(list(parallel_map(score, pairs, rows.X.size)))

    dof = 2 * student.alpha_
    reason = "the tails are light" + (f" ({dof:.3g} degrees of freedom)" if dof < 1000 else "")
    if dof < _HEAVY:
        d = (
            min(max(sir.n_components_, student.n_components_), _MOST_COMPARED)
            if sir.n_components == "auto"
            else sir.n_components_
        )
        plain, robust = (losses(fitted, d, source.schema.has_one_number) for fitted in (sir, student))
        ratio = (weights @ robust) / max(weights @ plain, 1e-300)
        worse = ratio > _TOLERATED and clearly_lower(plain, robust, weights, 1.0)
        first = sir if worse else student
        verdict = "worse than" if worse else "better than" if ratio <= 1 / _TOLERATED else "about as well as"
        reason = (
            f"the tails are heavy ({dof:.2g} degrees of freedom), {'but' if worse else 'and'} Student SIR's indices "
            f"predict held-out y {verdict} SIR's ({ratio:.2f} times the squared error)"
        )
    if (
        options.get("basis", "slices") == "slices"
        and source.schema.n_responses <= 3
        and rows.n_rows >= 10 * p
        and p <= 200
    ):
        shared = {name: value for name, value in options.items() if name not in ("basis", "degree")}
        baseline = losses(first, min(first.n_components_, MOST_VALIDATED), False)
        others = [kind(**shared)._fit_source(sample) for kind in (SAVE, DirectionalRegression)]
        found = [(losses(other, other.n_components_, False), other) for other in others if other.dimension_]
        loss, best = min(found, key=lambda entry: weights @ entry[0], default=(baseline, first))
        ratio = (weights @ loss) / max(weights @ baseline, 1e-300)
        if ratio < _NEEDED and clearly_lower(loss, baseline, weights, _MARGIN):
            reason = (
                "y changes with the spread of X in a way that SIR misses "
                f"({ratio:.2f} times its held-out squared error)"
            )
            return MethodChoice(clone(best), reason)
    return MethodChoice(type(first)(**options), reason)


def _losses(fitted: InverseRegression, d: int, targets: Targets | None, pair: tuple[Chunk, Chunk]) -> Array:
    """Return held-out squared errors from `d` directions: of y itself, or of `targets` under the quick link."""
    train, test = pair
    directions = fitted._leading_on(train)[:d]
    rows = concatenate([train, test])
    indices = (rows.X - fitted.mean_) @ directions.T
    if targets is None:
        link = fit_spline(indices[: train.n_rows], train.y, train.w)
        return (link(indices[train.n_rows :]) - test.y) ** 2
    wanted = targets(rows.y)
    if rows.level is not None:
        indices, wanted = within_levels(indices, rows), within_levels(wanted, rows)
    return quick_link_losses(indices.T[None], wanted, train.w)[0, -1]
