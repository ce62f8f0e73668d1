"""slicespan transform and slicespan predict"""

from pathlib import Path
from typing import Any

import click

import slicespan

from . import flags
from .printing import echo_note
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
    with Progress("Writing") as progress:
        written = slicespan.transform_files(
            model, files, output, **flags.for_scan(options), progress=progress.rows
        )
    for note in written.notes:
        echo_note(note)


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
    model was trained on. For classes, p_CLASS stands for the bounds. With several targets, each name
    gains _TARGET. Other columns are carried as by transform.
    """
    with Progress("Writing") as progress:
        written = slicespan.predict_files(
            model, files, output, level=level, **flags.for_scan(options), progress=progress.rows
        )
    for note in written.notes:
        echo_note(note)
