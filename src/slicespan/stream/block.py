"""Fit and summarise one block of a stream, whichever method it is given."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.chunk import Chunk
from ..core.folds import distinct_rows, thinned
from ..core.likelihood import choose_dimension
from ..core.solver import Pencil
from ..core.subspaces import closeness
from ..core.uncertainty import without_chance
from ..core.whitening import whiten
from ..data.memory import MemorySource
from ..model.reduction import Reduction
from ..model.running import MIN_BIN_ROWS
from ..model.schema import Schema
from ..reduce.diagnostics import variance_inflation
from ..reduce.eigen import KernelMethod
from ..reduce.reducer import Reducer
from ..reduce.resampling import bootstrap_directions
from .pool import Pool
from .prototypes import Prototypes

_RESAMPLES = 16
_BLOCK_HALVINGS, _PROTOTYPE_ROWS = 6, 20_000
# A dimension lasts for the whole stream, so it takes more evidence than usual.
_DIMENSION_LEVEL = 1e-3


@dataclass
class Block:
    rows: Chunk
    schema: Schema
    weight: float
    reducer: Reducer
    reduction: Reduction
    #: How much the block's rows count when a link is fitted.
    link_share: float = 1.0

    @classmethod
    def fitted(
        cls,
        reducer: Reducer,
        rows: Chunk,
        weight: float,
        schema: Schema,
        held: dict[str, Any],
        fewest_slices: int,
    ) -> "Block":
        """Fit `rows`, with the options that the stream holds in place of the reducer's own."""
        rows = (
            MemorySource([rows], replace(schema, weighted=rows.w is not None))
            .with_frequencies()
            .rows("A block")
        )
        source = MemorySource([rows], replace(schema, weighted=False))
        if not held and reducer.wanted is None:
            held = {"n_components": _lasting_dimension(reducer.fit(source), rows)}
        finer: dict[str, Any] = {"fewest_slices": fewest_slices} if isinstance(reducer, KernelMethod) else {}
        reducer = replace(reducer, **held, **finer)
        return cls(rows, source.schema, weight, reducer, reducer.fit(source))

    def held_options(self) -> dict[str, Any]:
        """Return the choices that later blocks repeat. An automatic prior is chosen anew, to suit each one's size."""
        held = {"n_components": len(self.reduction.components)} | self.reduction.chosen
        anew = ["regularization", *["penalty"] * (self.reducer.regularization == "auto")]
        return {name: value for name, value in held.items() if name not in anew}

    def _resampled_spread(self, pencil: Pencil) -> tuple[float, float]:
        own = self.reduction.components
        draws = bootstrap_directions(self.reducer, self.reduction, self.schema, self.rows, _RESAMPLES, 0)
        losses = np.array([1 - closeness(other, own, pencil.covariance) for other in draws])
        # Half of what matching two moments gives, since a few resamples estimate the spread poorly.
        dof = np.clip(
            losses.mean() ** 2 / max(losses.var(ddof=1), 1e-300), 1, max(own.size - len(own) ** 2, 1)
        )
        return float(pencil.n * losses.mean()), float(dof)

    def pool(self) -> Pool:
        pencil, prior = self.reducer.pencil(self.reduction, self.rows)
        inflation, dof = (
            (variance_inflation(self.reduction, self.rows), None)
            if self.reduction.likelihood
            else self._resampled_spread(pencil)
        )
        moments = pencil.mean, pencil.covariance, pencil.kernel.matrix(), pencil.trend
        return Pool(
            self.weight,
            self.weight**2 / pencil.n,
            *moments,
            pencil.h,
            prior,
            inflation,
            dof,
            self.prototypes(),
        )

    def prototypes(self) -> Prototypes | None:
        if not self.schema.has_one_number:
            return None
        rows = distinct_rows(thinned(self.rows, _PROTOTYPE_ROWS))
        n_halvings = int(np.clip(np.log2(rows.n_rows / MIN_BIN_ROWS), 0, _BLOCK_HALVINGS))
        return Prototypes.of_rows(rows, self.reduction.components, n_halvings, self.link_share * self.weight)

    def direction_variances(self) -> Array:
        """Return the variance of each entry of the direction at unit length, or NaN where theory gives none."""
        reduction, likelihood = self.reduction, self.reduction.likelihood
        if len(reduction.components) > 1 or likelihood is None:
            return np.full(len(reduction.mean), np.nan)
        direction = reduction.components[0]
        squared_length, factor = direction @ direction, whiten(likelihood.covariance).matrix()
        turning = factor - np.outer(direction, direction @ factor) / squared_length
        eigenvalue = without_chance(reduction.eigenvalues, *reduction.sizes())[0]
        size = variance_inflation(reduction, self.rows) * (1 / eigenvalue - 1)
        return (
            size / max(reduction.n_samples - likelihood.rank, 1) * (turning**2).sum(axis=1) / squared_length
        )


def _lasting_dimension(reduction: Reduction, rows: Chunk) -> int:
    d = len(reduction.components)
    if reduction.likelihood is None:
        return d
    n, p, h = reduction.sizes()
    # Heavy tails and serial correlation make rows count for less.
    n /= max(variance_inflation(reduction, rows), 1)
    return max(choose_dimension(reduction.eigenvalues, n, p, h, reduction.efficiency, d, _DIMENSION_LEVEL), 1)
