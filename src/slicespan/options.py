"""Checks of options, with messages that say what is allowed."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from .errors import OptionError, option


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def count(name: str, value: Any, least: int, most: float = np.inf, also: str = "") -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        bounds = f"from {least} to {most:,}" if np.isfinite(most) else f"of at least {least}"
        raise OptionError(f"{option(name)} must be {also}a whole number {bounds}, not {value!r}.")
    return int(value)


def count_or_auto(name: str, value: Any, least: int, most: float = np.inf) -> int | None:
    """Return a whole-number option, or None for "auto"."""
    return None if is_auto(value) else count(name, value, least, most, also="auto or ")


def coverage(level: Any) -> float:
    return number("level", level, 0.01, 0.9999)


def number(name: str, value: Any, least: float, most: float = np.inf) -> float:
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not least <= float(value) <= most
        or value == np.inf
    ):
        bounds = f"from {least:g} to {most:g}" if np.isfinite(most) else f"of at least {least:g}"
        raise OptionError(f"{option(name)} must be a number {bounds}, not {value!r}.")
    return float(value)


def choice(name: str, value: Any, allowed: Collection[Any], also: str = "") -> Any:
    if not isinstance(value, str | bool | None) or value not in allowed:
        raise OptionError(
            f"{option(name)} must be {also}one of {', '.join(map(repr, allowed))}, not {value!r}."
        )
    return value


def noise_levels(noise: Any, n_features: int) -> Any:
    """Return the instrument's standard deviation for each column, or None."""
    if noise is None:
        return None
    levels = np.asarray(noise)
    if levels.dtype.kind not in "iuf" or levels.shape not in ((), (n_features,)) or not np.all(levels >= 0):
        raise OptionError(
            f"{option('noise')} must be one standard deviation, or {n_features} of them, and not negative."
        )
    return np.broadcast_to(levels.astype(float), n_features) if levels.any() else None
