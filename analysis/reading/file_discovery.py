"""Find the logs among the given files and directories, and record why any other was skipped."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from analysis.formatting import format_list
from analysis.output import MANIFEST_PREFIX
from analysis.reading.column_parsing import ParsedFile, parse_file
from analysis.reading.options import ReadOptions
from analysis.reading.row_parsing import UnrecognisedTableError
from analysis.reading.schema import TableSchema
from analysis.reading.table_parsing import MAX_ROWS
from stimuli.errors import InputError

MAX_FILES = 50_000
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
_UNSUPPORTED_SUFFIXES = (".xls", ".xlsm", ".xlsb", ".ods")
type Source = str | os.PathLike | Iterable[str | os.PathLike] | pd.DataFrame


@dataclass
class FileSet:
    logs: list[ParsedFile] = field(default_factory=list)
    skipped: dict[Path, str] = field(default_factory=dict)  # every other file, and the reason
    suspected_logs: list[Path] = field(default_factory=list)  # skipped, but perhaps meant as logs
    truncated: list[Path] = field(default_factory=list)  # files that end in the middle of a row
    non_trial_counts: dict[Path | None, int] = field(default_factory=dict)


def read_files(source: Source, schema: TableSchema, options: ReadOptions) -> FileSet:
    """Parse every log in `source`. A named file must be one; a directory may hold anything."""
    if isinstance(source, pd.DataFrame):
        log = parse_file(source, schema, options)
        if not len(log.line_numbers):
            raise InputError("The DataFrame has no trials. Give a table with a row for each.")
        return FileSet([log], non_trial_counts={None: log.non_trial_count})
    paths = _parse_paths(source)
    participants_path = options.participants_table
    files, row_count = FileSet(), 0
    for path, is_named in _find_files(paths).items():
        if isinstance(participants_path, str | os.PathLike) and path.samefile(participants_path):
            continue
        suffix = path.suffix.lower()
        if suffix == ".json" or path.name[:2] == "~$" or not (is_named or suffix in TABLE_SUFFIXES):
            files.skipped[path] = f"{path} is not a table that we can read."
            files.suspected_logs += [path] if suffix in _UNSUPPORTED_SUFFIXES else []
            continue
        try:
            log = parse_file(path, schema, options)
        except UnrecognisedTableError as error:
            if is_named:
                raise
            files.skipped[path] = str(error)
            files.suspected_logs += [] if _is_our_output(path) else [path]
            continue
        files.truncated += [path] if log.is_truncated else []
        files.non_trial_counts[path] = log.non_trial_count
        if len(log.line_numbers):
            files.logs.append(log)
        else:
            files.skipped[path] = f"{path} has a header but no trials."
            files.suspected_logs.append(path)
        if (row_count := row_count + len(log.line_numbers)) > MAX_ROWS:
            raise InputError(f"The logs pass the limit of {MAX_ROWS:,} rows at {path}. Give fewer.")
    if not files.logs:
        reasons = [*map(files.skipped.get, files.suspected_logs), "Give the logs' directory."]
        raise InputError(f"There is no log of trials in {format_list(paths, 3)}. {reasons[0]}")
    return files


def _parse_paths(source: Source) -> list[Path]:
    items = (
        list(source) if isinstance(source, Iterable) and not isinstance(source, str) else [source]
    )
    if not items or not all(isinstance(item, str | os.PathLike) for item in items):
        raise InputError(f"`paths` is {source!r:.80}; expected a path, several, or a DataFrame.")
    return [Path(item) for item in items]


def _find_files(paths: list[Path]) -> dict[Path, bool]:
    """Return each file once, and whether it was named rather than found in a directory."""
    files: dict[Path, tuple[Path, bool]] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: there is no such file or directory. Check the path.")
        if not path.is_dir():
            files[path.resolve()] = (path, True)
        visited = set()
        for directory, children, names in os.walk(
            path, onerror=_raise_walk_error, followlinks=True
        ):
            resolved = Path(directory).resolve()
            children[:] = [] if resolved in visited else sorted(x for x in children if x[0] != ".")
            visited.add(resolved)
            for name in sorted(x for x in names if x[0] != "."):
                files.setdefault(resolved / name, (Path(directory, name), False))
            if len(files) > MAX_FILES:
                raise InputError(
                    f"{path} holds over {MAX_FILES:,} files. Give the logs' directory."
                )
    return dict(files.values())


def _raise_walk_error(error: OSError) -> None:
    if not isinstance(error, NotADirectoryError):
        raise error  # an unreadable directory must not pass for an empty one


def _is_our_output(path: Path) -> bool:
    """Whether the manifest of a report or an export lists `path`."""
    return any(
        f" {path.relative_to(directory).as_posix()}\n" in manifest.read_text("utf-8", "replace")
        for directory in path.parents[:3]
        for manifest in directory.glob(f"{MANIFEST_PREFIX}*")
    )
