"""Count each trial once, however many copies of it the files hold."""

import math

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from analysis.reading.column_parsing import RT_UNITS_MS, get_id_key
from analysis.reading.row_pool import RowPool, get_group_codes
from analysis.reading.table_parsing import FILENAME
from stimuli.errors import InputError

_FALSE_ALARM_RATE = 1e-6  # of a repeated sequence, in a table of independent trials


def _get_position_columns(pool: RowPool) -> list[str]:
    return pool.get_columns("session", "phase", "round", *pool.restart_columns, "trial")


def drop_repeated_rows(pool: RowPool) -> None:
    """Drop the numbered trials that repeat another row of their file in all our columns."""
    if pool.has_column("trial"):
        rows = pool.rows
        is_shared = rows.duplicated(
            ["_file", "participant", *_get_position_columns(pool)], keep=False
        )
        shared = rows[is_shared & pool.get_stated_mask("trial")]
        is_repeat = shared.duplicated(["_file", *pool.get_columns(*pool.schema.columns)])
        pool.drop(rows.index.isin(shared.index[is_repeat]), "An exact repeat of another row")


def check_for_shared_positions(pool: RowPool) -> None:
    if not pool.has_column("trial"):
        return
    rows, keys = pool.rows, ["_file", "participant", *_get_position_columns(pool)]
    if (is_clash := rows.duplicated(keys).to_numpy()).any():
        codes = get_group_codes(rows, keys)
        first, second = (row for _, row in rows[codes == codes[is_clash][0]].head(2).iterrows())
        raise InputError(
            f"{pool.get_file_name(first['_file'])}, lines {first['_line']} and {second['_line']}: "
            f"two different rows are participant {first['participant']}'s round "
            f"{first['round']:.0f}, trial {first['trial']:.0f}. Correct the rows, or name the "
            "column that tells them apart: `columns={'round': 'YOURS'}`, "
            "`columns={'session': 'YOURS'}` or `columns={'participant': 'YOURS'}`."
        )


def check_for_pasted_rows(pool: RowPool) -> None:
    """In files without trial numbers, refuse a sequence of rows that recurs beyond chance."""
    rows = pool.rows[~pool.get_stated_mask("trial") & pool.get_answered_mask()]
    if len(rows) < 2:
        return
    owners = get_group_codes(rows, ["_file", "participant"])
    order = np.argsort(owners, kind="stable")
    rows, owners = rows.iloc[order], owners[order]
    _check_for_doubled_rows(pool, rows, owners)
    # A column that counts the trials distinguishes them, whatever its name.
    counters = [x for x in rows if x not in pool.schema.columns and "trial" in x.lower()]
    codes = get_group_codes(rows, ["_file", *pool.get_columns(*pool.schema.columns), *counters])
    sizes, code_counts = np.bincount(owners), np.bincount(codes)
    pair_count, match_count = ((n * (n - 1) / 2).sum() for n in (sizes, code_counts))
    if not match_count:
        return
    match_rate = min(match_count / pair_count, 0.5)
    length = max(3, math.ceil(math.log(_FALSE_ALARM_RATE / pair_count) / math.log(match_rate)))
    # A participant who keeps to a pattern repeats a few distinct rows, which is no evidence.
    min_distinct = 0.75 * length if pool.schema.rt_column in rows else max(length, 8)
    repeats = _find_repeated_windows(codes, max(length, math.ceil(min_distinct)), min_distinct)
    for start, size in zip(np.cumsum(sizes) - sizes, sizes, strict=True):
        first, second = np.split(codes[start : start + size], [size // 2])
        if size >= 16 and np.array_equal(first, second) and not _is_patterned(first):
            repeats.append((start, start + size // 2))
    if repeats:
        original, copy = (rows.iloc[index] for index in repeats[0])
        raise InputError(
            f"{pool.get_location(copy)}: from here, participant {copy['participant']}'s rows "
            f"repeat those from line {original['_line']}. Delete the rows that were pasted twice. "
            "If they are separate trials, add a column trial that numbers them."
        )


def _check_for_doubled_rows(pool: RowPool, rows: pd.DataFrame, owners: np.ndarray) -> None:
    """Refuse a file whose response and outcome change only at every second row."""
    outcome = pool.get_columns("reward", pool.schema.rt_column)[:1]
    codes = get_group_codes(rows, [*pool.get_columns(*pool.schema.responses), *outcome])
    is_second = (np.arange(len(rows)) - np.searchsorted(owners, owners)) % 2 == 1
    is_change, files = np.diff(codes, prepend=-1) != 0, rows["_file"].to_numpy()
    is_doubled = np.bincount(files, is_change & is_second) == 0
    is_doubled &= (
        0.5 ** np.bincount(files, is_change & (np.diff(owners, prepend=-1) == 0))
        < _FALSE_ALARM_RATE
    )
    if (is_copy := is_doubled[files] & is_second).any():
        raise InputError(
            f"{pool.get_location(rows[is_copy].iloc[0])}: this row, and every second row, repeats "
            "the response and outcome of the one before. Keep one row per trial. If they are "
            "separate trials, add a column trial that numbers them."
        )


def _find_repeated_windows(
    codes: np.ndarray, length: int, min_distinct: float
) -> list[tuple[int, int]]:
    """Return the two start indices of the first varied window of `length` rows that recurs."""
    if len(codes) <= length:
        return []
    hashes = pd.util.hash_array(codes)
    window_hashes = np.zeros(len(codes) - length + 1, np.uint64)
    for offset in range(length):
        window_hashes = window_hashes * np.uint64(31) + hashes[offset:][: len(window_hashes)]
    starts = np.flatnonzero(pd.Series(window_hashes).duplicated())[:100_000]
    windows = np.sort(sliding_window_view(codes, length)[starts], axis=1)
    starts = starts[(np.diff(windows) != 0).sum(axis=1) + 1 >= min_distinct]
    return [(int(np.argmax(window_hashes == window_hashes[start])), start) for start in starts[:1]]


def _is_patterned(codes: np.ndarray) -> bool:
    """Whether the sequence seldom changes, or is periodic."""
    periods = range(1, min(len(codes) // 2, 50) + 1)
    is_periodic = any(np.array_equal(codes[period:], codes[:-period]) for period in periods)
    return is_periodic or int(np.count_nonzero(np.diff(codes))) < 6


def drop_copies(pool: RowPool) -> None:
    """Drop the trials that another file holds too. Refuse two files that disagree on a trial."""
    rows = pool.rows
    indices = rows.groupby(["participant", "_file"], observed=True).indices
    keys = pd.Series([get_id_key(participant) for participant, _ in indices])
    logs_by_id: dict[str, list[pd.DataFrame]] = {}
    for key, is_shared, row_indices in zip(
        keys, keys.duplicated(keep=False), indices.values(), strict=True
    ):
        if is_shared:
            log = rows.iloc[row_indices]
            logs_by_id.setdefault(key, []).append(log.assign(_position=np.arange(len(log))))
    copy_labels, descriptions = [], []
    for logs in logs_by_id.values():
        originals: list[pd.DataFrame] = []
        for log in sorted(logs, key=lambda log: _rank_log(pool, log)):
            for original in originals:
                if len(log) and (is_copy := _find_copied_rows(pool, log, original)).any():
                    copy_labels.append(log.index[is_copy])
                    descriptions.append(
                        f"{_get_name(pool, log)} (as in {_get_name(pool, original)})"
                    )
                    log = log[~is_copy]
            originals += [log] if len(log) else []
    if copy_labels:
        reason = "A copy of a log, or of its first part, that is already counted"
        owners = ", ".join(dict.fromkeys(descriptions))
        pool.drop(rows.index.isin(np.concatenate(copy_labels)), reason, owners)


def _get_name(pool: RowPool, log: pd.DataFrame) -> str:
    return pool.get_file_name(log["_file"].iloc[0])


def _rank_log(pool: RowPool, log: pd.DataFrame) -> tuple[int, bool, int]:
    """Prefer the longest copy, then the one with its record, then the ID with leading zeros."""
    path = pool.files.logs[log["_file"].iloc[0]].path
    has_record = path is not None and path.with_suffix(".json").exists()
    return -len(log), not has_record, -len(log["participant"].iloc[0])


def _find_copied_rows(pool: RowPool, log: pd.DataFrame, original: pd.DataFrame) -> np.ndarray:
    """Return the rows of `log` that `original` holds. Other shared positions are refused."""
    file_indices = log["_file"].iloc[0], original["_file"].iloc[0]
    if file_indices[0] == file_indices[1]:
        return np.zeros(len(log), bool)
    headings = [pool.files.logs[index].headings for index in file_indices]
    keys = _get_position_columns(pool) + ([] if pool.schema.has_rounds else ["_position"])
    is_named_session = headings[0].get("session") == FILENAME  # a copy has another name
    pairs = log.merge(original, "left", [x for x in keys if x != "session" or not is_named_session])
    is_shared = pairs["_line_y"].notna().to_numpy()
    is_equal = is_shared.copy()
    compared = (
        *pool.schema.responses,
        *pool.schema.conditions,
        "source",
        "reward",
        "rt_ms",
        "rt_s",
    )
    for name in (headings[0].keys() & headings[1].keys() & set(compared)) - set(keys):
        left, right = pairs[f"{name}_x"], pairs[f"{name}_y"]
        if pool.schema.is_label(name):
            is_equal &= (left.cat.codes == right.cat.codes).to_numpy()
        else:  # a spreadsheet may have rounded them
            is_equal &= np.isclose(
                left, right, 1e-6, 0.051 / RT_UNITS_MS.get(name, 1), equal_nan=True
            )
    if is_equal.all() or (
        is_named_session and log["session"].iloc[0] != original["session"].iloc[0]
    ):
        return is_equal & is_equal.all()
    participant = log["participant"].iloc[0]
    # 007 and 7 are two people, unless one is the other after a spreadsheet and an edit.
    if participant != original["participant"].iloc[0] and is_equal.mean() <= 0.5:
        return np.zeros(len(log), bool)
    plain_keys = [name for name in keys if name not in pool.restart_columns]
    is_clash = pd.MultiIndex.from_frame(log[plain_keys]).isin(
        pd.MultiIndex.from_frame(original[plain_keys])
    )
    if (is_clash := is_clash & ~is_equal).any() or participant != original["participant"].iloc[0]:
        raise InputError(
            f"{_get_name(pool, original)} and {_get_name(pool, log)} are different logs with the "
            f"same ID, {participant} (see line {log['_line'].iloc[np.argmax(is_clash)]} of the "
            "second). If they are two people, give one a new ID in a copy. If they are one "
            "person's visits, add `columns={'session': 'filename'}` (the file names must differ). "
            "Otherwise move one."
        )
    return is_equal


def find_id_aliases(pool: RowPool, participant: str) -> list[str]:
    """Return the IDs under which a spreadsheet has left this person's trials, as 7 for 007."""
    rows, aliases = pool.rows, []

    def get_outcomes(name: str) -> pd.DataFrame:
        names = pool.get_columns("phase", "round", "trial", "reward", *pool.schema.responses)
        return rows.loc[rows["participant"] == name, names].drop_duplicates()

    for name in rows["participant"].cat.categories:
        if name != participant and get_id_key(name) == get_id_key(participant):
            first, second = get_outcomes(participant), get_outcomes(name)
            if pool.schema.has_rounds and 2 * len(first.merge(second)) > min(
                len(first), len(second)
            ):
                aliases.append(name)
    return aliases


def find_duplicate_participants(trials: pd.DataFrame) -> list[list[str]]:
    """Return groups of participants whose first trials agree to the millisecond, as copies do."""
    if "rt_ms" not in trials:
        return []
    first = trials[["participant", "trial", "arm", "reward", "rt_ms"]].dropna(subset="rt_ms")
    first = first.groupby("participant").head(10)
    hashes = pd.util.hash_pandas_object(first.drop(columns="participant").round(), index=False)
    groups = first.assign(hash=hashes).groupby("participant")
    fingerprints = groups["hash"].sum()[groups["rt_ms"].nunique() >= 5]
    shared = fingerprints[fingerprints.duplicated(keep=False)]
    return [list(group.index) for _, group in shared.groupby(shared)]
