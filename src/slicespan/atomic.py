"""Write a file whole or not at all, and never over an input."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from .errors import DataError, OptionError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` once the block ends well. Otherwise `path` stays as it was."""
    target = Path(path).expanduser()
    draft = None
    try:
        if target.exists() and not target.is_file():
            # A device or a pipe cannot be replaced, and holds nothing to lose.
            with target.open("wb") as file:
                yield file
            return
        target = target.resolve()
        draft = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.part")
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode & 0o777)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(f"{path} cannot be written: {error.strerror or error}.") from error
    finally:
        if draft is not None:
            draft.unlink(missing_ok=True)


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse, before the work starts, an output that cannot be written or that would replace an input."""
    taken = {_identity(path): "is also an input" for path in inputs if str(path) != "-" and path.exists()}
    for path in outputs:
        if path is None or str(path) == "-":
            continue
        if cause := taken.get(_identity(path)):
            raise OptionError(
                f"{path} {cause}, and would be overwritten. Choose another name for the output."
            )
        if path.is_dir() or not path.resolve().parent.is_dir():
            cause = "it is a folder" if path.is_dir() else "its folder does not exist"
            raise DataError(f"{path} cannot be written: {cause}.")
        taken[_identity(path)] = "is named for two outputs"


def _identity(path: Path) -> tuple[int, int] | Path:
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()


def content_digest(path: Path) -> str | None:
    """Return a digest of a file's bytes, or None for a pipe or a cube's header, which do not hold its rows."""
    if not path.is_file() or path.suffix.lower() == ".hdr":
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
