"""One self-contained page about a model or an evaluation."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment
from matplotlib.figure import Figure

from .. import __version__
from ..atomic import atomic_write
from ..core import regimes
from ..core.arrays import Array
from ..data.source import Source
from ..estimators.inspection import (
    cancelling,
    column_names,
    final_step,
    half_widths,
    reducer_of,
    standardised_loadings,
)
from ..tables import Summary, TextTable
from . import fits, rows, streams

Drawing = tuple[str, Callable[..., Any]]
_LATEST_EVENTS = 50


class Shown(NamedTuple):
    """Rows for a report's plots, after any preprocessing, and all rows' Student weights with names for the least."""

    X: Source
    y: Array
    weights: Array | None = None
    names: dict[int, str] | None = None


def model_report(
    path: Path, model: Any, summary: Summary, target: str, command: str | None, shown: Shown | None
) -> None:
    reducer = reducer_of(model)
    tables = [*summary.tables, *([_events(reducer)] if hasattr(reducer, "history_") else [])]
    page = Summary(summary.facts, [table for table in tables if table.rows], summary.notes)
    _write(
        path,
        f"What carries {target}",
        _finding(model, target),
        page,
        _drawings(model, target, shown),
        command,
    )


def evaluation_report(path: Path, evaluation: Any, facts: dict[str, str], target: str, command: str) -> None:
    drawings = [
        (
            f"{name}: held-out predictions, RMSE {evaluation.rmse[name]:.4g}.",
            partial(rows.predicted, evaluation.observed, values, target=target),
        )
        for name, values in evaluation.predictions.items()
    ]
    _write(
        path,
        f"How well {target} is predicted",
        evaluation.verdict,
        Summary(facts, [evaluation.table()]),
        iter(drawings),
        command,
    )


def _finding(model: Any, target: str) -> str:
    reducer, last = reducer_of(model), final_step(model)
    d, p = reducer.dimension_, reducer.n_features_in_
    if not d:
        return f"This method finds no combination of the {p:,} predictors that carries information about {target}."
    sizes, margins = np.abs(standardised_loadings(reducer)[0]), half_widths(reducer, 0.95)
    # What a loading is at the least, so that large ones that cancel each other do not lead.
    sizes = sizes if margins is None else sizes - margins[0] * reducer.scale_
    if not (cancelled := cancelling(reducer)).all():
        sizes[cancelled] = -np.inf
    names, order = column_names(reducer), np.argsort(-sizes)[: np.clip(np.sum(sizes > 0), 1, 3)]
    count = "one combination" if d == 1 else f"{d} combinations"
    sentences = [
        f"What the {p:,} predictors say about {target} is summed up by {count} of them, "
        f"after reading {reducer.n_samples_:,.0f} rows.",
        f"{'It' if d == 1 else 'The first'} leans most on {', '.join(names[k] for k in order)}.",
    ]
    if hasattr(last, "r2_"):
        sentences.append(
            f"On held-out rows the model explains {max(last.r2_, 0):.1%} of the variance, "
            f"with an RMSE of {last.rmse_:.3g}."
        )
    if getattr(reducer, "combine", None) == "regimes":
        verdicts = reducer.history_["verdict"]
        changes = verdicts.count(regimes.DRIFT) + verdicts.count(regimes.RETURN)
        aside = np.sum(reducer.regime_labels_ < 0)
        sentences.append(
            f"Over {len(verdicts):,} blocks the directions changed {changes:,} time{'s' * (changes != 1)}, "
            f"and {aside:,} block{' is' if aside == 1 else 's are'} set aside. "
            f"The latest block's verdict is “{verdicts[-1]}”."
        )
    return " ".join(sentences)


def _events(stream: Any) -> TextTable:
    history = stream.history_
    odd = [k for k, word in enumerate(history["verdict"]) if word not in (regimes.CONSISTENT, "combined")][
        -_LATEST_EVENTS:
    ]
    lines = [
        [
            str(k + 1),
            history["verdict"][k],
            f"{history['proximity'][k]:.3f}".replace("nan", ""),
            ", ".join(history["moved"][k]),
        ]
        for k in odd
    ]
    return TextTable(
        "The latest blocks that stood out", ["block", "verdict", "proximity", "moved most"], lines
    )


def _drawings(model: Any, target: str, shown: Shown | None) -> Iterator[Drawing]:
    reducer, last = reducer_of(model), final_step(model)
    d = reducer.n_components_
    if hasattr(reducer, "history_"):
        yield "Each block's verdict.", partial(streams.stream_timeline, reducer)
        yield (
            "How alike the blocks' own directions are. Squares are regimes.",
            partial(streams.stream_weights, reducer),
        )
    if shown is not None:
        for k in range(min(d, 3)):
            yield (
                f"{target} against index {k + 1}.",
                partial(rows.index, last, shown.X, shown.y, component=k, target=target),
            )
        if d > 1:
            yield (
                f"The first two indices, coloured by {target}.",
                partial(rows.plane, last, shown.X, shown.y, target=target),
            )
        if hasattr(last, "link_"):
            yield (
                "Predicted against observed, on these rows.",
                partial(rows.predicted, shown.y, last.predict(shown.X), target=target),
            )
        if shown.weights is not None:
            yield (
                "Rows far from the model get little weight.",
                partial(rows.ranked_weights, shown.weights, shown.names, 5),
            )
    yield "The strength of each direction. Those kept are blue.", partial(fits.eigenvalues, reducer)
    for k in range(min(d, 3)):
        yield f"What direction {k + 1} is made of.", partial(fits.loadings, reducer, component=k)
    if getattr(reducer, "validation_", None) is not None:
        yield "The cross-validation behind the fit's choices.", partial(fits.validation, reducer)


def _png(draw: Callable[..., Any]) -> str:
    figure, buffer = Figure(figsize=(4.8, 3.7), layout="constrained"), io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        draw(ax=figure.subplots())
        figure.savefig(buffer, format="png", dpi=160)
    return base64.b64encode(buffer.getvalue()).decode()


def _write(
    path: Path, title: str, finding: str, summary: Summary, drawings: Iterator[Drawing], command: str | None
) -> None:
    template = Environment(autoescape=True).from_string(
        files(__package__).joinpath("report.html").read_text("utf-8")
    )
    figures = [(caption, _png(draw)) for caption, draw in drawings]
    page = template.render(
        title=title, finding=finding, figures=figures, command=command, version=__version__, **vars(summary)
    )
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))
