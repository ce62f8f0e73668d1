"""Move a source's rows to an accelerator."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from ..core.chunk import Chunk
from ..errors import OptionError
from .memory import MemorySource
from .source import Derived, Source
from .tiling import AfterUpload


def on_device(source: Source, device: str | None) -> Source:
    """Rows that are in memory move once. Others move in large pieces, in each pass."""
    if device is None:
        return source
    upload = _uploader(device)
    if source.resident:
        return MemorySource([source.rows("").each(upload)], source.schema, source.label_counts())
    return _Uploaded(source, upload)


def _uploader(device: str) -> Callable[[Any], Any]:
    upload: Callable[[Any], Any] | None = None
    with suppress(ImportError):
        import torch

        upload = partial(torch.tensor, device=device)
    if device.startswith("cuda") and (upload is None or not torch.cuda.is_available()):
        with suppress(ImportError):
            import cupy

            upload = partial(_to_cupy, cupy, int(device.partition(":")[2] or 0))
    if upload is None:
        raise OptionError(f"The device {device!r} needs PyTorch or CuPy, and neither is installed.")
    try:
        upload(np.zeros(1))
    except Exception as error:
        raise OptionError(f"The device {device!r} cannot be used: {str(error).splitlines()[0]}") from error
    return upload


def _to_cupy(cupy: Any, number: int, values: Any) -> Any:
    with cupy.cuda.Device(number):
        return cupy.asarray(values)


class _Uploaded(Derived):
    def __init__(self, parent: Source, upload: Callable[[Any], Any]) -> None:
        super().__init__(parent)
        self._upload = upload

    def reduce(self, function: Callable[[Chunk], Any]) -> Any:
        return self._parent.reduce(AfterUpload(function, self._upload))
