"""Find a response's classes."""

from dataclasses import replace

from ..core.chunk import Chunk
from ..data.source import Recoded, Source
from ..errors import DataError, TooLittleVariation
from ..model.design import Design
from ..model.predictor import MAX_CLASSES, Label
from ..reduce.response import check_rows, response_distributions

_FEW_VALUES = 20


def with_classes(source: Source, design: Design, always: bool) -> tuple[Source, dict[float, Label]]:
    """Return the source, and the label of each code of y in sorted order, or nothing where y is taken as numbers.

    Unless `always`, numbers are classes only if they have two values, and too many labels are left unpredicted.
    """
    schema = source.schema
    if schema.n_responses != 1:
        if always:
            raise DataError(f"Classes need one column of y, not {schema.n_responses}.")
        return source, {}
    check_rows(source)
    try:
        (response,) = response_distributions(source)
    except TooLittleVariation as error:
        raise (
            TooLittleVariation(f"{error} A classifier needs more than one class.") if always else error
        ) from None
    if not (always or (response.n_distinct <= (MAX_CLASSES if schema.labels else 2))):
        return source, {}
    if design.classes is not None:
        labels = design.class_labels()
    elif response.n_distinct > 2 and (response.n_distinct > MAX_CLASSES or (response.distinct() % 1).any()):
        raise DataError(
            f"Unknown label type: y is continuous, with {response.n_distinct:,} values. SIRRegressor predicts numbers."
        )
    else:
        codes = response.distinct().tolist()
        labels = dict(
            zip(
                codes,
                codes
                if any(code % 1 for code in codes)
                else map(bool if design.inputs.truth else int, codes),
            )
        )
    if len(labels) > MAX_CLASSES:
        raise DataError(f"y has {len(labels):,} classes, and the limit for predicting them is {MAX_CLASSES}.")
    if not schema.labels and len(labels) > 2:
        source = Recoded(source, _unchanged, replace(schema, labels=True))
    return source, dict(sorted(labels.items(), key=lambda entry: entry[1]))


def _unchanged(rows: Chunk) -> Chunk:
    return rows


def count_whole_values(source: Source) -> int:
    """Return how many values y has if they are a few small whole numbers, which might be codes, and else 0."""
    if not source.schema.has_one_number or (source.head().y % 1).any():
        return 0
    (response,) = response_distributions(source)
    few = 2 < response.n_distinct <= _FEW_VALUES and max(-response.low, response.high) <= MAX_CLASSES
    return response.n_distinct if few and not (response.distinct() % 1).any() else 0
