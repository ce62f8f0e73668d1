"""How well does it predict, beside the methods that a user would try instead?"""

import warnings
from functools import reduce
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from threadpoolctl import ThreadpoolController

from .. import options
from ..core.arrays import Array
from ..core.chunk import Chunk
from ..core.folds import held_out_rows, splits
from ..core.threads import one_blas_thread, parallel_map
from ..data.designing import with_design
from ..data.inputs import training_source
from ..data.matching import new_rows
from ..data.memory import MemorySource
from ..data.source import Source
from ..errors import DataError, OptionError
from ..estimators.pipelines import flat_steps
from ..estimators.predictors import SIRClassifier, SIRRegressor
from ..estimators.preprocessing import Preprocess
from ..model.design import Design
from ..model.model import Method, Model
from ..model.predictor import Label
from ..model.preprocessing import learn_transforms, preprocessed, transform_names
from ..model.summary_of_prediction import response_names
from ..predict.classes import with_classes
from ..predict.fitting import fit_predictor
from ..predict.views import band_columns
from ..reduce.choice import choose_reducer
from ..reduce.grouping import with_observations
from ..reduce.response import check_rows, response_distributions
from ..stream.ledger import row_hashes
from .rivals import rival_numbers, rival_probabilities
from .scores import OURS, Evaluation, Scored

_SAMPLE_ROWS, _SAMPLE_CELLS = 50_000, 2**23


def evaluate(
    model: BaseEstimator,
    X: Any,
    y: Any = None,
    *,
    cv: Any = 5,
    test: Any = None,
    groups: Any = None,
    choose: bool = False,
    as_command: bool = False,
) -> Evaluation:
    """Compare a model's held-out error with that of its rivals, on the same folds.

    The rivals are PLS and ridge or, for classes, logistic regression; and on tables gradient boosting.
    Everything is fitted inside the folds, the tuning of each method included. Beyond 50,000 rows a
    seeded sample is used.

    Parameters
    ----------
    model : SIRRegressor or SIRClassifier, or a Pipeline that ends in one
        Any preprocessing that it is told to do is given to the rivals too.
    X, y, groups
        As for `SIRRegressor.fit`.
    cv : int or splitter
    test : (X, y) or the result of `scan`, optional
        A test set, in place of cross-validation.
    choose : bool
        Whether `choose_method` picks the reducer from each fold's training rows, with the options of the
        model's own, which must be `SIR`. Choosing once beforehand would flatter the result.
    as_command : bool
        Whether a `SIRRegressor` gives way to a classifier where y holds labels or has two values, as in the commands.

    Returns
    -------
    Evaluation
        `rmse`, `r2` and the other figures by method, the held-out `predictions`, and a `verdict` in words.

    Examples
    --------
    >>> import slicespan as ss
    >>> X, y, _ = ss.datasets.make_model("III", 400, 4, random_state=0)
    >>> rmse = ss.evaluate(ss.SIRRegressor(), X, y, cv=2).rmse
    >>> min(rmse, key=rmse.get)
    'slicespan'
    """
    *steps, last = (step for _, step in flat_steps(model) if step is not None)
    if not isinstance(last, SIRRegressor | SIRClassifier):
        raise OptionError(
            "evaluate needs a SIRRegressor or SIRClassifier, or a Pipeline that ends in one, not "
            f"{type(last).__name__}."
        )
    reducer, asked = last.specification()
    if choose and reducer.name != "sir":
        raise OptionError(f"With choose=True the reducer must be SIR, not {reducer.title}.")
    if transform_names(asked.preprocess):
        steps.append(Preprocess(asked.preprocess))
    source = training_source("evaluate", X, y, groups=groups)
    classify = True if isinstance(last, SIRClassifier) else None if as_command else False
    if source.schema.has_levels or (source.schema.labels and classify is False):
        raise DataError("Evaluation takes no covariate, and needs a SIRClassifier for labels.")
    automatic = test is not None or not hasattr(cv, "split")

    def sampled(design: Design, own: Source) -> tuple[Design, Source, Chunk, dict[float, Label]]:
        own, classes = (
            (own, {}) if classify is False else with_classes(own, design, bool(classify) or own.schema.labels)
        )
        own = with_observations(own, reducer.independent)
        return design, own, _checked_sample(own) if automatic else own.rows("A splitter"), classes

    design, whole, rows, classes = with_design(source, sampled)
    # A refusal should count all the rows, and not those of one fold.
    check_rows(whole)
    response_distributions(whole)
    if test is None:
        pairs = list(splits(rows, options.count("cv", cv, 2) if automatic else cv))
        description = f"{len(pairs)}-fold cross-validation on {rows.n_rows:,} rows"
        if whole.dependence:
            description += (
                f", holding out whole {'runs of consecutive rows' if whole.dependence.n_runs else 'groups'}"
            )
    else:
        held_out = new_rows(design, *([test] if isinstance(test, Source) else test)).run(
            lambda own: _checked_sample(with_observations(own.encoded(design), reducer.independent))
        )
        if classes and not np.isin(held_out.y, list(classes)).all():
            raise DataError("The test set has a class that the training rows lack.")
        rows, n_shared = _without_test_rows(rows, held_out)
        pairs = [(rows._replace(w=rows.weights), held_out._replace(w=held_out.weights))]
        description = f"Test set of {held_out.n_rows:,} rows, after training on {rows.n_rows:,}"
        description += f"; {n_shared:,} more were left out of the training, since they are test rows" * bool(
            n_shared
        )
    is_table = band_columns(rows, design.schema) is None and rows.n_rows > rows.X.shape[1]
    pairs = [reduce(lambda own, step: _transformed(step, design, *own), steps, pair) for pair in pairs]

    def ours(pair: tuple[Chunk, Chunk]) -> tuple[Array, Method]:
        training = with_observations(MemorySource.of(pair[0], whole.schema), independent=True)
        own = choose_reducer(reducer.options(), training)[0] if choose else reducer
        predictor = fit_predictor(asked, own, own.fit(training), training, classes, bare=True)[0]
        return predictor.predict(pair[1].X.astype(float)), own.as_method()

    with one_blas_thread:
        predicted, methods = zip(*parallel_map(ours, pairs))
    tested = held_out_rows(new for _, new in pairs)
    responses = [
        _scored(name, k, pairs, tested, np.concatenate(predicted), classes, is_table)
        for k, name in enumerate(response_names(Model(design)))
    ]
    return Evaluation(responses, description, list(methods), design, source.provenance())


def _scored(
    name: str,
    k: int,
    pairs: list[tuple[Chunk, Chunk]],
    tested: Chunk,
    ours: Array,
    classes: dict[float, Label],
    is_table: bool,
) -> Scored:
    def own_column(rows: Chunk) -> Chunk:
        return rows._replace(y=rows.y.reshape(rows.n_rows, -1)[:, k])

    codes, tested = np.array(list(classes)), own_column(tested)
    controller = ThreadpoolController()

    def rivals_of(pair: tuple[Chunk, Chunk]) -> dict[str, Array]:
        train, new = pair
        # The folds share the cores. OpenMP's own threads would spin against each other.
        with controller.limit(limits=1, user_api="openmp"):
            return (
                rival_probabilities(train, new.X, codes, is_table)
                if classes
                else rival_numbers(own_column(train), new.X, is_table)
            )

    with warnings.catch_warnings(), one_blas_thread:
        # PLS runs out of components on data of low rank, and a logistic fit out of steps.
        warnings.filterwarnings("ignore", module="sklearn.(cross_decomposition|linear_model)")
        rivals = list(parallel_map(rivals_of, pairs))
    predictions = {OURS: ours if classes else ours[:, k]} | {
        method: np.concatenate([own[method] for own in rivals]) for method in rivals[0]
    }
    tested = tested._replace(y=(tested.y[:, None] == codes).argmax(axis=1)) if classes else tested
    return Scored(name, tested, predictions, tuple(classes.values()))


def _without_test_rows(train: Chunk, test: Chunk) -> tuple[Chunk, int]:
    """Leave out the test rows, if the training file holds them too. Where rows repeat anyway, a match means nothing."""
    own, theirs = (row_hashes(rows._replace(w=None)) for rows in (train, test))
    shared = np.isin(own, theirs)
    if np.isin(theirs, own).mean() < 0.2 or len(np.unique(own)) < 0.9 * len(own):
        return train, 0
    if shared.mean() > 0.9:
        raise DataError(
            "The test set holds the training rows, and so cannot test them. Leave it out to cross-validate."
        )
    return train.take(~shared), int(shared.sum())


def _checked_sample(source: Source) -> Chunk:
    if not source.n_rows:
        raise DataError("Too few rows: 0 samples.")
    rows = source.sample(source.schema.rows_within(_SAMPLE_CELLS, 5000, _SAMPLE_ROWS))
    source.refuse_non_finite(rows.X)
    return rows


def _transformed(step: BaseEstimator, design: Design, train: Chunk, new: Chunk) -> tuple[Chunk, Chunk]:
    """Fit a pipeline's step on the training rows. Preprocessing leaves indicators alone, as it does in a fit."""
    if not isinstance(step, Preprocess) or train.X.shape[1] != design.schema.n_features:
        fitted = clone(step).fit(train.X, train.y)
        return train._replace(X=fitted.transform(train.X)), new._replace(X=fitted.transform(new.X))
    columns, schema = design.starts[design.numeric], design.numeric_schema
    transforms = learn_transforms(transform_names(step.transforms), schema, train.X[:, columns])
    train, new = (rows._replace(X=rows.X.astype(float)) for rows in (train, new))
    for rows in (train, new):
        rows.X[:, columns] = preprocessed(transforms, schema, rows.X[:, columns])
    return train, new
