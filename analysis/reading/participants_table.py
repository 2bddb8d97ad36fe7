"""Join a table with one row per participant, or per participant and session, to the trials."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.formatting import format_list
from analysis.reading import missing_codes
from analysis.reading.column_parsing import get_id_key, is_number, parse_user_column
from analysis.reading.label_validation import validate_levels
from analysis.reading.options import ReadOptions
from analysis.reading.row_parsing import UnrecognisedTableError
from analysis.reading.row_pool import RowPool, fold_label, get_group_codes, unify_spellings
from analysis.reading.schema import DERIVED_COLUMNS, TableSchema
from analysis.reading.table_parsing import (
    FILENAME,
    MISSING_LABELS,
    Cells,
    Table,
    format_cell,
    normalise_heading,
    read_table,
)
from stimuli.errors import InputError

_BIDS_PREFIXES = {"participant": "sub-", "session": "ses-"}


def read_participants_table(options: ReadOptions, schema: TableSchema) -> Table | None:
    """Read `participants_table`, and find our label columns in it under any of their names."""
    source = options.participants_table
    if source is None:
        return None
    source = source if isinstance(source, pd.DataFrame) else Path(source)

    def get_candidates(name: str) -> list[str]:
        candidates = (options.columns.get(name, "none"), f"{name}_id", name)
        return [x for x in candidates if x.lower() not in (FILENAME, "none")]

    errors = []
    for heading in (*get_candidates("participant"), "subject_id", "subject", "id"):
        try:
            table = read_table(source, ["participant"], (), {"participant": heading})
            break
        except UnrecognisedTableError as error:
            errors.append(str(error).partition(" Say which")[0])
    else:
        raise InputError(f"{errors[0]} In `participants_table`, name the IDs' column participant.")
    by_key = {normalise_heading(heading): heading for heading in table.cells}
    headings = dict(table.headings)
    for name in ("session", "group", *schema.conditions):
        candidates = (
            get_candidates(name) if name == "session" else [options.columns.get(name, name)]
        )
        keys = [*map(normalise_heading, candidates)]
        if matches := [by_key[key] for key in keys if key in by_key]:
            headings[name] = (matches[0],)
    return replace(table, headings=headings)


def get_trial_column_map(options: ReadOptions, table: Table | None) -> Mapping[str, str]:
    """Return `columns` without the labels that the participants table supplies."""
    supplied = set(table.headings) - set(_BIDS_PREFIXES) if table is not None else set()
    return {name: heading for name, heading in options.columns.items() if name not in supplied}


def join_participants_table(pool: RowPool, table: Table) -> None:
    rows, table_name = pool.rows, table.path or "`participants_table`"
    keys = [name for name in _BIDS_PREFIXES if name in table.headings and name in rows]
    key_labels = {name: _match_labels(table, name, rows[name].cat.categories) for name in keys}
    entries = pd.DataFrame(key_labels)
    is_used = entries.notna().all(axis="columns").to_numpy()
    names = {parts[0]: name for name, parts in table.headings.items()}
    for heading in table.cells:
        if (name := names.get(heading, heading)) not in keys:
            entries[name] = _parse_column(pool, table, heading, name)
    entries = entries[is_used].drop_duplicates()
    if (is_repeat := entries.duplicated(keys)).any():
        cause = f"which an earlier row has too. Keep one row per {' and '.join(keys)}."
        is_invalid = np.isin(np.arange(len(table)), entries.index[is_repeat])
        table.raise_cell_error(is_invalid, table.headings["participant"][0], cause)
    codes = get_group_codes(rows, keys)
    visits = rows[keys].iloc[np.unique(codes, return_index=True)[1]].astype(str)
    indices = pd.MultiIndex.from_frame(entries[keys]).get_indexer(pd.MultiIndex.from_frame(visits))
    if (indices < 0).any():
        absent = [", session ".join(visit) for visit in visits[indices < 0].to_numpy()]
        raise InputError(
            f"{table_name} has no row for participant {format_list(absent)}. Add one (its other "
            "cells may be empty), correct the ID, or use `exclude`."
        )
    for name in entries.columns.drop(keys):
        values = entries[name].iloc[indices[codes]].set_axis(rows.index)
        if name in pool.schema.conditions and values.isna().any():
            raise InputError(f"{table_name}: {name} is empty for a participant. Fill it in.")
        if name in rows and (name not in pool.schema.conditions or pool.has_column(name)):
            texts = [x.astype(object).map(format_cell).str.casefold() for x in (rows[name], values)]
            cause = f"but {table_name} gives another value. Correct one, or rename its column."
            pool.require((texts[0] == texts[1]) | rows[name].isna() | values.isna(), name, cause)
            values = rows[name].astype(object).fillna(values.astype(object)).infer_objects()
            values = values.astype("category") if pool.schema.is_label(name) else values
        elif name in (*pool.schema.columns, *DERIVED_COLUMNS) and name not in table.headings:
            name = f"{name}_original"
        rows[name] = values
    try:
        validate_levels(pool)
    except InputError as error:
        raise InputError(f"{error} The label comes from {table_name}.") from None


def _match_labels(table: Table, name: str, trial_labels: pd.Index) -> np.ndarray:
    """Return the trials' label for each row, allowing for case, leading zeros and BIDS prefixes."""
    prefix = _BIDS_PREFIXES[name]
    exact = {fold_label(label): label for label in trial_labels}
    loose: dict[str, list[str]] = {}
    for key, label in exact.items():
        loose.setdefault(get_id_key(key.removeprefix(prefix)), []).append(label)

    def match_label(label: str) -> str | None:
        key = fold_label(label)
        candidates = loose.get(get_id_key(key.removeprefix(prefix)), [])
        unique = candidates[0] if len(candidates) == 1 else None
        return exact.get(key) or exact.get(key.removeprefix(prefix)) or unique

    codes, labels = table.parse_labels(table.headings[name][0], ("",))
    return np.array([label and match_label(label) for label in labels], object)[codes]


def _parse_column(pool: RowPool, table: Table, heading: str, name: str) -> pd.Series:
    if name in table.headings:
        missing = MISSING_LABELS | {code.lower() for code in pool.options.missing if len(code) > 1}
        return pd.Series(unify_spellings(table.parse_labels(heading, missing), name))
    words = MISSING_LABELS | {code.lower() for code in pool.options.missing if not is_number(code)}
    column = parse_user_column(table, heading, words)
    if isinstance(column, Cells):
        labels = [label for label in column.values if label is not None]
        texts = [x for x in labels if not is_number(x.replace(",", "."))]
        if texts and 3 * len(texts) <= len(labels) and not pool.options.is_accepted(texts[0]):
            cause = (
                "not a number as the others are. Correct the cell, or list it in `missing`, "
                "or in `accept` if the column holds labels."
            )
            table.raise_cell_error(column.values[column.codes] == texts[0], heading, cause)
        return pd.Series(column.values[column.codes], dtype="str")
    codes = missing_codes.get_numeric_codes(pool.options)
    values = pd.Series(column).mask(
        np.isin(column, [code for code in codes if code < -1 or code > 9])
    )
    for code in missing_codes.find_outlying_codes(values, pool.options):
        if code in codes:
            values = values.mask(values == code)
            continue
        remedy = missing_codes.format_code_remedy(code)
        table.raise_cell_error(
            column == code, heading, f"which looks like a code for a missing value. {remedy}"
        )
    return values
