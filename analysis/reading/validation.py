"""The definition of a valid trial table. Every table, from files or a DataFrame, is checked here.

1. Each cell has a value that its column can hold (`validate_cells`).
2. Each trial has one row, and one position in one round (`validate_structure`).
3. Each ID and level is a real one, not a typing error (`validate_values`).
4. No option, reward or RT is a code for a missing value (`validate_values`).
5. The RTs of every participant, session, condition and round have the declared unit.
"""

import numpy as np
import pandas as pd

from analysis.reading import deduplication, label_validation, missing_codes, rounds
from analysis.reading.column_parsing import RT_UNITS_MS, format_ignore_hint
from analysis.reading.row_pool import RowPool, get_group_codes
from analysis.reading.schema import PHASES, SOURCES, UNSTATED
from analysis.reading.table_parsing import format_cell
from experiment.storage.trial_log import FORMAT_VERSION
from stimuli.errors import InputError

MAX_PARTICIPANTS = 10_000
MIN_MEDIAN_RT_MS, MAX_MEDIAN_RT_MS = 10, 60_000


def validate_cells(pool: RowPool) -> None:
    """Refuse a cell that its column cannot hold, and fill those whose emptiness has a meaning."""
    rows = pool.rows
    pool.require(
        rows["participant"].notna(), "participant", "but every row needs an ID. Fill it in."
    )
    if (participant_count := rows["participant"].nunique()) > MAX_PARTICIPANTS:
        raise InputError(
            f"{pool.name}: {participant_count:,} participants is over the limit of "
            f"{MAX_PARTICIPANTS:,}. Check `columns={{'participant': 'YOURS'}}`, or analyse a part."
        )
    if pool.schema.has_rounds:
        _validate_log_cells(pool)
    is_exempt = ~pool.get_answered_mask()
    if pool.get_columns("phase"):
        is_exempt |= (rows["phase"] != "main").to_numpy()
    for name in pool.get_columns(*pool.schema.conditions, "shift"):
        if name == "condition" and rows[name].isna().all():
            rows[name] = pd.Categorical(["all"] * len(rows))
        is_valid = rows[name].notna() | is_exempt | ~pool.get_stated_mask(name)
        remedy = "Fill it in; 0 means no shift." if name == "shift" else "Fill it in."
        pool.require(is_valid, name, f"but this trial needs one. {remedy}")
    for name in pool.get_columns("late", "forced"):
        remedy = f"not 0 or 1. Correct the cell. {format_ignore_hint(name)}"
        pool.require(rows[name].isin((0, 1)) | rows[name].isna(), name, remedy)
    if "forced" in rows:
        rows["forced"] = rows["forced"].fillna(0).astype(int)
    for name in pool.get_columns("session", "group"):
        if rows[name].isna().all():
            del rows[name]
    if "session" in rows and (is_empty := rows["session"].isna()).any():
        codes = get_group_codes(rows, ["_file", "participant"])
        is_valid = ~is_empty | ~np.isin(codes, codes[~is_empty])
        pool.require(is_valid, "session", "but this participant's other rows have one. Fill it in.")
        default = "1" if rows["session"].cat.categories.str.isdecimal().all() else UNSTATED
        rows["session"] = rows["session"].astype(object).fillna(default).astype("category")


def _validate_log_cells(pool: RowPool) -> None:
    rows = pool.rows

    def require(name: str, valid_mask: pd.Series, cause_and_remedy: str) -> None:
        pool.require(valid_mask | ~pool.get_stated_mask(name), name, cause_and_remedy)

    if "format_version" in rows:
        is_newer = rows["format_version"] > FORMAT_VERSION
        require("format_version", ~is_newer, "newer than we can read. Update timed-bandit.")
    for name, allowed in (("phase", PHASES), ("source", (*SOURCES, UNSTATED))):
        cause = f"not {' or '.join(allowed[:3])}. Correct the cell. {format_ignore_hint(name)}"
        require(name, rows[name].isin(allowed), cause)
    for name in pool.get_columns("round", "trial"):
        require(name, rows[name] % 1 == 0, "not a whole number. Correct the cell.")
    if "deadline_ms" in rows:
        cause = "too short for a deadline. Give it in milliseconds, or empty the cell for none."
        require("deadline_ms", ~(rows["deadline_ms"] < 20), cause)
    if "n_arms" in rows:
        is_valid = (rows["n_arms"] % 1 == 0) & (rows["n_arms"] > 0)
        require("n_arms", is_valid, "not a number of arms. Correct the cell.")
        labels = rows["arm"].cat.categories
        arms = np.array([*(int(x) if x.isdecimal() else -1 for x in labels), 1])[
            rows["arm"].cat.codes
        ]
        first_arm = 1
        if not pool.files.logs[0].path and arms.min() == 0 and arms.max() < rows["n_arms"].max():
            first_arm = 0  # a DataFrame may hold array indices
        is_valid = ((arms >= first_arm) & (arms <= rows["n_arms"])) | rows["n_arms"].isna()
        remedy = "Correct the cell, or list it in `missing` if it marks a missed trial."
        pool.require(is_valid, "arm", f"not from 1 to n_arms. {remedy}")
    is_answered, has_reward = pool.get_answered_mask(), rows["reward"].notna()
    if is_answered.any() and has_reward.any() and not (is_answered & has_reward).any():
        cause = "but no row has both an arm and a reward. Put each trial on one row."
        pool.raise_cell_error(is_answered, "reward", cause)


def validate_structure(pool: RowPool) -> None:
    """Identify the rounds, count each trial once, and refuse two rows in one position."""
    deduplication.drop_repeated_rows(pool)
    deduplication.check_for_pasted_rows(pool)
    if pool.schema.has_rounds:
        rounds.identify_rounds(pool)
    deduplication.check_for_shared_positions(pool)
    deduplication.drop_copies(pool)


def validate_values(pool: RowPool) -> None:
    label_validation.validate_participants(pool)
    label_validation.validate_levels(pool)
    missing_codes.check_for_undeclared_codes(pool)
    if pool.schema.rt_column in pool.rows:
        _validate_rt_unit(pool)


def _validate_rt_unit(pool: RowPool) -> None:
    """Refuse a set of trials whose median RT is implausible in the declared unit."""
    rt_name = pool.schema.rt_column
    rows = pool.rows[pool.rows[rt_name] > 0]
    rt_ms = rows[rt_name] * RT_UNITS_MS[rt_name]
    if rt_ms.between(MIN_MEDIAN_RT_MS, MAX_MEDIAN_RT_MS).all():
        return
    is_in_ms = np.array([log.rt_unit_ms == 1 for log in pool.files.logs])[rows["_file"]]
    for name in (None, *pool.get_columns("session", *pool.schema.conditions, "round")):
        codes = get_group_codes(rows, ["_file", "participant", *filter(None, [name])])
        stats = rt_ms.groupby(codes).agg(["median", "max", "size"]).iloc[codes]
        median_ms, max_ms, size = stats.to_numpy().T
        is_sample = size >= np.minimum(
            3 if name else 5, rows.groupby("_file")["_line"].transform("size")
        )
        is_slow = (median_ms > MAX_MEDIAN_RT_MS) & (name != "round")
        is_fast = median_ms < MIN_MEDIAN_RT_MS
        if name:  # a held key gives RTs of a few ms for a while
            is_fast &= (median_ms < 2) | ((max_ms < 30) & (name != "round"))
        for code in np.unique(codes[is_sample & (is_slow | (is_fast & is_in_ms))]):
            suspects = rows[codes == code]
            row, median = suspects.iloc[0], median_ms[codes == code][0]
            log = pool.files.logs[row["_file"]]
            heading = log.headings[rt_name]
            if median < MIN_MEDIAN_RT_MS:
                if _has_consistent_onsets(suspects):
                    continue
                unit, remedy = "seconds", f"write `columns={ {'rt_s': heading} }`"
            elif log.rt_unit_ms > 1:
                unit, remedy = "milliseconds", f"write `columns={ {'rt_ms': heading} }`"
            else:
                unit, remedy = "a number that has lost its decimal point", "use the original file"
            scope = f" in {name} {format_cell(row[name])}" if name else ""
            raise InputError(
                f"{pool.get_location(row)}: participant {row['participant']}'s median {heading}"
                f"{scope} is {median / log.rt_unit_ms:.6g}, which looks like {unit}. If all the "
                f"RTs are so, {remedy}; if only these are, convert them."
            )


def _has_consistent_onsets(rows: pd.DataFrame) -> bool:
    """Whether the trials came as fast as the RTs say, as when a script presses the keys."""
    if not {"onset_ms", "previous_feedback_ms"} <= set(rows):
        return False
    rows = rows.sort_values("onset_ms")
    feedback_ms = rows["previous_feedback_ms"].to_numpy()[1:]
    waits_ms = (np.diff(rows["onset_ms"]) - feedback_ms)[feedback_ms > 10]
    return bool(len(waits_ms) and abs(np.median(waits_ms)) < 50)
