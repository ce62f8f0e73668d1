"""slicespan report"""

from pathlib import Path
from typing import Any

import click

import slicespan

from . import flags
from .printing import as_flag
from .progress import Progress


@click.command()
@click.argument("model", type=flags.PATH)
@click.argument("files", nargs=-1)
@click.option(
    "-o", "--output", type=flags.PATH, metavar="PAGE.html", help="[default: the model's name with .html]"
)
@click.option(
    "--target", metavar="COLUMN", help="The response in FILES, for a model that was saved from Python."
)
@flags.label
@flags.target_file
@flags.reading
def report(model: Path, files: tuple[str, ...], output: Path | None, **options: Any) -> None:
    """Write a one-page report of a saved model or stream.

    A model holds no rows. Give FILES to add the plots that show them.
    """
    page = output or model.with_suffix(".html")
    with Progress("Writing the report") as progress:
        slicespan.write_report(
            model,
            page,
            files or None,
            label=options["label"],
            spelling=as_flag,
            **flags.for_scan(options),
            progress=progress.rows,
        )
    click.echo(f"Wrote {page}", err=True)
