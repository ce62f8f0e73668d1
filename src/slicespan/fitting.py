"""From data to a `Model`: learn the design, choose and fit a reducer, and fit the predictor."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from .data.designing import with_design
from .data.source import Source
from .errors import DataError
from .model.design import Design
from .model.model import Model
from .model.predictor import PredictorOptions
from .predict.classes import count_whole_values, with_classes
from .reduce.grouping import with_observations
from .reduce.reducer import Reducer, fit_with_diagnostics, make_reducer


def fit_model(
    data: Source,
    method: str = "auto",
    *,
    link: bool = True,
    preprocess: str | Iterable[str] | None = "auto",
    command: str | None = None,
    **options: Any,
) -> Model:
    """Fit files as `slicespan fit` does, without scikit-learn.

    Parameters
    ----------
    data : the result of `scan`
    method : str
        "auto" takes what `choose_method` does. The others are the words of `--method`, such as "student".
    link : bool
        Whether to learn to predict as well, unless there is a covariate. Labels, and numbers with two
        values, are classes.
    preprocess : "auto", None, str or list of str
        As for `SIRRegressor`.
    command : str, optional
        How the model was made, for its report to show.
    **options
        Those of the method's estimator, such as `n_components`.

    Returns
    -------
    Model

    Examples
    --------
    >>> import numpy as np, slicespan as ss
    >>> X, y, _ = ss.datasets.make_model("III", 1000, random_state=0)
    >>> np.save("table.npy", np.column_stack([X, y]))
    >>> ss.fit_model(ss.scan("table.npy", target="x10"), "sir", link=False)
    <Model: SIR, 2 directions>
    """
    reducer = make_reducer("sir" if method == "auto" else method, **options)
    if not data.schema.n_responses:
        raise DataError("A fit needs a target: name one in scan().")
    prediction = PredictorOptions.of(preprocess=preprocess) if link and not data.schema.has_levels else None
    choice = options if method == "auto" else None
    model = fit_with(reducer, prediction, data, preprocess, choice, classify=None)
    return replace(model, provenance=replace(model.provenance, command=command))


def fit_with(
    reducer: Reducer,
    prediction: PredictorOptions | None,
    data: Source,
    preprocess: str | Iterable[str] | None = None,
    choice: dict[str, Any] | None = None,
    classify: bool | None = False,
) -> Model:
    """With `choice`, the reducer is the one that `choose_method` takes under those options.

    `classify` None takes labels and two-valued numbers as classes.
    """

    def fit(design: Design, source: Source) -> Model:
        chosen, reason, predictor, classes = reducer, None, None, dict[float, Any]()
        if prediction is not None and classify is not False:
            source, classes = with_classes(source, design, always=bool(classify))
        source = with_observations(source, reducer.independent)
        if choice is not None:
            from .reduce.choice import choose_reducer

            chosen, reason = choose_reducer(choice, source)
        reduction = fit_with_diagnostics(chosen, source)
        if prediction is not None and (classes or not source.schema.labels):
            from .predict.fitting import fit_predictor
            from .predict.suspects import with_row_numbers

            predictor = with_row_numbers(
                *fit_predictor(prediction, chosen, reduction, source, classes), design, data
            )
        whole_values = count_whole_values(source) if classify is None else 0
        provenance = replace(data.provenance(), reason=reason, whole_values=whole_values)
        return Model(design, chosen.as_method(), reduction, predictor, provenance=provenance)

    return with_design(data, fit, preprocess, reducer.few_passes and prediction is None and choice is None)
