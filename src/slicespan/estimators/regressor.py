"""Prediction from a few directions."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any, Self

from sklearn.base import RegressorMixin
from sklearn.exceptions import DataConversionWarning

from .. import options
from ..data.matching import per_row
from ..errors import DataError
from ..fitting import fit_with
from ..model.predictor import ForeignLink, HeldOut, Predictor, PredictorOptions
from ..reduce.reducer import Reducer, make_reducer, reducer_of
from .base import Projection
from .reducers import ReducerEstimator, estimator_for


class SIRRegressor(RegressorMixin, Projection):
    """Reduce X to a few indices, and predict y by a smooth function of them.

    The reducer sees every row. The link and the rest use a seeded sample of about 24,000, so the cost
    is linear in n.

    Parameters
    ----------
    reducer : estimator, optional
        `SIR()` by default, or any of its family. Its `cv` and `noise` apply here too. With
        `n_components="auto"`, held-out error chooses how many directions the link uses.
    link : "auto", "piecewise" or a scikit-learn regressor
        "auto" is a smoothing spline. "piecewise" joins the slice means of the first index by straight lines.
    refine : "auto" or bool
        Whether to refine the directions against prediction error. "auto" lets held-out error decide.

    Attributes
    ----------
    reducer_ : estimator
        The fitted reducer. `transform`, `components_`, `eigenvalues_` and `mean_` are its.
    directions_ : array of shape (k, p)
        The directions that the link uses.
    link_ : callable or regressor
    held_out_ : dict of lists
        Each candidate that was tried, its held-out RMSE, and its weight in the prediction. Where the
        rows cannot tell candidates apart, the automatic link averages them.
    link_dimension_, refined_ : int, bool
        Those of the candidate of most weight. The dimension is 0 where nothing beat the mean.
    rmse_, r2_ : float
        Held out, for the chosen predictor. The choice was made on the same rows, so use `evaluate` for
        figures to report.

    Examples
    --------
    >>> import slicespan as ss
    >>> X, y, _ = ss.datasets.make_model("I", 500, random_state=0)
    >>> ss.SIRRegressor().fit(X, y).r2_ > 0.9
    True
    """

    def __init__(self, reducer: Any = None, *, link: Any = "auto", refine: bool | str = "auto") -> None:
        self.reducer = reducer
        self.link = link
        self.refine = refine

    def specification(self) -> tuple[Reducer, PredictorOptions]:
        if not hasattr(self.link, "predict"):
            options.choice("link", self.link, ("auto", "piecewise"), also="a regressor or ")
        options.choice("refine", self.refine, ("auto", True, False))
        reducer = make_reducer("sir") if self.reducer is None else reducer_of(self.reducer)
        return reducer, PredictorOptions(self.link, self.refine)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Fit the reducer and the link. The arguments are those of `SIR.fit`, with one numeric response."""
        reducer, asked = self.specification()
        if getattr(y, "ndim", 1) == 2 and y.shape[1] == 1:
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=2)
        source = self._training_source(X, y, sample_weight, None, groups)
        if not source.schema.has_one_number:
            raise DataError(
                "SIRRegressor needs one numeric response and no covariate. Use SIR for labels or several."
            )
        model = fit_with(reducer, asked, source)
        return self._keep(replace(model, method=reducer.as_method(given=self.reducer is not None)))

    def predict(self, X: Any) -> Any:
        """Return the predicted y, of shape (n,)."""
        return self._per_row(X, self._predictor.predict)

    def predict_interval(self, X: Any, level: float = 0.9) -> Any:
        """Return each row's lower and upper bound, as an (n, 2) array.

        The intervals are conformal: they come from held-out errors, and cover about `level` of new
        rows that resemble the training rows. Their width follows the prediction.
        """
        return self._per_row(X, partial(self._predictor.bounds, options.coverage(level)))

    def is_outside(self, X: Any) -> Any:
        """Return whether each row lies outside what the model was trained on, so that its prediction is doubtful."""
        return per_row(self._new_rows(X).unlabelled(), lambda rows: self._model.excess(rows.X)) > 0

    @property
    def _predictor(self) -> Predictor:
        return self._model.require_predictor()

    @property
    def _held_out(self) -> HeldOut:
        assert self._predictor.held_out is not None
        return self._predictor.held_out

    @property
    def reducer_(self) -> ReducerEstimator:
        assert self._model.method is not None
        return estimator_for(self._model.method).with_model(replace(self._model, predictor=None))

    @property
    def link_(self) -> Any:
        link = self._predictor.link
        return link.regressor if isinstance(link, ForeignLink) else link

    @property
    def held_out_(self) -> dict[str, list[Any]]:
        return dict(zip(("candidate", "rmse", "weight"), self._held_out[:3]))

    directions_ = property(lambda self: self._predictor.directions)
    link_dimension_ = property(lambda self: self._held_out.dimension)
    refined_ = property(lambda self: self._held_out.refined)
    rmse_ = property(lambda self: self._held_out.rmse)
    r2_ = property(lambda self: self._held_out.r2)
