"""The model file: a NumPy .npz archive with a JSON header, and no pickle."""

import json
import math
import os
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

import slicespan

from .atomic import atomic_write
from .core.arrays import Array
from .errors import ModelFileError
from .estimators.inspection import final_step, steps_of
from .estimators.projection import Columned

FORMAT, VERSION = "slicespan-model", 1
_MAX_HEADER_BYTES = 2**28

# The only classes, besides the estimators, that a file can name. A file holds their attributes, and never code.
_PARTS = {
    "core.bases": ["Cells", "Curve", "Residual", "Slices", "Smooth"],
    "core.intervals": ["Calibration"],
    "core.kernels": ["Kernel"],
    "core.linearity": ["Linearity"],
    "core.link": ["BlendedLink", "PiecewiseLink", "SplineLink"],
    "core.novelty": ["Envelope"],
    "core.prototypes": ["Prototypes"],
    "core.pool": ["Pool"],
    "core.regimes": ["Regimes"],
    "core.running": ["Running"],
    "core.solver": ["Pencil"],
    "core.student": ["Tails"],
    "core.tally": ["Tally"],
    "core.tuning": ["Validation"],
    "core.whitening": ["Prior"],
    "data.schema": ["Schema"],
    "estimators.combiners": ["ByBases", "ByRegimes"],
    "estimators.history": ["History"],
}
_HOMES = {name: f"slicespan.{module}" for module, names in _PARTS.items() for name in names}
_HOMES["Pipeline"] = "sklearn.pipeline"


def _class_named(name: str) -> Any:
    """Return the class that a file may name so: a listed part, or a public estimator. Else None."""
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    kind = getattr(slicespan, name) if name in dir(slicespan) and name[0].isupper() else None
    return kind if isinstance(kind, type) and issubclass(kind, Columned) else None


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model, or a `Pipeline` of slicespan's estimators, atomically.

    Nothing with an entry for each training row is written, such as `StudentSIR.weights_`. A part that
    would need pickle, such as a callable basis or another library's link, is refused by name.
    """
    last = final_step(model)
    if isinstance(last, Columned) and not hasattr(last, "_schema"):
        raise ModelFileError(f"This {type(last).__name__} has not been fitted, so there is nothing to save.")
    arrays: dict[str, Any] = {}
    tree = _encode(model, arrays, "model")
    header = {"format": FORMAT, "version": VERSION, "written_by": slicespan.__version__, "model": tree}
    with atomic_write(path) as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` or the command line wrote, in this release or an earlier one."""
    try:
        with Path(path).expanduser().open("rb") as file:
            if not b"PK\x03\x04".startswith(start := file.read(4)):
                raise ModelFileError(f"{path} is not a slicespan model file.")
            if not start or not zipfile.is_zipfile(file):
                raise ModelFileError(f"{path} is truncated: it ends before the model does.")
            with zipfile.ZipFile(file) as archive:
                return _read(archive, os.fstat(file.fileno()).st_size, path)
    except (ModelFileError, MemoryError):
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise ModelFileError(f"{path} cannot be read: {error.strerror}.") from error
    except Exception as error:
        raise ModelFileError(f"{path} is damaged: {type(error).__name__}: {str(error)[:200]}") from error


def _read(archive: zipfile.ZipFile, file_size: int, path: Any) -> Any:
    if "header.npy" not in archive.namelist():
        raise ModelFileError(f"{path} is not a slicespan model file.")
    # Files are written uncompressed. The allowance is for one that a user has packed again.
    if sum(member.file_size for member in archive.infolist()) > 100 * file_size:
        raise ModelFileError(f"{path} is damaged: it declares far more data than it holds.")
    arrays = {name.removesuffix(".npy"): _read_array(archive, name) for name in archive.namelist()}
    header = json.loads(arrays["header"].tobytes()[:_MAX_HEADER_BYTES])
    if header.get("format") != FORMAT:
        raise ModelFileError(f"{path} is not a slicespan model file.")
    if header["version"] > VERSION:
        raise ModelFileError(
            f"{path} is from a newer release of slicespan (format version {header['version']}; this release reads "
            f"up to {VERSION}). Upgrade slicespan."
        )
    model = _decode(header["model"], arrays)
    for step in steps_of(model):
        step._check_loaded()
    return model


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(name) as member:
        version = np.lib.format.read_magic(member)
        read_header = (
            np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
        )
        shape, _, dtype = read_header(member)
        if math.prod(max(side, 1) for side in shape) * max(dtype.itemsize, 1) > max(
            archive.getinfo(name).file_size, 2**23
        ):
            raise ValueError(f"an array declares the shape {shape}, which is more than the file holds")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)


def _encode(value: Any, arrays: dict[str, Array], place: str) -> Any:
    """Return `value` as JSON, with its arrays moved to `arrays`. Objects of one key tag all other types."""
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else {"float": str(value)}
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"names": [str(name) for name in value]}
        arrays[key := f"a{len(arrays)}"] = value
        return {"array": key}
    if isinstance(value, list) and len(value) > 1 and all(_stackable(item, value[0]) for item in value):
        return {"rows": _encode(np.stack(value), arrays, place)}
    if isinstance(value, list | tuple):
        items = [_encode(item, arrays, place) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, dict):
        return {"dict": {key: _encode(item, arrays, f"{place}.{key}") for key, item in value.items()}}
    name = type(value).__name__
    if _class_named(name) is not type(value):
        what = getattr(value, "__name__", name)
        raise ModelFileError(f"{place} is {what}, which cannot be saved without pickle. Use a built-in one.")
    state = (
        {"steps": value.steps}
        if name == "Pipeline"
        else getattr(value, "_saved_state", lambda: vars(value))()
    )
    return {"class": name, "state": _encode(state, arrays, place)["dict"]}


def _stackable(item: Any, first: Any) -> bool:
    return (
        isinstance(item, np.ndarray)
        and item.ndim > 0
        and (item.shape, item.dtype) == (first.shape, first.dtype)
    )


def _decode(node: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(node, list):
        return [_decode(item, arrays) for item in node]
    match node:
        case {"float": str(text)}:
            return float(text)
        case {"names": list(names)}:
            return np.array(names, dtype=object)
        case {"array": str(key)}:
            return arrays[key]
        case {"rows": stacked}:
            return list(_decode(stacked, arrays))
        case {"tuple": list(items)}:
            return tuple(_decode(items, arrays))
        case {"dict": dict(entries)}:
            return {key: _decode(item, arrays) for key, item in entries.items()}
        case {"class": str(name), "state": dict(entries)}:
            return _rebuild(name, _decode({"dict": entries}, arrays))
        case dict():
            raise ValueError("the header has an entry of no known type")
    return node


def _rebuild(name: str, state: dict[str, Any]) -> Any:
    if (kind := _class_named(name)) is None:
        raise ValueError(f"the header names the unknown class {name!r}")
    if name == "Pipeline":
        return kind(state["steps"])
    if any(callable(getattr(kind, key, None)) or key.startswith("__") for key in state):
        raise ValueError(f"the header replaces a method of {name}")
    if not hasattr(kind, "get_params"):
        return kind(**state)
    instance = kind()
    vars(instance).update(state)
    return instance
