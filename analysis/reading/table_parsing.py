"""Read a CSV, TSV, xlsx or DataFrame as columns of cells, keeping each row's line number."""

import re
import sys
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd

from analysis.reading import number_parsing, row_parsing
from analysis.reading.row_parsing import Rows, UnrecognisedTableError
from stimuli.errors import InputError

MAX_ROWS = 5_000_000
MAX_HEADER_LINE = 30
MISSING_LABELS = frozenset({"", "na", "nan", "n/a", "#n/a", "<na>", "null"})
MISSING_VALUES = MISSING_LABELS | {"none", "undefined", "[]"}  # "none" can name a condition
FILENAME = "filename"
_BATCH_SIZE = 5000
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")


class Cells(NamedTuple):
    """A factorised column: row i holds `values[codes[i]]`. Only a DataFrame's can be numeric."""

    codes: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class Table:
    """A table's cells by heading, and the headings that each of our columns is read from."""

    path: Path | None  # None for a DataFrame
    cells: dict[str, Cells]
    line_numbers: np.ndarray
    headings: dict[str, tuple[str, ...]]  # several for a sum
    delimiter: str = ","
    is_truncated: bool = False  # the last line stops short, and is not among the rows

    def __len__(self) -> int:
        return len(self.line_numbers)

    def select_rows(self, mask: np.ndarray) -> "Table":
        cells = {}
        for heading, (codes, values) in self.cells.items():
            new_codes, used_codes = pd.factorize(codes[mask])
            cells[heading] = Cells(new_codes, values[used_codes])
        return replace(self, cells=cells, line_numbers=self.line_numbers[mask])

    def match_cells(self, heading: str, words: Collection[str] = MISSING_VALUES) -> np.ndarray:
        """Return whether each cell is one of the lowercase `words`. NaN matches ""."""
        codes, values = self.cells[heading]
        if values.dtype != object:
            return np.isnan(values)[codes]
        return np.array([cell.strip().lower() in words for cell in values], bool)[codes]

    def parse_labels(self, heading: str, missing: Collection[str] = MISSING_LABELS) -> Cells:
        """Return a column's labels without stray spaces; None for the words in `missing`."""
        codes, values = self.cells[heading]
        texts = values if values.dtype == object else map(format_cell, values)
        labels = [" ".join(unicodedata.normalize("NFC", text).split()) for text in texts]
        for code, label in enumerate(labels):
            if _SPREADSHEET_ERROR.fullmatch(label):
                self.raise_cell_error(
                    codes == code, heading, "a spreadsheet error. Type the label in again."
                )
        return Cells(codes, np.array([None if x.lower() in missing else x for x in labels], object))

    def parse_numbers(self, heading: str, missing: Collection[str] = MISSING_VALUES) -> np.ndarray:
        """Return a column as floats; NaN for the words in `missing`. Other text is refused."""
        codes, values = self.cells[heading]
        if values.dtype != object:
            if (is_infinite := np.isinf(values)).any() and heading != "deadline_ms":
                self.raise_cell_error(
                    is_infinite[codes], heading, "not a number. Correct or empty the cell."
                )
            return np.where(is_infinite, np.nan, values)[codes]
        numbers = number_parsing.parse_plain_numbers(values) if self.delimiter == "," else None
        if numbers is None:
            numbers = np.full(len(values), np.nan)
            for code, cell in enumerate(values):
                if cell.strip().lower() not in missing:
                    try:
                        numbers[code] = number_parsing.parse_number(cell, self._decimal_marks)
                    except ValueError as error:
                        self.raise_cell_error(codes == code, heading, str(error))
        return numbers[codes]

    def raise_cell_error(
        self, invalid_mask: np.ndarray, heading: str, cause_and_remedy: str
    ) -> NoReturn:
        """Raise an InputError for the first invalid row."""
        row = int(np.argmax(invalid_mask))
        codes, values = self.cells[heading]
        location = format_location(self.path, self.line_numbers[row])
        raise make_cell_error(location, heading, values[codes[row]], cause_and_remedy)

    @cached_property
    def _decimal_marks(self) -> str:
        # The user's own columns are evidence only if ours give none: they may hold free text.
        for headings in (chain(*self.headings.values()), self.cells):
            columns = [self.cells[heading].values for heading in headings]
            texts = chain(*(values for values in columns if values.dtype == object))
            if marks := number_parsing.find_decimal_marks(texts):
                return marks
            if self.delimiter != ";":
                return "?"
        return ""


def format_cell(value: object) -> str:
    if isinstance(value, str):
        return value
    return "" if pd.isna(value) else f"{value:.15g}" if isinstance(value, float) else str(value)


def format_location(path: Path | None, line_number: int) -> str:
    return f"{path}, line {line_number}" if path else f"The DataFrame, row {line_number}"


def make_cell_error(
    location: str, heading: str, value: object, cause_and_remedy: str
) -> InputError:
    text = format_cell(value).strip()[:40]
    return InputError(
        f"{location}: {heading} is {f'"{text}"' if text else 'empty'}, {cause_and_remedy}"
    )


@lru_cache(4096)
def normalise_heading(heading: str) -> str:
    return re.sub(r"[\s_.-]+", "_", heading.strip().strip('\ufeff"').strip().casefold())


def read_table(
    source: Path | pd.DataFrame,
    required: Sequence[str],
    optional: Sequence[str] = (),
    column_map: Mapping[str, str] | None = None,
) -> Table:
    """Read every column. `column_map` gives the heading of ours, `A+B`, `filename` or `none`.

    Letter case, stray spaces, lines above the header and empty rows make no difference.
    """
    matcher = _HeaderMatcher(required, optional, column_map or {})
    if isinstance(source, pd.DataFrame):
        header = [str(name) for name in source.columns]
        headings = matcher.match_header("The DataFrame", header, has_filename=False)
        cells = {x: _factorise_series(source.iloc[:, i]) for x, i in index_headings(header).items()}
        return Table(None, cells, np.arange(len(source)), headings)
    is_workbook = source.suffix.lower() in (".xlsx", ".xlsm")
    widths: list[int] = []
    if is_workbook:
        views, is_terminated = row_parsing.read_sheets(source), True
    else:
        lines = row_parsing.read_lines(source)
        views = {mark: row_parsing.split_lines(source, lines, mark, widths) for mark in ",;\t| "}
        is_terminated = not lines or lines[-1][-1] in "\r\n"
    view, header = _find_header(source, views, matcher, is_workbook)
    headings = matcher.match_header(str(source), header)
    widths.append(len(header))
    truncated_lines: list[int] = []
    body = row_parsing.iterate_body(
        source, header, views[view], is_workbook, None if is_terminated else truncated_lines
    )
    line_numbers, cells = _collect_cells(source, body, header)
    if (FILENAME,) in headings.values() and FILENAME not in cells:
        cells[FILENAME] = Cells(np.zeros(len(line_numbers), int), np.array([source.stem], object))
    delimiter = "," if is_workbook else view
    return Table(source, cells, line_numbers, headings, delimiter, bool(truncated_lines))


def index_headings(header: Sequence[str]) -> dict[str, int]:
    """Return the index of each named column. A repeated heading gets its index as a suffix."""
    indices: dict[str, int] = {}
    for index, heading in enumerate(map(str.strip, header)):
        if heading:
            indices[f"{heading}.{index}" if heading in indices else heading] = index
    return indices


class _HeaderMatcher:
    """Finds our columns among a table's headings."""

    def __init__(
        self, required: Sequence[str], optional: Sequence[str], column_map: Mapping[str, str]
    ) -> None:
        names = list(dict.fromkeys([*required, *optional]))
        if unknown := [name for name in column_map if name not in names]:
            raise InputError(
                f"`columns={ {unknown[0]: column_map[unknown[0]]} }`: we have no column "
                f"{unknown[0]}. Our name comes first, and is one of {', '.join(names)}."
            )
        mapped_keys = {normalise_heading(heading) for heading in column_map.values()}
        expected = {name: name for name in names if name not in mapped_keys} | dict(column_map)
        self.expected = {name: x for name, x in expected.items() if x.lower() != "none"}
        self.needed = list(dict.fromkeys([*required, *filter(self.expected.get, column_map)]))

    def find_columns(self, header: list[str], has_filename: bool) -> dict[str, tuple[str, ...]]:
        by_key = {normalise_heading(heading): heading.strip() for heading in header}
        headings: dict[str, tuple[str, ...]] = {}
        for name, heading in self.expected.items():
            key = normalise_heading(heading)
            parts = [key] if key in by_key else [*map(normalise_heading, heading.split("+"))]
            if all(part and part in by_key for part in parts):
                headings[name] = tuple(by_key[part] for part in parts)
            elif key == FILENAME and has_filename:
                headings[name] = (FILENAME,)
        return headings

    def match_header(
        self, table_name: str, header: list[str], has_filename: bool = True
    ) -> dict[str, tuple[str, ...]]:
        headings = self.find_columns(header, has_filename)
        if absent := [name for name in self.needed if name not in headings]:
            raise UnrecognisedTableError(
                f"{table_name} has no column {' or '.join(self.expected.get(x, x) for x in absent)}"
                f". Its columns are {', '.join(x.strip()[:30] for x in header[:40] if x.strip())}. "
                f"Say which is which, as in `columns={ {absent[0]: 'YOURS'} }`."
            )
        keys = [normalise_heading(heading) for heading in header]
        for heading in chain(*headings.values()):
            if keys.count(key := normalise_heading(heading)) > 1:
                raise InputError(f"{table_name}: two columns are named {key}. Rename one.")
        return headings


def _find_header(
    path: Path, views: dict[str, Rows], matcher: _HeaderMatcher, is_workbook: bool
) -> tuple[str, list[str]]:
    """Return the delimiter or sheet, and the header in it; failing that, the nearest candidate."""
    matches, best_rank, best = [], (0, False, 0), ("", [""])
    for view, rows in views.items():
        for index, (line_number, cells) in enumerate(islice(rows, 10 * MAX_HEADER_LINE)):
            headings = matcher.find_columns(cells, has_filename=True)
            if all(name in headings for name in matcher.needed):
                if index >= MAX_HEADER_LINE:
                    raise UnrecognisedTableError(
                        f"{path}, line {line_number}: the header must be within the first "
                        f"{MAX_HEADER_LINE} lines. Delete the title lines above it."
                    )
                matches.append((view, cells))
                break
            score = sum(heading != (FILENAME,) for heading in headings.values())
            rank = (score, len(cells) > 1, len(cells) if score else 0)
            if (view != " " or is_workbook) and (rank > best_rank or not "".join(best[1]).strip()):
                best_rank, best = rank, (view, cells)
        if matches and not is_workbook:
            break
    if len(matches) > 1:
        raise InputError(
            f"{path}: the sheets {matches[0][0]} and {matches[1][0]} both hold data. "
            "Keep one, or save each as its own file."
        )
    if not matches and not "".join(best[1]).strip():
        raise UnrecognisedTableError(
            f"{path} is empty. Give a table with a header in its first {MAX_HEADER_LINE} lines."
        )
    return matches[0] if matches else best


def _collect_cells(
    path: Path, rows: Rows, header: list[str]
) -> tuple[np.ndarray, dict[str, Cells]]:
    line_numbers: list[int] = []
    columns: list[list[str]] = [[] for _ in header]
    while batch := list(islice(rows, _BATCH_SIZE)):
        batch_numbers, body = zip(*batch, strict=True)
        line_numbers += batch_numbers
        if len(line_numbers) > MAX_ROWS:
            raise InputError(f"{path} is over the limit of {MAX_ROWS:,} rows. Analyse a part.")
        for column, cells in zip(columns, zip(*body, strict=True), strict=True):
            # Most cells repeat, so interning them bounds the memory of a large file.
            column += map(sys.intern, cells) if len(batch) == _BATCH_SIZE else cells
    return np.array(line_numbers, int), {
        heading: Cells(*pd.factorize(np.array(columns[index], object)))
        for heading, index in index_headings(header).items()
    }


def _factorise_series(series: pd.Series) -> Cells:
    if series.dtype.kind in "fb" or (series.dtype.kind in "iu" and not series.abs().max() > 1e15):
        return Cells(*pd.factorize(series.to_numpy(float, na_value=np.nan), use_na_sentinel=False))
    try:
        codes, values = pd.factorize(series, use_na_sentinel=False)
    except TypeError:  # unhashable cells, such as lists
        codes, values = pd.factorize(series.map(str))
    return Cells(codes, np.array([format_cell(value) for value in values], object))
