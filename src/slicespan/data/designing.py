"""Learn a design from a source, and run work on the rows that it makes."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from ..core.arrays import Array, weighted_quantile
from ..core.chunk import Chunk
from ..core.threads import one_blas_thread, parallel_map
from ..errors import DataError
from ..model.design import Design
from ..model.factors import Levels, refuse_numbers_with_words, refuse_too_many
from ..model.preprocessing import learn_transforms, learns_from_rows, transform_names
from .source import RESPONSE, Source

Result = TypeVar("Result")
# Transforms, and the medians of data that are not in memory, are learned from a sample of this size.
_SAMPLE_ROWS = 20_000


def with_design(
    data: Source,
    work: Callable[[Design, Source], Result],
    preprocess: str | Iterable[str] | None = None,
    few_passes: bool = False,
) -> Result:
    """Call `work` with the design of some data, and with the source of the X and y that it makes."""

    def attempt(source: Source) -> Result:
        design = learn_design(data, preprocess)
        return work(design, source.encoded(design).with_frequencies())

    with one_blas_thread:
        return data.run(attempt, few_passes)


def learn_design(source: Source, preprocess: str | Iterable[str] | None = None) -> Design:
    design, names = Design(source.schema, source.roles), transform_names(preprocess)
    if not (names or source.schema.factors or source.schema.labels or source.roles.fill):
        return design
    sample = None
    if source.roles.fill or learns_from_rows(names):
        sample = source.run(lambda own: _sample(own, everything=own.resident and source.roles.fill))
    factors, classes = learn_levels(source)
    design = replace(design, factors=factors, classes=classes)
    if sample is not None and source.roles.fill:
        filled = source.provenance().filled_cells
        gapped = tuple(k for k in design.numeric.tolist() if source.schema.name(k) in filled)
        design = replace(design, medians=_medians(sample, design.numeric), gapped=gapped)
    numbers = np.ones((1, len(design.numeric)))
    if sample is not None and learns_from_rows(names):
        numbers = design.filled(sample.X[:, design.numeric])
    return replace(design, transforms=learn_transforms(names, design.numeric_schema, numbers))


def learn_levels(source: Source) -> tuple[dict[int, Levels], Levels | None]:
    """Return the levels of each factor, and the classes of y if it holds labels."""
    schema, levels = source.schema, {}
    for position, counts in (source.label_counts() if schema.factors or schema.labels else {}).items():
        target = source.roles.targets[0] if source.roles.targets else None
        name = target if position == RESPONSE else schema.name(position)
        column = "y" if name is None else f"Column {name!r}"
        if name not in source.roles.categorical:
            refuse_numbers_with_words(column, counts)
        refuse_too_many(column, counts, finished=position != RESPONSE and counts.total() > 20)
        levels[position] = Levels.of(counts)
    if empty := [
        position for position in schema.factors if position not in levels or not levels[position].labels
    ]:
        raise DataError(f"Too few rows: none has a value in {schema.describe(empty[0])}.")
    classes = levels.pop(RESPONSE, None)
    return dict(sorted(levels.items())), classes


def _sample(source: Source, everything: bool) -> Chunk:
    if not source.n_rows:
        raise DataError("Too few rows: 0 samples.")
    return (
        source.rows("Filling gaps")
        if everything
        else (source.draw if source.roles.fill else source.sample)(_SAMPLE_ROWS)
    ).counted()


def _medians(rows: Chunk, columns: Array) -> Array:
    """Return each column's median over the values that it has, and 0 for one that has none."""

    def median(position: int) -> float:
        values = rows.X[:, position].astype(float)
        if not (present := ~np.isnan(values)).any():
            return 0.0
        if rows.w is None:
            return float(np.median(values[present], overwrite_input=True))
        values, weights = values[present], rows.w[present]
        return float(weighted_quantile(values, 0.5, weights) - weighted_quantile(-values, 0.5, weights)) / 2

    return np.fromiter(parallel_map(median, columns.tolist(), rows.n_rows), float)
