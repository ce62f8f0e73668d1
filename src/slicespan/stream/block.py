"""Fit and summarise one block of a stream, whichever method it is given."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.chunk import Chunk
from ..core.likelihood import choose_dimension
from ..core.solver import Pencil
from ..core.subspaces import closeness
from ..core.uncertainty import without_chance
from ..core.whitening import whiten
from ..core.wide import RowSpace
from ..data.memory import MemorySource
from ..model.reduction import Reduction
from ..model.schema import Schema
from ..reduce.diagnostics import variance_inflation
from ..reduce.eigen import KernelMethod
from ..reduce.reducer import Reducer
from ..reduce.resampling import bootstrap_directions
from .pool import Pool

_RESAMPLES = 16
# A dimension lasts for the whole stream, so it takes more evidence than usual.
_DIMENSION_LEVEL = 1e-3


@dataclass
class Block:
    rows: Chunk
    schema: Schema
    weight: float
    reducer: Reducer
    reduction: Reduction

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

    def _resampled_spread(self, pencil: Pencil, space: RowSpace | None) -> tuple[float, float]:
        reducer, reduction, rows = self.reducer, self.reduction, self.rows
        own, schema = reduction.components, self.schema
        if space is not None:
            # In the span of the rows a refit costs nothing that grows with p. The columns have been scaled there.
            own, rows = own * space.scale @ space.axes.T, space.rotated(rows)
            schema = MemorySource.of(rows, schema).schema
            reducer = replace(reducer, regularization=reduction.chosen["regularization"])
        draws = bootstrap_directions(reducer, reduction, schema, rows, _RESAMPLES, 0)
        losses = np.array([1 - closeness(other, own, pencil.covariance) for other in draws])
        # Half of what matching two moments gives, since a few resamples estimate the spread poorly.
        dof = np.clip(
            losses.mean() ** 2 / max(losses.var(ddof=1), 1e-300), 1, max(own.size - len(own) ** 2, 1)
        )
        return float(pencil.n * losses.mean()), float(dof)

    @property
    def space(self) -> RowSpace | None:
        """The span of the rows, where the block was fitted in that."""
        workings = self.reduction.workings
        return (
            workings.space
            if workings and isinstance(self.reducer, KernelMethod) and self.reduction.chosen
            else None
        )

    def pool(self, in_space: bool = False) -> Pool:
        """Return the block's moments, in its columns or `in_space`."""
        reduction, space = self.reduction, self.space if in_space else None
        pencil, prior = (
            reduction.workings[:2]
            if space and reduction.workings
            else self.reducer.pencil(reduction, self.rows)
        )
        inflation, dof = (
            (variance_inflation(reduction, self.rows), None)
            if reduction.likelihood
            else self._resampled_spread(pencil, space)
        )
        moments = reduction.mean, reduction.scale**2, pencil.covariance, pencil.kernel.matrix(), pencil.trend
        return Pool(self.weight, self.weight**2 / pencil.n, *moments, pencil.h, prior, inflation, dof)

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
