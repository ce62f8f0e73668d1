"""Every awkward input, through every command that it can reach."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import TRUTH, assert_same_indices

from slicespan import proximity
from slicespan.cli import commands


def taking(*names):
    """Found, not listed, so that a new command meets these checks at once."""
    return [name for name, own in commands.commands.items() if set(names) & {p.name for p in own.params}]


LEARNERS, APPLIERS = taking("method"), [name for name in taking("model") if name in taking("files")]
each = pytest.mark.parametrize("name", [*LEARNERS, *APPLIERS])
each_learner = pytest.mark.parametrize("name", LEARNERS)
ARGUMENTS = {
    "fit": "t.csv --target y --json",
    "stream": "s.npz t.csv --target y --json",
    "dimension": "t.csv --target y --resamples 20 --max-dimension 2 --json",
    "evaluate": "t.csv --target y --folds 2 --json",
    "transform": "m.npz t.csv -o out.csv",
    "predict": "m.npz t.csv -o out.csv",
    "report": "m.npz t.csv -o out.html",
    "show": "m.npz",
    "merge": "m.npz -o out.npz",
}


@pytest.fixture
def run(cli):
    """Run a command on a table. One that applies a model gets one fitted on `training`, or on the table itself."""

    def run(name, table, options="", training=None, status=0):
        Path("s.npz").unlink(missing_ok=True)
        if name in APPLIERS:
            (table if training is None else training).to_csv("t.csv", index=False)
            cli("fit t.csv --target y -o m.npz", "--no-link" * (name != "predict"), options)
        table.to_csv("t.csv", index=False)
        return cli(name, ARGUMENTS[name], options * (name in LEARNERS), status=status)

    return run


@pytest.fixture
def outcome(run):
    """Return numbers that stand for a command's result: for rows, those of the rows labelled 0 to 99."""

    def outcome(name, table, options=""):
        record = run(name, table, options).json
        if name == "evaluate":
            return np.array([[record["rmse"]["slicespan"]]])
        if name == "report":
            return np.array(
                [re.search(r"Eigenvalues\D*([\d. ]+)", Path("out.html").read_text("utf-8"))[1].split()], float
            )
        if name in APPLIERS:
            values = pd.read_csv("out.csv").filter(regex="^(index_1|prediction)$")
            values.index = table.index[: len(values)]
        else:
            values = (
                table[record["columns"]].apply(pd.to_numeric, errors="coerce") - record["mean"]
            ) @ np.array(record["components"]).T
        return values[~values.index.duplicated()].loc[range(100)].to_numpy()

    return outcome


def tied(table):
    return table.assign(y=table.y.where(table.y > table.y.quantile(0.83), 0))


def with_gaps(table):
    table = table.astype(object)
    table.loc[[200, 499], "b"], table.loc[300, "y"], table.loc[301, "c"] = "", "NA", "n/a"
    return table


def twice(table):
    return pd.concat([table, table[:250]])


#: An awkward table, the plain one that it must act as, and any option that it needs.
SAME = {
    "ties, resorted": lambda t: (tied(t).sort_values("e"), tied(t), ""),
    "a constant column": lambda t: (t.assign(flat=0.1), t, ""),
    "a redundant column": lambda t: (t.assign(g=t.a - t.b), t, ""),
    "extreme units": lambda t: (t.assign(a=t.a * 1e-17, b=t.b * 1e12), t, ""),
    "a large offset": lambda t: ((t + 1e9).assign(y=t.y), t, ""),
    "gaps": lambda t: (with_gaps(t), t.drop([200, 300, 301, 499]), ""),
    "a named placeholder": lambda t: (t.assign(c=t.c.mask(t.index > 495, -999)), t[:496], "--missing -999"),
    "text, dates and IDs": lambda t: (t.assign(who="star", day="2024-01-31", obj=2**60 + t.index), t, ""),
    "a totals row": lambda t: (pd.concat([t, t.sum().to_frame(500).T]), t, ""),
    "weight 0": lambda t: (pd.concat([t.assign(w=1), (t[:9] * 50).assign(w=0)]), t, "--weights w"),
    "weight 2": lambda t: (t.assign(w=1 + (t.index < 250)), twice(t), "--weights w"),
}


@pytest.fixture(scope="module")
def plain_outcomes():
    """Most cases share one plain table, which each command need only see once."""
    return {}


@each
@pytest.mark.parametrize("case", SAME)
def test_an_awkward_table_gives_the_plain_ones_result(name, case, outcome, frame, plain_outcomes):
    awkward, plain, options = SAME[case](frame)
    # A derived column, such as a colour, gives the predictor's kernels one more axis to bend along.
    tolerance = 0.1 if case == "a redundant column" and name in ("predict", "evaluate") else 1e-3
    if (key := (name, plain.to_csv())) not in plain_outcomes:
        plain_outcomes[key] = outcome(name, plain)
    assert_same_indices(outcome(name, awkward, options), plain_outcomes[key], tolerance)


@each_learner
def test_what_was_left_out_is_named(name, run, frame):
    record = run(name, with_gaps(frame).assign(who="star", day="2024-01-31", obj=2**60 + frame.index)).json
    assert (record["rows_left_out"], record["missing_cells"]) == (4, {"b": 2, "c": 1, "y": 1})
    assert record["unused_columns"] == {"who": "text", "day": "date", "obj": "ID"}


def with_cells(column, value, rows):
    return lambda table: table.assign(
        **{column: table[column].astype(object).mask(table.index.isin(rows), value)}
    )


#: A table that no command can use, and what its message must say.
FAULTS = {
    "infinity": (with_cells("d", np.inf, [6]), "row 7, column 'd' holds infinity"),
    "a stray word": (with_cells("d", "oops", [6]), r"row 7 \(line 8\), column 'd' holds 'oops'"),
    "-9999": (with_cells("c", -9999, [1, 5, 9]), "'c' holds -9999 in 3 rows.*--missing -9999"),
    "-999": (with_cells("c", -999, [1, 5, 9]), "'c' holds -999 in 3 rows.*--missing -999"),
    "-99": (with_cells("c", -99, [1, 5, 9]), "'c' holds -99 in 3 rows.*--missing -99"),
}


@each
@pytest.mark.parametrize("case", FAULTS)
def test_a_faulty_table_is_refused_by_name_and_nothing_is_written(name, case, run, frame):
    spoil, message = FAULTS[case]
    assert re.search(message, run(name, spoil(frame), training=frame, status=1).stderr)
    assert not [*Path().glob("out.*"), *Path().glob("s.npz")]


@each_learner
def test_too_little_to_learn_from_is_refused_with_the_numbers(name, run, frame):
    refusal = run(
        name, frame, "--method sir --components 3 --slices 3", status=2 if name == "dimension" else 1
    ).stderr
    assert ("No such option" if name == "dimension" else "--components is 3, but y has 3 slices") in refusal
    if name == "stream":
        # The next block may bring what this one lacks.
        assert run(name, frame.assign(y=3)).json["blocks"][0]["verdict"] == "too little signal"
        assert run(name, frame[:3]).json["n_waiting"] == 3
    else:
        assert "y is constant: all 500 rows hold the value 3" in run(name, frame.assign(y=3), status=1).stderr
        assert "Too few rows: 3" in run(name, frame[:3], status=1).stderr


@pytest.mark.parametrize("name", APPLIERS)
def test_new_columns_are_matched_by_name_or_refused(name, run, frame):
    written = []
    for table in (frame, frame[[*"fedcba", "y"]]):
        run(name, table, training=frame)
        written.append(next(Path().glob("out.*")).read_bytes())
    assert written[0] == written[1]
    assert "no column 'c'" in run(name, frame.rename(columns={"c": "z"}), training=frame, status=1).stderr


@each_learner
@pytest.mark.parametrize("shape", [(500, 6), (100, 90), (60, 100)])
def test_pure_noise_shows_nothing(name, shape, run):
    random = np.random.default_rng(3)
    table = pd.DataFrame(random.normal(size=shape)).add_prefix("x").assign(y=random.normal(size=shape[0]))
    record = run(name, table).json
    if name == "evaluate":
        assert -0.3 < record["r2"]["slicespan"] < 0.05
    elif name == "stream" and shape[0] < 100:
        assert record["n_waiting"] == 60
    else:
        assert record["dimension"] == 0


@each_learner
def test_a_symmetric_link_is_found_or_sir_points_to_save(name, run, frame):
    table = frame.assign(y=(frame.a - frame.b) ** 2 + np.random.default_rng(0).normal(size=500))
    record = run(name, table).json
    if name == "evaluate":
        assert record["r2"]["slicespan"] > 0.75
    elif name == "fit":
        assert proximity(record["components"], TRUTH) > 0.95
    else:
        assert any("SAVE" in note for note in record["notes"])


@each_learner
def test_student_sir_keeps_a_rare_dummy_and_survives_tiny_units(name, run):
    random = np.random.default_rng(0)
    X = np.column_stack([1e-6 * random.standard_t(5, (1000, 149)), random.random(1000) < 0.05])
    table = (
        pd.DataFrame(X)
        .add_prefix("x")
        .assign(y=1e6 * X[:, 0] + 3 * X[:, -1] + 0.2 * random.normal(size=1000))
    )
    record = run(name, table, "--method student" + " --components 1" * (name == "evaluate")).json
    if name == "evaluate":
        assert record["r2"]["slicespan"] > 0.9
    else:
        first, *_, dummy = record["components"][0]
        assert 1e6 * dummy / first == pytest.approx(3, rel=0.25)
        assert name == "stream" or np.isfinite(record["loglik"])


def test_blocks_of_250_249_1_and_0_rows_are_all_accounted_for(cli, frame):
    for k, rows in enumerate([frame[:250], frame[250:499], frame[499:], frame[:0]]):
        rows.to_csv(f"{k}.csv", index=False)
    record = cli("stream s.npz 0.csv 1.csv 2.csv 3.csv --target y --json").json
    assert [block["verdict"] for block in record["blocks"]] == [
        "consistent",
        "consistent",
        "waiting",
        "empty",
    ]
    assert (record["n_samples"], record["n_waiting"]) == (499, 1)


@pytest.mark.parametrize("name", taking("model", "models", "state"))
def test_a_truncated_or_newer_model_file_is_named_as_such(name, cli, frame):
    frame.to_csv("t.csv", index=False)
    cli("stream", ARGUMENTS["stream"])
    arguments, whole = ARGUMENTS[name].replace("s.npz", "m.npz"), Path("s.npz").read_bytes()
    Path("m.npz").write_bytes(whole[: len(whole) // 2])
    assert "is truncated" in cli(name, arguments, status=1).stderr
    assert Path("m.npz").read_bytes() == whole[: len(whole) // 2]
    with np.load("s.npz") as arrays:
        header = json.dumps(json.loads(arrays["header"].tobytes()) | {"version": 99})
        np.savez("m.npz", **{**arrays, "header": np.frombuffer(header.encode(), np.uint8)})
    assert "newer release" in cli(name, arguments, status=1).stderr


@pytest.mark.parametrize("name", [*taking("page"), *APPLIERS])
def test_hostile_names_stay_text_in_what_is_written(name, run, frame):
    table = frame.rename(columns={"a": "<script>x</script>"}).assign(**{"=1+1": "star", "<script>": "star"})
    run(name, table, "--report out.html" * (name in LEARNERS))
    if Path("out.csv").exists():
        assert "'=1+1" in pd.read_csv("out.csv")
    else:
        page = Path("out.html").read_text("utf-8")
        assert "<script" not in page
        assert "&lt;script&gt;" in page
