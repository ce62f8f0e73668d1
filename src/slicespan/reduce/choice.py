"""Which method suits these data?"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..data.memory import MemorySource
from ..data.source import Source
from ..errors import DataError
from ..model.reduction import Reduction
from .forward.search import Found
from .linearity import check_linearity
from .methods.refined import Refined, Searched
from .reducer import Reducer, make_reducer

# Tails are heavy below this many degrees of freedom.
_HEAVY = 10
# Twice the gain in log-likelihood from turning directions, over their free loadings, estimates the excess of their
# variance over the refined ones'. Refining is worth it from this excess, plus one standard error.
_EXCESS = 1.0


class _Rival(NamedTuple):
    reducer: Reducer
    reduction: Reduction
    #: The link that suits its directions best.
    held: Found


def choose_reducer(options: dict[str, Any], source: Source) -> tuple[Reducer, str]:
    """Return the method that suits the rows, with these options, and the reason."""
    sir = make_reducer("sir", **options)
    refined = Refined(**{name: value for name, value in options.items() if name not in ("basis", "degree")})
    searched = refined.search(source)
    searcher, _, dimension = searched
    sample = MemorySource([searcher.setting.sample], source.schema)
    sample.dependence = searcher.setting.dependence
    if not dimension:
        return sir, "no other method finds a direction either"
    try:
        rival, tails = _best_inverse(options, sample, searched)
    except DataError:
        return replace(refined, searched=searched), "SIR cannot give so many directions"
    if objection := _objection(rival, searched, source):
        return replace(refined, searched=searched), objection
    return rival.reducer, f"refining its directions gains nothing clear, and {tails}"


def _best_inverse(options: dict[str, Any], sample: Source, searched: Searched) -> tuple[_Rival, str]:
    """Return SIR or Student SIR, whichever's indices say more of y, and what the tails are like."""
    searcher, found, d = searched

    def rival(name: str, reduction: Reduction) -> _Rival:
        held = searcher.held_at(searcher.setting.whitened(reduction.leading[:d]), found.objective)
        return _Rival(make_reducer(name, **options), reduction, held)

    student = make_reducer("student", **options, tol=1e-4).fit(sample)
    assert student.student is not None
    plain = rival("sir", make_reducer("sir", **options).fit(sample))
    if (dof := student.student.tails.dof) >= _HEAVY:
        return plain, "the tails are light"
    robust, heavy = rival("student", student), f"the tails are heavy ({dof:.2g} degrees of freedom)"
    if plain.held.fit.loss < robust.held.fit.loss - found.fit.network.n_loadings / 2:
        return plain, f"{heavy}, but Student SIR's indices say less of y"
    return robust, heavy


def _is_clear(worse: Found, better: Found) -> bool:
    dof = max(better.fit.network.n_loadings, 1)
    return bool(2 * (worse.fit.loss - better.fit.loss) > _EXCESS * dof + np.sqrt(2 * dof))


def _objection(rival: _Rival, searched: Searched, source: Source) -> str | None:
    """Return why the refined directions are the better estimate, if they are."""
    (searcher, found, d), title, reduction = searched, rival.reducer.title, rival.reduction
    rows = searcher.setting.sample
    before, after = rival.held.explained, found.explained
    digits = 3 if after - before > 0.01 else 4
    gain = f"refining raises the information R² on a sample from {title}'s {before:.{digits}f} to {after:.{digits}f}"
    gain += ", which is more than chance gives" * (digits > 3)
    if _is_clear(rival.held, found):
        missed = f"{title} finds {reduction.dimension} of the {d} directions, and " * (
            reduction.dimension < d
        )
        return missed + gain
    if searcher.setting.is_restricted:
        return None
    if reduction.dimension < d:
        return f"{title} finds {reduction.dimension} of the {d} directions"
    linearity = check_linearity(
        rows.X - reduction.mean, reduction.components, reduction.weighted(rows).weights
    )
    if linearity.fails:
        return f"{source.schema.name(linearity.column)} bends along the indices, which would bias {title}'s"
    return None
