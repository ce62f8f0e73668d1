"""Set up a forward fit: tame far-out rows, fit SIR, and take from it the coordinates and any regularisation."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...core.arrays import Array, or_one
from ...core.chunk import Chunk
from ...core.dependence import Dependence
from ...core.folds import distinct_rows
from ...core.leverage import Taming
from ...core.solver import solve
from ...core.whitening import Prior, whiten
from ...data.memory import sample_source
from ...data.source import Source
from ...model.reduction import Reduction
from ..limits import check_size
from ..methods.sir import Sliced
from ..response import check_rows, response_distributions
from .laws import candidate_laws
from .objective import Coordinates, Objective

#: A step costs the square of the loadings. With more columns, they move within this many principal components.
MOST_AXES = 120
# The sample has this many rows, or this many for each axis, or this share of all rows up to a bound.
_SAMPLE_ROWS, _ROWS_PER_AXIS, _SAMPLE_SHARE, _MOST_SAMPLE_ROWS = 2500, 60, 1 / 100, 10_000


@dataclass(frozen=True)
class Setting:
    #: SIR on the tamed rows.
    sliced: Reduction
    taming: Taming
    #: The loss on the sample, under each law that suits y.
    objectives: list[Objective]
    #: The sample in the columns of X, with its own weights.
    sample: Chunk
    #: That within the sample.
    dependence: Dependence | None
    #: Whether the coordinates leave out part of X, or shrink it, so that SIR's fit has shaped them.
    is_restricted: bool
    labels: bool

    @classmethod
    def of(cls, sliced: Sliced, source: Source) -> "Setting":
        p = source.schema.n_features
        size = max(
            _SAMPLE_ROWS,
            _ROWS_PER_AXIS * min(p, MOST_AXES),
            min(_SAMPLE_SHARE * source.n_rows, _MOST_SAMPLE_ROWS),
        )
        check_rows(source)
        check_size(source.n_rows, p, 0)
        response_distributions(source)
        sample = sample_source(source, int(size))
        with np.errstate(over="ignore"):
            source.refuse_non_finite(np.square(np.abs(sample.chunks[0].X).max(), dtype=float))
        rows = distinct_rows(sample.chunks[0])
        rows, taming = rows._replace(X=rows.X.astype(float, copy=False)), Taming.of(rows)
        problem = sliced.pose(source.map(taming.tamed))
        reduction = sliced.solve(problem)
        coordinates, is_restricted = _coordinates(reduction, rows)
        effect = sample.dependence.design_effect if sample.dependence else 1.0
        whitened = taming.tamed(rows)
        whitened = whitened._replace(X=(rows.X - coordinates.mean) @ coordinates.axes, w=whitened.w / effect)
        objectives = [
            Objective(coordinates, law, whitened) for law in candidate_laws(rows, source.schema.labels)
        ]
        return cls(
            reduction, taming, objectives, rows, sample.dependence, is_restricted, source.schema.labels
        )

    @property
    def rows(self) -> Chunk:
        return self.objectives[0].rows

    @property
    def n_distinct(self) -> float:
        """About how many distinct rows all the data have, going by the sample."""
        return self.sample.n_rows * self.sliced.n_samples / self.sample.w.sum()

    def whitened(self, directions: Array) -> Array:
        """Return directions of X as orthonormal ones of z, keeping the span of each leading few."""
        rows, root = self.rows, np.sqrt(self.rows.w)[:, None]
        indices = (self.sample.X - self.objectives[0].coordinates.mean) @ directions.T
        return np.linalg.qr(np.linalg.lstsq(rows.X * root, indices * root)[0])[0].T

    def on_all_rows(self, objective: Objective, source: Source) -> Objective | None:
        """Return the loss on every row, or None if the sample has them all."""
        ratio = self.sliced.n_samples / self.sample.w.sum()
        if ratio < 1 + 1e-9:
            return None
        effect, within = self.sliced.design_effect, (self.dependence or Dependence()).design_effect
        run = source.map(partial(_counted, self.taming, effect)).reduce
        return replace(objective, run=run, ratio=ratio * within / effect)


def _counted(taming: Taming, design_effect: float, rows: Chunk) -> Chunk:
    return rows._replace(w=taming.tamed(rows).w / design_effect)


def _coordinates(reduction: Reduction, rows: Chunk) -> tuple[Coordinates, bool]:
    assert reduction.workings is not None
    pencil, prior, rank, space = reduction.workings
    levels = np.empty(0) if rows.level is None else np.unique(rows.level)[1:]
    if prior is None and rank <= MOST_AXES:
        axes, roughness = whiten(pencil.covariance).matrix(), None
    else:
        whitening = whiten(
            pencil.covariance, prior or Prior(scale=or_one(np.sqrt(pencil.covariance.diagonal())))
        )
        factor = whitening.matrix()
        # The prior leaves each principal component this share of a unit variance.
        shares = np.sum(pencil.covariance @ factor * factor, axis=0)
        own = (
            solve(pencil, whitening).directions[: len(reduction.leading)]
            @ pencil.covariance
            @ factor
            / shares
        )
        own[:, :MOST_AXES] = 0
        _, sizes, beyond = np.linalg.svd(own, full_matrices=False)
        kept = np.hstack([np.eye(len(shares), min(len(shares), MOST_AXES)), beyond[sizes > 1e-6].T])
        kept = kept @ whiten((kept.T * shares) @ kept).matrix()
        axes, roughness = (
            factor @ kept,
            None if prior is None else (kept.T * np.maximum(1 - shares, 0)) @ kept,
        )
    axes = axes if space is None else space.directions(axes.T).T
    return Coordinates(reduction.mean, axes, roughness, levels), prior is not None or rank > MOST_AXES
