"""Seeded resampling on all cores. Each resample has its own seed, so the number of cores changes nothing."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from .. import options
from ..core.arrays import Array, count_fractional
from ..core.chunk import Chunk
from ..core.threads import parallel_map
from ..data.memory import MemorySource
from ..errors import DataError, TooLittleVariation
from ..model.reduction import Reduction
from ..model.schema import Schema
from .permutation import shuffled_groups
from .reducer import Reducer

Result = TypeVar("Result")


def resample(
    function: Callable[[np.random.Generator], Result], rows: Chunk, count: int, random_state: Any
) -> list[Result]:
    options.count("n_resamples", count, 2, 10**6)
    return list(parallel_map(function, np.random.default_rng(random_state).spawn(count), rows.X.size))


def bootstrap_weights(rows: Chunk, random: np.random.Generator) -> Array:
    """Return a bootstrap sample as weights, so that X is not copied. Groups are drawn whole."""
    n = rows.n_rows
    if rows.group is not None:
        groups, members = np.unique(rows.group, return_inverse=True)
        return (
            rows.weights
            * np.bincount(random.integers(len(groups), size=len(groups)), minlength=len(groups))[members]
        )
    if rows.w is None:
        return np.bincount(random.integers(n, size=n), minlength=n).astype(float)
    if count_fractional(rows.w):
        return rows.w * bootstrap_weights(rows._replace(w=None), random)
    return random.multinomial(round(rows.w.sum()), rows.w / rows.w.sum()).astype(float)


def subset_positions(rows: Chunk, size: int, random: np.random.Generator) -> Array:
    if rows.group is None:
        return random.choice(rows.n_rows, size, replace=False)
    return shuffled_groups(rows.group, random)[:size]


def bootstrap_directions(
    reducer: Reducer, reduction: Reduction, schema: Schema, rows: Chunk, count: int, random_state: Any
) -> list[Array]:
    """Refit on bootstrap samples, with every choice of `reduction` held fixed."""
    repeating = reducer.repeating(reduction)

    def refit(random: np.random.Generator) -> Array | None:
        source = MemorySource.of(rows._replace(w=bootstrap_weights(rows, random)), schema)
        try:
            return repeating.fit(source).components
        except DataError:
            return None  # The resample lost a rare class or column, and with it a direction.

    found = [
        directions for directions in resample(refit, rows, count, random_state) if directions is not None
    ]
    if len(found) < max(count // 2, 2):
        raise TooLittleVariation(
            f"Too few rows to resample: {count - len(found)} of {count} bootstrap samples could not be fitted."
        )
    return found
