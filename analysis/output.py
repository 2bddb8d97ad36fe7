"""The output directory, in which a command replaces only the files that it wrote."""

import hashlib
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Self

import pandas as pd

from experiment.storage.atomic_write import replace_file, retry_on_permission_error
from experiment.storage.file_lock import acquire_lock
from experiment.storage.spreadsheet import escape_formula
from stimuli.errors import InputError

MANIFEST_PREFIX = ".timed-bandit-"
REPORT_FILES = ("report.html", "results.csv", "pilot.csv", "fits.csv")
REPORT_DIRECTORIES = ("figures", "tables", "fits")
_LOCK_NAME = ".timed-bandit.lock"
_CACHE_SUFFIXES = (".nc", ".npz")
_TEMPORARY_STEM = re.compile(r"\.[0-9a-f]{32}")

type Manifest = dict[str, set[str]]  # each file name, with the digests of its written versions


class FileInUseError(InputError):
    """Another program holds an output file open, which on Windows prevents replacing it."""


class Output:
    """An output directory, with a hidden manifest of the files that `command` wrote there.

    As a context manager, it locks the directory against other processes.

    Parameters
    ----------
    directory
        The directory to write; it is created when first needed.
    command
        The manifest's name. Commands do not overwrite each other's files.
    names
        The files and subdirectories that will be written.

    Raises
    ------
    InputError
        If one of `names` was written by something else, or was edited after `command` wrote it.
        This is checked at once, so that a long job does not fail at its end.
    """

    def __init__(
        self,
        directory: str | Path,
        command: str = "report",
        names: Iterable[str] = (*REPORT_FILES, *REPORT_DIRECTORIES),
    ) -> None:
        self.directory = Path(directory)
        self._manifest_path = self.directory / f"{MANIFEST_PREFIX}{command}"
        self._lock_file: IO | None = None
        self._new_directories = [
            path for path in (self.directory, *self.directory.parents) if not path.exists()
        ]
        if any(path.is_file() for path in (self.directory, *self.directory.parents)):
            raise InputError(f"{self.directory} is a file, or inside one. Give `out` a folder.")
        if (self.directory / _LOCK_NAME).exists():
            self._lock_directory().close()  # a running command's files are still changing
        manifest = self.read_manifest()
        claimed_names = set(manifest)
        for name in names:
            if Path(name).suffix or not (self.directory / name).is_dir():
                claimed_names.add(name)
            elif not self._manifest_path.exists():  # after a first run, users may add files
                claimed_names |= set(self.list_foreign_files(name))
        for name in sorted(claimed_names):
            self._require_replaceable(name, manifest)

    def __enter__(self) -> Self:
        self.directory.mkdir(parents=True, exist_ok=True)
        self._lock_file = self._lock_directory()
        return self

    def __exit__(self, *_: object) -> None:
        if self._lock_file:
            self._lock_file.close()
        # A refused input leaves nothing behind. Otherwise the lock file stays, since deleting it
        # could let two later processes lock different files.
        if self._new_directories and not self._manifest_path.exists():
            with suppress(OSError):
                (self.directory / _LOCK_NAME).unlink()
                for path in self._new_directories:
                    path.rmdir()

    @contextmanager
    def open_file(self, name: str) -> Iterator[Path]:
        """Yield a temporary path, which atomically becomes the file `name` if the block ends."""
        target_path = self.directory / name
        if target_path.exists():
            self._require_replaceable(name, self.read_manifest())
        target_path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = target_path.with_name(f".{uuid.uuid4().hex}{target_path.suffix}")
        try:
            yield temporary_path
            with self._manifest_path.open("a", encoding="utf-8") as file:
                file.write(f"{_hash_file(temporary_path)} {name}\n")
            with _translate_sharing_violation(target_path):
                replace_file(temporary_path, target_path)
        finally:
            temporary_path.unlink(missing_ok=True)

    def write_text(self, name: str, text: str) -> None:
        with self.open_file(name) as path:
            path.write_text(text, encoding="utf-8", newline="\n")

    def write_csv(self, name: str, frame: pd.DataFrame, float_format: str | None = None) -> None:
        """Write `frame` without its index, and with spreadsheet formulas escaped."""
        escaped = escape_formulas(frame)
        self.write_text(
            name, escaped.to_csv(index=False, lineterminator="\n", float_format=float_format)
        )

    def clear(self, keep: tuple[str, ...] = ("fits/",)) -> None:
        """Delete earlier runs' files, except those whose names start with a prefix in `keep`."""
        manifest = self.read_manifest()
        subdirectories = {Path(name).parent for name in manifest} | {Path(), Path("fits")}
        for subdirectory in {*subdirectories, Path("fits/lba")}:
            for path in (self.directory / subdirectory).glob(".*"):
                if _TEMPORARY_STEM.fullmatch(path.stem):  # left by a killed process
                    path.unlink()
        self.remove_files(name for name in manifest if not name.startswith(keep))

    def remove_files(self, names: Iterable[str]) -> None:
        """Delete those of `names` that this command wrote, and their entries in the manifest."""
        manifest = self.read_manifest()
        names = manifest.keys() & names
        paths = [self.directory / name for name in names if self._is_replaceable(name, manifest)]
        # Check them all first, so that one open file does not cost the rest of the last report.
        for operation in (lambda path: path.open("r+b").close(), Path.unlink):
            for path in paths:
                with _translate_sharing_violation(path):
                    retry_on_permission_error(partial(operation, path))
        for parent in sorted({x for path in paths for x in path.parents}, reverse=True):
            if self.directory in parent.parents and not any(parent.iterdir()):
                parent.rmdir()
        if names:  # a file name can contain a participant ID
            lines = [
                f"{digest} {name}\n"
                for name, digests in manifest.items()
                if (self.directory / name).exists()
                for digest in sorted(digests)
            ]
            self._manifest_path.write_text("".join(lines), encoding="utf-8")

    def list_foreign_files(self, subdirectory: str = "") -> list[str]:
        """List the files, hidden ones aside, that are not in the manifest."""
        paths = (path for path in (self.directory / subdirectory).rglob("*") if path.is_file())
        names = {path.relative_to(self.directory).as_posix() for path in paths}
        return sorted(x for x in names - set(self.read_manifest()) if "/." not in f"/{x}")

    def read_manifest(self) -> Manifest:
        manifest: Manifest = {}
        if self._manifest_path.exists():
            for line in self._manifest_path.read_text("utf-8", "replace").splitlines():
                digest, _, name = line.partition(" ")
                if name and not Path(name).anchor and ".." not in Path(name).parts:
                    manifest.setdefault(name, set()).add(digest)
        return manifest

    def is_intact(self, name: str, manifest: Manifest) -> bool:
        """Return whether the file `name` has exactly the bytes that this command wrote."""
        path = self.directory / name
        return name in manifest and path.is_file() and _hash_file(path) in manifest[name]

    def _is_replaceable(self, name: str, manifest: Manifest) -> bool:
        # Nobody edits a binary fit, so a changed one is damaged and can be replaced.
        if name.endswith(_CACHE_SUFFIXES):
            return name in manifest and (self.directory / name).is_file()
        return self.is_intact(name, manifest)

    def _require_replaceable(self, name: str, manifest: Manifest) -> None:
        path = self.directory / name
        if path.exists() and not self._is_replaceable(name, manifest):
            cause = "has been changed since it was" if name in manifest else "was not"
            raise InputError(
                f"{path} {cause} written by this command, which will not overwrite it. "
                "Move it, or choose another `out`."
            )

    def _lock_directory(self) -> IO:
        if (lock_file := acquire_lock(self.directory / _LOCK_NAME)) is None:
            raise InputError(
                f"{self.directory} is being written by another timed-bandit command. "
                "Wait for that to finish, or choose another `out`."
            )
        return lock_file


def escape_formulas(frame: pd.DataFrame) -> pd.DataFrame:
    """Prefix ' to each text cell and heading that a spreadsheet would evaluate as a formula."""

    def escape_cell(cell: object) -> object:
        return escape_formula(cell) if isinstance(cell, str) else cell

    escaped = frame.copy()
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        escaped[name] = frame[name].map(escape_cell)
    return escaped.rename(columns=escape_cell)


@contextmanager
def _translate_sharing_violation(path: Path) -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise FileInUseError(
            f"{path} cannot be replaced. Close it in any other program, such as Excel, or check "
            "its permissions; then run the command again. Finished fits are kept."
        ) from error


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
