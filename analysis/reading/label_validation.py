"""Refuse a mistyped ID or condition, which would otherwise become a new participant or level.

A small sample is not evidence by itself: runs are left unfinished. The evidence is that the rows
belong in someone else's sequence, or that the label is a rare misspelling of a common one.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import combinations, permutations
from typing import NoReturn

import numpy as np
import pandas as pd

from analysis.reading.column_parsing import format_ignore_hint
from analysis.reading.row_pool import RowPool, get_group_codes

_MAX_CANDIDATES = 50  # the smallest IDs of a file, and the most levels, that are examined
_LOOKALIKES = str.maketrans("oil", "011", " _-.")


def is_one_edit_apart(first: str, second: str) -> bool:
    """Whether one insertion, deletion, substitution or transposition separates the two labels."""
    first, second = first.casefold(), second.casefold()
    start = [*map(str.__eq__, first, second), False].index(False)
    a, b = first[start:], second[start:]
    return a != b and (a[1:] in (b, b[1:]) or a == b[1:] or (a[:2] == b[1::-1] and a[2:] == b[2:]))


def _raise_label_error(
    pool: RowPool, mask: np.ndarray, name: str, label: str, intended: str
) -> NoReturn:
    pool.raise_cell_error(
        mask,
        name,
        f"which looks like a typing error for {intended}. Correct the cell, or add "
        f"`accept={[label]}` if it is a {name} of its own.",
    )


def validate_participants(pool: RowPool) -> None:
    rows = pool.rows
    names = rows["participant"].cat.categories
    has_trial = pool.get_stated_mask("trial")
    id_counts = rows.groupby("_file")["participant"].nunique()
    for file_index in id_counts.index[id_counts > 1]:
        in_file = (rows["_file"] == file_index).to_numpy()
        log, file_rows = pool.files.logs[file_index], rows[in_file]
        ids = file_rows["participant"].cat.codes.to_numpy()
        suspects = _find_interruptions(ids, names)
        if has_trial[in_file].all():
            keys = pool.get_columns("session", "phase", "round", *pool.restart_columns, "trial")
            is_practice = (file_rows["phase"] == "practice").to_numpy()
            positions = get_group_codes(file_rows, keys)
            positions = np.where(is_practice, positions, positions + positions.max() + 1)
            is_our_log = log.path is not None and "format_version" in log.headings
            if np.bincount(ids).max() * 2 >= len(np.unique(positions)):  # numbered per participant
                suspects = _find_complements(ids, positions, names, is_our_log)
        for mask, intended in suspects:
            if not pool.options.is_accepted(label := names[ids[mask][0]]):
                in_file = in_file.copy()
                in_file[in_file] = mask
                _raise_label_error(pool, in_file, "participant", label, names[intended])
    counts = rows["participant"].value_counts().loc[lambda counts: counts > 0]
    lookalikes: dict[str, list[str]] = {}
    for name in counts.index:
        lookalikes.setdefault(name.casefold().translate(_LOOKALIKES), []).append(name)
    for group in lookalikes.values():
        for pair in combinations(group[:_MAX_CANDIDATES], 2):
            if _is_lookalike(*pair) and not any(map(pool.options.is_accepted, pair)):
                _raise_label_error(pool, rows["participant"] == pair[1], "participant", *pair[::-1])


def _is_lookalike(first: str, second: str) -> bool:
    """Whether the IDs differ only by O for 0, l or I for 1, or a separator after a letter."""
    a, b = first.casefold(), second.casefold()
    if a.translate(_LOOKALIKES) != b.translate(_LOOKALIKES) or not is_one_edit_apart(a, b):
        return False
    if len(a) == len(b):
        return len(a) > 2 and len(re.findall(r"\d", a)) != len(re.findall(r"\d", b))
    return re.sub(r"(?<=[a-z])[ _.-](?=\d)|\W$", "", max(a, b, key=len)) == min(a, b, key=len)


def _get_usual_size(sizes: np.ndarray, *excluded: int) -> int:
    """Return the row count of most of the other participants, or 0 if none is usual."""
    others = np.delete(sizes, excluded)
    size, count = [*Counter(others[others > 0]).most_common(1), (0, 0)][0]
    return size if 3 * count > 2 * np.count_nonzero(others) else 0


def _find_complements(
    ids: np.ndarray, positions: np.ndarray, names: pd.Index, is_our_log: bool
) -> Iterator[tuple[np.ndarray, int]]:
    """Yield the rows of an ID that has only trials which a related ID lacks, and that ID."""
    sizes = np.bincount(ids)
    present = np.flatnonzero(sizes)
    starts = pd.Series(positions).groupby(ids).min()
    late_starters = starts.index[~starts.duplicated(keep=False) & (starts > starts.min())]
    for suspect in present[np.argsort(sizes[present], kind="stable")][:_MAX_CANDIDATES]:
        if 2 * sizes[suspect] > sizes.max() and len(present) > 2:
            return
        mask = ids == suspect
        neighbours = ids[np.roll(mask, 1) | np.roll(mask, -1)]
        disjoint = np.setdiff1d(present, ids[np.isin(positions, positions[mask], kind="table")])
        for owner in disjoint[sizes[disjoint] >= sizes[suspect]][:_MAX_CANDIDATES]:
            is_similar = is_one_edit_apart(names[suspect], names[owner])
            is_related = is_similar or owner in neighbours
            completes = sizes[suspect] + sizes[owner] == _get_usual_size(sizes, suspect, owner)
            if 2 * sizes[suspect] > sizes.max():  # two IDs of like size may have separate rounds
                is_typo = is_our_log
            elif suspect in late_starters:
                is_typo = is_related or completes
            else:  # it starts as an unfinished run does
                is_typo = is_related and (completes or list(late_starters) == [owner])
            if is_typo:
                yield mask, owner


def _find_interruptions(ids: np.ndarray, names: pd.Index) -> Iterator[tuple[np.ndarray, int]]:
    """Yield a short run of rows that interrupts or completes another ID's rows, and that ID."""
    starts = np.flatnonzero(np.diff(ids, prepend=-1))
    run_ids, lengths = np.r_[-1, ids[starts], -2], np.r_[0, np.diff(starts, append=len(ids)), 0]
    sizes, run_counts = np.bincount(ids), np.bincount(ids[starts])
    adjacent_lengths = lengths[:-2] + lengths[2:]
    is_short = (3 * lengths[1:-1] <= adjacent_lengths) & (run_counts[ids[starts]] <= 3)
    for run in np.flatnonzero(is_short):
        before, suspect, after = run_ids[run : run + 3]
        length, is_whole = lengths[run + 1], run_counts[suspect] == 1
        for owner in {before, after} - {-1, -2}:
            is_similar = is_one_edit_apart(names[suspect], names[owner])
            is_malformed = is_similar and _get_pattern(names[suspect]) != _get_pattern(names[owner])
            completes = sizes[owner] + length == _get_usual_size(sizes, suspect, owner)
            if before == after:
                is_typo = length <= 2 and adjacent_lengths[run] >= 6
                is_typo |= is_whole and (completes or is_malformed)
            elif length <= 2:
                is_typo = completes or (is_whole and is_malformed)
            else:
                is_typo = is_whole and completes and is_similar
            if is_typo:
                offsets = np.arange(len(ids)) - starts[run]
                yield (offsets >= 0) & (offsets < length), owner


def _get_pattern(label: str) -> str:
    """Return "a0" for "P07" or "sub12": the order of letters, digits and other characters."""
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "0", label))


def validate_levels(pool: RowPool) -> None:
    """Check the labels of the conditions, sessions and groups."""
    rows = pool.rows
    is_main = rows["phase"] == "main" if pool.get_columns("phase") else np.ones(len(rows), bool)
    for name in pool.get_columns(*pool.schema.conditions, "session", "group"):
        counts = rows.loc[is_main, name].value_counts().loc[lambda counts: counts > 0]
        if len(counts) > _MAX_CANDIDATES:
            continue
        for label, common in permutations(sorted(counts.index, key=len, reverse=True), 2):
            if pool.options.is_accepted(label) or counts[label] > counts[common]:
                continue
            if _is_misspelling(label, common, is_rare=2 * counts[label] <= counts[common]):
                _raise_label_error(pool, rows[name] == label, name, label, common)
        for label in counts.index[counts <= 2]:
            is_rare = 5 * counts[label] <= counts[counts > 2].min()
            if is_rare and not pool.options.is_accepted(label):
                _check_for_stray_level(pool, name, label)
    if "group" in rows:
        group_counts = rows.groupby("participant", observed=True)["group"].nunique(dropna=False)
        # If it varies within most participants, the column is not ours.
        if "group" in pool.options.columns or (group_counts > 1).mean() <= 0.5:
            codes = rows["group"].cat.codes
            usual = codes.groupby(rows["participant"], observed=True).transform("median")
            cause = "but this participant's other rows differ. Give each participant one group."
            pool.require(codes == usual, "group", f"{cause} {format_ignore_hint('group')}")


def _is_misspelling(label: str, common: str, is_rare: bool) -> bool:
    """Whether `label` misspells `common`. Numbers and one-letter suffixes distinguish levels."""
    first, second = (re.findall(r"[^\W\d_]+|[-+]?\d+|[^\w\s.,-]", x) for x in (label, common))
    letters = ["".join(tokens).casefold() for tokens in (first, second)]
    if re.findall(r"[-+]?\d+|[^\w\s.,-]", label) != re.findall(r"[-+]?\d+|[^\w\s.,-]", common):
        return is_rare and _is_lookalike(label, common)
    if letters[0] == letters[1]:
        return re.search(r"[^\W\d_]{2}", label) is not None
    stems = {
        re.sub(r"([\W_][a-zA-Z]|(?<=[a-z])[A-Z])$|^[a-zA-Z][\W_]", "", x) for x in (label, common)
    }
    return is_rare and len(common) > 3 and len(stems) > 1 and is_one_edit_apart(*letters)


def _check_for_stray_level(pool: RowPool, name: str, label: str) -> None:
    """Refuse a level of one or two rows, unless it is a whole round or ends an unfinished run."""
    rows = pool.rows
    keys = [x for x in pool.get_columns("participant", "session", "phase", "round") if x != name]
    codes = get_group_codes(rows, keys)
    is_label = (rows[name] == label).to_numpy()
    is_shared = np.isin(codes, codes[is_label]) & ~is_label
    if not is_shared.any():
        return
    if name == "session" or not pool.has_column("round"):
        sizes = rows["participant"].value_counts()
        owner = rows["participant"][is_label].iloc[0]
        is_last = is_label[(rows["participant"] == owner).to_numpy()][-1]
        starts_round = pool.has_column("trial") and rows["trial"][is_label].min() <= 1
        if is_last and (starts_round or sizes[owner] > sizes.drop(owner).max() > 0):
            return
    _raise_label_error(pool, is_label, name, label, rows[name][is_shared].mode().get(0, "another"))
