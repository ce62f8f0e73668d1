"""Arrays of other libraries: those that stay on their device, those that come to the host, and those refused."""

import sys
from typing import Any

import numpy as np
from scipy import sparse

from ..errors import DataError


def is_dask(values: Any) -> bool:
    return "dask" in sys.modules and hasattr(values, "__dask_graph__") and _library(values) != "xarray"


def _library(values: Any) -> str:
    return type(values).__module__.partition(".")[0]


def unwrapped(values: Any, name: str) -> Any:
    """Return the array inside an xarray, which may be a lazy one."""
    if _library(values) != "xarray":
        return values
    if hasattr(values, "data_vars"):
        raise DataError(f"{name} is an xarray Dataset. Pass {name}.to_dataframe(), or one DataArray.")
    return values.data


def is_device_array(values: Any) -> bool:
    if isinstance(values, np.ndarray | list):
        return False
    from array_api_compat import is_array_api_obj

    return is_array_api_obj(values)


def workable(values: Any, name: str) -> Any:
    """Return an array that can be cast to float64 where it lives. Frames and lists pass unchanged."""
    library = _library(values)
    if (
        sparse.issparse(values)
        or library in ("sparse", "cupyx")
        or (library == "torch" and "sparse" in str(values.layout))
    ):
        how = {"torch": "to_dense", "sparse": "todense"}.get(library, "toarray")
        raise TypeError(f"{name} is sparse, but dense data is required. Convert it with {name}.{how}().")
    if isinstance(values, dict):
        import pyarrow as pa

        return pa.table(values)
    if is_dask(values):
        return values.compute()
    # JAX silently makes float64 into float32, unless it was told otherwise at start-up.
    values = np.asarray(values) if library in ("jax", "jaxlib") else values
    if isinstance(values, np.ndarray):
        return values.astype(np.float32) if values.dtype.name.startswith(("bfloat", "float8_")) else values
    if not is_device_array(values):
        return values
    if "complex" in str(values.dtype):
        raise DataError(f"Complex data not supported: {name} must hold real numbers.")
    if library == "torch":
        # Apple's GPUs have no float64, and NumPy has no floats of 8 bits nor bfloat16.
        values = values.detach().cpu() if values.device.type == "mps" else values.detach()
        return values.float() if values.is_floating_point() and values.element_size() < 4 else values
    return values
