"""A data set's columns, and how messages name them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..core.arrays import Array
from ..errors import DataError


@dataclass
class Schema:
    """What the columns of a data set are."""

    n_features: int
    names: list[str] | None = None
    n_responses: int = 1
    #: Whether y holds labels, which have no order.
    labels: bool = False
    has_levels: bool = False
    weighted: bool = False
    #: Whether the names are a frame's column numbers. They guard the order, but are not feature names.
    numbered: bool = False
    #: The columns that hold the codes of labels, each with "text" or "boolean".
    factors: dict[int, str] = field(default_factory=dict)
    #: Once a design has made indicators: each input's name, with the columns that stand for it.
    terms: dict[str, list[int]] | None = None
    #: Whether y's 0 and 1 were given as false and true.
    truth: bool = field(default=False, compare=False)

    @property
    def has_one_number(self) -> bool:
        """Whether y is one numeric response, with no covariate."""
        return self.n_responses == 1 and not self.labels and not self.has_levels

    def name(self, column: int) -> str:
        return f"x{column}" if self.names is None else self.names[column]

    def column_names(self) -> list[str]:
        return [self.name(column) for column in range(self.n_features)]

    def columns_by_term(self) -> dict[str, list[int]]:
        return self.terms or {name: [column] for column, name in enumerate(self.column_names())}

    def rows_within(self, n_cells: int, least: int, most: int) -> int:
        """Return how many rows hold about `n_cells` predictor values, kept between two bounds."""
        return min(most, max(n_cells // self.n_features, least))

    def describe(self, column: int) -> str:
        return f"column {column}" if self.names is None else f"column {self.names[column]!r}"


def non_finite_error(largest: Array, schema: Schema) -> DataError:
    """Name the column at fault, given the largest size of a value in each."""
    column = int(largest.argmax())
    if np.isfinite(largest[column]):
        return DataError(
            f"X holds {largest[column]:.3g} in {schema.describe(column)}, too large to square. Rescale it."
        )
    fault = "NaN or a missing value" if np.isnan(largest[column]) else "infinity"
    return DataError(f"X holds {fault} in {schema.describe(column)}. Drop or fill those rows first.")


def numeric_axis(names: Sequence[str]) -> Array | None:
    """Return the numbers in column names that differ only by a number, such as nm850 and nm852."""
    parts = [re.fullmatch(r"(\D*?)(\d+(?:\.\d+)?)(\D*)", name) for name in names]
    if not all(parts) or len({(part[1], part[3]) for part in parts if part}) != 1:
        return None
    return np.array([float(part[2]) for part in parts if part])


def band_runs(axis: Array) -> Array:
    """Return where each run of neighbouring bands starts.

    A step that turns back, or is well above those near it, ends one.
    """
    steps = np.diff(axis) * np.sign(np.median(np.diff(axis)))
    nearby = np.lib.stride_tricks.sliding_window_view(np.pad(np.abs(steps), 6, mode="reflect"), 13)
    return np.flatnonzero(np.append(True, (steps <= 0) | (steps > 1.5 * np.sort(nearby, axis=1)[:, 9])))
