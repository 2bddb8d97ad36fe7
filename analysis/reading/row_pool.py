"""Pool the rows of a study's files, and account for each row that is dropped."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import NoReturn

import numpy as np
import pandas as pd

from analysis.formatting import format_count, format_list
from analysis.reading.column_parsing import RT_UNITS_MS, Column, ParsedFile
from analysis.reading.file_discovery import FileSet
from analysis.reading.options import ReadOptions
from analysis.reading.schema import PAPER_PAYOFF_CONDITIONS, PAPER_TIME_CONDITIONS, TableSchema
from analysis.reading.table_parsing import Cells, format_cell, format_location, make_cell_error
from experiment.record import Record

type Mask = pd.Series | np.ndarray
ACCOUNT_COLUMNS = ["fate", "rows", "whose"]


@dataclass
class RowPool:
    """The rows still in the study, and an entry in `dropped` for all the others."""

    rows: pd.DataFrame  # `_file` is an index into `files.logs`, and `_line` a line number
    files: FileSet
    schema: TableSchema
    options: ReadOptions
    dropped: list[tuple[str, int, str]] = field(default_factory=list)  # reason, row count, owners
    cautions: list[str] = field(default_factory=list)
    restart_columns: list[str] = field(default_factory=list)  # conditions that number own rounds
    records: dict[int, Record] = field(default_factory=dict)  # by file index
    mistimed_files: list[int] = field(default_factory=list)  # indices of logs with invalid RTs

    @property
    def name(self) -> str:
        return format_list(map(self.get_file_name, range(len(self.files.logs))), 3)

    def get_file_name(self, file_index: int) -> str:
        return str(self.files.logs[file_index].path or "the DataFrame")

    def get_location(self, row: pd.Series) -> str:
        return format_location(self.files.logs[row["_file"]].path, row["_line"])

    def has_column(self, name: str) -> bool:
        """Whether any file has our column `name`, as opposed to its default."""
        return any(name in log.headings for log in self.files.logs)

    def get_stated_mask(self, name: str) -> np.ndarray:
        """Return whether each row's file has our column `name`."""
        return np.array([name in log.headings for log in self.files.logs])[self.rows["_file"]]

    def get_answered_mask(self) -> np.ndarray:
        names = [name for name in self.schema.responses if name in self.rows]
        return self.rows[names[0]].notna().to_numpy() if names else np.zeros(len(self.rows), bool)

    def get_columns(self, *names: str) -> list[str]:
        """Return those of `names` that are columns of ours and present."""
        return [name for name in names if name in self.rows and name in self.schema.columns]

    def get_written_rts(self) -> pd.Series:
        """Return the RTs in the unit of their file."""
        units_ms = np.array([log.rt_unit_ms for log in self.files.logs])[self.rows["_file"]]
        name = self.schema.rt_column
        return (self.rows[name] * RT_UNITS_MS[name] / units_ms).round(9)

    def get_aliases(self) -> dict[str, tuple[str, float]]:
        """Map each renamed heading to our column, and the factor that restores its unit."""
        rt_name = self.schema.rt_column
        return {
            heading: (name, RT_UNITS_MS[name] / log.rt_unit_ms if name == rt_name else 1)
            for log in self.files.logs
            for name, heading in log.headings.items()
            if heading != name
        }

    def raise_cell_error(self, invalid_mask: Mask, name: str, cause_and_remedy: str) -> NoReturn:
        """Raise `FILE, line N: HEADING is "CELL", CAUSE_AND_REMEDY` for the first invalid row."""
        index = int(np.argmax(invalid_mask))
        row = self.rows.iloc[index]
        value = self.get_written_rts().iloc[index] if name == self.schema.rt_column else row[name]
        heading = self.files.logs[row["_file"]].headings.get(name, name)
        raise make_cell_error(self.get_location(row), heading, value, cause_and_remedy)

    def require(self, valid_mask: Mask, name: str, cause_and_remedy: str) -> None:
        if not valid_mask.all():
            self.raise_cell_error(~valid_mask, name, cause_and_remedy)

    def drop(self, mask: Mask, reason: str, owners: str | None = None) -> None:
        if mask.any():
            self.dropped.append((reason, int(mask.sum()), owners or format_owners(self.rows, mask)))
            self.rows = self.rows[~mask]

    def clear_invalid_rts(self) -> dict[str, pd.Series]:
        """Set RTs of 0 or less to NaN, and return a mask for each reason to have no RT."""
        rts = self.rows[self.schema.rt_column]
        self.rows = self.rows.assign(**{self.schema.rt_column: rts.where(rts > 0)})
        return {
            "No RT": rts.isna(),
            "A negative RT, which counts as none": rts < 0,
            "An RT of 0, which counts as none": rts == 0,
        }

    def make_account(self) -> pd.DataFrame:
        """Return a table in which every row that was read counts once; the first is the pool's."""
        owners = format_count(self.rows["participant"].nunique(), "participant")
        entries = [("Analysed", len(self.rows), owners), *self.dropped]
        return pd.DataFrame(entries, columns=ACCOUNT_COLUMNS)


def format_owners(rows: pd.DataFrame, mask: Mask) -> str:
    """List the participants who have a row in `mask`."""
    names = sorted(rows["participant"][mask].unique())
    is_everyone = len(names) == rows["participant"].nunique() > 3
    return f"all {len(names):,} participants" if is_everyone else ", ".join(names)


def get_group_codes(rows: pd.DataFrame, keys: list[str]) -> np.ndarray:
    """Number the distinct values of `keys` from 0, in sorted order. NaN is a value."""
    return rows.groupby(keys, observed=True, dropna=False).ngroup().to_numpy()


def pool_files(files: FileSet, schema: TableSchema, options: ReadOptions) -> RowPool:
    """Concatenate every file's rows, with one spelling of each label."""
    logs = files.logs
    sizes = [len(log.line_numbers) for log in logs]
    defaults = {**schema.defaults, schema.conditions[0]: "all"}
    columns = {
        "_file": np.repeat(np.arange(len(logs)), sizes),
        "_line": np.concatenate([log.line_numbers for log in logs]),
    }
    for name in dict.fromkeys([*(name for log in logs for name in log.columns), *defaults]):
        columns[name] = _concatenate_column(logs, name, schema.is_label(name), defaults.get(name))
    pool = RowPool(pd.DataFrame(columns, copy=False), files, schema, options)
    if files.suspected_logs:
        names = format_list(files.suspected_logs, 3)
        pool.cautions.append(f"Not read, since not a log of trials: {names}.")
    if truncated := files.truncated:
        reason = "The file ends in the middle of this row"
        pool.dropped.append((reason, len(truncated), format_list(truncated, len(truncated))))
        pool.cautions.append(
            f"The last row is cut short, and left out, in {format_list(truncated, 3)}."
        )
    if counts := {path: count for path, count in files.non_trial_counts.items() if count}:
        owners = format_list(path or "the DataFrame" for path in counts)
        pool.dropped.append(("Not a trial (instructions, a break)", sum(counts.values()), owners))
    return pool


def _concatenate_column(
    logs: list[ParsedFile], name: str, is_label: bool, default: str | float | None
) -> np.ndarray | pd.Series | pd.Categorical:
    parts: list[Column] = []
    for log in logs:
        filler = np.array([default], object if is_label else float)
        codes = np.zeros(0 if name in log.columns else len(log.line_numbers), int)
        parts.append(log.columns.pop(name, Cells(codes, filler) if is_label else filler[codes]))
    if isinstance(parts[0], pd.Series):
        return parts[0]
    if not any(isinstance(part, Cells) for part in parts):
        return np.concatenate(parts)
    cells = [part if isinstance(part, Cells) else _convert_to_labels(part) for part in parts]
    offsets = np.cumsum([0, *(len(part.values) for part in cells)])
    codes = np.concatenate([x.codes + offset for x, offset in zip(cells, offsets, strict=False)])
    labels = np.concatenate([part.values for part in cells])
    if is_label:
        return unify_spellings(Cells(codes, labels), name)
    return pd.Series(pd.array(labels, "str").take(codes))


def _convert_to_labels(numbers: np.ndarray) -> Cells:
    codes, values = pd.factorize(numbers, use_na_sentinel=False)
    return Cells(codes, np.array([format_cell(value) or None for value in values], object))


def unify_spellings(cells: Cells, name: str) -> pd.Categorical:
    """Merge labels that differ only in case or by ".0" into the paper's or the commonest form."""
    label_codes, labels = pd.factorize(cells.values)
    codes = label_codes[cells.codes]
    paper_labels = (*PAPER_TIME_CONDITIONS, *PAPER_PAYOFF_CONDITIONS)
    spellings = {label: label for label in paper_labels if name.endswith("_condition")}
    counts = np.bincount(codes[codes >= 0], minlength=len(labels))
    for _, label in sorted(zip(counts, labels, strict=True), reverse=True):
        spellings.setdefault(fold_label(label), str(label))
    return pd.Categorical([*(spellings[fold_label(label)] for label in labels), None])[codes]


def fold_label(label: str) -> str:
    return re.sub(r"^(-?\d+)[.,]0$", r"\1", unicodedata.normalize("NFKC", label).casefold())
