"""What every fitted model shares: it checks new data against its columns, and projects them."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ..core.arrays import Array, beside, centred, namespace, to_host
from ..data.inputs import as_source
from ..data.schema import Schema, non_finite_error
from ..data.source import Source
from ..errors import DataError
from ..tables import Summary
from .summary import summarize


class Columned(BaseEstimator):
    """An estimator that remembers its training columns."""

    _schema: Schema

    def _remember(self, schema: Schema) -> None:
        self._schema, self.n_features_in_ = schema, schema.n_features
        # What the command line noted of an earlier fit's files no longer holds.
        for name in ("feature_names_in_", "about_"):
            self.__dict__.pop(name, None)
        if schema.names is not None and not schema.numbered:
            self.feature_names_in_ = np.array(schema.names, dtype=object)

    def _saved_state(self) -> dict[str, Any]:
        """Return the attributes that go into a model file: none that has an entry for each row."""
        left_out = ("weights_", "_space", "_undiagnosed", "_sklearn_output_config", "_metadata_request")
        return {
            name: value
            for name, value in vars(self).items()
            if name not in left_out and "callback" not in name
        }

    def _check_loaded(self) -> None:
        """Raise if the attributes that a file gave do not fit together."""
        p, names = self._schema.n_features, self._schema.names
        if p != self.n_features_in_ or (
            names is not None and [type(name) for name in names] != [str] * len(names)
        ):
            raise ValueError("the columns are inconsistent")

    def _matching(self, source: Source) -> Source:
        """Return `source` with the training columns in the training order, or refuse it."""
        known = self._schema
        source = source.with_columns(known.names)
        given = source.schema
        if known.names is not None and given.names is not None and known.names != given.names:
            raise DataError(_name_mismatch(known.names, given.names))
        if known.n_features != given.n_features:
            raise DataError(
                f"X has {given.n_features} features, but {type(self).__name__} is expecting "
                f"{known.n_features} features as input."
            )
        if given.names is None and hasattr(self, "feature_names_in_"):
            warnings.warn(
                f"X does not have valid feature names, but {type(self).__name__} was fitted with feature names",
                stacklevel=4,
            )
        return source

    def _per_row(self, X: Any, function: Callable[[Any], Array]) -> Any:
        """Return `function` of new data, row for row, in the library that the data came in."""
        check_is_fitted(self)
        return self._matching(as_source(X)).apply(partial(_finite_result, function, self._schema))

    def _training_source(
        self, X: Any, y: Any, weights: Any, levels: Any = None, groups: Any = None
    ) -> Source:
        source = as_source(X, y, weights, levels, groups)
        if not source.schema.n_responses:
            raise DataError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        return source


def _finite_result(function: Callable[[Any], Array], schema: Schema, X: Any) -> Array:
    with np.errstate(invalid="ignore", over="ignore"):
        result = function(X)
    xp = namespace(result)
    if not bool(xp.all(xp.isfinite(result))):
        raise non_finite_error(np.abs(to_host(X)).max(axis=0), schema)
    return result


def _name_mismatch(known: list[str], given: list[str]) -> str:
    """Word the refusal as scikit-learn does."""
    message = "The feature names should match those that were passed during fit.\n"
    differences = {
        "unseen at fit time": sorted(set(given) - set(known)),
        "seen at fit time, yet now missing": sorted(set(known) - set(given)),
    }
    for heading, names in differences.items():
        if names:
            shown = names if len(names) <= 5 else [*names[:5], "..."]
            message += f"Feature names {heading}:\n" + "".join(f"- {name}\n" for name in shown)
    same_names = not any(differences.values())
    return message + "Feature names must be in the same order as they were in fit.\n" * same_names


def project(mean: Array, directions: Array, X: Any) -> Array:
    z = centred(X, mean)
    return z @ beside(directions.T, z)


class Projection(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Columned):
    """An estimator whose result is a set of directions."""

    components_: Array
    eigenvalues_: Array
    mean_: Array
    scale_: Array
    n_components_: int

    def transform(self, X: Any) -> Any:
        """Return the indices, `(X - mean_) @ components_.T`."""
        check_is_fitted(self)
        return self._per_row(X, partial(project, self.mean_, self.components_))

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if self.__sklearn_is_fitted__():
            p, arrays = self.n_features_in_, (self.components_, self.mean_, self.scale_)
            shapes = [array.shape for array in arrays]
            if shapes != [(self.n_components_, p), (p,), (p,)] or not all(
                np.isfinite(a).all() for a in arrays
            ):
                raise ValueError("the directions do not fit the columns")

    @property
    def constant_columns_(self) -> list[str]:
        return [self._schema.name(column) for column in np.flatnonzero(self.scale_ == 0).tolist()]

    def notes(self) -> list[str]:
        """Return what a user should know of this fit. `fit` also gives each as a warning."""
        constant = self.constant_columns_
        names = ", ".join(constant[:20]) + f" and {len(constant) - 20:,} more" * (len(constant) > 20)
        return [f"Constant, and so given loading 0: {names}."] if constant else []

    def summary(self, level: float = 0.95) -> Summary:
        """Return a readable table of the fit, with intervals for the loadings where theory gives them."""
        check_is_fitted(self)
        return summarize(self, level)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
