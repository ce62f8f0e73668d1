"""One run of `slicespan stream`: lock the state, take in what is new, and save as it goes."""

import glob
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

import click
from filelock import FileLock, Timeout

import slicespan

from ..choices import CLASS_NAMES
from ..data.blocks import new_blocks
from ..data.files import FileSource
from ..data.formats import Found, expand
from ..data.formats.table import STDIN, NoRows, plain
from ..data.ledger import Ledger
from ..data.memory import MemorySource
from ..data.selection import select
from ..errors import DataError, OptionError
from ..tables import printable
from . import building, describing, opening, outputs
from .progress import Progress

# Saving after every block would cost more than fitting it.
_SAVE_SECONDS = 1.0


def run(
    state: Path, files: tuple[str, ...], page: Path | None, as_json: bool, options: dict[str, Any]
) -> None:
    found = expand(files)
    paths = [file.path for file in found]
    if paths == [STDIN] and sys.stdin.isatty():
        raise OptionError("Give the files to take in, or pipe rows to standard input.")
    outputs.check_outputs([state, page], paths)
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
        intake = _Run(state, options, as_json)
        for file in found:
            intake.take_file(file)
    finally:
        lock.release()
    if not hasattr(intake.stream, "_schema"):
        raise DataError("No complete row was found, so no state was made.")
    if page and not hasattr(intake.stream, "components_"):
        _note(str(page), "not written, since the stream has no directions yet")
    elif page:
        from .reporting import write_report

        write_report(page, intake.stream, None)
    for note in intake.stream.notes() if hasattr(intake.stream, "components_") else []:
        click.echo(printable(f"Note: {note}"), err=True)
    if as_json:
        describing.echo_json(describing.model_record(intake.stream) | {"blocks": intake.records})


class _Run:
    def __init__(self, state: Path, options: dict[str, Any], as_json: bool) -> None:
        self.state, self.options, self.as_json = state, options, as_json
        self.stream = self._resumed() if state.exists() else self._begun()
        self.known: dict[str, Any] = getattr(self.stream, "about_", {})
        self.taken = self.known.setdefault("taken", {"files": {}, "blocks": [], "left_out": {}})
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
            "weights": known.get("weights"),
            "target": plain(target).replace(", ", ","),
        }
        asked = building.estimator_options(options) | {
            name: options[name] for name in ("combine", "half_life", "weights") if options[name]
        }
        if options["target"]:
            asked["target"] = plain(options["target"]).replace(", ", ",")
        if options["method"]:
            began["method"], asked["method"] = type(own).__name__, CLASS_NAMES[options["method"]]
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

    def _open(self, file: Found, progress: Progress) -> FileSource:
        options, by = self.options, self.options["block_by"]
        options = options | {"exclude": [*options["exclude"], *([by] if by else [])]}
        if not hasattr(self.stream, "_schema"):
            return opening.open_files([file], options, progress)
        source = opening.files_for(self.stream, [file], options, progress)
        table = source.tables[0]
        if (self.options["columns"] or self.options["exclude"]) and table.has_rows:
            asked = select(table, source.selection.targets, options["columns"], options["exclude"], {})
            if dropped := set(table.resolve(source.selection.predictors)) - {
                *asked.predictors,
                *asked.unused,
            }:
                raise OptionError(
                    f"{self.state} began with the column {dropped.pop()!r}, now left out. Use a new state for that."
                )
        return source

    def take_file(self, file: Found) -> None:
        label = "standard input" if file.path == STDIN else str(file.path)
        digest = outputs.content_digest(file.path)
        if digest in self.taken["files"]:
            self.records.append({"file": label, "verdict": "skipped"})
            self._print()
            return
        try:
            with Progress(live=False) as progress:
                self._take_blocks(self._open(file, progress), label)
        except NoRows:
            self.records.append({"file": label, "verdict": "empty"})
        except DataError as error:
            raise DataError(str(error) if label in str(error) else f"{label}: {error}") from error
        if digest:
            self.taken["files"][digest] = True
        self._save()

    def _take_blocks(self, source: FileSource, label: str) -> None:
        ledger, first = Ledger(self.taken["blocks"]), len(self.records)
        marks = list(dict.fromkeys([*self.known.get("missing", ()), *self.options["missing"]]))
        self.known |= {
            "target": source.selection.targets,
            "weights": self.options["weights"],
            "missing": marks,
        }
        self.known.setdefault("unused_columns", source.selection.unused)
        for rows, key in new_blocks(source, self.options["block_size"], self.options["block_by"], ledger):
            before = getattr(self.stream, "n_blocks_", 0)
            self.stream.partial_fit(MemorySource([rows], source.schema))
            ledger.record(rows)
            record: dict[str, Any] = {"verdict": "waiting", "n_rows": getattr(self.stream, "n_waiting_", 0)}
            record["needed"] = self.stream._fewest_rows() if record["n_rows"] else None
            if getattr(self.stream, "n_blocks_", 0) > before:
                record = {name: column[-1] for name, column in self.stream.history_.items()}
                record["n_waited"] = record["n_rows"] - rows.counted().n_rows
            self.records.append({"file": label, "key": key, **record})
            if time.monotonic() - self._saved_at > _SAVE_SECONDS:
                self._save()
        if len(self.records) == first:
            self.records.append({"file": label, "verdict": "skipped" if ledger.n_skipped else "empty"})
        elif ledger.n_skipped:
            _note(label, f"{ledger.n_skipped:,} rows were taken in before, and are skipped")
        if ledger.n_edited:
            _note(
                label,
                "rows that were taken in before have been edited since. The stream keeps them as they were",
            )
        self._count_left_out(describing.about(source, self.options), ledger.opening, label)

    def _count_left_out(self, found: dict[str, Any], opening: str | None, label: str) -> None:
        """Add a file's incomplete rows to the stream's count, in place of those that it had when it was shorter."""
        if found["rows_left_out"]:
            facts = describing.data_facts(found)
            _note(label, f"rows {facts['Rows']} ({facts['Missing']})")
            self.taken["left_out"][opening or label] = [found["rows_left_out"], found["missing_cells"]]
        counts, cells = zip((0, {}), *self.taken["left_out"].values())
        self.known |= {
            "rows_left_out": sum(counts),
            "rows_read": sum(counts) + getattr(self.stream, "n_samples_", 0),
            "missing_cells": dict(sum(map(Counter, cells), Counter()).most_common()),
            "totals_rows": self.known.get("totals_rows", 0) or found["totals_rows"],
            "command": found["command"],
        }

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


def _note(label: str, text: str) -> None:
    click.echo(printable(f"Note: {label}: {text}."), err=True)


def _line(record: dict[str, Any]) -> str:
    place = record["file"] + (f" [{record['key']}]" if record.get("key") is not None else "")
    if "block" not in record:
        meanings = {
            "skipped": "skipped, already taken in",
            "empty": "no complete rows",
            "waiting": f"{record.get('n_rows')} rows wait until there are {record.get('needed')}",
        }
        return f"{place}: {meanings[record['verdict']]}"
    size = f"{record['n_rows']:,} rows" + f", {record['n_waited']} of them from before" * bool(
        record["n_waited"]
    )
    parts = [f"block {record['block']}", place, size, record["verdict"]]
    parts += [f"regime {record['regime']}"] * (record["regime"] >= 0 and record["verdict"] != "combined")
    parts += [
        f"{name} {record[key]:{style}}"
        for name, key, style in (("proximity", "proximity", ".3f"), ("p", "p_value", ".2g"))
        if record[key] == record[key]
    ]
    parts += [f"moved most: {', '.join(record['moved'])}"] * (
        record["verdict"] in ("aberrant", "drift", "return")
    )
    parts += [f"out of range: {', '.join(record['out_of_range'])}"] * bool(record["out_of_range"])
    return "  ".join(parts)
