"""Write results batch by batch: tables beside the carried columns, or maps of a cube."""

import gzip
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from ..atomic import atomic_write
from ..core.arrays import Array
from ..errors import DataError, OptionError
from .readers import format_suffix
from .readers.cells import decoded, is_text
from .readers.table import STDIN, NoRows

if TYPE_CHECKING:
    from .readers.envi import Cube

Results = Iterable[tuple[Array, list[Any]]]
_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
_ENVI = (".hdr", ".img", ".dat", ".raw", ".bip", "")
# A spreadsheet runs a cell that starts like this. Signed numbers and dates are left alone.
_FORMULA = r"^(\s*[=@]|[\t\r]|\s*[-+].*[^-+\d\s.,:/eE])"
FLAG = "outside"
# Up to this many cells, Python is done before `pyarrow.compute` would have been imported.
_FEW_CELLS = 5000


class ResultColumns(NamedTuple):
    names: list[str]
    #: If there are any, the first column holds positions among them.
    classes: tuple[Any, ...] = ()


def output_files(path: Path, cube: "Cube | None") -> list[Path]:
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
    path: Path, names: ResultColumns, carried: Mapping[str, Any], results: Results, cube: "Cube | None"
) -> None:
    """`carried` gives the Arrow type of each carried column, where it is known beforehand."""
    if cube is None:
        _write_table(path, names, carried, results)
        return
    from .maps import write_envi, write_png

    if len(files := output_files(path, cube)) == 2:
        write_envi(files[0], files[1], names.names, names.classes, results, cube)
    elif path.suffix.lower() == ".png":
        write_png(path, names.classes, results, cube)
    else:
        _write_table(path, names, dict.fromkeys(["line", "sample"]), _with_positions(results, cube))


def _with_positions(results: Results, cube: "Cube") -> Iterator[tuple[Array, list[Any]]]:
    first = 0
    for values, _ in results:
        yield values, list(map(pa.array, np.divmod(np.arange(first, first + len(values)), cube.shape[1])))
        first += len(values)


def _write_table(path: Path, result: ResultColumns, carried: Mapping[str, Any], results: Results) -> None:
    headings, (names, classes) = list(carried), result
    for position, given in enumerate(carried):
        name = given
        while name in names or (name != given and name in headings):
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
            computed = [_result_column(name, column) for name, column in zip(names, values.T)]
            if classes:
                labels = [_as_cell(own) if as_text and isinstance(own, str) else own for own in classes]
                computed[0] = pa.array(labels).take(computed[0].cast(pa.int64()))
            columns = [
                pa.nulls(len(own), kind or (pa.string() if as_text else own.type))
                if own.null_count == len(own)
                else own
                for own, kind in zip(columns, carried.values())
            ]
            if as_text:
                batch = pa.record_batch(
                    [*map(_as_cells, columns), *computed], [_as_cell(name) for name in headings]
                )
            else:
                batch = pa.record_batch([*columns, *computed], headings)
            if writer is None:
                schema = batch.schema
                options = arrow_csv.WriteOptions(delimiter=_SEPARATORS.get(format_suffix(path), ","))
                writer = stack.enter_context(
                    arrow_csv.CSVWriter(file, schema, write_options=options)
                    if as_text
                    else import_module("pyarrow.parquet").ParquetWriter(file, schema)
                )
            try:
                writer.write_batch(batch if batch.schema == schema else batch.cast(schema))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                raise DataError(f"The files' carried columns differ in type: {error}") from error
        if writer is None:
            raise NoRows()


def _result_column(name: str, values: Array) -> Any:
    gaps = np.isnan(values)
    return pa.array(np.where(gaps, 0, values).astype(np.int8 if name == FLAG else float), mask=gaps)


def _as_cell(text: str) -> str:
    return "'" + text if re.search(_FORMULA, text, re.DOTALL | re.ASCII) else text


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
    if len(column) <= _FEW_CELLS:
        return pa.array([cell and _as_cell(cell) for cell in column.to_pylist()], pa.string())
    import pyarrow.compute as pc

    column = column.cast(pa.string())
    risky = pc.match_substring_regex(column, "(?s)" + _FORMULA)
    return (
        pc.if_else(risky, pc.binary_join_element_wise("'", column, ""), column)
        if pc.any(risky).as_py()
        else column
    )
