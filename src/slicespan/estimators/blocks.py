"""Fit and summarise one block of a stream, whichever estimator it is given."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.chunk import Chunk
from ..core.folds import distinct_rows, thinned
from ..core.likelihood import choose_dimension
from ..core.pool import Pool
from ..core.prototypes import Prototypes
from ..core.running import MIN_BIN_ROWS
from ..core.solver import Pencil
from ..core.subspaces import closeness
from ..core.uncertainty import without_chance
from ..core.whitening import whiten
from ..data.memory import MemorySource
from ..data.schema import Schema
from . import options
from .base import InverseRegression
from .gaussian import InverseModel
from .resampling import bootstrap_directions

_RESAMPLES = 16
_BLOCK_HALVINGS, _PROTOTYPE_ROWS = 6, 20_000
# A dimension lasts for the whole stream, so it takes more evidence than usual.
_DIMENSION_LEVEL = 1e-3


class Block:
    #: How much the block's rows count when a link is fitted.
    link_share = 1.0

    def __init__(
        self,
        estimator: InverseRegression,
        rows: Chunk,
        weight: float,
        schema: Schema,
        held: dict[str, Any],
        fewest_slices: int,
    ) -> None:
        """Fit `rows`, with the options that the stream holds in place of the estimator's own."""
        source = MemorySource([rows], replace(schema, weighted=rows.w is not None)).with_frequencies()
        self.rows, self.weight = source.rows("A block"), weight

        def fit(settled: dict[str, Any], n_slices: int) -> Any:
            fresh = copy(estimator)
            fresh.__dict__.update(settled, _fewest_slices=n_slices)
            return fresh._fit_source(MemorySource([self.rows], schema))

        if not held and options.is_auto(estimator.n_components):
            self.fitted = fit({}, 0)
            held = {"n_components": self._lasting_dimension()}
        self.fitted = fit(held, fewest_slices)

    @property
    def _has_likelihood(self) -> bool:
        return isinstance(self.fitted, InverseModel) and self.fitted.regularization_ is None

    def _lasting_dimension(self) -> int:
        fitted = self.fitted
        if not self._has_likelihood:
            return fitted.n_components_
        n, p, h = fitted._sizes()
        # Heavy tails and serial correlation make rows count for less.
        n /= max(fitted._sandwich_factor(self.rows), 1)
        fit = fitted._efficiency, fitted.n_components_
        return max(choose_dimension(fitted.eigenvalues_, n, p, h, *fit, _DIMENSION_LEVEL), 1)

    def settled_options(self) -> dict[str, Any]:
        """Return the choices that later blocks repeat. An automatic prior is chosen anew, to suit each one's size."""
        fitted = self.fitted
        named_prior = fitted.regularization_ is not None and fitted.regularization != "auto"
        frozen = fitted._frozen().get_params()
        return {
            name: frozen[name] for name in ("n_components", *["penalty"] * named_prior, *fitted._also_held)
        }

    def _resampled_spread(self, pencil: Pencil) -> tuple[float, float]:
        own = self.fitted.components_
        draws = bootstrap_directions(self.fitted, self.rows, _RESAMPLES, 0)
        losses = np.array([1 - closeness(other, own, pencil.covariance) for other in draws])
        # Half of what matching two moments gives, since a few resamples estimate the spread poorly.
        dof = np.clip(
            losses.mean() ** 2 / max(losses.var(ddof=1), 1e-300), 1, max(own.size - len(own) ** 2, 1)
        )
        return float(pencil.n * losses.mean()), float(dof)

    def pool(self) -> Pool:
        pencil, prior = self.fitted._full_pencil(self.rows)
        inflation, dof = (
            (self.fitted._sandwich_factor(self.rows), None)
            if self._has_likelihood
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
        if self.fitted._schema.labels or self.rows.y.ndim > 1:
            return None
        rows = distinct_rows(thinned(self.rows, _PROTOTYPE_ROWS))
        n_halvings = int(np.clip(np.log2(rows.n_rows / MIN_BIN_ROWS), 0, _BLOCK_HALVINGS))
        return Prototypes(rows.X, rows.y, rows.w * (self.link_share * self.weight / rows.w.sum())).condensed(
            self.fitted.components_, n_halvings
        )

    def direction_variances(self) -> Array:
        """Return the variance of each entry of the direction at unit length, or NaN where theory gives none."""
        fitted = self.fitted
        if fitted.n_components_ > 1 or not self._has_likelihood:
            return np.full(fitted.n_features_in_, np.nan)
        pencil, direction = fitted._pencil, fitted.components_[0]
        squared_length, factor = direction @ direction, whiten(pencil.covariance).matrix()
        turning = factor - np.outer(direction, direction @ factor) / squared_length
        eigenvalue = without_chance(fitted.eigenvalues_, *fitted._sizes())[0]
        size = fitted._sandwich_factor(self.rows) * (1 / eigenvalue - 1) / max(pencil.n - fitted._rank, 1)
        return size * (turning**2).sum(axis=1) / squared_length
