"""How many directions are there?"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import chdtrc

from .. import options
from ..core.arrays import Array, count_fractional
from ..core.likelihood import (
    Tests,
    bartlett,
    bic,
    gaussian_loglik,
    leading_run,
    li_tests,
)
from ..data.memory import MemorySource
from ..data.source import Source
from ..errors import DataError, OptionError, option
from ..model.reduction import Reduction
from ..reduce.eigen import KernelMethod
from ..reduce.methods.refined import Refined
from ..reduce.methods.sparse import Sparse
from ..reduce.methods.student import Student
from ..reduce.permutation import shuffler
from ..reduce.reducer import Reducer
from ..reduce.resampling import bootstrap_directions, resample
from ..tables import Tabular, TextTable, p_text
from .common import AnyReducer, analyse

CRITERIA = {
    "lr": "Likelihood ratio",
    "li": "Li's chi-square",
    "bic": "BIC",
    "permutation": "Permutation test",
    "ladle": "Ladle",
    "cv": "Cross-validation",
}


@dataclass(repr=False)
class DimensionChoice(Tabular):
    """A choice of d, with its evidence: a dict of columns, with a row for each of d = 0, 1, …"""

    criterion: str
    dimension: int
    evidence: dict[str, Array]

    def table(self) -> TextTable:
        columns = [
            [p_text(v) if name == "p_value" else f"{v:.6g}" for v in values]
            for name, values in self.evidence.items()
        ]
        return TextTable(
            f"{CRITERIA[self.criterion]}: d = {self.dimension}",
            list(self.evidence),
            list(map(list, zip(*columns))),
        )


def select_dimension(
    estimator: AnyReducer,
    X: Any,
    y: Any = None,
    *,
    criterion: str = "lr",
    max_dimension: int = 6,
    level: float = 0.05,
    n_resamples: int = 200,
    sample_weight: Any = None,
    groups: Any = None,
    random_state: Any = 0,
) -> DimensionChoice:
    """Choose the number of directions, which may be 0.

    Parameters
    ----------
    estimator : SIR or one of its family
    X, y, sample_weight, groups
        As for its `fit`.
    criterion : str
        "lr" (likelihood ratio), "li" (Li's chi-square) and "bic" need unregularised `SIR` or
        `StudentSIR`; Li's test fails under heavy tails. "permutation", "ladle" (Luo and Li 2016) and
        "cv" (cross-validation) suit any method. The first two of those need the data in memory.
        For `RefinedSIR`, "lr" and "bic" both give its own penalised likelihood, and no other applies.
    max_dimension : int
        The largest d considered.
    level : float
        The level of each test. The choice is the first d that is not rejected.
    n_resamples, random_state
        For "permutation" and "ladle".

    Returns
    -------
    DimensionChoice
        The `dimension`, and the `evidence` for each candidate.

    References
    ----------
    Cook and Yin (2001). Dimension reduction and visualization in discriminant analysis. Australian and
    New Zealand Journal of Statistics 43.

    Luo and Li (2016). Combining eigenvalues and variation of eigenvectors for order determination.
    Biometrika 103.

    Examples
    --------
    >>> import slicespan as ss
    >>> X, y, _ = ss.datasets.make_model("III", 1000, random_state=0)
    >>> ss.select_dimension(ss.SIR(), X, y, criterion="bic").dimension
    2
    """
    options.choice("criterion", criterion, CRITERIA)
    options.number("level", level, 0, 1)
    options.count("max_dimension", max_dimension, 1)

    def choose(reducer: Reducer, source: Source) -> DimensionChoice:
        if isinstance(reducer, Sparse):
            raise OptionError(
                f"Sparse SIR chooses its own dimension: fit it with {option('n_components', 'auto')}."
            )
        reducer = replace(reducer, n_components="auto")
        if isinstance(reducer, Refined):
            return _penalised(reducer, source, criterion, max_dimension)
        fit = reducer.fit(source)
        most = min(max_dimension, len(fit.eigenvalues))
        if criterion in ("lr", "li", "bic") and fit.likelihood is None:
            raise DataError(
                f"{CRITERIA[criterion]} needs unregularised SIR or Student SIR. Use permutation, ladle or cv."
            )
        methods: dict[str, Callable[[], dict[str, Any]]] = {
            "lr": lambda: _likelihood_ratio(reducer, fit, source, most)._asdict(),
            "li": lambda: li_tests(fit.eigenvalues, *fit.sizes())._asdict(),
            "bic": lambda: _bic(reducer, fit, source, most),
            "permutation": lambda: _permutation(
                reducer.repeating(fit), fit, source, most, n_resamples, random_state
            ),
            "ladle": lambda: _ladle(reducer.repeating(fit), fit, source, most, n_resamples, random_state),
            "cv": lambda: _cross_validation(reducer.repeating(fit), source, most),
        }
        found = methods[criterion]()
        chosen = found.pop("chosen", None)
        evidence = {name: np.asarray(values)[: most + 1] for name, values in found.items()}
        if "p_value" in evidence:
            chosen = min(leading_run(evidence["p_value"] <= level), most)
        elif chosen is None:
            chosen = int(np.argmin(evidence[criterion]))
        return DimensionChoice(
            criterion, chosen, {"d": np.arange(len(next(iter(evidence.values())))), **evidence}
        )

    return analyse(estimator, X, y, sample_weight, groups, choose)


def _penalised(reducer: Refined, source: Source, criterion: str, most: int) -> DimensionChoice:
    if criterion not in ("lr", "bic"):
        raise DataError(
            f"{CRITERIA[criterion]} does not apply to {reducer.title}, which is judged by its likelihood."
        )
    fits = reducer.searcher(source).by_dimension(most, patience=1)
    evidence = {
        "d": np.arange(len(fits)),
        "explained": np.array([found.explained for found in fits]),
        "loglik": np.array([fits[0].fit.loss - found.fit.loss for found in fits]),
        "bic": np.array([2 * (found.criterion - fits[0].criterion) for found in fits]),
    }
    return DimensionChoice("bic", int(evidence["bic"].argmin()), evidence)


def _likelihood_ratio(reducer: Reducer, fit: Reduction, source: Source, most: int) -> Tests:
    n, p, h = fit.sizes()
    if not isinstance(reducer, Student) or fit.student is None or fit.student.tails.rank < p:
        return fit.dimension_tests()
    k = np.arange(min(most + 1, p, h))
    logliks = reducer.logliks(source, [*k.tolist(), min(p, h)])
    statistic, df = (
        2 * bartlett(n, p, h) / fit.n_samples * np.maximum(logliks[-1] - logliks[:-1], 0),
        (p - k) * (h - k),
    )
    return Tests(statistic, df, chdtrc(df, statistic))


def _bic(reducer: Reducer, fit: Reduction, source: Source, most: int) -> dict[str, Any]:
    n, (_, p, h) = fit.n_samples, fit.sizes()
    student = fit.student is not None and fit.student.tails.rank > 0
    if isinstance(reducer, Student) and fit.student is not None and student:
        logliks = reducer.logliks(source, list(range(min(most, fit.student.tails.rank) + 1)))
    else:
        # The fit's likelihood, with its own directions' terms swapped for those of each d.
        terms = np.array(
            [gaussian_loglik(n, 0, 0, fit.eigenvalues[:d]) for d in range(len(fit.eigenvalues) + 1)]
        )
        assert fit.likelihood is not None
        logliks = fit.likelihood.loglik - terms[len(fit.components)] + terms
    criteria = [bic(loglik, n, p, h, d, student, fit.design_effect) for d, loglik in enumerate(logliks)]
    return {"loglik": logliks, "bic": criteria}


def _permutation(
    reducer: Reducer, fit: Reduction, source: Source, most: int, count: int, random_state: Any
) -> dict[str, Any]:
    """Keep the first k indices, and permute the rest of X among the rows (Cook and Yin 2001)."""
    rows = source.rows("A permutation test")
    if rows.w is not None and not count_fractional(rows.w):
        if rows.w.sum() > 10**7:
            raise DataError("A permutation test needs counts of at most 10 million in all.")
        rows = rows.take(np.repeat(np.arange(rows.n_rows), rows.w.astype(int)))._replace(w=None)
    z = rows.X - fit.mean
    full = replace(reducer, n_components=most).fit(source)
    weights = full.weighted(rows).weights

    def test(k: int) -> tuple[float, float]:
        shuffled = shuffler(z, full.components[:k], weights, rows.group)
        null = replace(reducer, n_components=max(k, 1))

        def statistic(X: Array) -> float:
            refit = null.fit(MemorySource([rows._replace(X=X)], source.schema))
            return fit.n_effective * np.abs(refit.eigenvalues[k:]).sum()

        draws = resample(lambda random: statistic(shuffled(random)), rows, count, random_state)
        observed = statistic(z)
        return observed, (1 + np.sum(np.array(draws) >= observed)) / (count + 1)

    statistics, p_values = zip(*map(test, range(min(most + 1, len(full.eigenvalues)))))
    return {"statistic": statistics, "p_value": p_values}


def _ladle(
    reducer: Reducer, fit: Reduction, source: Source, most: int, count: int, random_state: Any
) -> dict[str, Any]:
    rows, rank = source.rows("The ladle"), len(fit.eigenvalues)
    most = max(
        min(most, rank if rank < (fit.workings.rank if fit.workings else len(fit.mean)) else rank - 1), 1
    )
    full = replace(reducer, n_components=most).fit(source)
    weights = full.weighted(rows).weights
    z = (rows.X - full.mean) * np.sqrt(weights / weights.sum())[:, None]

    def axes(directions: Array) -> Array:
        return np.linalg.qr(z @ directions.T)[0]

    own = axes(full.components)
    overlaps = np.array(
        [
            own.T @ axes(other)
            for other in bootstrap_directions(reducer, full, source.schema, rows, count, random_state)
        ]
    )
    variability = np.array(
        [0, *(np.mean(1 - np.abs(np.linalg.det(overlaps[:, :k, :k]))) for k in range(1, most + 1))]
    )
    sizes = np.append(np.abs(full.eigenvalues), 0)[: most + 1]
    # PHD's eigenvalues carry the units of y, which the ladle's added one would not forgive.
    sizes = sizes / max(sizes[0], 1)
    variability, sizes = variability / (1 + variability.sum()), sizes / (1 + sizes.sum())
    return {"variability": variability, "eigenvalue": sizes, "ladle": variability + sizes}


def _cross_validation(reducer: Reducer, source: Source, most: int) -> dict[str, Any]:
    if not isinstance(reducer, KernelMethod):
        raise DataError(
            f"{reducer.title} has no cross-validation of its dimension. Use permutation or ladle."
        )
    validation = replace(reducer, n_components="auto").validate(source, most)
    return {
        "relative_error": np.append(1, validation.errors[validation.best]),
        "chosen": validation.dimension,
    }
