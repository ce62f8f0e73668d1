"""How a table's columns become X and y. It is learned once, stored, and replayed on new data."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..core.arrays import Array, placed_like, to_host
from ..core.chunk import Chunk
from .labels import hashed_numbers
from .preprocessing import Transform, preprocessed
from .schema import Schema


class Roles(NamedTuple):
    """What the columns of a file are besides predictors. Arrays have none of this."""

    targets: tuple[str, ...] = ()
    weights: str | None = None
    covariate: str | None = None
    #: The user's own marks of a missing value.
    missing: tuple[str, ...] = ()


@dataclass(frozen=True)
class Design:
    #: The predictors and the response, as they are given.
    inputs: Schema
    roles: Roles = field(default_factory=Roles)
    transforms: tuple[Transform, ...] = ()
    #: The fields of a chunk, "y" or "level", whose labels the fit knew by `hashed_numbers`.
    hashed_fields: tuple[str, ...] = ()

    @property
    def schema(self) -> Schema:
        """The columns of X, as a method sees them."""
        return self.inputs

    @property
    def changes_columns(self) -> bool:
        return bool(self.transforms)

    def gives_same_columns(self, other: "Design") -> bool:
        def described(design: Design) -> tuple[object, ...]:
            steps = [
                (name, None if learned is None else learned.tolist()) for name, learned in design.transforms
            ]
            return design.schema.n_features, design.schema.names, steps, design.hashed_fields

        return described(self) == described(other)

    def encode(self, X: Any) -> Array:
        """Return X for rows of the inputs."""
        if not self.changes_columns:
            return X
        return placed_like(preprocessed(self.transforms, self.inputs, to_host(X)), X)

    def encode_rows(self, rows: Chunk) -> Chunk:
        return self.with_known_labels(rows)._replace(X=self.encode(rows.X))

    def with_known_labels(self, rows: Chunk) -> Chunk:
        labels = {name: getattr(rows, name) for name in self.hashed_fields}
        hashed: dict[str, Any] = {
            name: hashed_numbers(own) for name, own in labels.items() if own is not None
        }
        return rows._replace(**hashed)
