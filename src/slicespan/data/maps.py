"""Write a cube's results as maps: ENVI or PNG."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ..atomic import atomic_write
from ..core.arrays import Array
from .readers.envi import Cube
from .readers.table import require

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


def write_envi(
    data_path: Path,
    header_path: Path,
    names: list[str],
    classes: tuple[Any, ...],
    results: Iterable[tuple[Array, list[Any]]],
    cube: Cube,
) -> None:
    lines, samples, _ = cube.shape
    entries: dict[str, Any] = {"samples": samples, "lines": lines, "bands": len(names), "header offset": 0}
    entries |= {"file type": "ENVI Standard", "data type": 4, "interleave": "bip", "byte order": 0}
    entries |= {"data ignore value": "nan", "band names": [re.sub(r"[{},\n]", " ", name) for name in names]}
    if classes:
        entries["class names"] = [name.removeprefix("p_") for name in entries["band names"][1:-1]]
    # The reader split each entry at its commas. A coordinate system's text has no spaces after them.
    for key in filter(cube.header.__contains__, _MAP_KEYS):
        value, comma = cube.header[key], "," if key == "coordinate system string" else ", "
        entries[key] = "{" + comma.join(value) + "}" if isinstance(value, list) else value
    with atomic_write(header_path) as header, atomic_write(data_path) as data:
        for values, _ in results:
            data.write(values.astype("<f4").tobytes())
        require("spectral.io.envi", "envi").write_envi_header(header.name, entries)


def write_png(
    path: Path, classes: tuple[Any, ...], results: Iterable[tuple[Array, list[Any]]], cube: Cube
) -> None:
    """Colour the first result from its 2% point to its 98% point, or by class. A very large cube is thinned."""
    from matplotlib import colormaps
    from matplotlib.colors import to_hex
    from matplotlib.image import imsave

    lines, samples, _ = cube.shape
    step, first, kept = -(-max(lines, samples) // _PNG_SIDE), 0, []
    for values, _ in results:
        block = values[:, 0].reshape(-1, samples)
        kept.append(block[-first % step :: step, ::step].astype(np.float32))
        first += len(block)
    image = np.vstack(kept)
    low, high = np.nanquantile(image, [0.02, 0.98]) if np.isfinite(image).any() else (0, 1)
    colours, scale = colormaps["viridis"], f"viridis from {low:.6g} to {high:.6g}"
    if classes:
        colours = colormaps["tab10" if len(classes) <= 10 else "turbo"]
        low, high = -0.5, max(len(classes), 10) - 0.5
        scale = "; ".join(
            f"{to_hex(colours((k - low) / (high - low)))} {label}" for k, label in enumerate(classes)
        )
    with atomic_write(path) as file:
        imsave(file, image, vmin=low, vmax=high, cmap=colours, format="png", metadata={"Description": scale})
