"""slicespan stream"""

from pathlib import Path
from typing import Any

import click

from ..choices import COMBINATIONS
from . import flags


@click.command()
@click.argument("state", type=flags.PATH)
@click.argument("files", nargs=-1)
@flags.table(target_required=False)
@click.option(
    "--block-size", type=click.IntRange(1), metavar="N", help="Cut each file into blocks of N complete rows."
)
@click.option("--block-by", metavar="COLUMN", help="Make a block of each value of this column.")
@click.option("--combine", type=click.Choice(COMBINATIONS), help="[default: regimes]")
@click.option(
    "--half-life", type=click.FloatRange(0.1), metavar="BLOCKS", help="Forget old blocks, for slow drift."
)
@flags.method(automatic=False)
@flags.page
@flags.as_json
def stream(state: Path, files: tuple[str, ...], page: Path | None, as_json: bool, **options: Any) -> None:
    """Take new blocks into a stream, and give each a verdict.

    Each of FILES is a block; without any, standard input is read. STATE is made on the first run, and
    keeps that run's target, columns and method. Rows that it has already taken in are skipped, so a
    killed run can simply be started again. Runs on one state wait for each other.
    """
    from .streaming import run

    if options["block_size"] and options["block_by"]:
        raise click.UsageError("Give --block-size or --block-by, not both.")
    run(state, files or ("-",), page, as_json, options)
