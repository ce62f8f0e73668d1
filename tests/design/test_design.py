"""Factors, derived columns, filters, filling and joins give what the same table built by hand does."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import PROJECTIONS, assert_same_indices, with_dimension
from scipy.signal import savgol_filter

import slicespan as ss
from slicespan.data import files, memory, store
from slicespan.data.readers import table as tables

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(RANDOM.normal(size=(900, 3)) + 20, columns=list("ugr")).round(4)
TABLE = TABLE.assign(
    kind=RANDOM.choice(["star", "galaxy", "qso"], 900), plate=RANDOM.choice([3, 20, 100], 900)
)
TABLE["y"] = (
    TABLE.u - TABLE.g + (TABLE.kind == "qso") - 0.5 * (TABLE.plate == 20) + 0.2 * RANDOM.normal(size=900)
).round(4)
X = TABLE.drop(columns="y").astype({"plate": "category"})
BY_HAND = pd.get_dummies(X, drop_first=True, dtype=float, prefix_sep="=")


@pytest.fixture(params=["small", "larger than memory"])
def size(request, monkeypatch):
    if request.param != "small":
        for module in (files, store, memory):
            monkeypatch.setattr(module, "MEMORY_BYTES", 3000)
        monkeypatch.setattr(tables, "_BATCH_BYTES", 1)


@pytest.mark.parametrize("kind", PROJECTIONS)
def test_a_frames_labels_are_factors_for_every_estimator(kind):
    model, expected = (with_dimension(kind).fit(own, TABLE.y) for own in (X, BY_HAND))
    assert model.columns_ == list(BY_HAND)
    np.testing.assert_allclose(model.transform(X), expected.transform(BY_HAND), atol=1e-8)
    ss.save(model, "m.npz")
    np.testing.assert_array_equal(ss.load("m.npz").transform(X), model.transform(X))


@pytest.mark.parametrize(
    "form", [pl.from_pandas, lambda frame: dd.from_pandas(frame, 4)], ids=["Polars", "Dask"]
)
def test_other_frames_have_the_same_factors(form):
    given = X.assign(bright=X.r < 20).astype({"plate": str})
    model = ss.SIR(1).fit(form(given), TABLE.y.to_numpy())
    assert_same_indices(
        model.transform(form(given)), ss.SIR(1).fit_transform(BY_HAND.assign(bright=X.r < 20), TABLE.y)
    )


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("distributed", [False, True])
@pytest.mark.parametrize("fill", [False, True])
def test_a_file_with_every_option_equals_pandas(suffix, distributed, fill, size):
    table = TABLE.assign(r=TABLE.r.mask(TABLE.index % 11 == 0), u=TABLE.u.mask(TABLE.index == 5, 0))
    # A level that stands only in rows with a gap is a level only where gaps are filled.
    table.loc[[11, 22, 33], ["kind", "g"]] = "comet", 20
    getattr(table, f"to_{suffix}")(f"t.{suffix}", index=False)
    options = {"add": ["lu=log(u)", "ug = lu - g"], "where": "g < 21.5 and kind != 'star'", "exclude": "u,lu"}
    source = ss.scan(
        f"t.{suffix}", target="y", categorical="kind,plate", fill=fill, distributed=distributed, **options
    )
    model = ss.SIR(2).fit(source)
    chosen = table[(table.g < 21.5) & (table.kind != "star")]
    own = chosen.assign(ug=np.log(chosen.u.replace(0, np.nan)) - chosen.g).drop(columns="u")
    own = (
        own.assign(no_r=own.r.isna(), no_ug=own.ug.isna()).fillna(own[["r", "ug"]].median())
        if fill
        else own.dropna()
    )
    expected = pd.get_dummies(own.drop(columns="y"), columns=["kind", "plate"], drop_first=True).astype(float)
    by_hand = ss.SIR(2).fit(expected, own.y)
    assert len(model.columns_) == np.sum(expected.std() > 0)
    np.testing.assert_allclose(
        model.eigenvalues_, by_hand.eigenvalues_[: len(model.eigenvalues_)], atol=1e-10
    )
    assert (source.audit.rows_filtered, source.audit.rows_left_out) == (
        900 - len(chosen),
        len(chosen) - len(own),
    )
    from_file = model.transform(ss.scan(f"t.{suffix}"))
    assert len(from_file) == 900
    assert_same_indices(from_file[own.index], by_hand.transform(expected))
    # A frame needs only the columns that the derived ones are made from, in any order.
    np.testing.assert_allclose(
        model.transform(table.loc[own.index].iloc[:, ::-1]), from_file[own.index], atol=1e-10
    )


def test_a_factor_is_one_term_in_summaries_and_tests():
    given = X.assign(idle=RANDOM.choice(list("abcd"), 900))
    text = str(ss.SIR(1).fit(given, TABLE.y).summary())
    assert all(
        part in text for part in ("kind (3 levels)", "kind, against galaxy", "\n    qso ", "6, as 10 columns")
    )
    assert "linearity" not in text
    tests = ss.drop_test(ss.SIR(1), given, TABLE.y)
    assert tests.names == list(given)
    assert tests.statistic[3] == pytest.approx(
        ss.drop_test(
            ss.SIR(1), pd.get_dummies(given, drop_first=True, dtype=float), TABLE.y, sets=[[3, 4]]
        ).statistic[0]
    )
    assert ss.backward_select(ss.SIR(1), given, TABLE.y, level=1e-3).kept == ["u", "g", "kind", "plate"]


def test_an_unseen_level_is_flagged_and_belongs_to_no_known_one(cli):
    TABLE.to_csv("t.csv", index=False)
    assert "'kind' (text; --categorical makes one a factor)" in cli("fit t.csv --target y").stdout
    cli("fit t.csv --target y --columns u,g,kind -o m.npz")
    new = pd.DataFrame({"u": 20.0, "g": 20.0, "kind": ["star", "qso", "comet"]})
    new.to_csv("new.csv", index=False)
    assert "never saw in 1 row: 'comet'" in cli("predict m.npz new.csv -o p.csv").stderr
    star, qso, comet = (result := pd.read_csv("p.csv")).prediction
    assert star + 0.1 < comet < qso - 0.1
    assert result.outside.tolist() == [0, 0, 1]
    with pytest.warns(ss.FitWarning, match="'comet'"):
        ss.load("m.npz").predict(new)
    assert ss.load("m.npz").is_outside(new).tolist() == [False, False, True]


def test_batches_and_shards_may_each_have_levels_of_their_own():
    y, parts = TABLE.y.round(), [TABLE.kind == "star", TABLE.kind != "star"]
    batches = ss.SIR(1)
    for rows in parts:
        batches.partial_fit(X[rows], y[rows])
    for model in (batches, ss.merge(ss.SIR(1).fit(X[rows], y[rows]) for rows in parts)):
        assert_same_indices(model.transform(X), ss.SIR(1).fit_transform(X, y))


def test_a_stream_replays_its_design(cli):
    for k, part in enumerate([TABLE[:450], TABLE[450:]]):
        part.to_csv(f"{k}.csv", index=False)
    cli("stream s.npz 0.csv --target y --add ug=u-g --where r<21 --columns ug,kind --preprocess asinh")
    state = cli("stream s.npz 1.csv --json").json
    assert (state["columns"], state["n_samples"]) == (["ug", "kind=qso", "kind=star"], np.sum(TABLE.r < 21))
    assert "began with --where" in cli("stream s.npz 1.csv --where r<22", status=2).stderr


def test_what_gives_the_target_away_is_no_predictor():
    TABLE.to_csv("t.csv", index=False)
    selection = ss.scan(
        "t.csv", target="ly", add={"ly": "asinh(y)", "ratio": "y / r", "ug": "u - g"}
    ).selection
    assert selection.predictors == ["u", "g", "r", "plate", "ug"]
    assert (selection.unused["y"], selection.unused["ratio"]) == (
        "the target is made from it",
        "made from the target",
    )


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("--add ug=u-gg", 2, "'u-gg'.* no column 'gg'"),
        ("--add u=g", 2, "already has a column 'u'"),
        ("--add u-g", 2, "NAME=EXPRESSION"),
        ("--add k=kind+1", 2, "'kind' holds no numbers"),
        ("--where kind==star", 2, "Text goes in quotes"),
        ("--where r>99", 1, "--where selects none of the 900 rows"),
        ("--on kind", 2, "--on needs --target-file"),
        ("--target-file t.csv", 2, "--on"),
        ("--categorical u", 1, "'u' holds .* different labels"),
    ],
)
def test_a_bad_design_is_named(words, status, message, cli):
    TABLE.to_csv("t.csv", index=False)
    assert pd.Series(cli("fit t.csv --target y", words, status=status).stderr).str.contains(message)[0]


def test_a_filter_excuses_the_placeholders_that_it_leaves_out(cli):
    TABLE.assign(u=TABLE.u.mask(TABLE.index < 30, 99)).to_csv("t.csv", index=False)
    assert "870 used, 0 left out, 30 not selected" in cli("fit t.csv --target y --where u<90 -o m.npz").stdout
    cli("predict m.npz t.csv -o p.csv")
    assert pd.read_csv("p.csv").outside[:30].all()


@pytest.mark.parametrize("lab", ["lab.csv", "lab.parquet", "lab.xlsx"])
def test_the_response_is_joined_by_a_key(lab, cli, size):
    table = TABLE.assign(sample=np.arange(900) + 0.0)
    table.drop(columns="y").to_parquet("spectra.parquet")
    values = pd.concat([table[20:], table[:3].assign(sample=[-1, -2, -3])])[["y", "sample"]].assign(
        moisture=1.5
    )
    values = values.astype({"sample": int}).sample(frac=1, random_state=0)
    getattr(values, "to_" + lab[4:].replace("xlsx", "excel"))(lab, index=False)
    record = cli(
        "fit spectra.parquet --target y --on sample --method sir --components 1 --json --target-file", lab
    ).json
    assert (record["rows_unmatched"], record["keys_unmatched"], record["columns"]) == (
        20,
        3,
        ["u", "g", "r", "plate"],
    )
    np.testing.assert_allclose(
        record["components"], ss.SIR(1).fit(table[20:][record["columns"]], table.y[20:]).components_
    )
    values.assign(y=values.y.mask(values["sample"] == 77, np.inf)).to_csv("endless.csv", index=False)
    refusal = cli("fit spectra.parquet --target y --on sample --target-file endless.csv", status=1).stderr
    assert "row 78, column 'y' of its partner in the target file holds infinity" in refusal
    pd.concat([values, values[values["sample"] == 77]]).to_csv("twice.csv", index=False)
    assert (
        "'77' stands in more"
        in cli("fit spectra.parquet --target y --on sample --target-file twice.csv", status=1).stderr
    )


BANDS = pd.DataFrame(
    RANDOM.lognormal(size=(40, 30)),
    columns=[f"nm{k}" for k in (*range(900, 1100, 10), *range(1400, 1500, 10))],
)


@pytest.mark.parametrize(("entry", "count"), [("nm950:nm1000", 6), ("nm1045:nm1400", 6), ("NM1490:y", 1)])
def test_a_range_of_bands_is_by_number_or_by_position(entry, count):
    BANDS.assign(y=1.5).to_csv("t.csv", index=False)
    assert len(ss.scan("t.csv", target="y", columns=entry).selection.predictors) == count


def test_derivatives_stop_at_a_gap_in_the_bands():
    expected = np.hstack([savgol_filter(part, 7, 2, 1) for part in np.split(BANDS.to_numpy(), [20], axis=1)])
    np.testing.assert_allclose(ss.Preprocess("savgol:7:2:1").fit_transform(BANDS), expected, atol=1e-12)


def test_scatter_correction_undoes_an_offset_and_a_gain():
    model, rows = ss.Preprocess("msc").fit(BANDS), BANDS.to_numpy()
    slope, intercept = np.polyfit(rows.mean(axis=0), rows[0], 1)
    np.testing.assert_allclose(model.transform(3 * BANDS + 5)[0], (rows[0] - intercept) / slope)


@pytest.mark.parametrize("kind", PROJECTIONS)
def test_what_varies_only_by_rounding_is_constant(kind, frame):
    large = RANDOM.uniform(100, 2000, 500)
    given = frame.drop(columns="y").assign(gap=(large + 0.3) - large)
    model = with_dimension(kind).fit(given, frame.y)
    assert model.constant_columns_ == ["gap"]
    assert not ss.Preprocess("snv").fit_transform(given.gap.to_numpy().reshape(5, 100)).any()


@pytest.mark.parametrize(
    ("name", "target", "left_out"),
    [
        ("wage", "logwage", ["wage"]),
        ("housing", "median_house_value", []),
        ("bikeshare", "bikers", ["casual", "registered"]),
    ],
)
def test_real_tables_equal_those_built_by_hand(name, target, left_out, data, cli):
    table = pd.read_parquet(path := data / "tables" / f"{name}.parquet").drop(columns=left_out)
    factors = list(table.select_dtypes(exclude="number"))
    options = f"--target {target} --fill --method {'auto' if len(table) < 5000 else 'sir'}"
    cli(
        "fit",
        path,
        options,
        "--categorical",
        ",".join(factors),
        *(f"--exclude={own}" for own in left_out),
        "-o m.npz",
    )
    cli("predict m.npz", path, "-o ours.parquet")
    gaps = table.isna().loc[:, table.isna().any()].add_prefix("no_")
    by_hand = pd.get_dummies(
        table.fillna(table.median(numeric_only=True)).join(gaps), drop_first=True
    ).astype(float)
    by_hand.to_parquet("hand.parquet")
    cli("fit hand.parquet", options, "-o m.npz"), cli("predict m.npz hand.parquet -o theirs.parquet")
    ours, theirs = (pd.read_parquet(f"{own}.parquet").prediction for own in ("ours", "theirs"))
    np.testing.assert_allclose(ours, theirs, atol=1e-8 * table[target].std(), rtol=0)
