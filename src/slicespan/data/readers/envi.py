"""ENVI image cubes, as tables with a row for each pixel and a column for each band."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...errors import DataError
from ...model.schema import numeric_axis
from .gridded import GriddedTable
from .table import NUMBER, batch_rows, require

_DATA_SUFFIXES = ("", ".img", ".dat", ".raw", ".bsq", ".bil", ".bip", ".bin", ".cube", ".hyspex")
# The order in which each interleave stores lines (0), samples (1) and bands (2).
_AXES = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}
# Two wavelengths are one band if they differ by less than this share of the usual step between bands.
_SAME_BAND = 0.05


def find_header(path: Path) -> Path | None:
    if not path.name or path.name == "-":
        return None
    candidates = [path.with_name(path.name + ".hdr"), path.with_suffix(".hdr"), path.with_suffix(".HDR")]
    return next((header for header in candidates if header.is_file()), None)


class Cube(GriddedTable):
    def __init__(self, path: Path) -> None:
        envi = require("spectral.io.envi", "envi")
        self.path, self.header_path = path, find_header(path) or path
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Parameters with non-lowercase names")
            self.header: dict[str, Any] = envi.read_envi_header(str(self.header_path))
        absent = [
            key for key in ("lines", "samples", "bands", "data type", "interleave") if key not in self.header
        ]
        if absent:
            raise DataError(f"{self.header_path} does not give the cube's {absent[0]!r}.")
        self.shape = tuple(int(self.header[key]) for key in ("lines", "samples", "bands"))
        self.n_rows = self.shape[0] * self.shape[1]
        # Cameras that leave the byte order out are little-endian.
        order = ">" if int(self.header.get("byte order", 0)) else "<"
        self._dtype = np.dtype(envi.envi_to_dtype[self.header["data type"]]).newbyteorder(order)
        self._axes = _AXES.get(self.header["interleave"].lower(), ())
        if self._dtype.kind == "c" or not self._axes:
            raise DataError(f"{self.header_path}: only real BSQ, BIL and BIP cubes can be read.")
        self._offset = int(self.header.get("header offset", 0))
        self.data_path = self._find_data()
        self.wavelengths = self._per_band("wavelength", None)
        self._gains = self._per_band("data gain values", 1.0) / float(
            self.header.get("reflectance scale factor", 1)
        )
        self._offsets = self._per_band("data offset values", 0.0)
        self._bands = {name: band for band, name in enumerate(self._band_names())}
        good = self._per_band("bbl", 1.0)
        self.kinds = {name: NUMBER if good[band] else "bad band" for name, band in self._bands.items()}
        self._beside: Cube | None = None

    def _find_data(self) -> Path:
        stem = self.header_path.with_suffix("")
        endings = [*_DATA_SUFFIXES, *map(str.upper, _DATA_SUFFIXES)]
        candidates = (
            [stem.with_name(stem.name + end) for end in endings]
            if self.path == self.header_path
            else [self.path]
        )
        data = next((candidate for candidate in candidates if candidate.is_file()), None)
        if data is None:
            raise DataError(f"{self.header_path} has no data file beside it, such as {stem.name}.img.")
        needed = self._offset + self.n_rows * self.shape[2] * self._dtype.itemsize
        if data.stat().st_size < needed:
            raise DataError(
                f"{data} is truncated: it has {data.stat().st_size:,} bytes, and its header implies {needed:,}."
            )
        return data

    def _per_band(self, key: str, default: float | None) -> Any:
        if key not in self.header:
            return None if default is None else np.full(self.shape[2], default)
        values = np.array([float(value) for value in self.header[key] if value])
        if len(values) != self.shape[2]:
            raise DataError(
                f"{self.header_path}: {key!r} has {len(values)} entries for {self.shape[2]} bands."
            )
        return values

    def _band_names(self) -> list[str]:
        by_wavelength = [] if self.wavelengths is None else [f"{value:.10g}" for value in self.wavelengths]
        for names in (by_wavelength, self.header.get("band names", [])):
            if len(set(names)) == len(names) == self.shape[2]:
                return names
        return [f"band_{number}" for number in range(1, self.shape[2] + 1)]

    def find(self, name: str) -> str | None:
        titles = self.header.get("band names", [])
        return super().find(name) or (
            list(self._bands)[titles.index(name)] if name in titles[: self.shape[2]] else None
        )

    def files(self) -> list[Path]:
        return [self.header_path, self.data_path, *(self._beside.files() if self._beside else [])]

    def join(self, other: "Cube", names: Sequence[str]) -> None:
        """Add bands of another cube of the same scene as further columns."""
        if other.shape[:2] != self.shape[:2]:
            raise DataError(
                f"{other.path} has {other.shape[:2]} lines and samples, but {self.path} has {self.shape[:2]}."
            )
        if clash := set(other.resolve(names)) & set(self.kinds):
            raise DataError(
                f"Both cubes have a band named {clash.pop()!r}. Give the response a 'band names' entry."
            )
        self._beside = other
        self.kinds |= dict.fromkeys(other.resolve(names), NUMBER)

    def resolve(self, names: Sequence[str]) -> list[str]:
        axis = numeric_axis(names) if len(names) > 1 else None
        by_name = axis is None or self.wavelengths is None or all(name in self.kinds for name in names)
        resolved = super().resolve(names) if by_name else self._by_wavelength(axis, names)
        if bad := [name for name in resolved if self.kinds[name] == "bad band"]:
            raise DataError(
                f"{self.path} marks band {bad[0]} as bad, but it is needed. Fit a model without it."
            )
        return resolved

    def _by_wavelength(self, wanted: Any, titles: Sequence[str]) -> list[str]:
        own = self.wavelengths
        # One side may be in micrometres and the other in nanometres.
        wanted = wanted * 1000.0 ** np.round(np.log10(np.median(own) / max(np.median(wanted), 1e-9)) / 3)
        nearest = np.abs(own - wanted[:, None]).argmin(axis=1)
        gaps = np.abs(own[nearest] - wanted)
        if gaps.max() > _SAME_BAND * np.median(np.diff(np.sort(wanted))):
            worst = gaps.argmax()
            raise DataError(
                f"The wavelengths of {self.path} differ from the model's: the model has the column "
                f"{titles[worst]!r}, and the nearest band is at {own[nearest[worst]]:g}. Resample the cube."
            )
        names = list(self._bands)
        return [names[band] for band in nearest]

    def _step(self) -> int:
        return max(batch_rows(self.shape[2]) // self.shape[1], 1) * self.shape[1]

    def read(self, names: Sequence[str], first: int, last: int) -> list[Array]:
        own = [name for name in names if name in self._bands]
        bands = [self._bands[name] for name in own]
        stored = np.memmap(
            self.data_path, self._dtype, "r", self._offset, tuple(self.shape[axis] for axis in self._axes)
        )
        by_band = np.asarray(stored).transpose([self._axes.index(axis) for axis in (2, 0, 1)])
        raw = by_band[bands, first // self.shape[1] : last // self.shape[1]].reshape(len(bands), last - first)
        values = raw * self._gains[bands, None] + self._offsets[bands, None]
        if "data ignore value" in self.header:
            # A Python float is compared in the cube's own precision, as the value was stored.
            values[raw == float(self.header["data ignore value"])] = np.nan
        columns = dict(zip(own, values))
        if others := [name for name in names if name not in columns]:
            assert self._beside is not None
            columns |= zip(others, self._beside.read(others, first, last))
        return [columns[name] for name in names]
