"""Lay a basis over a source's response."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array, namespace
from ..core.bases import Basis, Curve, Custom, Slices, Smooth, cell_numbers, custom_values, slicing_keys
from ..core.chunk import Chunk
from ..core.quantiles import Distribution
from ..core.slicing import MAX_SLICES, cut_points
from ..data.source import Source
from ..errors import DataError, OptionError, TooLittleVariation, option
from ..tables import plural

MIN_ROWS = 4
_MAX_LEVELS = 100
_SPLINE_PIECES = 4
# Nested slices halve each response at the least, so they run out of rows beyond a few responses.
_MAX_NESTED_RESPONSES = 3


class Slicing(NamedTuple):
    basis: Basis
    #: The distribution of the first response.
    response: Distribution


def check_rows(source: Source) -> None:
    if (n := source.n_rows) < MIN_ROWS and (not n or source.preview().weights.sum() < MIN_ROWS):
        raise TooLittleVariation(f"Too few rows: {plural(n, 'sample')}, and a fit needs at least {MIN_ROWS}.")


def response_distributions(source: Source) -> list[Distribution]:
    """Return the distribution of each response, having checked that it varies."""
    schema = source.schema
    responses = [source.distribution(partial(_key, schema.has_levels + k)) for k in range(schema.n_responses)]
    for response in responses:
        check_response(response, schema.labels)
    return responses


def slice_response(
    source: Source,
    n_slices: int | None,
    default_count: Callable[[Distribution], int],
    kind: str | Callable[[Array], Any] = "slices",
    degree: int = 3,
) -> Slicing:
    """Build the basis from y alone, before X is read. `default_count` stands in for `n_slices`."""
    schema, responses = source.schema, response_distributions(source)
    first = responses[0]
    if kind != "slices" and (schema.labels or schema.has_levels):
        raise OptionError(f"Label responses and a categorical covariate need {option('basis', 'slices')}.")
    count = first.n_distinct if schema.labels else n_slices or default_count(first)
    basis: Basis
    if callable(kind):
        basis = Custom(kind, np.median(custom_values(kind, source.preview().y), axis=0))
    elif kind != "slices" or (schema.n_responses > _MAX_NESTED_RESPONSES and not schema.has_levels):
        pieces = max(2, count // 2) if kind == "slices" else n_slices or _SPLINE_PIECES
        basis = Smooth([_curve(kind, response, pieces, degree) for response in responses])
    else:
        basis = _nested_slices(source, first, count, n_slices is None, default_count)
    if basis.size > 0.75 * first.total:
        raise TooLittleVariation(
            f"Too few rows: {first.total:,.0f} for {basis.size} slices or basis functions. Use fewer of those."
        )
    return Slicing(basis, first)


def check_response(response: Distribution, labels: bool) -> None:
    n = response.total
    if response.n_distinct < 2:
        value = "one label" if labels else f"the value {response.low:g}"
        raise TooLittleVariation(
            f"y is constant: all {n:,.0f} rows hold {value}, so there is nothing to explain."
        )
    if labels and response.n_distinct > min(MAX_SLICES, 0.75 * n):
        raise DataError(
            f"y holds {response.n_distinct:,} different labels in {n:,.0f} rows, too many to be classes "
            f"(the limit is {MAX_SLICES:,}). If they are numbers stored as text, convert them."
        )


def single_slicing(cuts: Array, labels: bool) -> Slices:
    size = len(cuts) + 1
    return Slices(
        np.zeros(size) if labels else np.arange(size, dtype=float), np.zeros(size, dtype=int), [[cuts]]
    )


def _curve(kind: str, response: Distribution, pieces: int, degree: int) -> Curve:
    ends = np.array([response.low, response.high])
    if kind == "polynomial":
        return Curve(kind, ends, degree)
    cuts = cut_points(response, pieces)
    if kind == "slices":
        return Curve(kind, cuts, len(cuts))
    gap = 1e-9 * (response.high - response.low)
    knots = np.union1d(ends, cuts[(cuts > response.low + gap) & (cuts < response.high - gap)])
    return Curve(kind, knots, len(knots) + 1)


def _nested_slices(
    source: Source,
    first: Distribution,
    count: int,
    automatic: bool,
    default_count: Callable[[Distribution], int],
) -> Slices:
    schema = source.schema
    if schema.n_responses == 1 and not schema.has_levels:
        return single_slicing(cut_points(first, count), schema.labels)
    cuts: list[list[Array]] = []
    levels = np.zeros(1, dtype=int)
    if schema.has_levels:
        covariate = source.distribution(partial(_key, 0))
        if covariate.n_distinct > min(_MAX_LEVELS, covariate.total / 4):
            raise DataError(
                f"The covariate has {covariate.n_distinct:,} levels in {covariate.total:,.0f} rows. It must be "
                f"categorical, with at most {_MAX_LEVELS} levels and several rows in each."
            )
        cuts, levels = [[covariate.distinct()[:-1]]], np.arange(covariate.n_distinct)
    positions = np.zeros(len(levels))
    for k in range(schema.n_responses):
        found = []
        for cell in range(len(levels)):
            within = source.distribution(partial(_key_in_cell, list(cuts), cell))
            total = default_count(within) if automatic and schema.n_responses == 1 else count
            each = within.n_distinct if schema.labels else max(2, round(total ** (1 / schema.n_responses)))
            found.append(cut_points(within, each))
        sizes = [len(own) + 1 for own in found]
        ranks = np.concatenate([(np.arange(size) + 0.5) / size for size in sizes])
        positions = ranks if k == 0 and not schema.labels else np.repeat(positions, sizes)
        cuts, levels = [*cuts, found], np.repeat(levels, sizes)
    return Slices(positions, levels, cuts)


def _key(k: int, chunk: Chunk) -> Chunk:
    return Chunk(chunk.X, slicing_keys(chunk)[k], chunk.w)


def _key_in_cell(cuts: list[list[Array]], cell: int, chunk: Chunk) -> Chunk:
    """Return the next key, with zero weight outside one cell of the partition so far."""
    selected = _key(len(cuts), chunk)
    if not cuts:
        return selected
    inside = cell_numbers(slicing_keys(chunk), cuts) == cell
    xp = namespace(inside)
    return selected.reweighted(xp.astype(inside, xp.float64))
