"""What commands print, with options named as flags."""

import ast
import json
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import slicespan

from ..tables import Summary, printable

# The library's options whose flags have other names. Those that have no flag keep their own.
_FLAGS = {
    "n_components": "components",
    "n_slices": "slices",
    "covariate": "group",
    "groups": "replicates",
    "n_resamples": "resamples",
}
_NO_FLAG = ("max_iter", "tol", "cv")


def as_flag(name: str, value: str | None) -> str:
    flag = name if name in _NO_FLAG else "--" + _FLAGS.get(name, name).replace("_", "-")
    if value in (None, "True"):
        return flag
    values = ast.literal_eval(str(value))
    return " ".join(
        f"{flag} {'none' if own is None else own}"
        for own in (values if isinstance(values, list) else [values])
    )


def command_line() -> str:
    """Return the command as it was typed. Its paths are made plain, so that the library can strip their folders."""
    given = click.get_current_context().params
    paths = [
        *given.get("files", ()),
        *given.get("test", ()),
        *(str(own) for own in given.values() if isinstance(own, Path)),
    ]
    plain = {path: f"./{path}" + "/" * Path(path).is_dir() for path in paths if path != "-"}
    words = (word.partition("=") if word.startswith("--") else ("", "", word) for word in sys.argv[1:])
    return shlex.join(["slicespan", *(flag + sign + plain.get(value, value) for flag, sign, value in words)])


def echo_note(note: str) -> None:
    click.echo(printable(f"Note: {note}"), err=True)


def echo_json(record: dict[str, Any]) -> None:
    """Print strict JSON, in which NaN and infinity are null."""
    text = json.dumps(record, default=lambda value: value.tolist())
    click.echo(json.dumps(json.loads(text, parse_constant=lambda _: None)))


def echo_summary(summary: Summary, record: dict[str, Any] | None = None) -> None:
    """Print the record if there is one, and else the summary. Notes go to standard error."""
    if record is None:
        click.echo(replace(summary, notes=[]))
    else:
        echo_json(record)
    for note in summary.notes:
        echo_note(note)


def echo_model(model: "slicespan.Model", as_json: bool) -> None:
    summary = slicespan.summarize(model, spelling=as_flag)
    echo_summary(summary, slicespan.as_dict(model, spelling=as_flag) if as_json else None)
