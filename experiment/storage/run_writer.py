"""Keep a running session's log and record on disk, whatever other programs do to them."""

import os
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from experiment.record import encode_record
from experiment.storage.atomic_write import write_atomically
from experiment.storage.data_directory import get_lock_path
from experiment.storage.file_lock import acquire_lock
from experiment.storage.run_state import RunState
from experiment.storage.trial_log import TrialRow, encode_rows

RECOVERY_DIRECTORY_NAME = "timed-bandit-recovered"


class RunWriter:
    """Holds both files' content in memory, and rewrites whatever is missing from the disk.

    No method waits or retries. After an OSError, the same call can safely be repeated.
    """

    def __init__(self, run: RunState, resources: ExitStack) -> None:
        self.run = run
        self._resources = resources  # owns any lock that is acquired again
        self._log_path = run.log_path.absolute()  # the working directory may be deleted too
        self._log_content = bytearray(run.prepare_files())
        self._written_size = len(self._log_content)
        self._written_record = encode_record(run.record)
        self._recovery_paths: list[Path] = []  # in order of creation

    def add_row(self, row: TrialRow) -> None:
        """Add `row` in memory. `write_log` or `save` then writes it."""
        self.run.rows.append(row)
        self._log_content += encode_rows([row])

    def write_log(self, verify: bool = False) -> None:
        """Pass the unwritten rows to the operating system, so that they survive a crash."""
        path = self._log_path
        if verify or _get_size(path) != self._written_size:
            self._restore_directory()
            size = self._keep_valid_prefix(path, self._log_content)
            if size < self._written_size:
                self.run.add_interruption("file_restored", path.name)
            self._written_size = size
        if self._written_size == len(self._log_content):
            return
        # Reopened each time: an open handle would keep writing to a deleted or replaced file.
        with path.open("ab", buffering=0) as file:
            remaining = self._log_content[self._written_size :]
            try:
                while remaining:
                    remaining = remaining[file.write(remaining) :]
            except OSError:
                file.truncate(self._written_size)  # a full disk can leave a partial line
                raise
        self._written_size = len(self._log_content)

    def save(self, verify: bool = False) -> None:
        """Write and sync both files, so that they survive a power cut.

        Another program's changes are detected by size, or with `verify` by content.
        """
        # The log comes first: a record that counted unwritten rows would not load.
        self.write_log(verify)
        with self._log_path.open("ab") as file:
            os.fsync(file.fileno())
        path = self._log_path.with_suffix(".json")
        if verify or _get_size(path) != len(self._written_record):
            self._restore_directory()
            if self._keep_valid_prefix(path, self._written_record) < len(self._written_record):
                self.run.add_interruption("file_restored", path.name)
                self._written_record = b""
        if (content := encode_record(self.run.record)) != self._written_record:
            write_atomically(path, content, timeout_s=0)
            self._written_record = content

    def write_recovery_copy(self) -> Path | None:
        """Copy the run to the home or the temporary directory, and return the copy's log path."""
        self.delete_recovery_copy()
        record = self.run.record
        name = f"{record.participant}-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
        for get_root in (Path.home, tempfile.gettempdir):
            with suppress(OSError, RuntimeError):
                directory = Path(get_root(), RECOVERY_DIRECTORY_NAME, name)
                directory.parent.mkdir(mode=0o700, exist_ok=True)
                directory.mkdir()
                self._recovery_paths = [directory]
                if record.source != "human":
                    directory /= record.source
                    directory.mkdir()
                    self._recovery_paths.append(directory)
                log_path = directory / self._log_path.name
                self._recovery_paths += [log_path.with_suffix(".json"), log_path]
                write_atomically(log_path.with_suffix(".json"), encode_record(record))
                write_atomically(log_path, bytes(self._log_content))
                return log_path
            self.delete_recovery_copy()
        return None

    def delete_recovery_copy(self) -> None:
        while self._recovery_paths:
            path = self._recovery_paths.pop()
            with suppress(OSError):
                path.rmdir() if path.is_dir() else path.unlink()

    def relocate(self) -> None:
        """Abandon the data directory: from now on, the run's files are the recovery copy."""
        run, original_path = self.run, self._log_path
        log_path = self.write_recovery_copy()
        if log_path is None:
            contents = (bytes(self._log_content), encode_record(run.record))
            print(*(content.decode() for content in contents), sep="\n", file=sys.stderr)
            run.storage_warning = (
                "The run could not be saved anywhere. Its log and record are printed in the "
                f"terminal: copy them into {original_path.name} and {run.record_path.name}."
            )
            return
        run.log_path = self._log_path = log_path
        self._recovery_paths = []
        self._written_size, self._written_record = len(self._log_content), encode_record(run.record)
        run.add_interruption("saved_elsewhere", str(log_path.parent))
        run.storage_warning = (
            f"The run is saved in {log_path.parent}. Copy both files from there into "
            f"{original_path.parent} once that can be written, replacing the older ones."
        )
        with suppress(OSError):
            self.save()
        with suppress(OSError):  # so that `load_run` refuses the incomplete original
            write_atomically(original_path.with_suffix(".json"), encode_record(run.record))

    def _restore_directory(self) -> None:
        lock_path = get_lock_path(self._log_path.parent, self.run.record.participant)
        if not lock_path.exists():
            self._log_path.parent.mkdir(parents=True, exist_ok=True)
            lock_path.parent.mkdir(exist_ok=True)
            if lock := acquire_lock(lock_path):
                self._resources.enter_context(lock)

    @staticmethod
    def _keep_valid_prefix(path: Path, expected: bytes | bytearray) -> int:
        """Return the file's size if it is a prefix of `expected`; otherwise move it aside."""
        content = path.read_bytes() if path.exists() else b""
        if expected.startswith(content):
            return len(content)
        path.rename(f"{path}.changed-{time.time_ns()}")
        return 0


def _get_size(path: Path) -> int | None:
    return path.stat().st_size if path.exists() else None
