"""Where a study writes, and how."""

import argparse
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import slicespan

warnings.simplefilter("ignore", slicespan.FitWarning)


class Study:
    def __init__(self, file, description, data=None):
        """`data` describes a folder of real data that the study takes as its argument."""
        parser = argparse.ArgumentParser(description=description)
        if data:
            parser.add_argument("data", type=Path, help=data)
        parser.add_argument("--out", type=Path, default=Path(file).parent / "results" / Path(file).stem)
        parser.add_argument("--quick", action="store_true", help="few repetitions, to check that it runs")
        self.options = parser.parse_args()
        self.options.out.mkdir(parents=True, exist_ok=True)
        self._tables = self.options.out / "tables.md"
        self._tables.write_text("")

    def seeds(self, count):
        return range(2 if self.options.quick else count)

    def size(self, full, quick):
        return quick if self.options.quick else full

    def table(self, title, headings, rows):
        cells = ([f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows)
        lines = ["| " + " | ".join(row) + " |" for row in [headings, ["---"] * len(headings), *cells]]
        text = "\n".join([f"### {title}", "", *lines, "", ""])
        print(text, end="", flush=True)
        with self._tables.open("a", encoding="utf-8") as file:
            file.write(text)

    @contextmanager
    def figure(self, name, rows=1, columns=1):
        figure = Figure(figsize=(4.2 * columns, 3.4 * rows), layout="constrained")
        yield figure.subplots(rows, columns)
        for ax in figure.axes:
            ax.spines[["top", "right"]].set_visible(False)
        figure.savefig(self.options.out / f"{name}.png", dpi=110)


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))
