import shutil

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import slicespan as ss
from slicespan import (
    SIR,
    DataError,
    StreamSIR,
    StudentSIR,
    bootstrap_grid,
    plot,
    select_dimension,
    subset_stability,
)
from slicespan.datasets import make_model, make_stream


def drawn(function, *arguments, **options):
    ax = Figure(layout="constrained").subplots()
    assert function(*arguments, ax=ax, **options) is ax
    ax.figure.draw_without_rendering()
    assert ax.get_xlabel()
    assert ax.get_ylabel()
    return ax


@pytest.mark.parametrize("n", [300, 20_000])
def test_rows_are_points_or_a_density_under_the_link(n):
    X, y, _ = make_model("II", n, random_state=0)
    model = SIR(2).fit(X, y)
    ax = drawn(plot.index, model, X, y)
    assert (len(ax.collections[0].get_offsets()) == n) == (n == 300)
    index, link = ax.lines[0].get_data()
    np.testing.assert_allclose(link, index, atol=0.35)
    assert len(drawn(plot.plane, model, X, y).figure.axes) == 2
    assert drawn(plot.predicted, y, y + 1).lines


def test_labels_get_a_row_or_a_colour_each(base):
    X, labels = base[0], np.array(["$a_$", "b", "_c"])[np.digitize(base[1], [-1, 1])]
    model = SIR(2).fit(X, labels)
    assert len(drawn(plot.index, model, X, labels).get_yticklabels()) == 3
    assert len(drawn(plot.plane, model, X, labels).get_legend().get_texts()) == 3


def test_loadings_that_cancel_do_not_set_the_scale(base):
    X, y = base
    twin = X[:, 5] + 1e-4 * np.random.default_rng(0).normal(size=500)
    model = SIR(1).fit(np.column_stack([X, twin]), y)
    assert np.abs(model.components_).max() > 20
    assert 0.7 < drawn(plot.loadings, model).get_xlim()[1] < 1.5


def test_columns_that_all_cancel_are_still_named_and_drawn(base):
    X, y = base
    model = SIR(1).fit(np.column_stack([X[:, 0], X[:, 0] + 1e-4 * X[:, 1]]), y)
    assert any("x0, x1 nearly follow from each other" in note for note in model.summary().notes)
    assert drawn(plot.loadings, model).get_xlim()[1] > 1000


def test_loadings_are_bars_with_intervals_or_a_curve_against_wavelength(base):
    model = SIR().fit(*base)
    ax = drawn(plot.loadings, model)
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], model.components_[0] * model.scale_)
    assert ax.collections
    X, y, _ = make_model("I", 100, 700, random_state=0)
    spectra = SIR().fit(pd.DataFrame(X, columns=[f"nm{1100 + 2 * k}" for k in range(700)]), y)
    assert drawn(plot.loadings, spectra).lines[0].get_xdata()[[0, -1]].tolist() == [1100, 2498]
    assert (
        len(
            drawn(
                plot.loadings, SIR().fit(pd.DataFrame(X, columns=[f"g{k}_{k}" for k in range(700)]), y)
            ).patches
        )
        == 25
    )
    assert "penalty" in drawn(plot.validation, spectra).get_xlabel()
    with pytest.raises(DataError, match="no curve"):
        plot.validation(model)


def test_evidence_is_drawn(base):
    X, y = base
    X[17] *= 30
    student = StudentSIR().fit(X, y)
    assert (
        drawn(plot.weights, student, names=[f"star {k}" for k in range(500)]).texts[0].get_text() == "star 17"
    )
    assert (
        drawn(plot.eigenvalues, student, choice=select_dimension(student, X, y)).texts[0].get_text()
        == "<.001"
    )
    grid = bootstrap_grid(SIR(), X, y, n_resamples=5)
    assert drawn(plot.bootstrap_surface, grid).images[0].get_array().shape == grid.criterion.shape
    result = subset_stability([SIR(1), StudentSIR(1)], X, y, subset_size=100, n_subsets=7)
    assert len(drawn(plot.stability, result).collections[0].get_offsets()) == 7


@pytest.mark.parametrize("n_blocks", [12, 700])
def test_streams_are_drawn_at_any_length(n_blocks):
    stream = StreamSIR(SIR(1))
    for X, y, _ in make_stream("drift", n_blocks, 150, 6, random_state=0):
        stream.partial_fit(X, y)
    assert len(drawn(plot.stream_weights, stream).images[0].get_array()) <= 600
    assert "drift (1)" in [
        text.get_text() for text in drawn(plot.stream_timeline, stream).get_legend().get_texts()
    ]


HOSTILE = "<script>document.title='ran'</script><img src=x>$^$"


@pytest.mark.parametrize(
    "calls",
    [
        ["fit t.csv --target y --method student --components 2 --report r.html"],
        ["fit t.csv --target y -o r.npz", "report r.npz"],
        ["stream s.npz t.csv --target y --block-size 100 --report r.html"],
        ["evaluate t.csv --target y --report r.html"],
    ],
    ids=lambda calls: calls[-1].split()[0],
)
def test_a_report_is_quiet_self_contained_and_fits_a_phone(calls, cli, frame, tmp_path):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    frame.rename(columns={"a": HOSTILE}).assign(**{"<b>note": "text"}).to_csv("t.csv", index=False)
    for call in calls:
        cli(call)
    complaints, requests = [], []
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": 360, "height": 700}
        )
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "r.html").as_uri())
        text = page.inner_text("body")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert (
            page.evaluate(
                "[...document.images].filter(image => image.naturalWidth && image.width > 300).length"
            )
            >= 2
        )
        assert page.locator("script, b").count() == 0
    assert not complaints
    assert [url for url in requests if not url.startswith("data:")] == [(tmp_path / "r.html").as_uri()]
    assert all(part in text for part in ("500 used", "<b>note", "slicespan"))
    assert HOSTILE in text or calls[0].startswith("evaluate")
    assert (tmp_path / "r.html").stat().st_size < 3e6


def test_interleaved_detectors_get_points_and_a_crowded_index_is_spread_out():
    random = np.random.default_rng(0)
    bands = np.sort(np.append(np.arange(400, 1000, 7.0), np.arange(900.5, 1500, 14.3)))
    X = pd.DataFrame(random.standard_cauchy((4000, 1)) ** 3 + random.normal(size=(4000, len(bands))) / 100)
    X.columns = [f"nm{band:.1f}" for band in bands]
    model = ss.SIR(1).fit(X, y := np.arcsinh(X.iloc[:, 0]))
    dots = ss.plot.loadings(model, ax=Figure().subplots()).lines[0]
    assert (
        dots.get_linestyle() == "None"
        and 860 < dots.get_xdata().min() < 915 < 985 < dots.get_xdata().max() < 1060
    )
    ax = ss.plot.index(model, X, y, ax=Figure().subplots())
    assert "asinh" in ax.get_xlabel()
