"""Real streams: the error on each next block, against refitting on all past rows, and faults that are planted."""

from copy import deepcopy

import numpy as np
import pandas as pd
from common import Study, geometric_mean
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression

from slicespan import StreamSIR, plot

FIRST_SCORED = 3


def air_quality(folder, target):
    table = pd.read_csv(folder / "streams/air_quality.csv", na_values=[-200])
    table = table[[*table.filter(like="PT08"), "T", "RH", "AH", target]].dropna()
    return table.drop(columns=target), table[target], 168


def streams(folder, further):
    """Yield each stream's name, X, y and block size. No choice was made on the `further` ones."""
    turbine = pd.read_parquet(folder / "gas_turbine.parquet")
    if further:
        yield "turbine, energy yield", turbine.iloc[:, :9].drop(columns="TEY"), turbine.TEY, 720
        yield "air, NOx(GT)", *air_quality(folder, "NOx(GT)")
    else:
        for target in ("NOX", "CO"):
            yield f"turbine, {target}", turbine.iloc[:, :9], turbine[target], 1500
        for target in ("CO(GT)", "NO2(GT)", "C6H6(GT)"):
            yield f"air, {target}", *air_quality(folder, target)
    bikes, target = pd.read_parquet(folder / "tables/bikeshare.parquet"), "casual" if further else "bikers"
    X = pd.get_dummies(
        bikes.drop(columns=["casual", "registered", "bikers"]).astype({"hr": int}), drop_first=True
    )
    yield f"bikes, {target}", X.astype(float), bikes[target], 168 if further else 336
    for name, target, size in (
        [("sru", "y1", 240)] if further else [("debutanizer", "y", 100), ("sru", "y2", 480)]
    ):
        table = pd.read_parquet(folder / f"streams/{name}.parquet")
        yield f"{name}, {target}", table.filter(regex="^u"), table[target], size


def starts(study, y, size):
    return range(0, len(y) - size + 1, size)[: study.size(None, 5)]


def next_blocks(study, title, further):
    rows = []
    for name, X, y, size in list(streams(study.options.data, further))[: study.size(None, 1)]:
        stream, squares, covered = StreamSIR(), [], []
        for start in starts(study, y, size):
            new, observed = X[start : start + size], y[start : start + size].to_numpy()
            if start >= FIRST_SCORED * size:
                rivals = (kind().fit(X[:start], y[:start]) for kind in (LinearRegression, boosting))
                squares.append([np.mean((own.predict(new) - observed) ** 2) for own in (stream, *rivals)])
                lower, upper = stream.predict_interval(new).T
                covered.append(np.mean((lower <= observed) & (observed <= upper)))
            stream.partial_fit(new, observed)
        ours, *others = np.sqrt(np.mean(squares, axis=0))
        shifted = f"{stream.history_['verdict'].count('shifted')} of {stream.n_blocks_}"
        rows.append([name, ours, *(ours / others), f"{np.mean(covered):.1%}", shifted])
        if name == "turbine, NOX":
            with study.figure("turbine", columns=2) as (left, right):
                plot.stream_timeline(stream, ax=left), plot.stream_errors(stream, ax=right)
    rows.append(["geometric mean", "", *(geometric_mean([row[k] for row in rows]) for k in (2, 3)), "", ""])
    study.table(
        title,
        ["stream", "RMSE", "over least squares'", "over boosting's", "90% intervals cover", "shifted"],
        rows,
    )


def boosting():
    return HistGradientBoostingRegressor(random_state=0)


def faults(study):
    sensor = "PT08.S2(NMHC)"
    planted = {
        "none": lambda X, y: (X, y),
        f"gain of 1.3 in {sensor}": lambda X, y: (X.assign(**{sensor: 1.3 * X[sensor]}), y),
        "y doubled": lambda X, y: (X, 2 * y),
        "y mirrored": lambda X, y: (X, 2 * y.mean() - y),
    }
    rows = []
    for target in study.size(("CO(GT)", "NO2(GT)", "C6H6(GT)"), ("CO(GT)",)):
        (X, y, size), stream, found = air_quality(study.options.data, target), StreamSIR(), []
        for start in starts(study, y, size):
            block = X[start : start + size], y[start : start + size]
            if start >= FIRST_SCORED * size:
                tried = (deepcopy(stream).partial_fit(*fault(*block)) for fault in planted.values())
                found.append([own.history_["verdict"][-1] != "consistent" for own in tried])
            stream.partial_fit(*block)
        rows.append([target, *(f"{share:.0%}" for share in np.mean(found, axis=0))])
    study.table(
        "Blocks of air quality that are not called consistent, with a fault planted",
        ["target", *planted],
        rows,
    )


if __name__ == "__main__":
    study = Study(__file__, __doc__, data="the folder of data sets")
    next_blocks(study, "Next-block error, from the fourth block on", further=False)
    next_blocks(study, "Further streams", further=True)
    faults(study)
