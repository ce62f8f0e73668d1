"""Factors T of an inverse covariance, T Tᵀ = Σ⁻¹, exact or regularised."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import scipy

from .arrays import Array, or_one

# A column with less than this share of its variance unexplained by the others is their combination.
COLLINEAR = 1e-11
# Rows a column that an unregularised fit needs: in general, and where columns nearly repeat each other.
_ROWS_PER_COLUMN, _ROWS_PER_COLLINEAR_COLUMN = 4, 20
_NEARLY_COLLINEAR = 0.01


class Whitening(ABC):
    rank: int
    #: The log of the product of Σ's non-zero eigenvalues.
    log_det: float
    #: The typical share of a column's variance that the columns before it leave unexplained.
    independence: float

    @abstractmethod
    def apply(self, rows: Array) -> Array:
        """Return rows @ T."""

    @abstractmethod
    def lift(self, rows: Array) -> Array:
        """Return rows @ Tᵀ: whitened directions in the units of X."""

    def matrix(self) -> Array:
        return np.ascontiguousarray(self.lift(np.eye(self.rank)).T)


class _Triangular(Whitening):
    def __init__(self, factor: Array, unexplained: Array) -> None:
        self._factor, self.rank = factor, len(factor)
        self.log_det = 2 * float(np.log(factor.diagonal()).sum())
        self.independence = float(np.sort(unexplained)[self.rank // 2])

    def apply(self, rows: Array) -> Array:
        return scipy.linalg.blas.dtrsm(1.0, self._factor, rows.T, lower=1).T

    def lift(self, rows: Array) -> Array:
        return scipy.linalg.blas.dtrsm(1.0, self._factor, rows.T, lower=1, trans_a=1).T


class _Spectral(Whitening):
    def __init__(
        self, vectors: Array, gains: Array, log_det: float = np.nan, independence: float = 0
    ) -> None:
        self._vectors, self._gains, self.rank = vectors[:, : len(gains)], gains, len(gains)
        self.log_det, self.independence = log_det, independence

    def apply(self, rows: Array) -> Array:
        return rows @ self._vectors * self._gains

    def lift(self, rows: Array) -> Array:
        return rows * self._gains @ self._vectors.T


@dataclass
class Prior:
    """What replaces 1/δ for each eigenvalue δ of Σ (Bernard-Michel, Gardes and Girard 2009)."""

    #: "ridge" is 1/(δ + penalty), and "tikhonov" δ/(δ² + penalty).
    kind: str = "ridge"
    penalty: float = 0.0
    #: How many leading principal components are kept; None keeps all.
    rank: int | None = None
    #: Columns are divided by these first. None is raw units, and infinity leaves a column out.
    scale: Array | None = None


class Spectrum:
    """One eigendecomposition of Σ, from which the whitening under any prior follows."""

    def __init__(self, covariance: Array, scale: Array | None) -> None:
        scale = np.ones(len(covariance)) if scale is None else scale
        values, vectors = np.linalg.eigh(covariance / np.outer(scale, scale))
        positive = values > values[-1] * len(values) * np.finfo(float).eps
        self.values = values[positive][::-1]
        self.vectors = np.ascontiguousarray(vectors[:, positive][:, ::-1]) / scale[:, None]
        self.vectors[covariance.diagonal() == 0] = 0

    def whitening(self, prior: Prior) -> Whitening:
        values = self.values[: prior.rank]
        damping = prior.penalty / values if prior.kind == "tikhonov" else prior.penalty
        return _Spectral(self.vectors, 1 / np.sqrt(values + damping))


def whiten(covariance: Array, prior: Prior | None = None) -> Whitening:
    """Factor Σ⁻¹: by Cholesky where that is safe, and otherwise on the span of the columns."""
    if prior is not None:
        return Spectrum(covariance, prior.scale).whitening(prior)
    factor, failed = scipy.linalg.lapack.dpotrf(covariance.T, lower=1, clean=0)
    if not failed:
        unexplained = factor.diagonal() ** 2 / covariance.diagonal()
        if unexplained.min() > COLLINEAR:
            return _Triangular(factor, unexplained)
    scale = or_one(np.sqrt(covariance.diagonal()))
    spectrum = Spectrum(covariance, scale)
    values = spectrum.values[spectrum.values > COLLINEAR / 4]
    axes = spectrum.vectors[:, : len(values)] * scale[:, None] ** 2
    log_det = np.log(values).sum() + 2 * np.log(np.abs(np.diagonal(np.linalg.qr(axes, mode="r")))).sum()
    independence = float(np.median(values)) if len(values) else 1.0
    return _Spectral(spectrum.vectors, 1 / np.sqrt(values), float(log_det), independence)


def rows_needed(whitening: Whitening) -> int:
    collinear = whitening.independence < _NEARLY_COLLINEAR
    return whitening.rank * (_ROWS_PER_COLLINEAR_COLUMN if collinear else _ROWS_PER_COLUMN)
