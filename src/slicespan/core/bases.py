"""Bases s(y) of the response: slices, and smooth functions."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import DataError
from .arrays import Array, as_float, centred, namespace, placed_like, slice_numbers, to_host
from .chunk import Chunk


class Basis(ABC):
    """Functions of the response on which X is regressed."""

    @property
    @abstractmethod
    def order(self) -> Array:
        """Coefficients of a function that rises with y, one a basis function; it fixes signs."""

    @property
    def size(self) -> int:
        return len(self.order)

    @abstractmethod
    def evaluate(self, chunk: Chunk) -> Array:
        """Return each row's cell number or, for a smooth basis, its row of values, led by a one."""

    def __call__(self, chunk: Chunk) -> Array:
        return self.evaluate(chunk) if chunk.basis_values is None else chunk.basis_values


@dataclass
class Cells(Basis):
    """A partition of the rows whose cell numbers come with them, as the chunk's `basis_values`."""

    #: Each cell's position along the first response, or zeros for labels.
    positions: Array
    #: Each cell's level of the categorical covariate, numbered from zero.
    levels: Array

    @property
    def order(self) -> Array:
        return self.positions

    def evaluate(self, chunk: Chunk) -> Array:
        raise DataError("This fit's cells were found from its training rows, and do not extend to others.")


@dataclass
class Slices(Cells):
    """Slices of each response in turn, within each cell that the covariate and earlier responses made."""

    #: cuts[k][c] divides cell c by the k-th key: the covariate if there is one, then each response.
    cuts: list[list[Array]]

    def evaluate(self, chunk: Chunk) -> Array:
        return cell_numbers(slicing_keys(chunk), self.cuts)


def slicing_keys(chunk: Chunk) -> list[Array]:
    responses = [chunk.y] if chunk.y.ndim == 1 else [chunk.y[:, k] for k in range(chunk.y.shape[1])]
    return responses if chunk.level is None else [chunk.level, *responses]


def cell_numbers(keys: list[Array], cuts: list[list[Array]]) -> Array:
    cells = slice_numbers(keys[0], cuts[0][0])
    for key, cuts_of_cells in zip(keys[1:], cuts[1:]):
        parents, values = to_host(cells), to_host(key)
        children, first = np.empty_like(parents), 0
        for parent, own in enumerate(cuts_of_cells):
            rows = parents == parent
            children[rows] = first + slice_numbers(values[rows], own)
            first += len(own) + 1
        cells = placed_like(children, key)
    return cells


@dataclass
class Curve:
    """Functions of one response, without the constant."""

    kind: str
    #: For "polynomial", the range of y; for "spline", its knots; for "slices", the cuts.
    knots: Array
    size: int

    def __call__(self, y: Array) -> Array:
        if self.kind == "slices":
            return (y[:, None] > self.knots).astype(float)
        if self.kind == "polynomial":
            low, high = self.knots
            return np.polynomial.legendre.legvander((2 * y - low - high) / (high - low), self.size)[:, 1:]
        from scipy.interpolate import BSpline

        padded = np.pad(self.knots, 3, mode="edge")
        splines = BSpline.design_matrix(np.clip(y, padded[0], padded[-1]), padded, 3).toarray()
        # Running sums span the same space as the splines, and each rises with y.
        return np.cumsum(splines[:, :0:-1], axis=1)[:, ::-1]

    @property
    def order(self) -> Array:
        return np.eye(1, self.size)[0] if self.kind == "polynomial" else np.ones(self.size)


@dataclass
class Smooth(Basis):
    """A constant, and a curve of each response."""

    curves: list[Curve]

    @property
    def order(self) -> Array:
        first, *rest = self.curves
        return np.concatenate([[0], first.order, np.zeros(sum(curve.size for curve in rest))])

    def evaluate(self, chunk: Chunk) -> Array:
        responses = to_host(chunk.y).reshape(chunk.n_rows, len(self.curves))
        columns = [curve(y) for curve, y in zip(self.curves, responses.T)]
        return placed_like(np.column_stack([np.ones(chunk.n_rows), *columns]), chunk.y)


@dataclass
class Custom(Basis):
    """A constant, and the user's own functions of y less `offset`, which keeps their sums accurate."""

    function: Callable[[Array], Any]
    offset: Array

    @property
    def order(self) -> Array:
        return np.eye(1, len(self.offset) + 1, k=1)[0]

    def evaluate(self, chunk: Chunk) -> Array:
        values = custom_values(self.function, to_host(chunk.y)) - self.offset
        return placed_like(np.column_stack([np.ones(chunk.n_rows), values]), chunk.y)


def custom_values(function: Callable[[Array], Any], y: Array) -> Array:
    values = np.asarray(function(y), dtype=float)
    if values.ndim not in (1, 2) or len(values) != len(y) or not np.isfinite(values).all():
        raise DataError(
            f"The basis function must return one row of finite numbers for each value of y: "
            f"for {len(y)} values it returned shape {values.shape}, or NaN or infinity."
        )
    return values.reshape(len(y), -1) if len(y) else values


@dataclass
class Residual(Basis):
    """A constant, and the residual of y from a linear fit on X."""

    y_mean: float
    x_mean: Array
    #: None where X is too wide for least squares: the residual is then from the mean alone.
    slopes: Array | None

    @property
    def order(self) -> Array:
        return np.array([0.0, 1.0])

    def evaluate(self, chunk: Chunk) -> Array:
        residual = as_float(chunk.y) - self.y_mean
        if self.slopes is not None:
            residual = residual - centred(chunk.X, self.x_mean) @ placed_like(self.slopes, chunk.y)
        xp = namespace(residual)
        return xp.stack([xp.ones_like(residual), residual], axis=1)


def basis_times(basis_values: Array, table: Array) -> Array:
    """Return s(y) @ table for an evaluated basis."""
    table = placed_like(table, basis_values)
    return (
        namespace(basis_values).take(table, basis_values, axis=0)
        if basis_values.ndim == 1
        else basis_values @ table
    )
