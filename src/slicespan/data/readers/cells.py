"""Read cells as people write them."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from ...core.arrays import Array
from ...errors import DataError, option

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
    "---",
    "----",
    "–",
    "—",
    "?",
    ".",
]
_MISSING = frozenset(word.lower() for word in MISSING_WORDS)
SPACES = " \t\u00a0\u202f\u2009"
_NUMBER_LIKE = re.compile(
    rf"[-+−(]?[$€£¥]?[-+−]?[{SPACES}]?(\d[\d.,'’{SPACES}]*|[.,]\d+)([ed][-+−]?\d+)?[{SPACES}]?[-%$€£¥)]?"
    r"|[-+]?inf(inity)?|true|false",
    re.IGNORECASE,
)
DATE = re.compile(r"\d{4}-\d\d(-\d\d.*)?|\d{1,4}([./-])\d{1,2}\2\d{2,4}([ T].*)?|\d{1,2}:\d\d.*")


def is_missing(cell: str) -> bool:
    return cell.strip(SPACES).lower() in _MISSING


def is_number(cell: str) -> bool:
    cell = cell.strip(SPACES)
    return bool(_NUMBER_LIKE.fullmatch(cell)) and not DATE.fullmatch(cell)


def decoded(column: Any) -> Any:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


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
            f"{option('decimal', ',')} or {option('decimal', '.')}"
        )
    return "," if votes[","] > votes["."] else "."


class StrayCell(Exception):
    def __init__(self, row: int, value: str) -> None:
        self.row, self.value, self.column = row, value, ""

    def explain(self, label: str, rows_before: int, line: int | None = None) -> DataError:
        place = f"row {rows_before + self.row + 1}" + (f" (line {line})" if line else "")
        return DataError(
            f"{label}: {place}, column {self.column!r} holds {self.value[:60]!r}, which is not a number. "
            f"Correct it, name it with {option('missing')}, or leave the column out with {option('exclude')}."
        )


def to_matrix(batch: Any, decimal: str = ".", missing: Iterable[str] = ()) -> Array:
    """Return an Arrow record batch as a matrix of floats, with NaN for missing values."""
    if not batch.num_columns or not batch.num_rows:
        return np.empty(batch.shape)
    if set(batch.schema.types) - {pa.float64(), pa.float32()}:
        columns = []
        for name, column in zip(batch.schema.names, batch.columns):
            column = decoded(column)
            if column.type == pa.float64():
                columns.append(column)
                continue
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
    import pyarrow.compute as pc

    text = pc.utf8_lower(pc.utf8_trim(column, SPACES))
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
        (rf"[{SPACES}]?[$€£¥][{SPACES}]?", ""),
        (r"^\((.*)\)$", r"-\1"),
        ("^(.*\\d)-$", r"-\1"),
    )
    percent = pc.ends_with(text, "%")
    text = _rewrite(text, (rf"[{SPACES}]?%$", ""), (r"(\d)d", r"\1e"), ("^true$", "1"), ("^false$", "0"))
    grouped = pc.match_substring_regex(
        text, rf"^[-+]?[1-9]\d{{0,2}}([{group}'’{SPACES}]\d{{3}})+({mark}\d*)?$"
    )
    text = pc.if_else(grouped, _rewrite(text, (f"[{group}'’{SPACES}]", "")), text)
    valid = pc.match_substring_regex(
        text, rf"^[-+]?((\d+({mark}\d*)?|{mark}\d+)(e[-+]?\d+)?|inf|infinity|nan)$"
    )
    stray = pc.index(valid, False).as_py()
    if stray >= 0:
        raise StrayCell(stray, column[stray].as_py())
    numbers = pc.replace_substring(text, decimal, ".").cast(pa.float64())
    return pc.if_else(percent, pc.divide(numbers, 100.0), numbers)


def _rewrite(text: Any, *rules: tuple[str, str]) -> Any:
    import pyarrow.compute as pc

    for pattern, replacement in rules:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text
