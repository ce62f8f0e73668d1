"""The held-out figures that a model keeps."""

import numpy as np

from ..core.arrays import Array, sum_by
from ..core.slicing import equal_cells
from ..model.predictor import Accuracy
from ..model.running import MIN_BIN_ROWS

_MOST_HALVINGS = 4


def accuracy(predicted: Array, observed: Array, weights: Array, baseline: Array) -> Accuracy:
    """Score a column of predictions, or probabilities against indicators. R² is against the held-out `baseline`."""
    if observed.shape[1] > 1:
        losses, right = (
            -np.log(np.sum(predicted * observed, axis=1) + 1e-15),
            predicted.argmax(axis=1) == observed.argmax(axis=1),
        )
        return Accuracy(float(np.average(losses, weights=weights)), float(np.average(right, weights=weights)))
    own, total = (
        np.average((values - observed)[:, 0] ** 2, weights=weights) for values in (predicted, baseline)
    )
    return Accuracy(float(np.sqrt(own)), float(1 - own / max(total, 1e-300)))


def curve(predicted: Array, observed: Array) -> Array | None:
    """Return `HeldOut.curve`. For classes, each row's probability of each class is a prediction."""
    if len(predicted) < 2 * MIN_BIN_ROWS:
        return None
    if predicted.shape[1] > 1:
        bins = np.unique(np.minimum(predicted.ravel() * 10, 9).astype(int), return_inverse=True)[1]
    else:
        bins = equal_cells(
            predicted,
            np.ones(len(predicted)),
            int(min(np.log2(len(predicted) / MIN_BIN_ROWS), _MOST_HALVINGS)),
        )
    predicted, observed, sizes = predicted.ravel(), observed.ravel(), np.bincount(bins)
    means = (
        sum_by(bins, len(sizes), np.column_stack([predicted, observed, (observed - predicted) ** 2]))
        / sizes[:, None]
    )
    means[:, 2] = np.sqrt(means[:, 2])
    return np.column_stack([means, sizes])[sizes >= MIN_BIN_ROWS]


def confusion(predicted: Array, observed: Array, weights: Array) -> Array:
    return (observed.T * weights) @ np.eye(observed.shape[1])[predicted.argmax(axis=1)]
