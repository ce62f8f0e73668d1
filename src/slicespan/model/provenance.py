"""What a model remembers of the files that it was fitted on."""

import re
import shlex
from collections import Counter
from dataclasses import asdict, dataclass, field, replace

from ..errors import option
from ..tables import listing, plural

_MOST_COLUMNS = 12
_COUNTS = ("rows_read", "rows_left_out", "rows_filtered", "totals_rows", "rows_unmatched", "keys_unmatched")
_CELLS = ("missing_cells", "filled_cells")
# A slash alone makes no path: a/b may be a ratio, and km/h a column.
_PATH = re.compile(r"^([/\\~.]|[A-Za-z]:[/\\])|[/\\]$|[/\\].*(\*|\.[A-Za-z]\w*)$")
_REMEDIES = {"text": f"text; {option('categorical')} makes one a factor"}


@dataclass(frozen=True)
class Provenance:
    rows_read: int = 0
    rows_left_out: int = 0
    #: The rows that the filter did not select, and rows that sum up others.
    rows_filtered: int = 0
    totals_rows: int = 0
    #: With a target file: the rows whose key it lacks, and its keys that no row has.
    rows_unmatched: int = 0
    keys_unmatched: int = 0
    #: By column, the worst first.
    missing_cells: dict[str, int] = field(default_factory=dict)
    filled_cells: dict[str, int] = field(default_factory=dict)
    #: Each column that is no predictor for its kind, with that kind.
    unused_columns: dict[str, str] = field(default_factory=dict)
    #: Why the method was chosen, where it was automatic.
    reason: str | None = None
    command: str | None = None
    #: How many values y has, where they are a few whole numbers that were not taken as classes.
    whole_values: int = 0

    @property
    def rows_used(self) -> int:
        return self.rows_read - self.rows_filtered - self.rows_left_out

    def __add__(self, later: "Provenance") -> "Provenance":
        counts = {name: getattr(self, name) + getattr(later, name) for name in _COUNTS}
        cells = {
            name: dict((Counter(getattr(self, name)) + Counter(getattr(later, name))).most_common())
            for name in _CELLS
        }
        return replace(later, **counts, **cells)  # type: ignore[arg-type]

    def facts(self) -> dict[str, str]:
        facts = {}
        if self.rows_read:
            facts["Rows"] = f"{self.rows_used:,} used, {self.rows_left_out:,} left out"
            facts["Rows"] += " for missing values" * bool(self.rows_left_out)
            facts["Rows"] += f", {self.rows_filtered:,} not selected" * bool(self.rows_filtered)
            facts["Rows"] += f"; {plural(self.totals_rows, 'row')} of totals not counted" * bool(
                self.totals_rows
            )
        if self.rows_unmatched or self.keys_unmatched:
            facts["Unmatched"] = (
                f"{plural(self.rows_unmatched, 'row')} with no partner in the target file; "
                f"{self.keys_unmatched:,} of its own with none here"
            )
        for heading, cells in (("Missing", self.missing_cells), ("Filled", self.filled_cells)):
            if cells:
                shown = [f"{name} {count:,}" for name, count in list(cells.items())[:_MOST_COLUMNS]]
                more = len(cells) - _MOST_COLUMNS
                facts[heading] = ", ".join(shown) + f" and {more} more columns" * (more > 0)
        if unused := self.unused_columns:
            groups = (
                f"{listing(name for name in unused if unused[name] == kind)} ({_REMEDIES.get(kind, kind)})"
                for kind in dict.fromkeys(unused.values())
            )
            facts["Not used"] = "; ".join(groups)
        return facts

    def as_dict(self) -> dict[str, object]:
        return (
            asdict(self) | {"command": self.command and without_folders(self.command)}
            if self.rows_read
            else {}
        )


def without_folders(command: str) -> str:
    """Return a command with only the last part of each path, and FOLDER for a path that ends in a separator."""

    def cleaned(word: str) -> str:
        flag, value = found.groups() if (found := re.fullmatch(r"(--[\w-]+=|-o)(.+)", word)) else ("", word)
        if "://" in value:
            return flag + "ADDRESS"
        return flag + (re.split(r"[/\\]", value)[-1] or "FOLDER") if _PATH.search(value) else word

    try:
        return shlex.join(map(cleaned, shlex.split(command)))
    except ValueError:
        return " ".join(map(cleaned, command.split()))
