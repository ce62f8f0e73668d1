"""The errors that slicespan raises on purpose, and how their messages name options."""

import re
from collections.abc import Callable

#: Writes an option's name, and its value as a Python literal if it has one, for one interface.
OptionSpelling = Callable[[str, str | None], str]
_OPTION = re.compile(r"⟦(\w+)(?:=([^⟧]*))?⟧")


def option(name: str, value: object = ...) -> str:
    """Mark an option in a message, so that Python and the command line can each spell it their own way."""
    return f"⟦{name}⟧" if value is ... else f"⟦{name}={value!r}⟧"


def as_keyword(name: str, value: str | None) -> str:
    return name if value is None else f"{name}={value}"


def spelled(message: str, spelling: OptionSpelling = as_keyword) -> str:
    return _OPTION.sub(lambda match: spelling(match[1], match[2]), message)


class SlicespanError(Exception):
    """Base of every error that slicespan raises on purpose."""

    @property
    def message(self) -> str:
        """The text with its options still marked, for wrapping in another message."""
        return super().__str__()

    def spelled(self, spelling: OptionSpelling) -> str:
        """Return the text with its options written by `spelling`."""
        return spelled(self.message, spelling)

    def __str__(self) -> str:
        return spelled(self.message)


class DataError(SlicespanError, ValueError):
    """The data cannot be used as given. The command line exits with status 1."""


class TooLittleVariation(DataError):
    """The rows are sound, but too few or too alike for the fit that was asked."""


class OptionError(SlicespanError, ValueError):
    """An option is wrong, whatever the data. The command line exits with status 2."""


class ModelFileError(DataError):
    """A model file cannot be read or written."""


class FitWarning(UserWarning):
    """A fit succeeded, but there is something to know about it."""
