import io
import json
import pickle
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import PROJECTIONS
from hypothesis import given, settings
from hypothesis import strategies as st
from saved_models import kinds, outputs, rows, run_stream_command
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline

from slicespan import (
    SIR,
    DataError,
    ModelFileError,
    Preprocess,
    SIRRegressor,
    SlicespanError,
    StreamSIR,
    StudentSIR,
    load,
    load_model,
    save,
    summarize,
)
from slicespan.datasets import make_model, make_stream
from slicespan.model.format import VERSION

SAVED = Path(__file__).parent / "saved"
FILES = sorted(SAVED.glob("v*/*.npz"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


@pytest.mark.parametrize("kind", PROJECTIONS)
@pytest.mark.parametrize("n", [500, 5])
def test_loaded_equals_saved(kind, n, frame, path):
    X, y = frame.drop(columns="y"), frame.y
    model = kind().fit(X[:n], y[:n])
    save(model, path)
    loaded = load(path)
    assert (type(loaded), repr(loaded), list(loaded.feature_names_in_)) == (kind, repr(model), list(X))
    np.testing.assert_array_equal(loaded.transform(X), model.transform(X))
    assert str(loaded.summary()) == str(model.summary())


def test_the_current_format_has_a_saved_file_of_each_kind():
    assert {path.stem for path in (SAVED / f"v{VERSION}").glob("*.npz")} == set(kinds())


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_files_of_every_released_format_open_whole(file):
    expected = json.loads(file.with_name("expected.json").read_text())[file.stem]
    found = outputs(model := load(file), expected)
    for key, values in expected.items():
        if isinstance(values[0], str):
            assert found[key] == values
        else:
            # A stream's waves are in single precision, whose cosine differs between processors.
            coarse = isinstance(model, StreamSIR) and key.startswith("predict") and file.parent.name != "v1"
            np.testing.assert_allclose(
                found[key], values, rtol=1e-6, atol=1e-4 if coarse else 1e-9, err_msg=key
            )


@pytest.mark.parametrize("combine", ["regimes", "adaptive"])
def test_a_stream_that_is_saved_after_every_block_equals_an_unbroken_one(combine, path):
    unbroken, resumed = StreamSIR(combine=combine), StreamSIR(combine=combine)
    for X, y, _ in make_stream("drift", 13, random_state=0):
        for part in (slice(7), slice(7, None)):
            unbroken.partial_fit(X[part], y[part])
            save(resumed.partial_fit(X[part], y[part]), path)
            resumed = load(path)
    np.testing.assert_allclose(resumed.components_, unbroken.components_, atol=1e-13)
    assert resumed.history_["verdict"] == unbroken.history_["verdict"]
    np.testing.assert_allclose(resumed.predict(X), unbroken.predict(X), atol=1e-5)


@pytest.mark.parametrize(
    "fit", [StudentSIR().fit, SIRRegressor().fit, StreamSIR().fit, lambda X, y: SIR().partial_fit(X, y)]
)
def test_no_row_and_nothing_of_size_n_is_written(fit, path):
    X, y, _ = make_model("I", 30_000, 4, random_state=0)
    save(fit(X, y), path)
    assert path.stat().st_size < X.nbytes / (2 if isinstance(load(path), StreamSIR) else 12)
    with np.load(path) as arrays:
        tables = [array[:, -4:] for array in arrays.values() if array.ndim == 2 and array.shape[1] in (4, 5)]
    assert not any(np.isin(table, X).all(axis=1).any() for table in tables)


def test_a_part_that_needs_pickle_is_refused_by_name_and_the_old_file_stays(base, path):
    save(SIR(cv=KFold(3), regularization="ridge").fit(*base), path)
    before = path.read_bytes()
    for model, name in [(SIR(basis=np.cbrt), "basis is cbrt"), (SIRRegressor(link=Ridge()), "link is Ridge")]:
        with pytest.raises(ModelFileError, match=name):
            save(model.fit(*base), path)
    with pytest.raises(ModelFileError, match="not been fitted"):
        save(SIR(), path)
    assert [own.read_bytes() for own in path.parent.iterdir()] == [before]


def rewrite(path, edit=lambda header: None, **members):
    with zipfile.ZipFile(path) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    header, buffer = json.loads(np.load(io.BytesIO(contents["header.npy"])).tobytes()), io.BytesIO()
    edit(header)
    np.save(buffer, np.frombuffer(json.dumps(header).encode(), np.uint8))
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (contents | {"header.npy": buffer.getvalue()} | members).items():
            archive.writestr(name, content)


def test_errors_say_what_is_wrong_with_a_file(base, path):
    with pytest.raises(ModelFileError, match="No such file"):
        load(path)
    save(SIR().fit(*base), path)
    whole = path.read_bytes()
    rewrite(path, lambda header: header.update(version=99))
    for content, message in [
        (path.read_bytes(), "newer release"),
        (whole[:-40], "truncated"),
        (b"", "truncated"),
        (b"a,b\n1,2\n", "not a slicespan"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ModelFileError, match=message):
            load(path)


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_file_runs_no_code_and_absurd_sizes_are_refused(base, path):
    marker, pickled, huge = path.with_name("ran"), io.BytesIO(), io.BytesIO()
    np.save(pickled, np.array([Touch(marker)], dtype=object), allow_pickle=True)
    np.lib.format.write_array_header_1_0(
        huge, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    )
    for change in [
        {"a0.npy": pickled.getvalue()},
        {"a0.npy": pickle.dumps(Touch(marker))},
        {"a0.npy": huge.getvalue()},
        {"edit": lambda header: header["model"]["reduction"].update(basis={"Path": {}})},
        {"edit": lambda header: header["model"].update(transform=1)},
        {"edit": lambda header: header["model"]["design"]["inputs"].update(n_columns=10**12)},
    ]:
        save(SIR().fit(*base), path)
        rewrite(path, **change)
        with pytest.raises(ModelFileError, match="damaged"):
            load(path)
    assert not marker.exists()


def nodes(tree):
    for key, child in (
        tree.items() if isinstance(tree, dict) else enumerate(tree) if isinstance(tree, list) else ()
    ):
        yield tree, key
        yield from nodes(child)


@settings(max_examples=300)
@given(
    st.sampled_from(FILES),
    st.integers(0, 10**6),
    st.sampled_from([None, "bytes", -1, 10**30, 0, 3, "x", "a1", "a5", [], {}, {"array": "a0"}, "member"]),
)
def test_a_damaged_file_loads_or_raises_only_our_error(tmp_path_factory, file, seed, value):
    path, random = tmp_path_factory.mktemp("fuzz") / "model", np.random.default_rng(seed)
    content = np.frombuffer(file.read_bytes(), np.uint8).copy()
    if value == "bytes":
        content[random.integers(len(content), size=3)] ^= 0x55
    path.write_bytes(content.tobytes())

    def damage(header):
        places = list(nodes(header))
        parent, key = places[random.integers(len(places))]
        parent[key] = value

    if value == "member":
        with np.load(path) as arrays:
            member = random.choice(sorted(set(arrays) - {"header"}))
            np.save(
                buffer := io.BytesIO(),
                arrays[member][..., : random.choice([0, -1])] if arrays[member].ndim else 0,
            )
        rewrite(path, **{f"{member}.npy": buffer.getvalue()})
    elif value != "bytes":
        rewrite(path, damage)
    try:
        model = load_model(path)
    except ModelFileError as error:
        assert str(path) in str(error)
        return
    with suppress(SlicespanError), np.errstate(all="ignore"):
        if model.method is not None:
            assert "Eigenvalues" in str(summarize(model))
        X = np.ones((2, model.first_design.inputs.n_features))
        assert len(model.transform(X)) == len(model.excess(X)) == 2


@pytest.mark.parametrize(
    "folder", sorted((Path(__file__).parent / "saved").iterdir()), ids=lambda path: path.name
)
def test_a_released_state_still_knows_the_rows_that_it_took_in(folder, path):
    path.write_bytes((folder / "command-line-state.npz").read_bytes())
    blocks = run_stream_command(path, 3)
    assert [(block["block"], block["n_rows"]) for block in blocks] == [(3, 240)]


@pytest.mark.parametrize("name", ["StudentSIR", "SIRRegressor", "regimes", "design", "classifier"])
def test_a_missing_field_is_an_error_that_names_it(name, path):
    path.write_bytes((SAVED / f"v{VERSION}" / f"{name}.npz").read_bytes())
    whole, header = path.read_bytes(), json.loads(np.load(path)["header"].tobytes())
    places = list(nodes(header["model"]))
    # A mapping's keys are data, such as options and the names of columns.
    mappings = [
        parent[key]
        for parent, key in places
        if key in ("chosen", "held", "missing_cells", "unused_columns", "derived")
    ]
    mappings += [parent[key] for parent, key in places if key == "options" and "title" in parent]
    fields = [
        k
        for k, (parent, _) in enumerate(places)
        if isinstance(parent, dict) and len(parent) > 1 and not any(parent is own for own in mappings)
    ]
    assert len(fields) > 50
    for k in fields:

        def drop(header, k=k):
            parent, key = list(nodes(header["model"]))[k]
            del parent[key]

        path.write_bytes(whole)
        rewrite(path, drop)
        with pytest.raises(ModelFileError, match=f"{places[k][1]} is missing"):
            load(path)


@pytest.mark.parametrize(
    "fit", [StreamSIR().fit, SIR().fit, SIRRegressor().fit, lambda *data: SIR().partial_fit(*data)]
)
@pytest.mark.parametrize("heavy", [1000, 10**7])
def test_a_heavy_row_cannot_be_read_back(fit, heavy, path):
    X, y, _ = make_model("I", 600, 4, random_state=0)
    X += 300
    save(fit(X, y, np.where(np.arange(600) % 20, 1, heavy)), path)
    with np.load(path) as arrays:
        tables = [array for array in arrays.values() if array.ndim == 2 and array.shape[1] in (4, 6)]
    running = load(path).model_.reduction.running
    means = [
        table if table.shape[1] == 4 else table[:, 2:] / table[:, :1] + running.origin for table in tables
    ]
    assert np.abs(np.vstack(means)[:, None] - X).max(axis=2).min() > 1e-3


def test_any_pipeline_of_ours_saves_loads_and_is_applied_by_the_command_line(frame, cli, path):
    X, y = frame.drop(columns="y"), frame.y
    inner = Pipeline([("none", "passthrough"), ("flatten", Preprocess("asinh"))])
    model = Pipeline([("first", inner), ("reduce", SIR(2)), ("last", SIRRegressor())]).fit(X, y)
    save(model, path)
    np.testing.assert_array_equal(load(path).predict(X), model.predict(X))
    frame.iloc[:, ::-1].to_csv("t.csv", index=False)
    cli("predict", path, "t.csv -o p.csv")
    np.testing.assert_allclose(pd.read_csv("p.csv").prediction, model.predict(X))


def test_options_of_numpys_types_are_saved(base, path):
    model = SIR(
        np.int64(1), regularization="pca-ridge", penalty=[np.int32(3), np.float32(0.5)], noise=np.ones(6)
    )
    save(model.fit(*base), path)
    np.testing.assert_array_equal(clone(load(path)).fit(*base).components_, model.components_)


def test_a_released_stream_goes_on_from_its_old_link():
    stream, (X, y) = load(SAVED / "v1" / "command-line-state.npz"), rows(7)
    before = np.std(stream.predict(X) - y)
    with pytest.raises(DataError, match="from its next block on"):
        stream.predict_interval(X)
    assert stream.partial_fit(*rows(4)).history_["rmse"][-1] < 1.3 * before
    assert np.std(stream.predict(X) - y) < 1.1 * before and stream.predict_interval(X).shape == (240, 2)
