"""Convert one table's cells to typed columns under our names, and keep the user's own columns."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.reading.non_trial_rows import check_for_separate_loops, find_non_trial_rows
from analysis.reading.number_parsing import normalise_integer
from analysis.reading.options import ReadOptions
from analysis.reading.schema import DERIVED_COLUMNS, SOURCES, TableSchema
from analysis.reading.table_parsing import (
    MISSING_LABELS,
    MISSING_VALUES,
    Cells,
    Table,
    index_headings,
    read_table,
)
from stimuli.errors import InputError

RT_UNITS_MS = {"rt_ms": 1, "rt_s": 1000}
INTERNAL_COLUMNS = ("_file", "_line", "_position")
_BOOLEANS = {"true": "1", "false": "0"}
_YES_NO = _BOOLEANS | {"yes": "1", "no": "0"}
_NUMBER_WORDS = {
    "reward": _BOOLEANS,
    "late": _YES_NO,
    "forced": _YES_NO | {"forced": "1", "free": "0"},
}
_SINGLE_ITEM_LIST = re.compile(r"""\[['"]?([^,]+?)['"]?\]""")  # as Builder stores "all keys"
_LOSS_HEADING = re.compile(r"(?i:(?<![a-z])(los[set]|penalt))|Los[set]|Penalt")
type Column = Cells | np.ndarray | pd.Series


@dataclass(frozen=True)
class ParsedFile:
    """A file's trial rows as columns: Cells for labels, float arrays for numbers."""

    path: Path | None
    columns: dict[str, Column]  # emptied when the files are pooled, to free memory
    line_numbers: np.ndarray
    headings: dict[str, str]  # the file's heading for each of our columns that it has
    user_columns: list[str]
    rt_unit_ms: int
    non_trial_count: int
    is_truncated: bool


def parse_file(
    source: Path | pd.DataFrame, schema: TableSchema, options: ReadOptions
) -> ParsedFile:
    """Read a table, skip the rows that are not trials, and parse the cells of the others."""
    # In a table without rounds, a mapped `trial` only selects the main Builder loop.
    names = (*schema.columns, *({"trial"} & set(options.columns)))
    table = read_table(source, schema.required, names, options.columns)
    missing = MISSING_VALUES | {x.lower() for x in options.missing if not is_number(x)}
    non_trial_mask = find_non_trial_rows(table, schema, missing)
    if non_trial_mask.any():
        table = table.select_rows(~non_trial_mask)
    if "trial" not in {*options.columns, *table.headings}:
        check_for_separate_loops(table)
    headings = {name: parts for name, parts in table.headings.items() if name in schema.columns}
    if "source" in headings and "format_version" not in headings:
        labels = table.parse_labels(headings["source"][0]).values
        if {str(label).lower() for label in labels}.isdisjoint(SOURCES):
            del headings["source"]  # another lab's name for something else
    columns: dict[str, Column] = {
        name: _parse_labels(table, name, schema, missing)
        if schema.is_label(name)
        else _parse_numbers(table, name, missing, options)
        for name in headings
    }
    used_headings = {parts[0] for parts in headings.values() if len(parts) == 1}
    reserved = {*schema.columns, *INTERNAL_COLUMNS, *(DERIVED_COLUMNS if table.path else ())}
    user_columns = {
        f"{heading}_original" if heading in reserved else heading: heading
        for heading in table.cells
        if heading not in used_headings
    }
    if isinstance(source, pd.DataFrame):
        indices = index_headings([str(name) for name in source.columns])
        for name, heading in user_columns.items():
            columns[name] = source.iloc[table.line_numbers, indices[heading]].reset_index(drop=True)
    else:
        columns |= {name: parse_user_column(table, x) for name, x in user_columns.items()}
    rt_name = _merge_rt_columns(table, columns, schema, options)
    joined = {name: "+".join(parts) for name, parts in headings.items() if name in columns}
    return ParsedFile(
        table.path,
        columns,
        table.line_numbers,
        joined | ({schema.rt_column: "+".join(headings[rt_name])} if rt_name else {}),
        list(user_columns),
        RT_UNITS_MS.get(rt_name, 1),
        int(non_trial_mask.sum()),
        table.is_truncated,
    )


def parse_user_column(
    table: Table, heading: str, missing: Collection[str] = MISSING_LABELS
) -> Cells | np.ndarray:
    """Parse a column as numbers if every cell is one (or True or False), and otherwise as text."""
    try:
        return _replace_words(table, heading, _BOOLEANS).parse_numbers(heading, {*missing, "none"})
    except InputError:
        codes, cells = table.cells[heading]
        texts = [str(cell).strip() for cell in cells]
        return Cells(codes, np.array([None if x.lower() in missing else x for x in texts], object))


def get_id_key(participant: str) -> str:
    """Return a comparison key for `participant`: numeric IDs as floats, others casefolded."""
    return f"{float(participant):.15g}" if is_number(participant) else participant.casefold()


def is_number(text: str) -> bool:
    return re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text) is not None


def _replace_words(table: Table, heading: str, words: dict[str, str]) -> Table:
    """Replace `words` by their numbers, and unwrap lists of one item."""
    codes, values = table.cells[heading]
    if values.dtype != object or not re.search(r"[\[a-df-zA-DF-Z]", "".join(values)):
        return table
    cells = [_unwrap_list(words.get(cell.strip().lower()) or cell) for cell in values]
    return replace(table, cells=table.cells | {heading: Cells(codes, np.array(cells, object))})


def _unwrap_list(cell: str) -> str:
    return match[1] if (match := _SINGLE_ITEM_LIST.fullmatch(cell)) else cell


def _parse_labels(table: Table, name: str, schema: TableSchema, missing: Collection[str]) -> Cells:
    heading, *others = table.headings[name]
    if others:
        raise InputError(f"`columns`: {name} is a label, so it cannot be a sum. Name one column.")
    if name == "participant" and len(table.cells[heading].values) == 1:
        codes, (label,) = table.parse_labels(heading, ("",))  # NA can be someone's initials
        stem = table.path.stem if table.path else ""
        has_lost_zeros = stem.isdecimal() and stem.lstrip("0") == str(label).removesuffix(".0")
        return Cells(codes, np.array([stem if has_lost_zeros else label], object))
    is_response = name in (*schema.responses, "stimulus")
    codes, labels = table.parse_labels(heading, missing if is_response else MISSING_LABELS)
    if is_response or name == "session":
        labels = np.array([x and normalise_integer(_unwrap_list(x)) for x in labels], object)
    elif name in ("phase", "source"):
        labels = np.array([label and label.lower() for label in labels], object)
    return Cells(codes, labels)


def _parse_numbers(
    table: Table, name: str, missing: Collection[str], options: ReadOptions
) -> np.ndarray:
    parts = []
    for heading in table.headings[name]:
        if name not in ("reward", *RT_UNITS_MS):
            missing = MISSING_VALUES
        try:
            words = _NUMBER_WORDS.get(name, {})
            parts.append(_replace_words(table, heading, words).parse_numbers(heading, missing))
        except InputError as error:
            if name in ("reward", *RT_UNITS_MS) and "not a number" in str(error):
                raise InputError(f"{error} If it marks no value, list it in `missing`.") from None
            if name == "forced":
                raise InputError(f"{error} {format_ignore_hint(name)}") from None
            raise
    if len(parts) == 1:
        return parts[0]
    codes = [float(code) for code in options.missing if is_number(code) and abs(float(code)) > 1]
    values = np.where(np.isin(parts, codes), np.nan, parts)
    for heading, part in zip(table.headings[name], values, strict=True):
        if _LOSS_HEADING.search(heading) and (part > 0).any() and not (part < 0).any():
            remedy = "Make the losses negative, or rename the column if it holds none."
            table.raise_cell_error(part > 0, heading, f"which would be added to {name}. {remedy}")
    is_empty = np.isnan(parts)
    is_answered = ~table.match_cells(next(chain(table.headings.get("arm", ()), [heading])), missing)
    for heading, part_is_empty in zip(table.headings[name], is_empty, strict=True):
        if (is_partial := part_is_empty & ~is_empty.all(axis=0) & is_answered).any():
            table.raise_cell_error(
                is_partial, heading, f"but the rest of {name} is not. Write 0, or empty all."
            )
    return values.sum(axis=0)


def format_ignore_hint(name: str) -> str:
    return f"If the column means something else, add `columns={ {name: 'none'} }`."


def _merge_rt_columns(
    table: Table, columns: dict[str, Column], schema: TableSchema, options: ReadOptions
) -> str:
    """Leave only `schema.rt_column` in `columns`, and return the name that it was read from."""
    rts: dict[str, np.ndarray] = {
        name: np.asarray(columns.pop(name)) for name in RT_UNITS_MS if name in columns
    }
    names = [name for name in rts if name in options.columns] or list(rts)
    if not names:
        return ""
    if len(names) > 1 and (differs := abs(rts["rt_ms"] - 1000 * rts["rt_s"]) > 5.1).any():
        table.raise_cell_error(
            differs, table.headings["rt_ms"][0], "which is not rt_s. Keep one of the two."
        )
    name = schema.rt_column if schema.rt_column in names else names[0]
    scale = RT_UNITS_MS[name], RT_UNITS_MS[schema.rt_column]
    columns[schema.rt_column] = (
        rts[name] if name == schema.rt_column else rts[name] * scale[0] / scale[1]
    )
    return name
