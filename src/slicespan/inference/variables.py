"""Which predictors matter?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .. import options
from ..core.arrays import Array
from ..core.bases import basis_times
from ..core.whitening import whiten
from ..data.source import Source
from ..errors import DataError
from ..model.reduction import Reduction, Wald
from ..reduce.forward.setting import MOST_AXES
from ..reduce.reducer import Reducer
from ..tables import Tabular, TextTable, p_text
from .common import AnyReducer, analyse
from .coordinates import Scores, coordinate_tests, wald_tests

# The general law's weights are estimated from a sample of this many rows.
_SCORE_ROWS = 20_000

Tester = Callable[[list[int], list[list[int]]], tuple[Array, Array]]


@dataclass(repr=False)
class DropTests(Tabular):
    """For each predictor or set of predictors, the test that y needs none of it given the rest."""

    names: list[str]
    statistic: Array
    p_value: Array
    law: str

    def table(self) -> TextTable:
        rows = [
            [name, f"{value:.2f}", p_text(p)]
            for name, value, p in zip(self.names, self.statistic, self.p_value)
        ]
        return TextTable(f"Drop tests ({self.law} law)", ["dropped", "statistic", "p-value"], rows)


@dataclass(repr=False)
class BackwardSelection(Tabular):
    """The predictors that stay, as names and as a mask, and those dropped, in order, with their p-values."""

    kept: list[str]
    support: Array
    dropped: dict[str, float]

    def table(self) -> TextTable:
        rows = [[name, p_text(p)] for name, p in self.dropped.items()]
        return TextTable(
            f"Backward selection keeps {', '.join(self.kept) or 'nothing'}", ["dropped", "p-value"], rows
        )


def drop_test(
    estimator: AnyReducer,
    X: Any,
    y: Any = None,
    *,
    sets: Sequence[Any] | None = None,
    law: str = "general",
    sample_weight: Any = None,
    groups: Any = None,
) -> DropTests:
    """Test whether each predictor, or each set of them, can be dropped (Cook 2004).

    Parameters
    ----------
    estimator : unregularised SIR, StudentSIR or RefinedSIR
    X, y, sample_weight, groups
        As for its `fit`.
    sets : list, optional
        Columns, or lists of columns, by name or position. The default is each column alone. A factor is
        tested as a whole.
    law : "general", "constant" or "dr"
        "constant" assumes that the covariance of X does not change with y. "dr" is that law as R's `dr`
        computes it. The two agree up to p + 1 slices; beyond, `dr` leaves terms out and rejects too often.
        `RefinedSIR` has one law, that of Wald's test with a sandwich covariance.

    Returns
    -------
    DropTests
        A `statistic` and a `p_value` for each of `names`.

    References
    ----------
    Cook (2004). Testing predictor contributions in sufficient dimension reduction. Annals of Statistics 32.

    Examples
    --------
    >>> import slicespan as ss
    >>> X, y, _ = ss.datasets.make_model("I", 500, 4, random_state=0)
    >>> ss.drop_test(ss.SIR(), X, y).p_value < 0.001
    array([ True,  True,  True, False])
    """

    def test(reducer: Reducer, source: Source) -> DropTests:
        tester, terms = _tester(reducer, source, law), source.schema.columns_by_term()
        names = list(terms)
        asked = [
            list(np.atleast_1d(np.array(entry, dtype=object))) for entry in (names if sets is None else sets)
        ]
        if unknown := [
            c
            for entry in asked
            for c in entry
            if c not in (terms if isinstance(c, str) else range(len(names)))
        ]:
            raise DataError(f"X has no column {unknown[0]!r}.")
        named = [[c if isinstance(c, str) else names[int(c)] for c in entry] for entry in asked]
        columns = [[column for name in entry for column in terms[name]] for entry in named]
        return DropTests(
            list(map(", ".join, named)), *tester(list(range(source.schema.n_features)), columns), law
        )

    return analyse(estimator, X, y, sample_weight, groups, test)


def backward_select(
    estimator: AnyReducer,
    X: Any,
    y: Any = None,
    *,
    level: float = 0.05,
    law: str = "general",
    sample_weight: Any = None,
    groups: Any = None,
) -> BackwardSelection:
    """Drop the predictor of largest `drop_test` p-value, again and again, until all are at most `level`.

    Returns
    -------
    BackwardSelection
        The names that are `kept`, their mask `support`, and those `dropped` with their p-values.

    Examples
    --------
    >>> import slicespan as ss
    >>> X, y, _ = ss.datasets.make_model("I", 500, random_state=0)
    >>> ss.backward_select(ss.SIR(), X, y, level=0.001).kept
    ['x0', 'x1', 'x2']
    """
    options.number("level", level, 0, 1)

    def select(reducer: Reducer, source: Source) -> BackwardSelection:
        tester, terms = _tester(reducer, source, law), source.schema.columns_by_term()
        kept, dropped = list(terms), {}
        while kept:
            columns = [column for name in kept for column in terms[name]]
            places = {column: place for place, column in enumerate(columns)}
            p_values = tester(columns, [[places[column] for column in terms[name]] for name in kept])[1]
            # Among equals the last goes, so that of two copies of a column the first stays.
            worst = len(kept) - 1 - int(p_values[::-1].argmax())
            if p_values[worst] <= level:
                break
            dropped[kept.pop(worst)] = float(p_values[worst])
        return BackwardSelection(kept, np.isin(list(terms), kept), dropped)

    return analyse(estimator, X, y, sample_weight, groups, select)


def _tester(reducer: Reducer, source: Source, law: str) -> Tester:
    """Fit, and return a function that tests sets within any subset of the columns."""
    options.choice("law", law, ("general", "constant", "dr"))
    fit = reducer.fit(source)
    if fit.wald is not None:
        return partial(_forward_test, fit, fit.wald())
    if fit.likelihood is None or source.schema.has_levels:
        raise DataError(
            "Drop tests need unregularised SIR or Student SIR with no covariate, or refined SIR of up to "
            f"{MOST_AXES} columns. Use bootstrap_loadings."
        )
    assert fit.workings is not None and fit.basis is not None
    pencil = fit.workings.pencil
    scores = None
    if law == "general":
        rows = source.sample(_SCORE_ROWS)
        weights, z = fit.weighted(rows).weights, rows.X - pencil.mean
        values = basis_times(fit.basis(rows), np.eye(fit.basis.size))[:, 1:]
        values -= np.average(values, axis=0, weights=weights)
        values = whiten((values.T * weights) @ values / weights.sum()).apply(values)
        scores = Scores(z, values, rows.weights / rows.weights.sum(), weights / rows.weights.clip(1e-300))

    def test(columns: list[int], sets: list[list[int]]) -> tuple[Array, Array]:
        covariance = pencil.covariance[np.ix_(columns, columns)]
        h = min(pencil.h, len(columns)) if law == "dr" else pencil.h
        own = scores and scores._replace(z=scores.z[:, columns])
        return coordinate_tests(
            covariance,
            pencil.kernel.values[:, columns],
            pencil.n / fit.column_effects()[columns],
            h,
            sets,
            fit.efficiency,
            len(fit.components),
            own,
        )

    return test


def _forward_test(
    fit: Reduction, wald: Wald, columns: list[int], sets: list[list[int]]
) -> tuple[Array, Array]:
    if not fit.dimension:
        # The one direction is what the search made of noise.
        return np.zeros(len(sets)), np.ones(len(sets))
    dropped = sorted(set(range(len(fit.mean))) - set(columns))
    effects = fit.column_effects() / fit.design_effect
    return wald_tests(wald, effects, dropped, [[columns[k] for k in own] for own in sets])
