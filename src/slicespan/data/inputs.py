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
    from .array_kinds import is_dask, unwrapped, workable
    from .frames import read_rows

    given = {"X": X, "y": y, "sample_weight": weights, "covariate": levels, "groups": groups}
    given = {name: unwrapped(values, name) for name, values in given.items()}
    if is_dask(given["X"]):
        from .cluster.collections import collection_source

        return collection_source(*given.values())
    chunk, schema, labels = read_rows(
        *(None if own is None else workable(own, name) for name, own in given.items())
    )
    return MemorySource([chunk], schema, labels)


def training_source(
    owner: str, X: Any, y: Any, weights: Any = None, levels: Any = None, groups: Any = None
) -> Source:
    source = as_source(X, y, weights, levels, groups)
    if not source.schema.n_responses:
        raise DataError(f"{owner} requires y to be passed, but the target y is None.")
    return source
