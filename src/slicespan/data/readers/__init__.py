"""Readers of file formats. Each presents a file as a `Table`."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import DataError
from .table import STDIN, Spelling, Table, reading

_PARQUET = (".parquet", ".pq", ".parq")
_FITS = (".fits", ".fit", ".fts")
_EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_TEXT = (".csv", ".tsv", ".txt")
_COMPRESSED = (".gz", ".bz2", ".xz")


class Found(NamedTuple):
    path: Path
    #: The folder that was named, if the file was found under one.
    root: Path | None = None


def expand(paths: Any) -> list[Found]:
    """Return the files that paths, globs and folders name, each once."""
    found: list[Found] = []
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        if isinstance(given, Found):
            found.append(given)
            continue
        path = Path(given).expanduser()
        literal = path == STDIN or path.exists()
        matches = [path] if literal else sorted(map(Path, glob.glob(str(path), recursive=True)))
        if not matches:
            raise DataError(f"{given}: no such file.")
        for match in matches:
            found += (
                [Found(file, match) for file in _files_under(match)] if match.is_dir() else [Found(match)]
            )
    if not found:
        raise DataError("No file was given.")
    return list({_identity(file.path): file for file in found}.values())


def _identity(path: Path) -> Path:
    """A cube's header and its data file are one input."""
    from .envi import find_header

    tabular = format_suffix(path) in (*_PARQUET, *_FITS, *_EXCEL, *_TEXT, ".npy")
    return (path if tabular else find_header(path) or path).resolve()


def _files_under(folder: Path) -> list[Path]:
    # Names that start with a dot or an underscore are the bookkeeping of Spark and its kin.
    files = sorted(
        file
        for file in folder.rglob("*")
        if file.is_file()
        and format_suffix(file) in (*_PARQUET, *_FITS, *_TEXT, ".npy")
        and not any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
    )
    if not files:
        raise DataError(f"{folder}: the folder holds no Parquet, CSV, FITS or .npy file.")
    return files


def format_suffix(path: Path) -> str:
    """Return the ending that names a file's format, looking past a compression's."""
    suffix = path.suffix.lower()
    return path.with_suffix("").suffix.lower() if suffix in _COMPRESSED else suffix


def open_table(
    path: Path, wanted: Sequence[str] = (), spelling: Spelling = Spelling(), root: Path | None = None
) -> Table:
    """Open a file by its ending. In text, the header is the row that names the `wanted` columns."""
    suffix = format_suffix(path)
    with reading(path):
        if suffix in _PARQUET:
            from .parquet import ParquetTable

            return ParquetTable(path, root)
        if suffix in _FITS:
            from .fits import FitsTable

            return FitsTable(path)
        if suffix == ".npy":
            from .npy import NpyTable

            return NpyTable(path)
        if suffix in _EXCEL:
            from .excel import open_sheet

            return open_sheet(path, wanted, spelling)
        from .envi import Cube, find_header

        if suffix not in _TEXT and find_header(path):
            return Cube(path)
        from .text import DelimitedTable

        return DelimitedTable(path, wanted, spelling)
