"""Which estimator changes least from one subset of the rows to another?"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import options
from ..core.arrays import Array
from ..core.subspaces import closeness
from ..data.memory import MemorySource
from ..data.source import Source
from ..errors import OptionError
from ..reduce.reducer import Reducer
from ..reduce.resampling import resample, subset_positions
from ..tables import Tabular, TextTable
from .common import analyse


@dataclass(repr=False)
class Stability(Tabular):
    """For each estimator, by name: the proximity of each subset's fit to its own fit on all rows."""

    proximities: dict[str, Array]
    #: Each estimator's directions from all rows.
    references: dict[str, Array]
    subset_size: int

    def table(self) -> TextTable:
        best = np.argmax(list(self.proximities.values()), axis=0)
        rows = [
            [name, f"{own.mean():.3f}", f"{np.quantile(own, 0.05):.3f}", f"{np.mean(best == k):.0%}"]
            for k, (name, own) in enumerate(self.proximities.items())
        ]
        return TextTable(
            f"Proximity over subsets of {self.subset_size:,} rows",
            ["method", "mean", "5% point", "most stable in"],
            rows,
        )


def subset_stability(
    estimators: Any,
    X: Any,
    y: Any = None,
    *,
    subset_size: int,
    n_subsets: int = 100,
    groups: Any = None,
    random_state: Any = 0,
) -> Stability:
    """Fit estimators on the same random subsets, and compare each with its own fit on all rows.

    `estimators` is one estimator, a list, or a dict by name. Proximity is Euclidean, in the units of X.
    Subsets hold whole groups. The data must be in memory.

    Returns
    -------
    Stability
        `proximities` has an array for each estimator, with an entry for each subset.

    Examples
    --------
    >>> import slicespan as ss
    >>> X, y, _ = ss.datasets.make_model("I", 2000, random_state=0)
    >>> result = ss.subset_stability({"SIR": ss.SIR(1)}, X, y, subset_size=200, n_subsets=10)
    >>> print(result.proximities["SIR"].min() > 0.9)
    True
    """
    if not isinstance(estimators, Mapping):
        listed = estimators if isinstance(estimators, list | tuple) else [estimators]
        estimators = {repr(estimator): estimator for estimator in listed}
    if not estimators:
        raise OptionError("subset_stability needs at least one estimator.")
    # The subsets of each estimator come from one seed, drawn once.
    seed = np.random.default_rng(random_state).integers(2**63)

    def run(reducer: Reducer, source: Source) -> tuple[Array, Array]:
        rows = source.rows("Subset stability")
        options.count("subset_size", subset_size, 4, rows.n_rows)
        fit = reducer.fit(source)
        reference = fit.components
        refit = replace(
            reducer.repeating(fit), regularization=reducer.regularization, penalty=reducer.penalty
        )

        def proximity(random: np.random.Generator) -> float:
            subset = rows.take(np.sort(subset_positions(rows, subset_size, random)))
            return closeness(refit.fit(MemorySource([subset], source.schema)).components, reference)

        return np.array(resample(proximity, rows.between(0, subset_size), n_subsets, seed)), reference

    results = {name: analyse(estimator, X, y, None, groups, run) for name, estimator in estimators.items()}
    proximities, references = (dict(zip(results, parts)) for parts in zip(*results.values()))
    return Stability(proximities, references, subset_size)
