"""The result of `evaluate`."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.arrays import Array, or_one
from ..core.chunk import Chunk
from ..core.folds import clearly_lower
from ..errors import OptionSpelling, as_keyword
from ..estimators.reducers import ReducerEstimator, estimator_for
from ..model.design import Design
from ..model.model import Method
from ..model.predictor import Label
from ..model.provenance import Provenance
from ..model.summary import data_facts, data_figures
from ..model.summary_of_prediction import confusion_table
from ..predict.accuracy import confusion
from ..tables import Summary, Tabular, TextTable, figure

OURS = "slicespan"
#: Each figure's heading and format.
_SHOWN = {
    "rmse": ("RMSE", ""), "r2": ("R²", ".4f"), "bias": ("bias", ""), "slope": ("slope", ".3f"),
    "sep": ("SEP", ""), "rpd": ("RPD", ".2f"), "log_loss": ("log loss", ".4f"), "accuracy": ("right", ".1%"),
}  # fmt: skip


@dataclass
class Scored:
    """One response's held-out rows, and each method's predictions of them."""

    name: str
    #: Its y holds numbers, or positions among the classes.
    rows: Chunk
    predictions: dict[str, Array]
    classes: tuple[Label, ...] = ()

    @property
    def observed(self) -> Array:
        return np.array(self.classes)[self.rows.y] if self.classes else self.rows.y

    def losses(self, method: str) -> Array:
        predicted, y = self.predictions[method], self.rows.y
        return -np.log(predicted[np.arange(len(y)), y] + 1e-15) if self.classes else (predicted - y) ** 2

    def figures(self, method: str) -> dict[str, float]:
        """The bias is that of the predictions, the slope that of y on them, and RPD is y's spread over the SEP."""
        predicted, y, shares = self.predictions[method], self.rows.y, self.rows.w / self.rows.w.sum()
        loss = float(shares @ self.losses(method))
        if self.classes:
            return {"log_loss": loss, "accuracy": float(shares @ (predicted.argmax(axis=1) == y))}
        (variance, covariance), (_, own) = np.cov(y, predicted, aweights=shares, bias=True)
        bias = float(shares @ (predicted - y))
        scatter = max(loss - bias**2, 0)
        return {
            "rmse": loss**0.5,
            "r2": float(1 - loss / variance) if np.ptp(y) else np.nan,
            "bias": bias,
            "slope": float(covariance / own) if own > 1e-12 * variance else np.nan,
            "sep": float(np.sqrt(scatter / or_one(1 - shares @ shares))),
            "rpd": float(np.sqrt(variance / scatter)) if scatter else np.nan,
        }

    def verdict(self) -> str:
        key = "log_loss" if self.classes else "rmse"
        errors, word = {method: self.figures(method)[key] for method in self.predictions}, _SHOWN[key][0]
        rival = min((name for name in errors if name != OURS), key=errors.__getitem__)
        better, worse = sorted((OURS, rival), key=errors.__getitem__)
        gap = f"{1 - errors[better] / max(errors[worse], 1e-300):.1%} below {worse}'s"
        # One far-out row can make any gain look uncertain, so among independent rows a large gain counts by itself.
        is_large = errors[better] < (0.8 if self.rows.group is None else 0.5) * errors[worse]
        if is_large or clearly_lower(self.losses(better), self.losses(worse), self.rows, 2.0):
            return f"{better} {'predicts best' if better == OURS else 'wins here'}: its {word} is {gap}."
        return f"Too close to call: {better}'s {word} is {gap}, which is within two standard errors."


@dataclass(repr=False)
class Evaluation(Tabular):
    """Held-out values of y, each method's predictions of them, and their figures.

    `rmse`, `r2`, `bias`, `slope`, `sep` and `rpd`, or for classes `log_loss` and `accuracy`, are dicts by method.
    With several responses their values are lists.
    """

    responses: list[Scored]
    description: str
    #: The method of each fold.
    methods: list[Method]
    design: Design
    provenance: Provenance

    @property
    def reducers(self) -> list[ReducerEstimator]:
        """The unfitted reducer of each fold."""
        return list(map(estimator_for, self.methods))

    def _joined(self, columns: list[Array]) -> Array:
        return columns[0] if len(columns) == 1 else np.column_stack(columns)

    @property
    def observed(self) -> Array:
        return self._joined([own.observed for own in self.responses])

    @property
    def weights(self) -> Array:
        return self.responses[0].rows.w

    @property
    def predictions(self) -> dict[str, Array]:
        return {
            method: self._joined([own.predictions[method] for own in self.responses])
            for method in self.responses[0].predictions
        }

    def figures(self) -> dict[str, dict[str, Any]]:
        each = {
            method: [own.figures(method) for own in self.responses]
            for method in self.responses[0].predictions
        }
        return {
            key: {
                method: own[0][key] if len(own) == 1 else [one[key] for one in own]
                for method, own in each.items()
            }
            for key in each[OURS][0]
        }

    def __getattr__(self, name: str) -> dict[str, Any]:
        if name not in _SHOWN or name not in (figures := self.figures()):
            raise AttributeError(f"This evaluation has no {name!r}.")
        return figures[name]

    @property
    def verdict(self) -> str:
        return "\n".join(
            f"{own.name}: " * (len(self.responses) > 1) + own.verdict() for own in self.responses
        )

    def table(self) -> TextTable:
        several, keys = len(self.responses) > 1, list(self.responses[0].figures(OURS))
        rows = [
            [
                f"{own.name}, " * several + method,
                *(
                    (format(value, _SHOWN[key][1]) if _SHOWN[key][1] else figure(value)).replace("nan", "")
                    for key, value in own.figures(method).items()
                ),
            ]
            for own in self.responses
            for method in own.predictions
        ]
        return TextTable(self.description, ["method", *(_SHOWN[key][0] for key in keys)], rows)

    def summary(self, spelling: OptionSpelling = as_keyword) -> Summary:
        confusions = [
            confusion_table(
                own.classes,
                confusion(own.predictions[OURS], np.eye(len(own.classes))[own.rows.y], own.rows.w),
            )
            for own in self.responses
            if own.classes
        ]
        used = Counter(method.title for method in self.methods).most_common()
        titles = [
            title + f" in {count} of {len(self.methods)} folds" * (len(used) > 1) for title, count in used
        ]
        return Summary(
            {"Method": ", ".join(titles)} | data_facts(self.design, self.provenance, spelling),
            [self.table(), *confusions],
        )

    def as_dict(self) -> dict[str, Any]:
        method = Counter(method.name for method in self.methods).most_common()[0][0]
        figures = {**self.figures(), "verdict": self.verdict, "design": self.description}
        return {"method": method, **figures, **data_figures(self.design, self.provenance)}
