"""Refined SIR: move the directions to maximise the likelihood of y given the indices."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from ...core.arrays import Array, as_float, centred, namespace, or_one, placed_like
from ...core.chunk import Chunk
from ...core.deferred import Deferred
from ...core.solver import signs
from ...data.source import Source
from ...model.reduction import ASKED, PENALISED, Diagnostics, Reduction, Refinement, Wald
from ..diagnostics import checked_loadings
from ..eigen import most_directions
from ..forward.objective import Objective
from ..forward.scoring import Fit, Stopping, improved, loading_covariance
from ..forward.search import MOST_DIRECTIONS, Found, Searcher
from ..forward.setting import Setting
from ..reducer import Reducer
from .sir import Sliced

# Steps on all the rows. They end when one gains less than this for each loading, as a quarter of a standard error
# would.
_MOST_PASSES, _GAIN_PER_LOADING = 12, 0.03
# For each row. The sample's information is only roughly that of all the rows, so the first steps are short.
_FIRST_DAMPING = 0.02


class Searched(NamedTuple):
    """The fit on a sample. Where no direction is real, it still has one."""

    searcher: Searcher
    found: Found
    dimension: int


@dataclass(frozen=True)
class Refined(Reducer):
    name = "refined"
    title = "Refined SIR"
    checks_rows = True

    #: Directions to start from in place of a search, or a search that has been made on the same rows.
    start: Array | None = field(default=None, repr=False, compare=False, kw_only=True)
    searched: Searched | None = field(default=None, repr=False, compare=False, kw_only=True)

    def searcher(self, source: Source) -> Searcher:
        return Searcher(Setting.of(replace(Sliced(**self.options()), n_components="auto"), source))

    def search(self, source: Source) -> Searched:
        searcher = self.searcher(source)
        setting, wanted = searcher.setting, self.wanted
        if wanted is not None:
            most_directions(wanted, searcher.rank, searcher.rank)
            found = (
                searcher.from_directions(setting.whitened(self.start), "given directions")
                if self.start is not None and len(self.start) == wanted
                else searcher.with_dimension(wanted)
            )
            return Searched(searcher, searcher.under_best_law(found), wanted)
        # SIR has seen every row, and so can vouch for a direction that is too weak for the sample. Where it has shaped
        # the coordinates, only it has been tested on other rows.
        vouched = setting.sliced.dimension
        fits = searcher.by_dimension(max(vouched, 1) if setting.is_restricted else MOST_DIRECTIONS)
        dimension = max(int(np.argmin([found.criterion for found in fits])), min(vouched, 1))
        dimension = min(dimension, vouched) if setting.is_restricted else dimension
        if not dimension:
            return Searched(searcher, fits[1], 0)
        found = searcher.pruned(searcher.under_best_law(fits[dimension]))
        return Searched(searcher, found, found.dimension)

    def fit(self, source: Source) -> Reduction:
        searcher, found, dimension = self.searched or self.search(source)
        setting, (fit, objective, start) = searcher.setting, found
        if dimension and (whole := setting.on_all_rows(objective, source)):
            stopping = Stopping(_MOST_PASSES, _GAIN_PER_LOADING * max(fit.network.n_loadings, 30))
            fit, objective = (
                improved(replace(fit, damping=_FIRST_DAMPING * whole.total_weight), whole, stopping),
                whole,
            )
        explained = Found(fit, objective, start).explained
        shares, rotation = objective.importance(fit.network)
        mean, scale, directions = _standardised(
            source, setting, rotation @ fit.network.directions @ objective.coordinates.axes.T
        )
        sliced = setting.sliced
        return Reduction(
            mean,
            scale,
            directions,
            explained * shares,
            dimension,
            sliced.n_samples,
            ASKED if self.wanted else PENALISED,
            sliced.chosen,
            validation=sliced.validation,
            refinement=Refinement(start, explained),
            dependence=sliced.dependence,
            wald=None
            if setting.is_restricted
            else Deferred(partial(_wald, setting, fit, replace(objective, run=None), directions)),
        )

    def diagnose(self, reduction: Reduction, rows: Chunk | None) -> Diagnostics:
        if reduction.wald is None:
            return Diagnostics()
        wald, squares = reduction.wald(), reduction.components**2
        variances = np.einsum("ji,aiak,jk->aj", wald.axes, wald.covariance, wald.axes, optimize=True)
        # Each index is also scaled, and made uncorrelated with the others, from the same rows.
        variances += (squares.sum(axis=0) - squares / 2) / reduction.n_effective
        return checked_loadings(
            np.sqrt(variances * reduction.column_effects() / reduction.design_effect), wald.spread
        )

    def repeating(self, reduction: Reduction) -> Self:
        return replace(super().repeating(reduction), start=reduction.components, searched=None)


def _standardised(source: Source, setting: Setting, directions: Array) -> tuple[Array, Array, Array]:
    """Return the columns' means and spreads in the untamed rows, and the directions with their scales and signs."""
    sliced, rows, p = setting.sliced, setting.sample, len(setting.sliced.mean)
    n, sums, squares = source.reduce(partial(_moments, sliced.mean, directions))
    spreads = np.sqrt(np.maximum(squares / n - (sums / n) ** 2, 0))
    scale = np.where(sliced.scale > 0, spreads[:p], 0)
    directions = np.where(scale > 0, directions, 0) / or_one(spreads[p:])[:, None]
    ranks = np.cumsum(rows.w) - rows.w / 2
    first = np.searchsorted(y := rows.y.reshape(rows.n_rows, -1)[:, 0], y)
    ranks, weights = (
        (ranks[first] + ranks[np.searchsorted(y, y, side="right") - 1]) / rows.w.sum(),
        setting.rows.w,
    )
    trend = (weights * (ranks - np.average(ranks, weights=weights))) @ (rows.X - sliced.mean) / weights.sum()
    return (
        sliced.mean + sums[:p] / n,
        scale,
        directions * signs(directions, trend * (not setting.labels), scale)[:, None],
    )


def _moments(origin: Array, directions: Array, rows: Chunk) -> tuple[Array, Array, Array]:
    x = centred(rows.X, origin)
    xp, weights = namespace(x), as_float(placed_like(np.ones(rows.n_rows), x) if rows.w is None else rows.w)
    parts = x, x @ placed_like(directions.T, x)
    return (
        xp.sum(weights),
        xp.concat([weights @ own for own in parts]),
        xp.concat([weights @ (own * own) for own in parts]),
    )


def _wald(setting: Setting, fit: Fit, objective: Objective, directions: Array) -> Wald:
    assert setting.sliced.workings is not None
    axes, spread = objective.coordinates.axes, setting.sliced.workings.pencil.covariance
    whitened = directions @ spread @ axes
    mixing = whitened @ fit.network.directions.T
    covariance = loading_covariance(fit, objective, setting.taming.tamed(setting.sample._replace(w=None)).w)
    return Wald(
        axes, spread, whitened, np.einsum("ab,bicj,dc->aidj", mixing, covariance, mixing, optimize=True)
    )


METHOD = Refined
