"""Tables as people save them give the clean table's rows, or a message that names the cause."""

import gzip
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slicespan import SIR, DataError, SlicespanError, scan
from slicespan.data.readers import text

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame({"name": [f"étoile {k}" for k in range(60)], "Größe": RANDOM.normal(size=60) * 3000})
TABLE = TABLE.assign(
    b=RANDOM.normal(size=60), count=RANDOM.integers(0, 9000, 60), y=RANDOM.normal(size=60)
).round(2)
CLEAN = TABLE.to_csv(index=False)
HEADER, BODY = CLEAN.split("\n", 1)
SUMS = ",".join(f"{value:.2f}" for value in TABLE.iloc[:, 1:].sum())


def grouped(value):
    return f"{value:,.2f}".replace(",", " ").replace(".", ",").replace(" ", ".")


SAVED = {
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "semicolons and decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "German thousands": TABLE.to_csv(index=False, sep=";", float_format=grouped),
    "English thousands": TABLE.to_csv(index=False, float_format="{:,.2f}".format),
    "aligned columns": "# " + TABLE.drop(columns="name").to_string(index=False).lstrip(),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title rows": f"Survey of y, 2026\nMade by,,,,\n\n{CLEAN}",
    "a title that is the target's name": f"y\n{CLEAN}",
    "comments": f"# units: none\n{HEADER}\n# first night\n{BODY}",
    "blank rows": CLEAN.replace("\nétoile 7,", "\n\n,,,,\n  \nétoile 7,") + ",,,,\n\n",
    "a units row": f"{HEADER}\n,kg,m/s,-,mag\n{BODY}",
    "stray spaces": CLEAN.replace(",", " , "),
    "a trailing separator": CLEAN.replace("\n", ",\n"),
    "the target in capitals": CLEAN.replace(",y\n", ",Y\n"),
    "a pandas index": TABLE.to_csv(),
    "R's row names": TABLE.set_axis(range(1, 61)).to_csv(index_label=False),
    "a labelled totals row": f"{CLEAN}Total,{SUMS}\n",
    "an unlabelled totals row": f"{CLEAN},{SUMS}\n,,,,\n",
    "a total in a numeric column": TABLE.drop(columns="name").to_csv(index=False) + "TOTAL:,1,2,3\n",
    "totals and further statistics": f"{CLEAN}Total,{SUMS}\nCount,60,60,60,60\nSD,1,2,3,4\n",
    "a row of means": f"{CLEAN}Mean,{','.join(map(str, TABLE.iloc[:, 1:].mean().round(3)))}\nSD,1,2,3,4\n",
    "a last row named as a statistic": CLEAN.replace("étoile 59", "Average"),
    "a class named total": re.sub(r"étoile 5[6-9]", "total", CLEAN),
    "names that start like comments": CLEAN.replace("étoile ", "# "),
    "a footnote": f"{CLEAN}\nSource: our own survey\n",
    "a line break in a cell": CLEAN.replace("étoile 5,", '"two\nlines",'),
}


def read(tmp_path, content, name="table.csv", **options):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    source = scan(path, **{"target": "y"} | options)
    return source, source.load().rows("")


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("in_blocks", [False, True])
def test_every_form_gives_the_clean_rows(form, in_blocks, tmp_path, monkeypatch):
    if in_blocks:
        monkeypatch.setattr(text, "_HEAD_BYTES", 400)
        monkeypatch.setattr(text, "_BLOCK_BYTES", 90)
    source, rows = read(tmp_path, SAVED[form])
    assert source.schema.names == ["Größe", "b", "count"]
    np.testing.assert_array_equal(np.column_stack([rows.X, rows.y]), TABLE.iloc[:, 1:])


def test_gzipped_files_are_read(tmp_path):
    np.testing.assert_array_equal(read(tmp_path, gzip.compress(CLEAN.encode()), "t.CSV.gz")[1].y, TABLE.y)


def with_cell(row, column, value):
    table = TABLE.astype(object)
    table.loc[row, column] = value
    return table.to_csv(index=False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_cell(41, "b", "oops"), r"row 42 \(line 43\), column 'b' holds 'oops'"),
        (with_cell(0, "count", "many"), r"row 1 \(line 2\), column 'count' holds 'many'"),
        (with_cell(9, "b", "1,5"), "column 'b' holds '1,5'"),
        (with_cell(9, "b", "inf"), "row 10, column 'b' holds infinity"),
        (with_cell([3, 9], "b", -9999), "'b' holds -9999 in 2 rows.*missing=-9999"),
        (with_cell([3, 9], "b", -99), "'b' holds -99 in 2 rows"),
        (CLEAN.replace("étoile 30,", ""), "line 32 has 4 cells, but the header has 5"),
        (CLEAN.replace(",b,", ",count,"), "two columns named 'count'"),
        (CLEAN.replace(",y\n", ",yy\n"), "no column 'y'. Did you mean 'yy'"),
        (TABLE.to_csv(index=False, sep=";", decimal=",").replace(";", ","), "If commas mark decimals"),
        ("a;y\n" + "1,234;5\n" * 9, "decimals or thousands"),
        (
            TABLE.assign(b=[1.5, *[None] * 59], count=[None, *range(0, 177, 3)]).to_csv(),
            "All 60 rows have a missing value .'b' in 59",
        ),
        (
            TABLE.assign(note=["ok"] * 30 + ["QUOTE"] + ["ok"] * 29)
            .to_csv(index=False)
            .replace("QUOTE", '"5 inch'),
            "line 32 opens a quote",
        ),
        (HEADER, "no rows"),
        ("", "is empty"),
        (bytes(range(256)), "not text"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_fault_is_named(content, message, tmp_path):
    with pytest.raises(DataError, match=message):
        read(tmp_path, content)


def test_missing_values_are_left_out_and_counted_by_column(tmp_path):
    table = TABLE.astype(object)
    table.loc[[1, 2, 3, 4], "b"], table.loc[[4, 5], "y"] = ["", "NA", " n/a ", -9999], ["NaN", "lost"]
    source, rows = read(tmp_path, table.to_csv(index=False), missing=[-9999, "lost"])
    assert (source.audit.rows_read, source.audit.rows_left_out, source.audit.missing) == (
        60,
        5,
        {"b": 4, "y": 2},
    )
    np.testing.assert_array_equal(rows.y, TABLE.y.drop([1, 2, 3, 4, 5]))


def test_a_placeholder_among_ordinary_values_is_no_fault(tmp_path):
    assert read(tmp_path, with_cell([3, 9], "Größe", -999))[1].n_rows == 60
    assert read(tmp_path, with_cell([3, 9], "b", -999), missing="none")[1].n_rows == 60


def test_text_dates_and_identifiers_are_no_predictors_unless_named(tmp_path):
    days = pd.date_range("2020-01-01", periods=60)
    table = TABLE.assign(
        obj=1237648720693755918 + np.arange(60), day=days, date=43831 + np.arange(60), lipid=np.arange(60) % 7
    )
    table = table.assign(sample_id=np.arange(60) * 7, zip=[f"{k:05}" for k in range(60)])
    source, _ = read(tmp_path, table.to_csv(index=False))
    assert source.schema.names == ["Größe", "b", "count", "lipid"]
    assert source.selection.unused == {
        "name": "text",
        "obj": "ID",
        "day": "date",
        "date": "date",
        "sample_id": "ID",
        "zip": "ID",
    }
    assert read(tmp_path, table.to_csv(index=False), columns="sample_id,c*")[0].schema.names == [
        "sample_id",
        "count",
    ]


def test_a_column_that_starts_empty_or_with_the_users_mark_is_still_a_predictor(tmp_path):
    table = (
        pd.concat([TABLE] * 30, ignore_index=True).astype(object).assign(never=None, site=[1, 2, -9999] * 600)
    )
    table.loc[:1200, "b"], table.loc[:1000, ["count", "y"]] = None, "nd"
    source, rows = read(tmp_path, table.to_csv(index=False), missing=["nd", -9999], covariate="site")
    assert (source.schema.names, source.schema.labels) == (["Größe", "b", "count"], False)
    assert (rows.n_rows, len(set(rows.level))) == (399, 2)


def test_a_sparse_row_that_happens_to_be_a_sum_is_kept(tmp_path):
    table = pd.DataFrame([*np.eye(6), [1, 1, 0, 0, 0, 0]], columns=list("abcdey"))
    assert read(tmp_path, table.to_csv(index=False))[1].n_rows == 7


def test_a_class_called_total_is_no_footer(tmp_path):
    assert read(tmp_path, TABLE.assign(name=["part", "total"] * 30).to_csv(index=False))[1].n_rows == 60


@settings(max_examples=400)
@given(
    st.sampled_from(list(SAVED.values())),
    st.lists(
        st.tuples(
            st.floats(0, 1),
            st.integers(0, 40),
            st.binary(max_size=4) | st.sampled_from([b'"', b"\n", b",", b";", b"\r", b"1e999", b"#", b"-"]),
        ),
        max_size=5,
    ),
    st.floats(0, 3),
)
def test_damaged_tables_raise_only_our_errors(tmp_path_factory, content, edits, kept):
    damaged = bytearray(content if isinstance(content, bytes) else content.encode())
    for place, removed, inserted in edits:
        damaged[int(place**3 * len(damaged)) : int(place**3 * len(damaged)) + removed] = inserted
    try:
        source, rows = read(tmp_path_factory.mktemp("fuzz"), bytes(damaged[: int(kept * len(damaged))]))
        assert np.isfinite(rows.X).all()
        assert np.isfinite(SIR(1).fit(source).components_).all()
    except SlicespanError as error:
        assert "\n" not in str(error)
