"""SIR for data that arrive block by block."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from ..choices import COMBINATIONS
from ..core import regimes
from ..core.arrays import Array
from ..core.chunk import Chunk, concatenate
from ..core.combination import similarities, stacked
from ..core.link import fit_spline
from ..core.regimes import Rules, Verdict
from ..core.subspaces import orthonormal
from ..core.threads import one_blas_thread
from ..data.schema import Schema
from ..data.source import Source
from ..errors import DataError, OptionError
from . import options
from .base import InverseRegression
from .blocks import Block
from .combiners import ByBases, ByRegimes, Estimate
from .history import History
from .limits import check_size
from .projection import Projection, project
from .sir import SIR

_MAX_SIMILARITY_BLOCKS = 20_000
# Pooled blocks can afford finer slices than one block alone.
_POOLED_SLICES = 20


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
    dimension_ : int
        `n_components_`, or 0 while no block has shown signal.
    n_blocks_, n_samples_, n_waiting_ : int
        The blocks fitted, their rows, and the rows that wait for more.
    regime_labels_ : array of int
        Each block's regime, or -1 where it is set aside.
    history_ : dict of lists
        A table with a row for each block: its verdict, the evidence, the columns whose loadings
        moved most, and any whose values lie far out of range.
    block_weights_ : array
        Each block's share in the current estimate.
    similarity_ : array of shape (blocks, blocks)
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
        rules, source, draft = self._rules(), self._training_source(X, y, sample_weight), copy(self)
        if not may_wait or not hasattr(self, "_schema"):
            draft._begin(source.schema)
        elif self.combine != self._combine:
            raise OptionError(f"This stream began with combine={self._combine!r}. Call fit to start another.")
        rows = draft._checked_rows(draft._matching(source).settle())
        if not rows.n_rows:
            if not may_wait:
                raise DataError("Too few rows: 0 samples have a weight above zero.")
            return self
        weight = draft._waiting_weight + float(rows.weights.sum() if block_weight is None else block_weight)
        if draft._waiting_rows:
            rows = concatenate([Chunk(*draft._waiting_rows), rows._replace(w=rows.weights)])
        draft._waiting_rows, draft._waiting_weight = (), 0.0
        if may_wait and rows.n_rows < draft._fewest_rows():
            draft._waiting_rows = (rows.X.copy(), rows.y.copy(), rows.weights.copy())
            draft._waiting_weight = weight
        else:
            with one_blas_thread:
                draft._add_block(rows, weight, rules, may_wait)
        self.__dict__ = draft.__dict__
        return self

    def _begin(self, schema: Schema) -> None:
        self.__dict__.pop("components_", None)
        self._remember(schema)
        self._combine, self._history = self.combine, History()
        self._waiting_rows: Any = ()
        self._waiting_weight = 0.0
        #: The options that the first block with signal settled.
        self._held: dict[str, Any] = {}
        own = self.estimator or SIR()
        automatic = own.regularization == "auto" and options.is_auto(own.penalty) and own.noise is None
        pooled = ByRegimes(drops_prior=automatic and own._pools_without_prior)
        self._combiner: ByRegimes | ByBases = (
            pooled if self.combine == "regimes" else ByBases(self.combine == "adaptive")
        )

    def _checked_rows(self, source: Source) -> Chunk:
        known, given = self._schema, source.schema
        check_size(source.n_rows, given.n_features, 0)
        if self.combine == "regimes":
            check_size(given.n_features, given.n_features, 3)
        rows = source.rows("A block of a stream")
        if rows.n_rows and (known.labels, known.n_responses) != (given.labels, given.n_responses):
            raise DataError(
                "This block's y differs in kind or in number of columns from the earlier blocks'."
            )
        rows = Chunk(rows.X.astype(float, copy=False), rows.y, rows.w)
        source.refuse_non_finite(rows.X)
        return rows.counted()

    def _rules(self) -> Rules:
        options.choice("combine", self.combine, COMBINATIONS)
        if not isinstance(self.estimator, InverseRegression | None):
            raise OptionError(
                f"estimator must be SIR or one of its family, not {type(self.estimator).__name__}."
            )
        half_life = np.inf if self.half_life is None else options.number("half_life", self.half_life, 0.1)
        return Rules(
            options.number("level", self.level, 0, 1),
            options.number("min_proximity", self.min_proximity, 0, 1),
            options.count("max_regimes", self.max_regimes, 1),
            0.5 ** (1 / half_life),
        )

    def _fewest_rows(self) -> int:
        p, exact = self.n_features_in_, self.estimator is not None and self.estimator.regularization is None
        usual = max(min(max(5 * p, 30), 100), 2 * p * exact)
        return options.count_or_auto("min_block_size", self.min_block_size, 4) or usual

    def _add_block(self, rows: Chunk, weight: float, rules: Rules, may_be_flat: bool) -> None:
        """All that can refuse the block comes before the first change to a part that the draft shares."""
        slices = _POOLED_SLICES if self.combine == "regimes" else 0
        try:
            block = Block(self.estimator or SIR(), rows, weight, self._schema, self._held, slices)
            before, shifted = getattr(self, "components_", None), self._out_of_range(rows)
            # One block in other units would ruin the link. A second like it shows that the range has moved.
            block.link_share = 1e-9 if shifted and not self.history_["out_of_range"][-1] else 1.0
            verdict, basis = self._combiner.judge(block, self.n_blocks_, before, rules)
        except DataError:
            # Once a block has been fitted with these options, one that cannot be is too flat, and not a mistake.
            flat = not np.ptp(rows.y, axis=0).all() or not np.ptp(rows.X, axis=0).any()
            if not may_be_flat or not (flat or self._held) or np.abs(rows.X).max() > 1e150:
                raise
            nothing = np.zeros((1, self.n_features_in_))
            self._history.add(
                rows.n_rows, weight, 0, Verdict(regimes.WEAK, regimes.SET_ASIDE), nothing, [], []
            )
            return
        fitted = block.fitted
        moved = [] if before is None else regimes.moved_most(fitted.components_, before, self.scale_).tolist()
        names = [self._schema.name(column) for column in moved]
        self._history.add(rows.n_rows, weight, fitted.eigenvalues_[0], verdict, basis, names, shifted)
        if not self._held and self._combiner.has_signal:
            self._held = block.settled_options()
        if estimate := self._combiner.estimate(block, self._history, rules):
            self.mean_, self.scale_, self.eigenvalues_, directions = estimate
            if before is not None and before.shape == directions.shape:
                metric = self._combiner.metric
                alike = np.sum((directions if metric is None else directions @ metric) * before, axis=1)
                directions = directions * np.where(alike < 0, -1, 1)[:, None]
            self.components_, self.n_components_ = directions, len(directions)

    def _out_of_range(self, rows: Chunk) -> list[str]:
        known = self._combiner.prototypes if hasattr(self, "components_") else None
        far = [] if known is None else np.flatnonzero(known.far_from(rows.X, rows.y, self.scale_)).tolist()
        return [
            "the response" if column == self.n_features_in_ else self._schema.name(column) for column in far
        ][-5:]

    def notes(self) -> list[str]:
        own = self.estimator or SIR()
        unseen = (
            f"{type(own).__name__} sees no direction that carries y in the blocks so far.{own._blind_spot}"
        )
        return super().notes() + [unseen] * (not self.dimension_)

    @property
    def dimension_(self) -> int:
        check_is_fitted(self)
        return self.n_components_ if self._combiner.has_signal else 0

    @property
    def history_(self) -> dict[str, list[Any]]:
        return self._history.table

    @property
    def n_blocks_(self) -> int:
        return len(self._history)

    @property
    def n_samples_(self) -> int:
        return sum(self.history_["n_rows"])

    @property
    def n_waiting_(self) -> int:
        return len(self._waiting_rows[1]) if self._waiting_rows else 0

    @property
    def regime_labels_(self) -> Array:
        return np.array(self.history_["regime"], dtype=int)

    @property
    def block_weights_(self) -> Array:
        check_is_fitted(self)
        weights = self._combiner.weights(self._history, self._rules())
        return weights / weights.sum()

    @property
    def similarity_(self) -> Array:
        check_is_fitted(self)
        if self.n_blocks_ > _MAX_SIMILARITY_BLOCKS:
            raise AttributeError(f"{self.n_blocks_:,} blocks are too many for one matrix: call similarity().")
        return self.similarity(np.arange(self.n_blocks_))

    def similarity(self, positions: Any) -> Array:
        """Return the part of `similarity_` for some blocks, counted from zero."""
        metric = self._combiner.metric
        bases = stacked([orthonormal(self._history.bases[position], metric) for position in positions])
        return similarities(bases, bases, metric) if bases.size else np.zeros((len(bases), len(bases)))

    @property
    def standard_errors_(self) -> Array:
        weights = self.block_weights_
        current = Estimate(self.mean_, self.scale_, self.eigenvalues_, self.components_)
        errors = self._combiner.standard_errors(current, weights)
        if errors is None:
            raise AttributeError(
                "Standard errors need unregularised SIR or StudentSIR blocks, and d = 1 unless combine='regimes'."
            )
        return errors

    def predict(self, X: Any) -> Any:
        """Predict y from the current directions, with a link fitted to a bounded summary of the blocks behind them."""
        return self._per_row(X, self._predictor())

    def _predictor(self) -> Callable[[Any], Array]:
        check_is_fitted(self)
        if (prototypes := self._combiner.prototypes) is None:
            raise DataError("A stream predicts only one numeric response.")
        indices = partial(project, self.mean_, self.components_)
        link = fit_spline(indices(prototypes.X), prototypes.y, prototypes.weights)
        return lambda X: link(indices(X))

    def _saved_state(self) -> dict[str, Any]:
        return super()._saved_state() | {"estimator": self.estimator and clone(self.estimator)}
