"""The few array operations that differ between NumPy and other array libraries."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

Array: TypeAlias = npt.NDArray[Any]

# On an accelerator, sums by bin are products with one-hot matrices of at most this size, 128 MB.
_ONE_HOT_BINS, _ONE_HOT_ROWS = 64, 2**18
# Up to this many entries, such a product also beats building a sparse matrix on the host.
_SMALL_ONE_HOT = 10_000
# A difference of large numbers keeps about eleven digits, and no measurement has so many.
_ROUNDING = 1e-11


def namespace(array: Any) -> Any:
    """Return the array API namespace that `array` belongs to."""
    if isinstance(array, np.ndarray | np.generic):
        return np
    from array_api_compat import array_namespace

    return array_namespace(array)


def current_device(array: Any) -> AbstractContextManager[Any]:
    """CuPy works on the device that is current in this thread, and not on the one where its operands are."""
    device = getattr(array, "device", None)
    return device if hasattr(device, "use") and isinstance(device, AbstractContextManager) else nullcontext()


def to_host(array: Any) -> Array:
    """Return `array` as a NumPy array, copying it from its device if need be."""
    if isinstance(array, np.ndarray | np.generic | float | int):
        return np.asarray(array)
    from array_api_compat import is_array_api_strict_namespace, to_device

    xp = namespace(array)
    cpu = xp.Device("CPU_DEVICE") if is_array_api_strict_namespace(xp) else "cpu"
    with current_device(array):
        return np.from_dlpack(to_device(array, cpu))


def placed_like(values: Any, other: Any) -> Array:
    """Return host `values` in the library and on the device of `other`."""
    if isinstance(other, np.ndarray):
        return np.asarray(values)
    with current_device(other):
        return namespace(other).asarray(np.array(values), device=other.device)


def on_host(function: Callable[[Array], Array], array: Any) -> Array:
    """Apply a function of float64 NumPy arrays, and return its result where `array` lives."""
    return placed_like(function(to_host(array).astype(float, copy=False)), array)


def as_float(array: Any) -> Array:
    """Return `array` as native float64, without a copy where it already is."""
    xp = namespace(array)
    return xp.astype(array, xp.float64, copy=False)


def centred(tile: Any, origin: Array | None) -> Array:
    """Return `tile - origin` as row-major float64. The result may be `tile` itself."""
    if not isinstance(tile, np.ndarray):
        return as_float(tile) if origin is None else as_float(tile) - placed_like(origin, tile)
    rows = np.ascontiguousarray(tile, dtype=np.float64)
    if origin is None:
        return rows
    return np.subtract(rows, origin, out=None if np.may_share_memory(rows, tile) else rows)


def about_the_mean(X: Array, weights: Array) -> tuple[Array, Array]:
    """Return a centred copy of the rows, and their mean."""
    # Taking one row off first makes constant columns exactly zero.
    first = X[np.argmax(weights > 0)].astype(np.float64)
    z = X - first
    shift = weights @ z / weights.sum()
    z -= shift
    z[:, is_rounding(np.sqrt(np.einsum("i,ij,ij->j", weights / weights.sum(), z, z)), first)] = 0
    return z, first + shift


def row_squares(tile: Array) -> Array:
    """Return the squared length of each row."""
    if isinstance(tile, np.ndarray):
        return np.einsum("ij,ij->i", tile, tile)
    return namespace(tile).sum(tile * tile, axis=1)


def runs(index: Array, size: int) -> tuple[Array, Array]:
    """Return the order that sorts `index`, and where each of its `size` values starts in that order."""
    xp = namespace(index)
    # NumPy sorts 16-bit integers by radix, in linear time.
    order = xp.argsort(xp.astype(index, xp.int16) if size < 2**15 else index, stable=True)
    levels = xp.astype(placed_like(np.arange(size + 1), index), index.dtype)
    return order, xp.searchsorted(xp.take(index, order, axis=0), levels)


def sum_by(index: Array, size: int, values: Array | None = None, weights: Array | None = None) -> Array:
    """Sum the weighted rows of `values` into `size` bins; without `values`, sum the weights."""
    n = index.shape[0]
    if isinstance(index, np.ndarray):
        if values is None:
            return np.bincount(index, weights, minlength=size).astype(np.float64, copy=False)
        if n * size <= _SMALL_ONE_HOT:
            return ((np.arange(size)[:, None] == index) * (1.0 if weights is None else weights)) @ values
        from scipy import sparse

        entries = np.ones(n) if weights is None else weights
        starts = np.arange(n + 1, dtype=index.dtype)
        return sparse.csc_array((entries, index, starts), shape=(size, n)) @ values
    xp = namespace(index)
    if values is None:
        ones = xp.ones((n, 1), dtype=xp.float64, device=index.device)
        return sum_by(index, size, ones, weights)[:, 0]
    if weights is not None:
        values = values * weights[:, None]
    starts = [0] * size + [n]
    if size > _ONE_HOT_BINS:
        order, edges = runs(index, size)
        index, values, starts = (
            xp.take(index, order, axis=0),
            xp.take(values, order, axis=0),
            to_host(edges).tolist(),
        )
    parts = []
    for low in range(0, size, _ONE_HOT_BINS):
        high = min(low + _ONE_HOT_BINS, size)
        bins = placed_like(np.arange(low, high), index)[:, None]
        total = xp.zeros((high - low, values.shape[1]), dtype=xp.float64, device=index.device)
        for first in range(starts[low], starts[high], _ONE_HOT_ROWS):
            rows = slice(first, min(first + _ONE_HOT_ROWS, starts[high]))
            total = total + as_float(bins == index[rows][None, :]) @ values[rows, :]
        parts.append(total)
    return xp.concat(parts, axis=0)


def weighted_quantile(values: Array, levels: Any, weights: Array | None) -> Array:
    """Return quantiles down the first axis. Integer weights act as repeated rows."""
    return np.quantile(values, levels, axis=0, weights=weights, method="inverted_cdf")


def robust_location(values: Array, weights: Array | None = None) -> tuple[Array, Array]:
    """Return each column's median, and its median absolute deviation scaled to a normal law's."""
    median = _median(values, weights)
    spread = 1.4826 * _median(np.abs(values - median), weights)
    return median, np.where(is_rounding(spread, median), 0.0, spread)


def _median(values: Array, weights: Array | None) -> Array:
    if weights is not None and np.ptp(weights):
        return weighted_quantile(values, 0.5, weights)
    # Sorting values is ten times quicker than sorting their positions, which weights need.
    columns = values.T.copy()
    columns.sort()
    return columns[..., (len(values) - 1) // 2]


def or_one(scale: Any) -> Array:
    """Replace zero scales by one, so that constant columns divide safely."""
    return np.where(scale > 0, scale, 1.0)


def slice_numbers(y: Array, cuts: Array) -> Array:
    """Return each value's slice, counting from zero."""
    if not isinstance(y, np.ndarray):
        return namespace(y).searchsorted(placed_like(cuts, y), y)
    if len(cuts) > 255:
        return np.searchsorted(cuts, y)
    # Counting comparisons has no branches, and is 5 to 18 times faster than a binary search.
    above = np.ascontiguousarray(y) > cuts[:, None]
    return above.view(np.uint8).sum(axis=0, dtype=np.uint8).astype(np.intp)


def scrambled(bits: Array) -> Array:
    """Return a hash of each unsigned 64-bit integer: SplitMix64's mixer."""
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return bits ^ (bits >> 31)


def project(mean: Array, directions: Array, X: Any) -> Array:
    """Return the indices (X − mean) Bᵀ."""
    z = centred(X, mean)
    return z @ placed_like(directions.T, z)


def within_levels(values: Array, levels: Array, weights: Array) -> Array:
    """Centre values within each level of a covariate."""
    distinct, index = np.unique(levels, return_inverse=True)
    totals = sum_by(index, len(distinct), weights=weights)
    return values - (sum_by(index, len(distinct), values, weights) / totals[:, None])[index]


def is_rounding(spread: Any, centre: Any) -> Any:
    """Say whether values with this spread about their centre differ only by rounding error."""
    return spread <= _ROUNDING * np.abs(centre)


def count_fractional(weights: Array) -> int:
    """Count the weights that cannot be counts. Very large floats are all whole, and yet count nothing."""
    return int(np.count_nonzero((weights != np.round(weights)) | (weights > 2**40)))
