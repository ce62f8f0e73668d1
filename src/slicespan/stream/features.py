"""The features whose sums a stream keeps: a constant, coordinates z, and waves cos(z·ω + φ).

Random waves stand in for a kernel (Rahimi and Recht 2007). Unlike knots, they serve wherever the rows drift to.
"""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, about_the_mean, is_rounding, or_one, row_squares
from ..core.chunk import Chunk
from ..core.folds import thinned, tiebreak_of
from ..core.wide import leading_axes
from ..model.surface import View
from ..predict.ridge import forward_selection

# More columns than this are replaced by leading principal components of the first block.
_MOST_COLUMNS, _COMPONENTS = 150, 60
# Waves along all coordinates, along a few, and along a few but chosen from a pool for what they say of y.
_BROAD_WAVES, _NARROW_WAVES, _CHOSEN_WAVES, _POOL, _CHOOSING_ROWS = 48, 32, 48, 2000, 400
_WAVES_PER_INDEX, _MOST_INDEX_WAVES = 16, 64
_STRAIGHT = 4.0
# The range of their frequencies, in radians a standard deviation.
_BROAD, _NARROW, _FINE, _INDEX = (0.3, 1.2), (0.5, 2.5), (1.0, 10.0), (0.25, 2.5)


class Features(NamedTuple):
    view: View
    #: A column a wave, with its phase in the last row.
    waves: Array

    @property
    def n_linear(self) -> int:
        """How many features come before the waves."""
        return len(self.waves)

    @property
    def size(self) -> int:
        return sum(self.waves.shape)

    def __call__(self, X: Array) -> Array:
        features, k = np.empty((len(X), self.size)), self.n_linear
        features[:, : k - 1], features[:, k - 1] = self.view(X), 1.0
        # Single precision is ten times quicker here, and its rounding is far below any penalty.
        with np.errstate(over="ignore", invalid="ignore"):
            # Far out, a wave follows the log of the distance, and so does not turn into noise.
            bent = np.arcsinh((features[:, : k - 1] / _STRAIGHT).astype(np.float32)).astype(float)
            angles = (bent @ (_STRAIGHT * self.waves[:-1]) + self.waves[-1]).astype(np.float32)
            features[:, k:] = np.cos(angles, out=angles)
        return features

    @classmethod
    def of_columns(cls, rows: Chunk) -> "Features":
        """The rows' y has a column for each output."""
        rows = thinned(rows, 2000)
        median = np.median(rows.X, axis=0)
        # One wild value must not set a column's scale for the whole stream.
        reach = 10 * np.quantile(np.abs(rows.X - median), 0.95, axis=0)
        reach[is_rounding(reach, median)] = np.inf
        z, mean = about_the_mean(np.clip(rows.X, median - reach, median + reach), np.ones(rows.n_rows))
        spread = z.std(axis=0)
        gains = (spread > 0) / or_one(spread)
        if len(mean) <= _MOST_COLUMNS:
            projection = np.diag(gains)
        else:
            variances, axes = leading_axes(z * gains, _COMPONENTS)
            projection = (axes * gains).T * np.sqrt(len(variances) * len(z) / variances.sum())
        view, k, random = View(None, mean, projection), projection.shape[1], np.random.default_rng(0)
        broad = _waves(random.normal(size=(k, _BROAD_WAVES)), np.geomspace(*_BROAD, _BROAD_WAVES), random)
        pool = cls(view, _narrow_waves(k, _POOL, _FINE, random))
        step = -(-rows.n_rows // _CHOOSING_ROWS)
        chosen = pool._most_telling(rows.take(np.argsort(tiebreak_of(rows), kind="stable")[::step]))
        return cls(view, np.hstack([broad, _narrow_waves(k, _NARROW_WAVES, _NARROW, random), chosen]))

    def _most_telling(self, rows: Chunk) -> Array:
        """Return the waves that forward selection takes first, after the linear terms."""
        values = self(rows.X)
        vectors, sizes, _ = np.linalg.svd(values[:, : self.n_linear], full_matrices=False)
        axes = vectors[:, sizes > 1e-8 * sizes[0]]
        terms = values[:, self.n_linear :] - axes @ (axes.T @ values[:, self.n_linear :])
        # A ridge keeps the choice from waves of which little is left.
        squares = row_squares(terms.T) + 0.02 * rows.n_rows
        steps = forward_selection(lambda k: terms[:, k] @ terms, squares, terms.T @ rows.y, _CHOSEN_WAVES)
        return self.waves[:, [wave for wave, _ in steps]]

    @classmethod
    def of_indices(cls, rows: Chunk, directions: Array) -> "Features":
        rows, d, random = thinned(rows, 2000), len(directions), np.random.default_rng(0)
        centre = np.median(rows.X, axis=0)
        projection = directions.T / _spread((rows.X - centre) @ directions.T)
        count = min(_WAVES_PER_INDEX * (2 * d - 1), _MOST_INDEX_WAVES)
        waves = _waves(random.normal(size=(d, count)), np.geomspace(*_INDEX, count), random)
        return cls(View(None, centre, projection), waves)

    def woken(self, X: Array) -> "Features":
        """Give a scale to columns that vary for the first time. Their z was zero so far, so past sums still hold."""
        mean, projection = self.view.mean, self.view.projection
        assert projection is not None
        if len(mean) > _MOST_COLUMNS or not len(idle := np.flatnonzero(projection.diagonal() == 0)):
            return self
        reach, projection = np.abs(X[:, idle] - mean[idle]).max(axis=0), projection.copy()
        projection[idle, idle] = 2 * ~is_rounding(reach, mean[idle]) / or_one(reach)
        return self._replace(view=self.view._replace(projection=projection))

    def turned(self, X: Array, directions: Array) -> "Features":
        """Follow new directions, with indices that lie as near the old ones as they can on these rows.

        The sums of earlier blocks then go on describing nearly the same function of the indices.
        """
        X = X[:: max(len(X) // 256, 1)]
        centre = X.mean(axis=0)
        old, new = self.view(X), (X - centre) @ directions.T
        level = old.mean(axis=0)
        if not (new.any() and (old := old - level).any()):
            return self
        scaling = _spread(new)
        left, _, right = np.linalg.svd((new / scaling).T @ (old / _spread(old)))
        mixing = (left @ right) / scaling[:, None]
        projection = directions.T @ mixing * (_spread(old) / _spread(new @ mixing))
        # The least change of the centre, in each column's own spread, that puts the indices' mean where it was.
        pull = projection * X.var(axis=0)[:, None]
        centre -= pull @ np.linalg.lstsq(projection.T @ pull, level)[0]
        return self._replace(view=View(None, centre, projection))


def _spread(centred: Array) -> Array:
    """Return the size of the 70% point of each column's absolute values, which is about 1 for a standard normal."""
    sizes = np.abs(centred - np.sort(centred, axis=0)[len(centred) // 2])
    usual, mean = np.sort(sizes, axis=0)[int(0.7 * len(sizes))], sizes.mean(axis=0)
    return or_one(np.where(usual > 1e-3 * mean, usual, mean))


def _waves(along: Array, frequencies: Array, random: np.random.Generator) -> Array:
    phases = random.uniform(0, 2 * np.pi, len(frequencies))
    return np.vstack([along / np.linalg.norm(along, axis=0) * frequencies, phases])


def _narrow_waves(k: int, count: int, span: tuple[float, float], random: np.random.Generator) -> Array:
    """Each runs along one coordinate, and every other one bends slowly along a second."""
    along, positions = np.zeros((k, count)), np.arange(count)
    along[random.integers(k, size=count), positions] = random.normal(size=count) * (positions % 2) * 0.8
    along[positions // 2 % k, positions] = random.permutation(np.geomspace(*span, count))
    return _waves(along, np.linalg.norm(along, axis=0), random)
