"""CSV and its kin: any separator and encoding, compressed or on standard input."""

import csv
import io
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, repeat, takewhile
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from ...core.arrays import Array
from ...core.threads import parallel_map
from ...errors import DataError
from .cells import MISSING_WORDS, StrayCell, is_number, to_matrix
from .decoding import decoded_blocks, open_bytes, read_until_pause
from .footer import FOOTER_LINES, Body, cut_footer
from .kinds import kind_of_cells
from .layout import find_layout, is_ignorable, squeezed
from .table import NUMBER, STDIN, Batch, Spelling, Table

_HEAD_BYTES, _BLOCK_BYTES = 2**20, 2**21
MAX_LINE_BYTES = 2**26
_UNCOMMENTED = re.compile(r"[\r\n][^#\r\n]")

#: Words an error in a block, given how many rows and lines came before the block.
_Fault = Callable[[int, int], DataError]


class DelimitedTable(Table):
    def __init__(
        self,
        path: Path,
        wanted: Sequence[str],
        spelling: Spelling,
        content: bytes | None = None,
        live: bool = False,
    ) -> None:
        self.path, self._content, self.missing_words = path, content, spelling.missing_words
        self._live = live and not self.can_reopen
        texts, head = self._texts(), ""
        for text in texts:
            head += text
            if next(islice(_UNCOMMENTED.finditer(head), 20, None), None) or len(head) > MAX_LINE_BYTES:
                break
        else:
            head += "\n"
        lines = io.StringIO(head, newline="").readlines()
        # The last line may have been cut short.
        lines = lines[:-1] if lines[-1].strip("\r\n") == lines[-1] else lines
        self._layout = find_layout(lines, wanted, spelling, self.label)
        self.kinds, self.booleans = self._layout.kinds, self._layout.booleans
        # A pipe cannot be opened again, so it goes on from where the head ended.
        self._unread: Iterator[str] | None = None if self.can_reopen else chain([head], texts)
        if self._layout.has_more:
            self._classify_late_starters()

    def _classify_late_starters(self) -> None:
        """Read on until each named column that starts empty shows what it holds."""
        empty = [name for name, kind in self.kinds.items() if kind == "empty" and "unnamed_" not in name]
        if not self.can_reopen:
            self.kinds.update(dict.fromkeys(empty, NUMBER))
            return
        for batch in self.batches([], empty) if empty else ():
            for name, column in zip(empty, batch.carried):
                if self.kinds[name] == "empty":
                    cells = column.unique()[:1000].to_pylist()
                    self.kinds[name] = kind_of_cells(
                        name, [cell for cell in cells if cell.strip() not in self.missing_words]
                    )
            if all(self.kinds[name] != "empty" for name in empty):
                break

    @property
    def can_reopen(self) -> bool:
        return self._content is not None or (self.path != STDIN and self.path.is_file())

    def _open(self) -> IO[bytes]:
        if self._content is not None:
            return io.BytesIO(self._content)
        if self.path == STDIN:
            return sys.stdin.buffer
        return open_bytes(self.path)

    def _texts(self) -> Iterator[str]:
        with self._open() as stream:
            sizes = chain([_HEAD_BYTES], repeat(_BLOCK_BYTES))
            read = partial(read_until_pause, stream) if self._live else stream.read
            yield from decoded_blocks(takewhile(bool, map(read, sizes)), self.label)

    def _blocks(self) -> Iterator[Body]:
        """Yield the text below the header in whole rows, without a footer."""
        if self.can_reopen:
            texts = self._texts()
        elif self._unread is None:
            raise DataError(f"{self.label} can be read only once.")
        else:
            texts, self._unread = self._unread, None
        rest, to_skip = "", self._layout.skipped_lines
        # Each block costs something for each column, so a wide table needs larger ones.
        least = _HEAD_BYTES // 2 * (1 + min(len(self.kinds) // 300, 64))
        for text in texts:
            rest += text
            while to_skip and (line := re.match(r"[^\r\n]*(\r\n|\n|\r(?!\Z))", rest)):
                rest, to_skip = rest[line.end() :], to_skip - 1
            if self._live and not to_skip:
                cut = self._end_of_data(rest)
            else:
                cut = 0 if to_skip or len(rest) < least else _end_of_rows(rest)
            if cut:
                yield Body(rest[:cut])
                rest = rest[cut:]
            elif len(rest) > (FOOTER_LINES + 2) * MAX_LINE_BYTES:
                raise DataError(
                    f"{self.label} has a line of over {MAX_LINE_BYTES >> 20} MB, or a quote that never closes."
                )
        start = _end_of_rows(rest)
        last = cut_footer(rest[:start], rest[start:], self._layout)
        self.totals_rows = last.n_cut
        if not to_skip and last.text.strip():
            yield last

    def _end_of_data(self, text: str) -> int:
        """Return the end of the whole lines, less any that would be a footer if the text ended here."""
        start, end = _end_of_rows(text), max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
        if end <= start or text.count('"', start, end) % 2:
            return start
        rows = cut_footer("", text[start:end], self._layout)
        return start + len(rows.text) * (not rows.n_suspect and bool(rows.text.strip()))

    def batches(self, numeric: Sequence[str], carried: Sequence[str]) -> Iterator[Batch]:
        def read(body: Body) -> "tuple[Batch | _Fault, int]":
            block = squeezed(body.text) if self._layout.separator == " " else body.text
            data = np.frombuffer(block.encode(), np.uint8)
            n_lines = int(np.count_nonzero(data == ord("\n"))) or block.count("\r")
            result = self._read_block(block, data, numeric, carried)
            if isinstance(result, Batch):
                joined_lines = len(result.numbers) < n_lines and '"' in block
                result = (joined_lines and self._open_quote(block)) or result._replace(
                    n_suspect=body.n_suspect
                )
            return result, n_lines

        rows, lines = 0, self._layout.skipped_lines
        for result, n_lines in (map if self._live else parallel_map)(read, self._blocks()):
            if not isinstance(result, Batch):
                raise result(rows, lines)
            yield result
            rows, lines = rows + len(result.numbers), lines + n_lines

    def _open_quote(self, block: str) -> _Fault | None:
        """Arrow lets a stray quote swallow the rows up to the next one, or to the end."""
        separator, done = self._layout.separator, 0
        reader = csv.reader(io.StringIO(block, newline=""), delimiter=separator, strict=True)
        try:
            for cells in reader:
                # A cell of several lines is a swallowed row if it holds as many separators as a row does.
                several = (cell for cell in cells if "\n" in cell or "\r" in cell)
                if reader.line_num > done + 1 and any(
                    _holds_rows(cell, separator, len(self.kinds)) for cell in several
                ):
                    break
                done = reader.line_num
            else:
                return None
        except csv.Error:
            if reader.line_num <= done + 1 and not block.count('"') % 2:
                return None
        return lambda _, lines: DataError(
            f"{self.label}: line {lines + done + 1} opens a quote that it does not close."
        )

    def _read_block(
        self, block: str, data: Array, numeric: Sequence[str], carried: Sequence[str]
    ) -> "Batch | _Fault":
        try:
            table = self._parse(block, data, numeric, carried)
        except pa.ArrowInvalid:
            width = len(self.kinds)
            line, cells = self._first_line(
                block, lambda own: len(own) != width and not is_ignorable("".join(own), "")
            )
            if fault := self._open_quote(block):
                return fault
            if not line:
                raise
            found = f"{len(cells)} cell{'s' * (len(cells) != 1)}, but the header has {width}"
            shown = self._layout.separator.join(cells)[:60]
            return lambda _, lines: DataError(f"{self.label}: line {lines + line} has {found}: {shown!r}.")
        batch = next(iter(table.combine_chunks().to_batches()), None) or pa.RecordBatch.from_pylist(
            [], table.schema
        )
        try:
            numbers = to_matrix(batch.select(numeric), self._layout.decimal, self.missing_words)
        except StrayCell as stray:
            return self._stray_fault(block, stray)
        return Batch(numbers if numeric else np.empty((batch.num_rows, 0)), batch.select(carried).columns)

    def _stray_fault(self, block: str, stray: StrayCell) -> _Fault:
        position = list(self.kinds).index(stray.column)
        line, _ = self._first_line(block, lambda cells: cells[position : position + 1] == [stray.value])
        return lambda rows, lines: stray.explain(self.label, rows, line and lines + line)

    def _parse(self, block: str, encoded: Array, numeric: Sequence[str], carried: Sequence[str]) -> Any:
        separator, data, quoted = self._layout.separator, pa.py_buffer(encoded), '"' in block
        names = list(dict.fromkeys([*numeric, *carried]))

        def read(types: dict[str, Any]) -> Any:
            return arrow_csv.read_csv(
                pa.BufferReader(data),
                arrow_csv.ReadOptions(
                    column_names=list(self.kinds), block_size=data.size + 1, use_threads=False
                ),
                arrow_csv.ParseOptions(
                    delimiter=separator,
                    newlines_in_values=quoted,
                    invalid_row_handler=lambda row: "skip" if is_ignorable(row.text, separator) else "error",
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()) | types,
                    include_columns=names,
                    null_values=[*MISSING_WORDS, *self.missing_words],
                    decimal_point=self._layout.decimal,
                ),
            )

        try:
            return read({name: pa.float64() for name in numeric if name not in carried})
        except pa.ArrowInvalid:
            # Numbers are spelled in some other way, or a cell is at fault. Text shows which.
            return read({})

    def _first_line(self, block: str, at_fault: Callable[..., bool]) -> tuple[int, list[str]]:
        reader = csv.reader(io.StringIO(block, newline=""), delimiter=self._layout.separator)
        return next(((reader.line_num, cells) for cells in reader if at_fault(cells)), (0, []))


def _end_of_rows(text: str) -> int:
    """Return a line's start, outside quotes, that leaves enough lines after it to hold a footer."""
    newline = "\n" if "\n" in text else "\r"
    cut = len(text.rstrip(" \t\r\n,;|")) if text[-2:].strip(" \t\r\n,;|") == "" else len(text)
    for _ in range(FOOTER_LINES):
        cut = text.rfind(newline, 0, max(cut, 0))
    if cut > 0 and '"' in text and text.count('"', 0, cut) % 2:
        inside = cut
        # Step back out of a quoted cell. A lone quote, as in 5", never closes: then keep the cut.
        for _ in range(1000):
            earlier = text.rfind(newline, 0, max(inside, 0))
            if text.count('"', max(earlier, 0), cut) % 2:
                return earlier + 1
            inside = earlier
    return cut + 1


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    lines = cell.splitlines()
    pieces = [piece for line in lines for piece in line.split(separator)]
    return len(pieces) - len(lines) == (len(lines) - 1) * (width - 1) and any(map(is_number, pieces))
