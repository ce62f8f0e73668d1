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
        self.classify(fields or [f"x{k}" for k in range(array.shape[1])])

    def _rows(self, first: int, last: int) -> Array:
        return np.asarray(np.load(self.path, mmap_mode="r", allow_pickle=False)[first:last])

    def read(self, names: Sequence[str], first: int, last: int) -> list[Array]:
        rows = self._rows(first, last)
        return [(rows[name] if rows.dtype.names else rows[:, int(name[1:])]).copy() for name in names]

    def read_matrix(self, names: Sequence[str], first: int, last: int) -> Array:
        rows = self._rows(first, last)
        if rows.dtype.names:
            return super().read_matrix(names, first, last)
        return rows.take([int(name[1:]) for name in names], axis=1).astype(float, copy=False)
