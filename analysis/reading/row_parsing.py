"""Split a text table or a workbook into rows of text cells, with their line numbers."""

import csv
import io
import warnings
from collections.abc import Iterator
from pathlib import Path

from bs4 import UnicodeDammit

from stimuli.errors import InputError

MAX_TEXT_MB, MAX_XLSX_MB = 1000, 200
Rows = Iterator[tuple[int, list[str]]]


class UnrecognisedTableError(InputError):
    """The file is not a table, or lacks the required columns."""


def _check_file_size(path: Path, limit_mb: int) -> None:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Check the path.")
    if path.stat().st_size > limit_mb * 1e6:
        raise InputError(f"{path} is over the limit of {limit_mb:,} MB. Split it by participant.")


def read_lines(path: Path) -> list[str]:
    """Decode by the byte-order mark, else as UTF-8, else as Excel's Windows-1252."""
    _check_file_size(path, MAX_TEXT_MB)
    content = path.read_bytes() or b"\n"  # UnicodeDammit logs a warning for empty input
    text = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup
    if text is None or "\0" in text[:200]:
        raise UnrecognisedTableError(
            f"{path} is not a text table. Save it as CSV (UTF-8) or .xlsx."
        )
    return io.StringIO(text.rstrip("\0\x1a"), newline="").readlines()


def split_lines(path: Path, lines: list[str], delimiter: str, widths: list[int]) -> Rows:
    """Yield the records of `lines`. Once `widths` holds the header's, refuse an unclosed quote."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    start = 0
    try:
        for cells in reader:
            if widths and reader.line_num > start + 1:
                record = lines[start : reader.line_num]
                row_count = sum(0 <= x.count(delimiter) + 1 - widths[0] <= 2 for x in record)
                is_open = reader.line_num == len(lines) and "".join(record).count('"') % 2
                if is_open or row_count > max(1, len(record) / 2):
                    raise csv.Error(f"this cell runs on to line {reader.line_num}")
            yield start + 1, cells
            start = reader.line_num
    except csv.Error as error:
        if widths:  # otherwise `delimiter` is not this file's
            raise InputError(
                f'{path}, line {start + 1}: a quote (") is not closed ({error}). Close it.'
            ) from error


def read_sheets(path: Path) -> dict[str, Rows]:
    """Return the rows of each sheet, by title."""
    _check_file_size(path, MAX_XLSX_MB)
    import openpyxl

    def read_sheet(sheet: "openpyxl.worksheet._read_only.ReadOnlyWorksheet") -> Rows:
        sheet.reset_dimensions()  # some programs record them wrongly
        for line, row in enumerate(sheet.iter_rows(values_only=True), 1):
            yield line, ["" if cell is None else str(cell) for cell in row]

    content = io.BytesIO(path.read_bytes())
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            workbook = openpyxl.load_workbook(content, read_only=True, data_only=True)
    except Exception as error:  # openpyxl propagates whatever zipfile or the XML parser raise
        raise UnrecognisedTableError(
            f"{path} is not a readable workbook. Open it and save it again, as .xlsx or CSV."
        ) from error
    return {sheet.title: read_sheet(sheet) for sheet in workbook.worksheets}


def iterate_body(
    path: Path, header: list[str], rows: Rows, is_ragged: bool, truncated_lines: list[int] | None
) -> Rows:
    """Yield the data rows, each as wide as `header`. A short last line joins `truncated_lines`."""
    width, has_row_names = len(header), None
    for line, cells in rows:
        if not (cells and cells[0].strip()) and not "".join(cells).strip():
            continue
        if cells[0].lstrip("\ufeff") == header[0] and cells[1:] == header[1:]:
            continue  # concatenated files repeat the header
        if has_row_names is None:  # R's write.table numbers the rows, under no heading
            has_row_names = not is_ragged and len(cells) == width + 1 and cells[0] == "1"
            has_row_names = has_row_names and cells[-1] != "" and cells[1] != ""
        if has_row_names:
            cells = cells[1:]
        if len(cells) != width:
            has_blank_excess = len(cells) > width and not "".join(cells[width:]).strip()
            if is_ragged or has_blank_excess:
                cells = (cells + [""] * width)[:width]
            elif truncated_lines is not None and len(cells) < width and next(rows, None) is None:
                truncated_lines.append(line)
                return
            else:
                raise InputError(
                    f"{path}, line {line}: the header has {width} cells, but this has "
                    f"{len(cells)}. Correct the line, or delete it if it is not a trial."
                )
        yield line, cells
