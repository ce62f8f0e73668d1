"""Tell predictors from text, dates and identifiers."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from ...core.arrays import Array
from .cells import (
    DATE,
    SPACES,
    decoded,
    is_missing,
    is_number,
    is_text,
)
from .table import NUMBER

_INTEGER = re.compile(r"[-+]?\d+")
_WHOLE_FLOAT = re.compile(r"[-+]?(\d+([.,]0{1,2})?|\d[.,]?\d*[eE]\+?1\d)")
_ID_NAME = re.compile(
    r"(?i:^unnamed[:_] ?[01]$|^__index_level_|(^|[\W_])id($|[\W_])|(obj|row|plate|fiber|source|sample)id$)|[a-z]I[dD]$"
)
# These also name measurements, so they count only where the values do not repeat.
_COUNTER_NAME = re.compile(r"(?i)(^|[\W_])(idx|index|key|no|row|rownames)$|^unnamed")
_DATE_NAME = re.compile(r"(?i)(^|[\W_])(date|datum|fecha|datetime|timestamp)$")
# Whole numbers this large are serial numbers or timestamps. No measurement has so many digits.
_ID_SIZE = 10**15
_FEWEST_COUNTED = 9


def kind_of_cells(name: str, cells: Iterable[str]) -> str:
    """Classify a column of text by its first cells. Numbers with a stray word are still numbers."""
    filled = [cell.strip(SPACES) for cell in cells if not is_missing(cell)]
    if not filled:
        return "empty"
    numbers = [cell for cell in filled if is_number(cell)]
    if 2 * len(numbers) < len(filled):
        return "date" if 2 * sum(bool(DATE.fullmatch(cell)) for cell in filled) >= len(filled) else "text"
    if all(_INTEGER.fullmatch(cell) for cell in numbers):
        if any(len(cell) > 18 or (cell[0] == "0" and len(cell) > 1) for cell in numbers):
            return "ID"
        return kind_of_numbers(name, np.array([int(cell) for cell in numbers]))
    if all(_WHOLE_FLOAT.fullmatch(cell) for cell in numbers):
        return kind_of_numbers(name, np.array([float(cell.replace(",", ".")) for cell in numbers]))
    return NUMBER


def kind_of_numbers(name: str, values: Array) -> str:
    """Classify a column by its first values. Only whole numbers can be dates, IDs or a count of the rows."""
    floats = values.dtype.kind == "f"
    values = values[np.isfinite(values)] if floats else values
    if not len(values) or (floats and (values != np.round(values)).any()):
        return NUMBER
    if _DATE_NAME.search(name):
        return "date"  # A spreadsheet's serial numbers, or digits such as 20240131.
    low, high = float(values.min()), float(values.max())
    # Floats of this size are whole anyway. They are IDs, and no measurement, if they differ only in their last digits.
    huge = _ID_SIZE <= low <= high <= min(1.01 * low, 2**64) if floats else max(-low, high) >= _ID_SIZE
    if (
        huge
        or _ID_NAME.search(name)
        or (_COUNTER_NAME.search(name) and len(np.unique(values)) == len(values))
    ):
        return "ID"
    # A filter leaves gaps in a count. An hour or a day of the month starts again, and so is none.
    steps = np.diff(values)
    counts = len(steps) >= _FEWEST_COUNTED and (steps > 0).all() and np.mean(steps == 1) > 0.5
    return "row counter" if counts else NUMBER


def kind_of_arrow(name: str, head: Any) -> str:
    """Classify a typed column by its type and its first values."""
    head = decoded(head)
    if pa.types.is_integer(head.type) or pa.types.is_floating(head.type):
        return kind_of_numbers(name, np.array([value for value in head.to_pylist() if value is not None]))
    if pa.types.is_decimal(head.type) or pa.types.is_boolean(head.type):
        return NUMBER
    if pa.types.is_temporal(head.type):
        return "date"
    if not is_text(head):
        return "empty" if pa.types.is_null(head.type) else "not numbers"
    cells = [cell for cell in head.to_pylist() if cell is not None]
    # Digits that were stored as text are codes. Decimals stored as text are numbers with a stray word.
    kind = kind_of_cells(name, cells)
    return "text" if kind in (NUMBER, "row counter") and not any("." in cell for cell in cells) else kind
