"""Ordinary files and frames are read rightly, or refused by name."""

import os
import subprocess
from decimal import Decimal
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table
from helpers import SLICESPAN, write_cube
from spectral.io import envi

import slicespan as ss
from slicespan.data import files

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(RANDOM.normal(size=(300, 4)), columns=["u", "g", "r", "y"]).round(5)


def rows_of(path, **options):
    rows = ss.scan(path, **{"target": "y"} | options).load().rows("")
    return np.column_stack([rows.X, rows.y])


def with_value(values, value, count):
    return np.where(np.arange(len(values)) % (len(values) // count) == 1, value, values)


NORMAL, SKEWED = RANDOM.normal(size=3000), RANDOM.lognormal(size=3000)
PLACEHOLDERS = {
    "99 among magnitudes": (with_value(NORMAL + 20, 99, 750), "99"),
    "99.99 as float32": (with_value(NORMAL + 20, 99.99, 3).astype("f4"), "99.99"),
    "-200": (with_value(10 * NORMAL + 18, -200, 100), "-200"),
    "1e31 twice": (with_value(NORMAL, 1e31, 2), r"1e\+31"),
    "netCDF's fill": (with_value(NORMAL, 9.96921e36, 5).astype("f4"), r"9.96921e\+36"),
    "an integer type's end": (with_value(np.round(300 * NORMAL), -32768, 2).astype("i2"), "-32768"),
    "a logger's own": (with_value(NORMAL, -6999, 4), "-6999"),
    "no round number": (with_value(NORMAL, 77.7, 4), "77.7"),
    "-99 below a long tail": (with_value(3 * SKEWED**2, -99, 40), "-99"),
    "-99 among five answers": (with_value(RANDOM.integers(1, 6, 3000), -99, 20), "-99"),
    "most rows": (np.where(np.arange(3000) % 10, -999, NORMAL), "-999"),
    "two of them": (with_value(with_value(NORMAL, -99, 300), -999, 100), r".*\[-999, -99\]"),
}
REAL = {
    "zeros": with_value(NORMAL + 20, 0, 100),
    "a dummy": 1000.0 * (NORMAL > 2),
    "a cap": np.minimum(SKEWED, 10),
    "a far cap": np.minimum(SKEWED**2, 100),
    "doses": RANDOM.choice([0, 1, 3, 10, 30, 1000], 3000),
    "counts with a long tail": np.round(SKEWED**3),
    "rounded Cauchy values": np.round(RANDOM.standard_cauchy(3000), 1),
    "replicates": np.repeat(np.append(SKEWED[:299], 61.3), 10),
    "one mistyped value": with_value(NORMAL, 999, 1),
    "years": RANDOM.integers(1990, 2001, 3000),
}


@pytest.mark.parametrize("case", PLACEHOLDERS)
@pytest.mark.parametrize("column", ["x", "y"])
def test_a_value_that_repeats_far_outside_the_others_stops_the_fit(case, column):
    values, shown = PLACEHOLDERS[case]
    pd.DataFrame({"x": NORMAL, "y": NORMAL} | {column: values}).to_parquet("t.parquet")
    with pytest.raises(ss.DataError, match=f"'{column}' holds {shown}"):
        rows_of("t.parquet")


@pytest.mark.parametrize("case", REAL)
def test_real_extremes_are_data(case):
    pd.DataFrame({"x": REAL[case], "y": NORMAL}).to_parquet("t.parquet")
    assert len(rows_of("t.parquet")) == 3000


def test_a_late_placeholder_is_found_and_a_long_tail_of_counts_is_not_one(monkeypatch):
    monkeypatch.setattr("slicespan.data.readers.table._BATCH_BYTES", 1)
    counts = np.round(np.random.default_rng(1).pareto(1.2, 100_000))
    pd.DataFrame({"x": counts, "y": RANDOM.normal(size=100_000)}).to_parquet("t.parquet")
    assert len(rows_of("t.parquet")) == 100_000
    pd.DataFrame(
        {"x": np.where(np.isin(np.arange(3000), [1500, 2900]), 999, NORMAL), "y": NORMAL}
    ).to_parquet("t.parquet")
    with pytest.raises(ss.DataError, match="999 in 2 rows"):
        rows_of("t.parquet")


@pytest.mark.parametrize("word", ["<0.05", "n.d.", "BDL"])
@pytest.mark.parametrize("share", [0.01, 0.8])
def test_a_measurement_below_its_limit_is_named_however_often_it_stands(word, share):
    y = TABLE.y.round(1).astype(str).where(TABLE.y > TABLE.y.quantile(share), word)
    TABLE.assign(y=y).to_csv("t.csv", index=False)
    for data in ([ss.scan("t.csv", target="y")], [TABLE[["u", "g"]], y]):
        with pytest.raises(ss.DataError, match=word):
            ss.SIR().fit(*data)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_counters_indexes_and_ids_that_became_floats_are_no_predictors(suffix):
    table = TABLE.assign(
        n=np.arange(300) * 1.0 + 5001,
        obj=1.2376e18 + 4096 * RANDOM.permutation(300),
        hour=np.arange(300) % 24,
    )
    table = table.assign(doping=10 ** RANDOM.uniform(15.5, 18, 300)).set_axis(np.arange(300) % 150 * 3)
    getattr(table, f"to_{suffix}")(f"t.{suffix}")
    selection = ss.scan(f"t.{suffix}", target="y").selection
    assert selection.predictors == ["u", "g", "r", "hour", "doping"]
    assert (selection.unused["n"], selection.unused["obj"], len(selection.unused)) == ("row counter", "ID", 3)


@pytest.mark.parametrize("size", [3, 40, 150])
@pytest.mark.parametrize("label", ["Subtotal", "North Total", ""])
def test_subtotals_anywhere_are_no_observations(size, label):
    table = (TABLE + 5).round(3).assign(site="north")
    groups = [table[first : first + size] for first in range(0, 300 - size + 1, size)]

    def total(rows):
        return rows.drop(columns="site").sum().round(2).to_frame().T.assign(site=label)

    pd.concat([*(part for rows in groups for part in (rows, total(rows))), total(pd.concat(groups))]).to_csv(
        "t.csv", index=False
    )
    np.testing.assert_array_equal(rows_of("t.csv"), pd.concat(groups).drop(columns="site"))
    pd.concat([total(table), table]).to_csv("t.csv", index=False)
    with pytest.raises(ss.DataError, match="row 1 holds the totals"):
        rows_of("t.csv")


def test_small_whole_numbers_are_not_taken_for_subtotals():
    for seed in range(200):
        values = np.random.default_rng(seed).integers(-2, 3, (100, 3))
        pd.DataFrame(values, columns=list("aby")).to_csv("t.csv", index=False)
        # Only the last row may be mistaken, since it alone needs no further sign.
        assert len(rows_of("t.csv")) >= 99


BODY = TABLE.to_csv(index=False, header=False)
HEADERS = {
    "VizieR": (
        "t.tsv",
        "#RESOURCE=yCat\n\nu\tg\tr\ty\nmag\tmag\tmag\t \n---\t---\t---\t---\n" + BODY.replace(",", "\t"),
    ),
    "a logger": (
        "t.dat",
        '"TOA5","Plot7"\n"u","g","r","y"\n"C","C","m/s","mm"\n"Avg","Avg","Max","Tot"\n' + BODY,
    ),
    "Gaia": ("t.csv", "# %ECSV 1.0\n" + "# - a line, of the description\n" * 40_000 + "u,g,r,y\n" + BODY),
    "SExtractor": (
        "t.cat",
        "".join(f"#{k:4} {name} A name [mag]\n" for k, name in enumerate(TABLE, 1)) + BODY.replace(",", " "),
    ),
}


@pytest.mark.parametrize("form", HEADERS)
def test_instruments_headers_are_understood(form):
    name, content = HEADERS[form]
    Path(name).write_text(content)
    np.testing.assert_array_equal(rows_of(name), TABLE)


@pytest.mark.parametrize(
    ("name", "form"), [("t.tbl", "ascii.ipac"), ("t.xml", "votable"), ("t.ecsv", "ascii.ecsv")]
)
def test_astropys_tables_keep_their_nulls_and_names(name, form, cli):
    table = Table.from_pandas(TABLE.assign(star=[f"s {k}" for k in range(300)]))
    table["g"] = MaskedColumn(table["g"], mask=np.arange(300) == 7)
    table.write(name, format=form)
    np.testing.assert_array_equal(rows_of(name), TABLE.drop(7))
    cli("fit", name, "--target y --no-link -o m.npz"), cli("transform m.npz", name, "-o out.csv")
    assert pd.read_csv("out.csv").star[299] == "s 299"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_a_late_accent_is_decoded(encoding, monkeypatch):
    monkeypatch.setattr("slicespan.data.readers.text._HEAD_BYTES", 3000)
    TABLE.assign(site=["Bern"] * 298 + ["Zürich"] * 2).to_csv("t.csv", index=False, encoding=encoding)
    assert ss.SIR(1).fit(ss.scan("t.csv", target="y", categorical="site")).columns_[-1] == "site=Zürich"


def test_two_stray_quotes_swallow_no_rows():
    notes = ["ok"] * 300
    notes[10], notes[14] = "OPEN", "CLOSE"
    Path("t.csv").write_text(
        TABLE.assign(note=notes).to_csv(index=False).replace("OPEN", '"big').replace("CLOSE", '5"')
    )
    with pytest.raises(ss.DataError, match="line 12 opens a quote"):
        rows_of("t.csv")


@pytest.mark.parametrize("kind", ["u2", "u4"])
def test_fits_opens_the_table_with_the_target_and_its_unsigned_nulls(kind):
    table = Table.from_pandas(TABLE)
    table["counts"] = MaskedColumn(RANDOM.poisson(50, 300).astype(kind), mask=np.arange(300) % 10 == 0)
    fits.HDUList(
        [fits.PrimaryHDU(), fits.table_to_hdu(Table({"card": ["A"]})), fits.table_to_hdu(table)]
    ).writeto("t.fits")
    assert len(rows_of("t.fits")) == 270


def test_a_delta_table_is_refused_and_a_partition_key_can_be_the_target():
    TABLE.assign(side=np.where(TABLE.u > 0, "east", "west")).to_parquet("folder", partition_cols=["side"])
    assert ss.proximity(ss.SIR().fit(ss.scan("folder", target="side")).components_, [1, 0, 0, 0]) > 0.95
    Path("folder/_delta_log").mkdir()
    for given in ("folder", "folder/*/*.parquet"):
        with pytest.raises(ss.DataError, match="Delta Lake"):
            ss.scan(given, target="y")


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
@pytest.mark.parametrize("nothing", [None, np.nan])
@pytest.mark.parametrize("order", ["a.parquet b.parquet", "b.parquet a.parquet"])
def test_a_carried_column_may_be_null_throughout_one_file(output, nothing, order, cli):
    TABLE.assign(note=nothing).to_parquet("a.parquet"), TABLE.assign(note="seen").to_parquet("b.parquet")
    cli("fit b.parquet --target y --no-link -o m.npz"), cli("transform m.npz", order, "-o", output)
    assert getattr(pd, "read_" + output[4:])(output).note.value_counts().to_dict() == {"seen": 300}


def test_a_file_that_changes_between_passes_is_an_error(monkeypatch):
    monkeypatch.setattr(files, "MEMORY_BYTES", 100)
    np.save("t.npy", TABLE.to_numpy())
    source = ss.scan("t.npy", target="x3")
    ss.SIR().fit(source)
    np.save("t.npy", 2 * TABLE.to_numpy())
    os.utime("t.npy", (1, 1))
    with pytest.raises(ss.DataError, match="changed while"):
        ss.StudentSIR().fit(source)


STORED = RANDOM.integers(1000, 5000, (20, 15, 3))


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"file_type": "TIFF"}, "TIFF"),
        ({"file_compression": 1}, "compressed"),
        ({"major_frame_offsets": [4, 0]}, "frame offsets"),
    ],
)
def test_a_cube_that_is_not_raw_pixels_is_refused(entries, message, tmp_path):
    with pytest.raises(ss.DataError, match=message):
        ss.scan(write_cube(tmp_path / "c", STORED, **entries))


def test_a_cube_is_scaled_once_and_its_placeholders_are_the_stored_ones(tmp_path):
    stored = STORED.copy()
    stored[0, :5] = -9999
    header = write_cube(
        tmp_path / "c", stored, dtype="<i2", reflectance_scale_factor=1e4, data_gain_values=[2, 2, 2]
    )
    header.write_bytes(header.read_bytes() + "description = {Zürich, 20 °C}\n".encode("latin-1"))
    Path("c.png").write_bytes(bytes(99_999)), Path("c.img.aux.xml").write_text("<a/>")
    with pytest.raises(ss.DataError, match="missing=-9999"):
        rows_of("c.*", target="band_3")
    np.testing.assert_allclose(
        rows_of("c.*", target="band_3", missing=-9999), STORED.reshape(-1, 3)[5:] / 1e4
    )


@pytest.mark.parametrize(
    ("units", "wavelengths", "matches"),
    [
        ("Micrometers", [0.4, 0.5, 0.625], True),
        ("Angstroms", [4000, 5000, 6250], True),
        ("Wavenumber", [25000, 20000, 16000], True),
        ("Micrometers", [400, 500, 625], False),
        ("Index", [0.4, 0.5, 0.625], False),
    ],
)
def test_wavelength_units_are_honoured(units, wavelengths, matches, tmp_path, cli):
    spectra = pd.DataFrame(STORED.reshape(-1, 3), columns=["nm400", "nm500", "nm625"])
    ss.save(ss.SIR(1).fit(spectra, spectra.nm500), "m.npz")
    cli(
        "transform m.npz",
        write_cube(tmp_path / "c", STORED, wavelength=wavelengths, wavelength_units=units),
        status=int(not matches),
    )


def test_a_spectral_library_has_a_named_row_for_each_spectrum(cli):
    names = [f"mineral {k}" for k in range(300)]
    envi.SpectralLibrary(TABLE.to_numpy("f4")[:, :3], {"wavelength": [1, 2, 3], "spectra names": names}).save(
        "library"
    )
    pd.DataFrame({"name": names, "y": TABLE.y})[::-1].to_csv("lab.csv", index=False)
    np.testing.assert_allclose(rows_of("library.sli", target_file="lab.csv", on="name"), TABLE, atol=1e-6)


def test_decimals_are_numbers_and_reordered_labels_are_refused():
    X = TABLE.drop(columns="y")
    np.testing.assert_array_equal(
        ss.SIR(1).fit(X, TABLE.y.map(str).map(Decimal)).components_, ss.SIR(1).fit(X, TABLE.y).components_
    )
    with pytest.raises(ss.DataError, match=r"y\.loc\[X\.index\]"):
        ss.SIR().fit(X, TABLE.y.sort_values())


@pytest.mark.parametrize("step", ["merge", "shuffle", "read_parquet", "sort"])
def test_dask_keeps_x_and_y_paired(step):
    table = TABLE.assign(y=TABLE.u + 0.1 * TABLE.y, key=np.arange(300))
    lazy = dd.from_pandas(table, 6)
    if step == "read_parquet":
        lazy.to_parquet("parts")
    frame = {
        "merge": lambda: lazy.drop(columns="y").merge(
            dd.from_pandas(table[["key", "y"]][::-1].reset_index(drop=True), 4)
        ),
        "shuffle": lambda: lazy.shuffle("key"),
        "read_parquet": lambda: dd.read_parquet("parts"),
        "sort": lambda: lazy.sort_values("r"),
    }[step]()
    expected = ss.SIR(1).fit(table[list("ugr")], table.y).eigenvalues_
    np.testing.assert_allclose(ss.SIR(1).fit(frame[list("ugr")], frame.y).eigenvalues_, expected)


def test_a_summary_prints_under_a_windows_code_page():
    TABLE.assign(y=TABLE.u).to_csv("t.csv", index=False)
    call = [*SLICESPAN, "fit", "t.csv", "--target", "y", "--method", "sir-alpha"]
    assert (
        "SIR-α"
        in subprocess.run(
            call, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
        ).stdout.decode()
    )
