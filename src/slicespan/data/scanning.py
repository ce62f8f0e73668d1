"""From paths and options to a source of files."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from ..errors import DataError, OptionError, option
from ..model.design import Design
from .files import FileSource
from .readers import Found, expand, open_table
from .readers.envi import Cube
from .readers.table import STDIN, Spelling, Table
from .screening import MissingValues
from .selection import ExactNames, as_list, select

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str] | Found]
Names = str | Sequence[str] | None


def scan(
    path: Paths,
    *,
    target: Names = None,
    columns: Names = None,
    exclude: Names = None,
    missing: Any = None,
    weights: str | None = None,
    covariate: str | None = None,
    groups: str | None = None,
    target_file: str | os.PathLike[str] | None = None,
    decimal: str | None = None,
    progress: Callable[[int, int | None], None] | None = None,
    distributed: bool = False,
    device: str | None = None,
) -> "FileSource":
    """Present files as data that any estimator takes in place of X and y: `SIR().fit(scan(...))`.

    Rows with a missing value are left out of a fit, and counted in the result's `audit`. `transform`
    and `predict` match columns by name, and return NaN for such rows.

    Parameters
    ----------
    path : path, glob, folder, or a list of them
        CSV and other text tables (also .gz, .bz2, .xz, or "-" for standard input), Parquet, FITS,
        .npy, ENVI or Excel.
    target : str or list of str
        The response column or columns.
    columns, exclude : str or list of str, optional
        Names or patterns such as "nm*". By default every other numeric column is a predictor.
    missing : number, str or a list of them, optional
        Further marks of a missing value. "none" declares that −9999, −999 and −99 are real values.
    weights, covariate, groups : str, optional
        The columns that stand for `fit`'s `sample_weight`, `covariate` and `groups`.
    target_file : path, optional
        A second ENVI cube, of which `target` is a band.
    decimal : "." or ",", optional
        The decimal mark, where a text file leaves it in doubt.
    progress : callable, optional
        Called as each batch is read, with the rows so far in this pass and their total, if known.
    distributed : bool
        Whether Dask's current scheduler fits the model. Its workers must see the files at the same paths.
    device : str, optional
        A PyTorch or CuPy device, such as "cuda", on which to fit.

    Returns
    -------
    FileSource
        Its `audit` counts the rows once they have been read.

    Examples
    --------
    >>> _ = open("table.csv", "w").write("name,a,b,y\\nfirst,1,2,3\\nsecond,4,5,6\\n")
    >>> scan("table.csv", target="y").selection.predictors
    ['a', 'b']
    """
    if decimal not in (None, ".", ","):
        raise OptionError(f"{option('decimal')} must be '.' or ',', not {decimal!r}.")
    targets, wanted_columns = as_list(target), as_list(columns)
    wanted = [
        *targets,
        *(part for name in targets for part in name.split(",") if part != name),
    ] or wanted_columns
    files, marks = expand(path), MissingValues.of(missing)
    if distributed:
        # Workers have their own working folders.
        files = [
            Found(file if file == STDIN else file.absolute(), root and root.absolute())
            for file, root in files
        ]
    tables = [open_table(file, wanted, Spelling(decimal, marks.words), root) for file, root in files]
    if target_file is not None:
        _join_cubes(tables, Path(target_file), [part for name in targets for part in name.split(",")])
    extras = {
        role: name for role, name in {"w": weights, "level": covariate, "group": groups}.items() if name
    }
    tables = [table for table in tables if table.has_rows] or tables
    selection = select(tables[0], targets, wanted_columns, as_list(exclude), extras)
    if distributed and device:
        raise OptionError("A fit runs on a cluster or on a device, not on both.")
    return FileSource(tables, selection, marks, progress, distributed, device)


def _join_cubes(tables: list[Table], target_file: Path, targets: list[str]) -> None:
    other = open_table(expand(target_file)[0][0])
    if len(tables) > 1 or not isinstance(tables[0], Cube) or not isinstance(other, Cube):
        raise OptionError("A target file is a second ENVI cube, beside one cube of predictors.")
    tables[0].join(other, targets)


def scan_for(design: Design, path: Paths, *, missing: Any = None, **options: Any) -> FileSource:
    """Open files with a model's predictors, and with the marks of missing values that it was fitted with."""
    names, p = design.inputs.names, design.inputs.n_features
    marks = dict.fromkeys([*design.roles.missing, *MissingValues.of(missing).given])
    source = scan(path, columns=ExactNames(names or ()), missing=list(marks), **options)
    if source.schema.n_features != p:
        raise DataError(
            f"The model's {p} columns have no names, so the file must have exactly {p} numeric columns, in the "
            f"same order. It has {source.schema.n_features}."
        )
    return source
