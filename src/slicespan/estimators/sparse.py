"""Sparse SIR, for many columns of which few matter."""

from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ..core import kernels
from ..core.arrays import Array, about_the_mean, or_one, sum_by
from ..core.bases import Basis, combine
from ..core.chunk import Chunk
from ..core.folds import clearly_lower, splits, thinned
from ..core.moments import Moments, gather, moments_of
from ..core.solver import Pencil, Solution, solve_moments
from ..core.threads import parallel_map
from ..core.tuning import within_levels
from ..core.whitening import Prior, Whitening, whiten
from ..data.source import Source
from ..data.tiling import reduce_tiles
from . import options
from .base import MOST_VALIDATED, InverseRegression, Reduction
from .lasso import lasso_losses, lasso_solution, penalties_for
from .limits import check_size
from .problem import refuse_constant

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
    _pools_without_prior: ClassVar[bool] = False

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
        check_size(source.n_rows, source.schema.n_features, 0)
        rows = source.rows("SparseSIR")
        with np.errstate(invalid="ignore", over="ignore"):
            rows, mean, spread = _standardised(rows._replace(design=basis(rows)))
        source.refuse_non_finite(spread)
        refuse_constant(np.count_nonzero(spread))
        screened, whitening, table = _slice_scores(rows, basis, wanted or MOST_VALIDATED)
        self._check_count(wanted, screened, whitening.rank)
        found: list[tuple[Array, float]] = []
        dimension = 0
        for k, (penalty, helps) in enumerate(self._penalties(rows, basis, table)):
            if helps or not found:
                scores = combine(rows.design, table[:, k])
                found.append((lasso_solution(rows.X, scores, rows.weights, penalty), penalty))
            if not helps:
                break
            dimension += 1
        loadings = np.array([coefficients for coefficients, _ in found])
        self.support_ = np.abs(loadings).sum(axis=0) > 0
        moments = _moments_on(rows, basis, self.support_)
        loadings = loadings[:, self.support_]
        variances = np.sum(loadings @ moments.covariance * loadings, axis=1)
        explained = np.sum((moments.between @ loadings.T) ** 2, axis=0) / variances
        order = np.argsort(-explained, kind="stable")
        pencil = Pencil.of(moments, kernels.sir, whitening)
        solution = Solution(explained[order], loadings[order])
        self._store(Reduction(moments, pencil, whitening, solution, dimension), basis, source.schema)
        on_support, self.components_ = self.components_, np.zeros((len(loadings), len(spread)))
        self.components_[:, self.support_] = on_support / spread[self.support_]
        self._leading = self.components_
        self.mean_, self.scale_, self._basis, self._pencil = mean, spread, basis, None
        self.regularization_, self.penalty_ = "lasso", min(penalty for _, penalty in found)

    def _full_pencil(self, rows: Chunk) -> tuple[Pencil, Prior | None]:
        """Pool plain SIR's moments, and solve them on the columns that the lasso kept."""
        sums = reduce_tiles(partial(gather, self._basis, self.mean_, False), rows)
        moments = moments_of(sums, self._basis, self.mean_)
        prior = Prior(scale=np.where(self.support_, self.scale_, np.inf))
        return Pencil.of(moments, kernels.sir, whiten(np.eye(1))), prior

    def _penalties(self, rows: Chunk, basis: Basis, table: Array) -> Iterator[tuple[float, bool]]:
        """Yield the penalty for each column of scores, and whether its lasso beats a constant or need not."""
        given, must_help, cv = not options.is_auto(self.penalty), self._wanted() is None, self._splitter()
        if given and not must_help:
            yield from [(float(self.penalty), True)] * table.shape[1]
            return
        sample = thinned(rows, _VALIDATION_ROWS) if isinstance(cv, int) else rows
        # Each fold screens and scores its own rows: the held-out ones would flatter the columns chosen.
        folds = [
            (train, test, _slice_scores(train, basis, table.shape[1])[2])
            for train, test in splits(sample, cv)
        ]
        weights = np.concatenate([test.w for _, test, _ in folds])
        for k in range(table.shape[1]):
            path = penalties_for(rows.X, combine(rows.design, table[:, k]), rows.weights)
            path = np.array([np.inf, self.penalty]) if given else path
            losses = np.hstack(list(parallel_map(partial(_fold_losses, k, path), folds, sample.X.size)))
            best = int(np.argmin(losses @ weights))
            strongest = next(
                j for j in range(best + 1) if not clearly_lower(losses[best], losses[j], weights, 1.0)
            )
            chosen = path[max(strongest, 1)] * np.sqrt(sample.n_rows / rows.n_rows)
            helps = not must_help or clearly_lower(losses[best], losses[0], weights, 2.5)
            yield float(self.penalty if given else chosen), helps


def _fold_losses(k: int, path: Array, fold: tuple[Chunk, Chunk, Array]) -> Array:
    train, test, table = fold
    scores = table[:, k] if k < table.shape[1] else np.zeros(len(table))
    train, test = (rows._replace(design=combine(rows.design, scores)) for rows in (train, test))
    return lasso_losses(train, test, path)


def _moments_on(rows: Chunk, basis: Basis, columns: Array) -> Moments:
    sums = reduce_tiles(lambda tile: gather(basis, None, False, tile._replace(X=tile.X[:, columns])), rows)
    return moments_of(sums, basis, None)


def _slice_scores(rows: Chunk, basis: Basis, most: int) -> tuple[Moments, Whitening, Array]:
    """Run plain SIR on the screened columns. The last result has a column of slice scores for each direction."""
    moments = _moments_on(rows, basis, _screen(rows, basis, most))
    whitening = whiten(moments.covariance)
    eigenvalues, directions = solve_moments(moments, kernels.sir, whitening)
    return moments, whitening, moments.slopes @ directions[:most].T / np.sqrt(or_one(eigenvalues[:most]))


def _standardised(rows: Chunk) -> tuple[Chunk, Array, Array]:
    """Return the rows with centred columns of unit variance, and the means and spreads that they had."""
    z, mean = about_the_mean(rows.X, rows.weights)
    z = z if rows.level is None else within_levels(z, rows)
    spread = np.sqrt(np.einsum("i,ij,ij->j", rows.weights / rows.weights.sum(), z, z))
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
    count = max(int(rows.weights.sum()) // _ROWS_PER_SCREENED_COLUMN, at_least, MOST_VALIDATED)
    return np.sort(np.argsort(-between, kind="stable")[:count])
