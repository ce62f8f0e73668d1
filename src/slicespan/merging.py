"""Combine the fits of separate shards."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .atomic import content_digest
from .errors import OptionError
from .model.file import FilePath, opened
from .model.model import Fitted, Model
from .reduce.one_pass import merged

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator


def merge(
    *models: "Fitted | FilePath | Iterable[Fitted | FilePath]", command: str | None = None
) -> "Model | BaseEstimator":
    """Combine `SIR` models fitted on separate shards into the fit on all their rows.

    Only their moments are used. Pass the models or their files one by one, or as a list. `command` is for
    the report to show.

    Returns
    -------
    SIR, or a `Model` if it was given those or files
        It has the first one's options, and no link.

    Examples
    --------
    >>> import slicespan as ss
    >>> X, y, _ = ss.datasets.make_model("I", 1000, random_state=0)
    >>> ss.merge(ss.SIR().fit(X[:400], y[:400]), ss.SIR().fit(X[400:], y[400:])).n_samples_
    1000
    """
    listed = len(models) == 1 and isinstance(models[0], Iterable) and not isinstance(models[0], str)
    given: list[Any] = list(models[0] if listed else models)  # type: ignore[arg-type]
    shards = [opened(shard) for shard in given]
    digests = [content_digest(path) for _, paths in shards for path in paths]
    if len(set(digests)) < len(digests):
        raise OptionError("Two of the models are the same, and their rows would count twice.")
    model = merged([shard for shard, _ in shards])
    model = replace(model, provenance=replace(model.provenance, command=command))
    if digests or isinstance(given[0], Model):
        return model
    from .estimators.conversion import as_estimator

    return as_estimator(model)
