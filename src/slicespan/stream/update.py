"""Take one block into a stream."""

from dataclasses import replace
from functools import partial

import numpy as np

from .. import options
from ..core.arrays import Array
from ..core.chunk import Chunk, concatenate
from ..core.deferred import Deferred
from ..core.threads import one_blas_thread
from ..data.source import RESPONSE, Source
from ..errors import DataError, OptionError, TooLittleVariation, option
from ..model.design import Design
from ..model.factors import Levels
from ..model.model import Model
from ..model.reduction import HELD, Diagnostics, Reduction
from ..model.schema import Schema
from ..reduce.eigen import KernelMethod
from ..reduce.limits import check_size
from ..reduce.reducer import Reducer
from . import regimes
from .block import Block
from .checking import checked, learn
from .combiners import ByBases, ByRegimes, Estimate
from .state import StreamOptions, StreamState, Waiting

# Pooled blocks can afford finer slices than one block alone.
_POOLED_SLICES = 20


def new_stream(reducer: Reducer, asked: StreamOptions, design: Design) -> Model:
    # Such a prior only makes up for few rows, so a large pool can drop it.
    drops_prior = (
        isinstance(reducer, KernelMethod)
        and reducer.regularization == "auto"
        and options.is_auto(reducer.penalty)
        and reducer.noise is None
    )
    combiner = ByRegimes(drops_prior) if asked.combine == "regimes" else ByBases(asked.combine == "adaptive")
    return Model(design, reducer.as_method(), stream=StreamState(asked, combiner))


def fewest_rows(reducer: Reducer, asked: StreamOptions, p: int) -> int:
    usual = max(min(max(5 * p, 30), 100), 2 * p * (reducer.regularization is None))
    return usual if isinstance(asked.min_block_size, str) else asked.min_block_size


def with_block(
    model: Model,
    reducer: Reducer,
    asked: StreamOptions,
    source: Source,
    block_weight: float | None = None,
    may_wait: bool = True,
    origin: str = "",
) -> Model | None:
    """Return the model after one more block, or None if that has no rows.

    The new model takes over the old one's history, which a copy would make costly. A refused block changes nothing.
    `origin` says where the block came from.
    """
    assert model.stream is not None
    if asked.combine != model.stream.options.combine:
        began = option("combine", model.stream.options.combine)
        raise OptionError(f"This stream began with {began}. Call fit to start another.")
    rows = _checked_rows(model.design, source)
    if not rows.n_rows:
        return None
    weight = float(rows.weights.sum() if block_weight is None else block_weight)
    if waiting := model.stream.waiting:
        rows = concatenate([Chunk(*waiting[:3]), rows._replace(w=rows.weights)])
        weight += waiting.block_weight
    state = replace(model.stream, options=asked, waiting=None)
    if model.design.classes and (counts := source.label_counts().get(RESPONSE)):
        model = replace(model, design=model.design.with_levels({}, Levels.of(counts)))
    if may_wait and rows.n_rows < fewest_rows(reducer, asked, rows.X.shape[1]):
        state.waiting = Waiting(rows.X.copy(), rows.y.copy(), rows.weights.copy(), weight)
        return replace(model, stream=state)
    with one_blas_thread:
        return replace(
            model, stream=state, reduction=_add_block(model, state, reducer, rows, weight, may_wait, origin)
        )


def _checked_rows(design: Design, source: Source) -> Chunk:
    known, given = design.schema, source.schema
    source = source.load().encoded(design)
    if given.has_levels:
        raise DataError(
            f"A stream takes no {option('covariate')}: it centres and slices each block as a whole."
        )
    check_size(source.n_rows, given.n_features, 0)
    rows = source.rows("A block of a stream")
    if rows.n_rows and (known.labels, known.n_responses) != (given.labels, given.n_responses):
        raise DataError("This block's y differs in kind or in number of columns from the earlier blocks'.")
    rows = Chunk(rows.X.astype(float, copy=False), rows.y, rows.w)
    source.refuse_non_finite(rows.X)
    return rows.counted()


def _add_block(
    model: Model,
    state: StreamState,
    reducer: Reducer,
    rows: Chunk,
    weight: float,
    may_be_flat: bool,
    origin: str,
) -> Reduction | None:
    """All that can refuse the block comes before the first change to the history or the combiner."""
    schema, current, rules = model.design.schema, model.reduction, state.options.rules
    before = current.components if current else None
    block = _fitted(state, reducer, rows, weight, schema, may_be_flat)
    verdict, basis = regimes.Verdict(regimes.WEAK, regimes.SET_ASIDE), np.zeros((1, schema.n_features))
    if block is not None:
        try:
            verdict, basis = state.combiner.judge(block, len(state.history), before, rules)
        except TooLittleVariation:
            if not (may_be_flat and state.held):
                raise
            block = None
    own = block and block.reduction
    moved = (
        regimes.moved_most(own.components, current.components, current.scale).tolist()
        if own and current
        else []
    )
    check = checked(model, state, rows := rows._replace(w=rows.weights * (weight / rows.weights.sum())))
    if (
        check.cause
        and verdict.word in (regimes.CONSISTENT, regimes.WEAK)
        and verdict.label != regimes.SET_ASIDE
    ):
        verdict = verdict._replace(word=regimes.SHIFTED)
    state.history.add(
        verdict,
        basis,
        n_rows=rows.n_rows,
        weight=weight,
        eigenvalue=float(own.eigenvalues[0]) if own else 0.0,
        moved=list(map(schema.name, moved)),
        source=origin,
        **check.columns(),
    )
    if block is not None:
        if not state.held and state.combiner.has_signal:
            state.held = block.held_options()
        if (estimate := state.combiner.estimate(block, state.history, rules)) is not None:
            current = _as_reduction(estimate, before, state)
    if current is not None:
        learn(state, check, rows, current.components, schema, reducer)
    return current


def _fitted(
    state: StreamState, reducer: Reducer, rows: Chunk, weight: float, schema: Schema, may_be_flat: bool
) -> Block | None:
    """Return None for a block that varies too little to be fitted."""
    pooled = state.combiner if isinstance(state.combiner, ByRegimes) else None
    try:
        block = Block.fitted(reducer, rows, weight, schema, state.held, _POOLED_SLICES * bool(pooled))
    except TooLittleVariation:
        # Until a block has been fitted with these options, the options are the likelier cause.
        flat = not np.ptp(rows.y, axis=0).all() or not np.ptp(rows.X, axis=0).any()
        if not may_be_flat or not (flat or state.held):
            raise
        return None
    if pooled and (block.space is None or (pooled.subspace is None and pooled.regimes.every_pool())):
        check_size(schema.n_features, schema.n_features, 3)
    return block


def _as_reduction(estimate: Estimate, before: Array | None, state: StreamState) -> Reduction:
    directions = estimate.directions
    if before is not None and before.shape == directions.shape:
        (new, old), metric = state.combiner.inner(np.array([directions, before]))
        alike = np.sum((new if metric is None else new @ metric) * old, axis=1)
        directions = directions * np.where(alike < 0, -1, 1)[:, None]
    return Reduction(
        estimate.mean,
        estimate.scale,
        directions,
        estimate.eigenvalues,
        len(directions) if state.combiner.has_signal else 0,
        0,
        HELD,
        diagnostics=Deferred(partial(_diagnosed, estimate._replace(directions=directions), state)),
    )


def _diagnosed(estimate: Estimate, state: StreamState) -> Diagnostics:
    return Diagnostics(state.combiner.standard_errors(estimate, state.block_weights()))
