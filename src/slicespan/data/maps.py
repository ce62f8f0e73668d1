"""Write a cube's results as maps: ENVI or PNG."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ..atomic import atomic_write
from ..core.arrays import Array
from .readers.envi import Cube

Results = Iterable[tuple[Array, list[Any]]]
_MAP_KEYS = (
    "map info",
    "coordinate system string",
    "projection info",
    "geo points",
    "pixel size",
    "x start",
    "y start",
    "rpc info",
)
_PNG_SIDE = 4096


def write_envi(data_path: Path, header_path: Path, names: list[str], results: Results, cube: Cube) -> None:
    lines, samples, _ = cube.shape
    entries: dict[str, Any] = {"samples": samples, "lines": lines, "bands": len(names), "header offset": 0}
    entries |= {"file type": "ENVI Standard", "data type": 4, "interleave": "bip", "byte order": 0}
    entries |= {"data ignore value": "nan", "band names": names}
    entries |= {key: cube.header[key] for key in _MAP_KEYS if key in cube.header}
    with atomic_write(header_path) as header, atomic_write(data_path) as data:
        for values, _ in results:
            data.write(values.astype("<f4").tobytes())
        header.write(b"ENVI\n")
        for key, value in entries.items():
            # The reader split a coordinate system's text at its commas, and it has no spaces after them.
            comma = "," if key == "coordinate system string" else ", "
            header.write(
                f"{key} = {'{' + comma.join(value) + '}' if isinstance(value, list) else value}\n".encode()
            )


def write_png(path: Path, results: Results, cube: Cube) -> None:
    """Colour the first result from its 2% point to its 98% point. A very large cube is thinned."""
    from matplotlib.image import imsave

    lines, samples, _ = cube.shape
    step, first, kept = -(-max(lines, samples) // _PNG_SIDE), 0, []
    for values, _ in results:
        block = values[:, 0].reshape(-1, samples)
        kept.append(block[-first % step :: step, ::step].astype(np.float32))
        first += len(block)
    image = np.vstack(kept)
    low, high = np.nanquantile(image, [0.02, 0.98]) if np.isfinite(image).any() else (0, 1)
    with atomic_write(path) as file:
        scale = {"Description": f"viridis from {low:.6g} to {high:.6g}"}
        imsave(file, image, vmin=low, vmax=high, cmap="viridis", format="png", metadata=scale)
