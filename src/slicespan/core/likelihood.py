"""The Gaussian inverse regression likelihood, and the tests of dimension that rest on it."""

from typing import NamedTuple

import numpy as np
import scipy

from .arrays import Array


def log_unexplained(eigenvalues: Array) -> Array:
    """Return log(1 − λ), kept finite where rounding puts λ at one."""
    return np.log1p(-np.minimum(eigenvalues, 1 - 1e-15))


def gaussian_loglik(n: float, rank: int, log_det: float, kept_eigenvalues: Array) -> float:
    return -n / 2 * float(rank * (np.log(2 * np.pi) + 1) + log_det + log_unexplained(kept_eigenvalues).sum())


def bic(loglik: float, n: float, p: int, h: int, d: int, student: bool, design_effect: float = 1.0) -> float:
    """BIC with the parameter count of Chiancone, Forbes and Girard (2017). Student's α counts as one."""
    parameters = p * (p + 3) / 2 + student + d * (2 * p - d - 1 + 2 * h) / 2
    return float(-2 * loglik / design_effect + parameters * np.log(n / design_effect))


class Tests(NamedTuple):
    """Chi-square tests of d = k against more, for k = 0, 1, …"""

    statistic: Array
    df: Array
    p_value: Array


def _tail_tests(terms: Array, p: int, h: int) -> Tests:
    statistic = np.cumsum(terms[::-1])[::-1]
    k = np.arange(len(terms))
    df = (p - k) * (h - k)
    return Tests(statistic, df, scipy.special.chdtrc(df, statistic))


def li_tests(eigenvalues: Array, n: float, p: int, h: int) -> Tests:
    return _tail_tests(n * eigenvalues, p, h)


def bartlett(n: float, p: int, h: int) -> float:
    """Return the count that stands for n in a likelihood ratio, so that its law holds in small samples."""
    return max(n - 1 - (p + h + 1) / 2, 1.0)


def likelihood_ratio_tests(
    eigenvalues: Array, n: float, p: int, h: int, efficiency: float = 1.0, fitted: int = 0
) -> Tests:
    """Test from eigenvalues alone, which under Student weights need a correction for their `efficiency`.

    The weights have adapted to the first `fitted` directions, and flatter them as much as they
    understate the others.
    """
    correction = np.where(np.arange(len(eigenvalues)) < fitted, efficiency, 1 / efficiency)
    return _tail_tests(-bartlett(n, p, h) * correction * log_unexplained(eigenvalues), p, h)


def choose_dimension(
    eigenvalues: Array,
    n: float,
    p: int,
    h: int,
    efficiency: float = 1.0,
    fitted: int = 0,
    level: float = 0.06,
) -> int:
    """Add directions while the likelihood ratio rejects, with a bar that rises to BIC's as n grows."""
    tests = likelihood_ratio_tests(eigenvalues, n, p, h, efficiency, fitted)
    gains = tests.statistic - np.concatenate([tests.statistic[1:], [0]])
    new_parameters = p + h - 2 * np.arange(len(gains)) - 1
    bar = n / (n + 5000) * np.log(n) * new_parameters
    # Claiming any structure at all takes more evidence than adding to it.
    levels = np.where(np.arange(len(gains)), level, level / 3) * min(1, 200 / n)
    return leading_run((tests.p_value < levels) & (gains > bar))


def leading_run(accepted: Array) -> int:
    """Return how many entries are true before the first that is not."""
    return int(np.cumprod(accepted).sum())
