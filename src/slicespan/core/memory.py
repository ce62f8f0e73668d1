"""Refuse at once a job that cannot fit in this machine's memory."""

import os

from ..errors import DataError


def physical_memory() -> float:
    if not hasattr(os, "sysconf"):
        return float("inf")
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def check_memory(job: str, n_bytes: float, remedy: str) -> None:
    if n_bytes > physical_memory():
        raise DataError(
            f"{job} needs about {n_bytes / 1e9:,.0f} GB of memory, and the machine has "
            f"{physical_memory() / 1e9:,.0f} GB. {remedy}"
        )
