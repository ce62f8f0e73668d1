"""Student inverse regression by accelerated EM.

Errors follow a t law with ν = 2α degrees of freedom and scatter S = V/α. Two changes to the plain EM
leave its optimum where it is and cut the iterations from hundreds to about ten: weighted moments
divide by the sum of the weights, and after each pass ν and the size of S maximise the true
likelihood together. One pass does the E-step and gathers the next moments.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, digamma, gammaln

from ..core import kernels
from ..core.arrays import Array, centred, namespace, or_one, robust_location, sum_by
from ..core.bases import Basis, Cells
from ..core.chunk import Chunk, Pass
from ..core.likelihood import choose_dimension, log_unexplained
from ..core.moments import Moments, Sums, moments_of, sums_of
from ..core.solver import Solution, solve_moments
from ..core.whitening import Whitening, whiten
from ..model.reduction import StudentFit
from ..model.tails import Tails

# Below this range the likelihood of a small sample can be unbounded. Above it the law is taken as Gaussian.
_DOF_RANGE = (0.5, 1e4)
# Squared distances are tallied in bins 1% wide, from 2⁻¹⁶ to 2⁴⁸.
_BINS_PER_OCTAVE, _LOWEST_OCTAVE, _N_BINS = 64, -16, 64 * 64
# An automatic dimension is chosen anew in each of the first iterations, and then held.
_DIMENSION_ITERATIONS = 8
# With the default `tol`, this ends the passes within a fraction of a standard error of the optimum.
_ROWS_PER_PARAMETER = 2e5


def starting_tails(sample: Chunk, basis: Basis, origin: Array | None) -> Tails:
    """Start from medians, which outliers cannot move."""
    median, spread = robust_location(centred(sample.X, origin), sample.w)
    spread = or_one(spread)
    cells = isinstance(basis, Cells)
    constant = np.ones(basis.size) if cells else np.eye(1, basis.size)[0]
    return Tails(origin, np.diag(1 / spread), np.outer(constant, median / spread), 3.0, 0.0, cells)


class Outcome(NamedTuple):
    fit: StudentFit
    #: None where the law did not see all the columns.
    dimension: int | None
    #: The sums under the fit's own weights, and those weights if they were kept, where the last pass gave them.
    last_pass: tuple[Sums, list[Array]] | None = None


def _dimension(
    moments: Moments, whitening: Whitening, solution: Solution, tails: Tails, before: int, effect: float
) -> int:
    shape = moments.n / effect, whitening.rank, moments.h
    return choose_dimension(solution.eigenvalues, *shape, tails.efficiency, max(before, 1))


def fit_student(
    run: Pass,
    basis: Basis,
    start: Tails,
    n_components: int | None,
    tol: float,
    max_iter: int,
    check: Callable[[Sums], None],
    design_effect: float,
) -> Outcome:
    """Iterate until the log-likelihood gains less than `tol` a row. `check` vets the first sums."""
    sums, *_ = run(partial(_e_step, basis, start))
    check(sums)
    tails, dimension, converged = start, 1 if n_components is None else n_components, False
    logliks: list[float] = []
    n_iter, exact_step = 0, False
    while n_iter < max_iter and not converged:
        n_iter += 1
        moments = moments_of(sums, basis, None)
        whitening = whiten(moments.covariance)
        solution = solve_moments(moments, kernels.sir, whitening)
        chosen = dimension
        # The starting weights ignore y, so the first choice waits for weights from a fit.
        if n_components is None and 1 < n_iter <= _DIMENSION_ITERATIONS:
            chosen = _dimension(moments, whitening, solution, tails, dimension, design_effect)
        if max(chosen, 1) != max(dimension, 1):
            logliks = []
        dimension = chosen
        candidate = _m_step(moments, whitening, solution, dimension or int(n_components is None), tails)
        new_sums, histogram, total, _ = run(partial(_e_step, basis, candidate))
        candidate, loglik = _maximise_law(candidate, histogram, float(total))
        gain = (loglik - logliks[-1]) / histogram[0].sum() if logliks else np.inf
        if gain >= 0:
            tails, sums, exact_step = candidate, new_sums, False
            logliks.append(loglik)
        converged = abs(gain) < tol or (gain < 0 and exact_step)
        if gain < 0 and not converged:
            # A pass weighs rows by the ν and size from before its own update. With the updated
            # ones this is a true EM step, which cannot lose likelihood.
            sums, exact_step = run(partial(_e_step, basis, tails))[0], True
    return Outcome(StudentFit(tails, np.array(logliks), n_iter, bool(converged)), dimension)


def finish_student(
    run: Pass,
    basis: Basis,
    start: Outcome,
    n_components: int | None,
    tol: float,
    max_iter: int,
    check: Callable[[Sums], None],
    design_effect: float,
    keep_weights: bool,
) -> Outcome:
    """Go on from the fit of a sample, in as few passes over all the rows as will do.

    The steps shrink geometrically, so two of them tell what further passes would gain, without making those.
    """
    tails, dimension, logliks, steps = start.fit.tails, start.dimension or 0, list[float](), list[float]()
    while True:
        sums, histogram, total, weights = run(partial(_e_step, basis, tails, keep_weights=keep_weights))
        check(sums)
        moments = moments_of(sums, basis, None)
        solution = solve_moments(moments, kernels.sir, whitening := whiten(moments.covariance))
        if n_components is None and len(steps) < _DIMENSION_ITERATIONS:
            dimension = _dimension(moments, whitening, solution, tails, dimension, design_effect)
        law, loglik = _maximise_law(tails, histogram, float(total))
        following = _m_step(moments, whitening, solution, dimension or int(n_components is None), law)
        steps.append(_divergence(tails, following, sums.basis / moments.n))
        logliks.append(loglik)
        # The likelihood is that before the latest step, and takes three passes to settle.
        left = steps[-1] * min(steps[-1] / max(steps[-2], 1e-300), 1) if len(steps) > 2 else np.inf
        # Among many rows, what is far below the estimate's own error is not worth a pass.
        n_parameters = tails.rank * (tails.rank + 3) / 2
        converged = left < tol * max(1, _ROWS_PER_PARAMETER * n_parameters / histogram[0].sum())
        if converged or len(steps) >= max_iter:
            return Outcome(
                StudentFit(tails, np.array(logliks), len(steps), bool(converged)), dimension, (sums, weights)
            )
        tails = following
        weights.clear()


def _divergence(old: Tails, new: Tails, basis_shares: Array) -> float:
    """Return about how much log-likelihood a row the step from one law to the next gains."""
    turn = np.linalg.lstsq(new.whitening, old.whitening)[0]
    shift = new.locations @ turn - old.locations
    weighted = basis_shares[:, None] * shift if basis_shares.ndim == 1 else basis_shares @ shift
    return float(np.sum((turn.T @ turn - np.eye(old.rank)) ** 2) / 4 + np.vdot(shift, weighted) / 2)


def _e_step(
    basis: Basis, tails: Tails, chunk: Chunk, keep_weights: bool = False
) -> tuple[Sums, Array, Array, list[Array]]:
    """Return the reweighted sums, a histogram of the distances, their exact part in the likelihood, and the weights."""
    with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
        z, basis_values = centred(chunk.X, tails.origin), basis(chunk)
        xp = namespace(z)
        distances = tails.distances(z, basis_values)
        sums = sums_of(z, basis_values, basis.size, chunk.reweighted(weights := tails.weights(distances)).w)
        position = xp.clip((xp.log2(distances) - _LOWEST_OCTAVE) * _BINS_PER_OCTAVE, 0.0, _N_BINS - 1.0)
        bins = xp.astype(xp.where(xp.isnan(position), xp.zeros_like(position), position), xp.int64)
        counts = sum_by(bins, _N_BINS, weights=chunk.w)
        totals = sum_by(bins, _N_BINS, weights=chunk.reweighted(distances).w)
        penalty = chunk.reweighted(_log_kernel(distances, tails.dof, tails.rank)).w
        return sums, xp.stack([counts, totals]), xp.sum(penalty), [weights] * keep_weights


def _m_step(moments: Moments, whitening: Whitening, solution: Solution, d: int, previous: Tails) -> Tails:
    directions, eigenvalues = solution.directions[:d], solution.eigenvalues[:d]
    loadings = directions @ moments.covariance
    # S = Σ − Σ Bᵀ Λ B Σ differs from Σ only along the directions, so stretch Σ's factor there.
    log_within = log_unexplained(eigenvalues)
    factor = whitening.matrix() + (directions.T * np.expm1(-log_within / 2)) @ whitening.apply(loadings)
    locations = moments.centres + moments.slopes @ directions.T @ loadings
    return replace(
        previous, whitening=factor, locations=locations @ factor, log_det=whitening.log_det + log_within.sum()
    )


def _log_kernel(distances: Array, dof: float, p: int) -> Array:
    return distances / 2 if dof == np.inf else (dof + p) / 2 * namespace(distances).log1p(distances / dof)


def _log_constant(dof: float, p: int) -> float:
    if dof == np.inf:
        return -p / 2 * np.log(2 * np.pi)
    return gammaln(p / 2) - betaln(dof / 2, p / 2) - p / 2 * np.log(np.pi * dof)


def _maximise_law(tails: Tails, histogram: Array, exact_total: float) -> tuple[Tails, float]:
    """Maximise the likelihood over ν and a factor of S. Return the new law and its log-likelihood."""
    from scipy.optimize import brentq

    counts, totals = histogram[:, histogram[0] > 0]
    n, p = counts.sum(), tails.rank
    shares, distances = counts / n, totals / counts
    log_factor = 0.0

    def slope(log_dof: float) -> float:
        """Return the derivative in ν of the likelihood, with the factor at its best."""
        nonlocal log_factor
        dof = np.exp(log_dof)
        for _ in range(100):
            ratios = distances / (dof * np.exp(log_factor))
            parts = ratios / (1 + ratios)
            step = (shares @ parts - p / (dof + p)) / max(shares @ (parts * (1 - parts)), 1e-300)
            log_factor += min(max(step, -1.0), 1.0)
            if abs(step) < 1e-7:
                break
        return (
            digamma((dof + p) / 2)
            - digamma(dof / 2)
            - shares @ np.log1p(distances / (dof * np.exp(log_factor)))
        )

    low, high = np.log(_DOF_RANGE)
    if slope(high) >= 0:
        dof, factor = np.inf, shares @ distances / p
    else:
        log_dof = low if slope(low) <= 0 else brentq(slope, low, high, xtol=1e-10)
        slope(log_dof)
        dof, factor = np.exp(log_dof), np.exp(log_factor)
    # The histogram supplies only the change from the exact total, and that vanishes on convergence.
    total = exact_total + counts @ (
        _log_kernel(distances / factor, dof, p) - _log_kernel(distances, tails.dof, p)
    )
    best = tails.scaled(float(dof), float(factor))
    return best, float(n * (_log_constant(dof, p) - best.log_det / 2) - total)
