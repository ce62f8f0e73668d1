"""What the command line does can be done from Python, and each names options in its own way."""

import doctest
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_info

import slicespan as ss
from slicespan.reduce.methods.sir import Sliced

DOCUMENTED = [name for name in ss.__all__ if ">>>" in (getattr(ss, name).__doc__ or "")]


@pytest.mark.parametrize("name", DOCUMENTED)
def test_the_examples_in_docstrings_hold(name):
    public, runner = getattr(ss, name), doctest.DocTestRunner()
    for example in doctest.DocTestFinder(recurse=False).find(public, name, globs={name: public}):
        runner.run(example)
    assert runner.tries and not runner.failures


def test_every_estimator_has_an_example():
    assert {name for name in ss.__all__ if hasattr(getattr(ss, name), "fit")} <= set(DOCUMENTED)


def test_files_are_fitted_applied_reported_and_streamed_from_python(cli, frame):
    frame.to_csv("t.csv", index=False)
    cli("fit t.csv --target y -o m.npz"), cli("predict m.npz t.csv -o theirs.csv")
    model = ss.fit_model(ss.scan("t.csv", target="y"))
    assert ss.predict_files(model, "t.csv", "ours.csv").rows.rows_read == 500
    assert Path("ours.csv").read_bytes() == Path("theirs.csv").read_bytes()
    ss.transform_files(estimator := ss.load("m.npz"), "t.csv", "indices.parquet")
    np.testing.assert_allclose(
        pd.read_parquet("indices.parquet")[["index_1"]], estimator.transform(frame.drop(columns="y"))
    )
    ss.write_report(estimator, "r.html", "t.csv")
    assert "y against index 1" in Path("r.html").read_text("utf-8")
    first, again = (ss.update_stream("s.npz", "t.csv", target="y", block_size=250) for _ in range(2))
    assert [block["verdict"] for block in first.blocks + again.blocks] == [
        "consistent",
        "consistent",
        "skipped",
    ]


def test_errors_name_keywords_in_python_and_flags_on_the_command_line(cli, frame):
    frame.assign(c=frame.c.mask(frame.index < 9, -999)).to_csv("t.csv", index=False)
    with pytest.raises(ss.DataError, match=r"pass missing=-999; if it is real, pass missing='none'"):
        ss.SIR().fit(ss.scan("t.csv", target="y"))
    assert (
        "pass --missing -999; if it is real, pass --missing none"
        in cli("fit t.csv --target y", status=1).stderr
    )
    assert "--slices must be" in cli("fit t.csv --target y --slices 1", status=2).stderr


@pytest.mark.parametrize(
    ("call", "needless"),
    [
        ("predict m.npz t.csv -o p.csv", "scipy.linalg"),
        ("transform s.npz t.csv -o p.csv", "scipy.linalg"),
        ("show m.npz", "scipy.linalg"),
        ("fit t.csv --target y -o n.npz", "matplotlib"),
        ("stream n.npz t.csv --target y", "matplotlib"),
    ],
)
def test_commands_import_only_what_they_use(call, needless, cli, frame):
    frame.to_csv("t.csv", index=False)
    cli("fit t.csv --target y -o m.npz"), cli("stream s.npz t.csv --target y")
    script = (
        f"import sys; from slicespan.cli import commands; commands({call.split()}, standalone_mode=False)"
    )
    script += f"; print('loaded:', *{{'sklearn', 'pandas', {needless!r}}} & set(sys.modules))"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.stdout.splitlines()[-1], "Error" in result.stderr) == ("loaded:", False)


def test_a_covariates_levels_are_the_same_in_a_file_and_in_an_array(frame):
    frame = frame.assign(site=frame.index % 3, c=frame.c + 6 * (frame.index % 3))
    frame.astype({"site": float}).to_csv("t.csv", index=False)
    X, source = frame[list("abcdef")], ss.scan("t.csv", target="y", covariate="site")
    model = ss.StudentSIR(1).fit(source)
    np.testing.assert_allclose(model.row_weights(X, frame.y, covariate=frame.site), model.weights_)
    with pytest.raises(ss.DataError, match="takes no covariate"):
        ss.StreamSIR().fit(source)


def test_row_weights_of_a_file_keep_every_rows_place(frame):
    model = ss.StudentSIR(1).fit(frame.drop(columns="y"), frame.y)
    frame.assign(b=frame.b.mask(frame.index == 3), y=frame.y.mask(frame.index == 9)).to_csv(
        "t.csv", index=False
    )
    expected = np.where(frame.index.isin([3, 9]), np.nan, model.weights_)
    np.testing.assert_allclose(model.row_weights(ss.scan("t.csv", target="y")), expected)


def test_set_output_and_blas_threads_survive_a_scan(frame):
    frame.to_csv("t.csv", index=False)
    source, before = ss.scan("t.csv", target="y"), threadpool_info()
    model = make_pipeline(ss.Preprocess(), ss.SIR(1)).set_output(transform="pandas").fit(source)
    pd.testing.assert_frame_equal(model.transform(source), model.transform(frame.drop(columns="y")))
    ss.SIR().partial_fit(source)
    assert threadpool_info() == before


@pytest.mark.parametrize("kind", [ss.SIR, ss.StreamSIR])
def test_batches_from_several_threads_all_count(kind):
    model, blocks = kind(), ss.datasets.make_stream(n_blocks=40, random_state=0)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda block: model.partial_fit(block.X, block.y), blocks))
    assert model.n_samples_ == 8000


def test_a_blocks_real_error_is_not_called_too_little_signal(base, monkeypatch):
    stream = ss.StreamSIR().partial_fit(*base)

    def fail(*_):
        raise ss.DataError("the basis is at fault")

    monkeypatch.setattr(Sliced, "fit", fail)
    with pytest.raises(ss.DataError, match="at fault"):
        stream.partial_fit(*base)
    assert stream.n_blocks_ == 1
