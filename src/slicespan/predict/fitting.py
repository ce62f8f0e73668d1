"""Fit the predictor that goes with a reduction."""

from functools import partial

import numpy as np

from .. import options
from ..core.arrays import Array
from ..core.chunk import Chunk, concatenate
from ..core.folds import distinct_rows, splits, thinned
from ..core.threads import parallel_map
from ..data.source import Source
from ..model.intervals import Calibration
from ..model.predictor import HeldOut, Predictor, PredictorOptions
from ..model.reduction import Reduction
from ..model.region import TrainingRegion
from ..reduce.problem import Jitter
from ..reduce.reducer import MOST_VALIDATED, Reducer
from .candidates import MEAN, STRAIGHT, Builder, Candidate, choose

# The link, the refinement and the calibration use a sample of at most this many rows and cells.
_SAMPLE_ROWS, _SAMPLE_CELLS = 24_000, 2**23
# From this many rows on, holding out one part of them is enough.
_SINGLE_SPLIT_ROWS, _SINGLE_SPLIT_PARTS = 6000, 3


def fit_predictor(
    asked: PredictorOptions, reducer: Reducer, reduction: Reduction, source: Source
) -> Predictor:
    cv, schema = reducer.splitter, source.schema
    automatic = isinstance(cv, int)
    size = schema.rows_within(_SAMPLE_CELLS, 5000, _SAMPLE_ROWS)
    sample = source.sample(size) if automatic else source.rows("A splitter")
    jitter = Jitter(options.noise_levels(reducer.noise, schema.n_features))
    rows = jitter(distinct_rows(sample._replace(X=sample.X.astype(float, copy=False))))
    builder = Builder.of(rows, "regularization" in reduction.chosen, asked.link)
    single = automatic and rows.n_rows >= _SINGLE_SPLIT_ROWS
    pairs = [next(splits(sample, _SINGLE_SPLIT_PARTS))] if single else list(splits(sample, cv))
    starts = list(parallel_map(partial(reducer.refitted, reduction, schema), [train for train, _ in pairs]))
    pairs = [(jitter(train), jitter(test)) for train, test in pairs]
    held_out = concatenate([test._replace(X=test.X[:, :0]) for _, test in pairs])
    predictions = _cross_validate(asked, reducer, reduction, builder, pairs, starts, held_out)
    free = reducer.wanted is None and asked.refine is not True
    allowed = {candidate: found for candidate, found in predictions.items() if free or candidate != MEAN}
    shares = choose(allowed, held_out, may_blend=asked.link == "auto")
    predicted = np.asarray(sum(share * predictions[candidate] for candidate, share in shares.items()))

    def rmse(values: Array) -> float:
        return float(np.sqrt(np.average((values - held_out.y) ** 2, weights=held_out.w)))

    figures = HeldOut(
        [str(candidate) for candidate in predictions],
        [rmse(values) for values in predictions.values()],
        [float(shares.get(candidate, 0)) for candidate in predictions],
        rmse(predicted),
        1 - (rmse(predicted) / max(rmse(predictions[MEAN]), 1e-150)) ** 2,
        *max(shares, key=shares.__getitem__)[:2],
    )
    return Predictor(
        asked,
        builder.mean,
        *builder.build_blend(shares, rows, reduction.leading),
        Calibration.of(predicted, held_out.y, held_out.w),
        TrainingRegion.of(thinned(rows, 8000)),
        figures,
    )


def _cross_validate(
    asked: PredictorOptions,
    reducer: Reducer,
    reduction: Reduction,
    builder: Builder,
    pairs: list[tuple[Chunk, Chunk]],
    starts: list[Array],
    held_out: Chunk,
) -> dict[Candidate, Array]:
    """Return held-out predictions of each candidate, adding directions while they help."""

    def predict(job: tuple[Candidate, int]) -> Array:
        (train, test), leading = pairs[job[1]], starts[job[1]]
        return Predictor(asked, builder.mean, *builder.build(job[0], train, leading)).predict(test.X)

    dimensions = [len(reduction.components)]
    if options.is_auto(reducer.n_components):
        dimensions = list(
            range(1, min(len(reduction.leading), 1 if asked.link == "piecewise" else MOST_VALIDATED) + 1)
        )
    predictions: dict[Candidate, Array] = {}
    for first in range(0, len(dimensions), 2):
        candidates = [] if first else [MEAN]
        if (
            not first
            and all(map(options.is_auto, (reducer.n_components, asked.link, asked.refine)))
            and builder.can_refine(1)
        ):
            candidates.append(STRAIGHT)
        for d in dimensions[first : first + 2]:
            refinements = (
                [False, True]
                if asked.refine == "auto" and asked.link != "piecewise"
                else [asked.refine is True]
            )
            candidates += [
                Candidate(d, refined) for refined in (refinements if builder.can_refine(d) else [False])
            ]
        found = iter(
            parallel_map(predict, [(candidate, k) for candidate in candidates for k in range(len(pairs))])
        )
        predictions |= {candidate: np.concatenate([next(found) for _ in pairs]) for candidate in candidates}
        errors = {
            candidate: held_out.w @ (predicted - held_out.y) ** 2
            for candidate, predicted in predictions.items()
        }
        best = min(errors, key=errors.__getitem__).dimension
        if best < candidates[-1].dimension and len(reduction.components) <= candidates[-1].dimension:
            break
    return predictions
