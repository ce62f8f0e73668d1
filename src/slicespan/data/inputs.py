"""Present any supported input as a source."""

from typing import Any

from ..errors import DataError
from .memory import MemorySource
from .source import Source


def as_source(X: Any, y: Any = None, weights: Any = None, levels: Any = None, groups: Any = None) -> Source:
    """Return any supported input as a source. Without `y`, it holds predictors alone."""
    if isinstance(X, Source):
        if any(extra is not None for extra in (y, weights, levels, groups)):
            raise DataError("A scan names its own response, weights and groups: give them to scan() instead.")
        return X
    from .frames import is_dask, read_rows

    if is_dask(X):
        from .cluster.collections import collection_source

        return collection_source(X, y, weights, levels, groups)
    chunk, schema, labels = read_rows(X, y, weights, levels, groups)
    return MemorySource([chunk], schema, labels)


def training_source(
    owner: str, X: Any, y: Any, weights: Any = None, levels: Any = None, groups: Any = None
) -> Source:
    source = as_source(X, y, weights, levels, groups)
    if not source.schema.n_responses:
        raise DataError(f"{owner} requires y to be passed, but the target y is None.")
    return source
