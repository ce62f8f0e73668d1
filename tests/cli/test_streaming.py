import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import SLICESPAN

import slicespan
from slicespan import load


def write_blocks(n_blocks, size=200, scenario="drift"):
    blocks = slicespan.datasets.make_stream(scenario, n_blocks, size, 8, random_state=0)
    frames = [pd.DataFrame(X).add_prefix("x").assign(y=y, day=f"d{k}") for k, (X, y, _) in enumerate(blocks)]
    for k, frame in enumerate(frames[:20]):
        frame.to_csv(f"b{k:02}.csv", index=False)
    pd.concat(frames).to_parquet("all.parquet", index=False)
    return frames


def test_a_stream_is_the_same_from_files_pieces_or_a_pipe(cli):
    frames = write_blocks(12)
    lines = cli("stream s.npz b0*.csv --target y").stdout + cli("stream s.npz b1*.csv").stdout
    assert [line.split("  ")[3] for line in lines.splitlines()] == [
        *["consistent"] * 9,
        "aberrant",
        "drift",
        "consistent",
    ]
    expected = cli("show s.npz --json").json["components"]
    pd.concat(frames).sort_index(kind="stable").to_csv("interleaved.csv", index=False)
    for k, call in enumerate(
        [
            "all.parquet --block-size 200",
            "all.parquet --block-by day",
            "interleaved.csv --block-by day",
            "--block-by day",
        ]
    ):
        result = cli(
            f"stream {k}.npz --target y --json", call, stdin=pd.concat(frames).to_csv(index=False)
        ).json
        assert len(result["blocks"]) == 12
        np.testing.assert_allclose(result["components"], expected, atol=1e-10)
    cli("predict s.npz b11.csv -o p.csv")
    assert pd.read_csv("p.csv")[["y", "prediction"]].corr().iloc[0, 1] > 0.9
    assert "index_1" in cli("transform s.npz b11.csv").stdout


def test_a_line_counts_the_rows_that_waited_and_predict_notes_other_units(cli):
    frames = write_blocks(2)
    frames[0][:24].to_csv("day.csv", index=False)
    assert "224 rows, 24 of them from before" in cli("stream s.npz day.csv b01.csv --target y").stdout
    frames[0].assign(x3=frames[0].x3 + 1000).to_csv("shifted.csv", index=False)
    assert "200 of 200 rows lie outside" in cli("predict s.npz shifted.csv").stderr
    assert cli("predict s.npz b00.csv").stdout.lower().count("true") <= 1


def test_rows_already_taken_in_are_known_by_content(cli):
    frames = write_blocks(4)
    cli("stream s.npz b00.csv --target y")
    frames[0].to_parquet("renamed.parquet")
    assert cli("stream s.npz b00.csv renamed.parquet").stdout.count("skipped") == 2
    log = pd.concat(frames[1:])
    for end in (250, 260, 600, 600):
        log[:end].to_csv("growing.csv", index=False)
        state = cli("stream s.npz growing.csv --block-size 150 --json").json
        assert state["n_samples"] + state["n_waiting"] == 200 + end


def rows_in(state):
    return state["n_samples"] + state["n_waiting"]


@pytest.mark.parametrize("cut", ["", "--block-size 130", "--block-by site"])
def test_no_row_counts_twice_however_a_log_changes(cut, cli):
    log = pd.concat(write_blocks(5, scenario="stationary"), ignore_index=True).assign(site=list("ab") * 500)
    log.loc[[100, 101], "x0"] = np.nan
    call = f"stream s.npz log.csv --target y --json {cut}"
    Path("log.csv").write_text(log[:400].drop(columns="day").iloc[:, ::-1].to_csv(index=False)[:-9])
    assert rows_in(cli(call).json) == 398
    for end in (600, 800):
        log[:end].to_csv("log.csv", index=False)
        state = cli(call).json
        assert (rows_in(state), state["rows_left_out"]) == (end - 2, 2)
    log.loc[100, "x0"] = log.loc[300, "x1"] = 0.5
    log.to_csv("log.csv", index=False)
    result = cli(call)
    assert (rows_in(result.json), result.json["rows_left_out"]) == (999, 1)
    assert "edited" in result.stderr


@pytest.mark.parametrize("cut", ["", "--block-size 130", "--block-by day"])
@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
def test_no_row_counts_twice_where_rolling_exports_overlap(order, cut, cli):
    log = pd.concat(write_blocks(6, scenario="stationary"), ignore_index=True)
    for first, end in [(0, 330), (90, 500), (499, 700), (695, 900), (900, 1000), (450, 1200)]:
        log[first:end][::order].to_csv("export.csv", index=False)
        assert rows_in(cli(f"stream s.npz export.csv --target y --json {cut}").json) == end


def test_a_file_that_holds_earlier_files_adds_only_its_new_rows(cli):
    frames = write_blocks(4)
    frames[0][:0].to_csv("a.csv", index=False)
    cli("stream s.npz a.csv b01.csv b02.csv --target y")
    assert rows_in(cli("stream s.npz all.parquet --json").json) == 800
    pd.concat([frames[1][:100], frames[1][100:].assign(y=0)]).to_csv("rewritten.csv", index=False)
    assert "edited" in cli("stream s.npz rewritten.csv").stderr
    assert load("s.npz").n_samples_ == 800


def test_a_stream_keeps_its_marks_and_cuts_by_a_partition_key(cli):
    frames = write_blocks(3)
    for k, mark in enumerate((-9999, -999, -9999)):
        frames[k].loc[:1, "x1"] = mark
        frames[k].to_csv("b.csv", index=False)
        cli("stream s.npz b.csv --target y", f"--missing {mark}" * (k < 2))
    assert cli("show s.npz --json").json["rows_left_out"] == 6
    pd.read_parquet("all.parquet").to_parquet("folder", partition_cols=["day"])
    assert [
        block["key"] for block in cli("stream t.npz folder --target y --block-by day --json").json["blocks"]
    ] == ["d0", "d1", "d2"]


def test_a_refused_file_or_a_changed_option_leaves_the_state_alone(cli):
    frames = write_blocks(3)
    cli("stream s.npz b00.csv --target y")
    before = Path("s.npz").read_bytes()
    pd.concat([frames[1], frames[2].assign(x3=np.inf)]).to_csv("infinite.csv", index=False)
    frames[1].rename(columns={"x2": "other"}).to_csv("other.csv", index=False)
    for call, status in [
        ("infinite.csv --block-size 200", 1),
        ("other.csv", 1),
        ("b01.csv --target x0", 2),
        ("b01.csv --method save", 2),
        ("b01.csv --exclude x1", 2),
        ("b01.csv --weights x1", 2),
    ]:
        cli("stream s.npz", call, status=status)
    assert Path("s.npz").read_bytes() == before


def test_runs_at_once_lose_no_block(cli):
    write_blocks(6, scenario="stationary")
    runs = [
        subprocess.Popen(
            [*SLICESPAN, "stream", "s.npz", f"b0{k}.csv", f"b0{k + 3}.csv", "--target", "y"],
            stdout=subprocess.PIPE,
        )
        for k in range(3)
    ]
    assert [run.communicate() and run.returncode for run in runs] == [0, 0, 0]
    assert load("s.npz").n_samples_ == 1200


def test_killed_at_random_moments_it_ends_as_an_unbroken_run(cli):
    write_blocks(90, 60)
    call = ["all.parquet", "--target", "y", "--block-size", "60"]
    saving_often = (
        "import slicespan.stream.job as job, slicespan.cli as cli; job._SAVE_SECONDS = 0.03; cli.main()"
    )
    for pause in np.random.default_rng(0).uniform(0, 0.05, 3):
        process = subprocess.Popen(
            [sys.executable, "-c", saving_often, "stream", "s.npz", *call], stdout=subprocess.PIPE
        )
        process.stdout.readline()
        time.sleep(pause)
        process.send_signal(signal.SIGKILL)
        process.communicate()
    assert 0 < load("s.npz").n_blocks_ < 90
    resumed, unbroken = (cli("stream", state, *call, "--json").json for state in ("s.npz", "u.npz"))
    assert resumed["regime_labels"] == unbroken["regime_labels"]
    np.testing.assert_allclose(resumed["components"], unbroken["components"], atol=1e-12)
    assert resumed["blocks"][-1]["rmse"] == pytest.approx(unbroken["blocks"][-1]["rmse"], rel=1e-6)


def test_a_slow_pipe_gets_each_verdict_when_its_block_is_complete(cli):
    frames = [own.assign(y=np.where(own.y > 0, "up", "down")) for own in write_blocks(3)]
    call = [*SLICESPAN, "stream", "s.npz", "--target", "y", "--block-size", "200"]
    with subprocess.Popen(call, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        watchdog = threading.Timer(60, process.kill)
        watchdog.start()
        for k, frame in enumerate(frames):
            process.stdin.write(frame.to_csv(index=False, header=not k))
            process.stdin.flush()
            assert process.stdout.readline().startswith(f"block {k + 1}  standard input  200 rows")
        watchdog.cancel()
    assert process.returncode == 0 and load("s.npz").classes_.tolist() == ["down", "up"]


@pytest.mark.parametrize(
    ("given", "expected"), [("10 11 9", "9 10 11"), ("9 10 11", "9 10 11"), ("11 10 9", "11 10 9")]
)
def test_a_shells_order_of_files_becomes_the_natural_one(given, expected, cli):
    for day, frame in zip((9, 10, 11), write_blocks(3)):
        frame.to_csv(f"day-{day}.csv", index=False)
    cli("stream s.npz --target y", *(f"day-{day}.csv" for day in given.split()))
    assert load("s.npz").history_["source"] == [f"day-{day}.csv" for day in expected.split()]


def test_a_shifted_block_is_explained_in_its_line_and_named_in_the_report(cli):
    log = pd.concat(write_blocks(6, scenario="stationary"))
    Path("private").mkdir()
    log.assign(y=log.y + 30 * (log.day == "d5")).to_csv("private/log.csv", index=False)
    line = cli("stream s.npz private/log.csv --target y --block-by day --report r.html").stdout.splitlines()[
        -1
    ]
    assert re.search(r"shifted .* RMSE [\d.]+  bias -[23]\d.*likely cause: a bias in y", line)
    page = Path("r.html").read_text("utf-8")
    assert "log.csv [d5]" in page and load("s.npz").history_["source"][-1] == "log.csv [d5]"


def test_a_stream_takes_a_design_preprocessing_and_no_link(cli):
    frames = write_blocks(2)
    for k, frame in enumerate(frames):
        frame.assign(site=list("ab") * 100, x1=frame.x1.mask(frame.index < 3))[:25].to_csv(
            f"{k}.csv", index=False
        )
    options = "--add z=x0*x2 --categorical site --fill --preprocess asinh --min-block-size 20 --no-link"
    cli("stream s.npz 0.csv --target y", options)
    state = cli("stream s.npz 1.csv --json").json
    assert state["n_blocks"] == 2 and {"z", "site=b", "missing(x1)"} < set(state["columns"])
    assert "directions only" in cli("predict s.npz 0.csv", status=1).stderr


def test_blocks_are_named_by_their_dates_or_by_a_label(cli):
    log = pd.concat(write_blocks(2), ignore_index=True)
    log.assign(when=pd.date_range("2024-01-01", periods=400).strftime("%Y-%m-%d")).to_csv(
        "log.csv", index=False
    )
    assert (
        "log.csv [2024-07-19 to 2025-02-03]" in cli("stream s.npz log.csv --target y --block-size 200").stdout
    )
    assert "log.csv [d0 to d1]" in cli("stream t.npz log.csv --target y --label day").stdout


def test_two_targets_span_files_and_a_rewritten_file_is_refused(cli):
    frames = [
        own.assign(when=pd.date_range(f"202{k}", periods=200).astype(str))
        for k, own in enumerate(write_blocks(2))
    ]
    for k, frame in enumerate(frames):
        frame.to_csv(f"{k}.csv", index=False)
    assert cli("stream s.npz 0.csv 1.csv --target y,x7 --json").json["n_samples"] == 400
    frames[1].round(2).to_csv("1.csv", index=False)
    assert "has had 1.csv [2021-01-01 to 2021-07-19] before" in cli("stream s.npz 1.csv", status=1).stderr
