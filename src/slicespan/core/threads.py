"""Run work on all cores, with BLAS held to one thread meanwhile.

Python threads that each own a share of the rows beat BLAS's own threads on thin matrices, and
keep the separate thread pools of NumPy and SciPy from stalling each other.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Smaller jobs spend their time in Python, where threads only queue for the interpreter.
_VALUES_WORTH_A_THREAD = 2**16
# Items drawn beyond one a thread, so that none waits while the caller does a job itself.
_SPARE_ITEMS = 2
_worker = threading.local()


@cache
def _blas_libraries(with_scipy: bool) -> list[Any]:
    """SciPy brings a BLAS of its own, so the list is made again once that has loaded."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


class _BlasLimit:
    """BLAS settings belong to the process: the first caller in lowers them, the last out restores them.

    threadpoolctl lets only one thread change OpenBLAS's, the first that did. So hold this on the calling thread and
    not in a worker, and where a restoring has had no effect, remember what is still to be restored.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.original: dict[str, int] = {}
        self._libraries: list[Any] = []

    def __enter__(self) -> None:
        with self.lock:
            if not self.holders:
                self._libraries = _blas_libraries("scipy.linalg" in sys.modules)
                self.original = {
                    library.filepath: library.num_threads for library in self._libraries
                } | self.original
                for library in self._libraries:
                    library.set_num_threads(1)
            self.holders += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.holders -= 1
            for library in () if self.holders else self._libraries:
                library.set_num_threads(count := self.original[library.filepath])
                if library.num_threads == count:
                    del self.original[library.filepath]


one_blas_thread = _BlasLimit()


def n_threads() -> int:
    """Return how many threads to use: as many as BLAS was allowed, and one inside a worker."""
    if getattr(_worker, "busy", False):
        return 1
    with one_blas_thread:
        return max(1, min(one_blas_thread.original.values(), default=os.cpu_count() or 1))


@contextmanager
def as_worker() -> Iterator[None]:
    """Keep the enclosed work on this thread."""
    before = getattr(_worker, "busy", False)
    _worker.busy = True
    try:
        yield
    finally:
        _worker.busy = before


def parallel_map(
    function: Callable[[Item], Result], items: Iterable[Item], n_values: float = float("inf")
) -> Iterator[Result]:
    """Yield `function(item)` in order, drawing only a few items ahead so that memory stays bounded.

    `n_values` is about how many numbers one call works through. The caller holds `one_blas_thread`: a generator that
    held it could be left suspended, and never give it back.
    """
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2:
        yield from map(function, first)
        return

    def work(item: Item) -> Result:
        with as_worker():
            return function(item)

    items = chain(iter(first), items)
    del first
    threads = 1 if n_values < _VALUES_WORTH_A_THREAD else n_threads()
    if threads == 1:
        yield from map(work, items)
        return
    # The caller is one of the threads: drawing items can be work too, such as reading a file.
    pool = ThreadPoolExecutor(threads - 1)
    pending: deque[tuple[Future[Result], Item]] = deque()
    try:
        for item in items:
            pending.append((pool.submit(work, item), item))
            while pending and (len(pending) > threads + _SPARE_ITEMS or pending[0][0].done()):
                yield _oldest_result(work, pending)
        while pending:
            yield _oldest_result(work, pending)
    finally:
        pool.shutdown(cancel_futures=True)


def _oldest_result(work: Callable[[Item], Result], pending: deque[tuple[Future[Result], Item]]) -> Result:
    """Remove and return the first result. While it is under way, do jobs that no thread has begun."""
    for position in reversed(range(1, len(pending))):
        future, item = pending[position]
        if not pending[0][0].done() and future.cancel():
            own: Future[Result] = Future()
            pending[position] = own, item
            try:
                own.set_result(work(item))
            except Exception as error:
                # Raised in its turn, so that it does not overtake an earlier job's.
                own.set_exception(error)
    return pending.popleft()[0].result()
