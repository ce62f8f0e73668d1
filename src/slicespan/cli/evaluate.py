"""slicespan evaluate"""

from collections import Counter
from pathlib import Path
from typing import Any

import click

from ..choices import method_of
from ..tables import Summary
from . import flags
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
    """Compare held-out error with PLS and ridge, on the same folds.

    The default method is chosen anew from each fold's training rows.
    """
    with Progress() as progress:
        import slicespan

        from ..data.selection import ExactNames
        from . import building, describing, opening, outputs

        source = opening.open_files(files, options, progress)
        same = {
            "columns": ExactNames(source.selection.predictors),
            "exclude": (),
            "replicates": None,
        }
        held_out = opening.open_files(test, options | same, progress) if test else None
        outputs.check_outputs(
            [page], [path for own in (source, held_out) if own for path in outputs.input_files(own)]
        )
        method = building.asked_method(options)
        regressor = slicespan.SIRRegressor(building.named_estimator(method, options))
        model = building.chained(building.preprocessor(options), regressor)
        progress.stage("Evaluating")
        result = slicespan.evaluate(model, source, cv=folds, test=held_out, choose=method == "auto")
        known = describing.about(source, options)
        used = Counter(map(method_of, result.reducers)).most_common()
        titles = [own.title + f" in {count} of {folds} folds" * (len(used) > 1) for own, count in used]
        facts = {"Method": ", ".join(titles)} | describing.data_facts(known)
        if page:
            from ..viz.report import evaluation_report

            evaluation_report(page, result, facts, known["target"][0], known["command"])
    if as_json:
        describing.echo_json(
            {
                "method": used[0][0].word,
                "rmse": result.rmse,
                "r2": result.r2,
                "verdict": result.verdict,
                "design": result.description,
                **known,
            }
        )
    else:
        click.echo(f"{Summary(facts, [result.table()])}\n\n{result.verdict}")
