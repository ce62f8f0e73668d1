"""slicespan merge"""

import glob
from pathlib import Path

import click

import slicespan

from . import flags
from .printing import command_line, echo_model


@click.command()
@click.argument("models", nargs=-1, required=True, type=flags.PATH)
@click.option("-o", "--output", type=flags.PATH, metavar="MODEL", help="Save the merged model.")
@flags.as_json
def merge(models: tuple[Path, ...], output: Path | None, as_json: bool) -> None:
    """Combine SIR models that were fitted on separate shards.

    Fit each shard with --method sir. The merged model transforms; it has no link, which would need rows.
    """
    models = tuple(
        Path(match)
        for given in models
        for match in (sorted(glob.glob(str(given))) if not given.exists() else []) or [str(given)]
    )
    slicespan.check_outputs([output], models)
    merged = slicespan.merge(models, command=command_line())
    merged.require_reduction()
    if output:
        slicespan.save(merged, output)
    echo_model(merged, as_json)
