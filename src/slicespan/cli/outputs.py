"""Tell files apart, so that no command overwrites its input or takes it twice."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..data.files import FileSource
from ..data.formats.table import STDIN
from ..errors import DataError, OptionError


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
