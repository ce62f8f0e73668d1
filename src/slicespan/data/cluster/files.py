"""Files that the workers of a cluster read."""

from collections.abc import Callable, Iterator
from copy import copy
from itertools import groupby
from operator import itemgetter
from typing import Any

from ...core.chunk import Chunk, add_all
from ...errors import DataError
from ...model.schema import Schema
from ..audit import Audit
from ..readers.table import STDIN, Table, listed_rows
from ..screening import screen
from ..selection import Selection
from ..source import ROWS_PER_PART, RowsLeftOut
from ..totals import ColumnTotals
from .passes import Cluster, dask

# A task costs the scheduler a few milliseconds, so one that reads y alone takes about this many rows.
_RESPONSE_ROWS_PER_TASK = 2**19


class _FilePart:
    """Pieces of files, each with the number of its file."""

    audit: Audit | None = None
    #: The chunks of a text file, which is parsed only once.
    parsed: list[Chunk] | None = None
    #: The totals of a file's earlier parts, once they have shown that this part ends in their totals.
    above: ColumnTotals | None = None

    def __init__(self, pieces: list[tuple[int, Table]], selection: Selection) -> None:
        self._pieces, self._selection = pieces, selection

    def __iter__(self) -> Iterator[Chunk]:
        if self.parsed is not None:
            yield from self.parsed
            return
        self.audit = Audit()
        for number, table in self._pieces:
            batch, start = None, number * ROWS_PER_PART
            for batch in screen(table, self._selection, self.audit, start, totals=self.above):
                yield batch.rows
            if batch is not None:
                self.audit.part_totals.append((number, batch.totals.trimmed()))


def _parsed(part: _FilePart) -> _FilePart:
    parsed = copy(part)
    parsed.parsed = list(parsed)
    return parsed


class _QuickLook(Cluster):
    """The files' y and factors alone."""

    def __init__(
        self, parts: list[_FilePart], schema: Schema, take_audit: Callable[[Audit, bool], None]
    ) -> None:
        super().__init__(parts, schema)
        self._take_audit = take_audit

    def reduce(self, function: Callable[[Chunk], Any]) -> Any:
        result, audit = self._compute(function)
        assert audit is not None
        audit.refuse_empty()
        self._take_audit(audit, False)
        return result


class FileCluster(Cluster):
    """A part for each row group or run of rows, and for each text file."""

    def __init__(
        self,
        tables: list[Table],
        selection: Selection,
        take_audit: Callable[[Audit, bool], None],
    ) -> None:
        self._take_audit, schema = take_audit, selection.schema
        n_listed_rows = listed_rows(tables)
        if any(table.path == STDIN for table in tables):
            raise DataError(
                "Workers cannot read standard input. Save it to a file, or fit without a cluster."
            )
        pieces = [(number, piece) for number, table in enumerate(tables) for piece in table.parts()]
        if not pieces:
            Audit().refuse_empty()
        parts = [_FilePart([piece], selection) for piece in pieces]
        self._last_parts = {number: part for (number, piece), part in zip(pieces, parts) if piece.n_rows}
        if n_listed_rows is None:
            # Text is parsed once. A binary file among it is read in each pass, as it is by itself.
            kept = [
                part if piece.n_rows is not None else dask.delayed(_parsed)(part)
                for (_, piece), part in zip(pieces, parts)
            ]
            super().__init__(list(dask.persist(*kept)), schema)
            return
        y_alone = selection.for_responses()
        step = -(-_RESPONSE_ROWS_PER_TASK * len(pieces) // max(n_listed_rows, 1))
        light = [_FilePart(pieces[k : k + step], y_alone) for k in range(0, len(pieces), step)]
        super().__init__(parts, schema, _QuickLook(light, schema, take_audit))

    def reduce(self, function: Callable[[Chunk], Any]) -> Any:
        result, audit = self._compute(function)
        assert audit is not None
        audit.placeholders.refuse()
        audit.refuse_empty()
        self._take_audit(audit, True)
        miscounted = self._responses is not None and self._responses.n_rows != audit.rows_kept
        if self._found_totals(audit) or miscounted:
            self._responses = self._n_rows = self._sample = self._preview = None
            raise RowsLeftOut
        return result

    def _found_totals(self, audit: Audit) -> bool:
        """Tell a file's last part if its last row sums the file, which no one part can show."""
        found = False
        for number, entries in groupby(audit.part_totals, key=itemgetter(0)):
            *earlier, last = (totals for _, totals in entries)
            if (
                earlier
                and self._last_parts[number].above is None
                and add_all([*earlier, last]).n_totals_rows()
            ):
                self._last_parts[number].above, found = add_all(earlier), True
        return found
