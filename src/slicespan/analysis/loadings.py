"""How sure are the loadings?"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from ..core.arrays import Array
from ..data.source import Source
from ..estimators import options
from ..estimators.inspection import column_names
from ..estimators.resampling import bootstrap_directions
from ..tables import Tabular, TextTable
from .common import analyse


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
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    level: float = 0.95,
    n_resamples: int = 200,
    sample_weight: Any = None,
    random_state: Any = 0,
) -> Loadings:
    """Return standard errors and intervals for the loadings of any method, by refitting bootstrap samples.

    They assume less than `standard_errors_`. The dimension and the penalty stay as the sample chose
    them, and the intervals do not allow for a penalty's bias. The data must be in memory.
    """
    quantile = ndtri((1 + options.coverage(level)) / 2)

    def run(fresh: Any, source: Source) -> Loadings:
        rows = source.rows("The bootstrap")
        own = fresh._fit_source(source).components_
        z = rows.X - fresh.mean_
        loadings = (own @ z.T * fresh._as_weighted(rows).weights) @ z
        draws = np.array(bootstrap_directions(fresh, rows, n_resamples, random_state))
        draws *= np.where(np.sum(draws * loadings, axis=2, keepdims=True) < 0, -1, 1)
        errors = draws.std(axis=0, ddof=1)
        return Loadings(column_names(fresh), own, errors, own - quantile * errors, own + quantile * errors)

    return analyse(estimator, X, y, sample_weight, run)
