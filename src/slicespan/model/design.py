"""How a table's columns become X and y. It is learned once, stored, and replayed on new data."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core.arrays import Array, placed_like, to_host
from ..core.chunk import Chunk
from ..errors import DataError
from .expressions import Expression
from .factors import Levels
from .labels import hashed_numbers, label_value
from .preprocessing import Transform, preprocessed
from .schema import Schema


@dataclass(frozen=True)
class Roles:
    """How a file's columns are read, and what they are besides predictors. Arrays have none of this."""

    targets: tuple[str, ...] = ()
    weights: str | None = None
    covariate: str | None = None
    groups: str | None = None
    #: The column by which a second file, with the target, is joined.
    key: str | None = None
    #: The user's own marks of a missing value.
    missing: tuple[str, ...] = ()
    derived: dict[str, Expression] = field(default_factory=dict)
    where: Expression | None = None
    #: The columns whose values are labels, and those of them that the user declared so.
    labelled: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    fill: bool = False


@dataclass(frozen=True)
class Design:
    #: The predictors and the response, with derived columns made and labels as codes.
    inputs: Schema
    roles: Roles = field(default_factory=Roles)
    #: By input: a factor's levels.
    factors: dict[int, Levels] = field(default_factory=dict)
    classes: Levels | None = None
    #: Where gaps are filled: the median of each numeric input, and the inputs whose gaps have an indicator.
    medians: Array | None = None
    gapped: tuple[int, ...] = ()
    #: Of the numeric inputs.
    transforms: tuple[Transform, ...] = ()
    #: The fields of a chunk, "y" or "level", whose labels the fit knew by `hashed_numbers`.
    hashed_fields: tuple[str, ...] = ()

    @cached_property
    def numeric(self) -> Array:
        """The positions of the inputs that are no factors."""
        return np.delete(np.arange(self.inputs.n_features), list(self.factors))

    @cached_property
    def numeric_schema(self) -> Schema:
        return (
            Schema(len(self.numeric), [self.inputs.name(k) for k in self.numeric.tolist()])
            if self.factors
            else self.inputs
        )

    @cached_property
    def schema(self) -> Schema:
        """The columns of X, as a method sees them.

        A factor's indicators stand in its place, and a gap's after its column.
        """
        if not (self.factors or self.gapped):
            return self.inputs
        names, terms = list[str](), {}
        for position, name in enumerate(self.inputs.column_names()):
            own = [name, *[f"missing({name})"] * (position in self.gapped)]
            if position in self.factors:
                own = [f"{name}={label}" for label in self.factors[position].indicated]
            terms[name] = list(range(len(names), len(names) + len(own)))
            names += own
        return replace(self.inputs, n_features=len(names), names=names, factors={}, terms=terms)

    @cached_property
    def starts(self) -> Array:
        """The first column of X that stands for each input."""
        return np.array([columns[0] for columns in self.schema.columns_by_term().values()])

    @property
    def changes_columns(self) -> bool:
        return bool(self.transforms or self.factors) or self.medians is not None

    def encode(self, inputs: Any) -> Array:
        """Return X for rows of the inputs."""
        if not self.changes_columns:
            return inputs
        given = to_host(inputs).astype(float, copy=False)
        numbers = self.filled(given[:, self.numeric] if self.factors else given)
        numbers = preprocessed(self.transforms, self.numeric_schema, numbers)
        if self.schema is self.inputs:
            return placed_like(numbers, inputs)
        X, done = np.empty((len(given), self.schema.n_features)), 0
        for run in np.split(places := self.starts[self.numeric], np.flatnonzero(np.diff(places) > 1) + 1):
            X[:, run[0] if len(run) else 0 :][:, : len(run)] = numbers[:, done : done + len(run)]
            done += len(run)
        for position, levels in self.factors.items():
            if self.medians is None and np.isnan(given[:, position]).any():
                raise DataError(
                    f"X holds a missing value in {self.inputs.describe(position)}. Drop or fill those rows first."
                )
            X[:, self.starts[position] :][:, : len(levels.indicated)] = levels.indicators(given[:, position])
        for position in self.gapped:
            X[:, self.starts[position] + 1] = np.isnan(given[:, position])
        return placed_like(X, inputs)

    def filled(self, numbers: Array) -> Array:
        if self.medians is None or not (gaps := np.isnan(numbers)).any():
            return numbers
        return np.where(gaps, self.medians, numbers)

    def class_labels(self) -> dict[float, Any]:
        """Return the label of each code of y. A file's labels are the numbers or truth values that they all spell."""
        assert self.classes is not None
        values = [label_value(label) if self.roles.targets else label for label in self.classes.labels]
        return dict(
            zip(
                self.classes.codes.tolist(),
                values if len(set(map(type, values))) == 1 else self.classes.labels,
            )
        )

    def unseen(self, inputs: Array) -> Array:
        """Say of each row, and each factor, whether it holds a level that the fit never saw."""
        found = [levels.positions(inputs[:, position]) < 0 for position, levels in self.factors.items()]
        return np.array(found, dtype=bool).reshape(len(found), len(inputs)).T

    def unlike_the_fit(self, inputs: Array) -> Array:
        """Say which rows have a level that the fit never saw, or a gap in a column that had none."""
        whole = np.setdiff1d(self.numeric, self.gapped) if self.medians is not None else self.numeric[:0]
        return np.asarray(np.hstack([self.unseen(inputs), np.isnan(inputs[:, whole])]).any(axis=1))

    def encode_rows(self, rows: Chunk) -> Chunk:
        return self.with_known_labels(rows)._replace(X=self.encode(rows.X))

    def with_known_labels(self, rows: Chunk) -> Chunk:
        labels = {name: getattr(rows, name) for name in self.hashed_fields}
        hashed: dict[str, Any] = {
            name: hashed_numbers(own) for name, own in labels.items() if own is not None
        }
        return rows._replace(**hashed)

    def prepares_alike(self, other: "Design") -> bool:
        """Say whether two designs differ in nothing but their levels."""

        def described(design: Design) -> tuple[object, ...]:
            learned = [
                None if own is None else own.tolist()
                for own in (design.medians, *(t.learned for t in design.transforms))
            ]
            derived = {name: expression.tree for name, expression in design.roles.derived.items()}
            columns = design.inputs.n_features, design.inputs.names, list(design.factors), design.gapped
            return *columns, derived, [step.name for step in design.transforms], learned, design.hashed_fields

        return described(self) == described(other)

    def with_levels(self, factors: dict[int, Levels], classes: Levels | None) -> "Design":
        """Return the design with further rows' levels and classes added to its own."""
        joined = {
            position: own | factors[position] if position in factors else own
            for position, own in self.factors.items()
        }
        return replace(
            self, factors=joined, classes=self.classes | classes if self.classes and classes else self.classes
        )

    def recoding(self, wider: "Design") -> tuple[Array, Array]:
        """Return A and b such that this design's X becomes X A + b under one that has all its levels."""
        matrix, shift = (
            np.zeros((self.schema.n_features, wider.schema.n_features)),
            np.zeros(wider.schema.n_features),
        )
        terms = zip(self.schema.columns_by_term().values(), wider.schema.columns_by_term().values())
        for position, (own, theirs) in enumerate(terms):
            if position not in self.factors:
                matrix[own, theirs] = 1
                continue
            baseline, *others = wider.factors[position].indicators(self.factors[position].codes)
            shift[theirs] = baseline
            if others:
                matrix[np.ix_(own, theirs)] = others - baseline
        return matrix, shift
