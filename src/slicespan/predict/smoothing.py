"""A quick smooth fit of one column on a few others."""

import numpy as np

from ..core.arrays import Array
from ..core.chunk import Chunk
from ..model.surface import Surface
from .candidates import Fixed
from .task import Task, fold_positions
from .trials import tried
from .views import column_view


def smooth(rows: Chunk, n_curved: int, n_knots: int = 100) -> tuple[Surface, Array]:
    """Return the fit, and each row's held-out prediction. Columns past the first `n_curved` get only a slope."""
    view, everything = column_view(rows, "soft"), np.arange(rows.n_rows)
    folds = [(everything, everything)] if rows.group is None else fold_positions(rows, 5, single=False)
    task = Task(
        rows._replace(y=rows.y[:, None], w=rows.weights / rows.weights.mean()), folds, rows.group is None
    )
    trial = tried(Fixed("", lambda: view, 1.0, n_curved, (n_knots,), slope_variance=0.02), task)
    return trial.finish(), trial.predicted[np.argsort(task.tested), 0]
