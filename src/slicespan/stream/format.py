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
    Many,
    Maybe,
    Numbers,
    Record,
    one_of,
)
from .averaging import stacked
from .combiners import ByBases, ByRegimes
from .history import COLUMNS, History
from .pool import Pool
from .prototypes import Prototypes
from .regimes import Regimes
from .state import Intake, StreamOptions, StreamState, Waiting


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


_PROTOTYPES = Maybe(Record(Prototypes, X=Numbers("cells", "p"), y=Numbers("cells"), weights=Numbers("cells")))
_POOL = Record(
    Pool,
    mass=NUMBER,
    variance_mass=NUMBER,
    mean=Numbers("p"),
    covariance=Numbers("p", "p"),
    gamma=Numbers("p", "p"),
    trend=Numbers("p"),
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
    prototypes=_PROTOTYPES,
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
    ),
    combiner=Either(
        regimes=Record(ByRegimes, drops_prior=FLAG, regimes=_REGIMES),
        bases=Record(
            ByBases,
            adaptive=FLAG,
            mean=Maybe(Numbers("p")),
            variance=Maybe(Numbers("p")),
            prototypes=_PROTOTYPES,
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
        runs=_rows(18, "u"),
        left_out=ByName(Record(tuple, rows=COUNT, cells=ByName(COUNT))),
    ),
)
