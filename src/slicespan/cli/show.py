"""slicespan show"""

from pathlib import Path

import click

import slicespan

from . import flags
from .printing import echo_json, echo_model


@click.command()
@click.argument("model", type=flags.PATH)
@flags.as_json
def show(model: Path, as_json: bool) -> None:
    """Describe a saved model or stream."""
    loaded = slicespan.load_model(model)
    if loaded.stream is None or loaded.reduction is not None:
        echo_model(loaded, as_json)
    elif as_json:
        echo_json(slicespan.as_dict(loaded))
    else:
        click.echo(f"This stream has no directions yet: {loaded.stream.n_waiting} rows wait for more.")
