"""slicespan evaluate"""

import shlex
import sys
from pathlib import Path
from typing import Any

import click

import slicespan

from . import flags
from .printing import as_flag, command_line, echo_json
from .progress import Progress


@click.command()
@flags.files
@flags.table()
@click.option("--test", multiple=True, metavar="FILE", help="Score on this file, and do not cross-validate.")
@click.option("--folds", type=click.IntRange(2, 1000), default=5, show_default=True, help="How many folds.")
@flags.method()
@flags.prediction
@flags.page
@flags.as_json
def evaluate(
    files: tuple[str, ...],
    test: tuple[str, ...],
    folds: int,
    page: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Compare held-out error with PLS, ridge and boosting, on the same folds.

    The default method is chosen anew from each fold's training rows.
    """
    with Progress("Evaluating") as progress:
        reading, method = flags.for_scan(options), flags.asked_method(options)
        source = slicespan.scan(files, **reading, progress=progress.rows)
        held_out = (
            slicespan.scan(test, **flags.for_scan(options | {"exclude": (), "replicates": None}))
            if test
            else None
        )
        slicespan.check_outputs([page], [*source.paths(), *(held_out.paths() if held_out else [])])
        reducer = slicespan.make_reducer("sir" if method == "auto" else method, **flags.for_method(options))
        model = slicespan.SIRRegressor(reducer, preprocess=options["preprocess"] or "auto")
        result = slicespan.evaluate(
            model, source, cv=folds, test=held_out, choose=method == "auto", as_command=True
        )
        if page:
            slicespan.write_report(result, page, command=command_line())
    if as_json:
        echo_json(result.as_dict() | {"command": shlex.join(["slicespan", *sys.argv[1:]])})
    else:
        click.echo(f"{result.summary(as_flag)}\n\n{result.verdict}")
