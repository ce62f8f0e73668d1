"""Take files into a stream's saved state: lock it, take in what is new, and save as it goes."""

import glob
import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, fields, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from ..atomic import check_outputs, content_digest
from ..data.designing import learn_design
from ..data.files import FileSource
from ..data.matching import unseen_notes
from ..data.readers import Found, expand, natural_order
from ..data.readers.table import STDIN, NoRows, plain
from ..data.scanning import Paths, scan, scan_for
from ..data.selection import as_list, parse_derived, select
from ..errors import DataError, OptionError, option
from ..model.design import Roles
from ..model.file import load_model, save
from ..model.model import Model
from ..model.preprocessing import transform_names
from ..model.provenance import Provenance
from ..reduce.reducer import make_reducer
from .cutting import BlockOfFile, new_blocks
from .ledger import Ledger
from .lines import block_line, place, reason
from .repeats import Repeats
from .state import StreamOptions
from .update import fewest_rows, new_stream, with_block

# Saving after every block would cost more than fitting it.
_SAVE_SECONDS = 1.0
# The options of `scan` that each run gives anew, and those that the first run fixes.
_OF_A_RUN = ("target", "target_file", "missing", "decimal", "progress")
_READING = (*_OF_A_RUN, "columns", "exclude", "weights", "categorical", "add", "where", "fill", "on")

Record = dict[str, Any]


class StreamUpdate(NamedTuple):
    """The stream as it now stands, and a record of each block or skipped file of this run."""

    model: Model
    blocks: list[Record]


def update_stream(
    state: str | os.PathLike[str],
    files: Paths,
    *,
    method: str | None = None,
    block_size: int | None = None,
    block_by: str | None = None,
    label: str | None = None,
    outputs: Iterable[Path] = (),
    on_block: Callable[[Record, str], None] = lambda record, line: None,
    on_note: Callable[[str], None] = lambda note: None,
    command: str | None = None,
    **options: Any,
) -> StreamUpdate:
    """Take new blocks into a stream's saved state, as `slicespan stream` does.

    Rows that the state has already taken in are skipped, so a killed run can be started again. Runs on one
    state wait for each other.

    Parameters
    ----------
    state : path
        It is made on the first run, and keeps that run's target, columns and method.
    files : path, glob, folder, or a list of them
        Each file is a block, unless `block_size` or `block_by` cuts it.
    method : str, optional
        What fits each block: a word of `--method`. The default is "sir".
    block_size : int, optional
        Cut each file into blocks of this many complete rows.
    block_by : str, optional
        Or make a block of each value of this column.
    label : str, optional
        A column whose first and last value name each block. The default is the first column of dates.
    outputs : list of paths, optional
        Files that the caller will write afterwards. The run is refused if one would replace an input.
    on_block : callable, optional
        Called with each block's record and a line that describes it, once the block is safe on disk.
    on_note : callable, optional
        Called with each remark, such as on rows that were left out.
    command : str, optional
        How the state was updated, for its report to show.
    **options
        Those of `scan`, of `StreamSIR` and of the method.

    Returns
    -------
    StreamUpdate
        `model`, and the records as `blocks`.
    """
    if block_size and block_by:
        raise OptionError(f"Give {option('block_size')} or {option('block_by')}, not both.")
    path, found = Path(state).expanduser(), expand(files)
    check_outputs([path, *outputs], [file.path for file in found])
    real = path.resolve()
    lock = FileLock(real.with_name(f".{real.name}.lock"))
    try:
        lock.acquire(timeout=1)
    except Timeout:
        on_note(f"Waiting for another run on {path}.")
        lock.acquire()
    try:
        # A killed run may have left a draft. Under the lock, no other run is writing one.
        for draft in real.parent.glob(f".{glob.escape(real.name)}.????????.part"):
            draft.unlink()
        run = _Run(
            path, method, options, _Cut(block_size, block_by, label), _Reporting(on_block, on_note, command)
        )
        for file in _in_natural_order(found):
            run.take_file(file)
    finally:
        lock.release()
    if run.model is None:
        raise DataError("No complete row was found, so no state was made.")
    return StreamUpdate(run.model, run.records)


def _in_natural_order(files: list[Found]) -> list[Found]:
    """A shell expands a pattern in the order of the characters, day-10 before day-9. Any other order is the user's."""
    names = [str(file.path) for file in files]
    # Most locales compare letters and digits first, without regard to case.
    collated = [re.sub(r"[\W_]", "", name).casefold() for name in names]
    by_shell = names == sorted(names) or collated == sorted(collated)
    return sorted(files, key=lambda file: natural_order(file.path)) if by_shell else files


class _Cut(NamedTuple):
    size: int | None
    by: str | None
    label: str | None


class _Reporting(NamedTuple):
    block: Callable[[Record, str], None]
    note: Callable[[str], None]
    command: str | None


class _Run:
    def __init__(
        self, path: Path, method: str | None, given: dict[str, Any], cut: _Cut, report: _Reporting
    ) -> None:
        self.path, self.cut, self.report = path, cut, report
        self.reading = {name: given.pop(name) for name in _READING if name in given}
        self.preprocess = transform_names(given.pop("preprocess", ()))
        self.model = load_model(path) if path.exists() else None
        if self.model is None:
            if not self.reading.get("target"):
                raise OptionError(f"{path} does not exist yet, so {option('target')} is needed to begin it.")
            own = {
                field.name: given.pop(field.name) for field in fields(StreamOptions) if field.name in given
            }
            self.asked, self.reducer = StreamOptions(**own), make_reducer(method or "sir", **given)
        else:
            self._resume(self.model, method, given)
        self.records: list[Record] = []
        self._reported, self._saved_at = 0, time.monotonic()

    def _resume(self, model: Model, method: str | None, given: dict[str, Any]) -> None:
        if model.stream is None or model.method is None:
            raise DataError(
                f"{self.path} holds a fitted model, not a stream's state. Choose another name for the state."
            )
        self.asked, self.reducer = (
            model.stream.options,
            make_reducer(model.method.name, **model.method.options),
        )
        roles, reading = model.design.roles, self.reading
        if not (targets := list(roles.targets) or as_list(reading.get("target"))):
            raise OptionError(f"{self.path} does not name its target. Give {option('target')}.")
        began = model.method.options | asdict(self.asked)
        began |= {"method": model.method.name, "target": _plain_names(targets)} | _design_options(roles)
        again = {name: reading[name] for name in ("weights", "where", "fill", "on") if reading.get(name)}
        began["preprocess"] = [step.name for step in model.design.transforms]
        again["preprocess"] = self.preprocess or began["preprocess"]
        if reading.get("add"):
            again["add"] = {name: own.text for name, own in parse_derived(reading["add"]).items()}
        asked = (
            given
            | again
            | {
                "method": make_reducer(method).name if method else began["method"],
                "target": _plain_names(as_list(reading.get("target")) or targets),
            }
        )
        for name, value in asked.items():
            if began.get(name) != value:
                raise OptionError(
                    f"{self.path} began with {option(name)} {began.get(name)!r}, not {value!r}. "
                    "Use a new state for that."
                )
        self.reading["target"] = targets

    def _open(self, file: Found) -> FileSource:
        reading = self.reading
        exclude = [*as_list(reading.get("exclude")), *as_list(self.cut.by), *as_list(self.cut.label)]
        if self.model is None:
            reading = reading.copy()
            reading["exclude"] = exclude
            return scan([file], **reading)
        reading["target"] = list(self.model.design.roles.targets) or reading["target"]
        source = scan_for(
            self.model.design, [file], **{name: reading[name] for name in _OF_A_RUN if name in reading}
        )
        table, known = source.tables[0], source.selection.predictors
        if any(reading.get(name) for name in ("columns", "exclude", "categorical")) and table.has_rows:
            roles = replace(
                source.roles, categorical=(*source.roles.categorical, *as_list(reading.get("categorical")))
            )
            asked = select(table, roles, reading.get("columns"), exclude)
            own = {
                *table.resolve([name for name in known if name not in roles.derived]),
                *roles.derived.keys() & set(known),
            }
            if changed := (own - {*asked.predictors, *asked.unused}) | (
                set(asked.roles.categorical) - set(source.roles.labelled)
            ):
                raise OptionError(
                    f"{self.path} began with the column {changed.pop()!r} in another part. Use a new state for that."
                )
        return source

    def take_file(self, file: Found) -> None:
        label = "standard input" if file.path == STDIN else str(file.path)
        digest = content_digest(file.path)
        if self.model and self.model.stream and digest in self.model.stream.intake.files:
            self.records.append({"file": label, "verdict": "skipped"})
            self._report()
            return
        try:
            self._take_blocks(self._open(file._replace(live=True)), label)
        except NoRows:
            self.records.append({"file": label, "verdict": "empty"})
        except DataError as error:
            raise DataError(
                error.message if label in error.message else f"{label}: {error.message}"
            ) from error
        if digest and self.model and self.model.stream:
            self.model.stream.intake.files.append(digest)
        self._save()

    def _take_blocks(self, source: FileSource, label: str) -> None:
        repeats = Repeats(
            ledger := self.model.stream.intake.ledger if self.model and self.model.stream else Ledger()
        )
        blocks, model = (
            new_blocks(
                source,
                self.cut.size,
                self.cut.by,
                self.cut.label or _date_column(source),
                repeats,
                self._save_unreported,
            ),
            self.model,
        )
        if model is None:
            # A pipe cannot be read twice, so its first block stands for it.
            opening = [] if source.tables[0].can_reopen else list(islice(blocks, 1))
            seen = BlockOfFile(source, opening[0].rows._replace(group=None)) if opening else source
            if not (opening or source.tables[0].can_reopen):
                raise NoRows()
            model, blocks = (
                new_stream(self.reducer, self.asked, learn_design(seen, self.preprocess)),
                chain(opening, blocks),
            )
            assert model.stream is not None
            model.stream.intake.ledger = ledger
        model = replace(model, design=replace(model.design, roles=source.roles))
        assert model.stream is not None
        history, first = model.stream.history, len(self.records)
        for cut in blocks:
            rows, key = cut.rows._replace(group=None), cut.name()
            before, block = len(history), BlockOfFile(source, rows)
            origin = place(Path(label).name, key)
            if (
                self.cut.size is None
                and repeats.n_skipped < rows.n_rows
                and " to " in (key or "")
                and origin in history.table["source"]
            ):
                raise DataError(
                    f"The stream has had {origin} before, with other values. It cannot take those "
                    "back, and would count "
                    "the rows twice. Leave the file out, or begin a new state."
                )
            self.model = model = with_block(model, self.reducer, self.asked, block, origin=origin) or model
            ledger.record(rows)
            record: Record = {"verdict": "waiting", "n_rows": model.stream and model.stream.n_waiting}
            record["needed"] = fewest_rows(self.reducer, self.asked, model.design.schema.n_features)
            if len(history) > before:
                record = {name: column[-1] for name, column in history.table.items()}
                record["n_waited"] = record["n_rows"] - rows.counted().n_rows
                record["reason"] = reason(record)
            self.records.append({"file": label, "key": key, **record})
            if time.monotonic() - self._saved_at > _SAVE_SECONDS:
                self._save()
        if len(self.records) == first:
            self.records.append({"file": label, "verdict": "skipped" if repeats.n_skipped else "empty"})
        elif repeats.n_skipped:
            self.report.note(f"{label}: {repeats.n_skipped:,} rows were taken in before, and are skipped.")
        if repeats.n_edited:
            self.report.note(
                f"{label}: of the rows that were taken in before, {repeats.n_edited:,} have been edited "
                "since. The stream keeps them as they were."
            )
        for note in unseen_notes(model.design, source.label_counts()):
            self.report.note(f"{label}: {note}")
        if self.model is not None:
            self.model = replace(
                model, provenance=self._counted(model, source.provenance(), repeats.opening, label)
            )

    def _counted(self, model: Model, found: Provenance, opening: str | None, label: str) -> Provenance:
        """Add a file's incomplete rows to the stream's count, in place of those that it had when it was shorter."""
        assert model.stream is not None
        left_out, known = model.stream.intake.left_out, model.provenance
        if found.rows_left_out:
            facts = found.facts()
            self.report.note(f"{label}: rows {facts['Rows']} ({facts['Missing']}).")
            left_out[opening or label] = found.rows_left_out, found.missing_cells
        else:
            left_out.pop(opening or label, None)
        counts, cells = zip((0, {}), *left_out.values())
        total = known + found
        return replace(
            total,
            rows_read=sum(counts) + total.rows_filtered + model.stream.n_samples,
            rows_left_out=sum(counts),
            missing_cells=dict(sum(map(Counter, cells), Counter()).most_common()),
            unused_columns=known.unused_columns or found.unused_columns,
            command=self.report.command,
        )

    def _save(self) -> None:
        """Blocks are reported only once they are safe on disk."""
        if self.model is not None:
            save(self.model, self.path)
        self._saved_at = time.monotonic()
        self._report()

    def _save_unreported(self) -> None:
        if any("block" in record for record in self.records[self._reported :]):
            self._save()

    def _report(self) -> None:
        for record in self.records[self._reported :]:
            self.report.block(record, block_line(record))
        self._reported = len(self.records)


def _date_column(source: FileSource) -> str | None:
    return next((name for name, kind in source.tables[0].kinds.items() if kind == "date"), None)


def _design_options(roles: Roles) -> dict[str, Any]:
    derived = {name: expression.text for name, expression in roles.derived.items()}
    return {
        "weights": roles.weights,
        "where": roles.where and roles.where.text,
        "fill": roles.fill,
        "on": roles.key,
        "add": derived,
    }


def _plain_names(names: list[str]) -> str:
    return plain(",".join(names)).replace(", ", ",")
