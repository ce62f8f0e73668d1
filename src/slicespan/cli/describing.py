"""From a model to what a command prints."""

import json
import shlex
import sys
from collections import Counter
from dataclasses import replace
from typing import Any

import click

from ..choices import method_of
from ..data.files import FileSource
from ..data.formats.table import listing
from ..errors import DataError
from ..estimators.inspection import column_names, final_step, reducer_of, standardised_loadings, steps_of
from ..tables import Summary


def command_line() -> str:
    return shlex.join(["slicespan", *sys.argv[1:]])


def about(source: FileSource, options: dict[str, Any], reason: str | None = None) -> dict[str, Any]:
    """Return what a model remembers of the files that it was fitted on."""
    audit = source.audit
    assert audit is not None
    return {
        "target": source.selection.targets,
        "rows_read": audit.rows_read,
        "rows_left_out": audit.rows_left_out,
        "missing_cells": dict(audit.missing.most_common()),
        "totals_rows": audit.totals_rows,
        "unused_columns": source.selection.unused,
        "missing": list(options.get("missing", ())),
        "covariate": source.selection.extras.get("level"),
        "reason": reason,
        "command": command_line(),
    }


def about_of(model: Any) -> dict[str, Any]:
    return getattr(final_step(model), "about_", {})


def added_up(known: dict[str, Any], more: dict[str, Any]) -> dict[str, Any]:
    """Return `more`, with its counts of rows added to those of `known`."""
    counts = {
        name: known.get(name, 0) + more.get(name, 0) for name in ("rows_read", "rows_left_out", "totals_rows")
    }
    cells = Counter(known.get("missing_cells", {})) + Counter(more.get("missing_cells", {}))
    return known | more | counts | {"missing_cells": dict(cells.most_common())}


def data_facts(known: dict[str, Any]) -> dict[str, str]:
    facts = {"Target": ", ".join(known["target"])} if known.get("target") else {}
    if known.get("rows_read"):
        used, left_out = known["rows_read"] - known["rows_left_out"], known["rows_left_out"]
        facts["Rows"] = f"{used:,} used, {left_out:,} left out" + " for missing values" * bool(left_out)
        facts["Rows"] += "; a totals row at the foot is not counted" * bool(known["totals_rows"])
    if cells := known.get("missing_cells"):
        shown = [f"{name} {count:,}" for name, count in list(cells.items())[:12]]
        facts["Missing"] = ", ".join(shown) + f" and {len(cells) - 12} more columns" * (len(cells) > 12)
    if unused := known.get("unused_columns"):
        by_kind = {
            kind: [name for name in unused if unused[name] == kind] for kind in dict.fromkeys(unused.values())
        }
        facts["Not used"] = "; ".join(f"{listing(names)} ({kind})" for kind, names in by_kind.items())
    return facts | ({"Within": f"each level of {known['covariate']}"} if known.get("covariate") else {})


def require_directions(model: Any) -> None:
    last = final_step(model)
    if not hasattr(last, "components_"):
        cause = (
            f"{last.n_waiting_} rows wait for more."
            if hasattr(last, "n_waiting_")
            else getattr(last, "_why_unfitted", "")
        )
        raise DataError(f"This model has no directions yet. {cause}")


def fitted_summary(model: Any) -> Summary:
    require_directions(model)
    *steps, last = steps_of(model)
    summary, known = last.summary(), about_of(model)
    facts = {"Method": ""} | data_facts(known)
    facts |= {name: value for name, value in summary.facts.items() if not facts.get(name)}
    facts["Method"] += f", since {known['reason']}" if known.get("reason") else ""
    if steps:
        facts["Preprocessing"] = ", ".join(name for step in steps for name, _ in step._steps)
    if known.get("rows_left_out", 0) > known.get("rows_read", 0) / 2:
        summary.notes.append(
            "Most rows were left out. Excluding the columns with the most missing values would keep more."
        )
    return replace(summary, facts=facts)


def model_record(model: Any) -> dict[str, Any]:
    reducer, last = reducer_of(model), final_step(model)
    record: dict[str, Any] = {
        "method": method_of(reducer).word,
        "columns": column_names(reducer),
        "components": [],
        "eigenvalues": [],
    }
    for name in (
        "components", "eigenvalues", "n_samples", "n_components", "dimension", "mean", "standard_errors", "n_slices",
        "regularization", "penalty", "alpha", "converged", "n_iter", "loglik", "bic", "constant_columns",
        "n_blocks", "n_waiting", "regime_labels",
    ):  # fmt: skip
        if (value := getattr(reducer, name + "_", None)) is not None:
            record[name] = value
    if hasattr(reducer, "components_"):
        record |= {
            "standardised_components": standardised_loadings(reducer),
            "notes": fitted_summary(model).notes,
        }
    if hasattr(last, "rmse_"):
        record |= {"held_out_rmse": last.rmse_, "held_out_r2": last.r2_}
    return record | {name: value for name, value in about_of(model).items() if name != "taken"}


def echo_json(record: dict[str, Any]) -> None:
    """Print strict JSON, in which NaN and infinity are null."""
    text = json.dumps(record, default=lambda value: value.tolist())
    click.echo(json.dumps(json.loads(text, parse_constant=lambda _: None)))


def echo_model(model: Any, as_json: bool) -> None:
    summary = fitted_summary(model)
    if as_json:
        echo_json(model_record(model))
    else:
        click.echo(replace(summary, notes=[]))
    for note in summary.notes:
        click.echo(Summary({}, [], [note]), err=True)
