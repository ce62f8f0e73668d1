"""What a model remembers of the files that it was fitted on."""

from collections import Counter
from dataclasses import dataclass, field, replace

from ..tables import listing

_MOST_COLUMNS = 12


@dataclass(frozen=True)
class Provenance:
    rows_read: int = 0
    rows_left_out: int = 0
    totals_rows: int = 0
    #: By column, the worst first.
    missing_cells: dict[str, int] = field(default_factory=dict)
    #: Each column that is no predictor for its kind, with that kind.
    unused_columns: dict[str, str] = field(default_factory=dict)
    #: Why the method was chosen, where it was automatic.
    reason: str | None = None
    command: str | None = None

    def __add__(self, later: "Provenance") -> "Provenance":
        return replace(
            later,
            rows_read=self.rows_read + later.rows_read,
            rows_left_out=self.rows_left_out + later.rows_left_out,
            totals_rows=self.totals_rows + later.totals_rows,
            missing_cells=dict((Counter(self.missing_cells) + Counter(later.missing_cells)).most_common()),
        )

    def facts(self) -> dict[str, str]:
        facts = {}
        if self.rows_read:
            facts["Rows"] = f"{self.rows_read - self.rows_left_out:,} used, {self.rows_left_out:,} left out"
            facts["Rows"] += " for missing values" * bool(self.rows_left_out)
            facts["Rows"] += "; a totals row at the foot is not counted" * bool(self.totals_rows)
        if cells := self.missing_cells:
            shown = [f"{name} {count:,}" for name, count in list(cells.items())[:_MOST_COLUMNS]]
            more = len(cells) - _MOST_COLUMNS
            facts["Missing"] = ", ".join(shown) + f" and {more} more columns" * (more > 0)
        if unused := self.unused_columns:
            kinds = dict.fromkeys(unused.values())
            groups = (
                f"{listing(name for name in unused if unused[name] == kind)} ({kind})" for kind in kinds
            )
            facts["Not used"] = "; ".join(groups)
        return facts

    def as_dict(self) -> dict[str, object]:
        names = (
            "rows_read",
            "rows_left_out",
            "totals_rows",
            "missing_cells",
            "unused_columns",
            "reason",
            "command",
        )
        return {name: getattr(self, name) for name in names} if self.rows_read else {}
