"""Streams: against refitting on the union, and the cost and size of a long one."""

import tempfile
import time
from pathlib import Path

import numpy as np

from slicespan import StreamSIR, save
from slicespan.datasets import make_stream

from .timing import duration, row, seconds, statsmodels_sir, table


def follow(blocks):
    stream = StreamSIR()
    for X, y, _ in blocks:
        stream.partial_fit(X, y)
    return stream


def main():
    table("Streams", "measure", "StreamSIR", "yardstick", "ratio")
    blocks = make_stream(n_blocks=200, block_size=2000, random_state=0)
    X, y = (np.concatenate([block[k] for block in blocks]) for k in (0, 1))
    ours = seconds(lambda: follow(blocks), 3)
    peer = seconds(
        lambda: [statsmodels_sir(X[:end], y[:end], 20) for end in range(2000, len(y) + 1, 2000)], 1
    )
    row(
        "200 blocks of 2,000 × 20",
        duration(ours),
        f"statsmodels on the union: {duration(peer)}",
        f"{peer / ours:.0f}× faster",
    )

    stream, times, sizes = StreamSIR(), [], {}
    with tempfile.TemporaryDirectory() as folder:
        for number, (X, y, _) in enumerate(make_stream(n_blocks=10_050, random_state=0), 1):
            start = time.perf_counter()
            stream.partial_fit(X, y)
            times.append(time.perf_counter() - start)
            if number in (100, 10_000):
                save(stream, Path(folder) / "state")
                sizes[number] = (Path(folder) / "state").stat().st_size
    early, late = np.mean(times[50:150]), np.mean(times[-100:])
    row(
        "block 10,000 of 200 × 20",
        duration(late),
        f"block 100: {duration(early)}",
        f"{late / early:.2f}× the cost",
    )
    growth = (sizes[10_000] - sizes[100]) / 9900
    row(
        "growth of the state file",
        f"{growth:.0f} bytes a block",
        "a direction: 160 bytes",
        f"{growth / 160:.1f}× the size",
    )
