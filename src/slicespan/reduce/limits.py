"""Refuse at once a fit that is past the stated limits, or that cannot fit in memory."""

from ..core.memory import check_memory
from ..errors import DataError

MAX_COLUMNS = 1_000_000
#: The smaller of the numbers of rows and columns, which is the side of the matrices to be factored.
MAX_SIDE = 20_000
# How many square matrices a fit holds at its peak, and how many for each slice's covariance.
_SQUARES, _SQUARES_PER_SLICE = 8, 6


def check_size(n_rows: int, n_columns: int, n_slice_covariances: int) -> None:
    side = min(n_rows, n_columns)
    if n_columns > MAX_COLUMNS or side > MAX_SIDE:
        raise DataError(
            f"X is {n_rows:,} × {n_columns:,}. The limits are {MAX_COLUMNS:,} columns, and {MAX_SIDE:,} "
            "columns when there are more rows than that. Select or average columns first."
        )
    needed = 8 * side**2 * (_SQUARES + _SQUARES_PER_SLICE * n_slice_covariances)
    remedy = "fewer slices or columns, or SIR" if n_slice_covariances else "fewer columns"
    check_memory("This fit", needed, f"Use {remedy}.")
