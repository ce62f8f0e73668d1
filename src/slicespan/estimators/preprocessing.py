"""Transformations of the predictors that can be saved with a model."""

import re
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ..core.arrays import Array, beside, or_one, to_host
from ..data.inputs import as_source
from ..data.source import Source
from ..errors import DataError, OptionError
from .projection import Columned

_SAVGOL = re.compile(r"savgol(?::(\d+))?(?::(\d+))?(?::(\d+))?")


class Preprocess(OneToOneFeatureMixin, TransformerMixin, Columned):
    """Transform the predictors, as the first step of a `Pipeline`. A `scan` passes through it lazily.

    Parameters
    ----------
    transforms : str or list of str
        Applied in order. One string may name several, with commas.

        - "log": the natural logarithm; every value must be positive.
        - "asinh": asinh(x / s), with s the column's median size. It is a logarithm that allows zero
          and negative values.
        - "snv": the standard normal variate, which centres and scales each row.
        - "savgol:WINDOW:ORDER:DERIVATIVE": a Savitzky-Golay filter along each row. The numbers may be
          left off from the right, and default to 11, 2 and 0.
    """

    def __init__(self, transforms: Any = "asinh") -> None:
        self.transforms = transforms

    def fit(self, X: Any, y: Any = None) -> Self:
        entries = [self.transforms] if isinstance(self.transforms, str) else self.transforms
        names = [name.strip().lower() for entry in entries for name in str(entry).split(",")]
        source = as_source(X)
        steps: list[tuple[str, Any]] = []
        for name in names:
            steps.append((name, source.fitted(partial(self._learn, name, list(steps)))))
        if not isinstance(X, Source):
            if not source.n_rows:
                raise DataError("Too few rows: 0 samples.")
            source.refuse_non_finite(
                source.reduce(lambda rows: np.abs(to_host(rows.X)).sum(axis=0, dtype=float))
            )
        self._steps = steps
        self._remember(source.schema)
        return self

    def _learn(self, name: str, earlier: list[tuple[str, Any]], source: Source) -> Any:
        if name in ("log", "snv"):
            return None
        if name == "asinh":
            sizes = (
                np.abs(_transformed(earlier, source.schema, source.sample(20_000).X))
                if source.n_rows
                else np.ones((1, 1))
            )
            return or_one(np.ma.filled(np.ma.median(np.ma.masked_equal(sizes, 0), axis=0), 0))
        match = _SAVGOL.fullmatch(name)
        if not match:
            raise OptionError(
                f"A transform is log, asinh, snv or savgol:WINDOW:ORDER:DERIVATIVE, not {name!r}."
            )
        window, order, derivative = (int(given or usual) for given, usual in zip(match.groups(), (11, 2, 0)))
        if not (derivative <= order < window <= source.schema.n_features and window % 2):
            raise OptionError(
                f"savgol needs an odd window of at most the {source.schema.n_features} columns, an order below "
                f"the window and a derivative up to the order, not {window}:{order}:{derivative}."
            )
        return window, order, derivative

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        if isinstance(X, Source):
            return self._matching(X).map_predictors(self._of_rows())
        return self._per_row(X, self._of_rows())

    def _of_rows(self) -> Any:
        return partial(_transformed, self._steps, self._schema)


def _transformed(steps: list[tuple[str, Any]], schema: Any, X: Any) -> Array:
    rows = to_host(X).astype(float)
    for name, learned in steps if len(rows) else []:
        if name == "log":
            if (rows <= 0).any():
                row, column = np.argwhere(rows <= 0)[0]
                raise DataError(
                    f"log needs positive values, but {schema.describe(column)} holds {rows[row, column]:g}. Use asinh."
                )
            rows = np.log(rows)
        elif name == "asinh":
            rows = np.arcsinh(rows / learned)
        elif name == "snv":
            rows = (rows - rows.mean(axis=1, keepdims=True)) / or_one(rows.std(axis=1, keepdims=True))
        else:
            from scipy.signal import savgol_filter

            rows = savgol_filter(rows, *learned, axis=1)
    return beside(rows, X)
