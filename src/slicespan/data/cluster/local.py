"""Connect to a Dask cluster, or start one on this machine."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from ...errors import DataError, OptionError, option
from ..readers.table import require

_LOCAL_SETTINGS = {
    # By default workers hand each tile's memory back to the system, which makes a pass much slower.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    # The scheduler shares the workers' cores, so they should seldom wait for it or be watched.
    "distributed.scheduler.worker-saturation": float("inf"),
    "distributed.worker.profile.enabled": False,
    # Otherwise a worker prints each refusal as a traceback.
    "logging.distributed": "critical",
}


@contextmanager
def local_cluster(n_workers: int) -> Iterator[Any]:
    """Start single-threaded worker processes that listen on loopback alone."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    start = require("distributed", "dask").LocalCluster
    with (
        require("dask", "dask").config.set(_LOCAL_SETTINGS),
        start(n_workers=n_workers, threads_per_worker=1, **options) as cluster,
    ):
        yield cluster


@contextmanager
def connect(*, scheduler: str | None = None, workers: int | None = None) -> Iterator[None]:
    """Make a Dask cluster the current one inside a `with` block, for `scan(..., distributed=True)`.

    Parameters
    ----------
    scheduler : str, optional
        The address of a running cluster.
    workers : int, optional
        Or the number of processes to start on this machine, with settings that suit slicespan's passes.
    """
    if bool(scheduler) == bool(workers):
        raise OptionError(f"Give {option('scheduler')} or {option('workers')}, not both.")
    distributed = require("distributed", "dask")
    with ExitStack() as stack:
        address = stack.enter_context(local_cluster(workers)) if workers else scheduler
        try:
            stack.enter_context(distributed.Client(address, timeout=10))
        except (OSError, ValueError) as error:
            raise DataError(f"The scheduler at {address} cannot be reached: {error}") from error
        yield
