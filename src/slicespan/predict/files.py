"""Apply a model to files and cubes, batch by batch."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .. import options
from ..atomic import check_outputs
from ..core.arrays import Array
from ..core.threads import one_blas_thread
from ..data.matching import unseen_notes
from ..data.output import FLAG, ResultColumns, output_files, write_results
from ..data.readers.table import Table
from ..data.scanning import Paths, scan_for
from ..errors import OptionError
from ..model.design import Design
from ..model.expressions import sources_of
from ..model.file import FilePath, opened
from ..model.model import Fitted, Model
from ..model.provenance import Provenance
from ..model.summary_of_prediction import response_names

_CUT = "the filter"


class Written(NamedTuple):
    """The account of the rows that a model was applied to, and what the user should know of the results."""

    rows: Provenance
    notes: list[str]


def transform_files(model: "Fitted | FilePath", files: Paths, output: FilePath, **reading: Any) -> Written:
    """Write each row's indices, as `slicespan transform` does. Memory stays bounded however large the files.

    Parameters
    ----------
    model : Model, a fitted estimator or pipeline, or the path of a saved one
    files : path, glob, folder, or a list of them
        Columns are matched by name. Those that are not predictors are carried to the output.
    output : path
        A .csv, .tsv or .parquet file, or "-" for standard output. For a cube also .hdr or .png.
    **reading
        `scan`'s `missing`, `decimal` and `progress`.

    Returns
    -------
    Written
        `rows` counts the rows that were read and those that have no result; `notes` says the same in words.
    """
    fitted, paths = opened(model)
    names = [f"index_{k + 1}" for k in range(len(fitted.require_reduction().components))]
    return _write(fitted, paths, files, Path(output), reading, ResultColumns(names), fitted.transform)


def predict_files(
    model: "Fitted | FilePath", files: Paths, output: FilePath, *, level: float = 0.9, **reading: Any
) -> Written:
    """Write each row's prediction, its interval or each class's probability, and its flag, as `slicespan predict` does.

    The arguments are those of `transform_files`, and `level`, the share of rows that the intervals cover.

    Returns
    -------
    Written
    """
    fitted, paths = opened(model)
    predictor, level, notes = fitted.require_predictor(), options.coverage(level), []
    calibrations, classes = [response.calibration for response in predictor.responses], predictor.classes
    has_bounds = all(calibrations) and not classes
    allowed = all(own and own.allows(level) for own in calibrations)
    if has_bounds and not allowed:
        notes.append(f"The model had too few rows for {100 * level:g}% intervals, which are left empty.")
    # Threads only append to it.
    flagged: list[int] = []

    cut = _cut_on_predictors(fitted.first_design)

    def columns(inputs: Array) -> Array:
        inputs, selected = (inputs[:, :-1], inputs[:, -1] != 0) if cut else (inputs, True)
        predicted = predictor.predict(X := fitted.encode(inputs))
        outside = (fitted.excess(inputs, predicted) > 0) | np.logical_not(selected)
        flagged.append(int(outside.sum()))
        if classes:
            return np.column_stack([predicted.argmax(axis=1), predicted, outside])
        bounds = (
            predictor.bounds(level, X, predicted)
            if allowed
            else np.full((*predicted.shape, 2 * has_bounds), np.nan)
        )
        each = np.concatenate([predicted[..., None], bounds], axis=2)
        return np.column_stack([each.reshape(len(X), each.shape[1] * each.shape[2]), outside])

    suffixes = [f"_{name}" for name in response_names(fitted)] if len(calibrations) > 1 else [""]
    names = [
        own + suffix for suffix in suffixes for own in ("prediction", "lower", "upper")[: 1 + 2 * has_bounds]
    ]
    result = ResultColumns([*names, *(f"p_{label}" for label in classes), FLAG], classes)
    written = _write(fitted, paths, files, Path(output), reading, result, columns, cut)
    if count := sum(flagged):
        notes.append(
            f"{count:,} of {written.rows.rows_used:,} rows lie outside what the model was trained on, so their "
            f"predictions are doubtful: see the column {FLAG!r}."
        )
    return written._replace(notes=notes + written.notes)


def _cut_on_predictors(design: Design) -> Design | None:
    """Return the design with its filter as a last input, if that looks only at what the predictors are made from.

    A row that fails such a cut is unlike the training rows. One that fails a cut on a label, such as a split, is not.
    """
    roles, inputs = design.roles, design.inputs
    if (
        roles.where is None
        or inputs.names is None
        or not set(roles.where.columns()) <= set(sources_of(inputs.names, roles.derived))
    ):
        return None
    wider = replace(inputs, n_features=inputs.n_features + 1, names=[*inputs.names, _CUT])
    return replace(design, inputs=wider, roles=replace(roles, derived=roles.derived | {_CUT: roles.where}))


def _write(
    model: Model,
    inputs: list[Path],
    files: Paths,
    output: Path,
    reading: dict[str, Any],
    names: ResultColumns,
    compute: Callable[[Array], Array],
    reader: Design | None = None,
) -> Written:
    source = scan_for(reader or model.first_design, files, **reading)
    table = source.tables[0]
    cube = table.image
    if cube and len(source.tables) > 1:
        raise OptionError("A map is made from one cube at a time.")
    check_outputs(output_files(output, cube), [*inputs, *source.paths()])
    design = model.first_design
    used = set(
        table.resolve([name for name in source.selection.predictors if name not in source.roles.derived])
    )
    carried = {
        name: _carried_type(source.tables, name) for name in table.kinds if name not in used and not cube
    }
    with one_blas_thread:
        write_results(
            output, names, carried, source.map_rows(lambda rows: compute(rows.X), list(carried)), cube
        )
    rows, notes = source.provenance(), unseen_notes(design, source.label_counts())
    if rows.filled_cells:
        notes.append(f"Gaps were filled: {rows.facts()['Filled']}.")
    if rows.totals_rows:
        notes.append(f"{rows.totals_rows} row(s) of totals are not in the output.")
    if rows.rows_left_out:
        worst = ", ".join(f"{name!r} in {count:,}" for name, count in list(rows.missing_cells.items())[:5])
        notes.append(f"{rows.rows_left_out:,} of {rows.rows_read:,} rows have no result: missing {worst}.")
    return Written(rows, notes)


def _carried_type(tables: list[Table], name: str) -> Any:
    types = (table.carried_type(own) for table in tables if (own := table.find(name)))
    return next((kind for kind in types if kind is not None), None)
