"""slicespan fit"""

from pathlib import Path
from typing import Any

import click

from . import flags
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
    or - for standard input. The default method is Student SIR where the tails call for it and it
    predicts about as well as SIR, and a second-moment method where that sees what SIR misses.
    """
    with Progress() as progress:
        import slicespan

        from . import building, describing, opening, outputs

        source = opening.open_files(files, options, progress)
        outputs.check_outputs([output, page], outputs.input_files(source))
        with opening.cluster(options):
            step = building.preprocessor(options)
            data = building.preprocessed(source, step)
            estimator, reason = building.chosen_estimator(data, options, progress)
            if (output or page) and not no_link and source.schema.has_one_number:
                estimator = slicespan.SIRRegressor(estimator)
            data.settle()
            progress.stage("Fitting")
            estimator.fit(data)
            estimator.about_ = describing.about(source, options, reason)
        model = building.chained(step, estimator)
        if output:
            slicespan.save(model, output)
        if page:
            from .reporting import write_report

            progress.stage("Writing the report")
            write_report(page, model, source)
    describing.echo_model(model, as_json)
