"""NumPy's .npy files: a matrix, whose columns are named x0, x1, …, or a structured array."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...core.arrays import Array
from ...errors import DataError
from .gridded import GriddedTable


class NpyTable(GriddedTable):
    def __init__(self, path: Path) -> None:
        self.path = path
        array = np.load(path, mmap_mode="r", allow_pickle=False)
        fields = array.dtype.names
        if array.ndim != (1 if fields else 2) or any(array.dtype[name].shape for name in fields or ()):
            raise DataError(f"{path} holds an array of shape {array.shape}, not a table of rows and columns.")
        self.n_rows = len(array)
        self._classify(fields or [f"x{k}" for k in range(array.shape[1])])

    def read(self, names: Sequence[str], first: int, last: int) -> list[Array]:
        rows = np.asarray(np.load(self.path, mmap_mode="r", allow_pickle=False)[first:last])
        if rows.dtype.names:
            return [rows[name].copy() for name in names]
        return list(rows.T[[int(name[1:]) for name in names]])
