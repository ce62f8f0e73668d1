"""slicespan merge"""

from functools import reduce
from pathlib import Path

import click

from . import flags


@click.command()
@click.argument("models", nargs=-1, required=True, type=flags.PATH)
@click.option("-o", "--output", type=flags.PATH, metavar="MODEL", help="Save the merged model.")
@flags.as_json
def merge(models: tuple[Path, ...], output: Path | None, as_json: bool) -> None:
    """Combine SIR models that were fitted on separate shards.

    Fit each shard with --method sir. The merged model transforms; it has no link, which would need rows.
    """
    import slicespan

    from . import describing, outputs

    outputs.check_outputs([output], models)
    shards = [slicespan.load(path) for path in models]
    if len(set(map(outputs.content_digest, models))) < len(models):
        raise slicespan.OptionError("Two of the models are the same, and their rows would count twice.")
    known = [describing.about_of(shard) for shard in shards]
    if len({tuple(own["target"]) for own in known if own.get("target")}) > 1:
        raise slicespan.DataError("The models to be merged have different targets.")
    merged = slicespan.merge(shards)
    if all(known):
        merged.about_ = reduce(describing.added_up, known) | {
            "reason": None,
            "command": describing.command_line(),
        }
    describing.require_directions(merged)
    if output:
        slicespan.save(merged, output)
    describing.echo_model(merged, as_json)
