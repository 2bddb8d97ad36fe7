"""A run's record, schedule and rows, and their validation when loaded from disk."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from experiment.record import Record, get_timestamp, read_record, schedule_of, write_record
from experiment.schedule import Round, Schedule
from experiment.storage.atomic_write import retry_on_permission_error
from experiment.storage.log_reader import read_log
from experiment.storage.trial_log import COLUMNS, TrialRow, encode_rows, make_row
from stimuli.errors import InputError

T = TypeVar("T")
VERIFIED_COLUMNS = ("participant", "phase", "round", "trial", "arm", "reward", "earned")


@dataclass
class RunState:
    """One participant's record, schedule and rows so far."""

    log_path: Path
    record: Record
    schedule: Schedule
    rows: list[TrialRow] = field(default_factory=list)
    partial_line: bytes = b""  # the log's last line, if a power cut truncated it
    storage_warning: str = ""  # for the assistant, if the data directory had to be abandoned

    @property
    def record_path(self) -> Path:
        return self.log_path.with_suffix(".json")

    @property
    def rounds(self) -> tuple[Round, ...]:
        has_practice = self.rows[0].phase == "practice" if self.rows else not self.record.skip_intro
        return self.schedule.rounds if has_practice else self.schedule.main

    @property
    def planned_row_count(self) -> int:
        return sum(round_.n_trials for round_ in self.rounds)

    @property
    def is_finished(self) -> bool:
        return len(self.rows) == self.planned_row_count

    def add_interruption(self, kind: str, detail: str = "") -> None:
        self.record.interruptions.append(
            {"kind": kind, "time": get_timestamp(), "after_rows": len(self.rows), "detail": detail}
        )

    def prepare_files(self) -> bytes:
        """Write the record, create or repair the log, and return the log's content."""
        # The record comes first, as it has a copy of `partial_line`.
        _access_files(self.log_path, lambda: write_record(self.record_path, self.record))
        return _access_files(self.log_path, self._repair_log)

    def _repair_log(self) -> bytes:
        with self.log_path.open("a+b") as file:
            file.seek(0)
            content = file.read().removesuffix(self.partial_line)
            file.truncate(len(content))
            suffix = (
                b"" if content.endswith(b"\n") else b"\n" if content else encode_rows([COLUMNS])
            )
            file.write(suffix)
        return content + suffix


def _access_files(log_path: Path, operation: Callable[[], T]) -> T:
    try:
        return retry_on_permission_error(operation)
    except OSError as error:
        raise InputError(
            f"{error.filename2 or error.filename or log_path}: {error.strerror}. Close the file in "
            "other programs, check its permissions and the free space, then try again."
        ) from None


def load_run(log_path: Path) -> RunState:
    """Load a run, verifying every row against the schedule that its record defines."""
    return _access_files(log_path, lambda: _read_run(log_path))


def _read_run(log_path: Path) -> RunState:
    record_path = log_path.with_suffix(".json")
    if not record_path.is_file():
        raise InputError(
            f"{record_path} is missing, and it holds the schedule and payment of {log_path.name}. "
            "Put it back beside the log."
        )
    record = read_record(record_path)
    run = RunState(log_path, record, schedule_of(record, str(record_path)))
    if log_path.exists():
        run.rows, run.partial_line = read_log(log_path, record.format_version)
    for event in record.interruptions:
        if event["kind"] == "saved_elsewhere" and len(run.rows) < event["after_rows"]:
            raise InputError(
                f"{log_path} is incomplete: it could not be written, and the run was saved in "
                f"{event['detail']}. Copy both files from there, replacing these."
            )
    if not log_path.exists() and (record.sessions or record.status != "unfinished"):
        raise InputError(f"{log_path} is missing. Put it back beside {record_path.name}.")
    # A power cut can lose only the one row that was not yet synced.
    min_row_count = max((event["after_rows"] for event in record.interruptions), default=0) - 1
    if len(run.rows) < (run.planned_row_count if record.status == "completed" else min_row_count):
        raise InputError(f"{log_path} has lost rows. Restore it from a backup.")

    trials = ((round_, index) for round_ in run.rounds for index in range(round_.n_trials))
    for row_number, row in enumerate(run.rows, 1):
        if column := _find_mismatched_column(run, row, next(trials, None)):
            raise InputError(
                f"{log_path}, data row {row_number}: {column} is {getattr(row, column)}, which "
                f"does not fit the run in {record_path.name}. The log has been edited, or saved "
                "from a spreadsheet; undo that, or restore it from a backup."
            )
    return run


def _find_mismatched_column(run: RunState, row: TrialRow, trial: tuple[Round, int] | None) -> str:
    design = run.schedule.design
    if trial is None or row.key not in design.keys:
        return "trial" if trial is None else "key"
    key_index = design.keys.index(row.key)
    expected = make_row(run.record.participant, "", design, *trial, key_index, 0, row.rt_ms)
    return next((c for c in VERIFIED_COLUMNS if getattr(row, c) != getattr(expected, c)), "")
