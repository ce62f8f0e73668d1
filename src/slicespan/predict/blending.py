"""Weigh the candidates by their held-out predictions."""

import numpy as np
from scipy.optimize import nnls

from ..core.arrays import Array, or_one
from ..core.chunk import Chunk
from ..core.folds import clearly_lower
from .task import Task

# The weights by each candidate's own error count as much as this many rows do toward the best blend.
_PRIOR_ROWS, _LEAST_WEIGHT = 300, 0.04
# X must beat the mean by this many standard errors, or cut the loss to this share.
_MARGIN, _PLAIN_GAIN = 2.0, 0.5
# In rows in order, the steps of the prediction must follow those of y by this many standard errors. Where both are
# smooth, with lag-one correlations above these, nothing else counts.
_STEPS_MARGIN, _SMOOTH = 3.0, (0.75, 0.93)


def blend_weights(predicted: Array, task: Task, n_effective: float) -> Array:
    """Return a weight for each candidate. The first predicts a constant.

    Few rows cannot tell close candidates apart, so the weights start as a power of each one's error. More rows move
    them toward those that predict best together (Breiman 1996).
    """
    rows, losses = task.held_out, np.maximum(task.loss(predicted), 1e-30)
    start = (losses.min() / losses) ** min(8, np.sqrt(n_effective) / 2)
    start /= start.sum()
    errors = ((predicted - rows.y) * np.sqrt(rows.w)[:, None]).reshape(len(predicted), -1).T
    errors /= max(np.linalg.norm(errors, axis=0).min(), 1e-150)
    pull = np.sqrt(_PRIOR_ROWS / n_effective / len(start) / (start + 0.01))
    # The heavy last row makes the weights sum to one.
    system = np.vstack([np.linalg.qr(errors, mode="r"), np.diag(pull), np.full(len(start), 1e3)])
    weights = nnls(system, np.concatenate([np.zeros(min(errors.shape)), pull * start, [1e3]]), maxiter=1000)[
        0
    ]
    weights *= weights >= min(_LEAST_WEIGHT, weights.max() / 8)
    return weights / weights.sum()


def single_weights(predicted: Array, task: Task) -> Array:
    """Give all the weight to the first candidate that no later one clearly beats."""
    losses, best = task.losses(predicted), 1
    for k in range(2, len(losses)):
        best = k if _beats(losses[k], losses[best], task, 1.0, 0.7) else best
    return np.eye(len(losses))[best]


def beats_a_constant(blended: Array, constant: Array, task: Task) -> bool:
    losses, baseline, rows = task.losses(blended), task.losses(constant), task.held_out
    if rows.position is not None and not task.classifies:
        follows, smooth = _steps(blended[:, 0], rows)
        if follows or smooth:
            return follows and bool(rows.w @ losses < rows.w @ baseline)
    return _beats(losses, baseline, task, _MARGIN, _PLAIN_GAIN)


def _steps(predicted: Array, rows: Chunk) -> tuple[bool, bool]:
    """Say whether a prediction's steps from row to row follow y's, and whether both are smooth enough for that to tell.

    Two unrelated slow series can share their ups and downs for long, but not their steps (Granger and Newbold 1974).
    """
    order = np.argsort(rows.position)
    values, within = np.column_stack([predicted, rows.y[:, 0]])[order], np.diff(rows.group[order]) == 0
    if not len(steps := np.diff(values, axis=0)[within]):
        return False, False
    # A few large steps would otherwise be all that the test sees.
    centred = steps - np.median(steps, axis=0)
    products = np.prod(np.tanh(centred / or_one(np.median(np.abs(centred), axis=0))), axis=1)
    lag_one = 1 - np.mean(steps**2, axis=0) / or_one(2 * values.var(axis=0))
    return bool(products.sum() > _STEPS_MARGIN * np.linalg.norm(products)), bool((lag_one > _SMOOTH).all())


def _beats(losses: Array, baseline: Array, task: Task, margin: float, share: float) -> bool:
    rows = task.held_out
    # One far-out row can make any gain look uncertain, so a large gain counts by itself. Among few groups chance
    # gives large gains too.
    share = share if rows.group is None or len(np.unique(rows.group)) > 10 else share / 2
    return clearly_lower(losses, baseline, rows, margin) or bool(
        rows.w @ losses < share * (rows.w @ baseline)
    )
