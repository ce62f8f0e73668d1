"""Read cells as people write them, and tell predictors from text, dates and identifiers."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.arrays import Array
from ...errors import DataError
from .table import NUMBER

MISSING_WORDS = [
    "",
    "NA",
    "N/A",
    "NaN",
    "null",
    "None",
    "<NA>",
    "#N/A",
    "#NA",
    "n.a.",
    "missing",
    "-",
    "--",
    "–",
    "—",
    "?",
    ".",
]
_MISSING = frozenset(word.lower() for word in MISSING_WORDS)
_SPACES = " \t\u00a0\u202f\u2009"
_NUMBER_LIKE = re.compile(
    rf"[-+−(]?[$€£¥]?[-+−]?[{_SPACES}]?(\d[\d.,'’{_SPACES}]*|[.,]\d+)([ed][-+−]?\d+)?[{_SPACES}]?[-%$€£¥)]?"
    r"|[-+]?inf(inity)?|true|false",
    re.IGNORECASE,
)
_DATE = re.compile(r"\d{4}-\d\d(-\d\d.*)?|\d{1,4}([./-])\d{1,2}\2\d{2,4}([ T].*)?|\d{1,2}:\d\d.*")
_INTEGER = re.compile(r"[-+]?\d+")
_ID_NAME = re.compile(r"(?i:(^|[\W_])id($|[\W_])|(obj|row|plate|fiber|source|sample)id$)|[a-z]I[dD]$")
# These also name measurements, so they count only where the values do not repeat.
_COUNTER_NAME = re.compile(r"(?i)(^|[\W_])(idx|index|key|no|row|rownames)$|^unnamed|^__index_level_")
_DATE_NAME = re.compile(r"(?i)(^|[\W_])(date|datum|fecha|datetime|timestamp)$")
# Whole numbers this large are serial numbers or timestamps. No measurement has so many digits.
_ID_SIZE = 10**15


def is_missing(cell: str) -> bool:
    return cell.strip(_SPACES).lower() in _MISSING


def is_number(cell: str) -> bool:
    cell = cell.strip(_SPACES)
    return bool(_NUMBER_LIKE.fullmatch(cell)) and not _DATE.fullmatch(cell)


def kind_of_cells(name: str, cells: Iterable[str]) -> str:
    """Classify a column of text by its first cells. Numbers with a stray word are still numbers."""
    filled = [cell.strip(_SPACES) for cell in cells if not is_missing(cell)]
    if not filled:
        return "empty"
    numbers = [cell for cell in filled if is_number(cell)]
    if 2 * len(numbers) < len(filled):
        return "date" if 2 * sum(bool(_DATE.fullmatch(cell)) for cell in filled) >= len(filled) else "text"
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
    head = head.dictionary_decode() if pa.types.is_dictionary(head.type) else head
    if pa.types.is_integer(head.type):
        return kind_of_integers(name, np.array(head.drop_null().to_pylist(), dtype=object))
    if pa.types.is_floating(head.type) or pa.types.is_decimal(head.type) or pa.types.is_boolean(head.type):
        return NUMBER
    if not is_text(head):
        return (
            "date"
            if pa.types.is_temporal(head.type)
            else "empty"
            if pa.types.is_null(head.type)
            else "not numbers"
        )
    cells = head.drop_null().to_pylist()
    # Digits that were stored as text are codes. Decimals stored as text are numbers with a stray word.
    kind = kind_of_cells(name, cells)
    return "text" if kind == NUMBER and not any("." in cell for cell in cells) else kind


def is_text(column: Any) -> bool:
    return column.type in (pa.string(), pa.large_string(), pa.string_view())


def decimal_mark(cells: Iterable[str], label: str) -> str:
    """Return the decimal mark that the numbers among `cells` show, or refuse where they could mean either."""
    votes, doubtful = {".": 0, ",": 0}, None
    for cell in cells:
        last = re.search(r"([.,])\d+\D*(?:[eEdD][-+]?\d+)?$", cell)
        if not last:
            continue
        mark, other = last[1], "." if last[1] == "," else ","
        if cell.count(mark) > 1:
            votes[other] += 1
        elif other in cell or not re.fullmatch(r"\D*[1-9]\d{0,2}[.,]\d{3}\D*", cell):
            votes[mark] += 1
        elif mark == ",":
            doubtful = cell
    if doubtful and not any(votes.values()):
        raise DataError(
            f"{label}: in {doubtful!r} the comma could mark decimals or thousands. Say which with "
            "--decimal , or --decimal ."
        )
    return "," if votes[","] > votes["."] else "."


class StrayCell(Exception):
    def __init__(self, row: int, value: str) -> None:
        self.row, self.value, self.column = row, value, ""

    def explain(self, label: str, rows_before: int, line: int | None = None) -> DataError:
        place = f"row {rows_before + self.row + 1}" + (f" (line {line})" if line else "")
        return DataError(
            f"{label}: {place}, column {self.column!r} holds {self.value[:60]!r}, which is not a number. "
            "Correct it, name it with --missing, or leave the column out with --exclude."
        )


def to_matrix(batch: Any, decimal: str = ".", missing: Iterable[str] = ()) -> Array:
    """Return an Arrow record batch as a matrix of floats, with NaN for missing values."""
    if not batch.num_columns or not batch.num_rows:
        return np.empty(batch.shape)
    if set(batch.schema.types) - {pa.float64(), pa.float32()}:
        columns = []
        for name, column in zip(batch.schema.names, batch.columns):
            column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
            try:
                parsed = _parse(column.cast(pa.string()), decimal, missing) if is_text(column) else column
            except StrayCell as stray:
                stray.column = name
                raise
            columns.append(parsed.cast(pa.float64(), safe=False))
        batch = pa.record_batch(columns, batch.schema.names)
    # Column-major is a plain copy. Turning it is quicker later, a cached tile at a time.
    return batch.to_tensor(null_to_nan=True, row_major=False).to_numpy().astype(float, copy=False)


def _parse(column: Any, decimal: str, missing: Iterable[str]) -> Any:
    text = pc.utf8_lower(pc.utf8_trim(column, _SPACES))
    absent = pc.is_in(text, pa.array([*_MISSING, *(word.lower() for word in missing)]))
    text = pc.if_else(absent, None, text)
    if decimal == ".":
        try:
            return text.cast(pa.float64())
        except pa.ArrowInvalid:
            pass
    group, mark = (",", r"\.") if decimal == "." else (".", ",")
    text = _rewrite(
        text,
        ("−", "-"),
        (rf"[{_SPACES}]?[$€£¥][{_SPACES}]?", ""),
        (r"^\((.*)\)$", r"-\1"),
        ("^(.*\\d)-$", r"-\1"),
    )
    percent = pc.ends_with(text, "%")
    text = _rewrite(text, (rf"[{_SPACES}]?%$", ""), (r"(\d)d", r"\1e"), ("^true$", "1"), ("^false$", "0"))
    grouped = pc.match_substring_regex(
        text, rf"^[-+]?[1-9]\d{{0,2}}([{group}'’{_SPACES}]\d{{3}})+({mark}\d*)?$"
    )
    text = pc.if_else(grouped, _rewrite(text, (f"[{group}'’{_SPACES}]", "")), text)
    valid = pc.match_substring_regex(
        text, rf"^[-+]?((\d+({mark}\d*)?|{mark}\d+)(e[-+]?\d+)?|inf|infinity|nan)$"
    )
    stray = pc.index(valid, False).as_py()
    if stray >= 0:
        raise StrayCell(stray, column[stray].as_py())
    numbers = pc.replace_substring(text, decimal, ".").cast(pa.float64())
    return pc.if_else(percent, pc.divide(numbers, 100.0), numbers)


def _rewrite(text: Any, *rules: tuple[str, str]) -> Any:
    for pattern, replacement in rules:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def to_labels(column: Any, missing: Iterable[str] = ()) -> Any:
    """Return an Arrow column as trimmed text, with nulls for missing values."""
    text = pc.utf8_trim(column.cast(pa.string()), _SPACES)
    # "None" and "-" are common classes, so only the plainest marks count as missing here.
    return pc.if_else(
        pc.is_in(text, pa.array(["", "NA", "N/A", "#N/A", "NaN", "nan", "NULL", *missing])), None, text
    )
