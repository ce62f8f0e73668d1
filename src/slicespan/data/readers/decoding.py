"""Open text, perhaps compressed, and decode it."""

import bz2
import codecs
import gzip
import lzma
import select
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import IO, Any

from ...errors import DataError

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_SAMPLE_BYTES = 2**16
_PAUSE_SECONDS, _LONGEST_SECONDS = 0.05, 0.3


def open_bytes(path: Path) -> IO[bytes]:
    return _OPENERS.get(path.suffix.lower(), open)(path, "rb")


def read_until_pause(pipe: Any, size: int) -> bytes:
    """Wait for something to read, and go on for a moment, until there are `size` bytes or the writer pauses."""
    pieces = [pipe.read1(size)]
    deadline = time.monotonic() + _LONGEST_SECONDS
    # Windows cannot ask a pipe whether more has come.
    with suppress(OSError):
        while (
            pieces[-1]
            and (size := size - len(pieces[-1])) > 0
            and time.monotonic() < deadline
            and select.select([pipe], [], [], _PAUSE_SECONDS)[0]
        ):
            pieces.append(pipe.read1(size))
    return b"".join(pieces)


def decoded_blocks(blocks: Iterable[bytes], label: str) -> Iterator[str]:
    """ASCII is the same in UTF-8 and Windows-1252, so the encoding is found where the text first leaves it."""
    blocks = iter(blocks)
    for block in blocks:
        if not block.isascii() or b"\0" in block:
            try:
                yield from codecs.iterdecode(chain([block], blocks), _encoding(block, label))
            except UnicodeDecodeError:
                raise DataError(
                    f"{label} changes its text encoding part way. Save it again as UTF-8."
                ) from None
            return
        yield block.decode()


def _encoding(block: bytes, label: str) -> str:
    from charset_normalizer import from_bytes

    # The sample starts near the first byte that is no ASCII, and does not end inside a character.
    start = 0 if b"\0" in block else max(len(block) - len(block.lstrip(bytes(range(128)))) - 1000, 0)
    sample = block[start : start + _SAMPLE_BYTES]
    sample = sample if b"\0" in block else sample.rstrip(bytes(range(128, 256)))
    allowed = _ENCODINGS if b"\0" in block else ["utf_8", "cp1252"]
    match = from_bytes(sample, cp_isolation=allowed, threshold=1.0).best()
    if match is None or "\0" in str(match):
        raise DataError(
            f"{label} is not text in UTF-8, UTF-16 or Windows-1252, nor a format that its name gives."
        )
    return "utf_8_sig" if match.encoding in ("ascii", "utf_8") else match.encoding
