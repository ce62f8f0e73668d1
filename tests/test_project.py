"""The manual's examples run, the manual builds, and the studies and the package hang together."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import grimp
import pytest

import slicespan

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_example_runs(page, cli, request):
    """Blocks marked `console` are left out: they install, or need a cluster or a GPU."""
    text, names = page.read_text("utf-8"), {}
    for language, code in BLOCK.findall(text):
        if "gas_turbine.parquet" in code and not Path("gas_turbine.parquet").exists():
            Path("gas_turbine.parquet").symlink_to(request.getfixturevalue("data") / "gas_turbine.parquet")
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
            continue
        for line in code.replace("\\\n", "").splitlines():
            program, *words = shlex.split(line, comments=True)
            assert program == "slicespan"
            cli(*map(Word, words))


class Word:
    """An argument that the `cli` fixture passes on whole."""

    def __init__(self, text):
        self.text = text

    def __str__(self):
        return self.text


def test_the_manual_builds_without_warnings(tmp_path):
    command = [sys.executable, "-m", "sphinx", "-W", "-q", "-b", "html", ROOT / "docs", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    reference = (tmp_path / "api.html").read_text("utf-8")
    assert [name for name in slicespan.__all__ if f"slicespan.{name}" not in reference] == []


@pytest.mark.parametrize(
    ("name", "folder"),
    [
        ("student", None),
        ("streams", None),
        ("calibration", None),
        ("galaxies", "."),
        ("real_streams", "."),
        ("prediction", "."),
        ("mars", "mars"),
        ("dependence", None),
        ("directions", ".."),
    ],
)
def test_every_study_writes_its_table(name, folder, tmp_path, monkeypatch, request):
    data = [str(request.getfixturevalue("data") / folder)] if folder else []
    monkeypatch.syspath_prepend(ROOT / "studies")
    monkeypatch.setattr(sys, "argv", [name, *data, "--quick", "--out", str(tmp_path)])
    runpy.run_path(str(ROOT / "studies" / f"{name}.py"), run_name="__main__")
    table = (tmp_path / "tables.md").read_text("utf-8")
    assert re.search(r"\| [\d.]+", table)
    assert "| nan" not in table


def test_no_two_files_import_each_other():
    graph = grimp.build_graph("slicespan", exclude_type_checking_imports=True, cache_dir=None)
    imported = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    # The package's own imports are lazy, and stand only in its stub.
    pairs = [(own, other) for own in imported for other in imported[own] if own in imported[other]]
    assert [pair for pair in pairs if "slicespan" not in pair] == []
