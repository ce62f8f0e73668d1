"""Turn a column of labels into their codes."""

from collections import Counter
from collections.abc import Collection
from typing import Any
from unicodedata import normalize

import numpy as np

from ..core.arrays import Array
from ..errors import DataError
from ..model.factors import MISSING_LEVEL
from ..model.labels import label_code, number_label


def coded(labels: Any, missing: Collection[str] | None = None) -> tuple[Array, dict[float, str]]:
    """Return each label's code, with NaN where one is missing, and each code's label, unless it is the code itself.

    `missing` is given for cells of a file, which are also trimmed.
    """
    import pyarrow as pa

    try:
        column = labels if isinstance(labels, pa.Array) else pa.array(labels, from_pandas=True)
    except pa.ArrowException as error:
        raise DataError(f"Labels must all be of one type: {error}") from None
    if pa.types.is_integer(column.type):
        numbers = column.to_numpy(zero_copy_only=False).astype(float)
        if not (np.abs(numbers) >= 2**53).any():
            gaps = [label_code(word) for word in missing or () if number_label(label_code(word)) == word]
            return np.where(np.isin(numbers, gaps), np.nan, numbers), {}
    encoded = column.dictionary_encode()
    texts = [_text(value, missing) for value in encoded.dictionary.to_pylist()]
    codes = [np.nan if text is None else label_code(text) for text in texts]
    indices = encoded.indices.cast(pa.int64()).fill_null(-1) if encoded.null_count else encoded.indices
    names = {code: text for code, text in zip(codes, texts) if text is not None}
    return np.array([*codes, np.nan])[indices.to_numpy()], names


def _text(value: Any, missing: Collection[str] | None) -> str | None:
    if value is None or value != value:
        return None
    text = number_label(value) if isinstance(value, float) else str(value)
    return text if missing is None else None if text.strip() in missing else normalize("NFC", text.strip())


def counted(codes: Array, names: dict[float, str], keep_gaps: bool = False) -> Counter[str]:
    """Return how often each label stands among `codes`. One that has no name is a number."""
    distinct, counts = np.unique(codes, return_counts=True)
    labels = (
        MISSING_LEVEL if code != code else names.get(code) or number_label(code) for code in distinct.tolist()
    )
    return Counter(
        {label: count for label, count in zip(labels, counts.tolist()) if keep_gaps or label != MISSING_LEVEL}
    )
