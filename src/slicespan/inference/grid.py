"""Which number of slices and which dimension are the most stable under the bootstrap?"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .. import options
from ..core.arrays import Array, slice_numbers
from ..core.moments import Moments, Sums, gather, moments_of
from ..core.slicing import MAX_SLICES, cut_points
from ..core.solver import solve_moments
from ..core.whitening import whiten
from ..data.source import Source
from ..data.tiling import reduce_tiles
from ..errors import DataError
from ..reduce.eigen import KernelMethod
from ..reduce.reducer import Reducer
from ..reduce.resampling import bootstrap_weights, resample
from ..reduce.response import single_slicing
from ..tables import Tabular, TextTable
from .common import AnyReducer, analyse

_SLICE_COUNTS = (4, 6, 8, 10, 12, 15, 20, 25, 30)
# A first direction that keeps less of itself than this under resampling is no direction.
_LEAST_STABLE = 0.6


@dataclass(repr=False)
class BootstrapGrid(Tabular):
    """The criterion by number of slices (rows) and dimension (columns), and the suggested pair."""

    slice_counts: Array
    dimensions: Array
    criterion: Array
    n_slices: int
    dimension: int

    def table(self) -> TextTable:
        rows = [
            [str(count), *("" if np.isnan(v) else f"{v:.3f}" for v in row)]
            for count, row in zip(self.slice_counts, self.criterion)
        ]
        title = f"Bootstrap criterion: d = {self.dimension}, with {self.n_slices} slices"
        return TextTable(title, ["slices", *(f"d = {d}" for d in self.dimensions)], rows)


def bootstrap_grid(
    estimator: AnyReducer,
    X: Any,
    y: Any = None,
    *,
    slice_counts: Sequence[int] | None = None,
    max_dimension: int = 6,
    n_resamples: int = 100,
    sample_weight: Any = None,
    groups: Any = None,
    random_state: Any = 0,
) -> BootstrapGrid:
    """Return the criterion of Liquet and Saracco (2012) over numbers of slices and dimensions.

    It is the mean proximity of bootstrap directions to the sample's, each under its own covariance.
    The suggested dimension is the last before the largest drop. Resamples keep the sample's slice
    edges, its penalty and, for `StudentSIR`, its weights. The data must be in memory.

    Returns
    -------
    BootstrapGrid
        The `criterion` by number of slices and dimension, and the suggested `n_slices` and `dimension`.

    References
    ----------
    Liquet and Saracco (2012). A graphical tool for selecting the number of slices and the dimension of
    the model in SIR and SAVE approaches. Computational Statistics 27.

    Examples
    --------
    >>> import slicespan as ss
    >>> X, y, _ = ss.datasets.make_model("III", 600, 6, random_state=0)
    >>> ss.bootstrap_grid(ss.SIR(), X, y, n_resamples=20).dimension
    2
    """
    options.count("max_dimension", max_dimension, 1)

    def run(reducer: Reducer, source: Source) -> BootstrapGrid:
        if (
            not isinstance(reducer, KernelMethod)
            or reducer.name in ("phd", "msir")
            or not source.schema.has_one_number
        ):
            raise DataError(
                "The bootstrap grid needs a method that slices one numeric response, such as SIR or SAVE."
            )
        fitted, problem = reducer.fit(source), KernelMethod.pose(reducer, source)
        assert fitted.workings is not None
        prior, rank = fitted.workings.prior, fitted.workings.rank
        robust = fitted.weighted(source.rows("The bootstrap")._replace(w=None)).w
        rows, n = problem.source.rows("The bootstrap"), problem.response.total
        asked = slice_counts or [count for count in _SLICE_COUNTS if count <= max(n / 8, 4)]
        slicings = (
            cut_points(problem.response, options.count("slice_counts", count, 2, MAX_SLICES))
            for count in asked
        )
        cuts = {len(own) + 1: own for own in slicings}
        # One pass gathers sums in the cells that all the slicings share.
        fine = np.unique(np.concatenate(list(cuts.values())))
        cells, coarser = single_slicing(fine, False), [single_slicing(own, False) for own in cuts.values()]
        groups = [slice_numbers(np.append(fine, np.inf), own) for own in cuts.values()]
        members = [
            (np.arange(basis.size)[:, None] == group).astype(float) for basis, group in zip(coarser, groups)
        ]
        rows = rows._replace(basis_values=cells(rows))
        most = min(max_dimension, rank)

        def fit(weights: Array | None) -> tuple[Array, Array]:
            """Return the directions for each slicing, orthonormal under the covariance, and that times them."""
            weighted = (
                rows._replace(w=weights) if robust is None else rows._replace(w=weights).reweighted(robust)
            )
            sums = reduce_tiles(partial(gather, cells, problem.origin, problem.second_order), weighted)
            found = np.full((len(cuts), most, rows.X.shape[1]), np.nan)
            whitening = None
            for directions, basis, member in zip(found, coarser, members):
                squares = None if sums.squares is None else np.tensordot(member, sums.squares, axes=1)
                moments = moments_of(
                    Sums(sums.gram, member @ sums.cross, member @ sums.basis, squares), basis, None
                )
                whitening = whitening or whiten(moments.covariance, prior)
                leading = solve_moments(moments, reducer.kernel, whitening).directions[:most]
                directions[: len(leading)] = leading if prior is None else _in_turn(leading, moments)
            return found, found @ moments.covariance

        own, own_loadings = fit(rows.w)

        def criterion(random: np.random.Generator) -> Array:
            other, other_loadings = fit(bootstrap_weights(rows, random))
            terms = (own_loadings @ other.transpose(0, 2, 1)) * (own @ other_loadings.transpose(0, 2, 1))
            return terms.cumsum(axis=1).cumsum(axis=2).diagonal(axis1=1, axis2=2) / np.arange(1, most + 1)

        draws = np.ma.masked_invalid(resample(criterion, rows, n_resamples, random_state))
        return _suggest(np.array(list(cuts)), draws.mean(axis=0), rank)

    return analyse(estimator, X, y, sample_weight, groups, run)


def _in_turn(directions: Array, moments: Moments) -> Array:
    """Make directions orthonormal under the covariance, keeping the span of each leading few."""
    gram = directions @ moments.covariance @ directions.T
    return np.linalg.solve(
        np.linalg.cholesky(gram + 1e-12 * np.diag(gram.diagonal()) + 1e-300 * np.eye(len(gram))), directions
    )


def _suggest(slice_counts: Array, criterion: Any, rank: int) -> BootstrapGrid:
    drops = (criterion[:, :-1] - criterion[:, 1:]).mean(axis=0).filled(-np.inf)
    d = int(drops.argmax()) + 1 if len(drops) and drops.max() > 0 else 1
    n_slices = int(slice_counts[criterion[:, d - 1].argmax()])
    stable = criterion[:, 0].mean() > _LEAST_STABLE + (1 - _LEAST_STABLE) / rank or rank == 1
    return BootstrapGrid(
        slice_counts,
        np.arange(1, criterion.shape[1] + 1),
        criterion.filled(np.nan),
        n_slices,
        d if stable else 0,
    )
