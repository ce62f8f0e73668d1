"""What every estimator shares: it keeps a `Model`, checks new data against it, and projects them."""

import threading
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from .. import options
from ..core.arrays import Array, on_host, to_host
from ..data.array_kinds import is_dask
from ..data.inputs import training_source
from ..data.matching import new_rows, per_row, unseen_notes
from ..data.source import Source
from ..errors import DataError, FitWarning, OptionError, spelled
from ..model.model import Model, model_of
from ..model.predictor import Predictor
from ..model.reduction import Reduction
from ..model.summary import constant_columns, fit_notes, summarize
from ..tables import Summary

# Kept outside the estimators, which must pickle.
_LOCKS: WeakKeyDictionary[BaseEstimator, threading.Lock] = WeakKeyDictionary()


class ModelEstimator(BaseEstimator):
    model_: Model

    def with_model(self, model: Model) -> Self:
        self.model_ = model
        return self

    @property
    def _model(self) -> Model:
        if (model := self._model_so_far) is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return model

    @property
    def _model_so_far(self) -> Model | None:
        return vars(self).get("model_")

    @property
    def _lock(self) -> threading.Lock:
        """Held while a batch is taken in, so that batches from several threads all count."""
        return _LOCKS.setdefault(self, threading.Lock())

    @property
    def n_features_in_(self) -> int:
        return self._model.design.inputs.n_features

    @property
    def feature_names_in_(self) -> Array:
        inputs = self._model.design.inputs
        if inputs.names is None or inputs.numbered:
            raise AttributeError("The columns of the fit had no names.")
        return np.array(inputs.names, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return self._model_so_far is not None

    def _new_rows(self, X: Any, y: Any = None, weights: Any = None, levels: Any = None) -> Source:
        design, name = self._model.design, type(self).__name__
        source, known = new_rows(design, X, y, weights, levels, name), design.inputs
        if source.schema.names is None and known.names is not None and not known.numbered:
            warnings.warn(
                f"X does not have valid feature names, but {name} was fitted with feature names", stacklevel=4
            )
        return source

    def _per_row(self, X: Any, function: Callable[[Any], Array]) -> Any:
        """Return `function` of the X that the design makes of new data."""
        design, source = self._model.design, self._new_rows(X).unlabelled()
        results = per_row(source, lambda rows: function(design.encode(rows.X)))
        # A lazy result has read no row yet.
        for note in unseen_notes(design, source.label_counts()) if design.factors and not is_dask(X) else ():
            warnings.warn(note, FitWarning, stacklevel=3)
        return results

    def _further_rows(self, X: Any, y: Any, weights: Any) -> Source:
        """Return a batch to learn from, checked against any that came before."""
        if self._model_so_far is None:
            return self._training_source(X, y, weights)
        return training_source(type(self).__name__, self._new_rows(X, y, weights), None)

    def _training_source(
        self, X: Any, y: Any, weights: Any, levels: Any = None, groups: Any = None
    ) -> Source:
        return training_source(type(self).__name__, X, y, weights, levels, groups)


@model_of.register
def _model_of_estimator(fitted: ModelEstimator) -> Model:
    if "model_" not in vars(fitted):
        raise OptionError(f"This {type(fitted).__name__} has not been fitted.")
    return fitted.model_


class Projection(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ModelEstimator):
    """An estimator whose result is a set of directions."""

    @property
    def _reduction(self) -> Reduction:
        try:
            return self._model.require_reduction()
        except DataError as error:
            raise NotFittedError(str(error)) from None

    def _keep(self, model: Model) -> Self:
        self.model_ = model
        for note in self.notes():
            warnings.warn(note, FitWarning, stacklevel=3)
        return self

    def transform(self, X: Any) -> Any:
        """Project rows on the directions.

        Returns
        -------
        array of shape (n, d)
            The indices, `(X - mean_) @ components_.T`, in the array library that X came in.
        """
        return self._per_row(X, self._reduction.indices)

    def notes(self) -> list[str]:
        """Return what a user should know of this fit. `fit` also gives each as a warning."""
        return [spelled(note) for note in fit_notes(self._model)]

    def summary(self, level: float = 0.95) -> Summary:
        """Return a readable table of the fit, with intervals for the loadings where theory gives them."""
        return summarize(self._model, level)

    components_ = property(lambda self: self._reduction.components)
    eigenvalues_ = property(lambda self: self._reduction.eigenvalues)
    mean_ = property(lambda self: self._reduction.mean)
    scale_ = property(lambda self: self._reduction.scale)
    n_effective_ = property(lambda self: self._reduction.n_effective)
    dimension_ = property(lambda self: self._reduction.dimension)
    n_components_ = property(lambda self: len(self._reduction.components))
    _n_features_out = n_components_

    @property
    def n_samples_(self) -> float:
        return self._model.n_samples if self._model.stream else self._reduction.n_samples

    @property
    def columns_(self) -> list[str]:
        """The name of each column of `components_`. A factor has one for each level but its first."""
        return self._model.design.schema.column_names()

    @property
    def constant_columns_(self) -> list[str]:
        return constant_columns(self._model.design, self._reduction)

    def __sklearn_is_fitted__(self) -> bool:
        return self._model_so_far is not None and self._model.reduction is not None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class EstimatedDirections(Projection):
    """A projection whose directions are its result, and not a step toward a prediction."""

    @property
    def standard_errors_(self) -> Array:
        """Of `components_`, from large-sample theory. `bootstrap_loadings` assumes less."""
        if (errors := self._reduction.diagnostics().standard_errors) is None:
            raise AttributeError("Theory gives this fit no standard errors: use bootstrap_loadings.")
        return errors


class Predicting(Projection):
    """A projection that also predicts: numbers with intervals, or classes with probabilities."""

    @property
    def _predictor(self) -> Predictor:
        check_is_fitted(self)
        return self._model.require_predictor()

    def _predicted(self, X: Any, function: Callable[[Array], Array]) -> Any:
        return self._per_row(X, partial(on_host, function))

    def predict(self, X: Any) -> Any:
        """Return the predicted y: of shape (n,), or (n, k) for k responses. For classes, the likeliest."""
        predictor = self._predictor
        if not predictor.classes:
            return self._predicted(X, lambda rows: _squeezed(predictor.predict(rows)))
        positions = self._predicted(X, lambda rows: _likeliest(predictor.predict(rows)))
        return (
            positions.map_blocks(self._labels, dtype=self.classes_.dtype)
            if is_dask(positions)
            else self._labels(positions)
        )

    def _labels(self, positions: Any) -> Array:
        positions = to_host(positions)
        labels, gaps = self.classes_[np.nan_to_num(positions).astype(int)], np.isnan(positions)
        return np.where(gaps, np.array(None), labels) if gaps.any() else labels

    def _predict_proba(self, X: Any) -> Any:
        return self._predicted(X, self._predictor.predict)

    def _predict_interval(self, X: Any, level: float) -> Any:
        predictor, level = self._predictor, options.coverage(level)
        if predictor.classes:
            raise DataError("Classes have probabilities, and no intervals.")
        if predictor.responses[0].calibration is None:
            raise DataError("This stream has intervals from its next block on.")
        return self._predicted(
            X, lambda rows: _squeezed(predictor.bounds(level, rows, predictor.predict(rows)))
        )

    def is_outside(self, X: Any) -> Any:
        """Return whether each row lies outside what the model was trained on, so that its prediction is doubtful.

        It may be unlike the training rows as a whole, far along an index, or predicted beyond the range of y.
        """
        check_is_fitted(self)
        return per_row(self._new_rows(X).unlabelled(), lambda rows: on_host(self._model.excess, rows.X)) > 0

    @property
    def classes_(self) -> Array:
        try:
            classes = self._predictor.classes
        except DataError:
            classes = ()
        if not classes:
            raise AttributeError("This model predicts no classes.")
        return np.array(classes)


def _squeezed(by_response: Array) -> Array:
    return by_response[:, 0] if by_response.shape[1] == 1 else by_response


def _likeliest(chances: Array) -> Array:
    """NaN passes through, so that it is refused by its column."""
    return chances.argmax(axis=1) + 0 * chances[:, 0]
