"""What the summary says of a predictor."""

from typing import Any

import numpy as np

from ..core.arrays import Array
from ..errors import option
from ..tables import TextTable, figure, listing, plural
from .model import Model
from .predictor import Accuracy, HeldOut, Label, Response

_MOST_CLASSES_SHOWN = 12


def response_names(model: Model) -> list[str]:
    count, targets = model.design.inputs.n_responses, model.design.roles.targets
    return (
        list(targets) if len(targets) == count else ["y"] if count == 1 else [f"y{k}" for k in range(count)]
    )


def _judged(model: Model) -> list[tuple[str, Response, HeldOut]]:
    responses = zip(response_names(model), model.predictor.responses if model.predictor else ())
    return [(name, response, response.held_out) for name, response in responses if response.held_out]


def target_reading(model: Model) -> str:
    """Say whether y was taken as classes or, where a user may have meant those, as numbers."""
    if classes := model.predictor and model.predictor.classes:
        return f"as {len(classes)} classes: {listing(map(str, classes), 6)}"
    if model.provenance.whole_values and model.design.roles.targets:
        return (
            f"whose {model.provenance.whole_values} whole values were taken as numbers; "
            f"if they are classes, pass {option('categorical', model.design.roles.targets[0])}"
        )
    return ""


def accuracy_text(response: Response, accuracy: Accuracy) -> str:
    if response.classes:
        return f"log loss {accuracy.error:.3f}, {accuracy.score:.1%} right"
    return f"RMSE {figure(accuracy.error)}, R² {accuracy.score:.3f}"


def prediction_facts(model: Model) -> dict[str, str]:
    facts, judged = {}, _judged(model)
    for name, response, held_out in judged:
        used = [
            own for weight, own in sorted(zip(held_out.weights, held_out.candidates), reverse=True) if weight
        ]
        source = f"the {used[0]}" if "kernel" in used[0] or "line" in used[0] else used[0]
        source = source if len(used) == 1 else f"a blend of {len(used)}, led by {source}"
        facts["Prediction" + f" of {name}" * (len(judged) > 1)] = (
            f"held-out {accuracy_text(response, held_out.accuracy)}, from {source}"
        )
    return facts


def prediction_tables(model: Model) -> list[TextTable]:
    """Return what simplicity costs and, for classes, which are taken for which."""
    judged, tables = _judged(model), []
    if not judged or not judged[0][2].by_dimension:
        return []
    classes, several = judged[0][1].classes, len(judged) > 1
    headings = [
        f"{name} " * several + own
        for name, *_ in judged
        for own in (("log loss", "right") if classes else ("RMSE", "R²"))
    ]

    def cells(figures: list[Accuracy]) -> list[str]:
        return [
            cell
            for error, score in figures
            for cell in (figure(error), f"{score:.1%}" if classes else f"{score:.3f}")
        ]

    lines = [
        [plural(d, "direction"), *cells([own.by_dimension[d] for *_, own in judged])]
        for d in judged[0][2].by_dimension
    ]
    lines.append(["the predictor", *cells([own.accuracy for *_, own in judged])])
    tables.append(
        TextTable(
            "Held-out accuracy from the first directions alone, and of the predictor", ["", *headings], lines
        )
    )
    if (confusion := judged[0][2].confusion) is not None:
        tables.append(confusion_table(classes, confusion))
    return tables


def confusion_table(classes: tuple[Label, ...], counts: Array) -> TextTable:
    shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:_MOST_CLASSES_SHOWN]).tolist()
    title = f"The {counts.sum():,.0f} rows that were held out, by their class (down) and the predicted one"
    title += f"; the {len(shown)} commonest" * (len(shown) < len(classes))
    lines = [[str(classes[k]), *(f"{count:,.0f}" for count in counts[k, shown])] for k in shown]
    return TextTable(title, ["", *(str(classes[k]) for k in shown)], lines)


def suspect_notes(model: Model, left_out: bool) -> list[str]:
    notes = []
    for name, response, _ in _judged(model):
        if suspects := sorted(
            (own for own in response.suspects if own.left_out == left_out), key=lambda own: -own.size
        ):
            rows = ", ".join(f"row {own.row} ({own.size:.0f} usual errors)" for own in suspects[:5])
            rows += f" and {len(suspects) - 5} more" * (len(suspects) > 5)
            rows += ", counting in the predictors' file" * bool(model.design.roles.key)
            notes.append(
                f"{name} is far from anything that X suggests in {rows}. The predictor and its figures leave that out."
                if left_out
                else f"Suspect samples, whose {name} is far from its held-out prediction: {rows}. Check their values."
            )
    return notes


def prediction_figures(model: Model) -> dict[str, Any]:
    """With several responses, each figure is a list."""
    each = []
    for _, response, held_out in _judged(model):
        keys = ("log_loss", "accuracy") if response.classes else ("rmse", "r2")
        figures: dict[str, Any] = {f"held_out_{key}": value for key, value in zip(keys, held_out.accuracy)}
        figures["held_out_by_dimension"] = [
            {"d": d, **dict(zip(keys, own))} for d, own in held_out.by_dimension.items()
        ]
        figures["suspect_rows"] = [own.row for own in response.suspects]
        each.append(
            figures
            | ({"classes": response.classes, "confusion": held_out.confusion} if response.classes else {})
        )
    return (
        each[0] if len(each) == 1 else {key: [own[key] for own in each] for key in (each[0] if each else ())}
    )
