"""slicespan dimension"""

from typing import Any

import click

import slicespan

from . import flags
from .printing import as_flag, echo_summary
from .progress import Progress


@click.command()
@flags.files
@flags.table()
@flags.method(automatic=False, components=False)
@flags.replicates
@click.option(
    "--max-dimension",
    type=click.IntRange(1, 50),
    default=5,
    show_default=True,
    help="The largest d considered.",
)
@click.option(
    "--resamples",
    type=click.IntRange(20, 100_000),
    default=100,
    show_default=True,
    help="For permutation, ladle and bootstrap.",
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Of the resampling.")
@flags.as_json
def dimension(
    files: tuple[str, ...], max_dimension: int, resamples: int, seed: int, as_json: bool, **options: Any
) -> None:
    """Show how many directions each criterion finds."""
    with Progress("Comparing the criteria") as progress:
        result = slicespan.compare_criteria(
            slicespan.make_reducer(flags.asked_method(options, "sir"), **flags.for_method(options)),
            slicespan.scan(files, **flags.for_scan(options), progress=progress.rows),
            max_dimension=max_dimension,
            n_resamples=resamples,
            random_state=seed,
        )
    record = slicespan.as_dict(result.model, spelling=as_flag)
    record |= {"default": record["dimension"], "chosen": result.chosen, "evidence": result.evidence}
    echo_summary(result.summary(as_flag), record if as_json else None)
