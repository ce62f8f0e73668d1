"""Excel and OpenDocument sheets, read in memory and then treated as text tables."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...errors import DataError
from .table import Spelling, require
from .text import DelimitedTable


def open_sheet(path: Path, wanted: Sequence[str], spelling: Spelling) -> DelimitedTable:
    """Return the one sheet that has the `wanted` columns."""
    book = require("python_calamine", "excel").CalamineWorkbook.from_path(str(path))
    tables, errors = {}, []
    for name in book.sheet_names:
        text = io.StringIO()
        rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
        csv.writer(text, delimiter="\t").writerows([_as_text(cell) for cell in row] for row in rows)
        try:
            table = DelimitedTable(path, wanted, spelling, text.getvalue().encode("utf_8_sig"))
            table.resolve(wanted)
            tables[name] = table
        except DataError as error:
            errors.append(error)
    if len(tables) > 1:
        raise DataError(
            f"{path}: the sheets {' and '.join(map(repr, tables))} all have these columns. Keep one."
        )
    if not tables:
        raise errors[0]
    return next(iter(tables.values()))


def _as_text(cell: Any) -> str:
    # A sheet holds every number as a float. Whole ones must look whole to be recognised as identifiers.
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e19 else str(cell)
