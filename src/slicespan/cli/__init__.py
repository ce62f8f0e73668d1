"""The command line. Commands import the library only when they run, so that `--help` is quick."""

import os
import signal
import sys
import warnings
from typing import Any

import click

from .. import FitWarning, OptionError, SlicespanError, __version__
from ..tables import printable
from . import apply, demo, dimension, evaluate, fit, merge, report, show, stream
from .printing import as_flag


class _Commands(click.Group):
    """Turns every failure into one line on standard error."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                # A fit's notes are printed with its summary.
                warnings.simplefilter("ignore", FitWarning)
                return super().invoke(ctx)
        except (click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except KeyboardInterrupt:
            status, message = 130, "Interrupted."
        except click.UsageError as error:
            status, message = 2, f"{error.format_message()} See '{(error.ctx or ctx).command_path} --help'."
        except SlicespanError as error:
            status, message = 2 if isinstance(error, OptionError) else 1, error.spelled(as_flag)
        except MemoryError:
            status = 1
            message = "The machine ran out of memory. Use fewer columns or slices, or --method sir."
        except OSError as error:
            status, message = 1, f"{error.filename or 'Input or output'}: {error.strerror or error}."
        except Exception as error:
            if os.environ.get("SLICESPAN_DEBUG"):
                raise
            status, message = 1, f"Unexpected {type(error).__name__}: {error}. SLICESPAN_DEBUG=1 shows where."
        click.echo("Error: " + " ".join(printable(message).split()), err=True)
        raise click.exceptions.Exit(status)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="slicespan")
def commands() -> None:
    """Find the few combinations of a table's columns that carry what they say about a response.

    Start with 'slicespan demo', then 'slicespan fit FILE --target COLUMN'.
    """


for command in (
    demo.demo, fit.fit, show.show, apply.transform, apply.predict, evaluate.evaluate,
    dimension.dimension, stream.stream, merge.merge, report.report,
):  # fmt: skip
    commands.add_command(command)


def main() -> None:
    # A polite kill unwinds as Ctrl-C does, so that drafts of files are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for output in (sys.stdout, sys.stderr):
        # Windows gives a pipe or a file a code page that lacks α and λ.
        output.reconfigure(encoding=None if output.isatty() else "utf-8", errors="replace")  # type: ignore[union-attr]
    # Patterns such as "nm*" name columns. The readers expand those that name files.
    commands(prog_name="slicespan", windows_expand_args=False)
