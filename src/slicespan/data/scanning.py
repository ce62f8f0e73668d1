"""From paths and options to a source of files."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import DataError, OptionError, option
from ..model.design import Design, Roles
from ..model.expressions import parse, sources_of
from .files import FileSource
from .readers import Found, expand, open_table
from .readers.table import STDIN, Spelling, Table
from .screening import MissingValues
from .selection import Names, Selection, as_list, parse_derived, replayed, select

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str] | Found]
Progress = Callable[[int, int | None], None]


def scan(
    path: Paths,
    *,
    target: Names = None,
    columns: Names = None,
    exclude: Names = None,
    categorical: Names = None,
    add: Names | Mapping[str, str] = None,
    where: str | None = None,
    fill: bool = False,
    missing: Any = None,
    weights: str | None = None,
    covariate: str | None = None,
    groups: str | None = None,
    target_file: str | os.PathLike[str] | None = None,
    on: str | None = None,
    decimal: str | None = None,
    progress: Progress | None = None,
    distributed: bool = False,
    device: str | None = None,
) -> FileSource:
    """Present files as data that any estimator takes in place of X and y: `SIR().fit(scan(...))`.

    Rows with a missing value are left out of a fit, and counted in the result's `audit`. `transform`
    and `predict` match columns by name, and return NaN for such rows.

    Parameters
    ----------
    path : path, glob, folder, or a list of them
        CSV and other text tables (also .gz, .bz2, .xz, or "-" for standard input), Parquet, FITS,
        .npy, ENVI, Excel, IPAC, VOTable, ECSV or SExtractor.
    target : str or list of str
        The response column or columns.
    columns, exclude : str or list of str, optional
        Names, patterns such as "nm*", or ranges such as "nm1100:nm1800". By default every other numeric
        column is a predictor. A text column that is named here is a factor.
    categorical : str or list of str, optional
        Columns whose values are labels: factors, or a target's classes.
    add : str, list of str or dict, optional
        Derived columns, each as "NAME=EXPRESSION". One can be a predictor or the target.
    where : str, optional
        An expression that selects the rows to learn from.
    fill : bool
        Whether to keep rows with gaps in X, by each column's median and an indicator.
    missing : number, str or a list of them, optional
        Further marks of a missing value. "none" declares that values such as −999 are real.
    weights, covariate, groups : str, optional
        The columns that stand for `fit`'s `sample_weight`, `covariate` and `groups`.
    target_file : path, optional
        A second file that has the target: a table, or a cube of which `target` is a band.
    on : str, optional
        The column by which that table is joined. Rows that share its value are one group, unless `groups` is given.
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
    if distributed and device:
        raise OptionError("A fit runs on a cluster or on a device, not on both.")
    asked = Roles(
        tuple(as_list(target)),
        weights or None,
        covariate or None,
        groups or on or None,
        on or None,
        MissingValues.of(missing).given,
        parse_derived(add),
        None if where is None else parse(where),
        categorical=tuple(as_list(categorical)),
        fill=bool(fill),
    )
    tables = _opened(path, asked, as_list(columns), target_file, decimal, distributed)
    return FileSource(tables, select(tables[0], asked, columns, exclude), progress, distributed, device)


def scan_for(
    design: Design,
    path: Paths,
    *,
    target: Names = None,
    missing: Any = None,
    target_file: str | os.PathLike[str] | None = None,
    decimal: str | None = None,
    progress: Progress | None = None,
) -> FileSource:
    """Open files as a model's own were read: to apply it or, with a `target`, as further rows to learn from."""
    inputs, known = design.inputs, design.roles
    factors = [inputs.name(position) for position in design.factors]
    targets = tuple(as_list(target))
    roles = replace(
        known,
        targets=targets,
        key=known.key if target_file else None,
        missing=tuple(dict.fromkeys([*known.missing, *MissingValues.of(missing).given])),
        labelled=tuple(dict.fromkeys([*known.labelled, *factors, *targets * inputs.labels])),
    )
    tables = _opened(path, roles, inputs.names or [], target_file, decimal, False)
    names = inputs.names or select(tables[0], Roles(targets)).predictors
    if len(names) != inputs.n_features:
        raise DataError(
            f"The model's {inputs.n_features} columns have no names, so the file must have exactly that many numeric "
            f"columns, in the same order. It has {len(names)}."
        )
    if not targets:
        roles = Selection(names, roles).unlabelled(tables[0]).roles
    return FileSource(tables, replace(replayed(tables[0], names, roles), filters=bool(targets)), progress)


def _opened(
    path: Paths, roles: Roles, columns: Sequence[str], target_file: Any, decimal: str | None, absolute: bool
) -> list[Table]:
    if decimal not in (None, ".", ","):
        raise OptionError(f"{option('decimal')} must be '.' or ',', not {decimal!r}.")
    if roles.key and target_file is None:
        raise OptionError(f"{option('on')} needs {option('target_file')}.")
    spelling = Spelling(decimal, MissingValues(roles.missing).words)

    def opened(paths: Paths, wanted: Sequence[str]) -> list[Table]:
        read = [name for name in sources_of(wanted, roles.derived) if name not in roles.derived]
        # Workers have their own working folders.
        files = (file.absolute() if absolute and file.path != STDIN else file for file in expand(paths))
        return [open_table(file.path, read, spelling, file.root, file.live) for file in files]

    targets = [
        *roles.targets,
        *(part.strip() for name in roles.targets for part in name.split(",") if part != name),
    ]
    tables = opened(path, [roles.key] if roles.key else targets or columns)
    tables = [table for table in tables if table.has_rows] or tables
    if target_file is not None:
        from .joining import joined

        return joined(tables, opened(Path(target_file), targets), roles, targets)
    return tables
