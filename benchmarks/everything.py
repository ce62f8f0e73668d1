"""Every estimator, function, plot and command with default settings, beside a yardstick.

Rows are 2,000 (small), 50,000 (usual) and 500,000 (ten times), of 24 columns. Memory is the peak that
NumPy allocates at the largest size or, for commands, that of the whole process.
"""

import io
import tempfile
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from matplotlib.figure import Figure
from scipy.signal import lfilter
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from statsmodels.regression import dimred

import slicespan as ss

from .timing import catalogue, command, duration, peak_bytes, row, seconds, sliced_lda, statsmodels_sir, table

SIZES, P = (2000, 50_000, 500_000), 24
HEADINGS = "small", "usual", "ten times", "growth", "memory", "yardstick", "time against it, by size"


def gram(X, y):
    return X.T @ X


def classes(y):
    return np.digitize(y, [0.5, 2])


PEERS = {
    "statsmodels' SIR": partial(statsmodels_sir, n_slices=20),
    "statsmodels' SAVE": lambda X, y: dimred.SAVE(y, X).fit(slice_n=len(y) // 10),
    "statsmodels' PHD": lambda X, y: dimred.PHD(y, X).fit(resid=True),
    "one boosting fit": lambda X, y: HistGradientBoostingRegressor().fit(X, y),
    "one boosting fit to classes": lambda X, y: HistGradientBoostingClassifier().fit(X, classes(y)),
    "XᵀX": gram,
}
ESTIMATORS = {
    "SIR": "statsmodels' SIR",
    "SAVE": "statsmodels' SAVE",
    "PHD": "statsmodels' PHD",
    "StudentSIR": "XᵀX",
    "SIRAlpha": "XᵀX",
    "DirectionalRegression": "XᵀX",
    "MSIR": "XᵀX",
    "SparseSIR": "XᵀX",
    "StreamSIR": "XᵀX",
    "RefinedSIR": "statsmodels' SIR",
    "SIRRegressor": "one boosting fit",
    "SIRClassifier": "one boosting fit to classes",
}
quick = partial(seconds, repeats=50, budget=0.3)


def report(name, jobs, yardstick, yardsticks):
    times = list(map(quick, jobs))
    ratios = " / ".join(
        f"{own / other:.2g}" if own < 99 * other else f"{own / other:.0f}"
        for own, other in zip(times, yardsticks)
    )
    row(
        name,
        *map(duration, times),
        f"{times[2] / times[1]:.1f}×",
        f"{peak_bytes(jobs[2]) / 1e6:.0f} MB",
        yardstick,
        ratios,
    )


def estimators(samples, paths, marks):
    table("Fits, through each interface", "fit", *HEADINGS)
    interfaces = {
        "array": samples,
        "frame": [(pd.DataFrame(X), y) for X, y in samples],
        "Dask": [(da.from_array(X, chunks=(125_000, -1)), y) for X, y in samples],
    }
    for name, yardstick in ESTIMATORS.items():
        kind, in_memory = getattr(ss, name), name in ("MSIR", "SparseSIR", "StreamSIR")
        for interface, inputs in list(interfaces.items())[: 2 if in_memory else 3]:
            inputs = [(X, classes(y)) for X, y in inputs] if kind is ss.SIRClassifier else inputs
            report(
                f"{name}, {interface}",
                [partial(kind().fit, *own) for own in inputs],
                yardstick,
                marks[yardstick],
            )
        roles = {"target": "label", "exclude": "y"} if kind is ss.SIRClassifier else {"target": "y"}
        jobs = [
            lambda path=path, kind=kind, roles=roles: kind().fit(ss.scan(path, **roles)) for path in paths
        ]
        report(f"{name}, file", jobs, "reading it", marks["reading it"])
        if name in ("SIR", "SAVE", "PHD"):
            # statsmodels leaves the dimension to its user.
            report(
                f"{name}, array, d given",
                [partial(kind(3).fit, *own) for own in samples],
                yardstick,
                marks[yardstick],
            )


def options(samples, paths, marks):
    table("Options", "fit", *HEADINGS)
    designs = {
        "`add` and `where`": {"add": ["u=x0-x1", "v=log1p(abs(x2))"], "exclude": "x0", "where": "x3 < 2"},
        "`categorical`": {"categorical": "label"},
        "`fill`": {"fill": True},
    }
    for name, design in designs.items():
        jobs = [
            lambda path=path, design=design: ss.SIR().fit(ss.scan(path, target="y", **design))
            for path in paths
        ]
        report(f"SIR, file, {name}", jobs, "reading it", marks["reading it"])
    calls = {
        "SIR, groups": lambda X, y: ss.SIR().fit(X, y, groups=np.arange(len(y)) // 5),
        "SIR, relative weights": lambda X, y: ss.SIR().fit(X, y, 1 / (1 + y**2)),
        "StreamSIR, `link=None`": ss.StreamSIR(link=None).fit,
    }
    for name, call in calls.items():
        report(name, [partial(call, *own) for own in samples], "XᵀX", marks["XᵀX"])
    serial = [(lfilter([1], [1, -0.9], X, axis=0), lfilter([1], [1, -0.9], y)) for X, y in samples]
    report("SIR, rows in time order", [partial(ss.SIR().fit, *own) for own in serial], "XᵀX", marks["XᵀX"])
    jobs = [partial(ss.SIRRegressor().fit, X, np.column_stack([y, X[:, 3] ** 2 + y])) for X, y in samples]
    report("SIRRegressor, two responses", jobs, "one boosting fit", marks["one boosting fit"])


def in_batches(X, y):
    model = ss.SIR()
    for first in range(0, len(y), 10_000):
        model.partial_fit(X[first : first + 10_000], y[first : first + 10_000])


def functions(samples, marks, folder):
    table("Other functions", "call", *HEADINGS)
    student, regressor, sir = (kind().fit(*samples[1]) for kind in (ss.StudentSIR, ss.SIRRegressor, ss.SIR))
    stream = ss.StreamSIR().fit(*samples[1])
    classifier = ss.SIRClassifier().fit(samples[1][0], classes(samples[1][1]))
    few = {"n_resamples": 20}
    calls = {
        "transform": lambda X, y: sir.transform(X),
        "predict": lambda X, y: regressor.predict(X),
        "predict_interval": lambda X, y: regressor.predict_interval(X),
        "is_outside": lambda X, y: regressor.is_outside(X),
        "predict_proba": lambda X, y: classifier.predict_proba(X),
        "row_weights": student.row_weights,
        "StreamSIR.predict": lambda X, y: stream.predict(X),
        "Preprocess": lambda X, y: ss.Preprocess().fit_transform(X),
        "partial_fit, by 10,000": in_batches,
        "choose_method": ss.choose_method,
        "select_dimension": partial(ss.select_dimension, ss.SIR()),
        "drop_test": partial(ss.drop_test, ss.SIR()),
        "backward_select": partial(ss.backward_select, ss.SIR()),
        "bootstrap_grid, 20 resamples": partial(ss.bootstrap_grid, ss.SIR(), **few),
        "bootstrap_loadings, 20 resamples": partial(ss.bootstrap_loadings, ss.SIR(), **few),
        "subset_stability": partial(ss.subset_stability, ss.SIR(), subset_size=1000),
        "datasets.make_model": lambda X, y: ss.datasets.make_model("III", *X.shape),
        "evaluate": partial(ss.evaluate, ss.SIRRegressor()),
    }
    for name, call in calls.items():
        report(name, [partial(call, *own) for own in samples], "XᵀX", marks["XᵀX"])
    table("Calls whose cost does not depend on the rows", "call", "time")
    for name, call in {
        "save": partial(ss.save, regressor, folder / "model"),
        "load": partial(ss.load, folder / "model"),
        "merge": partial(ss.merge, sir, sir),
        "summary": sir.summary,
        "proximity": partial(ss.proximity, sir.components_, student.components_),
    }.items():
        row(name, duration(quick(call)))


def drawn(plot, *arguments):
    figure = Figure(figsize=(4.8, 3.7), layout="constrained")
    plot(*arguments, ax=figure.subplots())
    figure.savefig(io.BytesIO(), format="png", dpi=160)


def plots(samples):
    table("Plots, drawn and saved as PNG", "plot", *HEADINGS)
    marks = [quick(partial(drawn, lambda x, y, ax: ax.scatter(x, y, 4), X[:, 0], y)) for X, y in samples]
    X, y = samples[0]
    student, ridge, stream = (
        ss.StudentSIR().fit(X, y),
        ss.SIR(regularization="ridge").fit(X, y),
        ss.StreamSIR(),
    )
    for name, arguments in {
        "index": lambda X, y: (student, X, y),
        "plane": lambda X, y: (student, X, y),
        "weights": lambda X, y: (student, X, y),
        "predicted": lambda X, y: (y, X[:, 0]),
    }.items():
        jobs = [partial(drawn, getattr(ss.plot, name), *arguments(*own)) for own in samples]
        report(name, jobs, "a bare scatter plot", marks)
    for block in ss.datasets.make_stream("drift", 1000, random_state=0):
        stream.partial_fit(block.X, block.y)
    table("Plots that show no rows; the stream has 1,000 blocks", "plot", "time")
    for name, subject in {
        "eigenvalues": student,
        "loadings": student,
        "validation": ridge,
        "bootstrap_surface": ss.bootstrap_grid(ss.SIR(), X, y),
        "stability": ss.subset_stability([ss.SIR(), ss.StudentSIR()], X, y, subset_size=500),
        "stream_timeline": stream,
        "stream_weights": stream,
        "stream_errors": stream,
        "held_out": ss.SIRRegressor().fit(X, y),
        "calibration": ss.SIRClassifier().fit(X, classes(y)),
    }.items():
        row(name, duration(quick(partial(drawn, getattr(ss.plot, name), subject))))
    row("empty axes", duration(quick(partial(drawn, lambda ax: None))))


def shapes():
    table("SIR on other shapes and types", "input", "SIR.fit", "memory", "XᵀX", "faster peer", "speed-up")
    X, y = catalogue(500_000, P)
    for name, (own_X, own_y), n_slices in [
        ("500,000 × 24, float32", (X.astype("f4"), y), 20),
        ("the same, float64 in Fortran order", (np.asfortranarray(X), y), 20),
        ("the same, 1,000 slices", (X, y), 1000),
        ("the same, y tied in 12 values", (X, np.round(y).clip(-5, 6)), 12),
        ("5,000,000 × 3", catalogue(5_000_000, 3), 20),
        ("15,000 × 3,000", catalogue(15_000, 3000), 20),
    ]:
        fit = partial(ss.SIR(n_slices=n_slices).fit, own_X, own_y)
        # With 3,000 columns statsmodels takes several times as long as scikit-learn.
        peers = [sliced_lda, *[statsmodels_sir] * (own_X.shape[1] < 3000)]
        ours, bare = quick(fit), quick(partial(gram, own_X, own_y))
        peer = min(quick(partial(function, own_X, own_y, n_slices)) for function in peers)
        row(
            name,
            duration(ours),
            f"{peak_bytes(fit) / 1e6:.0f} MB",
            duration(bare),
            duration(peer),
            f"{peer / ours:.1f}×",
        )


def commands(paths, marks, folder):
    table("Commands, on Parquet, with start-up", "command", *HEADINGS[:5], "reading the largest")
    model, target = folder / "model", ["--target", "y"]
    calls = {
        "fit --no-link": lambda path: [
            "fit",
            path,
            *target,
            "--method",
            "sir",
            "--no-link",
            "-o",
            folder / "shard",
        ],
        "fit -o": lambda path: ["fit", path, *target, "-o", model],
        "fit --workers 2": lambda path: ["fit", path, *target, "--method", "sir", "--workers", 2],
        "transform": lambda path: ["transform", model, path, "-o", folder / "out.csv"],
        "predict": lambda path: ["predict", model, path, "-o", folder / "out.csv"],
        "report": lambda path: ["report", model, path],
        "stream": lambda path: ["stream", path.with_suffix(".state"), path, *target, "--block-size", 1000],
        "stream --no-link": lambda path: [
            "stream",
            path.with_suffix(".bare"),
            path,
            *target,
            "--block-size",
            1000,
            "--no-link",
        ],
        "fit -o, classes": lambda path: [
            "fit",
            path,
            "--target",
            "label",
            "--exclude",
            "y",
            "-o",
            folder / "classes",
        ],
        "fit --target-file": lambda path: [
            "fit",
            path.with_suffix(".x.parquet"),
            *target,
            "--method",
            "sir",
            "--target-file",
            path.with_suffix(".y.parquet"),
            "--on",
            "id",
        ],
        "dimension": lambda path: ["dimension", path, *target],
        "evaluate": lambda path: ["evaluate", path, *target],
    }
    for name, call in calls.items():
        times, peaks = zip(*(command(*call(path)) for path in paths))
        row(
            f"`{name}`",
            *map(duration, times),
            f"{times[2] / times[1]:.1f}×",
            f"{peaks[2] / 1e6:.0f} MB",
            duration(marks["reading it"][2]),
        )
    for call in (["show", model], ["merge", folder / "shard"], ["demo", "-o", folder / "demo.png"]):
        row(f"`{call[0]}`", duration(command(*call)[0]), *[""] * 5)


def main():
    samples = [catalogue(n, P, "student", seed=n) for n in SIZES]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paths = [folder / f"{n}.parquet" for n in SIZES]
        for path, (X, y) in zip(paths, samples):
            pd.DataFrame(X).add_prefix("x").assign(
                y=y, label=np.array(["low", "middle", "high"])[classes(y)]
            ).to_parquet(path)
            pd.DataFrame(X).add_prefix("x").assign(id=np.arange(len(y))).to_parquet(
                path.with_suffix(".x.parquet")
            )
            pd.DataFrame({"id": np.arange(len(y)), "y": y})[::-1].to_parquet(path.with_suffix(".y.parquet"))
        marks = {title: [quick(partial(peer, *own)) for own in samples] for title, peer in PEERS.items()}
        marks["reading it"] = [seconds(partial(pq.read_table, path), 20) for path in paths]
        estimators(samples, paths, marks)
        options(samples, paths, marks)
        functions(samples, marks, folder)
        plots(samples)
        shapes()
        commands(paths, marks, folder)
