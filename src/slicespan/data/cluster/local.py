"""A cluster of processes on this machine."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..formats.table import require
from . import dask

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
        dask.config.set(_LOCAL_SETTINGS),
        start(n_workers=n_workers, threads_per_worker=1, **options) as cluster,
    ):
        yield cluster
