"""What a method hands to the shared solver: its sums, and the folds on which choices are made."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.bases import Basis
from ..core.chunk import Chunk
from ..core.dependence import Dependence
from ..core.folds import distinct_rows, splits, thinned
from ..core.moments import Moments, Sums, choose_origin, gather, moments_of
from ..core.quantiles import Distribution
from ..core.whitening import Whitening, rows_needed
from ..core.wide import RowSpace
from ..data.memory import MemorySource
from ..data.source import Source
from ..data.tiling import reduce_tiles
from ..errors import DataError, TooLittleVariation
from .targets import Targets
from .validation import Fold, make_fold

# Held-out rows come from a sample of this size. The moments that they test come from all other rows.
_HELD_OUT_ROWS = 5000


@dataclass
class Problem:
    """A source with a basis laid over it: what a method hands to the shared solver."""

    source: Source
    basis: Basis
    response: Distribution
    origin: Array | None
    second_order: bool
    #: The coordinates that the source is in, where the data are wide.
    space: RowSpace | None = None
    dependence: Dependence | None = None
    sums: Sums | None = None
    #: Set by a method that has already found the dimension.
    dimension: int | None = None
    efficiency: float = 1.0
    _folds: list[Fold] = field(default_factory=list, init=False)

    def gather(self) -> Sums:
        if self.sums is None:
            self.sums = self.source.reduce(partial(gather, self.basis, self.origin, self.second_order))
            self.source.refuse_non_finite(self.sums.gram.diagonal())
        return self.sums

    def moments(self) -> Moments:
        return moments_of(self.gather(), self.basis, self.origin)

    def has_distinct_rows(self, count: int) -> bool:
        """Say whether at least `count` rows differ, looking at as few as it takes."""
        if self.response.n_distinct >= count:
            return True
        if self.source.n_rows < count:
            return False
        draws: list[Callable[[], Chunk]] = [self.source.preview, partial(self.source.sample, 10 * count)]
        return any(distinct_rows(draw()).n_rows >= count for draw in draws)

    def is_well_posed(self, whitening: Whitening) -> bool:
        enough_groups = self.dependence is None or self.n_effective > whitening.rank
        return self.space is None and enough_groups and self.has_distinct_rows(rows_needed(whitening))

    @property
    def design_effect(self) -> float:
        return self.dependence.design_effect if self.dependence else 1.0

    @property
    def n_effective(self) -> float:
        return self.response.total / self.design_effect

    def independent_sample(self) -> Chunk:
        """Return no more rows than the data are worth, so that few of them share a group."""
        rows = distinct_rows(self.sample())
        return thinned(rows, max(int(self.n_effective), 20)) if self.dependence else rows

    def sample(self) -> Chunk:
        return self.source.sample(_HELD_OUT_ROWS).counted()

    def folds(self, cv: Any, noise: Array | None) -> list[Fold]:
        """Return the folds, which are built on the first call."""
        self._folds = self._folds or self._built_folds(cv, noise)
        return self._folds

    def _built_folds(self, cv: Any, noise: Array | None) -> list[Fold]:
        automatic = isinstance(cv, int)
        rows = self.sample() if automatic else self.source.rows("A splitter")
        if automatic and rows.group is not None and np.ptp(rows.group) == 0:
            raise DataError("Cross-validation needs at least 2 groups, but all rows share one.")
        targets, total = Targets(rows, self.source.schema.labels), self.gather()
        sums_of = partial(reduce_tiles, partial(gather, self.basis, self.origin, self.second_order))
        jitter = Jitter(noise, self.space)
        # The rows outside the sample may train too, unless they share groups with those held out.
        uses_all = automatic and rows.group is None
        folds = []
        for train, test in splits(rows, cv):
            sums = total.without(sums_of(test)) if uses_all else sums_of(train)
            folds.append(
                make_fold(moments_of(sums, self.basis, self.origin), jitter(train), jitter(test), targets)
            )
        return folds


def pose(
    source: Source, basis: Basis, response: Distribution, second_order: bool, standardise: bool
) -> Problem:
    """Pose the problem in the columns of X or, where those outnumber the rows, in the span of the rows."""
    if source.n_rows > source.schema.n_features:
        return Problem(
            source, basis, response, choose_origin(source.preview().X), second_order, None, source.dependence
        )
    rows = source.rows("A fit with more columns than rows")
    source.refuse_non_finite(np.array([rows.X.min(), rows.X.max()]))
    space = RowSpace.of(rows, standardise)
    refuse_constant(len(space.axes))
    rotated = MemorySource.of(space.rotated(rows), source.schema)
    return Problem(rotated, basis, response, None, second_order, space, source.dependence)


def refuse_constant(n_varying: Any) -> None:
    if not n_varying:
        raise TooLittleVariation("Every column of X is constant, so no direction can be found.")


class Jitter:
    """Adds seeded instrument noise to rows."""

    def __init__(self, noise: Array | None, space: RowSpace | None = None) -> None:
        self._noise, self._space, self._random = noise, space, np.random.default_rng(0)

    def __call__(self, rows: Chunk) -> Chunk:
        if self._noise is None:
            return rows
        errors = self._noise * self._random.standard_normal((rows.n_rows, len(self._noise)))
        return rows._replace(X=rows.X + (errors if self._space is None else self._space.rotate(errors)))
