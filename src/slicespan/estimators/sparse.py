"""Sparse SIR, for many columns of which few matter."""

from functools import partial
from typing import Any

import numpy as np

from ..core import kernels
from ..core.arrays import Array, or_one, sum_by
from ..core.bases import Basis, combine
from ..core.chunk import Chunk
from ..core.folds import clearly_lower, splits
from ..core.moments import Moments, gather, moments_of
from ..core.solver import Pencil, Solution, solve
from ..core.threads import parallel_map
from ..core.tuning import within_levels
from ..core.whitening import Prior, whiten
from ..data.source import Source, reduce_tiles
from . import options
from .base import MOST_VALIDATED, InverseRegression, Reduction, refuse_constant
from .lasso import lasso_losses, lasso_solution, penalties_for

# Slice scores come from plain SIR on the most telling columns, with this many rows for each.
_ROWS_PER_SCREENED_COLUMN = 20
# The penalty is validated on at most this many rows, and then weakened to suit them all.
_VALIDATION_ROWS = 5000


class SparseSIR(InverseRegression):
    """Lasso SIR (Lin, Zhao and Liu 2019): directions in which most loadings are exactly zero.

    Each direction is a lasso of the slices' scores on the standardised columns. It works with more
    columns than rows, and needs the data in memory.

    Parameters
    ----------
    n_components : int or "auto"
        "auto" keeps the directions whose lasso clearly beats a constant on held-out rows.
    n_slices, cv
        As for `SIR`.
    regularization : "auto" or "lasso"
        Both mean the lasso.
    penalty : float or "auto"
        The lasso's penalty, for scores of unit variance. "auto" cross-validates it for each direction.

    Attributes
    ----------
    support_ : array of bool
        The columns that have a loading.
    """

    noise = None

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        n_slices: int | str = "auto",
        regularization: str = "auto",
        penalty: Any = "auto",
        cv: Any = 5,
    ) -> None:
        self.n_components = n_components
        self.n_slices = n_slices
        self.regularization = regularization
        self.penalty = penalty
        self.cv = cv

    def _check_prior(self) -> None:
        options.choice("regularization", self.regularization, ("auto", "lasso"))
        if not options.is_auto(self.penalty):
            options.number("penalty", self.penalty, 1e-12)

    def _fit_draft(self, source: Source) -> None:
        basis, wanted = self._checked_layout(source).basis, self._wanted()
        rows = source.rows("SparseSIR")
        source.refuse_non_finite(np.array([rows.X.min(), rows.X.max()]))
        rows, mean, spread = _standardised(rows._replace(design=basis(rows)))
        refuse_constant(np.count_nonzero(spread))

        def moments_on(columns: Array) -> Moments:
            return moments_of(
                reduce_tiles(partial(gather, basis, None, False), rows._replace(X=rows.X[:, columns])),
                basis,
                None,
            )

        screened = moments_on(_screen(rows, basis, wanted or 1))
        whitening = whiten(screened.covariance)
        limit = self._check_count(wanted, screened, whitening.rank)
        directions = solve(Pencil.of(screened, kernels.sir, whitening), whitening).directions[
            : wanted or min(limit, MOST_VALIDATED)
        ]
        scores = combine(rows.design, screened.slopes @ directions.T)
        scores /= or_one(np.sqrt(np.average(scores**2, axis=0, weights=rows.weights)))
        found: list[tuple[Array, float]] = []
        dimension = 0
        for score in scores.T:
            penalty, helps = self._choose_penalty(rows._replace(design=score), wanted is None)
            if helps or not found:
                found.append((lasso_solution(rows.X, score, rows.weights, penalty), penalty))
            if not helps:
                break
            dimension += 1
        loadings = np.array([coefficients for coefficients, _ in found])
        self.support_ = np.abs(loadings).sum(axis=0) > 0
        moments = moments_on(self.support_)
        loadings = loadings[:, self.support_]
        explained = np.sum((moments.between @ loadings.T) ** 2, axis=0) / np.sum(
            loadings @ moments.covariance * loadings, axis=1
        )
        order = np.argsort(-explained, kind="stable")
        pencil = Pencil.of(moments, kernels.sir, whitening)
        solution = Solution(explained[order], loadings[order])
        self._store(Reduction(moments, pencil, whitening, solution, dimension), basis, source.schema)
        on_support, self.components_ = self.components_, np.zeros((len(loadings), len(spread)))
        self.components_[:, self.support_] = on_support / spread[self.support_]
        self._leading = self.components_
        self.mean_, self.scale_, self._basis, self._pencil = mean, spread, basis, None
        self.constant_columns_ = [source.schema.name(int(k)) for k in np.flatnonzero(spread == 0)]
        self.regularization_, self.penalty_ = "lasso", min(penalty for _, penalty in found)

    def _full_pencil(self, rows: Chunk) -> tuple[Pencil, Prior | None]:
        """Pool plain SIR's moments, and solve them on the columns that the lasso kept."""
        sums = reduce_tiles(partial(gather, self._basis, self.mean_, False), rows)
        moments = moments_of(sums, self._basis, self.mean_)
        prior = Prior(scale=np.where(self.support_, self.scale_, np.inf))
        return Pencil.of(moments, kernels.sir, whiten(np.eye(1))), prior

    def _choose_penalty(self, rows: Chunk, must_help: bool) -> tuple[float, bool]:
        """Return the penalty for the scores in `design`, and whether their lasso beats a constant."""
        given, cv = not options.is_auto(self.penalty), self._splitter()
        if given and not must_help:
            return float(self.penalty), True
        share = min(1.0, _VALIDATION_ROWS / rows.n_rows) if isinstance(cv, int) else 1.0
        penalties = penalties_for(rows.X, rows.design, rows.weights)
        penalties = np.array([np.inf, self.penalty]) if given else penalties
        sample = rows.take(np.arange(0, rows.n_rows, round(1 / share))) if share < 1 else rows
        results = list(
            parallel_map(lambda split: (lasso_losses(*split, penalties), split[1].w), splits(sample, cv))
        )
        losses, weights = (np.concatenate(parts, axis=-1) for parts in zip(*results))
        best = int(np.argmin(losses @ weights))
        chosen = next(k for k in range(best + 1) if not clearly_lower(losses[best], losses[k], weights, 1.0))
        helps = not must_help or clearly_lower(losses[best], losses[0], weights, 3.0)
        return float(self.penalty if given else penalties[max(chosen, 1)] * np.sqrt(share)), helps


def _standardised(rows: Chunk) -> tuple[Chunk, Array, Array]:
    """Return the rows with centred columns of unit variance, and the means and spreads that they had."""
    shares, first = rows.weights / rows.weights.sum(), rows.X[np.argmax(rows.weights > 0)].astype(float)
    z = rows.X - first
    mean = first + shares @ z
    z = z - (mean - first) if rows.level is None else within_levels(z, rows)
    spread = np.sqrt(np.einsum("i,ij,ij->j", shares, z, z))
    z /= or_one(spread)
    return rows._replace(X=z), mean, spread


def _screen(rows: Chunk, basis: Basis, at_least: int) -> Array:
    """Return the columns whose slice means vary most."""
    if rows.design.ndim == 1:
        sums = sum_by(rows.design, basis.size, rows.X, rows.weights)
        between = np.sum(
            sums**2 / or_one(sum_by(rows.design, basis.size, weights=rows.weights))[:, None], axis=0
        )
    else:
        between = np.sum((rows.design.T * rows.weights @ rows.X) ** 2, axis=0)
    count = max(int(rows.weights.sum()) // _ROWS_PER_SCREENED_COLUMN, at_least, 2)
    return np.sort(np.argsort(-between, kind="stable")[:count])
