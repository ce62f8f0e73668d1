"""Turn a column of labels into their codes."""

from typing import Any

import numpy as np

from ..core.arrays import Array
from ..errors import DataError
from ..model.labels import label_code


def label_codes(labels: Any) -> Array:
    """Return the code of each label of a NumPy or Arrow array, and NaN where one is missing."""
    import pyarrow as pa

    try:
        column = labels if isinstance(labels, pa.Array) else pa.array(labels, from_pandas=True)
    except pa.ArrowException as error:
        raise DataError(f"Labels must all be of one type: {error}") from None
    encoded = column.dictionary_encode()
    codes = np.array([*(label_code(str(label)) for label in encoded.dictionary.to_pylist()), np.nan])
    return codes[encoded.indices.cast(pa.int64()).fill_null(-1).to_numpy()]
