"""The one solver: Γb = λΣb, for every method."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .arrays import Array, or_one
from .kernels import Kernel, KernelFunction
from .moments import Moments
from .whitening import Whitening, whiten


@dataclass
class Pencil:
    """All that the solver needs to know of a sample."""

    n: float
    mean: Array
    covariance: Array
    kernel: Kernel
    #: The number of basis functions behind the kernel.
    h: int
    trend: Array

    @classmethod
    def of(cls, moments: Moments, kernel: KernelFunction, whitening: Whitening) -> "Pencil":
        return cls(
            moments.n, moments.mean, moments.covariance, kernel(moments, whitening), moments.h, moments.trend
        )


class Solution(NamedTuple):
    #: All that can be non-zero, descending in size.
    eigenvalues: Array
    #: A direction a row, of unit length under the inverse that the whitening factors.
    directions: Array


def solve(pencil: Pencil, whitening: Whitening) -> Solution:
    whitened = whitening.apply(pencil.kernel.values)
    if pencil.kernel.is_root:
        _, singular, vectors = np.linalg.svd(whitened, full_matrices=False)
        return Solution(singular[: pencil.h] ** 2, whitening.lift(vectors[: pencil.h]))
    values, vectors = np.linalg.eigh(whitening.apply(whitened.T))
    order = np.argsort(-np.abs(values), kind="stable")
    return Solution(values[order], whitening.lift(vectors.T[order]))


def solve_moments(moments: Moments, kernel: KernelFunction, whitening: Whitening | None = None) -> Solution:
    """Solve a method's kernel, by default without regularisation."""
    whitening = whitening or whiten(moments.covariance)
    return solve(Pencil.of(moments, kernel, whitening), whitening)


def oriented(directions: Array, pencil: Pencil) -> Array:
    """Scale directions so that each index has unit variance, and give them their signs.

    An index rises with y's slice number. Where it has no such trend, as with labels, its largest
    standardised loading is positive.
    """
    variances = np.einsum("ij,ij->i", directions @ pencil.covariance, directions)
    directions = directions / or_one(np.sqrt(np.maximum(variances, 0)))[:, None]
    return directions * signs(directions, pencil.trend, np.sqrt(pencil.covariance.diagonal()))[:, None]


def signs(directions: Array, trend: Array, scale: Array) -> Array:
    rise = directions @ trend
    standardised = directions * scale
    largest = standardised[np.arange(len(directions)), np.abs(standardised).argmax(axis=1)]
    return np.where(np.where(np.abs(rise) > 1e-7, rise, largest) < 0, -1.0, 1.0)
