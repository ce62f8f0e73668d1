"""Decide which columns of a table play which part."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from ..errors import DataError, OptionError
from ..model.schema import Schema
from ..tables import listing
from .readers.table import NUMBER, NoRows, Table, plain


@dataclass
class Selection:
    predictors: list[str]
    targets: list[str]
    #: The columns that give weights, a covariate's levels and cross-validation groups, by `Chunk` field.
    extras: dict[str, str]
    #: The targets and extras that are read as labels.
    labelled: set[str]
    #: Each column that is no predictor for its kind, with that kind.
    unused: dict[str, str] = field(default_factory=dict)

    def schema(self) -> Schema:
        labels = bool(self.labelled.intersection(self.targets))
        return Schema(
            len(self.predictors),
            self.predictors,
            len(self.targets),
            labels,
            "level" in self.extras,
            "w" in self.extras,
        )


class ExactNames(list[str]):
    """A model's predictors: each must be there, none is a pattern, and they keep their order and spelling."""


def as_list(names: str | Sequence[str] | None) -> list[str]:
    if isinstance(names, list):
        return names  # Not a copy, which would lose the type `ExactNames`.
    return [names] if isinstance(names, str) else list(() if names is None else names)


def select(
    table: Table,
    targets: Sequence[str],
    columns: Sequence[str],
    exclude: Sequence[str],
    extras: dict[str, str],
) -> Selection:
    """Take as predictors the numeric columns that are asked for and have no other part."""
    targets = table.resolve(_split(table, targets))
    extras = {role: table.resolve([name])[0] for role, name in extras.items()}
    taken = [*targets, *extras.values()]
    if len(set(targets)) < len(targets) or set(targets) & set(extras.values()):
        raise OptionError("A target column cannot be named twice, or play another part too.")
    labelled = {name for name in targets if table.kinds[name] == "text"}
    if labelled and len(labelled) < len(targets):
        raise DataError(
            f"Targets must be all numbers or all labels, but only {listing(labelled)} holds text."
        )
    if unusable := [name for name in targets if table.kinds[name] in ("date", "not numbers")]:
        raise DataError(
            f"The target {unusable[0]!r} holds {table.kinds[unusable[0]]}s, not numbers or labels."
        )
    labelled |= {name for role, name in extras.items() if role != "w"}
    if isinstance(columns, ExactNames):
        used = {*table.resolve(columns), *taken}
        unused = {name: kind for name, kind in table.kinds.items() if kind != NUMBER and name not in used}
        return Selection(list(columns), targets, extras, labelled, unused)
    named, matched = _matching(table, columns)
    left_out = {*taken, *(name for found in _matching(table, exclude) for name in found)}
    asked = [name for name in (dict.fromkeys([*matched]) if columns else table.kinds) if name not in left_out]
    # A column named outright is used whatever it looks like, and fails there if it holds no numbers.
    predictors = [name for name in asked if table.kinds[name] == NUMBER or name in named]
    unused = {name: table.kinds[name] for name in asked if table.kinds[name] != NUMBER and name not in named}
    if not table.has_rows:
        raise NoRows(f"{table.label} has no rows of data below its header.")
    if not predictors:
        others = f"The others are {listing(unused)}." if unused else ""
        raise DataError(f"{table.label} has no numeric column left to use as a predictor. {others}")
    return Selection(predictors, targets, extras, labelled, unused)


def _split(table: Table, entries: Sequence[str]) -> list[str]:
    """Split entries at commas, unless the whole entry is a column's name."""
    return [
        part.strip()
        for entry in entries
        for part in ([entry] if table.find(entry) else entry.split(","))
        if part.strip()
    ]


def _matching(table: Table, entries: Sequence[str]) -> tuple[set[str], list[str]]:
    """Return the columns that are named outright, and all that names or patterns match."""
    named, matched = set(), []
    for entry in _split(table, entries):
        if own := table.find(entry):
            named.add(own)
            matched.append(own)
        else:
            found = [name for name in table.kinds if fnmatchcase(plain(name), plain(entry))]
            matched += found or table.resolve([entry])
    return named, matched
