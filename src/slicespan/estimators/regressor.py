"""Prediction from a few directions."""

import warnings
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin, clone
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted

from ..core.arrays import Array, beside, to_host
from ..core.chunk import Chunk, concatenate
from ..core.folds import distinct_rows, splits, thinned
from ..core.intervals import Calibration
from ..core.novelty import Envelope
from ..core.threads import one_blas_thread, parallel_map
from ..data.source import Source
from ..errors import DataError, FitWarning, OptionError
from . import options
from .base import MOST_VALIDATED, InverseRegression
from .candidates import MEAN, STRAIGHT, Builder, Candidate, choose, predict_rows
from .problem import Jitter
from .projection import Projection
from .sir import SIR

# The link, the refinement and the calibration use a sample of at most this many rows and cells.
_SAMPLE_ROWS, _SAMPLE_CELLS = 24_000, 2**23
# From this many rows on, holding out one part of them is enough.
_SINGLE_SPLIT_ROWS, _SINGLE_SPLIT_PARTS = 6000, 3


class SIRRegressor(RegressorMixin, Projection):
    """Reduce X to a few indices, and predict y by a smooth function of them.

    The reducer sees every row. The link and the rest use a seeded sample of about 24,000, so the cost
    is linear in n.

    Parameters
    ----------
    reducer : estimator, optional
        `SIR()` by default, or any of its family. Its `cv` and `noise` apply here too. With
        `n_components="auto"`, held-out error chooses how many directions the link uses.
    link : "auto", "piecewise" or a scikit-learn regressor
        "auto" is a smoothing spline. "piecewise" joins the slice means of the first index by straight lines.
    refine : "auto" or bool
        Whether to refine the directions against prediction error. "auto" lets held-out error decide.

    Attributes
    ----------
    reducer_ : estimator
        The fitted reducer. `transform`, `components_`, `eigenvalues_` and `mean_` are its.
    directions_ : array of shape (k, p)
        The directions that the link uses.
    link_ : callable or regressor
    held_out_ : dict of lists
        Each candidate that was tried, its held-out RMSE, and its weight in the prediction. Where the
        rows cannot tell candidates apart, the automatic link averages them.
    link_dimension_, refined_ : int, bool
        Those of the candidate of most weight. The dimension is 0 where nothing beat the mean.
    rmse_, r2_ : float
        Held out, for the chosen predictor. The choice was made on the same rows, so use `evaluate` for
        figures to report.
    """

    def __init__(self, reducer: Any = None, *, link: Any = "auto", refine: bool | str = "auto") -> None:
        self.reducer = reducer
        self.link = link
        self.refine = refine

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Fit the reducer and the link. The arguments are those of `SIR.fit`, with one numeric response."""
        if not hasattr(self.link, "predict"):
            options.choice("link (unless it is a regressor)", self.link, ("auto", "piecewise"))
        options.choice("refine", self.refine, ("auto", True, False))
        if not isinstance(self.reducer, InverseRegression | None):
            raise OptionError(f"reducer must be SIR or one of its family, not {type(self.reducer).__name__}.")
        if getattr(y, "ndim", 1) == 2 and y.shape[1] == 1:
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected.",
                DataConversionWarning,
                stacklevel=2,
            )
        source = self._training_source(X, y, sample_weight, None, groups)
        if not source.schema.has_one_number:
            raise DataError(
                "SIRRegressor needs one numeric response and no covariate. Use SIR for labels or several."
            )
        with one_blas_thread:
            source.fitted(self._fit_source)
        for note in self.reducer_.notes():
            warnings.warn(note, FitWarning, stacklevel=2)
        return self

    def _fit_source(self, source: Source) -> None:
        reducer = SIR() if self.reducer is None else clone(self.reducer)
        reducer._fit_with_diagnostics(source)
        cv, p = reducer._splitter(), source.schema.n_features
        sample = (
            source.sample(source.schema.rows_within(_SAMPLE_CELLS, 5000, _SAMPLE_ROWS))
            if isinstance(cv, int)
            else source.rows("A splitter")
        )
        jitter = Jitter(options.noise_levels(reducer.noise, p))
        rows = jitter(distinct_rows(sample._replace(X=sample.X.astype(float, copy=False))))
        builder = Builder.of(rows, reducer.regularization_ is not None, self.link)
        single = isinstance(cv, int) and rows.n_rows >= _SINGLE_SPLIT_ROWS
        pairs = [next(splits(sample, _SINGLE_SPLIT_PARTS))] if single else list(splits(sample, cv))
        starts = list(parallel_map(reducer._leading_on, [train for train, _ in pairs]))
        pairs = [(jitter(train), jitter(test)) for train, test in pairs]
        held_out = concatenate([test._replace(X=test.X[:, :0]) for _, test in pairs])
        predictions = self._cross_validate(reducer, builder, pairs, starts, held_out)
        free = options.is_auto(reducer.n_components) and self.refine is not True
        allowed = {candidate: found for candidate, found in predictions.items() if free or candidate != MEAN}
        shares = choose(allowed, held_out, may_blend=self.link == "auto")
        self._centre = builder.mean
        self.directions_, self.link_ = builder.build_blend(shares, rows, reducer._leading)
        predicted = sum(share * predictions[candidate] for candidate, share in shares.items())

        def rmse(values: Any) -> float:
            return float(np.sqrt(np.average((values - held_out.y) ** 2, weights=held_out.w)))

        self.held_out_ = {
            "candidate": [str(candidate) for candidate in predictions],
            "rmse": [rmse(values) for values in predictions.values()],
            "weight": [float(shares.get(candidate, 0)) for candidate in predictions],
        }
        self.link_dimension_, self.refined_, _ = max(shares, key=shares.__getitem__)
        self.rmse_ = rmse(predicted)
        self.r2_ = 1 - (self.rmse_ / max(rmse(predictions[MEAN]), 1e-150)) ** 2
        self._calibration = Calibration.of(np.asarray(predicted), held_out.y, held_out.w)
        self._envelope = Envelope.of(thinned(rows, 8000))
        self.reducer_ = reducer
        for name in (
            "components_",
            "eigenvalues_",
            "mean_",
            "scale_",
            "n_components_",
            "dimension_",
            "n_samples_",
        ):
            setattr(self, name, getattr(reducer, name))
        self._remember(source.schema)

    def _cross_validate(
        self,
        reducer: InverseRegression,
        builder: Builder,
        pairs: list[tuple[Chunk, Chunk]],
        starts: list[Array],
        held_out: Chunk,
    ) -> dict[Candidate, Array]:
        """Return held-out predictions of each candidate, adding directions while they help."""

        def predict(job: tuple[Candidate, int]) -> Array:
            (train, test), leading = pairs[job[1]], starts[job[1]]
            return predict_rows(builder.mean, *builder.build(job[0], train, leading), test.X)

        dimensions = [reducer.n_components_]
        if options.is_auto(reducer.n_components):
            dimensions = list(
                range(1, min(len(reducer._leading), 1 if self.link == "piecewise" else MOST_VALIDATED) + 1)
            )
        predictions: dict[Candidate, Array] = {}
        for first in range(0, len(dimensions), 2):
            candidates = [] if first else [MEAN]
            if (
                not first
                and all(map(options.is_auto, (reducer.n_components, self.link, self.refine)))
                and builder.can_refine(1)
            ):
                candidates.append(STRAIGHT)
            for d in dimensions[first : first + 2]:
                refinements = (
                    [False, True]
                    if self.refine == "auto" and self.link != "piecewise"
                    else [self.refine is True]
                )
                candidates += [
                    Candidate(d, refined) for refined in (refinements if builder.can_refine(d) else [False])
                ]
            found = iter(
                parallel_map(predict, [(candidate, k) for candidate in candidates for k in range(len(pairs))])
            )
            predictions |= {
                candidate: np.concatenate([next(found) for _ in pairs]) for candidate in candidates
            }
            errors = {
                candidate: held_out.w @ (predicted - held_out.y) ** 2
                for candidate, predicted in predictions.items()
            }
            best = min(errors, key=errors.__getitem__).dimension
            if best < candidates[-1].dimension and reducer.n_components_ <= candidates[-1].dimension:
                break
        return predictions

    def _predictor(self) -> Any:
        check_is_fitted(self)
        return partial(predict_rows, self._centre, self.directions_, self.link_)

    def predict(self, X: Any) -> Any:
        """Return the predicted y."""
        return self._per_row(X, self._predictor())

    def predict_interval(self, X: Any, level: float = 0.9) -> Any:
        """Return each row's lower and upper bound, as an (n, 2) array.

        The intervals are conformal: they come from held-out errors, and cover about `level` of new
        rows that resemble the training rows. Their width follows the prediction.
        """
        return self._per_row(
            X, partial(_bounds, self._predictor(), self._calibration, options.coverage(level))
        )

    def is_outside(self, X: Any) -> Any:
        """Return whether each row lies outside what the model was trained on, so that its prediction is doubtful."""
        check_is_fitted(self)
        return self._per_row(X, partial(_outside, self._envelope)) > 0

    def _table_of_predictions(self, level: float) -> Any:
        """Return a function that gives rows their prediction, bounds and flag, in one pass."""
        return partial(
            _described, self._predictor(), self._calibration, self._envelope, options.coverage(level)
        )

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self.reducer_._check_loaded()
        self._predictor()(self.mean_[None]), self._envelope.outside(self.mean_[None])

    def _saved_state(self) -> dict[str, Any]:
        return super()._saved_state() | {"reducer": self.reducer and clone(self.reducer)}


def _bounds(predictor: Any, calibration: Calibration, level: float, X: Any) -> Array:
    return beside(calibration.bounds(to_host(predictor(X)), level), X)


def _outside(envelope: Envelope, X: Any) -> Array:
    """Return how far past the limit each row is, so that NaN and infinity in X show."""
    return beside(envelope.distances(to_host(X)) - envelope.limit, X)


def _described(predictor: Any, calibration: Calibration, envelope: Envelope, level: float, X: Array) -> Array:
    predicted = predictor(X)
    bounds = (
        calibration.bounds(predicted, level) if calibration.allows(level) else np.full((len(X), 2), np.nan)
    )
    return np.column_stack([predicted, bounds, envelope.outside(X)])
