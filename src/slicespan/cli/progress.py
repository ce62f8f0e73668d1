"""Progress on standard error: a live line in a terminal, and an occasional line in a log."""

import sys
import threading
import time
from typing import Self

import click

from .startup import start_arrow_without_pandas

_QUIET_SECONDS, _LOG_SECONDS = 3.0, 15.0


class Progress:
    def __init__(self, stage: str, live: bool = True) -> None:
        """`live` is false where results are printed meanwhile."""
        self._stage, self._rows = stage, ""
        self._passes, self._done = 0, float("inf")
        self._finished = threading.Event()
        self._thread = threading.Thread(
            target=self._show_live if live and sys.stderr.isatty() else self._log, daemon=True
        )

    def stage(self, text: str) -> None:
        self._stage, self._rows = text, ""

    def rows(self, done: int, total: int | None) -> None:
        self._passes += done <= self._done
        self._done = done
        self._rows = f": pass {self._passes}, {done:,}{f' of {total:,}' if total else ''} rows"

    def __enter__(self) -> Self:
        start_arrow_without_pandas()
        self._started = time.monotonic()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        self._thread.join()

    def _text(self) -> str:
        return f"{self._stage}{self._rows} ({time.monotonic() - self._started:.0f} s)"

    def _log(self) -> None:
        wait = _QUIET_SECONDS
        while not self._finished.wait(wait):
            click.echo(self._text(), err=True)
            wait = _LOG_SECONDS

    def _show_live(self) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

        spinner = Spinner("dots")
        with Live(
            spinner,
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        ):
            while not self._finished.wait(0.1):
                spinner.update(text=Text(self._text()))
