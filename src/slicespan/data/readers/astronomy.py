"""IPAC, VOTable, ECSV and SExtractor tables, whose headers astropy knows."""

import re
import warnings
from pathlib import Path

import numpy as np

from .decoding import open_bytes
from .gridded import HeldTable
from .table import require

# How each format opens, by astropy's name for it.
_OPENINGS = {
    "votable": re.compile(rb"\W*(<[?!][^>]*>\s*)*<VOTABLE"),
    "ascii.ipac": re.compile(rb"(\\.*\s+)*\|.*\|\s"),
    "ascii.sextractor": re.compile(rb"# +1 +[A-Za-z].*\s+# +\d+ +[A-Za-z]"),
}


def astropy_format(path: Path, suffix: str) -> str | None:
    """ECSV under another ending, as Gaia's is, is read as plain text: that needs no memory for the whole file."""
    if suffix == ".ecsv":
        return "ascii.ecsv"
    with open_bytes(path) as file:
        opening = file.read(2**18)
    found = next((name for name, pattern in _OPENINGS.items() if pattern.match(opening)), None)
    # Bars also rule a Markdown table.
    is_ipac = suffix in (".tbl", ".ipac") or opening.startswith(b"\\")
    return None if found == "ascii.ipac" and not is_ipac else found


def read_with_astropy(path: Path, form: str) -> HeldTable:
    with warnings.catch_warnings():
        # VOTables seldom meet every letter of their standard.
        warnings.simplefilter("ignore")
        options = {"use_names_over_ids": True, "table_id": 0} if form == "votable" else {}
        table = require("astropy.table", "fits").Table.read(path, format=form, **options)
    columns = {}
    for name, column in table.columns.items():
        # A column of times or coordinates is an object of astropy's own.
        values = np.asarray(column if isinstance(column, np.ndarray) else [str(cell) for cell in column])
        columns[name] = np.ma.masked_array(
            values.astype(str) if values.dtype == object else values, np.ma.getmask(column)
        )
    return HeldTable(path, columns)
