"""From a command's options to the source that it reads, and the cluster that reads it."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import slicespan

from ..data.files import FileSource
from ..data.formats.table import require
from ..data.selection import ExactNames
from ..errors import DataError, OptionError
from ..estimators.inspection import steps_of
from .building import (
    Options,
)
from .describing import about_of
from .progress import Progress

_SCAN_OPTIONS = {
    **{
        name: name
        for name in ("target", "columns", "exclude", "weights", "target_file", "missing", "decimal", "device")
    },
    "group": "covariate",
    "replicates": "groups",
}


def open_files(files: Iterable[Any], options: Options, progress: Progress) -> FileSource:
    progress.stage("Reading")
    given = {name: options[option] for option, name in _SCAN_OPTIONS.items() if options.get(option)}
    distributed = bool(options.get("scheduler") or options.get("workers"))
    return slicespan.scan(files, **given, progress=progress.rows, distributed=distributed)


def files_for(model: Any, files: Iterable[Any], options: Options, progress: Progress) -> FileSource:
    """Open files with a model's columns, and with the marks of missing values that it was fitted with."""
    first = steps_of(model)[0]
    missing = [*options.get("missing", ()), *about_of(model).get("missing", ())]
    names, p = first._schema.names, first.n_features_in_
    source = open_files(
        files, options | {"missing": missing, "columns": ExactNames(names or ()), "exclude": ()}, progress
    )
    if source.schema.n_features != p:
        raise DataError(
            f"The model's {p} columns have no names, so the file must have exactly {p} numeric columns, in the "
            f"same order. It has {source.schema.n_features}."
        )
    return source


@contextmanager
def cluster(options: Options) -> Iterator[None]:
    """Make the cluster that the options ask for Dask's current one."""
    address, workers = options.get("scheduler"), options.get("workers")
    if address and workers:
        raise OptionError("Give --scheduler or --workers, not both.")
    with ExitStack() as stack:
        if address or workers:
            distributed = require("distributed", "dask")
            logging.getLogger("distributed").setLevel(logging.CRITICAL)
            if workers:
                from ..data.cluster.local import local_cluster

                address = stack.enter_context(local_cluster(workers))
            try:
                stack.enter_context(distributed.Client(address, timeout=10))
            except (OSError, ValueError) as error:
                raise DataError(f"The scheduler at {address} cannot be reached: {error}") from error
        yield
