"""Simulated data with known directions, from the papers that define the methods."""

from typing import Any, NamedTuple

import numpy as np

from .core.arrays import Array
from .errors import OptionError


class Sample(NamedTuple):
    """Predictors, a response, and the true directions as rows."""

    X: Array
    y: Array
    directions: Array


def chain_covariance(n_features: int, correlation: float = 0.5) -> Array:
    """Return the covariance `correlation ** abs(i - j)`."""
    positions = np.arange(n_features)
    return correlation ** np.abs(positions[:, None] - positions)


def make_predictors(
    n_samples: int, n_features: int, law: str = "normal", *, dof: float = 5, random_state: Any = None
) -> Array:
    """Draw predictors.

    `law` is "normal" (covariance 0.5^|i−j|), "student" (multivariate t with that scatter and `dof`
    degrees of freedom), "cauchy" (standard multivariate Cauchy), or "mixture" (each value is
    standard normal with probability 0.8, and otherwise uniform on ±0.1).
    """
    random = np.random.default_rng(random_state)
    X = random.standard_normal((n_samples, n_features))
    if law == "mixture":
        return np.where(random.random(X.shape) < 0.8, X, random.uniform(-0.1, 0.1, X.shape))
    if law == "cauchy":
        return X / np.abs(random.standard_normal((n_samples, 1)))
    if law not in ("normal", "student"):
        raise OptionError(f"law must be 'normal', 'student', 'cauchy' or 'mixture', not {law!r}.")
    X = X @ np.linalg.cholesky(chain_covariance(n_features)).T
    return X if law == "normal" else X / np.sqrt(random.chisquare(dof, (n_samples, 1)) / dof)


def make_model(
    model: str = "I",
    n_samples: int = 200,
    n_features: int = 10,
    *,
    law: str = "normal",
    random_state: Any = None,
) -> Sample:
    """Draw from one of the test models, with e standard normal and X from `make_predictors`.

    ===========  ==============================================  ==
    model        y                                               d
    ===========  ==============================================  ==
    "I"          1 + 0.6x₁ − 0.4x₂ + 0.8x₃ + 0.2e                1
    "II"         (1 + 0.1e) x₁                                   1
    "III"        x₁ / (0.5 + (x₂ + 1.5)²) + 0.2e                 2
    "sine"       sin(πt/2) + 0.03e, with t = (x₁ + x₂)/√12       1
    "symmetric"  (x₁ − x₂)² + 0.5e                               1
    "three"      Model III + exp(tanh x₃)                        3
    ===========  ==============================================  ==
    """
    if n_features < 3:
        raise OptionError(f"The models need at least 3 features, not {n_features}.")
    random = np.random.default_rng(random_state)
    X = make_predictors(n_samples, n_features, law, random_state=random)
    e, (x1, x2, x3) = random.standard_normal(n_samples), X[:, :3].T
    models = {
        "I": (lambda: 1 + 0.6 * x1 - 0.4 * x2 + 0.8 * x3 + 0.2 * e, [[0.6, -0.4, 0.8]]),
        "II": (lambda: (1 + 0.1 * e) * x1, [[1, 0, 0]]),
        "III": (lambda: x1 / (0.5 + (x2 + 1.5) ** 2) + 0.2 * e, [[1, 0, 0], [0, 1, 0]]),
        "sine": (lambda: np.sin(np.pi / 2 * (x1 + x2) / np.sqrt(12)) + 0.03 * e, [[1, 1, 0]]),
        "symmetric": (lambda: (x1 - x2) ** 2 + 0.5 * e, [[1, -1, 0]]),
        "three": (lambda: x1 / (0.5 + (x2 + 1.5) ** 2) + np.exp(np.tanh(x3)) + 0.2 * e, np.eye(3).tolist()),
    }
    if model not in models:
        raise OptionError(f"model must be one of {', '.join(models)}, not {model!r}.")
    response, directions = models[model]
    return Sample(X, response(), np.pad(np.array(directions, dtype=float), ((0, 0), (0, n_features - 3))))


def make_stream(
    scenario: str = "stationary",
    n_blocks: int = 20,
    block_size: int = 200,
    n_features: int = 20,
    *,
    law: str = "normal",
    serial_correlation: float = 0.0,
    random_state: Any = None,
) -> list[Sample]:
    """Draw blocks with y = (Xβ)³ + e, where e has variance 0.5 and Xβ unit variance for normal X.

    β is proportional to (1, −1, 2, −2, 0, …). `scenario` is "stationary"; "aberrant" (block 10 has
    β = (1, …, 1)); "drift" (so has every block from the tenth); or "moderate" (from block 10, β gains 1
    in coordinates 5 and 6). With `serial_correlation`, the rows of X and the noise of a block follow
    a first-order autoregression.
    """
    if scenario not in ("stationary", "aberrant", "drift", "moderate") or n_features < 6:
        raise OptionError(
            "scenario must be stationary, aberrant, drift or moderate, with at least 6 features."
        )
    random, covariance = np.random.default_rng(random_state), chain_covariance(n_features)
    usual = np.pad([1.0, -1, 2, -2], (0, n_features - 4))
    changed = (
        np.pad([1.0, -1, 2, -2, 1, 1], (0, n_features - 6)) if scenario == "moderate" else np.ones(n_features)
    )
    blocks = []
    for number in range(1, n_blocks + 1):
        differs = scenario != "stationary" and (number == 10 if scenario == "aberrant" else number >= 10)
        beta = changed if differs else usual
        beta = beta / np.sqrt(beta @ covariance @ beta)
        X = make_predictors(block_size, n_features, law, random_state=random)
        noise = np.sqrt(0.5) * random.standard_normal(block_size)
        X, noise = (_autoregressive(values, serial_correlation) for values in (X, noise))
        blocks.append(Sample(X, (X @ beta) ** 3 + noise, beta[None]))
    return blocks


def _autoregressive(values: Array, correlation: float) -> Array:
    if not correlation:
        return values
    from scipy.signal import lfilter

    shocks = values * np.sqrt(1 - correlation**2)
    shocks[0] = values[0]
    return lfilter([1], [1, -correlation], shocks, axis=0)
