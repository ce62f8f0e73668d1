"""The predictors that a regressor chooses among: a number of directions, refined or not, and their link."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array, about_the_mean, or_one, project, slice_numbers, sum_by
from ..core.chunk import Chunk
from ..core.folds import clearly_lower, thinned
from ..core.quantiles import SortedResponse
from ..core.ridge import fit_ridge
from ..core.slicing import cut_points
from ..core.spline import fit_spline, straight_link
from ..core.threads import parallel_map
from ..core.whitening import whiten
from ..core.wide import leading_axes
from ..model.predictor import BlendedLink, ForeignLink, Link, PiecewiseLink
from .refine import refine

# Refinement solves for this many loadings at most, and spends about this many multiplications on a step.
_MOST_LOADINGS, _STEP_COST = 640, 3e9
_MOST_AXES, _SIGNAL_AXES = 160, 20
_PIECEWISE_SLICES = 20


class Candidate(NamedTuple):
    dimension: int
    refined: bool = False
    #: A straight link on one refined direction, which is ridge regression.
    straight: bool = False

    def __str__(self) -> str:
        if self.straight or not self.dimension:
            return "a straight line" if self.straight else "the mean"
        return f"{self.dimension} {'refined ' * self.refined}direction{'s' * (self.dimension > 1)}"


MEAN, STRAIGHT = Candidate(0), Candidate(1, True, True)


def choose(predictions: dict[Candidate, Array], rows: Chunk, may_blend: bool) -> dict[Candidate, float]:
    """Return the weight of each candidate in the final predictor, from its held-out predictions of `rows`.

    Few rows cannot tell close candidates apart, and their mean then predicts better than the luckiest.
    """
    losses = {candidate: (predicted - rows.y) ** 2 for candidate, predicted in predictions.items()}
    errors = {candidate: max(rows.w @ loss, 1e-300) for candidate, loss in losses.items()}
    single = None
    for d in sorted({candidate.dimension for candidate in losses}):
        best = min((candidate for candidate in losses if candidate.dimension == d), key=errors.__getitem__)
        # One far-out row can make any gain look uncertain, so a large gain counts by itself.
        if (
            not single
            or clearly_lower(losses[best], losses[single], rows, 1.0)
            or (rows.group is None and errors[best] < 0.7 * errors[single])
        ):
            single = best
    assert single is not None
    if not may_blend or single == MEAN:
        return {single: 1.0}
    shares = {
        candidate: (errors[single] / error) ** 2
        for candidate, error in errors.items()
        if candidate != MEAN
        and error < 3 * errors[single]
        and not clearly_lower(losses[single], losses[candidate], rows, 3.0)
    }
    blend = {candidate: share / sum(shares.values()) for candidate, share in shares.items()}
    error = rows.w @ (sum(share * predictions[candidate] for candidate, share in blend.items()) - rows.y) ** 2
    # The single candidate's error is flattered by its selection, the more so the fewer the rows.
    return blend if error < errors[single] * (0.98 + 1 / np.sqrt(rows.n_rows)) else {single: 1.0}


def _noise_scale(z: Array) -> Array:
    """Return the size of what leading components leave of each column. A noisy band then counts for less."""
    spread = or_one(np.linalg.norm(z, axis=0))
    variances, axes = leading_axes(z / spread, min(len(z) // 5, z.shape[1] // 5, _SIGNAL_AXES))
    left = np.maximum(1 - variances @ axes**2, 0)
    return spread * np.sqrt(left + 0.1 * np.median(left) + 1e-10)


@dataclass
class Builder:
    """Fits candidates. The coordinates for refinement come from X alone, so all folds share them."""

    mean: Array
    #: A column an axis, in the units of X; None where there are too many to refine.
    axes: Array | None
    link: Any
    regularized: bool

    @classmethod
    def of(cls, rows: Chunk, regularized: bool, link: Any) -> "Builder":
        z, mean = about_the_mean(rows.X, rows.w)
        if not regularized and len(mean) > _MOST_LOADINGS:
            return cls(mean, None, link, regularized)
        z *= np.sqrt(rows.w / rows.w.sum())[:, None]
        if not regularized:
            return cls(mean, whiten(z.T @ z).matrix(), link, regularized)
        # Principal components keep their variances, so that the penalty is ridge on the scaled columns.
        scale = _noise_scale(z)
        variances, axes = leading_axes(z / scale, _MOST_LOADINGS)
        captured = variances[:_MOST_AXES].sum() > 0.999 * variances.sum()
        return cls(mean, (axes[: _MOST_AXES if captured else None] / scale).T, link, regularized)

    def can_refine(self, dimension: int) -> bool:
        return self.axes is not None and 0 < dimension * self.axes.shape[1] <= _MOST_LOADINGS

    def build(self, candidate: Candidate, rows: Chunk, leading: Array) -> tuple[Array, Link]:
        """Return the candidate's directions and link, starting from the reducer's `leading` directions."""
        directions = leading[: max(candidate.dimension, 1)]
        if not candidate.dimension:
            return directions, straight_link(np.average(rows.y, weights=rows.w), 0)
        if candidate.straight:
            assert self.axes is not None
            fit = fit_ridge(
                np.ones((rows.n_rows, 1)), project(self.mean, self.axes.T, rows.X), rows.y, rows.w
            )
            return (self.axes @ fit.penalised)[None], straight_link(fit.free[0], 1)
        if candidate.refined:
            assert self.axes is not None
            some = thinned(rows, max(int(_STEP_COST / (len(directions) * self.axes.shape[1]) ** 2), 1000))
            Z = project(self.mean, self.axes.T, some.X)
            start = np.linalg.lstsq(Z.T @ Z, Z.T @ project(self.mean, directions, some.X))[0].T
            directions = refine(Z, some.y, some.w, start, damped=self.regularized) @ self.axes.T
            directions /= or_one(project(self.mean, directions, some.X).std(axis=0))[:, None]
        return directions, self._fit_link()(project(self.mean, directions, rows.X), rows.y, rows.w)

    def build_blend(self, shares: dict[Candidate, float], rows: Chunk, leading: Array) -> tuple[Array, Link]:
        directions, links = zip(
            *parallel_map(lambda candidate: self.build(candidate, rows, leading), list(shares))
        )
        link = links[0] if len(links) == 1 else BlendedLink(list(links), np.array([*shares.values()]))
        return np.vstack(directions), link

    def _fit_link(self) -> Callable[[Array, Array, Array], Link]:
        if not isinstance(self.link, str):
            return self._fit_regressor
        return partial(fit_piecewise, n_slices=_PIECEWISE_SLICES) if self.link == "piecewise" else fit_spline

    def _fit_regressor(self, indices: Array, y: Array, weights: Array) -> Link:
        from sklearn.base import clone
        from sklearn.utils.validation import has_fit_parameter

        link = clone(self.link)
        if has_fit_parameter(link, "sample_weight"):
            return ForeignLink(link.fit(indices, y, sample_weight=weights))
        # Weights are frequencies, so a link that takes none gets each row that many times, within reason.
        repeats = np.clip(np.round(weights / weights.min()), 1, 20).astype(int)
        return ForeignLink(link.fit(np.repeat(indices, repeats, axis=0), np.repeat(y, repeats)))


def fit_piecewise(indices: Array, y: Array, weights: Array, n_slices: int) -> PiecewiseLink:
    cuts = cut_points(SortedResponse(y, weights), n_slices)
    slices, size = slice_numbers(y, cuts), len(cuts) + 1
    means = (
        sum_by(slices, size, np.column_stack([indices[:, 0], y]), weights)
        / sum_by(slices, size, weights=weights)[:, None]
    )
    return PiecewiseLink(*means[np.argsort(means[:, 0])].T)
