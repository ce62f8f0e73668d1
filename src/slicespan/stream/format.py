"""The fields of a stream's state in a model file."""

import numpy as np

from ..core.arrays import Array
from ..core.whitening import Prior
from ..model.fields import (
    COUNT,
    FLAG,
    INTEGER,
    NUMBER,
    OPTION,
    TEXT,
    ByName,
    Converted,
    Either,
    Malformed,
    Many,
    Maybe,
    Numbers,
    Record,
    one_of,
)
from ..model.predictor_format import ON_INDICES, VIEW
from ..predict.ridge import Normal
from .averaging import stacked
from .combiners import ByBases, ByRegimes
from .errors import RecentErrors
from .extent import Extent
from .features import Features
from .forecast import Forecaster
from .history import COLUMNS, History
from .ledger import Ledger
from .memories import KEPT, Memories
from .outputs import N_SCALES, Outputs
from .pool import Pool
from .regimes import Regimes
from .state import Intake, StreamOptions, StreamState, Waiting
from .subspace import Subspace


def _rows(width: str | int, kind: str = "f") -> Converted:
    """A list of arrays of one length, as one member of the archive."""
    return Converted(
        Maybe(Numbers(None, width, kind=kind, finite=False)),
        lambda rows: np.array(rows) if rows else None,
        lambda array: [] if array is None else list(array),
    )


def _column(kind: str) -> Converted:
    dtype = float if kind == "f" else int
    return Converted(
        Numbers("blocks", kind=kind, finite=False), lambda values: np.array(values, dtype), np.ndarray.tolist
    )


def _without_padding(bases: Array | None) -> list[Array]:
    if bases is None:
        return []
    counts = np.maximum(bases.any(axis=2).sum(axis=1), 1)
    return [basis[:count] for basis, count in zip(bases, counts.tolist())]


_POOL = Record(
    Pool,
    mass=NUMBER,
    variance_mass=NUMBER,
    mean=Numbers("p"),
    variances=Numbers("p"),
    covariance=Numbers("axes", "axes"),
    gamma=Numbers("axes", "axes"),
    trend=Numbers("axes"),
    h=COUNT,
    prior=Maybe(
        Record(
            Prior,
            kind=one_of("ridge", "tikhonov"),
            penalty=NUMBER,
            rank=Maybe(COUNT),
            scale=Maybe(Numbers("p", finite=False)),
        )
    ),
    inflation=NUMBER,
    resampled_dof=Maybe(NUMBER),
)
_REGIMES = Record(
    Regimes,
    pools=Many(_POOL, "regimes"),
    labels=Many(INTEGER, "regimes"),
    n_opened=COUNT,
    odd=Many(_POOL, "odd"),
    odd_blocks=Many(COUNT, "odd"),
    weak=Maybe(_POOL),
    weak_blocks=Many(COUNT),
    previous=Maybe(_POOL),
    steps=Many(NUMBER),
)
_HISTORY = Record(
    History,
    table=Converted(
        Record(
            tuple,
            block=_column("i"),
            n_rows=_column("i"),
            weight=_column("f"),
            eigenvalue=_column("f"),
            verdict=Many(TEXT, "blocks"),
            regime=_column("i"),
            moved=Many(Many(TEXT), "blocks"),
            out_of_range=Many(Many(TEXT), "blocks"),
            proximity=_column("f"),
            statistic=_column("f"),
            p_value=_column("f"),
            rmse=_column("f"),
            bias=_column("f"),
            cause=Many(TEXT, "blocks"),
            source=Many(TEXT, "blocks"),
        ),
        lambda table: tuple(table[name] for name in COLUMNS),
        lambda columns: dict(zip(COLUMNS, columns)),
    ),
    bases=Converted(
        Maybe(Numbers(None, None, "p")), lambda bases: stacked(bases) if bases else None, _without_padding
    ),
)
_Y = Converted(
    Numbers("rows", None), lambda y: y.reshape(len(y), -1), lambda y: y[:, 0] if y.shape[1] == 1 else y
)


def _packed(matrices: Array) -> Array:
    return matrices[:, *np.triu_indices(matrices.shape[1])]


def _symmetric(triangles: Array) -> Array:
    side = int(np.sqrt(2 * triangles.shape[1]))
    matrices, (rows, columns) = np.empty((len(triangles), side, side)), np.triu_indices(side)
    matrices[:, rows, columns] = matrices[:, columns, rows] = triangles
    return matrices


def _checked(forecaster: Forecaster) -> Forecaster:
    """Trying it on a row, as other predictors are tried, would cost a solve of every fit."""
    n_fits = 0
    for memories in (forecaster.on_columns, forecaster.on_indices):
        features, n_fits = memories.features, n_fits + N_SCALES * memories.n_fits
        axes = () if features.view.projection is None else features.view.projection.shape[1:]
        shapes = memories.grams.shape[1], memories.moments.shape[1:], axes
        if shapes != (features.size, (features.size, forecaster.outputs.n_targets), (features.n_linear - 1,)):
            raise Malformed("the stream's sums do not fit its features")
    if (
        len(forecaster.regrets) != n_fits + (forecaster.inherited is not None)
        or not (forecaster.regrets > 0).all()
    ):
        raise Malformed("the stream's weights do not fit its sums")
    return forecaster


_MEMORIES = Record(
    Memories,
    features=Record(Features, view=VIEW, waves=Numbers(None, None)),
    on_indices=FLAG,
    grams=Converted(Numbers(len(KEPT), None), _packed, _symmetric),
    moments=Numbers(len(KEPT), None, None),
)
_FORECASTER = Record(
    Forecaster,
    outputs=Record(
        Outputs,
        centre=Numbers("k"),
        scale=Numbers("k"),
        bent=Numbers("k", kind="b"),
        low=Numbers("k"),
        high=Numbers("k"),
        classes=Maybe(Numbers(None)),
    ),
    on_columns=_MEMORIES,
    on_indices=_MEMORIES,
    regrets=Numbers(None, "k"),
    errors=Record(
        RecentErrors,
        typical=Numbers(None, "k"),
        keys=Numbers("rows", "k"),
        sizes=Numbers("rows", "k"),
        ages=Numbers("rows"),
        shifts=Numbers(None),
    ),
    unit_weight=NUMBER,
    bound=FLAG,
    aside=Maybe(Record(Normal, gram=Numbers("features", "features"), moments=Numbers("features", None))),
    inherited=Maybe(ON_INDICES),
)

STATE = Record(
    StreamState,
    options=Record(
        StreamOptions,
        combine=TEXT,
        half_life=Maybe(NUMBER),
        level=NUMBER,
        min_proximity=NUMBER,
        max_regimes=COUNT,
        min_block_size=OPTION,
        link=Maybe(one_of("auto")),
    ),
    combiner=Either(
        regimes=Record(
            ByRegimes,
            drops_prior=FLAG,
            regimes=_REGIMES,
            subspace=Maybe(Record(Subspace, scale=Numbers("p"), axes=Numbers(None, "p"))),
        ),
        bases=Record(
            ByBases,
            adaptive=FLAG,
            mean=Maybe(Numbers("p")),
            variance=Maybe(Numbers("p")),
            variances=_rows("p"),
        ),
    ),
    history=_HISTORY,
    held=ByName(OPTION),
    waiting=Maybe(
        Record(Waiting, X=Numbers("rows", "p"), y=_Y, weights=Numbers("rows"), block_weight=NUMBER)
    ),
    intake=Record(
        Intake,
        files=Many(TEXT),
        ledger=Converted(
            Record(tuple, recent=Numbers(None, kind="u"), runs=_rows(3, "u"), version1_runs=_rows(18, "u")),
            lambda ledger: (ledger.recent(), ledger.runs, ledger.version1_runs),
            lambda parts: Ledger([parts[0]], *parts[1:]),
        ),
        left_out=ByName(Record(tuple, rows=COUNT, cells=ByName(COUNT))),
    ),
    extent=Maybe(Record(Extent, low=Numbers("columns"), high=Numbers("columns"), spread=Numbers("columns"))),
    forecaster=Maybe(Converted(_FORECASTER, reading=_checked)),
    inherited=Maybe(ON_INDICES),
)
