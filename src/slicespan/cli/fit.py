"""slicespan fit"""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

import slicespan

from . import flags
from .printing import as_flag, command_line, echo_model
from .progress import Progress


@click.command()
@flags.files
@flags.table()
@flags.method()
@click.option("--group", metavar="COLUMN", help="A categorical covariate: find directions within its levels.")
@flags.prediction
@click.option(
    "--no-link", is_flag=True, help="Find directions only. The model then transforms, but does not predict."
)
@click.option("-o", "--output", type=flags.PATH, metavar="MODEL", help="Save the model, with its link.")
@flags.page
@flags.label
@flags.as_json
@flags.machines
def fit(
    files: tuple[str, ...],
    output: Path | None,
    page: Path | None,
    no_link: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Find the directions that carry the target.

    FILES are CSV or TSV (also compressed), Parquet, FITS, .npy, ENVI or Excel files, globs or folders,
    or - for standard input. The default method is refined SIR where that gives better directions,
    and otherwise SIR or, under heavy tails, Student SIR.
    """
    cluster = {name: options[name] for name in ("scheduler", "workers") if options[name]}
    with Progress("Fitting") as progress:
        source = slicespan.scan(
            files, **flags.for_scan(options), progress=progress.rows, distributed=bool(cluster)
        )
        slicespan.check_outputs([output, page], source.paths())
        with slicespan.connect(**cluster) if cluster else nullcontext():
            model = slicespan.fit_model(
                source,
                flags.asked_method(options),
                link=bool(output or page) and not no_link,
                preprocess=options["preprocess"] or "auto",
                command=command_line(),
                **flags.for_method(options),
            )
        if output:
            slicespan.save(model, output)
        if page:
            progress.stage("Writing the report")
            slicespan.write_report(model, page, source, label=options["label"], spelling=as_flag)
    echo_model(model, as_json)
