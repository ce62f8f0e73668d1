"""How well does it predict, beside the linear methods that spectroscopists use?"""

import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import RidgeCV

from .. import options
from ..core.arrays import Array, or_one
from ..core.chunk import Chunk
from ..core.dependence import Dependence
from ..core.folds import clearly_lower, held_out_rows, splits, thinned
from ..core.threads import parallel_map
from ..data.designing import with_design
from ..data.inputs import training_source
from ..data.matching import new_rows
from ..data.memory import MemorySource
from ..data.source import Source
from ..errors import DataError, FitWarning, OptionError, OptionSpelling, as_keyword
from ..estimators.pipelines import flat_steps
from ..estimators.preprocessing import Preprocess
from ..estimators.reducers import ReducerEstimator, estimator_for
from ..estimators.regressor import SIRRegressor
from ..fitting import fit_with
from ..model.design import Design
from ..model.model import Method
from ..model.preprocessing import learn_transforms, preprocessed, transform_names
from ..model.provenance import Provenance
from ..model.summary import data_facts, data_figures
from ..reduce.choice import choose_reducer
from ..reduce.grouping import with_observations
from ..reduce.response import check_rows, response_distributions
from ..tables import Summary, Tabular, TextTable

OURS = "slicespan"
_SAMPLE_ROWS, _SAMPLE_CELLS = 50_000, 2**23
_MOST_PLS_COMPONENTS, _PLS_TUNING_ROWS = 20, 5000


@dataclass(repr=False)
class Evaluation(Tabular):
    """Held-out values of y, and each method's predictions of them."""

    observed: Array
    weights: Array
    predictions: dict[str, Array]
    description: str
    #: The method of each fold.
    methods: list[Method]
    design: Design
    provenance: Provenance
    #: The group of each held-out row, declared or found.
    groups: Array | None = None

    @property
    def reducers(self) -> list[ReducerEstimator]:
        """The unfitted reducer of each fold."""
        return list(map(estimator_for, self.methods))

    def summary(self, spelling: OptionSpelling = as_keyword) -> Summary:
        used = Counter(method.title for method in self.methods).most_common()
        titles = [
            title + f" in {count} of {len(self.methods)} folds" * (len(used) > 1) for title, count in used
        ]
        return Summary(
            {"Method": ", ".join(titles)} | data_facts(self.design, self.provenance, spelling), [self.table()]
        )

    def as_dict(self) -> dict[str, Any]:
        method = Counter(method.name for method in self.methods).most_common()[0][0]
        figures = {"rmse": self.rmse, "r2": self.r2, "verdict": self.verdict, "design": self.description}
        return {"method": method, **figures, **data_figures(self.design, self.provenance)}

    @property
    def rmse(self) -> dict[str, float]:
        squares = {name: (predicted - self.observed) ** 2 for name, predicted in self.predictions.items()}
        return {name: float(np.sqrt(np.average(own, weights=self.weights))) for name, own in squares.items()}

    @property
    def r2(self) -> dict[str, float]:
        variance = np.average(
            (self.observed - np.average(self.observed, weights=self.weights)) ** 2, weights=self.weights
        )
        return {name: float(1 - error**2 / or_one(variance)) for name, error in self.rmse.items()}

    @property
    def verdict(self) -> str:
        rmse = self.rmse
        rival = min((name for name in rmse if name != OURS), key=rmse.__getitem__)
        better, worse = sorted((OURS, rival), key=rmse.__getitem__)
        gap = f"{1 - rmse[better] / max(rmse[worse], 1e-300):.1%} below {worse}'s"
        losses = [(self.predictions[name] - self.observed) ** 2 for name in (better, worse)]
        # One far-out row can make any gain look uncertain, so a large gain counts by itself.
        if rmse[better] < 0.8 * rmse[worse] or clearly_lower(
            losses[0], losses[1], Chunk(self.observed, w=self.weights, group=self.groups), 2.0
        ):
            return f"{better} {'predicts best' if better == OURS else 'wins here'}: its RMSE is {gap}."
        return f"Too close to call: {better}'s RMSE is {gap}, which is within two standard errors."

    def table(self) -> TextTable:
        rows = [[name, f"{error:.4g}", f"{self.r2[name]:.4f}"] for name, error in self.rmse.items()]
        return TextTable(self.description, ["method", "RMSE", "R²"], rows)


def evaluate(
    model: BaseEstimator,
    X: Any,
    y: Any = None,
    *,
    cv: Any = 5,
    test: Any = None,
    groups: Any = None,
    choose: bool = False,
) -> Evaluation:
    """Compare a model's held-out error with that of PLS and ridge, on the same folds.

    Everything is fitted inside the folds, the tuning of each method included. Beyond 50,000 rows a
    seeded sample is used.

    Parameters
    ----------
    model : SIRRegressor, or a Pipeline that ends in one
        Its preprocessing is given to PLS and ridge too.
    X, y, groups
        As for `SIRRegressor.fit`.
    cv : int or splitter
    test : (X, y) or the result of `scan`, optional
        A test set, in place of cross-validation.
    choose : bool
        Whether `choose_method` picks the reducer from each fold's training rows, with the options of the
        model's own, which must be `SIR`. Choosing once beforehand would flatter the result.

    Returns
    -------
    Evaluation
        `rmse` and `r2` by method, the held-out `predictions`, and a `verdict` in words.

    Examples
    --------
    >>> import slicespan as ss
    >>> X, y, _ = ss.datasets.make_model("III", 400, 4, random_state=0)
    >>> ss.evaluate(ss.SIRRegressor(), X, y, cv=2).verdict[:23]
    'slicespan predicts best'
    """
    *steps, regressor = (step for _, step in flat_steps(model) if step is not None)
    if not isinstance(regressor, SIRRegressor):
        raise OptionError(
            f"evaluate needs a SIRRegressor, or a Pipeline that ends in one, not {type(regressor).__name__}."
        )
    reducer, asked = regressor.specification()
    if choose and reducer.name != "sir":
        raise OptionError(f"With choose=True the reducer must be SIR, not {reducer.title}.")
    source = training_source("evaluate", X, y, groups=groups)
    if not source.schema.has_one_number:
        raise DataError("Evaluation needs one numeric response and no covariate.")
    automatic = test is not None or not hasattr(cv, "split")

    def sampled(design: Design, own: Source) -> tuple[Design, Chunk, Dependence | None]:
        own = with_observations(own, reducer.independent)
        return design, _checked_sample(own) if automatic else own.rows("A splitter"), own.dependence

    design, rows, dependence = with_design(source, sampled)
    # A refusal should count all the rows, and not those of one fold.
    check_rows(whole := MemorySource.of(rows, design.schema))
    response_distributions(whole)
    if test is None:
        pairs = list(splits(rows, options.count("cv", cv, 2) if automatic else cv))
        description = f"{len(pairs)}-fold cross-validation on {rows.n_rows:,} rows"
        if dependence:
            description += (
                f", holding out whole {'runs of consecutive rows' if dependence.n_runs else 'groups'}"
            )
    else:
        held_out = new_rows(design, *([test] if isinstance(test, Source) else test)).run(
            lambda own: _checked_sample(with_observations(own.encoded(design), reducer.independent))
        )
        pairs = [(rows._replace(w=rows.weights), held_out._replace(w=held_out.weights))]
        description = f"Test set of {held_out.n_rows:,} rows, after training on {rows.n_rows:,}"

    def predict(pair: tuple[Chunk, Chunk]) -> tuple[Array, Any]:
        train, new = pair
        for step in steps:
            train, new = _transformed(step, design, train, new)
        training = with_observations(MemorySource.of(train, design.schema), reducer.independent)
        own = choose_reducer(reducer.options(), training)[0] if choose else reducer
        ours = fit_with(own, asked, training).require_predictor().predict
        return np.column_stack(
            [ours(new.X), _tuned_pls(train, new.X), _tuned_ridge(train, new.X)]
        ), own.as_method()

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FitWarning)
        # PLS runs out of components on data of low rank, and says so in several ways.
        warnings.filterwarnings("ignore", module="sklearn.cross_decomposition")
        predicted, reducers = zip(*parallel_map(predict, pairs))
    observed = held_out_rows(new for _, new in pairs)
    predictions = dict(zip((OURS, "PLS", "ridge"), np.concatenate(predicted).T))
    return Evaluation(
        observed.y,
        observed.w,
        predictions,
        description,
        list(reducers),
        design,
        source.provenance(),
        observed.group,
    )


def _checked_sample(source: Source) -> Chunk:
    if not source.n_rows:
        raise DataError("Too few rows: 0 samples.")
    rows = source.sample(source.schema.rows_within(_SAMPLE_CELLS, 5000, _SAMPLE_ROWS))
    source.refuse_non_finite(rows.X)
    return rows


def _pls_predictions(train: Chunk, X: Array, most: int, scale: bool) -> Array:
    """Return a column of predictions for each number of components, all from one fit."""
    pls = PLSRegression(most, scale=False)
    spread = or_one(train.X.std(axis=0)) if scale else 1
    pls.fit(train.X / spread, train.y)
    return train.y.mean() + np.cumsum(np.nan_to_num(pls.transform(X / spread) * pls.y_loadings_[0]), axis=1)


def _tuned_pls(train: Chunk, X: Array) -> Array:
    """Cross-validate the number of components, and whether to scale the columns."""
    inner = list(splits(thinned(train, _PLS_TUNING_ROWS), 5))
    most = max(min(_MOST_PLS_COMPONENTS, X.shape[1], *(rows.n_rows - 1 for rows, _ in inner)), 1)
    errors = [
        sum(new.w @ (_pls_predictions(rows, new.X, most, scale) - new.y[:, None]) ** 2 for rows, new in inner)
        for scale in (False, True)
    ]
    scale, best = divmod(int(np.argmin(errors)), most)
    return _pls_predictions(train, X, best + 1, bool(scale))[:, -1]


def _tuned_ridge(train: Chunk, X: Array) -> Array:
    spread = or_one(train.X.std(axis=0))
    ridge = RidgeCV(train.n_rows * np.geomspace(1e-10, 1e3, 40)).fit(train.X / spread, train.y, train.w)
    return ridge.predict(X / spread)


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
