"""Read a trial log strictly, to resume or pay its run. `analysis.reading` is the general reader."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, get_type_hints

from experiment.storage.trial_log import COLUMNS, TrialRow
from stimuli.errors import InputError

MAX_BYTES = 20_000_000
RESTORE_ADVICE = "If it was saved from a spreadsheet, restore it from a backup."
_CELL_PARSERS: dict[str, Callable[[str], Any]] = {
    name: type_ if type_ in (str, int, float) else lambda cell: float(cell) if cell else None
    for name, type_ in get_type_hints(TrialRow).items()
}


class LogFormat(NamedTuple):
    """A format version's header, and values for the TrialRow fields that it lacks."""

    columns: tuple[str, ...]
    defaults: dict[str, Any]


# To add a column, increment FORMAT_VERSION, and give each older version its header and a default.
LOG_FORMATS = {1: LogFormat(COLUMNS, {})}


def read_log(path: Path, format_version: int) -> tuple[list[TrialRow], bytes]:
    """Return the rows, and the bytes of a last line that a power cut truncated."""
    if format_version not in LOG_FORMATS:
        raise InputError(
            f"The record of {path} has format_version {format_version}, which is not known. "
            "Restore it from a backup."
        )
    columns, defaults = LOG_FORMATS[format_version]
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than any log. Move it out of the data folder.")
    lines = path.read_bytes().splitlines(keepends=True)
    partial_line = lines.pop() if lines and _is_last_line_partial(lines, columns) else b""
    try:
        table = list(csv.reader(line.decode("utf-8-sig") for line in lines))
    except (UnicodeError, csv.Error):
        raise InputError(f"{path} is not UTF-8 text with commas. {RESTORE_ADVICE}") from None
    if table and tuple(table[0]) != columns:
        raise InputError(
            f"{path}, line 1: these are not a log's columns, with commas. {RESTORE_ADVICE}"
        )
    rows = []
    for line_number, cells in enumerate(table[1:], 2):
        if not "".join(cells).strip():
            continue
        try:
            fields = {c: _CELL_PARSERS[c](cell) for c, cell in zip(columns, cells, strict=True)}
        except ValueError as error:
            cause = error if len(cells) == len(columns) else f"it has {len(cells)} cells"
            raise InputError(
                f"{path}, line {line_number} is damaged: {cause}. {RESTORE_ADVICE}"
            ) from None
        rows.append(TrialRow(**defaults, **fields))
    return rows, partial_line


def _is_last_line_partial(lines: list[bytes], columns: tuple[str, ...]) -> bool:
    line = lines[-1]
    if len(lines) == 1:  # anything but a prefix of the header is another program's file
        header = ",".join(columns).encode()
        return line != header and header.startswith(line.rstrip(b"\0"))
    cells = line.strip().split(b",")
    return b"\0" in line or len(cells) < len(columns) or not cells[len(columns) - 1]
