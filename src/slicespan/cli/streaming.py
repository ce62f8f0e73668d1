"""One run of `slicespan stream`: lock the state, take in what is new, and save as it goes."""

import glob
import hashlib
import sys
import time
from pathlib import Path
from typing import Any

import click
from filelock import FileLock, Timeout

import slicespan

from ..data.blocks import Ledger, cut
from ..data.files import FileSource
from ..data.formats import expand
from ..data.formats.table import STDIN, plain
from ..data.source import MemorySource
from ..errors import DataError, OptionError
from ..estimators.summary import printable
from . import building, describing
from .progress import Progress

# Saving after every block would cost more than fitting it.
_SAVE_SECONDS = 1.0


def run(
    state: Path, files: tuple[str, ...], page: Path | None, as_json: bool, options: dict[str, Any]
) -> None:
    paths = [path for path, _ in expand(files)]
    if paths == [STDIN] and sys.stdin.isatty():
        raise OptionError("Give the files to take in, or pipe rows to standard input.")
    building.check_outputs([state, page], paths)
    lock = FileLock(state.resolve().with_name(f".{state.resolve().name}.lock"))
    try:
        lock.acquire(timeout=1)
    except Timeout:
        click.echo(f"Waiting for another run on {state}.", err=True)
        lock.acquire()
    try:
        # A killed run may have left a draft. Under the lock, no other run is writing one.
        for draft in state.resolve().parent.glob(f".{glob.escape(state.resolve().name)}.????????.part"):
            draft.unlink()
        session = _Run(state, options, as_json)
        for path in paths:
            session.take_file(path)
    finally:
        lock.release()
    if not hasattr(session.stream, "_schema"):
        raise DataError("No complete row was found, so no state was made.")
    if page:
        from .reporting import write_report

        write_report(page, session.stream, None)
    if as_json:
        describing.echo_json(describing.model_record(session.stream) | {"blocks": session.records})


class _Run:
    def __init__(self, state: Path, options: dict[str, Any], as_json: bool) -> None:
        self.state, self.options, self.as_json = state, options, as_json
        self.stream = self._resumed() if state.exists() else self._begun()
        self.known: dict[str, Any] = getattr(self.stream, "about_", {})
        self.taken = self.known.setdefault("taken", {"files": {}})
        self.records: list[dict[str, Any]] = []
        self._printed, self._saved_at = 0, time.monotonic()

    def _begun(self) -> Any:
        if not self.options["target"]:
            raise OptionError(f"{self.state} does not exist yet, so --target is needed to begin it.")
        estimator = building.named_estimator(self.options["method"] or "sir", self.options)
        return slicespan.StreamSIR(
            estimator, combine=self.options["combine"] or "regimes", half_life=self.options["half_life"]
        )

    def _resumed(self) -> Any:
        stream, options = slicespan.load(self.state), self.options
        if not isinstance(stream, slicespan.StreamSIR):
            raise DataError(
                f"{self.state} holds a fitted model, not a stream's state. Choose another name for the state."
            )
        known, own = getattr(stream, "about_", {}), stream.estimator or slicespan.SIR()
        target = ",".join(known.get("target", [])) or options["target"]
        if not target:
            raise OptionError(f"{self.state} does not name its target. Give --target.")
        began = {
            **vars(own),
            "combine": stream.combine,
            "half_life": stream.half_life,
            "target": plain(target).replace(", ", ","),
        }
        asked = building.estimator_options(options) | {
            name: options[name] for name in ("combine", "half_life") if options[name]
        }
        if options["target"]:
            asked["target"] = plain(options["target"]).replace(", ", ",")
        if options["method"]:
            began["method"], asked["method"] = type(own).__name__, building.METHODS[options["method"]]
        for name, value in asked.items():
            if began.get(name) != value:
                raise OptionError(
                    f"{self.state} began with {name} {began.get(name)!r}, not {value!r}. Use a new state for that."
                )
        self.options = options | {
            "target": known.get("target") or target,
            "weights": options["weights"] or known.get("weights"),
        }
        return stream

    def _open(self, path: Path, progress: Progress) -> FileSource:
        options, by = self.options, self.options["block_by"]
        options = options | {"exclude": [*options["exclude"], *([by] if by else [])]}
        if not hasattr(self.stream, "_schema"):
            return building.open_files([str(path)], options, progress)
        source = building.files_for(self.stream, [str(path)], options, progress)
        if (self.options["columns"] or self.options["exclude"]) and source.tables[0].can_reopen:
            asked = building.open_files([str(path)], options, progress).selection
            if dropped := set(source.selection.predictors) - {*asked.predictors, *asked.unused}:
                raise OptionError(
                    f"{self.state} began with the column {dropped.pop()!r}, now left out. Use a new state for that."
                )
        return source

    def take_file(self, path: Path) -> None:
        label, digest = "standard input" if path == STDIN else str(path), _digest(path)
        if digest in self.taken["files"]:
            self.records.append({"file": label, "verdict": "skipped"})
            self._print()
            return
        try:
            with Progress(live=False) as progress:
                self._take_blocks(self._open(path, progress), label)
        except DataError as error:
            raise DataError(str(error) if label in str(error) else f"{label}: {error}") from error
        if digest:
            self.taken["files"][digest] = True
        self._save()

    def _take_blocks(self, source: FileSource, label: str) -> None:
        ledger, count, by = Ledger(self.taken), 0, self.options["block_by"]
        self.known |= {"target": source.selection.targets, "weights": self.options["weights"]}
        fresh = 0
        for rows, key in cut(source, self.options["block_size"], by):
            count, new, before = (
                count + 1,
                ledger.new_rows(rows),
                getattr(self.stream, "history_", {"block": []})["block"][-1:],
            )
            record: dict[str, Any] = {"file": label}
            if new.n_rows:
                fresh += 1
                self.stream.partial_fit(MemorySource([new], source.schema))
                ledger.confirm()
                history = self.stream.history_
                waiting = {"verdict": "waiting", "n_rows": self.stream.n_waiting_}
                record |= (
                    waiting
                    if history["block"][-1:] == before
                    else {name: column[-1] for name, column in history.items()}
                )
            self.records.append(record | {"key": key} | ({} if new.n_rows else {"verdict": "skipped"}))
            if time.monotonic() - self._saved_at > _SAVE_SECONDS:
                self._save()
        if not count:
            self.records.append({"file": label, "verdict": "empty"})
        if fresh or not count:
            about = describing.about(
                source, self.options | {"missing": self.options["missing"] or self.known.get("missing", ())}
            )
            self.known |= describing.added_up(
                self.known,
                about | {"unused_columns": self.known.get("unused_columns", about["unused_columns"])},
            )
            # The stream's own count of rows stays right when a file is only partly new.
            self.known["rows_read"] = self.known["rows_left_out"] + getattr(self.stream, "n_samples_", 0)
            if about["rows_left_out"]:
                facts = describing.data_facts(about)
                click.echo(printable(f"Note: {label}: rows {facts['Rows']} ({facts['Missing']})."), err=True)

    def _save(self) -> None:
        """Lines are printed only once their blocks are safe on disk."""
        if hasattr(self.stream, "_schema"):
            self.stream.about_ = self.known
            slicespan.save(self.stream, self.state)
        self._saved_at = time.monotonic()
        self._print()

    def _print(self) -> None:
        for record in [] if self.as_json else self.records[self._printed :]:
            click.echo(printable(_line(record)))
        self._printed = len(self.records)


def _digest(path: Path) -> str | None:
    if not path.is_file() or path.suffix.lower() == ".hdr":
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _line(record: dict[str, Any]) -> str:
    place = record["file"] + (f" [{record['key']}]" if record.get("key") is not None else "")
    if "block" not in record:
        meanings = {
            "skipped": "skipped, already taken in",
            "empty": "no complete rows",
            "waiting": f"{record.get('n_rows')} rows wait for more",
        }
        return f"{place}: {meanings[record['verdict']]}"
    parts = [f"block {record['block']}", place, f"{record['n_rows']:,} rows", record["verdict"]]
    parts += [f"regime {record['regime']}"] * (record["regime"] >= 0 and record["verdict"] != "combined")
    parts += [
        f"{name} {record[key]:{style}}"
        for name, key, style in (("proximity", "proximity", ".3f"), ("p", "p_value", ".2g"))
        if record[key] == record[key]
    ]
    parts += [f"moved most: {', '.join(record['moved'])}"] * (
        record["verdict"] in ("aberrant", "drift", "return")
    )
    return "  ".join(parts)
