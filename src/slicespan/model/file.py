"""The model file: a NumPy .npz archive with a JSON header, and no pickle."""

import json
import math
import os
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

import slicespan

from ..atomic import atomic_write
from ..core.arrays import Array
from ..errors import DataError, ModelFileError, OptionError
from .fields import Malformed, Place
from .format import MODEL, VERSION
from .model import Fitted, Model, model_of

FilePath = str | os.PathLike[str]
FORMAT = "slicespan-model"
_MAX_HEADER_BYTES = 2**28


def save(model: Fitted, path: FilePath) -> None:
    """Write a `Model`, a fitted estimator, or a `Pipeline` of slicespan's estimators, atomically.

    Nothing with an entry for each training row is written, such as `StudentSIR.weights_`. A part that
    would need pickle, such as a callable basis or another library's link, is refused by name.

    Examples
    --------
    >>> import slicespan as ss
    >>> X, y, _ = ss.datasets.make_model(random_state=0)
    >>> ss.save(ss.SIR(1).fit(X, y), "model.npz")
    >>> ss.load("model.npz")
    SIR(n_components=1)
    """
    try:
        tree, arrays = _written(model_of(model))
        # Whatever saves must load.
        MODEL.read(tree, Place("model", arrays, {}))
    except (Malformed, OptionError) as error:
        raise ModelFileError(f"The model cannot be saved: {error}") from error
    header = {"format": FORMAT, "version": VERSION, "written_by": slicespan.__version__, "model": tree}
    with atomic_write(path) as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def _written(model: Model) -> tuple[Any, dict[str, Any]]:
    arrays: dict[str, Array] = {}
    return MODEL.write(model, Place("model", arrays, {})), arrays


def load_model(path: FilePath) -> Model:
    """Read a file that `save` or the command line wrote, in this release or an earlier one.

    Returns
    -------
    Model
        `load` returns a scikit-learn estimator instead, which takes a second longer to import.
    """
    try:
        with Path(path).expanduser().open("rb") as file:
            if not b"PK\x03\x04".startswith(start := file.read(4)):
                raise ModelFileError(f"{path} is not a slicespan model file.")
            if not start or not zipfile.is_zipfile(file):
                raise ModelFileError(f"{path} is truncated: it ends before the model does.")
            with zipfile.ZipFile(file) as archive:
                return _read(archive, os.fstat(file.fileno()).st_size, path)
    except MemoryError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise ModelFileError(f"{path} cannot be read: {error.strerror}.") from error
    except Exception as error:
        if isinstance(error, ModelFileError) and str(path) in str(error):
            raise
        kind = "" if isinstance(error, Malformed) else f"{type(error).__name__}: "
        raise ModelFileError(f"{path} is damaged: {kind}{str(error)[:200]}") from error


def _read(archive: zipfile.ZipFile, file_size: int, path: Any) -> Model:
    if "header.npy" not in archive.namelist():
        raise ModelFileError(f"{path} is not a slicespan model file.")
    # Files are written uncompressed. The allowance is for one that a user has packed again.
    if sum(member.file_size for member in archive.infolist()) > 100 * file_size:
        raise Malformed("it declares far more data than it holds.")
    arrays = {name.removesuffix(".npy"): _read_array(archive, name) for name in archive.namelist()}
    header = json.loads(arrays["header"].tobytes()[:_MAX_HEADER_BYTES])
    if header.get("format") != FORMAT:
        raise ModelFileError(f"{path} is not a slicespan model file.")
    if header["version"] > VERSION:
        raise ModelFileError(
            f"{path} is from a newer release of slicespan (format version {header['version']}; this release reads "
            f"up to {VERSION}). Upgrade slicespan."
        )
    tree = header["model"]
    if header["version"] == 1:
        from .version1 import converted

        tree, arrays = _written(converted(tree, arrays))
    model = MODEL.read(tree, Place("model", arrays, {}))
    _try_out(model)
    return model


def _try_out(model: Model) -> None:
    """Apply the model to one row, so that parts that do not fit together fail here and not in use."""
    with np.errstate(all="ignore"), suppress(DataError):
        model.encode(np.ones((1, model.first_design.inputs.n_features)))
    if (reduction := model.reduction) is None:
        return
    if model.method is None or min(len(reduction.leading), len(reduction.eigenvalues)) < max(
        reduction.dimension, 1
    ):
        raise Malformed("the directions do not fit the dimension")
    for name, value in reduction.chosen.items():
        if np.asarray(value).dtype.kind not in ("U" if name == "regularization" else "if") or (
            name == "alpha" and np.ndim(value)
        ):
            raise Malformed(f"the chosen {name} is {value!r}")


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


def opened(model: "Fitted | FilePath") -> tuple[Model, list[Path]]:
    """Return a model, and its file if it was given by one."""
    if isinstance(model, str | os.PathLike):
        return load_model(model), [Path(model)]
    return model_of(model), []
