"""Files, clusters and other array libraries give the answer that arrays in memory do."""

import tempfile
import threading
import time
from pathlib import Path

import array_api_strict
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table
from distributed import Client
from helpers import MOMENT_METHODS, write_cube
from hypothesis import given, settings
from hypothesis import strategies as st

from slicespan import (
    MSIR,
    SAVE,
    SIR,
    DataError,
    SIRRegressor,
    SlicespanError,
    StudentSIR,
    merge,
    proximity,
    scan,
)
from slicespan.data import files, memory, store
from slicespan.data.cluster.local import local_cluster
from slicespan.data.readers import table, text
from slicespan.datasets import make_model

X, Y, _ = make_model("III", 3000, 5, law="student", random_state=0)
FRAME = pd.DataFrame(X).add_prefix("x").assign(x5=Y)


def assert_same_fit(model, expected):
    np.testing.assert_allclose(
        model.eigenvalues_, expected.eigenvalues_, atol=1e-6 if isinstance(model, StudentSIR) else 1e-10
    )
    assert proximity(model.components_, expected.components_) > 1 - 1e-8
    assert model.n_samples_ == pytest.approx(expected.n_samples_)


@pytest.fixture(params=["small", "larger than memory"])
def size(request, monkeypatch):
    """Shrink every budget, so that 3,000 rows go the way that billions would."""
    if request.param != "small":
        for module, name in [
            (files, "MEMORY_BYTES"),
            (store, "MEMORY_BYTES"),
            (memory, "MEMORY_BYTES"),
            (store, "_RESPONSE_BYTES"),
        ]:
            monkeypatch.setattr(module, name, 9000)
        monkeypatch.setattr(table, "_BATCH_BYTES", 1)
        monkeypatch.setattr(text, "_HEAD_BYTES", 30_000)
        monkeypatch.setattr(text, "_BLOCK_BYTES", 30_000)


def write(form, frame, folder):
    path = folder / f"table.{form}"
    if form == "csv":
        frame.to_csv(path, index=False)
    elif form == "parquet":
        frame.to_parquet(path, row_group_size=700)
    elif form == "folder":
        frame.assign(part=np.arange(len(frame)) % 3).to_parquet(path, partition_cols=["part"])
        (path / "_SUCCESS").touch()
    elif form == "glob":
        frame[:1000].to_csv(folder / "a.csv", index=False)
        frame[1000:].iloc[:, ::-1].to_parquet(folder / "b.parquet")
        return str(folder / "[ab].*")
    elif form == "fits":
        Table.from_pandas(frame).write(path)
    elif form == "npy":
        np.save(path, frame.to_numpy())
    elif form == "hdr":
        write_cube(path, frame.to_numpy().reshape(60, 50, 6), "bil", ">f8", band_names=list(frame))
    else:
        frame.to_excel(path, index=False, startrow=2)
    return path


FORMS = ["csv", "parquet", "folder", "glob", "fits", "npy", "hdr", "xlsx"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("gaps", [False, True])
def test_every_format_gives_the_fit_in_memory(form, gaps, size, tmp_path):
    frame = FRAME.mask(gaps & (np.random.default_rng(0).random(FRAME.shape) < 0.01))
    path, complete = write(form, frame, tmp_path), frame.dropna().to_numpy()
    for kind in (SIR, SAVE, StudentSIR):
        source = scan(path, target="x5")
        model = kind(2).fit(source)
        assert_same_fit(model, kind(2).fit(complete[:, :5], complete[:, 5]))
        assert source.audit.rows_left_out == len(frame) - len(complete)
    if form != "folder":
        expected = (frame.to_numpy()[:, :5] - model.mean_) @ model.components_.T
        np.testing.assert_allclose(model.transform(scan(path)), expected, atol=1e-10)


@pytest.mark.parametrize("kind", [*MOMENT_METHODS, SIRRegressor])
def test_every_moment_method_runs_on_files_with_weights_and_its_defaults(kind, size, tmp_path):
    weights = np.arange(3000) % 3
    source = scan(write("parquet", FRAME.assign(w=weights), tmp_path), target="x5", weights="w")
    model, expected = kind().fit(source), kind().fit(X, Y, weights)
    assert model.n_components_ == expected.n_components_
    assert proximity(model.components_, expected.components_) > 1 - 1e-7


def test_small_weights_mean_the_same_in_arrays_files_batches_and_shards(size, tmp_path):
    weights = np.where(np.arange(3000) < 1500, 0.001, 0.2)
    y, halves = np.round(Y).clip(-2, 2), np.arange(3000).reshape(2, -1)
    expected, batches = SIR().fit(X, y, weights), SIR()
    assert expected.n_samples_ == pytest.approx(weights.sum() ** 2 / (weights @ weights))
    for rows in halves:
        batches.partial_fit(X[rows], y[rows], weights[rows]).partial_fit(X, y, 0)
    merged = merge(SIR().fit(X[rows], y[rows], weights[rows]) for rows in halves)
    from_file = SIR().fit(
        scan(write("parquet", FRAME.assign(x5=y, w=weights), tmp_path), target="x5", weights="w")
    )
    for model in (batches, merged, from_file):
        assert_same_fit(model, expected)


def test_a_file_counts_once_and_one_without_rows_is_passed_over(tmp_path):
    FRAME[:0].to_csv(tmp_path / "empty.csv", index=False)
    path = write("csv", FRAME, tmp_path)
    assert SIR().fit(scan([tmp_path / "*.csv", path], target="x5")).n_samples_ == 3000


def test_labels_several_targets_and_a_covariate_come_from_columns(size, tmp_path):
    labels, level = np.where(Y > 0.3, "high", np.where(Y > 0, "None", "low")), np.arange(3000) % 2
    path = write("csv", FRAME.assign(label=labels, level=level), tmp_path)
    assert_same_fit(SIR(2).fit(scan(path, target="label", columns="x[0-4]")), SIR(2).fit(X, labels))
    nested = scan(path, target="x5,x4", covariate="level")
    assert_same_fit(SIR(2).fit(nested), SIR(2).fit(X[:, :4], np.column_stack([Y, X[:, 4]]), covariate=level))


@pytest.mark.parametrize("size", ["larger than memory"], indirect=True)
def test_a_csv_is_parsed_once_and_leaves_no_temporary_file(size, tmp_path, monkeypatch):
    source, parses = scan(write("csv", FRAME, tmp_path), target="x5"), []
    blocks = text.DelimitedTable._blocks
    monkeypatch.setattr(text.DelimitedTable, "_blocks", lambda self: parses.append(1) or blocks(self))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert StudentSIR().fit(source).n_iter_ > 3
    assert (len(parses), list(tmp_path.iterdir())) == (1, [tmp_path / "table.csv"])
    assert_same_fit(MSIR(2).fit(source), MSIR(2).fit(X, Y))
    monkeypatch.setattr("slicespan.core.memory.physical_memory", lambda: 10**5)
    with pytest.raises(DataError, match=r"MSIR needs about .* GB of memory"):
        MSIR().fit(source)


def test_fits_nulls_scaling_and_vectors_are_honoured(tmp_path):
    counts = MaskedColumn(
        np.arange(3000, dtype="u2") * 7 % 999, mask=np.arange(3000) % 100 == 0, fill_value=65535
    )
    Table({"mag": X, "counts": counts, "y": Y, "name": ["star "] * 3000}).write(tmp_path / "t.fits")
    assert fits.getheader(tmp_path / "t.fits", 1)["TZERO2"] == 32768
    source = scan(tmp_path / "t.fits", target="y")
    np.testing.assert_array_equal(
        source.load().rows("").X, np.column_stack([X, counts.data.data])[~counts.mask]
    )
    assert source.schema.names == [*(f"mag_{k}" for k in range(5)), "counts"]


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
def test_cubes_honour_scale_no_data_and_bad_bands(interleave, size, tmp_path):
    stored = np.random.default_rng(0).integers(0, 9000, (30, 20, 4))
    stored[2, 3, 0] = stored[5, 5, 1] = -9999
    entries = {"reflectance_scale_factor": 10_000, "data_ignore_value": -9999, "bbl": [1, 0, 1, 1]}
    source = scan(
        write_cube(tmp_path / "c", stored, interleave, ">i2", wavelength=[0.4, 0.5, 0.6, 0.7], **entries)
    )
    assert (source.schema.names, source.selection.unused) == (["0.4", "0.6", "0.7"], {"0.5": "bad band"})
    np.testing.assert_allclose(
        source.run(lambda own: own.sample(600)).X,
        np.delete(stored.reshape(-1, 4), 43, axis=0)[:, [0, 2, 3]] / 1e4,
    )


@pytest.mark.parametrize(
    ("name", "shape"),
    [("aviris_ng", (100, 425)), ("corn_kernel.hdr", (1333, 580)), ("jasper_ridge.img", (10_000, 198))],
)
def test_real_cubes_open_with_smooth_spectra(name, shape, data):
    rows = scan(data / "envi" / name).load().rows("").X
    assert rows.shape == shape
    assert np.corrcoef(rows.mean(axis=0)[1:], rows.mean(axis=0)[:-1])[0, 1] > 0.9


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return {
        form: write(form, FRAME.round(1), tmp_path_factory.mktemp(form))
        for form in ("parquet", "fits", "npy", "hdr", "xlsx")
    }


@settings(max_examples=120)
@given(st.sampled_from(["parquet", "fits", "npy", "hdr", "xlsx"]), st.integers(0, 10**6), st.booleans())
@pytest.mark.filterwarnings("ignore")
def test_damaged_binary_files_raise_only_our_errors(samples, form, seed, truncate):
    path, random = Path(samples[form]), np.random.default_rng(seed)
    whole = path.read_bytes()
    damaged = np.frombuffer(whole, np.uint8).copy()
    damaged[(random.uniform(-1, 1, 3) ** 5 * len(whole)).astype(int)] = random.integers(32, 127, 3)
    path.write_bytes(damaged[: random.integers(len(whole)) if truncate else None].tobytes())
    try:
        assert np.isfinite(SIR(1).fit(scan(path, target="x5")).components_).all()
    except SlicespanError as error:
        assert str(error)
    finally:
        path.write_bytes(whole)


@pytest.fixture(params=["array-api-strict", "torch"])
def on_device(request):
    if request.param == "torch":
        return pytest.importorskip("torch").asarray
    # NumPy cannot read arrays on this device, so any step that slipped back to the host would fail.
    return lambda values: array_api_strict.asarray(values, device=array_api_strict.Device("device1"))


@pytest.mark.parametrize("kind", MOMENT_METHODS)
@pytest.mark.parametrize("weights", [None, np.arange(3000) % 3])
def test_other_array_libraries_stay_on_their_device(kind, weights, on_device):
    given_X = on_device(X)
    model = kind(2).fit(given_X, on_device(Y), weights)
    assert_same_fit(model, kind(2).fit(X, Y, weights))
    indices = model.transform(given_X)
    assert (type(indices), indices.device) == (type(given_X), given_X.device)
    assert float(indices[7, 1]) == pytest.approx(model.transform(X)[7, 1])


def test_prediction_smooth_bases_and_many_slices_work_on_a_device(on_device):
    for model in (SIR(2, basis="spline"), SIR(2, n_slices=300), SIR(2, regularization="ridge")):
        assert_same_fit(model.fit(on_device(X), Y), type(model)(**model.get_params()).fit(X, Y))
    regressor = SIRRegressor().fit(on_device(X[:500]), on_device(Y[:500]))
    assert float(regressor.predict(on_device(X))[3]) == pytest.approx(regressor.predict(X)[3])


def test_files_are_fitted_on_a_named_device(size, tmp_path):
    pytest.importorskip("torch")
    path = write("parquet", FRAME, tmp_path)
    assert_same_fit(StudentSIR(2).fit(scan(path, target="x5", device="cpu")), StudentSIR(2).fit(X, Y))


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as cluster, Client(cluster) as client:
        yield client


on_cluster = pytest.mark.xdist_group("cluster")


@on_cluster
@pytest.mark.parametrize("kind", [SIR, SAVE, StudentSIR])
def test_dask_arrays_and_frames_give_the_fit_in_memory(kind, client):
    expected, frame = kind(2).fit(X, Y), dd.from_pandas(FRAME, npartitions=4)
    array = da.from_array(X, chunks=(700, 2))
    for given_X, y in [
        (array, da.from_array(Y, chunks=999)),
        (array, Y),
        (frame.drop(columns="x5"), frame.x5),
    ]:
        model = kind(2).fit(given_X, y)
        assert_same_fit(model, expected)
        np.testing.assert_allclose(
            model.transform(given_X).compute(), (X - model.mean_) @ model.components_.T
        )


@on_cluster
def test_dask_predicts_lazily_takes_labels_and_names_a_bad_column(client):
    array, frame = (
        da.from_array(X, chunks=1000),
        dd.from_pandas(FRAME.assign(label=np.where(Y > 0, "a", "b")), npartitions=3),
    )
    model = SIRRegressor(SIR(2)).fit(array, Y)
    np.testing.assert_allclose(model.predict(array).compute(), model.predict(X))
    assert_same_fit(SIR().fit(frame[["x0", "x1"]], frame.label), SIR().fit(X[:, :2], Y > 0))
    with pytest.raises(DataError, match=r"NaN.*column 2"):
        SIR().fit(da.where(array == X[2500, 2], np.nan, array), Y)


@on_cluster
@pytest.mark.parametrize("form", ["parquet", "glob", "fits"])
def test_workers_read_their_own_parts_of_files(form, client, tmp_path):
    frame = FRAME.mask(np.random.default_rng(0).random(FRAME.shape) < 0.01)
    source, complete = (
        scan(write(form, frame, tmp_path), target="x5", distributed=True),
        frame.dropna().to_numpy(),
    )
    assert_same_fit(SIR(2).fit(source), SIR(2).fit(complete[:, :5], complete[:, 5]))
    assert source.audit.rows_left_out == len(frame) - len(complete)


@on_cluster
@pytest.mark.parametrize("beside_text", [False, True])
def test_workers_leave_out_a_totals_row_that_no_one_part_shows(beside_text, client, tmp_path):
    paths = [write("parquet", pd.concat([FRAME, FRAME.sum().to_frame().T], ignore_index=True), tmp_path)]
    paths += [write("csv", FRAME, tmp_path)] * beside_text
    source = scan(paths, target="x5", distributed=True)
    assert_same_fit(SIR(2, n_slices=9).fit(source), SIR(2, n_slices=9).fit(X, Y, len(paths)))
    assert source.audit.totals_rows == 1


@on_cluster
def test_a_worker_killed_during_a_fit_changes_nothing(client):
    import os
    import signal

    def slowly(block):
        time.sleep(0.05)
        return block

    victim = next(iter(client.run(os.getpid).values()))
    killer = threading.Timer(0.7, os.kill, (victim, signal.SIGKILL))
    killer.start()
    model = StudentSIR(2).fit(da.from_array(X, chunks=300).map_blocks(slowly, meta=X[:0]), Y)
    assert killer.finished.is_set()
    assert victim not in client.run(os.getpid).values()
    assert_same_fit(model, StudentSIR(2).fit(X, Y))
