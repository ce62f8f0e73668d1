"""SIR for data that arrive block by block."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .. import options
from ..core.arrays import Array
from ..data.designing import learn_design
from ..data.matching import unseen_notes
from ..errors import DataError, FitWarning, OptionError, option
from ..model.model import Model
from ..reduce.reducer import make_reducer, reducer_of
from ..stream.state import StreamOptions, StreamState
from ..stream.update import new_stream, with_block
from .base import EstimatedDirections, Predicting

_MAX_SIMILARITY_BLOCKS = 20_000


class StreamSIR(EstimatedDirections, Predicting):
    """Follow the directions of a stream, predict from it, and give each block a verdict.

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
    link : "auto" or None
        None keeps directions only, which is several times faster. Blocks are then neither predicted nor "shifted".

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
        moved most, any whose values lie far out of range, the `rmse` and `bias` of its prediction before it
        was taken in, and the likely `cause` if that was far worse than usual.
    block_weights_ : array
        Each block's share in the current estimate.
    similarity_ : array of shape (blocks, blocks)
        The proximity of each block's own directions to each other's, computed on demand.
    standard_errors_ : array of shape (d, p)
        For unregularised SIR or Student SIR blocks; under "adaptive" and "average", for d = 1.

    References
    ----------
    Chavent, Girard, Kuentz-Simonet, Liquet, Nguyen and Saracco (2014). A sliced inverse regression approach
    for data stream. Computational Statistics 29.

    Examples
    --------
    >>> import slicespan as ss
    >>> stream = ss.StreamSIR()
    >>> for X, y, _ in ss.datasets.make_stream("drift", 11, random_state=0):
    ...     _ = stream.partial_fit(X, y)
    >>> stream.history_["verdict"][-3:]
    ['consistent', 'aberrant', 'drift']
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
        link: str | None = "auto",
    ) -> None:
        self.estimator = estimator
        self.combine = combine
        self.half_life = half_life
        self.level = level
        self.min_proximity = min_proximity
        self.max_regimes = max_regimes
        self.min_block_size = min_block_size
        self.link = link

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Start again, with these rows as the first block."""
        if (model := self._with_block(None, X, y, sample_weight, None, may_wait=False)) is None:
            raise DataError("Too few rows: 0 samples have a weight above zero.")
        return self.with_model(model)

    def partial_fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, block_weight: float | None = None
    ) -> Self:
        """Take in one block. Its weight w is its number of rows unless given. A refused block changes nothing."""
        if block_weight is not None and not options.number("block_weight", block_weight, 0):
            raise OptionError(
                f"{option('block_weight')} must be above zero. To ignore a block, do not pass it."
            )
        with self._lock:
            model = self._with_block(self._model_so_far, X, y, sample_weight, block_weight, may_wait=True)
            return self.with_model(model) if model else self

    def _with_block(
        self, model: Model | None, X: Any, y: Any, weights: Any, block_weight: float | None, may_wait: bool
    ) -> Model | None:
        reducer = make_reducer("sir") if self.estimator is None else reducer_of(self.estimator)
        asked = StreamOptions(
            self.combine,
            self.half_life,
            self.level,
            self.min_proximity,
            self.max_regimes,
            self.min_block_size,
            self.link,
        )
        source = self._further_rows(X, y, weights) if model else self._training_source(X, y, weights)
        for note in (
            unseen_notes(model.design, source.label_counts()) if model and model.design.factors else ()
        ):
            warnings.warn(note, FitWarning, stacklevel=3)
        model = model or new_stream(reducer, asked, learn_design(source))
        model = replace(model, method=reducer.as_method(given=self.estimator is not None))
        return with_block(model, reducer, asked, source, block_weight, may_wait)

    def predict_interval(self, X: Any, level: float = 0.9) -> Any:
        """Return each row's lower and upper bound, from the errors on recent blocks before they were taken in."""
        return self._predict_interval(X, level)

    @available_if(lambda self: hasattr(self, "classes_"))
    def predict_proba(self, X: Any) -> Any:
        """Return each class's probability, where y is text or boolean."""
        return self._predict_proba(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R² or, for classes, the share that is right."""
        metric = accuracy_score if self._predictor.classes else r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))

    def similarity(self, positions: Any) -> Array:
        """Return the part of `similarity_` for some blocks, counted from zero."""
        return self._state.similarity(positions)

    @property
    def _state(self) -> StreamState:
        assert self._model.stream is not None
        return self._model.stream

    history_ = property(lambda self: self._state.history.table)
    n_blocks_ = property(lambda self: len(self._state.history))
    n_waiting_ = property(lambda self: self._state.n_waiting)
    regime_labels_ = property(lambda self: np.array(self.history_["regime"], dtype=int))

    @property
    def block_weights_(self) -> Array:
        check_is_fitted(self)
        return self._state.block_weights()

    @property
    def similarity_(self) -> Array:
        check_is_fitted(self)
        if self.n_blocks_ > _MAX_SIMILARITY_BLOCKS:
            raise AttributeError(f"{self.n_blocks_:,} blocks are too many for one matrix: call similarity().")
        return self.similarity(np.arange(self.n_blocks_))
