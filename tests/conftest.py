import json
import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from slicespan import FitWarning
from slicespan.cli import commands

os.environ.setdefault("MPLBACKEND", "Agg")
# Without this, scikit-learn skips one of its checks. SciPy reads it when first imported.
os.environ.setdefault("SCIPY_ARRAY_API", "1")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

REAL_DATA = Path(os.environ.get("SLICESPAN_DATA", Path(__file__).parents[2] / "shared"))


@pytest.fixture(autouse=True)
def _quiet_fit_notes():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FitWarning)
        yield


@pytest.fixture(autouse=True)
def _empty_working_folder(tmp_path, monkeypatch):
    """Keep what a test writes by a relative path out of the checkout."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets, which their licences keep out of this repository."""
    if not (REAL_DATA / "data").is_dir():
        pytest.skip(f"the real data sets are not in {REAL_DATA}; set SLICESPAN_DATA")
    return REAL_DATA / "data"


@pytest.fixture(scope="session")
def dr_fits(data):
    return json.loads((data.parent / "reference" / "dr.json").read_text())


@pytest.fixture
def base():
    """500 × 6 standard normal predictors, and y = (x₁ − x₂)³ + 0.5e."""
    random = np.random.default_rng(7)
    X = random.standard_normal((500, 6))
    return X, (X[:, 0] - X[:, 1]) ** 3 + 0.5 * random.standard_normal(500)


@pytest.fixture
def frame(base):
    return pd.DataFrame(base[0], columns=list("abcdef")).assign(y=base[1])


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run a command in an empty folder, and check its exit status. A failure must be one line."""
    monkeypatch.setenv("SLICESPAN_DEBUG", "1")

    def run(*arguments, status=0, stdin=None):
        words = [
            word
            for given in arguments
            for word in (given.split() if isinstance(given, str) else [str(given)])
        ]
        monkeypatch.setattr("sys.argv", ["slicespan", *words])
        result = CliRunner().invoke(commands, words, input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        if status:
            assert result.stderr.splitlines()[-1].startswith("Error: ")
            assert not list(tmp_path.glob(".*.part"))
        result.json = json.loads(result.stdout) if "--json" in words and not status else None
        return result

    return run
