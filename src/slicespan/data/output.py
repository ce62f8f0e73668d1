"""Write results batch by batch: tables beside the carried columns, or maps of a cube."""

import gzip
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv as arrow_csv

from ..atomic import atomic_write
from ..core.arrays import Array
from ..errors import DataError, OptionError
from .maps import Results, write_envi, write_png
from .readers import format_suffix
from .readers.cells import decoded, is_text
from .readers.envi import Cube
from .readers.table import STDIN, NoRows

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
_ENVI = (".hdr", ".img", ".dat", ".raw", ".bip", "")
# A spreadsheet runs a cell that starts like this. Signed numbers and dates are left alone.
_FORMULA = r"^(\s*[=@]|[\t\r]|\s*[-+].*[^-+\d\s.,:/eE])"
FLAG = "outside"


def output_files(path: Path, cube: Cube | None) -> list[Path]:
    """Return the files that writing to `path` makes, or refuse an ending that names no format."""
    suffix = format_suffix(path)
    compressible = path.suffix.lower() in (suffix, ".gz" if suffix in _SEPARATORS else suffix)
    if (
        path == STDIN
        or (compressible and suffix in (*_SEPARATORS, ".parquet", ".pq"))
        or path.is_char_device()
    ):
        return [path]
    if cube is None or suffix not in (*_ENVI, ".png"):
        formats = ".csv, .tsv (either with .gz) or .parquet" + ", or .hdr, .img or .png for a map" * bool(
            cube
        )
        raise OptionError(f"The output's name must end in {formats}, not {path.name!r}.")
    return (
        [path]
        if suffix == ".png"
        else [path.with_suffix(".img") if suffix == ".hdr" else path, path.with_suffix(".hdr")]
    )


def write_results(
    path: Path, names: list[str], carried: Sequence[str], results: Results, cube: Cube | None
) -> None:
    files = output_files(path, cube)
    if cube is not None and len(files) == 2:
        write_envi(files[0], files[1], names, results, cube)
    elif cube is not None and path.suffix.lower() == ".png":
        write_png(path, results, cube)
    elif cube is not None:
        _write_table(path, names, ["line", "sample"], _with_positions(results, cube))
    else:
        _write_table(path, names, carried, results)


def _with_positions(results: Results, cube: Cube) -> Iterator[tuple[Array, list[Any]]]:
    first = 0
    for values, _ in results:
        yield values, list(map(pa.array, np.divmod(np.arange(first, first + len(values)), cube.shape[1])))
        first += len(values)


def _write_table(path: Path, names: list[str], carried: Sequence[str], results: Results) -> None:
    headings = list(carried)
    for position, name in enumerate(carried):
        while name in names or (name != carried[position] and name in headings):
            name += "_input"
        headings[position] = name
    headings += names
    as_text = path.suffix.lower() not in (".parquet", ".pq")
    with ExitStack() as stack:
        file: IO[bytes] | gzip.GzipFile = (
            sys.stdout.buffer if path == STDIN else stack.enter_context(atomic_write(path))
        )
        if path.suffix.lower() == ".gz":
            file = stack.enter_context(gzip.GzipFile("", "wb", 1, file))
        writer = None
        for values, columns in results:
            computed = [pa.array(np.ascontiguousarray(column), from_pandas=True) for column in values.T]
            computed = [
                column.cast(pa.int8()) if name == FLAG else column for name, column in zip(names, computed)
            ]
            if as_text:
                batch = pa.record_batch(
                    [*map(_as_cells, columns), *computed], _as_cells(pa.array(headings)).to_pylist()
                )
            else:
                batch = pa.record_batch([*columns, *computed], headings)
            if writer is None:
                schema = batch.schema
                options = arrow_csv.WriteOptions(delimiter=_SEPARATORS.get(format_suffix(path), ","))
                writer = stack.enter_context(
                    arrow_csv.CSVWriter(file, schema, write_options=options)
                    if as_text
                    else pq.ParquetWriter(file, schema)
                )
            try:
                writer.write_batch(batch.cast(schema))
            except pa.ArrowInvalid as error:
                raise DataError(f"The files' carried columns differ in type: {error}") from error
        if writer is None:
            raise NoRows()


def _as_cells(column: Any) -> Any:
    """Return a column that CSV can hold, in which no text can be taken for a formula."""
    column = decoded(column)
    if (
        pa.types.is_nested(column.type)
        or "binary" in str(column.type)
        or isinstance(column.type, pa.BaseExtensionType)
    ):
        column = pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], pa.string())
    if not is_text(column):
        return column
    column = column.cast(pa.string())
    risky = pc.match_substring_regex(column, "(?s)" + _FORMULA)
    return (
        pc.if_else(risky, pc.binary_join_element_wise("'", column, ""), column)
        if pc.any(risky).as_py()
        else column
    )
