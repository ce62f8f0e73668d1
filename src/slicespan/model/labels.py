"""Labels travel as floats that agree across batches, files and machines, with no table of them agreed beforehand."""

import re
from hashlib import blake2b

import numpy as np

from ..core.arrays import Array

_WHOLE = re.compile(r"(-?\d+)\.0+")
_TRUTH = {"true": 1.0, "false": 0.0}


def label_code(label: str) -> float:
    """Return the number that a label spells, so that "1" in a file is 1 in an array, or else a hash of it."""
    if not (label[:1].isdecimal() or label[:1] == "-"):
        return _TRUTH[label.lower()] if label.lower() in _TRUTH else _hashed(label)
    label = whole[1] if (whole := _WHOLE.fullmatch(label)) else label
    try:
        number = float(label)
    except ValueError:
        return _hashed(label)
    # "007" is not 7, and neighbouring 64-bit IDs would round to one float.
    return number if np.isfinite(number) and number_label(number) == label else _hashed(label)


def label_value(label: str) -> str | int | bool:
    """Return a file's label as the whole number or the truth value that it spells, if any."""
    if label.lower() in _TRUTH:
        return bool(_TRUTH[label.lower()])
    return int(code) if (code := label_code(label)) < 2**32 and code.is_integer() else label


def number_label(number: float) -> str:
    return repr(float(number) + 0.0).removesuffix(".0")


def hashed_numbers(codes: Array) -> Array:
    """Return codes as a model of format version 1 knew them: it hashed every label, also one that spells a number."""
    distinct, inverse = np.unique(codes, return_inverse=True)
    return np.array([code if code > 2**32 else _hashed(number_label(code)) for code in distinct])[inverse]


def _hashed(label: str) -> float:
    return float(int.from_bytes(blake2b(label.encode(errors="replace"), digest_size=7).digest()) >> 4)
