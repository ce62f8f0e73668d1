"""Every criterion of dimension, side by side."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..data.inputs import training_source
from ..data.memory import sample_source
from ..errors import DataError, OptionSpelling, as_keyword
from ..fitting import fit_with
from ..model.model import Model
from ..model.summary import data_facts, observation_facts
from ..reduce.grouping import with_observations
from ..reduce.reducer import reducer_of
from ..tables import Summary, Tabular, TextTable, p_text
from .common import AnyReducer
from .dimension import CRITERIA, select_dimension
from .grid import bootstrap_grid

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


@dataclass(repr=False)
class DimensionCriteria(Tabular):
    """The default fit, and by criterion the dimension that it chose and its evidence."""

    model: Model
    chosen: dict[str, int]
    evidence: dict[str, Any]
    #: The rows that were resampled, and why any criterion does not apply.
    n_resampled: int
    notes: list[str]

    def table(self) -> TextTable:
        return _side_by_side(self.evidence, self.chosen)

    def summary(self, spelling: OptionSpelling = as_keyword) -> Summary:
        provenance, default = self.model.provenance, self.model.require_reduction().dimension
        facts = data_facts(self.model.design, provenance, spelling) | {
            "Default": f"d = {default}, which is what this method takes"
        }
        facts |= observation_facts(self.model, spelling)
        if self.n_resampled < provenance.rows_used:
            facts["Resampling"] = f"on a sample of {self.n_resampled:,} rows"
        return Summary(facts, [self.table()], self.notes)


def compare_criteria(
    estimator: AnyReducer,
    X: Any,
    y: Any = None,
    *,
    max_dimension: int = 5,
    n_resamples: int = 100,
    groups: Any = None,
    random_state: Any = 0,
) -> DimensionCriteria:
    """Run every criterion of `select_dimension`, and `bootstrap_grid`, as `slicespan dimension` does.

    Those that resample use a sample of at most 20,000 rows.

    Returns
    -------
    DimensionCriteria

    Examples
    --------
    >>> import slicespan as ss
    >>> X, y, _ = ss.datasets.make_model("III", 1000, 6, random_state=2)
    >>> ss.compare_criteria(ss.SIR(), X, y, max_dimension=3, n_resamples=30).chosen["ladle"]
    2
    """
    reducer = reducer_of(estimator)
    data = training_source(reducer.title, X, y, groups=groups)
    model = fit_with(reducer, None, data)
    source = with_observations(data.load().encoded(model.design).with_frequencies(), reducer.independent)
    sample = sample_source(source, source.schema.rows_within(_RESAMPLED_CELLS, 2000, _RESAMPLED_ROWS))
    shared = {"max_dimension": max_dimension, "n_resamples": n_resamples, "random_state": random_state}
    result = DimensionCriteria(model, {}, {}, sample.n_rows, [])
    for name in [*CRITERIA, "bootstrap"]:
        try:
            if name == "bootstrap":
                grid = bootstrap_grid(reducer, sample, **shared)
                row = grid.criterion[list(grid.slice_counts).index(grid.n_slices)]
                result.chosen[name] = grid.dimension
                result.evidence[name] = {"mean proximity": [float("nan"), *row], "slices": grid.n_slices}
            else:
                own = sample if name in ("permutation", "ladle") else source
                choice = select_dimension(reducer, own, criterion=name, **shared)
                result.chosen[choice.criterion], result.evidence[choice.criterion] = (
                    choice.dimension,
                    choice.evidence,
                )
        except DataError as error:
            result.notes.append(str(error))
    return result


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
