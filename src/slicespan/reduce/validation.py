"""Held-out error along a path of priors and dimensions, from one decomposition a fold."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, or_one, within_levels
from ..core.chunk import Chunk, concatenate
from ..core.folds import clearly_lower, held_out_rows, thinned
from ..core.kernels import KernelFunction
from ..core.moments import Moments
from ..core.solver import solve_moments
from ..core.threads import parallel_map
from ..core.whitening import Prior, Spectrum, whiten
from ..model.reduction import Validation
from .targets import Targets

# The quick link that scores a candidate has few terms, so this many rows fit it well.
_LINK_ROWS = 1000
# Standard errors by which a first direction, and each further one, must lower the error.
_FIRST_MARGIN, _FURTHER_MARGIN = 2.5, 2.0


class Fold(NamedTuple):
    #: The moments of everything but the held-out rows.
    moments: Moments
    #: Rows to fit the quick link on, and rows to score it on, with their targets as y.
    train: Chunk
    test: Chunk


def path(kind: str, spectrum: Array, scale: Array | None, n_steps: int) -> list[Prior]:
    """Return candidate priors of one kind, from the strongest to the weakest."""
    ranks: list[int | None] = [None]
    if kind.startswith("pca"):
        count = n_steps if kind == "pca" else n_steps // 4
        ranks = np.unique(np.geomspace(1, len(spectrum), count).round().astype(int)).tolist()
    if kind == "pca":
        return [Prior("ridge", 0.0, rank, scale) for rank in ranks]
    smallest = max(spectrum[-1] / 100, spectrum[0] * 1e-12)
    levels = np.geomspace(10 * spectrum[0], smallest, n_steps if len(ranks) == 1 else n_steps // 2)
    shrinkage = kind.removeprefix("pca-")
    penalties = levels**2 if shrinkage == "tikhonov" else levels
    return [Prior(shrinkage, float(penalty), rank, scale) for rank in ranks for penalty in penalties]


def make_fold(moments: Moments, train: Chunk, test: Chunk, targets: Targets) -> Fold:
    def prepared(rows: Chunk) -> Chunk:
        if rows.level is None:
            return Chunk(rows.X - moments.mean, targets(rows.y), rows.weights, group=rows.group)
        return Chunk(
            within_levels(rows.X, rows.level, rows.weights),
            within_levels(targets(rows.y), rows.level, rows.weights),
            rows.weights,
            group=rows.group,
        )

    return Fold(moments, prepared(thinned(train, _LINK_ROWS)), prepared(test))


def cross_validate(
    folds: list[Fold], kernel: KernelFunction, priors: list[Prior] | None, dimensions: range
) -> Validation:
    """Choose a prior, and the fewest directions that further ones do not clearly improve on.

    With `priors` None, only the dimension is chosen, without regularisation.
    """
    score = partial(_fold_losses, kernel, priors, dimensions[-1])
    candidates = priors or [Prior()]
    n_values = len(candidates) * (folds[0].train.X.size + folds[0].test.X.size)
    losses = np.concatenate(list(parallel_map(score, folds, n_values)), axis=-1)
    held_out = held_out_rows(fold.test for fold in folds)
    errors = losses @ held_out.w
    best = errors.argmin(axis=0)
    dimension = 0
    for d in dimensions:
        margin = _FURTHER_MARGIN if dimension else _FIRST_MARGIN
        if clearly_lower(losses[best[d], d], losses[best[dimension], dimension], held_out, margin):
            dimension = d
    return Validation(
        penalties=np.array([prior.penalty for prior in candidates]),
        ranks=np.array([prior.rank or 0 for prior in candidates]),
        errors=errors[:, 1:] / or_one(errors[0, 0]),
        # Where nothing is found, the strongest prior keeps the fit from describing noise.
        best=int(best[dimension]) if dimension else 0,
        dimension=dimension,
    )


def _fold_losses(kernel: KernelFunction, priors: list[Prior] | None, most: int, fold: Fold) -> Array:
    """Return held-out squared errors, by prior, by dimension from zero, and by row."""
    moments = fold.moments
    if priors is None:
        whitenings = [whiten(moments.covariance)]
    else:
        spectrum = Spectrum(moments.covariance, priors[0].scale)
        whitenings = [spectrum.whitening(prior) for prior in priors]
    directions = np.zeros((len(whitenings), most, len(moments.mean)))
    for found, whitening in zip(directions, whitenings):
        if whitening.rank and moments.h:
            leading = solve_moments(moments, kernel, whitening).directions[:most]
            found[: len(leading)] = leading
    rows = concatenate([fold.train, fold.test])
    indices = directions.reshape(-1, len(moments.mean)) @ rows.X.T
    return quick_link_losses(indices.reshape(-1, most, rows.n_rows), rows.y, fold.train.w)


def quick_link_losses(indices: Array, targets: Array, train_weights: Array) -> Array:
    """Fit low polynomials in the first 0, 1, … indices on the leading rows, and score them on the rest."""
    split, shares = len(train_weights), train_weights / train_weights.sum()
    indices = indices - (indices[..., :split] @ shares)[..., None]
    spread = or_one(np.abs(indices[..., :split]) @ shares)[..., None]
    # Bounded terms keep one far-out row from deciding the choice.
    bounded = np.tanh(indices / (4 * spread))
    terms, ends = [np.ones_like(bounded[:, 0])], [1]
    for k in range(indices.shape[1]):
        u = bounded[:, k]
        terms += [u, u * u, u * u * u, *(u * bounded[:, j] for j in range(k))]
        ends.append(len(terms))
    design = np.stack(terms, axis=1)
    weighted = design[..., :split] * shares
    gram, moment = weighted @ design[..., :split].transpose(0, 2, 1), weighted @ targets[:split]
    diagonal = np.arange(ends[-1])
    gram[:, diagonal, diagonal] += 1e-6 * gram[:, diagonal, diagonal] * (diagonal > 0) + 1e-14
    # Rows run along the last axis, where NumPy's loops are long.
    by_target = np.ascontiguousarray(targets.T)
    low, high = by_target.min(axis=1, keepdims=True), by_target.max(axis=1, keepdims=True)
    losses = []
    for end in ends:
        coefficients = np.linalg.solve(gram[:, :end, :end], moment[:, :end])
        errors = coefficients.transpose(0, 2, 1) @ design[:, :end, split:]
        np.minimum(np.maximum(errors, low, out=errors), high, out=errors)
        errors -= by_target[:, split:]
        losses.append(np.einsum("kti,kti->ki", errors, errors))
    return np.stack(losses, axis=1)
