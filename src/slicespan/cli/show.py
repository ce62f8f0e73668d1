"""slicespan show"""

from pathlib import Path

import click

from . import flags


@click.command()
@click.argument("model", type=flags.PATH)
@flags.as_json
def show(model: Path, as_json: bool) -> None:
    """Describe a saved model or stream."""
    import slicespan

    from .describing import echo_json, echo_model, model_record

    loaded = slicespan.load(model)
    if not hasattr(loaded, "n_waiting_") or hasattr(loaded, "components_"):
        echo_model(loaded, as_json)
    elif as_json:
        echo_json(model_record(loaded))
    else:
        click.echo(f"This stream has no directions yet: {loaded.n_waiting_} rows wait for more.")
