"""Prediction from a few directions."""

import warnings
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from ..core.arrays import Array, beside, to_host
from ..core.chunk import Chunk, concatenate
from ..core.folds import clearly_lower, distinct_rows, splits, thinned
from ..core.intervals import Calibration
from ..core.novelty import Envelope
from ..core.threads import one_blas_thread, parallel_map
from ..data.source import Source
from ..errors import DataError, FitWarning, OptionError
from . import options
from .base import MOST_VALIDATED, InverseRegression
from .candidates import Builder, Candidate, predict_rows
from .projection import Projection
from .regularization import Jitter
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
    link_dimension_ : int
        k, or 0 where nothing beat predicting the mean.
    refined_ : bool
    held_out_ : dict of lists
        The held-out RMSE of each candidate that was tried.
    rmse_, r2_ : float
        Held out, for the chosen candidate. The choice was made on the same rows, so use `evaluate` for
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
            from sklearn.exceptions import DataConversionWarning

            warnings.warn("A column-vector y was passed when a 1d array was expected.", DataConversionWarning, stacklevel=2)
        source = self._training_source(X, y, sample_weight, None, groups)
        if not can_predict(source):
            raise DataError("SIRRegressor needs one numeric response and no covariate. Use SIR for labels or several.")
        with one_blas_thread:
            source.fitted(self._fit_source)
        for note in self.reducer_.notes():
            warnings.warn(note, FitWarning, stacklevel=2)
        return self

    def _fit_source(self, source: Source) -> None:
        reducer = SIR() if self.reducer is None else clone(self.reducer)
        reducer._fit_with_diagnostics(source)
        cv, p = reducer._splitter(), source.schema.n_features
        sample = source.sample(min(_SAMPLE_ROWS, max(_SAMPLE_CELLS // p, 5000))) if isinstance(cv, int) else source.rows("A splitter")
        jitter = Jitter(options.noise_levels(reducer.noise, p))
        rows = jitter(distinct_rows(sample._replace(X=sample.X.astype(float, copy=False))))
        builder = Builder.of(rows, reducer.regularization_ is not None, self.link)
        single = isinstance(cv, int) and rows.n_rows >= _SINGLE_SPLIT_ROWS
        pairs = [next(splits(sample, _SINGLE_SPLIT_PARTS))] if single else list(splits(sample, cv))
        starts = list(parallel_map(reducer._leading_on, [train for train, _ in pairs]))
        pairs = [(jitter(train), jitter(test)) for train, test in pairs]
        held_out = concatenate([test._replace(X=test.X[:, :0]) for _, test in pairs])
        predictions = self._cross_validate(reducer, builder, pairs, starts, held_out)
        losses = {candidate: (predicted - held_out.y) ** 2 for candidate, predicted in predictions.items()}
        chosen = _choose(losses, held_out.w, must_use_one=not options.is_auto(reducer.n_components) or self.refine is True)
        self.directions_, self.link_ = builder.build(chosen, rows, reducer._leading)
        self._centre, self.link_dimension_, self.refined_ = builder.mean, *chosen
        errors = {candidate: float(np.average(loss, weights=held_out.w)) for candidate, loss in losses.items()}
        self.held_out_ = {
            "dimension": [candidate.dimension for candidate in errors],
            "refined": [candidate.refined for candidate in errors],
            "rmse": np.sqrt(list(errors.values())).tolist(),
        }
        self.rmse_, self.r2_ = errors[chosen] ** 0.5, 1 - errors[chosen] / max(errors[Candidate(0, False)], 1e-300)
        self._calibration = Calibration.of(predictions[chosen], held_out.y, held_out.w)
        self._envelope = Envelope.of(thinned(rows, 8000))
        self._index_range = np.quantile(self._link_indices(rows.X), [0.001, 0.999], axis=0)
        self.reducer_ = reducer
        for name in ("components_", "eigenvalues_", "mean_", "scale_", "n_components_", "dimension_", "n_samples_"):
            setattr(self, name, getattr(reducer, name))
        self._remember(source.schema)

    def _cross_validate(
        self, reducer: InverseRegression, builder: Builder, pairs: list[tuple[Chunk, Chunk]], starts: list[Array], held_out: Chunk
    ) -> dict[Candidate, Array]:
        """Return held-out predictions of each candidate, adding directions while they help."""

        def predict(job: tuple[Candidate, int]) -> Array:
            (train, test), leading = pairs[job[1]], starts[job[1]]
            return predict_rows(builder.mean, *builder.build(job[0], train, leading), test.X)

        dimensions = [reducer.n_components_]
        if options.is_auto(reducer.n_components):
            dimensions = list(range(1, min(len(reducer._leading), 1 if self.link == "piecewise" else MOST_VALIDATED) + 1))
        predictions: dict[Candidate, Array] = {}
        best = np.inf
        for first in range(0, len(dimensions), 2):
            candidates = [Candidate(0, False)] * (not first)
            for d in dimensions[first : first + 2]:
                may_refine = self.refine is True or (self.refine == "auto" and self.link != "piecewise")
                refinements = [True] * (may_refine and builder.can_refine(d))
                candidates += [Candidate(d, refined) for refined in [False] * (self.refine is not True or not refinements) + refinements]
            found = iter(parallel_map(predict, [(candidate, k) for candidate in candidates for k in range(len(pairs))]))
            predictions |= {candidate: np.concatenate([next(found) for _ in pairs]) for candidate in candidates}
            errors = {candidate: held_out.w @ (predicted - held_out.y) ** 2 for candidate, predicted in predictions.items()}
            best = min(errors, key=errors.__getitem__).dimension
            if best < candidates[-1].dimension and reducer.n_components_ <= candidates[-1].dimension:
                break
        return predictions

    def _link_indices(self, X: Array) -> Array:
        return (X - self._centre) @ self.directions_.T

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
        return self._per_row(X, partial(_bounds, self._predictor(), self._calibration, _checked_level(level)))

    def is_outside(self, X: Any) -> Any:
        """Return whether each row lies outside what the model was trained on, so that its prediction is doubtful."""
        check_is_fitted(self)
        return self._per_row(X, partial(_outside, self._envelope)) > 0

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self.reducer_._check_loaded()
        self._predictor()(self.mean_[None]), self._envelope.outside(self.mean_[None])

    def _saved_state(self) -> dict[str, Any]:
        return super()._saved_state() | {"reducer": self.reducer and clone(self.reducer)}


def can_predict(source: Source) -> bool:
    schema = source.schema
    return schema.n_responses == 1 and not schema.labels and not schema.has_levels


def _choose(losses: dict[Candidate, Array], weights: Array, must_use_one: bool) -> Candidate:
    """Return the best candidate of the fewest directions that more do not improve on by a standard error."""
    chosen = None
    for d in sorted({candidate.dimension for candidate in losses})[must_use_one:]:
        best = min((candidate for candidate in losses if candidate.dimension == d), key=lambda own: weights @ losses[own])
        # One far-out row can make any gain look uncertain, so a large gain counts by itself.
        if chosen is None or clearly_lower(losses[best], losses[chosen], weights, 1.0) or weights @ losses[best] < 0.7 * (weights @ losses[chosen]):
            chosen = best
    assert chosen is not None
    return chosen


def _checked_level(level: float) -> float:
    return options.number("level", level, 0.01, 0.9999)


def _bounds(predictor: Any, calibration: Calibration, level: float, X: Any) -> Array:
    predicted = to_host(predictor(X))
    half_widths = calibration.half_widths(predicted, level)
    return beside(np.column_stack([predicted - half_widths, predicted + half_widths]), X)


def _outside(envelope: Envelope, X: Any) -> Array:
    """Return how far past the limit each row is, so that NaN and infinity in X show."""
    return beside(envelope.distances(to_host(X)) - envelope.limit, X)
