"""Turn labels into numbers that agree across batches, files and machines."""

from hashlib import blake2b
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..errors import DataError


def label_code(label: Any) -> float:
    """Return a 52-bit hash of a label's text, or NaN for a missing label."""
    if label is None or label != label:
        return np.nan
    return float(int.from_bytes(blake2b(str(label).encode(), digest_size=7).digest()) >> 4)


def label_codes(labels: Any) -> Array:
    """Return the code of each label of a NumPy or Arrow array."""
    import pyarrow as pa

    try:
        column = labels if isinstance(labels, pa.Array) else pa.array(labels, from_pandas=True)
    except pa.ArrowException as error:
        raise DataError(f"Labels must all be of one type: {error}") from None
    encoded = column.dictionary_encode()
    codes = np.array([*map(label_code, encoded.dictionary.to_pylist()), np.nan])
    return codes[encoded.indices.cast(pa.int64()).fill_null(-1).to_numpy()]
