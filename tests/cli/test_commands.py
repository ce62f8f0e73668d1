import errno
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import SLICESPAN, TRUTH, rmse, write_cube
from matplotlib.image import imread
from sklearn.pipeline import make_pipeline
from spectral.io import envi

import slicespan
from slicespan import SIR, RefinedSIR, load, proximity
from slicespan.cli import commands
from slicespan.names import METHODS
from slicespan.reduce.choice import choose_reducer


@pytest.fixture
def table(cli, frame):
    frame.to_csv("t.csv", index=False)
    return frame


def test_help_imports_nothing_heavy():
    script = "import sys, slicespan.cli; print(*{'numpy', 'sklearn', 'pyarrow', 'rich'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "\n"


@pytest.mark.parametrize("name", commands.commands)
def test_every_command_has_help(name, cli):
    assert f"{name} [OPTIONS]" in cli(name, "--help").stdout


def test_the_demo_shows_student_sir_winning_and_saves_a_plot(cli):
    lines = {line[:14].strip(): line[14:].split() for line in cli("demo").stdout.splitlines()}
    assert float(lines["Student SIR"][0]) > 0.98 > 0.9 > float(lines["SIR"][0])
    assert imread("slicespan-demo.png").std() > 0.05


def test_the_galaxy_catalogue(cli, data):
    result = cli("fit", data / "sdss_sfr.parquet", "--target sfr --exclude mass")
    assert "20,751 used, 295 left out" in result.stdout
    assert result.stdout.startswith("Method") and "Refined SIR, since" in result.stdout
    assert "linearity" not in result.stderr


def test_placeholders_in_a_real_catalogue_stop_the_fit_until_named(cli, data):
    assert "--missing -99" in cli("fit", data / "xgass.fits", "--target SFR_best", status=1).stderr
    assert (
        cli("fit", data / "xgass.fits", "--target SFR_best --missing -99 --method sir --json").json[
            "n_samples"
        ]
        == 498
    )


def test_fit_show_and_transform_agree_with_the_library(cli, table):
    fitted, expected = (
        cli("fit t.csv --target y -o m.npz --json").json,
        RefinedSIR().fit(table.drop(columns="y"), table.y),
    )
    assert (fitted["method"], fitted["columns"], fitted["n_samples"]) == ("refined", list("abcdef"), 500)
    np.testing.assert_allclose(fitted["components"], expected.components_)
    assert cli("show m.npz --json").json == fitted
    assert "standardised 1" in cli("show m.npz").stdout
    table.iloc[:, ::-1].to_parquet("reordered.parquet")
    cli("transform m.npz reordered.parquet -o out.tsv.gz")
    np.testing.assert_allclose(
        pd.read_csv("out.tsv.gz", sep="\t")[["index_1"]], expected.transform(table.drop(columns="y"))
    )
    table.drop(columns="c").to_csv("short.csv")
    assert "no column 'c'" in cli("transform m.npz short.csv", status=1).stderr


@pytest.mark.parametrize("method", [*METHODS, "auto"])
def test_every_method_fits_saves_and_predicts(method, cli, table):
    link = (
        np.square
        if method in ("auto", "refined", "save", "sir-alpha", "sir2", "dr", "phd", "msir")
        else np.sinh
    )
    table.assign(y=link(table.a - table.b) + 0.2 * table.f.sample(frac=1, random_state=0).to_numpy()).to_csv(
        "t.csv", index=False
    )
    fitted = cli("fit t.csv --target y -o m.npz --json --method", method).json
    assert proximity(fitted["components"][0], TRUTH) > 0.95
    assert method != "auto" or "SIR finds 0" in fitted["reason"]
    cli("predict m.npz t.csv -o p.csv")
    result = pd.read_csv("p.csv")
    assert rmse(result.prediction, result.y) < 0.4
    assert 0.85 < result.y.between(result.lower, result.upper).mean() < 0.99


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_outputs_keep_every_row_and_carry_other_columns_unchanged(suffix, cli, frame):
    identifiers = 1237648720693755918 + np.arange(500)
    frame = frame.assign(obj=identifiers, day="2024-01-31", code="007", prediction="earlier")
    frame.loc[[3, 499], "b"], frame.loc[5, "y"], frame.loc[8, "a"] = np.nan, np.nan, 50
    getattr(frame, f"to_{suffix}")(f"t.{suffix}", index=False)
    printed = cli(f"fit t.{suffix} --target y -o m.npz --method student").stdout
    assert all(part in printed for part in ("497 used, 3 left out", "b 2, y 1", "'obj'", "'day'"))
    assert "2 of 500 rows" in cli(f"predict m.npz t.{suffix} -o p.{suffix}").stderr
    result = pd.read_csv("p.csv", dtype={"code": str}) if suffix == "csv" else pd.read_parquet("p.parquet")
    assert list(result) == [
        "y",
        "obj",
        "day",
        "code",
        "prediction_input",
        "prediction",
        "lower",
        "upper",
        "outside",
    ]
    assert (result.obj.tolist(), set(result.code), set(result.day)) == (
        identifiers.tolist(),
        {"007"},
        {"2024-01-31"},
    )
    assert np.flatnonzero(result.prediction.isna()).tolist() == [3, 499]


def test_a_file_without_a_complete_row_gets_empty_results(cli, table):
    table[:3].assign(b=None).to_csv("gaps.csv", index=False)
    cli("fit t.csv --target y --preprocess asinh -o m.npz"), cli("stream s.npz t.csv --target y")
    for call in ("predict m.npz", "transform m.npz", "predict s.npz"):
        cli(call, "gaps.csv -o out.csv")
        assert pd.read_csv("out.csv").iloc[:, 1].isna().tolist() == [True] * 3


def test_a_model_of_too_few_rows_for_intervals_still_predicts(cli, table):
    table[["a", "y"]][:7].to_csv("few.csv", index=False)
    cli("fit few.csv --target y -o m.npz")
    assert "left empty" in cli("predict m.npz t.csv -o p.csv").stderr
    assert pd.read_csv("p.csv")[["prediction", "lower"]].count().tolist() == [500, 0]


def test_a_streams_first_small_day_is_no_failure(cli, table):
    table[:10].to_csv("day.csv", index=False)
    assert "waiting, with 10 of the 30 rows" in cli("stream s.npz day.csv --target y --report r.html").stdout
    assert "no directions yet" in cli("show s.npz").stdout


def test_formulas_stay_text_in_csv_output(cli, frame):
    frame.assign(**{"=1+1": ["=cmd()", "-12", "@x", "+a+b", "fine"] * 100}).to_csv("t.csv", index=False)
    cli("fit t.csv --target y --no-link -o m.npz --exclude =1+1")
    cli("transform m.npz t.csv -o o.csv")
    assert pd.read_csv("o.csv")["'=1+1"][:5].tolist() == ["'=cmd()", "-12", "'@x", "'+a+b", "fine"]
    assert "no link" in cli("predict m.npz t.csv", status=1).stderr


def test_missing_marks_and_preprocessing_travel_with_the_model(cli, frame):
    frame[list("abcdef")] = np.exp(frame[list("abcdef")])
    frame.loc[[1, 2], "c"] = -999
    frame.to_csv("t.csv", index=False)
    fitted = cli("fit t.csv --target y --missing -999 --preprocess log -o m.npz --json").json
    assert proximity(fitted["components"], TRUTH) > 0.99
    cli("predict m.npz t.csv -o p.parquet")
    kept = frame.drop([1, 2])
    np.testing.assert_allclose(
        pd.read_parquet("p.parquet").prediction.dropna(), load("m.npz").predict(kept.drop(columns="y"))
    )


def test_a_pipeline_from_python_is_applied_by_column_name(cli, table):
    X = table.drop(columns="y")
    model = make_pipeline(slicespan.Preprocess("asinh, SNV"), SIR()).fit(X, table.y)
    slicespan.save(model, "m.npz")
    table.iloc[:, ::-1].to_csv("reversed.csv", index=False)
    cli("transform m.npz reversed.csv -o out.csv")
    np.testing.assert_allclose(pd.read_csv("out.csv").filter(like="index"), model.transform(X))


def test_a_report_names_outliers_by_a_column_only_when_asked(cli, table, monkeypatch):
    named = []
    monkeypatch.setattr("slicespan.viz.rows.ranked_weights", lambda _, names, __, ax: named.append(names))
    table.loc[7, "e"] = 90
    table.assign(plate_id=table.index // 20, star=[f"s{k}" for k in table.index]).to_csv("t.csv", index=False)
    cli("fit t.csv --target y --method student --no-link --report r.html")
    cli("fit t.csv --target y --method student --no-link --report r.html --label star")
    assert [names[7] for names in named] == ["row 8", "star s7"]


def test_several_targets_a_group_and_standard_input(cli, table):
    table = table.assign(site=np.where(table.f > 0, "north", "south"), z=table.c + 0.2 * table.y.clip(-1, 1))
    fitted = cli(
        "fit - --target y,z --group site --columns a,b,c,d --json --report r.html", stdin=table.to_csv()
    ).json
    assert proximity(fitted["components"], [[1, -1, 0, 0], [0, 0, 1, 0]]) > 0.98


def test_shards_merge(cli, table):
    for k in range(2):
        table[k::2].to_csv(f"{k}.csv", index=False)
        cli(f"fit {k}.csv --target y --method sir -o {k}.npz")
    merged = cli("merge 0.npz 1.npz -o m.npz --json").json
    assert merged["n_samples"] == merged["rows_read"] == 500
    assert (
        proximity(merged["components"], cli("fit t.csv --target y --method sir --json").json["components"])
        > 0.999
    )
    cli("merge 0.npz 0.npz", status=2)


def test_evaluate_and_dimension(cli, table):
    table[:100].to_csv("test.csv", index=False)
    for extra in ("--folds 3 --preprocess asinh", "--test test.csv"):
        errors = cli("evaluate t.csv --target y --json", extra).json["rmse"]
        assert errors["slicespan"] < 0.7 * min(errors["PLS"], errors["ridge"])
    assert "predicts best" in cli("evaluate t.csv --target y").stdout
    chosen = cli("dimension t.csv --target y --resamples 30 --json").json["chosen"]
    assert list(chosen.values()) == [1] * 7
    assert "needs unregularised SIR" in cli("dimension t.csv --target y --resamples 20 --method save").stderr


def test_evaluate_chooses_its_method_without_the_held_out_rows(cli, table, monkeypatch):
    seen = []

    def watched(options, source):
        seen.append(source.n_rows)
        return choose_reducer(options, source)

    monkeypatch.setattr("slicespan.inference.evaluation.choose_reducer", watched)
    table.assign(y=(table.a - table.b) ** 2).to_csv("t.csv", index=False)
    result = cli("evaluate t.csv --target y --folds 2 --json").json
    assert seen == [250, 250]
    assert result["method"] == "refined"
    assert result["r2"]["slicespan"] > 0.9


def test_a_local_cluster_gives_the_same_fit(cli, table):
    table.to_parquet("t.parquet", row_group_size=100)
    alone, together = (
        cli("fit t.parquet --target y --method sir --json", extra).json for extra in ("", "--workers 2")
    )
    np.testing.assert_allclose(together["eigenvalues"], alone["eigenvalues"], atol=1e-10)


def test_cubes_become_maps_that_keep_their_place(cli, base, tmp_path):
    X, y = base
    place = ["UTM", "1", "1", "724522.1", "4074620.7", "1.1", "1.1", "11", "North", "WGS-84"]
    values = X.reshape(25, 20, 6).copy()
    values[3, 4] = -5
    write_cube(
        tmp_path / "c",
        values,
        wavelength=[400, 500, 600, 700, 800, 900],
        map_info=place,
        data_ignore_value=-5,
    )
    write_cube(tmp_path / "truth", y.reshape(25, 20, 1), "bip", band_names=["ice"])
    assert cli("fit c.hdr --target ice --target-file truth.img -o m.npz --json").json["n_samples"] == 499
    write_cube(
        tmp_path / "microns",
        values,
        "bil",
        wavelength=[0.4, 0.5, 0.6, 0.7, 0.8, 0.9],
        map_info=place,
        data_ignore_value=-5,
    )
    cli("predict m.npz microns.img -o map.hdr")
    written = envi.open("map.hdr")
    assert (written.metadata["map info"], written.metadata["band names"][0]) == (place, "prediction")
    predicted = written.open_memmap()[:, :, 0].ravel()
    assert np.flatnonzero(np.isnan(predicted)).tolist() == [64]
    assert rmse(np.delete(predicted, 64), np.delete(y, 64)) < 0.7
    cli("transform m.npz c.hdr -o map.png")
    assert imread("map.png").shape[:2] == (25, 20)
    write_cube(tmp_path / "shifted", values, wavelength=[420, 520, 620, 720, 820, 920])
    assert "wavelengths" in cli("predict m.npz shifted.hdr -o bad.hdr", status=1).stderr
    assert "also an input" in cli("predict m.npz c.img -o c.dat", status=2).stderr


@pytest.mark.parametrize(
    ("call", "status", "message"),
    [
        ("fit absent.csv --target y", 1, "no such file"),
        ("fit t.csv --target why", 1, "no column 'why'"),
        ("fit t.csv --target y --exclude zz*", 1, "no column 'zz*'"),
        ("fit t.csv --target y --components 9", 1, "at most 6"),
        ("fit t.csv --target y -o absent/m.npz", 1, "folder does not exist"),
        ("show t.csv", 1, "not a slicespan model"),
        ("stream t.csv t.csv --target y", 2, "also an input"),
        ("fit t.csv", 2, "--target"),
        ("fit t.csv --target y --components two", 2, "neither a number"),
        ("fit t.csv --target y --slices 1", 2, "from 2 to"),
        ("fit t.csv --target y --method save --basis spline", 2, "does not apply"),
        ("fit t.csv --target y --device nonsense", 2, "nonsense"),
        ("fit t.csv --target y -o ./t.csv", 2, "also an input"),
        ("fit t.csv --target y -o x --report x", 2, "two outputs"),
        ("transform m.npz t.csv -o link.csv", 2, "also an input"),
        ("transform m.npz t.csv -o out.docx", 2, "must end in"),
        ("report m.npz -o m.npz", 2, "also an input"),
        ("evaluate t.csv --target y --report t.csv", 2, "also an input"),
        ("merge m.npz -o m.npz", 2, "also an input"),
    ],
)
def test_a_wrong_call_gets_one_line_and_touches_nothing(call, status, message, cli, table):
    slicespan.save(SIR().fit(table.drop(columns="y"), table.y), "m.npz")
    Path("link.csv").symlink_to("t.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = cli(call, status=status)
    assert message in result.stderr
    assert (result.stdout, len(result.stderr.splitlines())) == ("", 1)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    "call",
    [
        "fit t.csv --target y -o m.npz",
        "predict m.npz t.csv -o p.csv",
        "report m.npz -o p.csv",
        "stream s.npz u.csv",
    ],
)
@pytest.mark.parametrize(
    ("fault", "status"), [(OSError(errno.ENOSPC, "No space left on device"), 1), (KeyboardInterrupt(), 130)]
)
def test_a_full_disk_or_ctrl_c_leaves_earlier_files_intact(call, fault, status, cli, table, monkeypatch):
    (table + 0.01).to_csv("u.csv", index=False)
    cli("fit t.csv --target y -o m.npz")
    cli("stream s.npz t.csv --target y")
    Path("p.csv").write_text("earlier")
    before = {path: path.read_bytes() for path in Path().glob("[a-z]*")}

    def fail(_):
        raise fault

    monkeypatch.setattr(os, "fsync", fail)
    assert ("No space" if status == 1 else "Interrupted") in cli(call, status=status).stderr
    assert {path: path.read_bytes() for path in Path().glob("[a-z]*")} == before


def test_a_late_fault_leaves_no_half_written_output(cli, table):
    cli("fit t.csv --target y -o m.npz")
    table.astype(object).assign(c=[*table.c[:-1], "oops"]).to_csv("bad.csv", index=False)
    assert "'oops'" in cli("predict m.npz t.csv bad.csv -o p.csv", status=1).stderr
    assert not Path("p.csv").exists()


def test_a_closed_pipe_ends_the_command_quietly(cli, table):
    cli("fit t.csv --target y --no-link -o m.npz")
    process = subprocess.Popen(
        [*SLICESPAN, "transform", "m.npz", "t.csv"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    process.stdout.close()
    assert b"Error" not in process.stderr.read()
    assert process.wait() == 1
