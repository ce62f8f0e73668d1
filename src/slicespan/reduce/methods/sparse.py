"""Lasso SIR (Lin, Zhao and Liu 2019), for many columns of which few matter."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ... import options
from ...core import kernels
from ...core.arrays import Array, about_the_mean, or_one, sum_by, within_levels
from ...core.bases import Basis, basis_times
from ...core.chunk import Chunk
from ...core.folds import clearly_lower, held_out_rows, splits, thinned
from ...core.moments import Moments, gather, moments_of
from ...core.solver import Pencil, Solution, solve_moments
from ...core.threads import parallel_map
from ...core.whitening import Prior, Whitening, whiten
from ...data.source import Source
from ...data.tiling import reduce_tiles
from ...errors import OptionError, option
from ...model.reduction import ASKED, VALIDATED, Reduction, Workings
from ..eigen import most_directions, reduction_of
from ..lasso import lasso_losses, lasso_solution, penalties_for
from ..limits import check_size
from ..problem import refuse_constant
from ..reducer import MOST_VALIDATED, Reducer
from ..response import check_rows
from .sir import Sliced

# Slice scores come from plain SIR on the columns whose slice means vary most, with this many rows for each.
_ROWS_PER_SCREENED_COLUMN = 20
# The penalty is validated on at most this many rows, and then weakened to suit them all.
_VALIDATION_ROWS = 5000


@dataclass(frozen=True)
class Sparse(Reducer):
    name = "sparse"
    title = "Sparse SIR"

    def check_penalty(self) -> None:
        options.choice("regularization", self.regularization, ("auto", "lasso"))
        if not options.is_auto(self.penalty):
            options.number("penalty", self.penalty, 1e-12)
        if self.noise is not None:
            raise OptionError(f"{option('noise')} does not apply to {option('method', self.name)}.")

    def fit(self, source: Source) -> Reduction:
        check_rows(source)
        basis, wanted = Sliced(n_slices=self.n_slices).slicing(source).basis, self.wanted
        check_size(source.n_rows, source.schema.n_features, 0)
        rows = source.rows("SparseSIR")
        with np.errstate(invalid="ignore", over="ignore"):
            rows, mean, spread = _standardised(rows._replace(basis_values=basis(rows)))
        source.refuse_non_finite(spread)
        refuse_constant(np.count_nonzero(spread))
        screened, whitening, table = _slice_scores(rows, basis, wanted or MOST_VALIDATED)
        most_directions(wanted, screened.h, whitening.rank)
        found: list[tuple[Array, float]] = []
        dimension = 0
        for k, (penalty, helps) in enumerate(self._penalties(rows, basis, table)):
            if helps or not found:
                scores = basis_times(rows.basis_values, table[:, k])
                found.append((lasso_solution(rows.X, scores, rows.weights, penalty), penalty))
            if not helps:
                break
            dimension += 1
        loadings = np.array([coefficients for coefficients, _ in found])
        support = np.abs(loadings).sum(axis=0) > 0
        moments = _moments_on(rows, basis, support)
        loadings = loadings[:, support]
        variances = np.sum(loadings @ moments.covariance * loadings, axis=1)
        explained = np.sum((moments.between @ loadings.T) ** 2, axis=0) / variances
        order = np.argsort(-explained, kind="stable")
        workings = Workings(Pencil.of(moments, kernels.sir, whitening), None, whitening.rank)
        solution = Solution(explained[order], loadings[order])
        narrow = reduction_of(solution, workings, basis, dimension, ASKED if wanted else VALIDATED)
        leading = np.zeros((len(loadings), len(spread)))
        leading[:, support] = narrow.components / spread[support]
        chosen = {"regularization": "lasso", "penalty": min(penalty for _, penalty in found)}
        return replace(
            narrow, mean=mean, scale=spread, leading=leading, chosen=chosen, basis=basis, workings=None
        )

    def pencil(self, reduction: Reduction, rows: Chunk) -> tuple[Pencil, Prior | None]:
        """Pool plain SIR's moments, and solve them on the columns that the lasso kept."""
        assert reduction.basis is not None
        sums = reduce_tiles(partial(gather, reduction.basis, reduction.mean, False), rows)
        moments = moments_of(sums, reduction.basis, reduction.mean)
        prior = Prior(scale=np.where(reduction.components.any(axis=0), reduction.scale, np.inf))
        return Pencil.of(moments, kernels.sir, whiten(np.eye(1))), prior

    def _penalties(self, rows: Chunk, basis: Basis, table: Array) -> Iterator[tuple[float, bool]]:
        """Yield the penalty for each column of scores, and whether its lasso beats a constant or need not."""
        given, must_help, cv = not options.is_auto(self.penalty), self.wanted is None, self.splitter
        if given and not must_help:
            yield from [(float(self.penalty), True)] * table.shape[1]
            return
        sample = thinned(rows, _VALIDATION_ROWS) if isinstance(cv, int) else rows
        # Each fold screens and scores its own rows: the held-out ones would flatter the columns chosen.
        folds = [
            (train, test, _slice_scores(train, basis, table.shape[1])[2])
            for train, test in splits(sample, cv)
        ]
        held_out = held_out_rows(test for _, test, _ in folds)
        for k in range(table.shape[1]):
            path = penalties_for(rows.X, basis_times(rows.basis_values, table[:, k]), rows.weights)
            path = np.array([np.inf, self.penalty]) if given else path
            losses = np.hstack(list(parallel_map(partial(_fold_losses, k, path), folds, sample.X.size)))
            best = int(np.argmin(losses @ held_out.w))
            strongest = next(
                j for j in range(best + 1) if not clearly_lower(losses[best], losses[j], held_out, 1.0)
            )
            chosen = path[max(strongest, 1)] * np.sqrt(sample.n_rows / rows.n_rows)
            helps = not must_help or clearly_lower(losses[best], losses[0], held_out, 2.5)
            yield float(self.penalty if given else chosen), helps


def _fold_losses(k: int, path: Array, fold: tuple[Chunk, Chunk, Array]) -> Array:
    train, test, table = fold
    scores = table[:, k] if k < table.shape[1] else np.zeros(len(table))
    train, test = (
        rows._replace(basis_values=basis_times(rows.basis_values, scores)) for rows in (train, test)
    )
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
    z = z if rows.level is None else within_levels(z, rows.level, rows.weights)
    spread = np.sqrt(np.einsum("i,ij,ij->j", rows.weights / rows.weights.sum(), z, z))
    z /= or_one(spread)
    return rows._replace(X=z), mean, spread


def _screen(rows: Chunk, basis: Basis, at_least: int) -> Array:
    """Return the columns whose slice means vary most."""
    if rows.basis_values.ndim == 1:
        sums = sum_by(rows.basis_values, basis.size, rows.X, rows.weights)
        between = np.sum(
            sums**2 / or_one(sum_by(rows.basis_values, basis.size, weights=rows.weights))[:, None], axis=0
        )
    else:
        between = np.sum((rows.basis_values.T * rows.weights @ rows.X) ** 2, axis=0)
    count = max(int(rows.weights.sum()) // _ROWS_PER_SCREENED_COLUMN, at_least, MOST_VALIDATED)
    return np.sort(np.argsort(-between, kind="stable")[:count])


METHOD = Sparse
