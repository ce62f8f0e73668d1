"""How sure are the loadings?"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from .. import options
from ..core.arrays import Array
from ..core.uncertainty import without_unfixed
from ..data.source import Source
from ..reduce.reducer import Reducer
from ..reduce.resampling import bootstrap_directions
from ..tables import Tabular, TextTable
from .common import AnyReducer, analyse


@dataclass(repr=False)
class Loadings(Tabular):
    """Directions with bootstrap standard errors and intervals, each of shape (d, p)."""

    names: list[str]
    components: Array
    standard_errors: Array
    lower: Array
    upper: Array

    def table(self) -> TextTable:
        parts = self.components, self.standard_errors, self.lower, self.upper
        rows = [
            [name, str(k + 1), *(f"{part[k, j]:.4g}" for part in parts)]
            for k in range(len(self.components))
            for j, name in enumerate(self.names)
        ]
        return TextTable(
            "Bootstrap loadings", ["column", "direction", "loading", "error", "lower", "upper"], rows
        )


def bootstrap_loadings(
    estimator: AnyReducer,
    X: Any,
    y: Any = None,
    *,
    level: float = 0.95,
    n_resamples: int = 200,
    sample_weight: Any = None,
    groups: Any = None,
    random_state: Any = 0,
) -> Loadings:
    """Return standard errors and intervals for the loadings of any method, by refitting bootstrap samples.

    They assume less than `standard_errors_`. The dimension and the penalty stay as the sample chose
    them, and the intervals do not allow for a penalty's bias. The data must be in memory.

    Returns
    -------
    Loadings
        `components`, `standard_errors`, `lower` and `upper`, each of shape (d, p).

    Examples
    --------
    >>> import slicespan as ss
    >>> X, y, _ = ss.datasets.make_model("I", 500, 4, random_state=0)
    >>> ss.bootstrap_loadings(ss.SIR(1), X, y, n_resamples=50).lower > 0.1
    array([[ True, False,  True, False]])
    """
    tail = (1 + options.coverage(level)) / 2

    def run(reducer: Reducer, source: Source) -> Loadings:
        rows = source.rows("The bootstrap")
        fit = reducer.fit(source)
        own = fit.components
        z = rows.X - fit.mean
        loadings = (own @ z.T * fit.weighted(rows).weights) @ z
        draws = np.array(bootstrap_directions(reducer, fit, source.schema, rows, n_resamples, random_state))
        draws *= np.where(np.sum(draws * loadings, axis=2, keepdims=True) < 0, -1, 1)
        errors, n_groups = (
            draws.std(axis=0, ddof=1),
            np.inf if rows.group is None else max(len(np.unique(rows.group)), 2),
        )
        if rows.n_rows > len(fit.mean) and "regularization" not in fit.chosen:
            errors = without_unfixed(
                errors, (z.T * rows.weights) @ z * np.outer(fit.scale > 0, fit.scale > 0)
            )
        # A few groups give errors that are too small by a known factor, and uncertain.
        errors, quantile = errors / np.sqrt(1 - 1 / n_groups), stdtrit(min(n_groups - 1, 1e9), tail)
        return Loadings(
            source.schema.column_names(), own, errors, own - quantile * errors, own + quantile * errors
        )

    return analyse(estimator, X, y, sample_weight, groups, run)
