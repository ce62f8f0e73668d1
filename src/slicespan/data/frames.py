"""Check arrays and data frames, and turn them into a chunk."""

import sys
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from ..core.arrays import Array, as_float, namespace, placed_like, to_host
from ..core.chunk import Chunk, Columns
from ..errors import DataError, option
from ..model.schema import Schema
from .labels import label_codes

# A frame with fewer rows a column than this is converted whole: fetching its columns would cost more.
_ROWS_PER_COLUMN_TO_KEEP_APART = 200


def is_dask(X: Any) -> bool:
    return "dask" in sys.modules and hasattr(X, "__dask_graph__")


def read_rows(X: Any, y: Any, weights: Any, levels: Any, groups: Any) -> tuple[Chunk, Schema]:
    matrix, names = _matrix(X)
    n = matrix.shape[0]
    numbered = names is not None and not all(isinstance(name, str) for name in names)
    names = None if names is None else [str(name) for name in names]
    schema = Schema(
        matrix.shape[1],
        names,
        0,
        has_levels=levels is not None,
        weighted=weights is not None,
        numbered=numbered,
    )
    if y is not None:
        y, schema.labels = _numbers(y, "y", n, several=True)
        schema.n_responses = 1 if y.ndim == 1 else y.shape[1]
    if weights is not None:
        weights, is_text = _numbers(
            np.full(n, weights) if np.isscalar(weights) else weights, "sample_weight", n
        )
        if is_text or bool(namespace(weights).any(weights < 0)):
            raise DataError(f"{option('sample_weight')} must hold numbers, none of them negative.")
    levels = None if levels is None else _numbers(levels, "covariate", n)[0]
    groups = None if groups is None else _numbers(groups, "groups", n)[0]
    return Chunk(matrix, *(_placed(field, matrix) for field in (y, weights, levels, groups))), schema


def _placed(field: Any, matrix: Any) -> Any:
    """Move a per-row field to where X lives."""
    if field is None:
        return None
    if isinstance(matrix, np.ndarray | Columns):
        return to_host(field)
    together = type(field) is type(matrix) and field.device == matrix.device
    return field if together else placed_like(to_host(field), matrix)


def _is_device_array(values: Any) -> bool:
    if isinstance(values, np.ndarray | list):
        return False
    from array_api_compat import is_array_api_obj

    return is_array_api_obj(values)


def _matrix(X: Any) -> tuple[Any, list[str] | None]:
    names = None
    if sparse.issparse(X):
        raise TypeError("X is sparse, but dense data is required. Convert it with X.toarray().")
    if isinstance(X, np.ma.MaskedArray) and not X.dtype.names and np.ma.is_masked(X):
        column = np.nonzero(np.atleast_2d(X.mask))[1][0]
        raise DataError(f"X holds a masked cell in column {column}. Drop or fill those rows first.")
    if not isinstance(X, np.ndarray) and nw.dependencies.is_into_dataframe(X):
        X, names = _frame_matrix(X)
    elif getattr(getattr(X, "dtype", None), "names", None):
        X, names = _record_matrix(X)
    elif hasattr(X, "collect"):
        raise DataError("X is a lazy frame: call its collect() first, or pass scan() the file.")
    elif _is_device_array(X):
        X = X.detach() if hasattr(X, "detach") else X
    else:
        X = _numeric_array(X)
    if len(X.shape) != 2:
        raise DataError(
            f"X must be a table of rows and columns, but its shape is {tuple(X.shape)}. "
            "Reshape your data: X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
        )
    if not X.shape[1]:
        raise DataError(f"X has 0 feature(s) (shape={tuple(X.shape)}) while a minimum of 1 is required.")
    return X, names


def _record_matrix(records: Any) -> tuple[Columns, list[str]]:
    """Return the columns of a structured array or an astropy table."""
    names = list(records.dtype.names)
    for name in names:
        if (
            records[name].dtype.kind not in "biuf"
            or records[name].ndim != 1
            or np.ma.is_masked(records[name])
        ):
            raise DataError(f"Column {name!r} of X must hold one number a row, none of them masked.")
    return Columns([np.asarray(records[name]) for name in names]), names


def _numeric_array(X: Any) -> Array:
    try:
        array = np.asarray(X)
        if array.dtype.kind in "OUS":
            array = array.astype(np.float64)
    except ValueError as error:
        raise DataError(f"X must be a rectangular table of numbers: {error}") from None
    if array.dtype.kind == "c":
        raise DataError("Complex data not supported: X must hold real numbers.")
    if array.dtype.kind not in "biuf":
        raise DataError(f"X must hold numbers, not {array.dtype}.")
    return array


def _frame_matrix(native: Any) -> tuple[Any, list[str]]:
    try:
        frame = nw.from_native(native, eager_only=True)
    except nw.exceptions.DuplicateError as error:
        raise DataError(f"X has two columns of one name: {' '.join(str(error).split())}") from None
    names = frame.columns
    n, p = frame.shape
    types = set(native.dtypes) if frame.implementation.is_pandas() else {None}
    # pandas keeps columns of one type in one block, and hands it over without a copy.
    if len(types) == 1 and isinstance(dtype := types.pop(), np.dtype) and dtype.kind in "biuf":
        tall = n > _ROWS_PER_COLUMN_TO_KEEP_APART * p
        return (
            Columns([column.to_numpy() for _, column in native.items()]) if tall else native.to_numpy()
        ), names
    columns = []
    for name, column in zip(names, frame.iter_columns()):
        if not (column.dtype.is_numeric() or column.dtype == nw.Boolean):
            raise DataError(
                f"Column {name!r} of X holds {column.dtype} values, not numbers. Drop or convert it."
            )
        values = column.to_numpy()
        columns.append(column.cast(nw.Float64).to_numpy() if values.dtype == object else values)
    return (Columns(columns) if columns else np.empty((n, 0))), names


def _numbers(values: Any, name: str, n: int, several: bool = False) -> tuple[Array, bool]:
    """Return a per-row input as finite float64, and whether it held labels."""
    is_text = False
    if np.ma.is_masked(values):
        raise DataError(f"{name} holds a masked cell. Drop those rows first.")
    if _is_device_array(values):
        array = values.detach() if hasattr(values, "detach") else values
    else:
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise DataError(f"Complex data not supported: {name} must hold real numbers or labels.")
        if array.dtype.kind in "mM":
            array = np.where(np.isnat(array), np.nan, array.astype(np.int64))
        is_text = array.dtype.kind in "UST" or (array.dtype == object and not _all_numbers(array))
        if is_text:
            array = label_codes(array.ravel()).reshape(array.shape)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1 and not (several and array.ndim == 2 and array.shape[1]):
        raise DataError(
            f"{name} must have one entry for each row of X, but its shape is {tuple(array.shape)}."
        )
    if array.shape[0] != n:
        raise DataError(
            f"X has {n:,} rows but {name} has {array.shape[0]:,}: inconsistent numbers of samples."
        )
    array = as_float(array)
    xp = namespace(array)
    if not bool(xp.all(xp.isfinite(array))):
        row = np.argwhere(~np.isfinite(to_host(array)))[0, 0]
        raise DataError(f"{name} holds NaN, infinity or a missing value in row {row}. Drop those rows first.")
    return array, is_text


def _all_numbers(array: Array) -> bool:
    return all(isinstance(value, int | float | np.number | np.bool_ | None) for value in array.flat)
