"""Sliced inverse regression, from all rows at once or batch by batch."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from ..core.arrays import or_one
from ..core.bases import Slices
from ..core.chunk import merge_all
from ..core.likelihood import choose_dimension
from ..core.moments import choose_origin, moments_of
from ..core.running import MIN_BIN_ROWS, MIN_SAVED_ROWS, Running
from ..core.slicing import cut_points
from ..core.solver import Pencil, solve
from ..core.threads import one_blas_thread
from ..core.whitening import Prior, whiten
from ..data.preparation import check_response, single_slicing
from ..data.schema import Schema
from ..errors import DataError, ModelFileError, OptionError
from .base import MIN_ROWS, Reduction
from .gaussian import InverseModel
from .limits import MAX_SIDE, check_size
from .problem import Problem, rows_needed
from .regularization import fixed_prior

# A fit keeps its sums in about this many bins of y, so that it can be merged and sliced anew.
_KEPT_BINS = 64


class SIR(InverseModel):
    """Sliced inverse regression (Li 1991), and Gaussian inverse regression with any basis of y.

    It finds the directions along which the mean of X moves with y. It assumes that E[X | indices]
    is linear, as it is for elliptical X. Use `StudentSIR` for heavy tails, and `SAVE` where y
    depends on an index symmetrically.

    Parameters
    ----------
    n_components : int or "auto"
        The number of directions. "auto" uses likelihood-ratio tests, or cross-validation when
        the fit is regularised.
    n_slices : int or "auto"
        Slices of equal weight, or pieces of the spline. Ties never straddle a boundary. "auto"
        gives a discrete y a slice for each value, and otherwise takes 10 to 20, fewer below 200 rows.
    basis : "slices", "polynomial", "spline" or callable
        The functions s(y) on which X is regressed. A callable maps y to an (n, h) array.
    degree : int
        The degree of the polynomial basis.
    regularization : "auto", None, "ridge", "tikhonov", "pca", "pca-ridge" or "pca-tikhonov"
        "auto" leaves a well-posed problem alone, and otherwise applies ridge to standardised
        columns. The named priors work in raw units.
    penalty : "auto", float, int or pair
        λ for "ridge" (Σ + λI) and "tikhonov"; the number of principal components for "pca"; the pair
        (components, λ) for the other two. "auto" cross-validates it.
    cv : int, splitter or list of (train, test) positions
        The folds, where cross-validation is needed.
    noise : float or array of shape (p,), optional
        The instrument's standard deviation. It is added to held-out rows, for training data that
        are simulated and free of noise.

    Attributes
    ----------
    components_ : array of shape (d, p)
        A direction a row, in the units of X. Each index has unit variance, and rises with y.
    eigenvalues_ : array
        All that can be non-zero, descending in size.
    dimension_ : int
        The estimated d, which may be 0.
    n_components_ : int
        The directions kept: `dimension_`, but at least 1.
    mean_, scale_ : arrays of shape (p,)
        Each column's mean and standard deviation.
    loglik_, bic_ : float or None
        None for a regularised fit.
    regularization_, penalty_, validation_
        The prior that was applied, its strength, and the cross-validation curve; None if there was none.
    constant_columns_ : list of str
    linearity_ : Linearity or None
        The diagnostic of the linearity condition, for data in memory. It is worked out when first read,
        from up to 1,000 training rows that the estimator holds until then, or until it is pickled or saved.
    """

    _running: Running | None = None

    def _prepare(self, problem: Problem) -> Problem:
        basis, response, source = problem.basis, problem.response, problem.source
        self._running = None
        if not isinstance(basis, Slices) or len(basis.cuts) > 1 or problem.space is not None:
            return problem
        cuts = basis.cuts[0][0]
        count = min(_KEPT_BINS, int(response.total) // MIN_BIN_ROWS)
        exact = response.n_distinct <= max(_KEPT_BINS, basis.size)
        if exact:
            centres = response.distinct()
            fine = centres[:-1]
        else:
            each = count // basis.size
            inner = np.arange(basis.size * each)
            fine = (
                np.union1d(cuts, response.quantiles(inner[inner % each > 0] / len(inner)))
                if each > 1
                else cuts
            )
            lower, upper = np.append(response.low, fine), np.append(fine, max(response.high, fine[-1]))
            centres = np.maximum(lower / 2 + upper / 2, np.nextafter(lower, upper))
        sums = replace(problem, basis=single_slicing(fine, False)).gather()
        origin = np.zeros(source.schema.n_features) if problem.origin is None else problem.origin
        running = Running.of_bins(origin, sums, centres, exact, source.weight_totals()[1])
        self._running = running.scaled(1 / source.weight_factor)
        return replace(problem, sums=running.sliced(cuts))

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take in a batch of rows, of any size and in any order, and update the directions.

        No slice edges are needed in advance. The directions appear once the rows so far allow a fit.
        Rows are not kept, so nothing is cross-validated: give `penalty` with a named prior.
        """
        source = self._training_source(X, y, sample_weight)
        if started := hasattr(self, "_schema"):
            source = self._matching(source)
            self._refuse_unmergeable()
        _refuse_other_response(self._schema if started else source.schema, source.schema)
        self._check_one_pass_options()
        check_size(MAX_SIDE + 1, source.schema.n_features, 0)
        preview = source.preview()
        if not preview.n_rows:
            return self
        origin = self._running.origin if self._running else choose_origin(preview.X)
        origin = np.zeros(source.schema.n_features) if origin is None else origin
        with one_blas_thread:
            batch = source.reduce(partial(Running.of_rows, origin))
            source.refuse_non_finite(batch.gram.diagonal())
            self._take(
                self._running + batch if self._running else batch, self._schema if started else source.schema
            )
        return self

    def _saved_state(self) -> dict[str, Any]:
        running = self._running and self._running.anonymous()
        if self._running and not running and not self.__sklearn_is_fitted__():
            raise ModelFileError(
                f"A one-pass fit of under {MIN_SAVED_ROWS} rows would reveal them, and is not saved."
            )
        return super()._saved_state() | {"_running": running}

    def _check_one_pass_options(self) -> None:
        if self.basis != "slices":
            raise OptionError("One-pass fits and merging need basis='slices'.")
        if (
            self.regularization not in ("auto", None)
            and fixed_prior(self.regularization, self.penalty) is None
        ):
            raise OptionError("One-pass fits and merging keep no rows to cross-validate on: give a penalty.")

    def _refuse_unmergeable(self) -> None:
        if self._running is None:
            raise DataError(
                "This fit cannot take in more rows. That needs slices of one response, no covariate, "
                f"more rows than columns and, if it was saved, at least {MIN_SAVED_ROWS} rows."
            )

    def _take(self, running: Running, schema: Schema) -> None:
        """Keep the running sums, and solve them if there is enough in them."""
        self._wanted(), self._n_slices()
        try:
            self._solve_running(running.as_frequencies(), schema)
            self._why_unfitted = None
        except DataError as error:
            if self.__sklearn_is_fitted__():
                raise
            self._why_unfitted = str(error)
        self._running = running
        self._remember(schema)

    def _solve_running(self, running: Running, schema: Schema) -> None:
        response = running.response()
        if response.total < MIN_ROWS:
            raise DataError(f"Too few rows: {response.total:g}, and a fit needs at least {MIN_ROWS}.")
        check_response(response, schema.labels)
        count = self._n_slices() or self._default_slice_count(response, running.exact)
        cuts = cut_points(response, response.n_distinct if schema.labels else count)
        basis = single_slicing(cuts, schema.labels)
        moments = moments_of(running.sliced(cuts), basis, running.origin)
        whitening, prior = whiten(moments.covariance), fixed_prior(self.regularization, self.penalty)
        if not whitening.rank or (self.regularization is None and moments.n < whitening.rank + 2):
            raise DataError(f"Too few distinct rows: {moments.n:g} for {schema.n_features} columns.")
        rank = whitening.rank
        if self.regularization == "auto" and (prior or moments.n < rows_needed(whitening)):
            # With nothing to cross-validate on, shrink by the ratio of columns to rows.
            penalty = prior.penalty if prior else schema.n_features / moments.n
            prior = Prior("ridge", penalty, scale=or_one(np.sqrt(moments.covariance.diagonal())))
        whitening = whiten(moments.covariance, prior) if prior else whitening
        self._check_count(self._wanted(), moments, whitening.rank)
        pencil = Pencil.of(moments, self._kernel(), whitening)
        solution = solve(pencil, whitening)
        dimension = self._wanted() or choose_dimension(solution.eigenvalues, moments.n, rank, moments.h)
        self._store(Reduction(moments, pencil, whitening, solution, dimension, prior), basis, schema)


def _refuse_other_response(known: Schema, given: Schema) -> None:
    if given.n_responses != 1 or given.has_levels:
        raise DataError("One-pass fits take one response and no covariate.")
    if known.labels != given.labels:
        raise DataError("y holds labels in some batches and numbers in others.")


def merge(*models: Any) -> SIR:
    """Combine `SIR` models fitted on separate shards into the fit on all their rows.

    Only their moments are used. Pass the models one by one, or as a list. The result has the first
    one's options.
    """
    shards = list(models[0]) if len(models) == 1 and isinstance(models[0], Iterable) else list(models)
    shards = [getattr(model, "reducer_", model) for model in shards]
    if not shards:
        raise OptionError("merge needs at least one model.")
    for shard in shards:
        if not isinstance(shard, SIR):
            raise DataError(
                f"Only SIR models merge, not {type(shard).__name__}: other methods' sums depend on all rows. "
                "Fit the shards together with scan() or Dask instead."
            )
        if not hasattr(shard, "_schema"):
            raise DataError("A model to be merged has not been fitted.")
        shard._refuse_unmergeable()
        first, own = shards[0]._schema, shard._schema
        _refuse_other_response(first, own)
        if (first.n_features, first.names) != (own.n_features, own.names):
            raise DataError("The models to be merged must have the same columns, in the same order.")
    merged = clone(shards[0])
    merged._check_one_pass_options()
    with one_blas_thread:
        merged._take(merge_all(shard._running for shard in shards), shards[0]._schema)
    return merged
