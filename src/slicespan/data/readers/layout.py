"""Find the table in the first lines of a text file: its separator, its header and its columns."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ...errors import DataError
from .cells import decimal_mark, is_missing, is_number
from .kinds import kind_of_cells
from .table import NUMBER, Spelling, distinct_names, plain

_SEPARATORS = "\t;|, "
# Columns are classified from this many cells in all, within these bounds on the rows.
_HEAD_CELLS, _HEAD_ROWS = 8000, (12, 1000)
_MAX_TITLE_LINES, _MAX_UNIT_ROWS = 500, 4


@dataclass
class TextLayout:
    separator: str
    decimal: str
    kinds: dict[str, str]
    #: The lines before the first row of data.
    skipped_lines: int
    #: The words among the first rows' cells. A footer's label is one that is not among them.
    words: set[str]
    #: Whether lines follow those that the columns were classified from.
    has_more: bool
    booleans: frozenset[str]


def squeezed(text: str) -> str:
    """Return columns that are aligned with spaces as columns separated by one."""
    return re.sub(r"(?m)^ | (?=\r?$)", "", re.sub(r"[ \t]+", " ", text))


def is_ignorable(line: str, separator: str, ragged: bool = True) -> bool:
    """Say whether a line is blank, a rule, or a comment. A line as wide as the table is no comment."""
    return not line.strip(f" \t\r\n-=+{separator}") or (
        ragged and line.lstrip().startswith("#") and not line.startswith("#N/A")
    )


def find_layout(lines: list[str], wanted: Sequence[str], spelling: Spelling, label: str) -> TextLayout:
    """The header is the row that names the `wanted` columns, under the separator that gives the rows its width."""
    # Any number of comments may open a file. The last few stay, since one of them may be the header.
    n_comments = max(next((k for k, line in enumerate(lines) if line.strip()[:1] not in "#"), 0) - 20, 0)
    n_lines, decimal = len(lines) - n_comments, spelling.decimal
    lines = lines[n_comments:][: _MAX_TITLE_LINES + _HEAD_ROWS[1]]
    if not any(line.strip() for line in lines):
        raise DataError(f"{label} is empty.")
    names = {plain(name) for name in wanted}
    present = [separator for separator in _SEPARATORS if any(separator in line for line in lines)] or [","]
    candidates = [_candidate(lines, separator, names) for separator in present]
    _, separator, header, rows = max(candidates, key=lambda candidate: candidate[0])
    width = _usual_width(rows) or len(header[1])
    rows = [row for row in rows if len(row[1]) == width][: max(_HEAD_CELLS // width, _HEAD_ROWS[0])]
    titles = _padded(header[1], width, rows, label)
    start, marks = header[0], set(map(plain, spelling.missing_words))
    rows = (
        [(line, ["" if plain(cell) in marks else cell for cell in cells]) for line, cells in rows]
        if marks
        else rows
    )
    for _ in range(_MAX_UNIT_ROWS):
        if len(rows) > 2 and _holds_units(rows[0][1], rows[1:]):
            start, rows = rows[0][0], rows[1:]
    while start < len(lines) and "--" in lines[start] and is_ignorable(lines[start], separator, ragged=False):
        start += 1
    columns = list(zip(*(cells for _, cells in rows))) or [()] * width
    kinds = {name: kind_of_cells(name, cells) for name, cells in zip(distinct_names(titles, label), columns)}
    numeric = [cells for cells, kind in zip(columns, kinds.values()) if kind == NUMBER]
    if decimal is None and not any("," in cell or cell.count(".") > 1 for cells in numeric for cell in cells):
        decimal = "."
    elif decimal is None:
        decimal = decimal_mark(
            (cell.strip() for cells in numeric for cell in cells if is_number(cell)), label
        )
    words = {
        plain(cell) for cells, kind in zip(columns, kinds.values()) if kind != NUMBER for cell in cells[:-10]
    }
    booleans = frozenset(
        name
        for name, cells in zip(kinds, columns)
        if {"true", "false"} & {cell.strip().lower() for cell in cells[:5]}
    )
    return TextLayout(
        separator, decimal, kinds, n_comments + start, words, bool(rows) and rows[-1][0] < n_lines, booleans
    )


#: A row's cells, with the number of the line that it ends on.
_Row = tuple[int, list[str]]


def _candidate(
    lines: list[str], separator: str, names: set[str]
) -> tuple[tuple[float, ...], str, _Row, list[_Row]]:
    reader = csv.reader(
        map(squeezed, lines) if separator == " " else lines, delimiter=separator, skipinitialspace=True
    )
    rows: list[_Row] = []
    cells_read = 0
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                rows.append((reader.line_num, cells[1:] if cells[0] == "#" and separator == " " else cells))
            cells_read += len(cells)
            if cells_read > 3 * _HEAD_CELLS and len(rows) > 4 * _HEAD_ROWS[0]:
                break
    except csv.Error:
        pass  # An open quote or an enormous cell: the wrong separator, or a fault that reading will name.
    if not rows:
        return (-1,), separator, (0, [""]), []
    width = _usual_width(rows) or 1

    def merit(row: _Row) -> tuple[int, bool, bool]:
        cells = [plain(cell).removeprefix("#").strip() for cell in row[1]]
        full = abs(len(cells) - width) <= 1 and sum(map(bool, cells)) > max(width // 2, 1)
        return len(names.intersection(cells)), full, not lines[row[0] - 1].startswith("#")

    header = max(rows[:_MAX_TITLE_LINES], key=merit)
    below = [
        row
        for row in rows
        if row[0] > header[0] and not is_ignorable(lines[row[0] - 1], separator, len(row[1]) != width)
    ]
    even = sum(len(cells) == width for _, cells in below) / max(len(below), 1)
    named, full, _ = merit(header)
    return (named, full and even > 0.5, separator != " "), separator, header, below


def _usual_width(rows: list[_Row]) -> int:
    return Counter(len(cells) for _, cells in rows[-200:]).most_common(1)[0][0] if rows else 0


def _padded(header: list[str], width: int, rows: list[_Row], label: str) -> list[str]:
    """Return the header's names, one for each cell of a row."""
    titles = [cell.strip() for cell in header]
    titles[0] = titles[0].removeprefix("# ")
    while len(titles) > width and not titles[-1]:
        titles.pop()
    if len(titles) == width - 1:
        if not any(cells[-1].strip() for _, cells in rows):
            return [*titles, ""]
        # R writes no name above its row names, which never repeat and have no decimals.
        first = [cells[0] for _, cells in rows]
        if first[:3] == ["1", "2", "3"] or (
            kind_of_cells("", first) == "text" and len(set(first)) == len(first)
        ):
            return ["", *titles]
    if len(titles) != width:
        cause = " If commas mark decimals, save it with semicolons." if width > len(titles) else ""
        raise DataError(
            f"{label}: the header has {len(titles)} columns, but line {rows[0][0]} has {width}.{cause}"
        )
    return titles


def _holds_units(cells: list[str], below: list[_Row]) -> bool:
    """Say whether a row has words, and no number, above the columns that hold numbers."""
    above_numbers = [
        cell for cell, *rest in zip(cells, *(row[1] for row in below[:5])) if any(map(is_number, rest))
    ]
    return not any(map(is_number, above_numbers)) and not all(map(is_missing, above_numbers))
