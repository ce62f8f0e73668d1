"""Readers of file formats. Each presents a file as a `Table`."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import DataError
from .table import STDIN, Spelling, Table, reading

_PARQUET = (".parquet", ".pq", ".parq")
_FITS = (".fits", ".fit", ".fts")
_EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_TEXT = (".csv", ".tsv", ".txt")
_ASTRONOMY = (".ecsv", ".vot", ".tbl")
_COMPRESSED = (".gz", ".bz2", ".xz")


class Found(NamedTuple):
    path: Path
    #: The folder that was named, if the file was found under one.
    root: Path | None = None
    #: Whether a pipe's rows are wanted as soon as they have come, and not in large pieces.
    live: bool = False

    def absolute(self) -> "Found":
        return self._replace(path=self.path.absolute(), root=self.root and self.root.absolute())


def expand(paths: Any) -> list[Found]:
    """Return the files that paths, globs and folders name, each once."""
    found: list[Found] = []
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        if isinstance(given, Found):
            found.append(given)
            continue
        path = Path(given).expanduser()
        literal = path == STDIN or path.exists()
        matches = (
            [path] if literal else sorted(map(Path, glob.glob(str(path), recursive=True)), key=natural_order)
        )
        matches = [match for match in matches if literal or _is_table(match) or not _beside_a_cube(match)]
        if not matches:
            raise DataError(f"{given}: no such file.")
        for match in matches:
            if match.is_dir() or not literal:
                _refuse_versioned(match if match.is_dir() else match.parent)
            found += (
                [Found(file, match) for file in _files_under(match)] if match.is_dir() else [Found(match)]
            )
    if not found:
        raise DataError("No file was given.")
    distinct: dict[Path, Found] = {}
    for file in found:
        if (identity := _identity(file.path)) not in distinct or file.path.suffix.lower() != ".hdr":
            distinct[identity] = file
    return list(distinct.values())


def natural_order(path: Path) -> list[list[Any]]:
    """Return a key that puts day-9 before day-10."""
    return [
        [(int(own), own) if k % 2 else own for k, own in enumerate(re.split(r"([0-9]+)", part))]
        for part in path.parts
    ]


def _is_table(path: Path) -> bool:
    return format_suffix(path) in (*_PARQUET, *_FITS, *_EXCEL, *_TEXT, *_ASTRONOMY, ".npy")


def _beside_a_cube(path: Path) -> bool:
    from .envi import is_beside_a_cube

    return is_beside_a_cube(path)


def _identity(path: Path) -> Path:
    """A cube's header and its data file are one input. The data file stands for both, since it may have any ending."""
    if _is_table(path):
        return path.resolve()
    from .envi import find_header

    return (find_header(path) or path).resolve()


def _refuse_versioned(folder: Path) -> None:
    """Such a table keeps the files of deleted and rewritten rows, and only its log says which count."""
    for own in (folder.resolve(), *folder.resolve().parents):
        for log, kind in (("_delta_log", "Delta Lake"), (".hoodie", "Hudi")):
            if (own / log).is_dir():
                raise DataError(
                    f"{own} is a {kind} table, whose files include deleted rows. Export it as plain Parquet."
                )


def _files_under(folder: Path) -> list[Path]:
    for log in folder.rglob("_delta_log"):
        _refuse_versioned(log)
    # Names that start with a dot or an underscore are the bookkeeping of Spark and its kin.
    files = sorted(
        file
        for file in folder.rglob("*")
        if file.is_file()
        and format_suffix(file) in (*_PARQUET, *_FITS, *_TEXT, *_ASTRONOMY, ".npy")
        and not any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
    )
    files.sort(key=natural_order)
    if not files:
        raise DataError(f"{folder}: the folder holds no Parquet, CSV, FITS or .npy file.")
    return files


def format_suffix(path: Path) -> str:
    """Return the ending that names a file's format, looking past a compression's."""
    suffix = path.suffix.lower()
    return path.with_suffix("").suffix.lower() if suffix in _COMPRESSED else suffix


def open_table(
    path: Path,
    wanted: Sequence[str] = (),
    spelling: Spelling = Spelling(),
    root: Path | None = None,
    live: bool = False,
) -> Table:
    """Open a file by its ending. The `wanted` columns tell a text file's header, and which sheet or table is meant."""
    with reading(path):
        table = _opened(path, wanted, spelling, root, live)
        table.refuse_if_changed()
        return table


def _opened(path: Path, wanted: Sequence[str], spelling: Spelling, root: Path | None, live: bool) -> Table:
    suffix = format_suffix(path)
    if suffix in _PARQUET:
        from .parquet import ParquetTable

        return ParquetTable(path, root)
    if suffix in _FITS:
        from .fits import FitsTable

        return FitsTable(path, wanted)
    if suffix == ".npz":
        raise DataError(f"{path} is a model file or a NumPy archive, but a table is needed here.")
    if suffix == ".npy":
        from .npy import NpyTable

        return NpyTable(path)
    if suffix in _EXCEL:
        from .excel import open_sheet

        return open_sheet(path, wanted, spelling)
    if not _is_table(path):
        from .envi import find_header, open_envi

        if find_header(path):
            return open_envi(path)
    if suffix not in (".csv", ".tsv") and path.is_file():
        from .astronomy import astropy_format, read_with_astropy

        if form := astropy_format(path, suffix):
            return read_with_astropy(path, form)
    from .text import DelimitedTable

    return DelimitedTable(path, wanted, spelling, live=live)
