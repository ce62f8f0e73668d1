"""Tell the summary rows and notes at the foot of a text table from its data."""

import csv
import io
import re
from typing import NamedTuple

from .cells import is_number
from .layout import TextLayout, squeezed
from .table import NUMBER, plain

FOOTER_LINES = 10
_TOTALS = re.compile(r"(grand |sub-?)?totals?|summe|gesamt|totale|totaal")
# These could also be a class or a name, so the numbers beside them must bear them out.
_STATISTICS = re.compile(
    r"sum|mean|average|avg|median|count|n|sd|std|st\.? ?dev|variance|min(imum)?|max(imum)?"
)


class Body(NamedTuple):
    text: str
    #: Summary rows that were cut off, and closing rows that are labelled as statistics but still there.
    n_cut: int = 0
    n_suspect: int = 0


def cut_footer(body: str, ending: str, layout: TextLayout) -> Body:
    """Return `body + ending` without the notes and the certain summary rows that close `ending`."""
    lines = io.StringIO(ending.rstrip("\x1a"), newline="").readlines()
    split = csv.reader(map(squeezed, lines) if layout.separator == " " else lines, delimiter=layout.separator)
    rows = list(split)
    if len(rows) != len(lines):
        return Body(body + ending)
    end, n_cut, labels = len(lines), 0, list[str]()
    for position in reversed(range(len(lines))):
        filled = [cell for cell in rows[position] if cell.strip()]
        words = {plain(cell).rstrip(":"): kind for cell, kind in zip(rows[position], layout.kinds.values())}
        label = next((word for word in words if _is_label(word) and word not in layout.words), None)
        after_gap = any(not "".join(row).strip() for row in rows[:position])
        if label in labels:
            # A label that repeats is a class.
            return Body(body + ending)
        if label is not None:
            labels.append(label)
            if _TOTALS.fullmatch(label) or words[label] == NUMBER:
                end, n_cut = position, len(labels)
        elif len(filled) == 1 and " " in filled[0] and not is_number(filled[0]) and after_gap and not labels:
            end = position
        elif filled:
            break
    return Body(body + "".join(lines[:end]), n_cut, len(labels) - n_cut)


def _is_label(word: str) -> bool:
    return bool(_TOTALS.fullmatch(word) or _STATISTICS.fullmatch(word))
