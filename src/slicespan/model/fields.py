"""The kinds of field that a model file has. Each writes a value as JSON, and checks it on reading it back."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.deferred import known
from ..errors import ModelFileError


class Malformed(ValueError):
    """A field is missing, or holds what it may not."""


@dataclass(frozen=True)
class Place:
    """Where a field stands, the archive's arrays, and the sizes that names such as "p" have there."""

    path: str
    arrays: dict[str, Array]
    sizes: dict[str, int]

    def at(self, key: object) -> "Place":
        return Place(f"{self.path}.{key}", self.arrays, self.sizes)

    def require(self, holds: object, what: str) -> None:
        if not holds:
            raise Malformed(f"{self.path} must be {what}")

    def require_size(self, name: str | int | None, size: int) -> None:
        """The first field of a record that names a size fixes it for the rest of that record."""
        expected = self.sizes.setdefault(name, size) if isinstance(name, str) else name
        self.require(expected in (None, size), f"of size {expected}, not {size}")


class Field(ABC):
    def write(self, value: Any, place: Place) -> Any:
        return value.item() if isinstance(value, np.generic) else value

    @abstractmethod
    def read(self, node: Any, place: Place) -> Any:
        """Return the value, or raise `Malformed`."""


class Scalar(Field):
    def __init__(self, what: str, allows: Callable[[Any], bool]) -> None:
        self._what, self._allows = what, allows

    def read(self, node: Any, place: Place) -> Any:
        place.require(self._allows(node), self._what)
        return node


def one_of(*words: str) -> Scalar:
    return Scalar(f"one of {', '.join(words)}", lambda node: isinstance(node, str) and node in words)


TEXT = Scalar("text", lambda node: type(node) is str)
FLAG = Scalar("true or false", lambda node: type(node) is bool)
COUNT = Scalar("a count", lambda node: type(node) is int and 0 <= node < 2**63)
INTEGER = Scalar("a whole number", lambda node: type(node) is int and abs(node) < 2**63)


class _Number(Field):
    """JSON has no infinity or NaN, so those are written as words."""

    def write(self, value: Any, place: Place) -> Any:
        return super().write(value, place) if math.isfinite(value) else str(float(value))

    def read(self, node: Any, place: Place) -> Any:
        place.require(type(node) in (int, float) or node in ("inf", "-inf", "nan"), "a number")
        return float(node) if isinstance(node, str) else node


NUMBER = _Number()


class Numbers(Field):
    """An array, kept as a member of the archive. Each side is a size, the name of one, or None for any."""

    def __init__(self, *sides: str | int | None, kind: str = "f", finite: bool = True) -> None:
        self._sides, self._kind, self._finite = sides, kind, finite

    def write(self, value: Any, place: Place) -> Any:
        place.arrays[member := f"a{len(place.arrays)}"] = np.asarray(
            value, float if self._kind == "f" else None
        )
        return member

    def read(self, node: Any, place: Place) -> Any:
        place.require(isinstance(node, str) and node in place.arrays, "the name of an array")
        array = place.arrays[node]
        place.require(
            (array.ndim, array.dtype.kind) == (len(self._sides), self._kind), "another kind of array"
        )
        for name, size in zip(self._sides, array.shape):
            place.require_size(name, size)
        place.require(not self._finite or np.isfinite(array).all(), "finite")
        return array


class Maybe(Field):
    def __init__(self, field: Field) -> None:
        self._field = field

    def write(self, value: Any, place: Place) -> Any:
        return None if value is None else self._field.write(value, place)

    def read(self, node: Any, place: Place) -> Any:
        return None if node is None else self._field.read(node, place)


class Many(Field):
    """A list, or a tuple, of one kind of field."""

    def __init__(
        self, field: Field, size: str | int | None = None, collect: Callable[[Any], Any] = list
    ) -> None:
        self._field, self._size, self._collect = field, size, collect

    def write(self, value: Any, place: Place) -> Any:
        return [self._field.write(item, place) for item in value]

    def read(self, node: Any, place: Place) -> Any:
        place.require(isinstance(node, list), "a list")
        place.require_size(self._size, len(node))
        return self._collect(self._field.read(item, place) for item in node)


class ByName(Field):
    """A mapping from any text to one kind of field."""

    def __init__(self, field: Field) -> None:
        self._field = field

    def write(self, value: Any, place: Place) -> Any:
        return {key: self._field.write(item, place.at(key)) for key, item in value.items()}

    def read(self, node: Any, place: Place) -> Any:
        place.require(isinstance(node, dict), "a mapping")
        return {key: self._field.read(item, place.at(key)) for key, item in node.items()}


class Record(Field):
    """A dataclass or a named tuple. The keys stand for its leading attributes in order, whatever those are called.

    Attributes past the last key are never saved. A plain `tuple` takes as many items as there are keys.
    """

    def __init__(self, kind: type, /, **fields: Field) -> None:
        self.kind, self._fields = kind, fields

    def write(self, value: Any, place: Place) -> Any:
        items = value if isinstance(value, tuple) else (getattr(value, name) for name in value.__match_args__)
        return {
            key: field.write(item, place.at(key)) for (key, field), item in zip(self._fields.items(), items)
        }

    def read(self, node: Any, place: Place) -> Any:
        place.require(isinstance(node, dict), "a record")
        if odd := node.keys() ^ self._fields.keys():
            raise Malformed(
                f"{place.path}.{min(odd)} is {'missing' if min(odd) in self._fields else 'no known field'}"
            )
        place = replace(place, sizes=dict(place.sizes))
        items = [field.read(node[key], place.at(key)) for key, field in self._fields.items()]
        return tuple(items) if self.kind is tuple else self.kind(*items)


class Either(Field):
    """One of several records, written as {tag: record}."""

    def __init__(self, **records: Record) -> None:
        self._records = records

    def write(self, value: Any, place: Place) -> Any:
        for tag, record in self._records.items():
            if type(value) is record.kind:
                return {tag: record.write(value, place.at(tag))}
        raise _needs_pickle(value, place)

    def read(self, node: Any, place: Place) -> Any:
        tagged = isinstance(node, dict) and len(node) == 1 and node.keys() <= self._records.keys()
        place.require(tagged, f"one of {', '.join(self._records)}")
        ((tag, record),) = node.items()
        return self._records[tag].read(record, place.at(tag))


class Converted(Field):
    """A field whose value is changed on its way into the file, or out of it."""

    def __init__(
        self,
        field: Field,
        writing: Callable[[Any], Any] = lambda value: value,
        reading: Callable[[Any], Any] = lambda value: value,
    ) -> None:
        self._field, self._writing, self._reading = field, writing, reading

    def write(self, value: Any, place: Place) -> Any:
        return self._field.write(self._writing(value), place)

    def read(self, node: Any, place: Place) -> Any:
        return self._reading(self._field.read(node, place))


def deferred(field: Field) -> Field:
    return Converted(field, lambda value: value(), known)


class Sizing(Converted):
    """A field whose value fixes sizes for the fields after it."""

    def __init__(self, field: Field, sizes: Callable[[Any], dict[str, int]]) -> None:
        super().__init__(field)
        self._sizes = sizes

    def read(self, node: Any, place: Place) -> Any:
        value = super().read(node, place)
        place.sizes.update(self._sizes(value))
        return value


class Unsized(Converted):
    """A field whose sizes have nothing to do with those of the same name around it."""

    def read(self, node: Any, place: Place) -> Any:
        return super().read(node, replace(place, sizes={}))


class Later(Field):
    """A field that is looked up on first use: one that holds itself, or one that few files need."""

    def __init__(self, look_up: Callable[[], Field]) -> None:
        self._look_up = look_up

    @cached_property
    def _field(self) -> Field:
        return self._look_up()

    def write(self, value: Any, place: Place) -> Any:
        return self._field.write(value, place)

    def read(self, node: Any, place: Place) -> Any:
        return self._field.read(node, place)


class _Option(Field):
    """The value of an option: null, a flag, text, a finite number, or a sequence of numbers."""

    def write(self, value: Any, place: Place) -> Any:
        if isinstance(value, list | tuple | np.ndarray) and np.ndim(value):
            return [self.write(item, place) for item in value]
        value = value.item() if isinstance(value, np.generic | np.ndarray) else value
        if not isinstance(value, bool | int | float | str | None):
            raise _needs_pickle(value, place)
        return value

    def read(self, node: Any, place: Place) -> Any:
        if isinstance(node, list):
            return tuple(NUMBER.read(item, place) for item in node)
        place.require(not isinstance(node, dict), "an option's value")
        return node


OPTION = _Option()


def _needs_pickle(value: Any, place: Place) -> ModelFileError:
    name = getattr(value, "__name__", type(value).__name__)
    return ModelFileError(
        f"{place.path} is {name}, which cannot be saved without pickle. Use a built-in one."
    )
