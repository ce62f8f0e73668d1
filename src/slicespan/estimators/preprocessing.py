"""Transformations of the predictors as a step of a pipeline."""

from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from ..core.arrays import to_host
from ..data.designing import learn_design
from ..data.inputs import as_source
from ..data.source import Source
from ..errors import DataError
from ..model.model import Model
from .base import ModelEstimator


class _OfArrays(OneToOneFeatureMixin, TransformerMixin, ModelEstimator):
    """scikit-learn wraps the results of this class's methods as `set_output` asks."""

    def transform(self, X: Any) -> Any:
        return self._per_row(X, lambda rows: rows)


class _OfScans:
    """A scan stays a scan. This class is no transformer, so that `set_output` leaves its results alone."""

    def transform(self: Any, X: Any) -> Any:
        return (
            self._new_rows(X).encoded(self.model_.design)
            if isinstance(X, Source)
            else _OfArrays.transform(self, X)
        )

    def fit_transform(self: Any, X: Any, y: Any = None) -> Any:
        return self.fit(X).transform(X)


class Preprocess(_OfScans, _OfArrays):
    """Transform the predictors, as the first step of a `Pipeline`. A `scan` passes through it lazily.

    Parameters
    ----------
    transforms : str or list of str
        Applied in order. One string may name several, with commas.

        - "log": the natural logarithm; every value must be positive.
        - "asinh": asinh(x / s), with s the column's median size. It is a logarithm that allows zero
          and negative values.
        - "snv": the standard normal variate, which centres and scales each row.
        - "msc": multiplicative scatter correction, against the mean training spectrum.
        - "savgol:WINDOW:ORDER:DERIVATIVE": a Savitzky-Golay filter along each row. The numbers may be
          left off from the right, and default to 11, 2 and 0. Where the column names show a gap in the
          bands, each side is filtered by itself.

    Examples
    --------
    >>> Preprocess("snv").fit_transform([[1.0, 3.0], [5.0, 1.0]])
    array([[-1.,  1.],
           [ 1., -1.]])
    """

    def __init__(self, transforms: Any = "asinh") -> None:
        self.transforms = transforms

    def fit(self, X: Any, y: Any = None) -> Self:
        source = as_source(X)
        design = learn_design(source, self.transforms)
        if not isinstance(X, Source):
            if not source.n_rows:
                raise DataError("Too few rows: 0 samples.")
            source.refuse_non_finite(
                source.reduce(lambda rows: np.abs(to_host(rows.X)).sum(axis=0, dtype=float))
            )
        return self.with_model(Model(design))

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        names, design = super().get_feature_names_out(input_features), self._model.design
        return np.array(design.schema.names, dtype=object) if design.schema.terms else names
