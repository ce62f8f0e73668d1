"""What several test modules share."""

import sys

import numpy as np
from sklearn.base import BaseEstimator

import slicespan

#: Found, not listed, so that a new estimator meets every common check at once.
ESTIMATORS = [
    kind
    for kind in map(slicespan.__getattr__, slicespan.__all__)
    if isinstance(kind, type) and issubclass(kind, BaseEstimator)
]
PROJECTIONS = [kind for kind in ESTIMATORS if hasattr(kind, "summary") and kind.__name__ != "SIRClassifier"]
REDUCERS = [kind for kind in PROJECTIONS if "n_components" in kind().get_params()]
#: Those that need only sums of the rows, and so run on files, clusters and devices.
MOMENT_METHODS = [kind for kind in REDUCERS if kind.__name__ not in ("MSIR", "SparseSIR")]
SLICESPAN = [sys.executable, "-m", "slicespan"]
TRUTH = np.array([1.0, -1, 0, 0, 0, 0])


def with_dimension(kind, d=1, **options):
    return kind(d, **options) if kind in REDUCERS else kind(slicespan.SIR(d, **options))


def assert_same_indices(first, second, tolerance=1e-7):
    """Assert that two sets of indices agree column by column, up to sign."""
    first, second = np.asarray(first), np.asarray(second)
    assert first.shape == second.shape
    np.testing.assert_allclose(first * np.sign(np.sum(first * second, axis=0)), second, atol=tolerance)


def rmse(predicted, observed):
    return np.sqrt(np.mean((predicted - observed) ** 2))


def write_cube(path, values, interleave="bsq", dtype="<f4", **entries):
    """Write (lines, samples, bands) values as an ENVI cube."""
    axes = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}[interleave]
    values.transpose(axes).astype(dtype).tofile(path.with_suffix(".img"))
    header = dict(zip(("lines", "samples", "bands"), values.shape))
    header |= {"interleave": interleave, "data type": {"f4": 4, "i2": 2, "f8": 5}[dtype[1:]]}
    header |= {
        "byte order": int(dtype[0] == ">"),
        **{key.replace("_", " "): value for key, value in entries.items()},
    }
    lines = [
        f"{key} = {'{' + ', '.join(map(str, v)) + '}' if isinstance(v, list) else v}"
        for key, v in header.items()
    ]
    path.with_suffix(".hdr").write_text("\n".join(["ENVI", *lines, ""]))
    return path.with_suffix(".hdr")
