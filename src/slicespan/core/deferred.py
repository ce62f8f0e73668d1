"""A value that is worked out when it is first needed."""

from collections.abc import Callable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Deferred(Generic[Value]):
    """Pickling works the value out, so that a pickle holds the result and not the rows behind it."""

    def __init__(self, compute: Callable[[], Value]) -> None:
        self._compute = compute

    def __call__(self) -> Value:
        value = self._compute()
        self._compute = lambda: value
        return value

    def __reduce__(self) -> tuple[object, ...]:
        return known, (self(),)


def known(value: Value) -> Deferred[Value]:
    return Deferred(lambda: value)
