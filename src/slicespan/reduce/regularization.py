"""Turn the options for regularisation into a prior, and back."""

from typing import Any

from .. import options
from ..core.whitening import Prior
from ..errors import OptionError, option
from ..names import PRIORS


def fixed_prior(regularization: Any, penalty: Any) -> Prior | None:
    """Return the prior that the options spell out, or None if its strength is still to be chosen."""
    options.choice("regularization", regularization, ("auto", None, *PRIORS))
    if options.is_auto(penalty):
        return None
    if regularization is None:
        raise OptionError(
            f"A penalty has no effect with {option('regularization', None)}. Choose one, such as ridge."
        )
    if regularization == "pca":
        return Prior(rank=options.count("penalty", penalty, 1, also="the number of principal components, "))
    if not regularization.startswith("pca-"):
        return Prior(
            "ridge" if regularization == "auto" else regularization, options.number("penalty", penalty, 0)
        )
    if not isinstance(penalty, tuple | list) or len(penalty) != 2:
        raise OptionError(
            f"For {regularization!r}, {option('penalty')} is a pair: (principal components, λ), not {penalty!r}."
        )
    rank = options.count("penalty", penalty[0], 1, also="a pair that starts with ")
    return Prior(regularization.removeprefix("pca-"), options.number("penalty", penalty[1], 0), rank)


def prior_options(prior: Prior | None) -> dict[str, Any]:
    """Return the values of `regularization` and `penalty` that name a prior."""
    if prior is None:
        return {}
    if prior.rank is None:
        return {"regularization": prior.kind, "penalty": prior.penalty}
    if prior.penalty:
        return {"regularization": f"pca-{prior.kind}", "penalty": (prior.rank, prior.penalty)}
    return {"regularization": "pca", "penalty": prior.rank}
