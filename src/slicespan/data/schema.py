"""A data set's columns, and how messages name them."""

from dataclasses import dataclass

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

    @property
    def has_one_number(self) -> bool:
        """Whether y is one numeric response, with no covariate."""
        return self.n_responses == 1 and not self.labels and not self.has_levels

    def name(self, column: int) -> str:
        return f"x{column}" if self.names is None else self.names[column]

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
