"""The errors that slicespan raises on purpose."""


class SlicespanError(Exception):
    """Base of every error that slicespan raises on purpose."""


class DataError(SlicespanError, ValueError):
    """The data cannot be used as given. The command line exits with status 1."""


class OptionError(SlicespanError, ValueError):
    """An option is wrong, whatever the data. The command line exits with status 2."""


class ModelFileError(DataError):
    """A model file cannot be read or written."""


class FitWarning(UserWarning):
    """A fit succeeded, but there is something to know about it."""
