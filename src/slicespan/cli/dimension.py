"""slicespan dimension"""

import math
from collections.abc import Callable
from typing import Any

import click

from ..tables import Summary, TextTable, p_text
from . import flags
from .progress import Progress

# Resampling uses a sample of at most this many rows and cells.
_RESAMPLED_ROWS, _RESAMPLED_CELLS = 20_000, 2**19
# For each criterion: the column of its evidence that is shown, that column's heading, and how a value is written.
_SHOWN: dict[str, tuple[str, str, Callable[[float], str]]] = {
    "lr": ("p_value", "p-value", p_text),
    "li": ("p_value", "p-value", p_text),
    "bic": ("bic", "above least", "{:,.1f}".format),
    "permutation": ("p_value", "p-value", p_text),
    "ladle": ("ladle", "value", "{:.3f}".format),
    "cv": ("relative_error", "relative error", "{:.3f}".format),
    "bootstrap": ("mean proximity", "mean proximity", "{:.3f}".format),
}


@click.command()
@flags.files
@flags.table()
@flags.method(automatic=False, components=False)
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
    with Progress() as progress:
        import slicespan

        from ..analysis.dimension import CRITERIA
        from ..data.memory import MemorySource
        from . import building, describing, opening

        source = opening.open_files(files, options, progress)
        estimator = building.named_estimator(options["method"] or "sir", options)
        default = estimator.fit(source).dimension_
        rows = source.settle().sample(source.schema.rows_within(_RESAMPLED_CELLS, 2000, _RESAMPLED_ROWS))
        sample = MemorySource([rows], source.schema)
        shared: dict[str, Any] = {
            "max_dimension": max_dimension,
            "n_resamples": resamples,
            "random_state": seed,
        }
        evidence: dict[str, Any] = {}
        chosen, notes = {}, []
        for name, title in [*CRITERIA.items(), ("bootstrap", "Bootstrap criterion")]:
            progress.stage(title)
            try:
                if name == "bootstrap":
                    grid = slicespan.bootstrap_grid(estimator, sample, **shared)
                    row = grid.criterion[list(grid.slice_counts).index(grid.n_slices)]
                    chosen[name] = grid.dimension
                    evidence[name] = {"mean proximity": [float("nan"), *row], "slices": grid.n_slices}
                else:
                    data = sample if name in ("permutation", "ladle") else source
                    result = slicespan.select_dimension(estimator, data, criterion=name, **shared)
                    chosen[name], evidence[name] = result.dimension, result.evidence
            except slicespan.DataError as error:
                notes.append(str(error))
        known = describing.about(source, options)
    if as_json:
        describing.echo_json(
            {
                "default": default,
                "chosen": chosen,
                "evidence": evidence,
                **describing.model_record(estimator),
                **known,
            }
        )
        return
    facts = describing.data_facts(known) | {"Default": f"d = {default}, which is what fit takes"}
    if rows.n_rows < known["rows_read"] - known["rows_left_out"]:
        facts["Resampling"] = f"on a sample of {rows.n_rows:,} rows"
    click.echo(Summary(facts, [_side_by_side(evidence, chosen)]))
    click.echo(Summary({}, [], notes), err=True, nl=bool(notes))


def _side_by_side(evidence: dict[str, Any], chosen: dict[str, int]) -> TextTable:
    columns = []
    for name, own in evidence.items():
        key, heading, text = _SHOWN[name]
        values = own[key] - min(own[key]) if name == "bic" else own[key]
        columns.append([heading, *("" if math.isnan(value) else text(value) for value in values)])
    depth = max(map(len, columns))
    labels = ["", *(f"d = {d}" for d in range(depth - 1))]
    rows = [
        [label, *(column[k] if k < len(column) else "" for column in columns)]
        for k, label in enumerate(labels)
    ]
    return TextTable(
        "Evidence for each dimension", ["", *evidence], [*rows, ["chosen", *map(str, chosen.values())]]
    )
