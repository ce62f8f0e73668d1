"""A table of a FITS file, with its null values and scaling applied."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...errors import DataError
from .gridded import GriddedTable
from .table import distinct_names, plain, require


class FitsTable(GriddedTable):
    def __init__(self, path: Path, wanted: Sequence[str]) -> None:
        """Open the first table that has the most of the `wanted` columns."""
        self.path, fits = path, require("astropy.io.fits", "fits")
        with self._units() as units:
            tables = [k for k, unit in enumerate(units) if isinstance(unit, fits.BinTableHDU | fits.TableHDU)]
            if not tables:
                raise DataError(f"{path} holds no table, only images.")
            self._number = max(tables, key=lambda k: _count_known(wanted, units[k].columns.names))
        with self._table() as hdu:
            self.n_rows = hdu.header["NAXIS2"]
            head = hdu.data[:1]
            # A column of vectors, such as five magnitudes, becomes a column for each element.
            places = [
                (name if head[name].ndim == 1 else f"{name}_{k}", name, k)
                for name in hdu.columns.names
                for k in range(int(np.prod(head[name].shape[1:])))
            ]
        names = distinct_names([place[0] for place in places], self.label)
        self._places = {name: place[1:] for name, place in zip(names, places)}
        self.classify(names)

    @contextmanager
    def _units(self) -> Iterator[Any]:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "File may have been truncated")
            with require("astropy.io.fits", "fits").open(self.path) as units:
                yield units

    @contextmanager
    def _table(self) -> Iterator[Any]:
        with self._units() as units:
            yield units[self._number]

    def read(self, names: Sequence[str], first: int, last: int) -> list[Array]:
        columns: list[Array] = []
        with self._table() as hdu:
            rows = hdu.data[first:last]
            stored = rows.view(np.ndarray)
            for field, element in (self._places[name] for name in names):
                values, raw = (np.asarray(whole[field]) for whole in (rows, stored))
                if values.ndim > 1:
                    values = values.reshape(len(values), -1)[:, element]
                    raw = (
                        raw.reshape(len(raw), -1)[:, element] if raw.size == np.size(rows[field]) else values
                    )
                values = np.char.rstrip(values) if values.dtype.kind in "SU" else values.copy()
                columns.append(np.ma.masked_array(values, _is_null(raw, values, hdu.columns[field].null)))
        return columns


def _is_null(raw: Array, values: Array, null: Any) -> Any:
    """TNULL names a stored value, before scaling. A text table stores text, and logicals store a zero byte."""
    if raw.dtype.kind == "S" and values.dtype.kind not in "SU":
        return np.isin(np.char.strip(raw), [b"", str(null).strip().encode()])
    if values.dtype.kind == "b" and raw.dtype == np.int8:
        return raw == 0
    if null in (None, "") or raw.dtype.kind not in "iu":
        return False
    # For unsigned columns astropy writes the value after scaling. Other writers take an end of the stored range.
    after_scaling = values.dtype.kind == "u" and null >= 0 and null != np.iinfo(raw.dtype).max
    return (values if after_scaling else raw) == null


def _count_known(wanted: Sequence[str], names: Sequence[str]) -> int:
    own = set(map(plain, names))
    return sum(plain(name) in own or plain(name).rpartition("_")[0] in own for name in wanted)
