"""How stable are the directions? Resampling is seeded, and gives the same answer on any number of cores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtri

from ..core.arrays import Array, slice_numbers
from ..core.moments import Moments, Sums, gather, moments_of
from ..core.slicing import MAX_SLICES, cut_points
from ..core.solver import Pencil, solve
from ..core.subspaces import closeness
from ..core.whitening import whiten
from ..data.preparation import single_slicing
from ..data.source import MemorySource, Source
from ..data.tiling import reduce_tiles
from ..errors import DataError, OptionError
from ..estimators import options
from ..estimators.resampling import bootstrap_directions, bootstrap_weights, resample
from ..estimators.summary import Tabular, TextTable, column_names
from .common import analyse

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
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    slice_counts: Sequence[int] | None = None,
    max_dimension: int = 6,
    n_resamples: int = 100,
    sample_weight: Any = None,
    random_state: Any = 0,
) -> BootstrapGrid:
    """Return the criterion of Liquet and Saracco (2012) over numbers of slices and dimensions.

    It is the mean proximity of bootstrap directions to the sample's, each under its own covariance.
    The suggested dimension is the last before the largest drop. Resamples keep the sample's slice
    edges, its penalty and, for `StudentSIR`, its weights. The data must be in memory.
    """
    options.count("max_dimension", max_dimension, 1, auto=False)

    def run(fresh: Any, source: Source) -> BootstrapGrid:
        fitted, schema = fresh._fit_source(source), source.schema
        if (
            type(fitted).__name__ in ("PHD", "MSIR", "SparseSIR")
            or schema.labels
            or schema.n_responses > 1
            or schema.has_levels
        ):
            raise DataError(
                "The bootstrap grid needs a method that slices one numeric response, such as SIR or SAVE."
            )
        problem = fitted._pose(source)
        robust = fitted._as_weighted(source.rows("The bootstrap")._replace(w=None)).w
        rows, n = problem.source.rows("The bootstrap"), problem.response.total
        asked = slice_counts or [count for count in _SLICE_COUNTS if count <= max(n / 8, 4)]
        slicings = (
            cut_points(
                problem.response, options.count("A slice count", count, 2, MAX_SLICES, auto=False) or 2
            )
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
        rows = rows._replace(design=cells(rows))
        most = min(max_dimension, fitted._rank)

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
                whitening = whitening or whiten(moments.covariance, fitted._prior)
                leading = solve(Pencil.of(moments, fitted._kernel(), whitening), whitening).directions[:most]
                directions[: len(leading)] = leading if fitted._prior is None else _in_turn(leading, moments)
            return found, found @ moments.covariance

        own, own_loadings = fit(rows.w)

        def criterion(random: np.random.Generator) -> Array:
            other, other_loadings = fit(bootstrap_weights(rows, random))
            terms = (own_loadings @ other.transpose(0, 2, 1)) * (own @ other_loadings.transpose(0, 2, 1))
            return terms.cumsum(axis=1).cumsum(axis=2).diagonal(axis1=1, axis2=2) / np.arange(1, most + 1)

        draws = np.ma.masked_invalid(resample(criterion, rows, n_resamples, random_state))
        return _suggest(np.array(list(cuts)), draws.mean(axis=0), fitted._rank)

    return analyse(estimator, X, y, sample_weight, run)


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
    quantile = ndtri((1 + options.number("level", level, 0.01, 0.9999)) / 2)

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
    estimators: Any, X: Any, y: Any = None, *, subset_size: int, n_subsets: int = 100, random_state: Any = 0
) -> Stability:
    """Fit estimators on the same random subsets, and compare each with its own fit on all rows.

    `estimators` is one estimator, a list, or a dict by name. Proximity is Euclidean, in the units of X.
    The data must be in memory.
    """
    if not isinstance(estimators, Mapping):
        listed = estimators if isinstance(estimators, list | tuple) else [estimators]
        estimators = {repr(estimator): estimator for estimator in listed}
    if not estimators:
        raise OptionError("subset_stability needs at least one estimator.")
    # The subsets of each estimator come from one seed, drawn once.
    seed = np.random.default_rng(random_state).integers(2**63)

    def run(fresh: Any, source: Source) -> tuple[Array, Array]:
        rows = source.rows("Subset stability")
        options.count("subset_size", subset_size, 4, rows.n_rows, auto=False)
        reference = fresh._fit_source(source).components_

        def proximity(random: np.random.Generator) -> float:
            subset = rows.take(np.sort(random.choice(rows.n_rows, subset_size, replace=False)))
            refit = fresh._frozen().set_params(regularization=fresh.regularization, penalty=fresh.penalty)
            return closeness(refit._fit_source(MemorySource([subset], source.schema)).components_, reference)

        return np.array(resample(proximity, rows.between(0, subset_size), n_subsets, seed)), reference

    results = {name: analyse(estimator, X, y, None, run) for name, estimator in estimators.items()}
    proximities, references = (dict(zip(results, parts)) for parts in zip(*results.values()))
    return Stability(proximities, references, subset_size)
