"""A model of each kind, for the files that hold the format still.

When the format gets a new version, run this file once to add its folder. Never rewrite an old folder.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner
from sklearn.pipeline import Pipeline

import slicespan as ss
from slicespan.cli import commands
from slicespan.model.format import VERSION


def rows(seed, n=240):
    """Rows from a formula, and not from a generator whose stream might change."""
    grid = np.arange(1, 5 * n + 1).reshape(n, 5) + 1000 * seed
    uniform = (np.sin(grid**2.0 % 997) * 4375.85) % 1
    X = pd.DataFrame(np.tan(2.8 * (uniform[:, :4] - 0.5)), columns=list("abcd"))
    return X, np.arcsinh(X.a - X.b).to_numpy() + 0.5 * uniform[:, 4]


def follow(stream):
    for seed in range(4):
        X, y = rows(seed)
        stream.partial_fit(X, y if seed < 3 else X.c.to_numpy())
    return stream.partial_fit(*rows(9, 6))


def run_stream_command(state, n_days):
    """Give `slicespan stream` a log of some days, and return what it says of each block."""
    with tempfile.TemporaryDirectory() as folder:
        days = [X.assign(y=y).round(3) for X, y in map(rows, range(n_days))]
        pd.concat(days)[30 * (n_days - 2) :].to_csv(log := Path(folder) / "log.csv", index=False)
        call = ["stream", str(state), str(log), "--target", "y", "--block-size", "240", "--json"]
        return json.loads(CliRunner().invoke(commands, call).stdout)["blocks"]


def from_the_command_line():
    with tempfile.TemporaryDirectory() as folder:
        run_stream_command(state := Path(folder) / "state", 2)
        return ss.load(state)


def spectra(X, n_bands):
    """Four peaks with the columns' heights, on a sloping baseline, and a little noise."""
    bands = np.linspace(0, 3, n_bands)
    values = X.to_numpy() @ np.exp(-((bands - np.arange(4)[:, None]) ** 2)) + 3 * bands
    return pd.DataFrame(values + 0.02 * np.sin(1e3 * values)).add_prefix("nm")


def with_a_design():
    X, y = rows(0)
    table = X.assign(y=y, c=X.c.mask(X.index % 30 == 0), d=np.sign(X.d))
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder) / "t.csv", index=False)
        options = {"add": "e=a*b", "where": "a < 4", "categorical": "d", "fill": True}
        return ss.SIRRegressor(preprocess="asinh").fit(ss.scan(path, target="y", **options))


def kinds():
    X, y = rows(0)
    plain = [
        "SIR",
        "StudentSIR",
        "SAVE",
        "SIRAlpha",
        "DirectionalRegression",
        "PHD",
        "MSIR",
        "SparseSIR",
        "SIRRegressor",
        "RefinedSIR",
    ]
    return {name: lambda name=name: getattr(ss, name)().fit(X, y) for name in plain} | {
        "one-pass": lambda: ss.SIR().partial_fit(X, y),
        "ridge-spline": lambda: ss.StudentSIR(basis="spline", regularization="ridge").fit(X, y),
        "piecewise": lambda: ss.SIRRegressor(link="piecewise").fit(X, y),
        "pipeline": lambda: (
            Pipeline([("first", ss.Preprocess("asinh")), ("last", ss.SIRRegressor())])
            .set_output(transform="pandas")
            .fit(X, y)
        ),
        "command-line-state": from_the_command_line,
        "regimes": lambda: follow(ss.StreamSIR(ss.SIR(1, n_slices=8))),
        "adaptive": lambda: follow(ss.StreamSIR(ss.SIR(1, n_slices=8), combine="adaptive")),
        "classifier": lambda: ss.SIRClassifier().fit(
            X, np.array(["low", "middle", "high"])[np.digitize(y, [0, 1])]
        ),
        "two-responses": lambda: ss.SIRRegressor().fit(X, np.column_stack([y, X.c**2])),
        "bound": lambda: ss.SIRRegressor(ss.SIR(1)).fit(X, y),
        "design": with_a_design,
        "spectra": lambda: ss.SIRRegressor().fit(spectra(X[:40], 24), y[:40]),
        "wide-stream": lambda: ss.StreamSIR(link=None).fit(spectra(X[:40], 301), y[:40]),
        "class-stream": lambda: ss.StreamSIR().fit(X, y > 0).partial_fit(X[::-1] + 0.1, y[::-1] > 0),
    }


def outputs(model, wanted=None):
    """Return all that a model can tell of new rows, and then what it becomes on taking them in."""
    X, y = rows(5)
    last = model.steps[-1][1] if hasattr(model, "steps") else model
    assert "Eigenvalues" in str(last.summary())
    X = spectra(X, last.n_features_in_) if last.n_features_in_ > 5 else X
    X = X.assign(d=np.sign(X.d)) if last.n_features_in_ == 5 else X
    y = y > 0 if hasattr(last, "classes_") else y
    found = {
        name: getattr(model, name)(X[:3])
        for name in ("transform", "predict", "predict_proba", "predict_interval", "is_outside")
        if hasattr(model, name)
        and (name == "transform" or last.get_params().get("link", True))
        and name in (wanted or [name])
        and (name != "predict_interval" or not hasattr(model, "classes_"))
    }
    found |= {
        name: getattr(last, name)
        for name in ("eigenvalues_", "standard_errors_", "location_", "similarity_")
        if hasattr(last, name)
    }
    if hasattr(model, "row_weights"):
        found["row_weights"] = model.row_weights(X[:3], y[:3])
    if hasattr(model, "partial_fit"):
        found["continued"] = model.partial_fit(X, y).components_
    return {name: np.asarray(values).tolist() for name, values in found.items()}


if __name__ == "__main__":
    folder = Path(__file__).parent / "saved" / f"v{VERSION}"
    if folder.exists():
        sys.exit(f"{folder} exists, and released files must stay as they are.")
    folder.mkdir(parents=True)
    for name, fit in kinds().items():
        ss.save(fit(), folder / f"{name}.npz")
    expected = {name: outputs(ss.load(folder / f"{name}.npz")) for name in kinds()}
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
