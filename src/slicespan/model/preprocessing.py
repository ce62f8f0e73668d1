"""Transformations of the predictors that are stored with a model."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, is_rounding, or_one
from ..errors import DataError, OptionError
from .schema import Schema, band_runs, numeric_axis

_SAVGOL = re.compile(r"savgol(?::(\d+))?(?::(\d+))?(?::(\d+))?")


class Transform(NamedTuple):
    #: As the user wrote it, such as "savgol:9".
    name: str
    #: What it learned, asinh's scales, msc's mean spectrum, or for savgol a 1 where a run of bands starts.
    learned: Array | None = None


def transform_names(given: str | Iterable[str] | None) -> list[str]:
    """Return the transforms that are done to every row. "auto" leaves them to the predictor."""
    entries = [given] if isinstance(given, str) else given or ()
    names = [name.strip().lower() for entry in entries for name in str(entry).split(",")]
    return [] if names in (["auto"], ["none"]) else names


def learns_from_rows(names: Iterable[str]) -> bool:
    return any(name in ("asinh", "msc") for name in names)


def learn_transforms(names: Sequence[str], schema: Schema, sample: Array) -> tuple[Transform, ...]:
    steps: list[Transform] = []
    for name in names:
        learned = None
        if name == "asinh":
            sizes = np.ma.masked_equal(np.abs(preprocessed(steps, schema, sample)), 0)
            learned = or_one(np.ma.filled(np.ma.median(sizes, axis=0), 0))
        elif name == "msc":
            learned = preprocessed(steps, schema, sample).mean(axis=0)
        elif name not in ("log", "snv"):
            _savgol_numbers(name, schema.n_features)
            if schema.n_features > 2 and (axis := numeric_axis(schema.names or ())) is not None:
                learned = np.isin(np.arange(len(axis)), band_runs(axis)) * 1.0
        steps.append(Transform(name, learned))
    return tuple(steps)


def preprocessed(steps: Iterable[Transform], schema: Schema, rows: Array) -> Array:
    rows = rows.astype(float, copy=False)
    for name, learned in steps if len(rows) else ():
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
            means, spreads = rows.mean(axis=1, keepdims=True), rows.std(axis=1, keepdims=True)
            rows = (rows - means) / np.where(is_rounding(spreads, means), np.inf, spreads)
        elif name == "msc":
            assert learned is not None
            rows = _scatter_corrected(rows, learned)
        else:
            runs = [rows] if learned is None else np.split(rows, np.flatnonzero(learned)[1:], axis=1)
            rows = np.hstack([_savgol(run, *_savgol_numbers(name, schema.n_features)) for run in runs])
    return rows


def _scatter_corrected(rows: Array, reference: Array) -> Array:
    """Multiplicative scatter correction: fit each row as a + b × reference, and return (row − a) / b."""
    shape, means = reference - reference.mean(), rows.mean(axis=1, keepdims=True)
    slopes = (rows - means) @ shape[:, None] / or_one(shape @ shape)
    flat = is_rounding(np.abs(slopes) * shape.std(), means)
    return reference.mean() + (rows - means) / np.where(flat, np.inf, slopes)


def _savgol_numbers(name: str, n_columns: int) -> tuple[int, int, int]:
    if not (match := _SAVGOL.fullmatch(name)):
        raise OptionError(
            f"A transform is log, asinh, snv, msc or savgol:WINDOW:ORDER:DERIVATIVE, not {name!r}."
        )
    window, order, derivative = (int(given or usual) for given, usual in zip(match.groups(), (11, 2, 0)))
    if not (derivative <= order < window <= n_columns and window % 2):
        raise OptionError(
            f"savgol needs an odd window of at most the {n_columns} columns, an order below "
            f"the window and a derivative up to the order, not {window}:{order}:{derivative}."
        )
    return window, order, derivative


def _savgol(rows: Array, window: int, order: int, derivative: int) -> Array:
    """Fit a polynomial in each window, and evaluate it at the middle band; in the end windows, at the outer bands too.

    This equals `scipy.signal.savgol_filter`, which takes longer to import than a command takes to run.
    """
    # A run of few bands takes the largest window and order that it allows.
    window = min(window, rows.shape[1] - 1 + rows.shape[1] % 2)
    order = min(order, window - 1)
    half, legendre = window // 2, np.polynomial.legendre
    positions = np.linspace(-1, 1, window)
    coefficients = np.linalg.pinv(legendre.legvander(positions, order))
    smoother = legendre.legval(positions, legendre.legder(coefficients, derivative, 1 / max(half, 1)))
    windows = np.lib.stride_tricks.sliding_window_view(rows, window, axis=1)
    middle = np.einsum("ijk,k->ij", windows, smoother[:, half])
    return np.hstack([windows[:, 0] @ smoother[:, :half], middle, windows[:, -1] @ smoother[:, half + 1 :]])
