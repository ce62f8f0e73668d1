import threading
import time

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from slicespan.core.chunk import Chunk
from slicespan.core.threads import parallel_map
from slicespan.data.tiling import reduce_chunks


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_results_come_in_order_and_few_items_are_drawn_ahead(threads):
    drawn, workers = [], set()

    def items():
        for item in range(40):
            drawn.append(item)
            yield item

    def slowly(item):
        workers.add(threading.get_ident())
        time.sleep(0.001 * (item % 3))
        return item

    with threadpool_limits(threads):
        for position, result in enumerate(parallel_map(slowly, items())):
            assert result == position >= len(drawn) - threads - 3
    assert position == 39
    assert len(workers) <= threads


def test_the_first_fault_is_raised_though_a_later_one_happens_sooner():
    def fail(item):
        time.sleep(0.05 * (item == 0))
        raise ValueError(item)

    with threadpool_limits(2), pytest.raises(ValueError, match="0"):
        list(parallel_map(fail, range(9)))


def test_blas_has_one_thread_in_every_worker_of_a_pass():
    def counts(rows):
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    with threadpool_limits(2):
        assert set(reduce_chunks(counts, [Chunk(np.ones((5, 2)))] * 6)) == {1}
