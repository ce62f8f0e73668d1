"""slicespan transform and slicespan predict"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from ..tables import printable
from . import flags
from .progress import Progress

_model = click.argument("model", type=flags.PATH)
_output = click.option(
    "-o", "--output", type=flags.PATH, default="-", metavar="OUT",
    help="A .csv, .tsv or .parquet file; for a cube also .hdr or .png. [default: CSV on standard output]",
)  # fmt: skip


@click.command()
@_model
@flags.files
@_output
@flags.reading
def transform(model: Path, files: tuple[str, ...], output: Path, **options: Any) -> None:
    """Write each row's indices.

    Columns are matched by name. Those that are not predictors are carried to the output, and a row
    with a missing predictor keeps its place, with empty results.
    """

    def indices(last: Any) -> tuple[list[str], Any]:
        from ..estimators.projection import project

        names = [f"index_{k + 1}" for k in range(last.n_components_)]
        return names, partial(project, last.mean_, last.components_)

    _apply(model, files, output, options, indices)


@click.command()
@_model
@flags.files
@_output
@click.option(
    "--level",
    type=click.FloatRange(0.01, 0.9999),
    default=0.9,
    show_default=True,
    help="The share of rows that the intervals cover.",
)
@flags.reading
def predict(model: Path, files: tuple[str, ...], output: Path, level: float, **options: Any) -> None:
    """Write each row's prediction, interval and flag.

    The columns are prediction, lower, upper, and outside, which is 1 where a row lies outside what the
    model was trained on. A stream's state gives the prediction alone. Other columns are carried as by transform.
    """

    def predictions(last: Any) -> tuple[list[str], Any]:
        from ..core.chunk import Chunk
        from ..errors import DataError

        if hasattr(last, "link_"):
            if not last._calibration.allows(level):
                click.echo(
                    f"Note: the model had too few rows for {100 * level:g}% intervals, which are left empty.",
                    err=True,
                )
            return ["prediction", "lower", "upper", "outside"], last._table_of_predictions(level)
        if not hasattr(last, "history_"):
            raise DataError(
                f"{model} has no link, so it cannot predict. Fit one numeric target, without --no-link or --group."
            )
        predictor = last._predictor()

        def watched(X: Any) -> Any:
            far.update(last._out_of_range(Chunk(X)) if len(X) else [])
            return predictor(X)[:, None]

        return ["prediction"], watched

    far: set[str] = set()
    _apply(model, files, output, options, predictions)
    if far:
        note = f"Note: far outside the stream's range, so the predictions are doubtful: {', '.join(sorted(far))}."
        click.echo(printable(note), err=True)


def _apply(
    path: Path,
    files: tuple[str, ...],
    output: Path,
    options: dict[str, Any],
    results_of: Callable[[Any], tuple[list[str], Any]],
) -> None:
    with Progress() as progress:
        import slicespan

        from ..data.formats.envi import Cube
        from ..data.output import output_files, write_results
        from ..errors import OptionError
        from ..estimators.inspection import final_step, preprocessed_rows
        from . import describing, opening, outputs

        model = slicespan.load(path)
        describing.require_directions(model)
        source = opening.files_for(model, files, options, progress)
        table = source.tables[0]
        cube = table if isinstance(table, Cube) else None
        if cube and len(source.tables) > 1:
            raise OptionError("A map is made from one cube at a time.")
        outputs.check_outputs(output_files(output, cube), [path, *outputs.input_files(source)])
        names, compute = results_of(final_step(model))
        used = set(table.resolve(source.selection.predictors))
        carried = [] if cube else [name for name in table.kinds if name not in used]

        progress.stage("Writing")
        results = source.map_rows(lambda X: compute(preprocessed_rows(model, X)), carried)
        write_results(output, names, carried, results, cube)
    audit = source.running_audit
    if audit and audit.totals_rows:
        click.echo(f"Note: {audit.totals_rows} row(s) of totals at the foot are not in the output.", err=True)
    if audit and audit.rows_left_out:
        worst = ", ".join(f"{name!r} in {count:,}" for name, count in audit.missing.most_common(5))
        click.echo(
            f"Note: {audit.rows_left_out:,} of {audit.rows_read:,} rows have no result: missing {worst}.",
            err=True,
        )
