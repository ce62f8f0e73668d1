"""SIR from running sums: batch by batch, or from the fits of separate shards."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add

import numpy as np

from ..core.arrays import or_one
from ..core.chunk import add_all
from ..core.deferred import Deferred
from ..core.dependence import Dependence
from ..core.likelihood import choose_dimension
from ..core.moments import choose_origin, moments_of
from ..core.slicing import cut_points
from ..core.solver import Pencil, solve
from ..core.threads import one_blas_thread
from ..core.whitening import Prior, rows_needed, whiten
from ..data.designing import learn_design, learn_levels
from ..data.source import Source
from ..errors import DataError, OptionError, option
from ..model.design import Design
from ..model.model import Model, Unsolved
from ..model.provenance import Provenance
from ..model.reduction import ASKED, TESTED, Reduction, Workings
from ..model.running import MIN_SAVED_ROWS, Running
from ..model.schema import Schema
from .eigen import reduction_of
from .grouping import with_observations
from .limits import MAX_SIDE, check_size
from .methods.sir import Sliced
from .regularization import fixed_prior
from .response import MIN_ROWS, check_response, single_slicing


def with_batch(reducer: Sliced, model: Model | None, source: Source) -> Model | None:
    """Return the model after it has taken in more rows. It is None while there have been none."""
    design = model.design.with_levels(*learn_levels(source)) if model else learn_design(source)
    running = model and _running_of(model, design)
    _refuse_other_response(design.inputs, source.schema)
    _check_options(reducer)
    check_size(MAX_SIDE + 1, design.schema.n_features, 0)
    source = source.encoded(design)
    preview = source.preview()
    if not preview.n_rows:
        return model
    origin = running.origin if running else choose_origin(preview.X)
    with one_blas_thread:
        batch = source.reduce(
            partial(Running.of_rows, np.zeros(design.schema.n_features) if origin is None else origin)
        )
        source.refuse_non_finite(batch.gram.diagonal())
        if dependence := with_observations(source.with_frequencies(), reducer.independent).dependence:
            batch = replace(batch, design_effect=dependence.design_effect)
        must_solve = model is not None and model.reduction is not None
        return _solved(reducer, Model(design), running + batch if running else batch, must_solve)


def merged(shards: Sequence[Model]) -> Model:
    if not shards:
        raise OptionError("merge needs at least one model.")
    first = shards[0]
    for shard in shards:
        if shard.method is None or shard.method.name != Sliced.name or shard.stream or shard.earlier:
            what = (
                "a stream"
                if shard.stream
                else "a pipeline"
                if shard.earlier
                else shard.method and shard.method.title
            )
            raise DataError(
                f"Only SIR models merge, not {what}: other methods' sums depend on all rows. "
                "Fit the shards' files together instead."
            )
        _refuse_other_response(first.design.inputs, shard.design.inputs)
        if not first.design.prepares_alike(shard.design):
            raise DataError(
                "The models to be merged must have the same columns, in the same order and prepared alike."
            )
    if len({shard.design.roles.targets for shard in shards} - {()}) > 1:
        raise DataError("The models to be merged have different targets.")
    assert first.method is not None
    reducer, provenances = Sliced(**first.method.options), [shard.provenance for shard in shards]
    _check_options(reducer)
    provenance = reduce(add, provenances) if all(own.rows_read for own in provenances) else Provenance()
    design = first.design
    for shard in shards[1:]:
        design = design.with_levels(shard.design.factors, shard.design.classes)
    empty = Model(design, provenance=replace(provenance, reason=None, command=None))
    with one_blas_thread:
        return _solved(
            reducer, empty, add_all(_running_of(shard, design) for shard in shards), must_solve=False
        )


def _running_of(model: Model, design: Design) -> Running:
    """Return a model's sums in the columns of `design`, which may have more levels than its own."""
    part = model.unsolved or model.reduction
    running = part.running if part else None
    if running is None:
        raise DataError(
            "This fit cannot take in more rows. That needs slices of one response, no covariate, "
            f"more rows than columns and, if it was saved, at least {MIN_SAVED_ROWS} rows."
        )
    return running.recoded(*model.design.recoding(design)) if design.factors else running


def _check_options(reducer: Sliced) -> None:
    if reducer.basis != "slices":
        raise OptionError(f"One-pass fits and merging need {option('basis', 'slices')}.")
    if (
        reducer.regularization not in ("auto", None)
        and fixed_prior(reducer.regularization, reducer.penalty) is None
    ):
        raise OptionError("One-pass fits and merging keep no rows to cross-validate on: give a penalty.")


def _refuse_other_response(known: Schema, given: Schema) -> None:
    if given.n_responses != 1 or given.has_levels:
        raise DataError("One-pass fits take one response and no covariate.")
    if known.labels != given.labels:
        raise DataError("y holds labels in some batches and numbers in others.")


def _solved(reducer: Sliced, empty: Model, running: Running, must_solve: bool) -> Model:
    model = replace(empty, method=reducer.as_method())
    try:
        reduction = _solve(reducer, running.as_frequencies(), model.design.schema)
    except DataError as error:
        if must_solve:
            raise
        return replace(model, unsolved=Unsolved(running, str(error)))
    diagnostics = Deferred(partial(reducer.diagnose, reduction, None))
    return replace(model, reduction=replace(reduction, running=running, diagnostics=diagnostics))


def _solve(reducer: Sliced, running: Running, schema: Schema) -> Reduction:
    response = running.response()
    if response.total < MIN_ROWS:
        raise DataError(f"Too few rows: {response.total:g}, and a fit needs at least {MIN_ROWS}.")
    check_response(response, schema.labels)
    count = reducer.asked_slices or reducer.default_slices(response, running.exact)
    cuts = cut_points(response, response.n_distinct if schema.labels else count)
    basis = single_slicing(cuts, schema.labels)
    moments = moments_of(running.sliced(cuts), basis, running.origin)
    whitening, prior = whiten(moments.covariance), fixed_prior(reducer.regularization, reducer.penalty)
    rank = whitening.rank
    if not rank or (reducer.regularization is None and moments.n < rank + 2):
        raise DataError(f"Too few distinct rows: {moments.n:g} for {schema.n_features} columns.")
    if reducer.regularization == "auto" and (prior or moments.n < rows_needed(whitening)):
        # With nothing to cross-validate on, shrink by the ratio of columns to rows.
        penalty = prior.penalty if prior else schema.n_features / moments.n
        prior = Prior("ridge", penalty, scale=or_one(np.sqrt(moments.covariance.diagonal())))
    whitening = whiten(moments.covariance, prior) if prior else whitening
    reducer.most_directions(moments, whitening.rank)
    pencil = Pencil.of(moments, reducer.kernel, whitening)
    solution = solve(pencil, whitening)
    dimension = reducer.wanted or choose_dimension(
        solution.eigenvalues, moments.n / running.design_effect, rank, moments.h
    )
    workings, rule = Workings(pencil, prior, whitening.rank), ASKED if reducer.wanted else TESTED
    dependence = Dependence(running.design_effect) if running.design_effect > 1 else None
    reduction = replace(
        reduction_of(solution, workings, basis, dimension, rule),
        dependence=dependence,
        relative_weights=running.relative,
    )
    return reducer.completed(reduction, basis, moments, whitening)
