"""SIR for data that arrive block by block."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from ..core import regimes
from ..core.arrays import Array, or_one
from ..core.chunk import Chunk, concatenate
from ..core.combination import combine, similarities, stacked
from ..core.likelihood import choose_dimension
from ..core.link import fit_spline
from ..core.pool import Comparison, Pool
from ..core.prototypes import Prototypes
from ..core.regimes import Regimes, Rules, Verdict
from ..core.solver import signs
from ..core.subspaces import closeness, orthonormal
from ..core.threads import one_blas_thread
from ..core.uncertainty import loading_errors
from ..core.whitening import whiten
from ..data.source import MemorySource, Schema
from ..errors import DataError, OptionError
from . import blocks, options
from .base import InverseRegression
from .projection import Projection, project
from .regularization import rows_needed
from .sir import SIR

_HISTORY = (
    "block",
    "n_rows",
    "weight",
    "verdict",
    "regime",
    "proximity",
    "statistic",
    "p_value",
    "eigenvalue",
    "moved",
)
_MAX_SIMILARITY_BLOCKS = 20_000


class StreamSIR(Projection):
    """Follow the directions of a stream, and give each block a verdict.

    Parameters
    ----------
    estimator : estimator, optional
        What fits each block; any of this package's. The default is `SIR()`. An automatic dimension
        or penalty is chosen on the first block that has signal, and then held.
    combine : "regimes", "adaptive" or "average"
        "regimes" pools the moments of blocks that agree. The others are the estimators of Chavent
        et al. (2014): they average the blocks' directions, depend on the units of X, and judge nothing.
    half_life : float, optional
        The number of later blocks after which a block's weight has halved, for slow drift.
    level : float
        The level of the test that a block agrees with a regime.
    min_proximity : float
        A block this close to a regime agrees with it, however significant the difference.
    max_regimes : int
        The most regimes kept. The one used least recently is forgotten.
    min_block_size : int or "auto"
        Fewer rows than this wait for the next block. "auto" is five a column, from 30 to 100.

    Attributes
    ----------
    components_, eigenvalues_, mean_, scale_, n_components_
        The current estimate. Its signs do not flip from block to block.
    n_blocks_, n_samples_, n_waiting_ : int
        The blocks fitted, their rows, and the rows that wait for more.
    regime_labels_ : array of int
        Each block's regime, or -1 where it is set aside.
    history_ : dict of lists
        A table with a row for each block: its verdict, the evidence, and the columns that moved most.
    block_weights_ : array
        Each block's share in the current estimate.
    similarity_ : array of shape (n_blocks_, n_blocks_)
        The proximity of each block's own directions to each other's, computed on demand.
    standard_errors_ : array of shape (d, p)
        For unregularised SIR or Student SIR blocks; under "adaptive" and "average", for d = 1.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        combine: str = "regimes",
        half_life: float | None = None,
        level: float = 1e-4,
        min_proximity: float = 0.98,
        max_regimes: int = 10,
        min_block_size: int | str = "auto",
    ) -> None:
        self.estimator = estimator
        self.combine = combine
        self.half_life = half_life
        self.level = level
        self.min_proximity = min_proximity
        self.max_regimes = max_regimes
        self.min_block_size = min_block_size

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Start again, with these rows as the first block."""
        return self._take(X, y, sample_weight, None, may_wait=False)

    def partial_fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, block_weight: float | None = None
    ) -> Self:
        """Take in one block. Its weight w is its number of rows unless given. A refused block changes nothing."""
        if block_weight is not None and not options.number("block_weight", block_weight, 0):
            raise OptionError("block_weight must be above zero. To ignore a block, do not pass it.")
        return self._take(X, y, sample_weight, block_weight, may_wait=True)

    def _take(self, X: Any, y: Any, sample_weight: Any, block_weight: float | None, may_wait: bool) -> Self:
        rules, started = self._rules(), may_wait and hasattr(self, "_schema")
        source = self._training_source(X, y, sample_weight)
        source = (self._matching(source) if started else source).settle()
        schema, rows = self._schema if started else source.schema, source.rows("A block of a stream")
        if not rows.n_rows and not may_wait:
            raise DataError("Too few rows: 0 samples.")
        if rows.n_rows and (schema.labels, schema.n_responses) != (
            source.schema.labels,
            source.schema.n_responses,
        ):
            raise DataError(
                "This block's y differs in kind or in number of columns from the earlier blocks'."
            )
        rows = Chunk(np.ascontiguousarray(rows.X, dtype=float), rows.y, rows.w)
        source.refuse_non_finite(rows.X)
        rows = rows if rows.w is None else rows.take(rows.w > 0)
        if not rows.n_rows:
            return self
        draft = copy(self)
        if not started:
            draft._begin(schema)
        elif self.combine != self._combine:
            raise OptionError(f"This stream began with combine={self._combine!r}. Call fit to start another.")
        weight = draft._waiting_weight + (rows.weights.sum() if block_weight is None else block_weight)
        if draft._waiting:
            rows = concatenate([Chunk(*draft._waiting), rows._replace(w=rows.weights)])
        if may_wait and rows.n_rows < self._fewest_rows(schema.n_features):
            draft._waiting, draft._waiting_weight = (
                (rows.X.copy(), rows.y.copy(), rows.weights.copy()),
                weight,
            )
        else:
            with one_blas_thread:
                draft._add_block(rows, float(weight), rules, may_wait)
            draft._waiting, draft._waiting_weight = (), 0.0
        self.__dict__ = draft.__dict__
        return self

    def _begin(self, schema: Schema) -> None:
        for name in ("components_", "mean_", "scale_"):
            self.__dict__.pop(name, None)
        self._remember(schema)
        self._combine, self.n_samples_ = self.combine, 0
        self._waiting: Any = ()
        self._waiting_weight = 0.0
        #: The options that the first block with signal settled.
        self._held: dict[str, Any] = {}
        self._regimes = Regimes()
        self._bases: list[Array] = []
        self._variances: list[Array] = []
        self._prototypes: Prototypes | None = None
        self.history_: dict[str, list[Any]] = {name: [] for name in _HISTORY}

    def _rules(self) -> Rules:
        options.choice("combine", self.combine, ("regimes", "adaptive", "average"))
        if not isinstance(self.estimator, InverseRegression | None):
            raise OptionError(
                f"estimator must be SIR or one of its family, not {type(self.estimator).__name__}."
            )
        half_life = np.inf if self.half_life is None else options.number("half_life", self.half_life, 0.1)
        return Rules(
            options.number("level", self.level, 0, 1),
            options.number("min_proximity", self.min_proximity, 0, 1),
            options.count("max_regimes", self.max_regimes, 1, auto=False) or 1,
            0.5 ** (1 / half_life),
        )

    def _fewest_rows(self, p: int) -> int:
        exact = self.estimator is not None and self.estimator.regularization is None
        return options.count("min_block_size", self.min_block_size, 4) or max(
            min(max(5 * p, 30), 100), 2 * p * exact
        )

    def _fit_block(self, rows: Chunk) -> InverseRegression:
        source = MemorySource([rows], self._schema)

        def fit(**settled: Any) -> InverseRegression:
            estimator = SIR() if self.estimator is None else copy(self.estimator)
            estimator.__dict__.update(settled)
            estimator._fewest_slices = 20 if self.combine == "regimes" else 0
            return estimator._fit_source(source)

        fitted = fit(**self._held)
        if not self._held and options.is_auto(fitted.n_components) and blocks.has_likelihood(fitted):
            # The choice lasts for the whole stream, so it takes more evidence than usual,
            # and allows for heavy tails and serial correlation.
            shape = (
                fitted._pencil.n / max(blocks.uncertainty(fitted, rows)[0], 1),
                fitted._rank,
                fitted._pencil.h,
            )
            d = choose_dimension(
                fitted.eigenvalues_, *shape, fitted._efficiency, fitted.n_components_, level=1e-3
            )
            fitted = fitted if max(d, 1) == fitted.n_components_ else fit(n_components=max(d, 1))
        return fitted

    def _add_block(self, rows: Chunk, weight: float, rules: Rules, may_be_flat: bool) -> None:
        """All that can refuse the block comes before the first change to a list that the draft shares."""
        if may_be_flat and not np.ptp(rows.y, axis=0).all():
            empty = np.zeros((1, self.n_features_in_))
            self._record(rows, weight, Verdict(regimes.WEAK, regimes.SET_ASIDE), empty, empty[0], 0.0, [])
            return
        fitted = self._fit_block(rows)
        own, before = fitted.components_, getattr(self, "components_", None)
        moved: Any = [] if before is None else regimes.moved_most(own, before, self.scale_)
        names = [self._schema.name(column) for column in moved]
        if self.combine == "regimes":
            verdict = self._regimes.judge(self.n_blocks_, blocks.pool_of(fitted, rows, weight), own, rules)
            self._record(rows, weight, verdict, own, None, fitted.eigenvalues_[0], names)
            if verdict.label != regimes.SET_ASIDE or not self._regimes.pools:
                self._estimate_from(self._current_pool(), len(own))
        else:
            evidence = None if before is None else Comparison(closeness(own, before), np.nan, np.nan)
            variances = _direction_variances(fitted, rows)
            self._record(
                rows,
                weight,
                Verdict("combined", 0, evidence),
                orthonormal(own),
                variances,
                fitted.eigenvalues_[0],
                names,
            )
            self._combine_bases(fitted, rows, weight, rules.fading, evidence)
        if not self._held and (self._regimes.pools or self.combine != "regimes"):
            frozen = fitted._frozen().get_params()
            keeps_penalty = fitted.regularization_ is not None and fitted.regularization != "auto"
            self._held = {
                name: frozen[name]
                for name in ("n_components", *["penalty"] * keeps_penalty, *fitted._also_held)
            }

    def _record(
        self,
        rows: Chunk,
        weight: float,
        verdict: Verdict,
        basis: Array,
        variances: Array | None,
        eigenvalue: float,
        moved: list[str],
    ) -> None:
        for number in verdict.adopted:
            self.history_["regime"][number] = verdict.label
        evidence = map(float, verdict.evidence or (np.nan,) * 3)
        row = (
            self.n_blocks_ + 1,
            rows.n_rows,
            weight,
            verdict.word,
            verdict.label,
            *evidence,
            float(eigenvalue),
            moved,
        )
        for name, value in zip(_HISTORY, row):
            self.history_[name].append(value)
        self._bases.append(basis)
        if self.combine != "regimes" and variances is not None:
            self._variances.append(variances)
        self.n_samples_ += rows.n_rows

    def _current_pool(self) -> Pool:
        pool = self._regimes.pools[-1] if self._regimes.pools else self._regimes.weak
        assert pool is not None
        automatic = self.estimator is None or self.estimator.regularization == "auto"
        chosen_for_a_block = automatic and pool.prior is not None and not self._is_penalty_given()
        return (
            replace(pool, prior=None)
            if chosen_for_a_block and pool.n >= rows_needed(whiten(pool.covariance))
            else pool
        )

    def _is_penalty_given(self) -> bool:
        return self.estimator is not None and (
            self.estimator.noise is not None or not options.is_auto(self.estimator.penalty)
        )

    def _estimate_from(self, pool: Pool, d: int) -> None:
        self.eigenvalues_, directions = pool.solved(d, pool.prior)
        self.mean_, self.scale_, self._prototypes = (
            pool.mean,
            np.sqrt(pool.covariance.diagonal()),
            pool.prototypes,
        )
        self._set_directions(directions, pool.covariance)

    def _combine_bases(
        self,
        fitted: InverseRegression,
        rows: Chunk,
        weight: float,
        fading: float,
        evidence: Comparison | None,
    ) -> None:
        shares = self._faded_weights()
        share = shares[-1] / shares.sum()
        mean, scale = getattr(self, "mean_", fitted.mean_), getattr(self, "scale_", fitted.scale_)
        self.mean_, self.scale_ = (
            mean + share * (fitted.mean_ - mean),
            np.sqrt(scale**2 + share * (fitted.scale_**2 - scale**2)),
        )
        self.eigenvalues_, directions = combine(stacked(self._bases), self._talk_weights())
        self._set_directions(
            directions * signs(directions, fitted.components_[0] * 1e9, self.scale_)[:, None], None
        )
        newest = blocks.prototypes_of(fitted, rows, weight)
        if newest and self._prototypes:
            kept = fading * (max(evidence.proximity, 1e-6) if evidence and self.combine == "adaptive" else 1)
            newest = replace(self._prototypes, weights=self._prototypes.weights * kept) + newest
            newest = newest.condensed(self.components_, regimes.PROTOTYPE_HALVINGS)
        self._prototypes = newest

    def _set_directions(self, directions: Array, metric: Array | None) -> None:
        before = getattr(self, "components_", None)
        if before is not None and before.shape == directions.shape:
            alike = np.einsum("ij,ij->i", directions if metric is None else directions @ metric, before)
            directions = directions * np.where(alike < 0, -1, 1)[:, None]
        self.components_, self.n_components_ = directions, len(directions)

    def _faded_weights(self) -> Array:
        """Return w for the blocks behind the estimate, faded by how many of them came later, and 0 for others."""
        labels = self.regime_labels_
        current = (
            self._regimes.labels[-1]
            if self._regimes.labels
            else regimes.SET_ASIDE
            if self.combine == "regimes"
            else 0
        )
        members = (labels == current) & (np.array(self.history_["eigenvalue"]) != 0)
        later = np.cumsum(members[::-1])[::-1] - members
        return np.array(self.history_["weight"]) * members * self._rules().fading ** later

    def _talk_weights(self) -> Array:
        weights = self._faded_weights()
        bases, newest = stacked(self._bases), np.flatnonzero(weights)[-1]
        likeness = similarities(bases, bases[newest : newest + 1])[:, 0] if self.combine == "adaptive" else 1
        return weights / weights.sum() * likeness

    @property
    def n_blocks_(self) -> int:
        return len(self.history_["block"])

    @property
    def n_waiting_(self) -> int:
        return len(self._waiting[1]) if self._waiting else 0

    @property
    def regime_labels_(self) -> Array:
        return np.array(self.history_["regime"], dtype=int)

    @property
    def block_weights_(self) -> Array:
        check_is_fitted(self)
        weights = self._faded_weights() if self.combine == "regimes" else self._talk_weights()
        return weights / weights.sum()

    @property
    def similarity_(self) -> Array:
        check_is_fitted(self)
        if self.n_blocks_ > _MAX_SIMILARITY_BLOCKS:
            raise AttributeError(
                f"{self.n_blocks_:,} blocks are too many for the whole matrix: use similarity(blocks)."
            )
        return self.similarity(np.arange(self.n_blocks_))

    def similarity(self, positions: Any) -> Array:
        """Return the part of `similarity_` for some blocks, counted from zero."""
        metric = self._current_pool().covariance if self.combine == "regimes" else None
        bases = stacked([orthonormal(self._bases[position], metric) for position in positions])
        return similarities(bases, bases, metric) if bases.size else np.zeros((len(bases), len(bases)))

    @property
    def standard_errors_(self) -> Array:
        check_is_fitted(self)
        if self.combine != "regimes":
            errors = np.sqrt(self.block_weights_**2 @ np.array(self._variances))[None]
            if np.isfinite(errors).all():
                return errors
        elif (pool := self._current_pool()).resampled_dof is None:
            # Each block's noise adds about h/n to the pooled eigenvalues.
            eigenvalues = np.maximum(
                self.eigenvalues_ - (1 - self.eigenvalues_) * min(pool.h / pool.n, 0.5), 1e-9
            )
            return loading_errors(self.components_, eigenvalues, pool.covariance, pool.n, pool.inflation)
        raise AttributeError(
            "Standard errors need unregularised SIR or StudentSIR blocks, and d = 1 unless combine='regimes'."
        )

    def predict(self, X: Any) -> Any:
        """Predict y from the current directions, with a link fitted to a bounded summary of the blocks behind them."""
        return self._per_row(X, self._predictor())

    def _predictor(self) -> Callable[[Any], Array]:
        check_is_fitted(self)
        if (prototypes := self._prototypes) is None:
            raise DataError("A stream predicts only one numeric response.")
        indices = partial(project, self.mean_, self.components_)
        link = fit_spline(indices(prototypes.X), prototypes.y, prototypes.weights)
        return lambda X: link(indices(X))

    def _saved_state(self) -> dict[str, Any]:
        return super()._saved_state() | {"estimator": self.estimator and clone(self.estimator)}


def _direction_variances(fitted: InverseRegression, rows: Chunk) -> Array:
    """Return the variance of each entry of a block's direction of unit length, or NaN where theory gives none."""
    if fitted.n_components_ > 1 or not blocks.has_likelihood(fitted):
        return np.full(fitted.n_features_in_, np.nan)
    pencil, direction = fitted._pencil, fitted.components_[0]
    length, eigenvalue = np.linalg.norm(direction), max(fitted.eigenvalues_[0], 1e-9)
    factor = whiten(pencil.covariance).matrix()
    turning = factor - np.outer(direction, direction @ factor) / length**2
    return (
        blocks.uncertainty(fitted, rows)[0]
        * (1 / eigenvalue - 1)
        / pencil.n
        * (turning**2).sum(axis=1)
        / or_one(length**2)
    )
