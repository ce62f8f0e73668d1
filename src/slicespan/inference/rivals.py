"""What a user would try instead, each tuned on the training rows alone."""

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV

from ..core.arrays import Array, or_one
from ..core.chunk import Chunk
from ..core.folds import splits, thinned

_MOST_PLS_COMPONENTS, _TUNING_ROWS = 20, 5000
# Boosting stops early on a tenth of the rows, which takes this many in each class.
_ROWS_TO_STOP_EARLY = 50


def rival_numbers(train: Chunk, X: Array, is_table: bool) -> dict[str, Array]:
    predictions = {"PLS": _tuned_pls(train, X), "ridge": _tuned_ridge(train, X)}
    if is_table:
        predictions["boosting"] = (
            HistGradientBoostingRegressor(random_state=0).fit(train.X, train.y, _weights(train)).predict(X)
        )
    return predictions


def rival_probabilities(train: Chunk, X: Array, codes: Array, is_table: bool) -> dict[str, Array]:
    """Return a column for each of the codes, some of which the training rows may lack."""
    order = np.argsort(codes)
    train = train._replace(y=order[np.searchsorted(codes[order], train.y)])
    predictions = {"logistic": _tuned_logistic(train, X, len(codes))}
    if is_table:
        stops = bool(np.unique(train.y, return_counts=True)[1].min() >= _ROWS_TO_STOP_EARLY)
        predictions["boosting"] = _probabilities(
            HistGradientBoostingClassifier(early_stopping=stops, random_state=0), train, X, len(codes)
        )
    return predictions


def _weights(rows: Chunk) -> Array | None:
    return rows.w if np.ptp(rows.weights) else None


def _probabilities(model: ClassifierMixin, train: Chunk, X: Array, count: int) -> Array:
    chances = np.zeros((len(X), count))
    if len(seen := np.unique(train.y)) == 1:
        chances[:, seen] = 1
    else:
        chances[:, seen] = model.fit(train.X, train.y, _weights(train)).predict_proba(X)
    return chances


def _tuned_logistic(train: Chunk, X: Array, count: int) -> Array:
    mean, spread = train.X.mean(axis=0), or_one(train.X.std(axis=0))
    train = train._replace(X=(train.X - mean) / spread)
    inner = list(splits(thinned(train, _TUNING_ROWS), 3))

    def loss(model: LogisticRegression) -> float:
        own = (_probabilities(model, rows, new.X, count)[np.arange(new.n_rows), new.y] for rows, new in inner)
        return float(-np.log(np.concatenate(list(own)) + 1e-6).sum())

    best = min(
        (LogisticRegression(C=strength, max_iter=300) for strength in (0.01, 0.1, 1, 10, 100)), key=loss
    )
    return _probabilities(best, train, (X - mean) / spread, count)


def _pls_predictions(train: Chunk, X: Array, most: int, scale: bool) -> Array:
    """Return a column of predictions for each number of components, all from one fit."""
    pls = PLSRegression(most, scale=False)
    spread = or_one(train.X.std(axis=0)) if scale else 1
    pls.fit(train.X / spread, train.y)
    return train.y.mean() + np.cumsum(np.nan_to_num(pls.transform(X / spread) * pls.y_loadings_[0]), axis=1)


def _tuned_pls(train: Chunk, X: Array) -> Array:
    """Cross-validate the number of components, and whether to scale the columns."""
    inner = list(splits(thinned(train, _TUNING_ROWS), 5))
    most = max(min(_MOST_PLS_COMPONENTS, X.shape[1], *(rows.n_rows - 1 for rows, _ in inner)), 1)
    errors = [
        sum(new.w @ (_pls_predictions(rows, new.X, most, scale) - new.y[:, None]) ** 2 for rows, new in inner)
        for scale in (False, True)
    ]
    scale, best = divmod(int(np.argmin(errors)), most)
    return _pls_predictions(train, X, best + 1, bool(scale))[:, -1]


def _tuned_ridge(train: Chunk, X: Array) -> Array:
    spread = or_one(train.X.std(axis=0))
    ridge = RidgeCV(train.n_rows * np.geomspace(1e-10, 1e3, 40)).fit(train.X / spread, train.y, train.w)
    return ridge.predict(X / spread)
