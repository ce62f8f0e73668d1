"""ENVI image cubes, as tables with a row for each pixel and a column for each band."""

import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...errors import DataError
from ...model.schema import numeric_axis
from .decoding import decoded_blocks
from .gridded import GriddedTable
from .table import NUMBER, Table, batch_rows, plain, require

_DATA_SUFFIXES = ("", ".img", ".dat", ".raw", ".bsq", ".bil", ".bip", ".bin", ".cube", ".hyspex", ".sli")
_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".sta", ".xml", ".enp", ".ovr")
_LIBRARY = "envi spectral library"
_RAW_TYPES = ("", "envi", "envi standard", "envi classification", "other", _LIBRARY)
_NANOMETRES = {"nanometers": 1.0, "nm": 1.0, "micrometers": 1e3, "microns": 1e3, "um": 1e3, "µm": 1e3}
_NANOMETRES |= {
    "angstroms": 0.1,
    "millimeters": 1e6,
    "mm": 1e6,
    "centimeters": 1e7,
    "cm": 1e7,
    "meters": 1e9,
    "m": 1e9,
}
# Two wavelengths are one band if they differ by less than this share of the usual step between bands.
_SAME_BAND = 0.05


def is_beside_a_cube(path: Path) -> bool:
    """Say whether a file is a cube's picture or sidecar, which a glob can match by its name."""
    header = find_header(path) or find_header(path.with_suffix(""))
    if header is None or header == path or path.suffix.lower() in _DATA_SUFFIXES:
        return False
    return path.suffix.lower() in _PICTURES or _usual_data_file(header) is not None


def _usual_data_file(header: Path) -> Path | None:
    stem, endings = header.with_suffix(""), [*_DATA_SUFFIXES, *map(str.upper, _DATA_SUFFIXES)]
    return next((path for end in endings if (path := stem.with_name(stem.name + end)).is_file()), None)


def open_envi(path: Path) -> Table:
    """Return a cube, or a spectral library as a table with a row for each spectrum."""
    header_path = find_header(path) or path
    if path.suffix.lower() in _PICTURES:
        raise DataError(
            f"{path} is a picture or a sidecar, and not the data of {header_path.name}. Name the header."
        )
    header = _read_header(header_path)
    if (kind := plain(header.get("file type", ""))) not in _RAW_TYPES:
        raise DataError(
            f"{header_path} describes a file of type {header['file type']}, not raw pixels. "
            "Convert it to ENVI Standard."
        )
    if int(header.get("file compression", 0)):
        raise DataError(
            f"{header_path} describes a compressed cube. Decompress it, and remove 'file compression'."
        )
    if kind != _LIBRARY:
        return Cube(path, header_path, header)
    # A library is one band with a line for each spectrum. That is also a BIP cube of one sample a line.
    return Library(
        path, header_path, header | {"samples": "1", "bands": header["samples"], "interleave": "bip"}
    )


def _read_header(path: Path) -> dict[str, Any]:
    envi = require("spectral.io.envi", "envi")
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Parameters with non-lowercase names")
        # spectral reads a header in this machine's own encoding, whatever it was written in.
        copy = Path(folder) / "header"
        copy.write_text("".join(decoded_blocks([path.read_bytes()], str(path))), "locale", errors="replace")
        # Cameras that leave the byte order out are little-endian.
        header = {"byte order": "0"} | envi.read_envi_header(str(copy))
    envi.check_compatibility(header)
    return header


def find_header(path: Path) -> Path | None:
    if not path.name or path.name == "-":
        return None
    candidates = [path.with_name(path.name + ".hdr"), path.with_suffix(".hdr"), path.with_suffix(".HDR")]
    return next((header for header in candidates if header.is_file()), None)


class Cube(GriddedTable):
    def __init__(self, path: Path, header_path: Path, header: dict[str, Any]) -> None:
        self.path, self.header_path, self.header = path, header_path, header
        self._params = vars(require("spectral.io.envi", "envi").gen_params(header))
        self.shape = tuple(int(header[key]) for key in ("lines", "samples", "bands"))
        self.n_rows, self._interleave = self.shape[0] * self.shape[1], header["interleave"].lower()
        if np.dtype(self._params["dtype"]).kind == "c" or self._interleave not in ("bsq", "bil", "bip"):
            raise DataError(f"{header_path}: only real BSQ, BIL and BIP cubes can be read.")
        self.data_path = self._find_data()
        self.wavelengths = self._per_band("wavelength", None)
        # A scale factor gives reflectance from the stored numbers, and gains give radiance. The first wins, as in
        # spectral.
        self._gains, self._offsets = (
            self._per_band("data gain values", 1.0),
            self._per_band("data offset values", 0.0),
        )
        if (factor := float(header.get("reflectance scale factor", 1))) != 1:
            self._gains, self._offsets = np.full(self.shape[2], 1 / factor), np.zeros(self.shape[2])
        self._bands = {name: band for band, name in enumerate(self._band_names())}
        good = self._per_band("bbl", 1.0)
        self.kinds = {name: NUMBER if good[band] else "bad band" for name, band in self._bands.items()}
        self._beside: Cube | None = None

    def _find_data(self) -> Path:
        data = _usual_data_file(self.header_path) if self.path == self.header_path else self.path
        if data is None:
            raise DataError(
                f"{self.header_path} has no data file beside it, such as {self.header_path.stem}.img."
            )
        needed = (
            self._params["offset"] + self.n_rows * self.shape[2] * np.dtype(self._params["dtype"]).itemsize
        )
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

    @property
    def image(self) -> "Cube | None":
        return self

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
        own, units = (
            self.wavelengths,
            plain(self.header.get("wavelength units", "unknown")).replace("metre", "meter"),
        )
        if units in _NANOMETRES:
            own = own * _NANOMETRES[units]
        elif units == "wavenumber" and "nm" in titles[0].lower():
            own = 1e7 / own
        if units in _NANOMETRES or units in ("unknown", ""):
            # The model's names may be in micrometres, and so may a cube that does not give its units.
            stated = units in _NANOMETRES and "nm" in titles[0].lower()
            wanted = wanted * (
                1
                if stated
                else 1000.0 ** np.round(np.log10(np.median(own) / max(np.median(wanted), 1e-9)) / 3)
            )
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

    def scaling(self, names: Sequence[str]) -> tuple[Array, Array] | None:
        cubes = [self if name in self._bands or self._beside is None else self._beside for name in names]
        gains, offsets = (
            np.array([cube.band_scaling(name) for cube, name in zip(cubes, names)]).reshape(-1, 2).T
        )
        return (gains, offsets) if (gains != 1).any() or offsets.any() else None

    def band_scaling(self, name: str) -> tuple[float, float]:
        return self._gains[self._bands[name]], self._offsets[self._bands[name]]

    def _stored(self) -> Array:
        """Return the cube by line, sample and band."""
        module = require(f"spectral.io.{self._interleave}file", "envi")
        params = SimpleNamespace(**self._params | {"filename": str(self.data_path)})
        return np.asarray(
            getattr(module, f"{self._interleave.title()}File")(params).open_memmap(interleave="bip")
        )

    def _step(self) -> int:
        return max(batch_rows(self.shape[2]) // self.shape[1], 1) * self.shape[1]

    def read(self, names: Sequence[str], first: int, last: int) -> list[Array]:
        own = [name for name in names if name in self._bands]
        bands = [self._bands[name] for name in own]
        lines = self._stored()[first // self.shape[1] : last // self.shape[1]]
        raw = lines.transpose(2, 0, 1)[bands].reshape(len(bands), last - first)
        values = raw.astype(float)
        if "data ignore value" in self.header:
            # A Python float is compared in the cube's own precision, as the value was stored.
            values[raw == float(self.header["data ignore value"])] = np.nan
        columns = dict(zip(own, values))
        if others := [name for name in names if name not in columns]:
            assert self._beside is not None
            columns |= zip(others, self._beside.read(others, first, last))
        return [columns[name] for name in names]


class Library(Cube):
    """Its rows are named, and make no map."""

    def __init__(self, path: Path, header_path: Path, header: dict[str, Any]) -> None:
        super().__init__(path, header_path, header)
        self._titles = np.array(header.get("spectra names", []), dtype=str)
        if len(self._titles) == self.n_rows:
            self.kinds = {"name": "text"} | self.kinds

    @property
    def image(self) -> None:
        return None

    def read(self, names: Sequence[str], first: int, last: int) -> list[Array]:
        bands = iter(super().read([name for name in names if name != "name"], first, last))
        return [self._titles[first:last] if name == "name" else next(bands) for name in names]
