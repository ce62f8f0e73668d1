"""slicespan stream"""

import sys
from pathlib import Path
from typing import Any

import click

import slicespan

from ..names import COMBINATIONS
from ..tables import printable
from . import flags
from .printing import as_flag, command_line, echo_json, echo_note
from .progress import Progress


@click.command()
@click.argument("state", type=flags.PATH)
@click.argument("files", nargs=-1)
@flags.table(target_required=False)
@click.option(
    "--block-size", type=click.IntRange(1), metavar="N", help="Cut each file into blocks of N complete rows."
)
@click.option("--block-by", metavar="COLUMN", help="Make a block of each value of this column.")
@click.option(
    "--label", metavar="COLUMN", help="Name blocks by this column's first and last value. [default: dates]"
)
@click.option("--combine", type=click.Choice(COMBINATIONS), help="[default: regimes]")
@click.option(
    "--half-life", type=click.FloatRange(0.1), metavar="BLOCKS", help="Forget old blocks, for slow drift."
)
@click.option(
    "--min-block-size",
    type=click.IntRange(4),
    metavar="N",
    help="Fewer rows wait for more. [default: 30 to 100]",
)
@click.option("--no-link", is_flag=True, help="Keep directions only, and predict nothing.")
@flags.method(automatic=False)
@flags.preprocess
@flags.page
@flags.as_json
def stream(state: Path, files: tuple[str, ...], page: Path | None, as_json: bool, **options: Any) -> None:
    """Take new blocks into a stream, and give each a verdict.

    Each of FILES is a block; without any, standard input is read. STATE is made on the first run, and
    keeps that run's target, columns and method. Rows that it has already taken in are skipped, so a
    killed run can simply be started again. Runs on one state wait for each other.
    """
    if not files and sys.stdin.isatty():
        raise click.UsageError("Give the files to take in, or pipe rows to standard input.")
    names = (
        "method",
        "block_size",
        "block_by",
        "label",
        "combine",
        "half_life",
        "min_block_size",
        "preprocess",
    )
    with Progress("Reading", live=False) as progress:
        model, blocks = slicespan.update_stream(
            state,
            files or "-",
            outputs=[page] if page else [],
            on_block=lambda _, line: None if as_json else click.echo(printable(line)),
            on_note=echo_note,
            command=command_line(),
            progress=progress.rows,
            **{name: options[name] for name in names if options[name]},
            **({"link": None} if options["no_link"] else {}),
            **flags.for_scan(options),
            **flags.for_method(options),
        )
        if page and model.reduction is None:
            echo_note(f"{page}: not written, since the stream has no directions yet.")
        elif page:
            slicespan.write_report(model, page, spelling=as_flag)
    record = slicespan.as_dict(model, spelling=as_flag)
    for note in record.get("notes", []):
        echo_note(note)
    if as_json:
        echo_json(record | {"blocks": blocks})
