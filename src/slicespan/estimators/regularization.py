"""Decide whether to regularise, and turn the options into priors and back."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..choices import PRIORS
from ..core.arrays import Array, or_one
from ..core.moments import Moments
from ..core.tuning import path
from ..core.whitening import Prior, Spectrum, Whitening, whiten
from ..errors import DataError, OptionError
from . import options
from .problem import Problem


def fixed_prior(regularization: Any, penalty: Any) -> Prior | None:
    """Return the prior that the options spell out, or None if its strength is still to be chosen."""
    options.choice("regularization", regularization, ("auto", None, *PRIORS))
    if options.is_auto(penalty):
        return None
    if regularization is None:
        raise OptionError("A penalty has no effect with regularization=None. Choose one, such as 'ridge'.")
    if regularization == "pca":
        return Prior(rank=options.count_or_auto("penalty (the number of principal components)", penalty, 1))
    if not regularization.startswith("pca-"):
        return Prior(
            "ridge" if regularization == "auto" else regularization, options.number("penalty", penalty, 0)
        )
    if not isinstance(penalty, tuple | list) or len(penalty) != 2:
        raise OptionError(
            f"For {regularization!r}, penalty is a pair: (principal components, λ), not {penalty!r}."
        )
    rank = options.count("The number of principal components", penalty[0], 1)
    return Prior(regularization.removeprefix("pca-"), options.number("λ", penalty[1], 0), rank)


def whitening_or_priors(
    regularization: Any, penalty: Any, problem: Problem, moments: Moments, noisy: bool
) -> tuple[Whitening | None, list[Prior] | None]:
    """Return the exact whitening where no regularisation applies, and the priors to try otherwise."""
    fixed = fixed_prior(regularization, penalty)
    if regularization is None:
        whitening = whiten(moments.covariance)
        if not problem.has_distinct_rows(whitening.rank + 2):
            p = len(problem.space.mean) if problem.space else len(moments.mean)
            raise DataError(
                f"Too few rows: {problem.source.n_rows:,} for {p:,} columns. Without regularisation a fit "
                "needs more distinct rows than columns; use regularization='auto'."
            )
        return whitening, None
    automatic = regularization == "auto"
    if automatic and fixed is None and not noisy and problem.space is None:
        whitening = whiten(moments.covariance)
        if problem.is_well_posed(whitening):
            return whitening, None
    n_steps = 12 if problem.second_order else 32
    standardise = automatic and problem.space is None
    return None, _candidate_priors(regularization, fixed, moments.covariance, standardise, n_steps)


def _candidate_priors(
    regularization: str, fixed: Prior | None, covariance: Array, standardise: bool, n_steps: int
) -> list[Prior]:
    scale = or_one(np.sqrt(covariance.diagonal())) if standardise else None
    if fixed is not None:
        return [replace(fixed, scale=scale)]
    kind = "ridge" if regularization == "auto" else regularization
    return path(kind, Spectrum(covariance, scale).values, scale, n_steps)


def describe_prior(prior: Prior | None) -> tuple[str | None, Any]:
    """Return a prior as the values of `regularization` and `penalty` that name it."""
    if prior is None:
        return None, None
    if prior.rank is None:
        return prior.kind, prior.penalty
    return (f"pca-{prior.kind}", (prior.rank, prior.penalty)) if prior.penalty else ("pca", prior.rank)
