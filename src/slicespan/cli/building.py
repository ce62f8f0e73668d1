"""From a command's options to sources and estimators."""

import hashlib
import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from inspect import signature
from pathlib import Path
from typing import Any

from sklearn.pipeline import Pipeline

import slicespan

from ..data.files import FileSource
from ..data.formats.table import STDIN, require
from ..data.selection import ExactNames
from ..errors import DataError, OptionError
from ..estimators.summary import final_step
from .describing import about_of
from .flags import METHODS
from .progress import Progress

Options = dict[str, Any]

_ESTIMATOR_OPTIONS = ("n_components", "n_slices", "basis", "alpha", "regularization", "penalty", "noise")
_SCAN_OPTIONS = {
    **{
        name: name
        for name in ("target", "columns", "exclude", "weights", "target_file", "missing", "decimal", "device")
    },
    "group": "covariate",
    "replicates": "groups",
}


def open_files(files: Iterable[Any], options: Options, progress: Progress) -> FileSource:
    progress.stage("Reading")
    given = {name: options[option] for option, name in _SCAN_OPTIONS.items() if options.get(option)}
    distributed = bool(options.get("scheduler") or options.get("workers"))
    return slicespan.scan(files, **given, progress=progress.rows, distributed=distributed)


def files_for(model: Any, files: Iterable[Any], options: Options, progress: Progress) -> FileSource:
    """Open files with a model's columns, and with the marks of missing values that it was fitted with."""
    last = final_step(model)
    missing = [*options.get("missing", ()), *about_of(model).get("missing", ())]
    names, p = last._schema.names, last.n_features_in_
    source = open_files(
        files, options | {"missing": missing, "columns": ExactNames(names or ()), "exclude": ()}, progress
    )
    if source.schema.n_features != p:
        raise DataError(
            f"The model's {p} columns have no names, so the file must have exactly {p} numeric columns, in the "
            f"same order. It has {source.schema.n_features}."
        )
    return source


def estimator_options(options: Options) -> Options:
    given = {name: options[name] for name in _ESTIMATOR_OPTIONS if options.get(name) is not None}
    return given | ({"regularization": None} if given.get("regularization") == "none" else {})


def named_estimator(method: str, options: Options) -> Any:
    kind, given = getattr(slicespan, METHODS[method]), estimator_options(options)
    if foreign := [
        name
        for name in given
        if name not in signature(kind).parameters or (name, method) == ("alpha", "sir2")
    ]:
        raise OptionError(f"--{foreign[0]} does not apply to --method {method}.")
    return kind(**given | ({"alpha": 1.0} if method == "sir2" else {}))


def chosen_estimator(source: Any, options: Options, progress: Progress) -> tuple[Any, str | None]:
    """Return the estimator that the options name or, for auto, the one that the data call for and why."""
    method = options.get("method") or ("sir-alpha" if options.get("alpha") is not None else "auto")
    if method != "auto":
        return named_estimator(method, options), None
    named_estimator("sir", options)
    source.settle()
    progress.stage("Choosing a method")
    choice = slicespan.choose_method(source, **estimator_options(options))
    return choice.estimator, choice.reason


def preprocessor(options: Options) -> Any:
    names = [name.strip().lower() for entry in options.get("preprocess", ()) for name in entry.split(",")]
    return slicespan.Preprocess(names) if names else None


def preprocessed(source: FileSource, step: Any) -> Any:
    return source if step is None else step.fit(source).transform(source)


def chained(step: Any, estimator: Any) -> Any:
    return estimator if step is None else Pipeline([("preprocess", step), ("model", estimator)])


def input_files(source: FileSource) -> list[Path]:
    return [path for table in source.tables for path in table.files()]


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse, before the work starts, an output that cannot be written or that would replace an input."""
    taken = {_identity(path): "is also an input" for path in inputs if path != STDIN and path.exists()}
    for path in outputs:
        if path is None or path == STDIN:
            continue
        if cause := taken.get(_identity(path)):
            raise OptionError(
                f"{path} {cause}, and would be overwritten. Choose another name for the output."
            )
        if path.is_dir() or not path.resolve().parent.is_dir():
            raise DataError(
                f"{path} cannot be written: {'it is a folder' if path.is_dir() else 'its folder does not exist'}."
            )
        taken[_identity(path)] = "is named for two outputs"


def content_digest(path: Path) -> str | None:
    """Return a digest of a file's bytes, or None for a pipe or a cube's header, which do not hold its rows."""
    if not path.is_file() or path.suffix.lower() == ".hdr":
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _identity(path: Path) -> Any:
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()


@contextmanager
def cluster(options: Options) -> Iterator[None]:
    """Make the cluster that the options ask for Dask's current one."""
    address, workers = options.get("scheduler"), options.get("workers")
    if address and workers:
        raise OptionError("Give --scheduler or --workers, not both.")
    with ExitStack() as stack:
        if address or workers:
            distributed = require("distributed", "dask")
            logging.getLogger("distributed").setLevel(logging.CRITICAL)
            if workers:
                from ..data.cluster.local import local_cluster

                address = stack.enter_context(local_cluster(workers))
            try:
                stack.enter_context(distributed.Client(address, timeout=10))
            except (OSError, ValueError) as error:
                raise DataError(f"The scheduler at {address} cannot be reached: {error}") from error
        yield
