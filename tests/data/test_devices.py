"""Arrays of other libraries. array-api-strict stands in for a GPU, and PyTorch is used where it is installed."""

import threading
from types import SimpleNamespace

import array_api_strict
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from array_api_strict._array_object import Array as StrictArray

import slicespan as ss
from slicespan.core.arrays import sum_by, to_host
from slicespan.data import device, files, tiling

X, Y, _ = ss.datasets.make_model("III", 3000, 5, law="student", random_state=0)
GPU = array_api_strict.Device("device1")


def upload(values):
    return array_api_strict.asarray(values, device=GPU)


@pytest.fixture
def like_cupy(monkeypatch):
    """Make the stand-in's arrays work only while their device is current, and note the threads and sizes."""
    local, seen = threading.local(), SimpleNamespace(threads=set(), largest=0)
    new = StrictArray._new.__func__

    def checked(cls, values, /, device):
        # Views launch no kernel.
        if device == GPU and getattr(values, "base", None) is None:
            assert getattr(local, "depth", 0), "the device is not current"
            seen.threads.add(threading.current_thread())
            seen.largest = max(seen.largest, np.size(values))
        return new(cls, values, device=device)

    def step(change):
        return lambda *_: setattr(local, "depth", getattr(local, "depth", 0) + change)

    for name, value in {"use": step(0), "__enter__": step(1), "__exit__": step(-1)}.items():
        monkeypatch.setattr(type(GPU), name, value, raising=False)
    monkeypatch.setattr(StrictArray, "_new", classmethod(checked))
    return seen


def uploaded(values):
    with GPU:
        return upload(values)


@pytest.mark.parametrize(
    "kind", [ss.SIR, ss.StudentSIR, ss.RefinedSIR, ss.SAVE, ss.PHD, ss.SIRRegressor, ss.StreamSIR]
)
@pytest.mark.parametrize("weights", [None, np.arange(3000) % 3, 1 + np.sin(np.arange(3000))])
def test_work_runs_on_one_thread_with_its_device_current(kind, weights, like_cupy):
    model = kind().fit(uploaded(X), uploaded(Y), None if weights is None else uploaded(weights))
    expected = kind().fit(X, Y, weights).transform(X)
    np.testing.assert_allclose(to_host(model.transform(uploaded(X))), expected, atol=1e-6)
    assert like_cupy.threads == {threading.current_thread()}


def test_many_rows_are_refined_and_reweighted_on_the_device(like_cupy):
    rows, y, _ = ss.datasets.make_model("I", 400_000, 4, law="student", random_state=0)
    for kind in (ss.StudentSIR, ss.RefinedSIR):
        found, expected = kind(1).fit(uploaded(rows), uploaded(y)), kind(1).fit(rows, y)
        np.testing.assert_allclose(found.components_, expected.components_, atol=1e-6)


@pytest.mark.parametrize("size", [10, 64, 65, 1000])
def test_a_huge_value_spoils_no_other_bin_and_the_one_hot_matrix_is_bounded(size, like_cupy, monkeypatch):
    monkeypatch.setattr("slicespan.core.arrays._ONE_HOT_ROWS", 100)
    index, values = np.arange(3000) * 7 % size, X[:, :2].copy()
    values[0] = 1e30
    with GPU:
        found = to_host(sum_by(upload(index), size, upload(values)))
    np.testing.assert_allclose(found, sum_by(index, size, values), rtol=1e-9)
    assert like_cupy.largest <= 6400


def test_a_large_file_goes_up_in_large_pieces(like_cupy, monkeypatch):
    pd.DataFrame(X).add_prefix("x").assign(y=Y).to_parquet("t.parquet", row_group_size=100)
    pieces = []
    monkeypatch.setattr(files, "MEMORY_BYTES", 1000)
    monkeypatch.setattr(tiling, "_DEVICE_TILE_BYTES", 8 * 5 * 1500)
    monkeypatch.setattr(
        device, "_uploader", lambda _: lambda values: pieces.append(len(values)) or uploaded(values)
    )
    found = ss.StudentSIR(2).fit(ss.scan("t.parquet", target="y", device="cuda:1"))
    np.testing.assert_allclose(found.components_, ss.StudentSIR(2).fit(X, Y).components_, atol=1e-6)
    assert min(pieces) >= 1500


def test_numpy_x_takes_a_dask_y():
    found = ss.SIR(2).fit(X, da.from_array(Y, chunks=700))
    np.testing.assert_array_equal(found.components_, ss.SIR(2).fit(X, Y).components_)


def test_complex_arrays_are_refused_by_name():
    with pytest.raises(ss.DataError, match="Complex data not supported: X"):
        ss.SIR().fit(upload(X + 1j), Y)


def libraries():
    need = pytest.importorskip
    rounded = {
        "torch, bfloat16": lambda values: need("torch").tensor(values).bfloat16(),
        "torch, with a gradient": lambda values: need("torch").tensor(values, requires_grad=True),
        "jax": lambda values: need("jax.numpy").asarray(values),
        "jax, bfloat16": lambda values: need("jax.numpy").asarray(values, dtype="bfloat16"),
        "xarray": lambda values: need("xarray").DataArray(values),
        "xarray of Dask": lambda values: need("xarray").DataArray(da.from_array(values, chunks=1000)),
    }
    return [pytest.param(convert, id=name) for name, convert in rounded.items()]


@pytest.mark.parametrize("convert", libraries())
def test_other_libraries_give_numpys_fit(convert):
    # These values are exact in bfloat16.
    rows, y = (np.round(4 * own).clip(-200, 200) / 4 for own in (X, 4 * Y))
    model = ss.StudentSIR(2).fit(convert(rows), convert(y))
    np.testing.assert_allclose(model.components_, ss.StudentSIR(2).fit(rows, y).components_, atol=1e-8)
    np.testing.assert_allclose(np.asarray(model.transform(convert(rows))), model.transform(rows), atol=1e-8)


@pytest.mark.parametrize(
    ("library", "convert", "message"),
    [
        ("torch", lambda torch: torch.tensor(X).to_sparse(), r"X is sparse.*to_dense"),
        ("torch", lambda torch: torch.tensor(X + 1j), "Complex"),
        ("sparse", lambda sparse: sparse.COO(X), r"X is sparse.*todense"),
        ("xarray", lambda xarray: xarray.Dataset({"a": ("row", Y)}), "xarray Dataset"),
    ],
)
def test_what_cannot_work_is_refused_by_name(library, convert, message):
    with pytest.raises((TypeError, ss.DataError), match=message):
        ss.SIR().fit(convert(pytest.importorskip(library)), Y)
