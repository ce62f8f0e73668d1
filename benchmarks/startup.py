"""How long commands take on a small file, beside the imports that none of them can do without."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from .timing import catalogue, duration, row, table

ROUNDS = 15
CALLS = {
    "predict": "predict m.npz t.csv -o out.csv",
    "transform": "transform m.npz t.csv -o out.csv",
    "show": "show m.npz",
    "fit --method sir": "fit t.csv --target y --method sir",
    "stream": "stream s.npz t.csv --target y",
}


def main():
    with tempfile.TemporaryDirectory() as folder:

        def run(*words):
            Path(folder, "s.npz").unlink(missing_ok=True)
            start = time.perf_counter()
            subprocess.run([sys.executable, *words], cwd=folder, check=True, capture_output=True)
            return time.perf_counter() - start

        X, y = catalogue(500, 10)
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(Path(folder, "t.csv"), index=False)
        run("-m", "slicespan", "fit", "t.csv", "--target", "y", "-o", "m.npz")
        calls = [["-c", "import numpy, pyarrow.csv, pyarrow.parquet, click"]]
        calls += [["-m", "slicespan", *call.split()] for call in CALLS.values()]
        bare, *times = np.median([[run(*call) for call in calls] for _ in range(ROUNDS)], axis=0)
    table(
        f"Commands on 500 × 10; importing NumPy, PyArrow and click takes {duration(bare)}",
        "command",
        "time",
        "ratio",
    )
    for name, own in zip(CALLS, times):
        row(f"`{name}`", duration(own), f"{own / bare:.2f}×")
