"""Decide which columns of a table play which part."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property

from ..errors import DataError, OptionError, option
from ..model.design import Roles
from ..model.expressions import Expression, parse, sources_of
from ..model.schema import Schema, numeric_axis
from ..tables import listing
from .readers.table import JOINED, NUMBER, NoRows, Table, plain
from .source import RESPONSE

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Selection:
    predictors: list[str]
    roles: Roles
    #: Each column that is no predictor for its kind, with that kind.
    unused: dict[str, str] = field(default_factory=dict)
    #: False where a model is applied: every row then gets a result, whatever the filter says.
    filters: bool = True
    #: Whether this is a quick look at y and the factors, ahead of a pass over all of X.
    responses_only: bool = False
    #: Whether the target is written as true and false.
    truth: bool = False

    @property
    def targets(self) -> list[str]:
        return list(self.roles.targets)

    @cached_property
    def used(self) -> list[str]:
        """The columns of a chunk."""
        roles = self.roles
        return [
            *self.predictors,
            *roles.targets,
            *filter(None, (roles.weights, roles.covariate, roles.groups)),
        ]

    @cached_property
    def schema(self) -> Schema:
        roles, labelled = self.roles, set(self.roles.labelled)
        return Schema(
            len(self.predictors),
            self.predictors,
            len(roles.targets),
            bool(labelled.intersection(roles.targets)),
            roles.covariate is not None,
            roles.weights is not None,
            factors={position: "text" for position, name in enumerate(self.predictors) if name in labelled},
            truth=self.truth,
        )

    def tallied(self) -> dict[int, str]:
        """Return the columns whose labels are counted, by their position."""
        factors = {position: self.predictors[position] for position in self.schema.factors}
        return factors | (
            {RESPONSE: self.roles.targets[0]} if self.schema.labels and self.schema.n_responses == 1 else {}
        )

    def columns_to_read(self) -> tuple[list[str], list[str]]:
        """Return the file's columns that are read as numbers, and those that are read as labels."""
        roles = self.roles
        filters = [roles.where] if roles.where else []
        needed = sources_of([*self.used, *(name for own in filters for name in own.columns())], roles.derived)
        computed_on = {name for own in [*filters, *roles.derived.values()] for name in own.numeric_columns()}
        labels = {*roles.labelled, roles.covariate, roles.groups} - computed_on - {roles.weights}
        read = [name for name in needed if name not in roles.derived]
        return [name for name in read if name not in labels], [name for name in read if name in labels]

    def for_responses(self) -> "Selection":
        return replace(
            self,
            predictors=[self.predictors[position] for position in self.schema.factors],
            responses_only=True,
        )

    def unlabelled(self, table: Table) -> "Selection":
        """Return the selection for applying a model.

        The filter stays, where it can, only to excuse rows from checks.
        """
        roles = replace(self.roles, targets=(), weights=None, covariate=None, groups=None)
        needed = sources_of(roles.where.columns(), roles.derived) if roles.where else []
        if any(name not in roles.derived and table.kinds.get(name, JOINED) == JOINED for name in needed):
            roles = replace(roles, where=None)
        return replace(self, roles=roles, filters=False)


def as_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(() if names is None else names)


def parse_derived(add: "Names | Mapping[str, str]") -> dict[str, Expression]:
    entries = [f"{name}={text}" for name, text in add.items()] if isinstance(add, Mapping) else as_list(add)
    derived = {}
    for entry in entries:
        match = re.fullmatch(r"\s*(?:`([^`]+)`|([^=<>!`]*[^=<>!`\s]))\s*=(?!=)(.*)", entry, re.DOTALL)
        if not match or (match[1] or match[2]) in derived:
            raise OptionError(
                f"{option('add')} takes NAME=EXPRESSION, with a new name each time, not {entry[:200]!r}."
            )
        derived[match[1] or match[2]] = parse(match[3].strip())
    return derived


class _Columns:
    """A table's columns, followed by the derived ones."""

    def __init__(self, table: Table, derived: Mapping[str, Expression]) -> None:
        self.table, self.kinds, self.derived = table, dict(table.kinds), dict[str, Expression]()
        self.worded = set[str]()
        for name, expression in derived.items():
            if name in self.kinds:
                raise OptionError(
                    f"{option('add')}: {table.label} already has a column {name!r}. Choose another name."
                )
            self.derived[name] = self.checked(expression)
            self.kinds[name] = NUMBER

    def find(self, name: str) -> str | None:
        return name if name in self.derived else self.table.find(name)

    def resolve(self, name: str) -> str:
        return name if name in self.derived else self.table.resolve([name])[0]

    def is_text(self, name: str) -> bool:
        return name not in self.derived and self.table.holds_text(name)

    def checked(self, expression: Expression) -> Expression:
        """Return an expression with the table's own spelling of its columns, having checked their kinds."""
        try:
            expression = expression.renamed({name: self.resolve(name) for name in expression.columns()})
        except DataError as error:
            raise expression.refusal(f"{error.message} Text goes in quotes.") from None
        for name in expression.numeric_columns():
            if self.is_text(name) or self.kinds[name] in ("date", "not numbers"):
                raise expression.refusal(
                    f"{name!r} holds no numbers, and can only be compared, with ==, != or in."
                )
        self.worded |= {
            name for name in expression.columns() if self.is_text(name) or self.kinds[name] == "date"
        }
        self.worded |= {name for name in expression.text_columns() if self.kinds[name] != NUMBER}
        return expression

    def split(self, entries: Sequence[str]) -> list[str]:
        """Split entries at commas, unless the whole entry is a column's name."""
        parts = (
            part.strip() for entry in entries for part in ([entry] if self.find(entry) else entry.split(","))
        )
        return [part for part in parts if part]

    def matching(self, entries: Sequence[str]) -> tuple[set[str], list[str]]:
        """Return the columns that are named outright, and all that names, patterns or ranges match."""
        named, matched = set(), []
        for entry in self.split(entries):
            if own := self.find(entry):
                named.add(own)
            found = [own] if own else [name for name in self.kinds if fnmatchcase(plain(name), plain(entry))]
            matched += found or (
                self._between(*entry.split(":")) if entry.count(":") == 1 else [self.resolve(entry)]
            )
        return named, list(dict.fromkeys(matched))

    def _between(self, first: str, last: str) -> list[str]:
        """Return a range of columns: by their numbers where the ends differ only by one, and else by position."""
        if (ends := numeric_axis([plain(first), plain(last)])) is not None:
            axes = {name: numeric_axis([plain(first), plain(name)]) for name in self.kinds}
            if found := [
                name
                for name, axis in axes.items()
                if axis is not None and ends.min() <= axis[1] <= ends.max()
            ]:
                return found
        names = list(self.kinds)
        low, high = sorted(names.index(self.resolve(end.strip())) for end in (first, last))
        return names[low : high + 1]


def select(table: Table, asked: Roles, columns: Names = None, exclude: Names = None) -> Selection:
    """Take as predictors the numeric columns and factors that are asked for, and have no other part."""
    own = _Columns(table, asked.derived)
    targets = [own.resolve(name) for name in own.split(asked.targets)]
    extras = [
        name and own.resolve(name) for name in (asked.weights, asked.covariate, asked.groups, asked.key)
    ]
    where, categorical = asked.where and own.checked(asked.where), own.matching(asked.categorical)[1]
    if len(set(targets)) < len(targets) or set(targets) & set(extras):
        raise OptionError("A target column cannot be named twice, or play another part too.")
    classes = [name for name in targets if own.is_text(name) or name in categorical]
    if classes and len(classes) < len(targets):
        raise DataError(
            f"Targets must be all numbers or all labels, but only {listing(classes)} holds labels."
        )
    if unusable := [
        name for name in targets if own.kinds[name] in ("date", "not numbers") and name not in classes
    ]:
        raise DataError(f"The target {unusable[0]!r} holds {own.kinds[unusable[0]]}s, not numbers or labels.")
    named, matched = own.matching(as_list(columns))
    named |= set(categorical)
    left_out = {*targets, *extras, *own.matching(as_list(exclude))[1]}
    wanted = [
        name
        for name in dict.fromkeys([*(matched if columns else own.kinds), *categorical])
        if name not in left_out
    ]
    # A column that is named outright is used whatever it looks like.
    reasons = own.kinds | _leaks(targets, own.derived)
    predictors = [name for name in wanted if reasons[name] == NUMBER or name in named]
    unused = {
        name: reasons[name] for name in wanted if reasons[name] not in (NUMBER, JOINED) and name not in named
    }
    if not table.has_rows:
        raise NoRows(f"{table.label} has no rows of data below its header.")
    if not predictors:
        others = f"The others are {listing(unused)}." if unused else ""
        raise DataError(f"{table.label} has no numeric column left to use as a predictor. {others}")
    labelled = tuple(
        dict.fromkeys([*classes, *categorical, *filter(own.is_text, predictors), *sorted(own.worded)])
    )
    weights, covariate, groups, key = extras
    roles = Roles(
        tuple(targets),
        weights,
        covariate,
        groups,
        key,
        asked.missing,
        own.derived,
        where,
        labelled,
        tuple(categorical),
        asked.fill,
    )
    return Selection(predictors, roles, unused, truth=bool(table.booleans.intersection(targets)))


def _leaks(targets: list[str], derived: dict[str, Expression]) -> dict[str, str]:
    """Return the columns that give a target away: those that it is made from, and those made from it."""
    leaks: dict[str, str] = {}
    for target in targets:
        made_from = sources_of([target], derived)
        leaks |= dict.fromkeys(made_from, "the target is made from it")
        roots = set(made_from) - set(derived)
        leaks |= {
            name: "made from the target"
            for name in derived
            if roots <= set(sources_of([name], derived)) and name not in made_from
        }
    return leaks


def replayed(table: Table, predictors: list[str], roles: Roles) -> Selection:
    """Return the selection of a model's own columns, which keep their order and spelling."""
    selection = Selection(predictors, roles)
    read = [name for name in predictors if name not in roles.derived]
    known = {*roles.derived, *read}
    others = [name for name in sources_of(selection.used, roles.derived) if name not in known]
    used = {*table.resolve(read), *table.resolve(others)}
    return replace(
        selection,
        unused={
            name: kind
            for name, kind in table.kinds.items()
            if kind not in (NUMBER, JOINED) and name not in used
        },
    )
