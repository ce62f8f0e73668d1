"""Prediction of numbers and of classes."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning

from .. import options
from ..core.arrays import Array
from ..data.source import Source
from ..errors import DataError
from ..fitting import fit_with
from ..model.links import ForeignLink, OnIndices
from ..model.predictor import HeldOut, PredictorOptions
from ..reduce.reducer import Reducer, make_reducer, reducer_of
from .base import Predicting
from .reducers import ReducerEstimator, estimator_for


class _Fitted(Predicting):
    """A reducer, and a predictor that was fitted after it."""

    reducer: Any

    def specification(self) -> tuple[Reducer, PredictorOptions]:
        raise NotImplementedError

    def _reducer(self) -> Reducer:
        return make_reducer("sir") if self.reducer is None else reducer_of(self.reducer)

    def _fit(self, source: Source, classify: bool) -> Self:
        reducer, asked = self.specification()
        if source.schema.has_levels:
            raise DataError(f"{type(self).__name__} takes no covariate. Make it a column of X.")
        model = fit_with(reducer, asked, source, asked.preprocess, classify=classify)
        return self._keep(replace(model, method=reducer.as_method(given=self.reducer is not None)))

    def _each(self, figure: Callable[[HeldOut], Any]) -> Any:
        figures = [figure(own.held_out) for own in self._predictor.responses if own.held_out]
        return figures[0] if len(figures) == 1 else figures

    @property
    def reducer_(self) -> ReducerEstimator:
        assert self._model.method is not None
        return estimator_for(self._model.method).with_model(replace(self._model, predictor=None))

    @property
    def directions_(self) -> Array | list[Array]:
        directions = [response.directions for response in self._predictor.responses]
        return directions[0] if len(directions) == 1 else directions

    link_dimension_ = property(lambda self: self._each(lambda own: own.dimension))


def _warn_of_column(y: Any) -> None:
    if getattr(y, "ndim", 1) == 2 and y.shape[1] == 1:
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected.", DataConversionWarning, stacklevel=3
        )


class SIRRegressor(RegressorMixin, _Fitted):
    """Find the directions that carry y, and predict it with intervals.

    The predictor is a blend, weighted by held-out error, of smooth functions of the reducer's indices and of kernels
    whose metric is learned, so that weaker directions fade and are not cut off. The reducer sees every row. The
    predictor uses a sample of up to 40,000, so the cost is linear in n.

    Parameters
    ----------
    reducer : estimator, optional
        `SIR()` by default, or any of its family. Its `cv` and `noise` apply here too. If it is given `n_components`,
        the prediction uses exactly that many directions.
    link : "auto", "piecewise" or a scikit-learn regressor
        The last two predict from a few indices. "piecewise" joins the slice means of the first by straight lines.
    refine : "auto" or bool
        False predicts from the reducer's own directions, and True from `RefinedSIR`'s.
    preprocess : "auto", None, str or list of str
        "auto" averages over raw, SNV and derivative spectra, where X is a spectrum. Or give the transforms of
        `Preprocess`, which the reducer then sees too. Either way every method takes raw rows.

    Attributes
    ----------
    reducer_ : estimator
        The fitted reducer. `transform`, `components_`, `eigenvalues_` and `mean_` are its.
    directions_ : array of shape (k, p)
        The directions along which the prediction changes, the strongest first. Their indices are uncorrelated.
    link_ : callable or regressor
        The function of those indices, where the prediction is held to them by one of the options.
    held_out_ : dict of lists
        Each candidate that was tried, its held-out RMSE, and its weight in the prediction.
    link_dimension_, refined_ : int, bool
        The number of those directions, or 0 where nothing beat the mean; and whether they are not the reducer's.
    rmse_, r2_ : float
        Held out. The blend was chosen on the same rows, so use `evaluate` for figures to report.

    With several responses, each of these but `reducer_` is a list.

    Examples
    --------
    >>> import slicespan as ss
    >>> X, y, _ = ss.datasets.make_model("I", 500, random_state=0)
    >>> ss.SIRRegressor().fit(X, y).r2_ > 0.9
    True
    """

    def __init__(
        self,
        reducer: Any = None,
        *,
        link: Any = "auto",
        refine: bool | str = "auto",
        preprocess: Any = "auto",
    ) -> None:
        self.reducer = reducer
        self.link = link
        self.refine = refine
        self.preprocess = preprocess

    def specification(self) -> tuple[Reducer, PredictorOptions]:
        if not hasattr(self.link, "predict"):
            options.choice("link", self.link, ("auto", "piecewise"), also="a regressor or ")
        options.choice("refine", self.refine, ("auto", True, False))
        return self._reducer(), PredictorOptions.of(self.link, self.refine, self.preprocess)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Fit the reducer and the predictor.

        The arguments are those of `SIR.fit`, with one or several numeric responses.
        """
        source = self._training_source(X, y, sample_weight, None, groups)
        if source.schema.labels:
            raise DataError("SIRRegressor needs numbers in y. SIRClassifier predicts labels.")
        return self._fit(source, classify=False)

    def predict_interval(self, X: Any, level: float = 0.9) -> Any:
        """Return each row's lower and upper bound: of shape (n, 2), or (n, k, 2) for k responses.

        The intervals are conformal: they come from held-out errors, and cover about `level` of new rows that resemble
        the training rows. Their width follows each row's own spread.
        """
        return self._predict_interval(X, level)

    @property
    def link_(self) -> Any:
        functions = [response.function for response in self._predictor.responses]
        links = [own.link for own in functions if isinstance(own, OnIndices)]
        if len(links) < len(functions):
            raise AttributeError(
                "This prediction is no function of a few indices alone. Fit with refine=False for one."
            )
        links = [link.regressor if isinstance(link, ForeignLink) else link for link in links]
        return links[0] if len(links) == 1 else links

    held_out_ = property(
        lambda self: self._each(lambda own: dict(zip(("candidate", "rmse", "weight"), own[:3])))
    )
    refined_ = property(lambda self: self._each(lambda own: own.refined))
    rmse_ = property(lambda self: self._each(lambda own: own.accuracy.error))
    r2_ = property(lambda self: self._each(lambda own: own.accuracy.score))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class SIRClassifier(ClassifierMixin, _Fitted):
    """Find the directions that separate the classes, and predict each one's probability.

    It is `SIRRegressor`'s blend, with a logistic layer on each member and held-out log loss as the judge.

    Parameters
    ----------
    reducer, preprocess
        As for `SIRRegressor`.

    Attributes
    ----------
    classes_ : array
        The labels as they were given, sorted.
    log_loss_, accuracy_ : float
        Held out.
    reducer_, directions_, link_dimension_, held_out_
        As for `SIRRegressor`.

    Examples
    --------
    >>> import numpy as np, slicespan as ss
    >>> X, y, _ = ss.datasets.make_model("I", 500, random_state=0)
    >>> ss.SIRClassifier().fit(X, np.where(y > 1, "high", "low")).predict([[2] * 10]).tolist()
    ['high']
    """

    def __init__(self, reducer: Any = None, *, preprocess: Any = "auto") -> None:
        self.reducer = reducer
        self.preprocess = preprocess

    def specification(self) -> tuple[Reducer, PredictorOptions]:
        return self._reducer(), PredictorOptions.of(preprocess=self.preprocess)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Fit the reducer and the predictor. The arguments are those of `SIR.fit`, with one column of labels."""
        _warn_of_column(y)
        return self._fit(self._training_source(X, y, sample_weight, None, groups), classify=True)

    def predict_proba(self, X: Any) -> Any:
        """Return each class's probability, of shape (n, classes), in the order of `classes_`."""
        return self._predict_proba(X)

    held_out_ = property(
        lambda self: self._each(lambda own: dict(zip(("candidate", "log_loss", "weight"), own[:3])))
    )
    log_loss_ = property(lambda self: self._each(lambda own: own.accuracy.error))
    accuracy_ = property(lambda self: self._each(lambda own: own.accuracy.score))
