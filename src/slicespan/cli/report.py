"""slicespan report"""

from pathlib import Path
from typing import Any

import click

from . import flags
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
@flags.reading
def report(model: Path, files: tuple[str, ...], output: Path | None, **options: Any) -> None:
    """Write a one-page report of a saved model or stream.

    A model holds no rows. Give FILES to add the plots that show them.
    """
    with Progress() as progress:
        import slicespan

        from . import describing, opening, outputs
        from .reporting import write_report

        loaded, page = slicespan.load(model), output or model.with_suffix(".html")
        known = describing.about_of(loaded)
        options |= {"target": options["target"] or known.get("target"), "group": known.get("covariate")}
        if files and not options["target"]:
            raise slicespan.OptionError("This model does not name its target. Give --target.")
        source = opening.files_for(loaded, files, options, progress) if files else None
        outputs.check_outputs([page], [model, *(outputs.input_files(source) if source else [])])
        write_report(page, loaded, source)
    click.echo(f"Wrote {page}", err=True)
