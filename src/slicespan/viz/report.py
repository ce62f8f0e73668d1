"""One self-contained page about a model or an evaluation."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from jinja2 import Environment
from matplotlib.figure import Figure

from .. import __version__
from ..atomic import atomic_write, check_outputs
from ..data.files import FileSource
from ..data.scanning import Paths, scan_for
from ..data.selection import as_list
from ..errors import OptionError, OptionSpelling, as_keyword, option
from ..model.file import FilePath, opened
from ..model.model import Fitted, Model
from ..model.provenance import without_folders
from ..model.summary import summarize
from ..model.summary_of_loadings import band_regions
from ..model.summary_of_prediction import accuracy_text, response_names
from ..stream import regimes
from ..stream.lines import reason
from ..tables import Summary, Tabular, TextTable, figure, plural
from . import fits, rows, streams
from .shown import Shown, shown_rows

if TYPE_CHECKING:
    from ..inference.scores import Evaluation

Drawing = tuple[str, Callable[..., Any]]
_LATEST_EVENTS = 50


def write_report(
    subject: "Fitted | Evaluation | FilePath",
    path: FilePath,
    data: "FileSource | Paths | None" = None,
    *,
    command: str | None = None,
    label: str | None = None,
    spelling: OptionSpelling = as_keyword,
    **reading: Any,
) -> None:
    """Write one self-contained HTML page about a model, a stream or an evaluation.

    Parameters
    ----------
    subject : Model, a fitted estimator or pipeline, the path of a saved one, or the result of `evaluate`
    path : path
    data : the result of `scan`, or files, optional
        A model holds no rows. Give these to add the plots that show them.
    command : str, optional
        The command to show, in place of the one that the model remembers.
    label : str, optional
        A column of `data` by which to name outliers. Without it they get their row numbers, and the page shows no
        value from a column that the model does not use.
    spelling : callable, optional
        How the page names options, as for `summarize`.
    **reading
        For files: `scan`'s `missing` and `decimal`, and `target` if the model does not name its own.

    Examples
    --------
    >>> import slicespan as ss
    >>> X, y, _ = ss.datasets.make_model(random_state=0)
    >>> ss.write_report(ss.SIR().fit(X, y), "report.html")
    """
    if isinstance(subject, Tabular):
        _evaluation_report(Path(path), cast("Evaluation", subject), command)
        return
    model, inputs = opened(subject)
    roles, summary = model.design.roles, summarize(model, spelling=spelling)
    targets = as_list(reading.pop("target", None)) or list(roles.targets)
    if data is not None and not isinstance(data, FileSource):
        if not targets:
            raise OptionError(f"This model does not name its target. Give {option('target')}.")
        data = scan_for(model.first_design, data, target=targets, **reading)
    check_outputs([Path(path)], [*inputs, *(data.paths() if data else [])])
    target = ", ".join(data.roles.targets if data else targets) or "y"
    shown = shown_rows(model, data.replaying(model.first_design), label) if data else None
    if model.stream and (events := _events(model.stream.history.table)).rows:
        summary.tables.append(events)
    drawings = _drawings(model, target, shown)
    _write(
        Path(path),
        f"What carries {target}",
        _finding(model, target),
        summary,
        drawings,
        command or model.provenance.command,
    )


def _evaluation_report(path: Path, evaluation: "Evaluation", command: str | None) -> None:
    drawings = (
        (
            f"{method}: held-out predictions of {own.name}, RMSE {own.figures(method)['rmse']:.4g}.",
            partial(rows.predicted, own.observed, values, target=own.name),
        )
        for own in evaluation.responses
        for method, values in own.predictions.items()
        if not own.classes
    )
    title = f"How well {', '.join(own.name for own in evaluation.responses)} can be predicted"
    _write(path, title, evaluation.verdict, evaluation.summary(), drawings, command)


def _leading_terms(model: Model) -> list[str]:
    if regions := band_regions(model):
        return [region.name for region in sorted(regions, key=lambda own: -own.shares[0])[:2]]
    reduction = model.require_reduction()
    sizes, margins = np.abs(reduction.standardised[0]), reduction.margins(0.95)
    # What a loading is at the least, so that large ones that cancel each other do not lead.
    sizes = sizes if margins is None else sizes - np.nan_to_num(margins[0]) * reduction.scale
    if len(cancelling := list(reduction.diagnostics().cancelling)) < len(sizes):
        sizes[cancelling] = -np.inf
    sizes, names = np.maximum.reduceat(sizes, model.design.starts), model.design.inputs.column_names()
    leading = np.argsort(-sizes)[: np.clip(np.sum(sizes > 0), 1, 3)]
    printed = np.maximum.reduceat(np.abs(reduction.standardised[0]), model.design.starts)
    return [names[k] for k in sorted(leading, key=lambda k: -printed[k])]


def _accuracy_sentences(model: Model) -> Iterator[str]:
    """Each figure is said of what earned it: the printed directions, or the predictor."""
    d, responses = model.require_reduction().dimension, model.predictor.responses if model.predictor else []
    for name, response in zip(response_names(model), responses):
        if held_out := response.held_out:
            scope, whole = f" for {name}" * (len(responses) > 1), accuracy_text(response, held_out.accuracy)
            if alone := held_out.by_dimension.get(d):
                own = ("that combination alone gives " if d == 1 else "those alone give ") + accuracy_text(
                    response, alone
                )
                yield f"On held-out rows{scope}, {own}; the full predictor gives {whole}."
            else:
                yield f"On held-out rows{scope}, the predictor, which is not bound to these directions, gives {whole}."


def _finding(model: Model, target: str) -> str:
    d, p = model.require_reduction().dimension, model.design.inputs.n_features
    if not d:
        opening = f"This method finds no combination of the {p:,} predictors that carries information about {target}."
        return " ".join([opening, *_accuracy_sentences(model)])
    count = "one combination" if d == 1 else f"{d} combinations"
    sentences = [
        f"In {model.provenance.rows_used or model.n_samples:,.0f} rows, "
        f"{model.method and model.method.title} finds {count} "
        f"of the {model.design.inputs.n_features:,} predictors that {'carries' if d == 1 else 'carry'} {target}.",
        f"{'It' if d == 1 else 'The first'} leans most on {', '.join(_leading_terms(model))}.",
        *_accuracy_sentences(model),
    ]
    if model.stream and model.stream.options.combine == "regimes":
        history = model.stream.history.table
        verdicts, aside = history["verdict"], history["regime"].count(regimes.SET_ASIDE)
        latest = f", from {history['source'][-1]}," * bool(history["source"][-1])
        changes = verdicts.count(regimes.DRIFT) + verdicts.count(regimes.RETURN)
        sentences.append(
            f"Over {len(verdicts):,} blocks the directions changed {plural(changes, 'time')}, "
            f"and {aside:,} block{' is' if aside == 1 else 's are'} set aside. "
            f"The latest block{latest} is judged “{verdicts[-1]}”."
        )
    return " ".join(sentences)


def _events(history: dict[str, list[Any]]) -> TextTable:
    records = [dict(zip(history, row)) for row in zip(*history.values())]
    odd = [
        own for own in records if own["verdict"] not in (regimes.CONSISTENT, regimes.COMBINED) or own["cause"]
    ]
    lines = [
        [
            str(own["block"]),
            own["source"],
            own["verdict"],
            f"{own['rmse']:.4g}".replace("nan", ""),
            reason(own),
        ]
        for own in odd[-_LATEST_EVENTS:]
    ]
    return TextTable(
        "The latest blocks that stood out", ["block", "from", "verdict", "RMSE", "reason"], lines
    )


def _drawings(model: Model, target: str, shown: Shown | None) -> Iterator[Drawing]:
    reduction = model.require_reduction()
    d, first = len(reduction.components), target.split(", ")[0]
    if model.stream:
        yield "Each block's verdict.", partial(streams.stream_timeline, model)
        if not np.isnan(model.stream.history.table["rmse"]).all():
            yield (
                "How well each block was predicted. Crosses are far worse than usual.",
                partial(streams.stream_errors, model),
            )
        yield (
            "How alike the blocks' own directions are. Squares are regimes.",
            partial(streams.stream_weights, model),
        )
    if shown is not None:
        for k in range(min(d, 3)):
            yield (
                f"{first} against index {k + 1}.",
                partial(rows.index, model, shown.X, shown.y, component=k, target=first),
            )
        if d > 1:
            yield (
                f"The first two indices, coloured by {first}.",
                partial(rows.plane, model, shown.X, shown.y, target=first),
            )
        if shown.weights is not None:
            yield (
                "Rows far from the model get little weight.",
                partial(rows.ranked_weights, shown.weights, shown.names, 5),
            )
    for k, (name, response) in enumerate(
        zip(response_names(model), model.predictor.responses if model.predictor else ())
    ):
        name = target if name == "y" else name
        if response.held_out is None or response.held_out.curve is None:
            continue
        if response.classes:
            yield "How often the held-out probabilities came true.", partial(rows.calibration, model)
        else:
            draw = partial(rows.held_out, model, response=k, target=name)
            yield f"{name} against its held-out prediction.", draw
            yield f"The held-out residuals of {name}.", partial(draw, residuals=True)
    yield from _on_given_rows(model, shown) if shown else ()
    yield "The strength of each direction. Those kept are blue.", partial(fits.eigenvalues, model)
    for k in range(min(d, 3)):
        yield f"What direction {k + 1} of {d} is made of.", partial(fits.loadings, model, component=k)
    if reduction.validation is not None and reduction.refinement is None:
        yield "The cross-validation behind the fit's choices.", partial(fits.validation, model)


def _on_given_rows(model: Model, shown: Shown) -> Iterator[Drawing]:
    """A saved model may be shown other rows than it was fitted to."""
    predictor = model.predictor
    if (
        predictor is None
        or predictor.classes
        or any(own.held_out and own.held_out.pairs is not None for own in predictor.responses)
    ):
        return
    observed = np.reshape(shown.rows.y, (len(shown.y), -1)).astype(float)
    for name, y, own in zip(
        response_names(model), observed.T, predictor.predict(model.encode(shown.rows.X.astype(float))).T
    ):
        error = figure(np.sqrt(np.mean((own - y) ** 2)))
        caption = f"Predictions of {name} for {len(y):,} rows of the file given: RMSE {error}."
        caption += " Rows of the fit flatter it."
        yield caption, partial(rows.predicted, y, own, target=name)


def _png(draw: Callable[..., Any]) -> str:
    canvas, buffer = Figure(figsize=(4.8, 3.7), layout="constrained"), io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        draw(ax=canvas.subplots())
        canvas.savefig(buffer, format="png", dpi=160)
    return base64.b64encode(buffer.getvalue()).decode()


def _write(
    path: Path, title: str, finding: str, summary: Summary, drawings: Iterator[Drawing], command: str | None
) -> None:
    template = Environment(autoescape=True).from_string(
        files(__package__).joinpath("report.html").read_text("utf-8")
    )
    figures = [(caption, _png(draw)) for caption, draw in drawings]
    page = template.render(
        title=title,
        finding=finding,
        figures=figures,
        command=command and without_folders(command),
        version=__version__,
        **vars(summary),
    )
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))
