"""Streams: against refitting on the union, and the cost and size of a long one."""

import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from slicespan import SIR, StreamSIR, save
from slicespan.datasets import make_stream

from .timing import duration, row, seconds, statsmodels_sir, table


def follow(blocks, **options):
    stream = StreamSIR(**options)
    for X, y, _ in blocks:
        stream.partial_fit(X, y)
    return stream


def main():
    table("Streams", "measure", "StreamSIR", "yardstick", "ratio")
    blocks = make_stream(n_blocks=200, block_size=2000, random_state=0)
    X, y = (np.concatenate([block[k] for block in blocks]) for k in (0, 1))
    peer = seconds(
        lambda: [statsmodels_sir(X[:end], y[:end], 20) for end in range(2000, len(y) + 1, 2000)], 1
    )
    for link in ("auto", None):
        ours = seconds(partial(follow, blocks, link=link), 3)
        name = "200 blocks of 2,000 × 20" + ", `link=None`" * (link is None)
        row(name, duration(ours), f"statsmodels on the union: {duration(peer)}", f"{peer / ours:.0f}× faster")
    random = np.random.default_rng(0)
    shapes = random.normal(size=(8, 5000)).cumsum(axis=1) / 50
    wide = [
        (F @ shapes + random.normal(size=(100, 5000)), F[:, 0], None)
        for F in random.normal(size=(20, 100, 8))
    ]
    ours, batch = seconds(partial(follow, wide), 3) / len(wide), seconds(partial(SIR().fit, *wide[0][:2]))
    row(
        "a block of 100 × 5,000",
        duration(ours),
        f"a batch fit: {duration(batch)}",
        f"{ours / batch:.1f}× the cost",
    )

    blocks, times, sizes = make_stream(n_blocks=10_050, random_state=0), {50: [], 9950: []}, {}
    streams = {count: follow(blocks[:count]) for count in times}
    # The two take turns, since a shared machine's speed wanders over a minute.
    for step, count in product(range(100), streams):
        start = time.perf_counter()
        streams[count].partial_fit(*blocks[count + step][:2])
        times[count].append(time.perf_counter() - start)
    with tempfile.TemporaryDirectory() as folder:
        for count, stream in streams.items():
            save(stream, Path(folder) / "state")
            sizes[count] = (Path(folder) / "state").stat().st_size
    early, late = map(np.median, times.values())
    row(
        "block 10,000 of 200 × 20",
        duration(late),
        f"block 100: {duration(early)}",
        f"{late / early:.2f}× the cost",
    )
    growth = (sizes[9950] - sizes[50]) / 9900
    row(
        "growth of the state file",
        f"{growth:.0f} bytes a block",
        "a direction: 160 bytes",
        f"{growth / 160:.1f}× the size",
    )
