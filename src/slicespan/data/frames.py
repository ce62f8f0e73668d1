"""Check arrays and data frames, and turn them into a chunk."""

from collections import Counter
from numbers import Number
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from ..core.arrays import Array, as_float, current_device, namespace, placed_like, to_host
from ..core.chunk import Chunk, Columns
from ..errors import DataError, option
from ..model.schema import Schema
from .array_kinds import is_device_array
from .labels import coded, counted
from .source import RESPONSE, LabelCounts

# A frame with fewer rows a column than this is converted whole: fetching its columns would cost more.
_ROWS_PER_COLUMN_TO_KEEP_APART = 200


class Rows(NamedTuple):
    chunk: Chunk
    schema: Schema
    labels: LabelCounts


def read_rows(X: Any, y: Any = None, weights: Any = None, levels: Any = None, groups: Any = None) -> Rows:
    for name, field in {"y": y, "sample_weight": weights, "covariate": levels, "groups": groups}.items():
        _refuse_reordered(X, field, name)
    matrix, names, factors = _matrix(X)
    n, labels = matrix.shape[0], {position: factor.counts for position, factor in factors.items()}
    schema = Schema(
        matrix.shape[1],
        None if names is None else [str(name) for name in names],
        0,
        has_levels=levels is not None,
        weighted=weights is not None,
        numbered=names is not None and not all(isinstance(name, str) for name in names),
        factors={position: factor.kind for position, factor in factors.items()},
    )
    if y is not None:
        first = y[0] if isinstance(y, list) and y else None
        schema.truth = str(getattr(y, "dtype", type(first).__name__)).lower().endswith(("bool", "boolean"))
        y, classes = _numbers(y, "y", n, several=True)
        schema.n_responses, schema.labels = 1 if y.ndim == 1 else y.shape[1], classes is not None
        if classes is not None and y.ndim == 1:
            labels[RESPONSE] = counted(y, classes)
    if weights is not None:
        weights, words = _numbers(
            np.full(n, weights) if np.isscalar(weights) else weights, "sample_weight", n
        )
        if words is not None or (to_host(weights) < 0).any():
            raise DataError(f"{option('sample_weight')} must hold numbers, none of them negative.")
    levels = None if levels is None else _numbers(levels, "covariate", n)[0]
    groups = None if groups is None else _numbers(groups, "groups", n)[0]
    return Rows(
        Chunk(matrix, *(_placed(field, matrix) for field in (y, weights, levels, groups))), schema, labels
    )


def _refuse_reordered(X: Any, field: Any, name: str) -> None:
    """Rows are paired by position. pandas users expect them paired by label, so refuse where the two disagree."""
    pandas_like = nw.dependencies.is_pandas_like_dataframe
    if field is None or not (
        pandas_like(X) and (pandas_like(field) or nw.dependencies.is_pandas_like_series(field))
    ):
        return
    if (
        len(X) == len(field)
        and not X.index.equals(field.index)
        and X.index.isin(field.index).all()
        and field.index.isin(X.index).all()
    ):
        raise DataError(
            f"X and {name} have the same index labels in another order. Pass {name}.loc[X.index] to pair the rows "
            f"by label, or {name}.to_numpy() to pair them by position."
        )


class _Factor(NamedTuple):
    kind: str
    counts: Counter[str]


def _placed(field: Any, matrix: Any) -> Any:
    """Move a per-row field to where X lives."""
    if field is None:
        return None
    if isinstance(matrix, np.ndarray | Columns):
        return to_host(field)
    together = type(field) is type(matrix) and field.device == matrix.device
    return field if together else placed_like(to_host(field), matrix)


def _matrix(X: Any) -> tuple[Any, list[str] | None, dict[int, _Factor]]:
    names, factors = None, dict[int, _Factor]()
    if isinstance(X, np.ma.MaskedArray) and not X.dtype.names and np.ma.is_masked(X):
        column = np.nonzero(np.atleast_2d(X.mask))[1][0]
        raise DataError(f"X holds a masked cell in column {column}. Drop or fill those rows first.")
    if not isinstance(X, np.ndarray) and nw.dependencies.is_into_dataframe(X):
        X, names, factors = _frame_matrix(X)
    elif getattr(getattr(X, "dtype", None), "names", None):
        X, names = _record_matrix(X)
    elif hasattr(X, "collect"):
        raise DataError("X is a lazy frame: call its collect() first, or pass scan() the file.")
    elif not is_device_array(X):
        X = _numeric_array(X)
    if len(X.shape) != 2:
        raise DataError(
            f"X must be a table of rows and columns, but its shape is {tuple(X.shape)}. "
            "Reshape your data: X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
        )
    if not X.shape[1]:
        raise DataError(f"X has 0 feature(s) (shape={tuple(X.shape)}) while a minimum of 1 is required.")
    return X, names, factors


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
        raise DataError(
            f"X must be a rectangular table of numbers: {error}. For factors, pass a frame or a dict of columns."
        ) from None
    if array.dtype.kind == "c":
        raise DataError("Complex data not supported: X must hold real numbers.")
    if array.dtype.kind not in "biuf":
        raise DataError(f"X must hold numbers, not {array.dtype}.")
    return array


def _frame_matrix(native: Any) -> tuple[Any, list[str], dict[int, _Factor]]:
    try:
        frame = nw.from_native(native, eager_only=True)
    except nw.exceptions.DuplicateError as error:
        raise DataError(f"X has two columns of one name: {' '.join(str(error).split())}") from None
    names = frame.columns
    n, p = frame.shape
    types = set(native.dtypes) if frame.implementation.is_pandas() else {None}
    # pandas keeps columns of one type in one block, and hands it over without a copy.
    if len(types) == 1 and isinstance(dtype := types.pop(), np.dtype) and dtype.kind in "iuf":
        tall = n > _ROWS_PER_COLUMN_TO_KEEP_APART * p
        return (
            (Columns([column.to_numpy() for _, column in native.items()]) if tall else native.to_numpy()),
            names,
            {},
        )
    columns, factors = [], {}
    for position, (name, column) in enumerate(zip(names, frame.iter_columns())):
        if column.dtype.is_numeric():
            values = column.to_numpy()
            columns.append(column.cast(nw.Float64).to_numpy() if values.dtype == object else values)
        elif isinstance(column.dtype, nw.String | nw.Categorical | nw.Enum | nw.Boolean):
            codes, labels = coded(column.to_arrow())
            columns.append(codes)
            factors[position] = _Factor(
                "boolean" if column.dtype == nw.Boolean else "text", counted(codes, labels)
            )
        else:
            raise DataError(
                f"Column {name!r} of X holds {column.dtype} values, not numbers or labels. Drop or convert it."
            )
    return (Columns(columns) if columns else np.empty((n, 0))), names, factors


def _numbers(values: Any, name: str, n: int, several: bool = False) -> tuple[Array, dict[float, str] | None]:
    """Return a per-row input as finite float64 and, if it held labels, the label of each code."""
    labels = None
    if np.ma.is_masked(values):
        raise DataError(f"{name} holds a masked cell. Drop those rows first.")
    if is_device_array(values):
        array = values
    else:
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise DataError(f"Complex data not supported: {name} must hold real numbers or labels.")
        if array.dtype.kind in "mM":
            array = np.where(np.isnat(array), np.nan, array.astype(np.int64))
        if array.dtype.kind in "UST" or (array.dtype == object and not _all_numbers(array)):
            codes, labels = coded(array.ravel())
            array = codes.reshape(array.shape)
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
    with current_device(array):
        array, xp = as_float(array), namespace(array)
        finite = bool(xp.all(xp.isfinite(array)))
    if not finite:
        row = np.argwhere(~np.isfinite(to_host(array)))[0, 0]
        raise DataError(f"{name} holds NaN, infinity or a missing value in row {row}. Drop those rows first.")
    return array, labels


def _all_numbers(array: Array) -> bool:
    return all(isinstance(value, Number | np.bool_ | None) for value in array.flat)


def picked(frame: Any, names: list[str]) -> Any:
    """Return some columns of a frame, in the library that it came in."""
    if nw.dependencies.is_into_dataframe(frame):
        return nw.from_native(frame).select(names).to_native()
    return frame[names]
