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
_ID_NAME = re.compile(r"(?i:(^|[\W_])id($|[\W_])|(obj|row|plate|fiber|source|sample)id$)|[a-z]I[dD]$")
# These also name measurements, so they count only where the values do not repeat.
_COUNTER_NAME = re.compile(r"(?i)(^|[\W_])(idx|index|key|no|row|rownames)$|^unnamed|^__index_level_")
_DATE_NAME = re.compile(r"(?i)(^|[\W_])(date|datum|fecha|datetime|timestamp)$")
# Whole numbers this large are serial numbers or timestamps. No measurement has so many digits.
_ID_SIZE = 10**15


def kind_of_cells(name: str, cells: Iterable[str]) -> str:
    """Classify a column of text by its first cells. Numbers with a stray word are still numbers."""
    filled = [cell.strip(SPACES) for cell in cells if not is_missing(cell)]
    if not filled:
        return "empty"
    numbers = [cell for cell in filled if is_number(cell)]
    if 2 * len(numbers) < len(filled):
        return "date" if 2 * sum(bool(DATE.fullmatch(cell)) for cell in filled) >= len(filled) else "text"
    if not all(_INTEGER.fullmatch(cell) for cell in numbers):
        return NUMBER
    if any(len(cell) > 18 or (cell[0] == "0" and len(cell) > 1) for cell in numbers):
        return "ID"
    return kind_of_integers(name, np.array([int(cell) for cell in numbers]))


def kind_of_integers(name: str, values: Array) -> str:
    if not len(values):
        return NUMBER
    if _DATE_NAME.search(name):
        return "date"  # A spreadsheet's serial numbers, or digits such as 20240131.
    huge = max(abs(int(values.min())), int(values.max())) >= _ID_SIZE
    named = _ID_NAME.search(name) or (_COUNTER_NAME.search(name) and len(np.unique(values)) == len(values))
    return "ID" if huge or named else NUMBER


def kind_of_arrow(name: str, head: Any) -> str:
    """Classify a typed column by its type and its first values."""
    head = decoded(head)
    if pa.types.is_integer(head.type):
        return kind_of_integers(name, np.array(head.drop_null().to_pylist(), dtype=object))
    if pa.types.is_floating(head.type) or pa.types.is_decimal(head.type) or pa.types.is_boolean(head.type):
        return NUMBER
    if pa.types.is_temporal(head.type):
        return "date"
    if not is_text(head):
        return "empty" if pa.types.is_null(head.type) else "not numbers"
    cells = head.drop_null().to_pylist()
    # Digits that were stored as text are codes. Decimals stored as text are numbers with a stray word.
    kind = kind_of_cells(name, cells)
    return "text" if kind == NUMBER and not any("." in cell for cell in cells) else kind
