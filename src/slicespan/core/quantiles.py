"""Exact weighted quantiles of the response, from y alone."""

from abc import ABC, abstractmethod
from functools import partial

import numpy as np

from .arrays import Array, current_device, namespace, placed_like, slice_numbers, to_host
from .chunk import Chunk, Pass
from .tally import Tally

_TALLY_BINS = 2**13


class Distribution(ABC):
    """The weighted distribution of one response. Rows of weight zero play no part."""

    total: float
    low: float
    high: float
    #: Exact up to a few thousand, and a lower bound beyond.
    n_distinct: int

    @abstractmethod
    def locate(self, masses: Array) -> tuple[Array, Array, Array]:
        """Return the value at each cumulative weight, the weight below it, and the weight through it."""

    @abstractmethod
    def distinct(self) -> Array:
        """Return the distinct values in order. Meant for a response that has few."""

    def quantiles(self, levels: Array) -> Array:
        """Return values near these quantiles: exact ones, unless that would take further passes."""
        return self.locate(self.total * levels)[0]


class SortedResponse(Distribution):
    """A response that fits in memory, sorted where it lives."""

    def __init__(self, y: Array, weights: Array | None = None) -> None:
        with current_device(y):
            self._sort(y, weights)

    def _sort(self, y: Array, weights: Array | None) -> None:
        xp = namespace(y)
        if weights is None:
            self._values, self._running = xp.sort(y, stable=False), None
            self.total = float(y.shape[0])
        else:
            y, weights = y[weights > 0], weights[weights > 0]
            order = xp.argsort(y, stable=False)
            self._values = xp.take(y, order, axis=0)
            self._running = xp.cumulative_sum(xp.take(weights, order, axis=0), include_initial=True)
            self.total = float(self._running[-1])
        self._steps = self._values[1:] != self._values[:-1]
        self.n_distinct = int(xp.count_nonzero(self._steps)) + 1
        self.low, self.high = float(self._values[0]), float(self._values[-1])

    def locate(self, masses: Array) -> tuple[Array, Array, Array]:
        with current_device(self._values):
            return self._located(masses)

    def _located(self, masses: Array) -> tuple[Array, Array, Array]:
        values, running, xp = self._values, self._running, namespace(self._values)
        if running is None:
            after = np.ceil(masses).astype(np.int64)
        else:
            after = to_host(xp.searchsorted(running, placed_like(masses, values)))
        rows = np.minimum(np.maximum(after - 1, 0), values.shape[0] - 1)
        found = xp.take(values, placed_like(rows, values), axis=0)
        ends = [xp.searchsorted(values, found, side=side) for side in ("left", "right")]
        if running is not None:
            ends = [xp.take(running, end, axis=0) for end in ends]
        return to_host(found), to_host(ends[0]).astype(float), to_host(ends[1]).astype(float)

    def distinct(self) -> Array:
        with current_device(self._values):
            return np.append(to_host(self._values[:-1][self._steps]), self.high)


class ScannedResponse(Distribution):
    """A response too large or too far away to sort. Each pass zooms in on the bins that hold a quantile."""

    def __init__(self, run: Pass) -> None:
        self._run = run
        tally = run(partial(_tally_within, np.array([-np.inf]), np.array([np.inf])))
        self._low, self._high, self._weights = tally.low, tally.high, tally.sums[:, 0]
        self.total, self.n_distinct = float(self._weights.sum()), len(self._low)
        self.low, self.high = float(self._low[0]), float(self._high[-1])

    def locate(self, masses: Array) -> tuple[Array, Array, Array]:
        while True:
            through = np.cumsum(self._weights)
            bins = np.minimum(np.searchsorted(through, masses), len(through) - 1)
            wide = np.unique(bins[self._low[bins] < self._high[bins]])
            if not len(wide):
                return self._low[bins], through[bins] - self._weights[bins], through[bins]
            self._split(wide)

    def distinct(self) -> Array:
        return self._low

    def quantiles(self, levels: Array) -> Array:
        return self._high[np.searchsorted(np.cumsum(self._weights)[:-1], self.total * levels)]

    def _split(self, bins: Array) -> None:
        finer = self._run(partial(_tally_within, self._low[bins], self._high[bins]))
        low = np.append(np.delete(self._low, bins), finer.low)
        order = np.argsort(low)
        self._low = low[order]
        self._high = np.append(np.delete(self._high, bins), finer.high)[order]
        self._weights = np.append(np.delete(self._weights, bins), finer.sums[:, 0])[order]


def _tally_within(low: Array, high: Array, chunk: Chunk) -> Tally:
    chunk = chunk.on_host()
    if chunk.w is None and np.isinf(low[0]):
        # Sorting values is several times quicker than sorting their positions, and makes that quick too.
        return Tally.of(np.sort(chunk.y), np.ones((chunk.n_rows, 1)), _TALLY_BINS)
    nearest = slice_numbers(chunk.y, np.nextafter(low, -np.inf)) - 1
    inside = (nearest >= 0) & (chunk.y <= high[nearest]) & (chunk.weights > 0)
    return Tally.of(chunk.y[inside], chunk.weights[inside, None], _TALLY_BINS)
