"""Results as text, for terminals and notebooks."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from html import escape


@dataclass
class TextTable:
    title: str
    headings: list[str]
    rows: list[list[str]]

    def __str__(self) -> str:
        lines = [[printable(cell) for cell in row] for row in [self.headings, *self.rows]]
        widths = [max(map(len, column)) for column in zip(*lines)]
        aligned = (
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
            for row in lines
        )
        return "\n".join([self.title, *("  " + line for line in aligned)])

    def html(self) -> str:
        def line(tag: str, cells: list[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        body = "".join(line("td", row) for row in self.rows)
        return f"<table><caption>{escape(self.title)}</caption>{line('th', self.headings)}{body}</table>"

    _repr_html_ = html


def printable(text: str) -> str:
    """Keep a user's text from moving a terminal's cursor."""
    return "".join(character if character.isprintable() else " " for character in text)


class Tabular:
    """A result that prints as a table, in notebooks too."""

    def table(self) -> TextTable:
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self.table())

    def _repr_html_(self) -> str:
        return self.table().html()


@dataclass(repr=False)
class Summary:
    """What `summary()` returns. Print it, or leave it as a notebook cell's result."""

    facts: dict[str, str]
    tables: list[TextTable]
    notes: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        width = max(map(len, self.facts), default=0)
        facts = "\n".join(f"{name:<{width}}  {printable(value)}" for name, value in self.facts.items())
        notes = "\n".join(f"Note: {printable(note)}" for note in self.notes)
        return "\n\n".join(filter(None, [facts, *map(str, self.tables), notes]))

    def _repr_html_(self) -> str:
        facts = "".join(f"<b>{escape(name)}</b>: {escape(value)}<br>" for name, value in self.facts.items())
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        return f"<p>{facts}</p>" + "".join(table.html() for table in self.tables) + notes


def p_text(p_value: float) -> str:
    return "<0.0001" if p_value < 1e-4 else f"{p_value:.4f}"


def listing(names: Iterable[str], most: int = 12) -> str:
    names = list(names)
    shown = ", ".join(repr(name[:40]) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def plural(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def figure(value: float) -> str:
    """Return four digits, with no exponent for the sizes of prices and counts."""
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"
