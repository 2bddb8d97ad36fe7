"""Identify the rounds, their order of play, and each trial's position in its round."""

import numpy as np
import pandas as pd

from analysis.formatting import format_list
from analysis.reading.row_pool import RowPool, get_group_codes
from analysis.reading.trial_table import sort_naturally

_SESSION_REMEDY = "name the column that tells them apart (`columns={'session': 'YOURS'}`)"


def identify_rounds(pool: RowPool) -> None:
    """Set `pool.restart_columns`, and number the trials of the files that have no `trial`."""
    rows = pool.rows
    has_trial = pool.get_stated_mask("trial")
    visit_keys = pool.get_columns("participant", "session", "phase")
    frame = rows[pool.get_columns("round", *pool.schema.conditions)].assign(
        visit=get_group_codes(rows, ["_file", *visit_keys]),
        order=np.where(has_trial, rows.get("trial", 0), rows["_line"]),
        is_answered=pool.get_answered_mask(),
    )
    # Where `order` runs on across rounds, it gives the sequence in which the rounds were played.
    is_restarting = frame["visit"].isin(frame["visit"][frame.duplicated(["visit", "order"])])
    has_several = frame.groupby("visit")["round"].transform("nunique") > 1
    is_sequential = ~is_restarting & pool.get_stated_mask("round") & (has_several | ~has_trial)
    sequence = frame[is_sequential].sort_values(["visit", "order"])
    conditions = pool.get_columns(*pool.schema.conditions)
    is_shared = frame.duplicated(["visit", "round", "order"])
    for names in (*([name] for name in conditions), conditions):
        if is_shared.any():
            if frame.duplicated(["visit", "round", "order", *names]).any():
                continue
            restart_count, affected = is_shared.sum(), frame["visit"][is_shared]
        else:
            restart_count, affected = _count_restarted_rows(sequence, names)
        # One wrong cell must not split a round: most of a condition's rows have to restart.
        sizes = (
            frame[frame["visit"].isin(affected)].groupby(["visit", *names], observed=True).size()
        )
        if restart_count and 2 * restart_count >= sizes.groupby("visit").min().sum():
            pool.restart_columns = names
            if not is_shared.any():
                pool.cautions.append(
                    f"Round numbers recur in each {format_list(names)}, and are read as separate "
                    "rounds. If it changes within a round instead, add a column trial that counts "
                    "from 1 in each round."
                )
            break
    round_keys = ["visit", "round", *pool.restart_columns]
    codes = get_group_codes(sequence, round_keys)
    starts = np.flatnonzero(np.diff(codes, prepend=-1))
    is_recurring = pd.Series(codes[starts]).duplicated().to_numpy()
    if is_recurring.any() and np.median(np.diff(starts, append=len(codes))) > 2:  # not interleaved
        pool.raise_cell_error(
            rows.index == sequence.index[starts[is_recurring][0]],
            "round",
            "but that round ended earlier. Correct the cell, or delete rows that were pasted "
            f"twice. If these are separate rounds, {_SESSION_REMEDY}.",
        )
    if not has_trial.all():
        counts = frame.groupby(round_keys, observed=True, dropna=False).cumcount() + 1
        pool.rows = rows.assign(trial=np.where(has_trial, frame["order"], counts))


def _count_restarted_rows(sequence: pd.DataFrame, names: list[str]) -> tuple[int, pd.Series]:
    """Count the rows that reuse a round number in an unbroken run of another condition."""
    sequence = sequence.dropna(subset=names)
    codes = get_group_codes(sequence, ["visit", "round", *names])
    starts = np.flatnonzero(np.diff(codes, prepend=-1))
    runs = sequence.iloc[starts].assign(size=np.diff(starts, append=len(codes)))
    restarts = runs.sort_values("size", ascending=False).loc[
        lambda x: x.duplicated(["visit", "round"])
    ]
    is_restart = len(starts) == codes.max(initial=-1) + 1 and restarts["size"].median() >= 2
    return (restarts["size"].sum() if is_restart else 0), restarts["visit"]


def add_round_columns(pool: RowPool) -> None:
    """Sort the rows in order of play, and add `round_index`, `trial_in_round`, `history_length`."""
    rows = pool.rows
    if "session" in rows:
        rows["session"] = rows["session"].cat.reorder_categories(
            sort_naturally(rows["session"].cat.categories)
        )
    keys = pool.get_columns("participant", "phase", "session", "round", *pool.restart_columns)
    codes = get_group_codes(rows, keys)
    _check_for_misplaced_rows(pool, codes)
    order = np.lexsort((rows["trial"], codes))
    pool.rows = rows = rows.iloc[order].copy()
    codes = codes[order]
    starts = np.flatnonzero(np.diff(codes, prepend=-1))
    rounds = rows.iloc[starts][keys].reset_index(drop=True)
    extremes = rows.groupby(codes).agg(
        first_trial=("trial", "min"),
        last_trial=("trial", "max"),
        first_line=("_line", "min"),
        last_line=("_line", "max"),
    )
    rounds = rounds.join(extremes)
    ranks = np.arange(len(rows)) - starts[codes]
    steps = np.diff(rows["trial"])[ranks[1:] > 0]
    is_consecutive = not len(steps) or np.median(steps) == 1
    origins, is_headless = _find_trial_origins(rounds)
    is_our_log = pool.get_stated_mask("format_version") & pool.get_stated_mask("trial")
    is_our_log &= not _has_running_trial_numbers(rounds)
    # jsPsych's trial_index also counts the screens between trials.
    positions = rows["trial"].to_numpy() - origins[codes] + 1 if is_consecutive else ranks + 1
    positions = np.where(is_our_log, rows["trial"] - np.minimum(origins, 1)[codes] + 1, positions)
    is_answered = pd.Series(pool.get_answered_mask())
    # Our logs record every trial, so a gap there was made afterwards. Others omit missed trials.
    removed_counts = np.where(
        is_our_log | (is_headless and is_consecutive), positions - 1 - ranks, 0
    )
    derived = {
        "trial_in_round": positions,
        "history_length": is_answered.groupby(codes).cumsum() - is_answered + removed_counts,
    }
    for name, values in derived.items():  # a former trial table knows what was removed from it
        previous = pd.to_numeric(rows.get(name, np.nan), errors="coerce")
        rows[name] = np.where(pd.isna(previous), values, previous).astype(int)
    rows["round_index"] = _compute_round_indices(rounds, pool.restart_columns)[codes]


def _check_for_misplaced_rows(pool: RowPool, codes: np.ndarray) -> None:
    """Refuse a row whose round or trial number parts it from the round that it lies in."""
    rows = pool.rows
    trials, sizes = rows["trial"].to_numpy(), np.bincount(codes)
    if (np.diff(trials)[np.diff(codes) == 0] == 1).sum() < len(rows) / 2:
        return  # the file is not in order of play
    usual_size = np.bincount(sizes).argmax()
    is_regular = usual_size >= 4 and (sizes == usual_size).mean() > 0.5
    owners = get_group_codes(rows, ["_file", "participant", "phase"])
    is_numbered, is_misplaced = pool.get_stated_mask("trial"), np.zeros(len(rows), bool)
    for step in (1, -1):
        other_codes, other_trials, other_owners = (
            np.roll(x, step) for x in (codes, trials, owners)
        )
        completes = is_regular & (sizes[other_codes] == usual_size - 1)
        is_enclosed = other_codes == np.roll(codes, -step)
        is_consecutive = (trials == other_trials + step) | ~is_numbered
        is_misplaced |= (
            (owners == other_owners) & is_consecutive & (completes | (is_enclosed & is_numbered))
        )
    cause = "but this is its only row, and it is missing from the adjacent round. Correct the row."
    pool.require(~is_misplaced | (sizes[codes] > 1) | (usual_size == 1), "round", cause)
    by_round = pd.Series(trials).groupby(codes)
    first_trials = by_round.min()
    has_gap = (by_round.max() - first_trials + 1 != sizes).to_numpy()
    if has_gap.mean() <= 0.25:
        is_far = abs(trials - by_round.median().to_numpy()[codes]) > 2 * sizes.max()
        if (first_trials == (origin := first_trials.mode()[0])).mean() > 0.5:
            is_far |= trials < min(origin, 1)
        is_enclosed = (np.roll(codes, 1) == codes) & (np.roll(codes, -1) == codes)
        previous, following = np.roll(trials, 1), np.roll(trials, -1)
        is_far |= is_enclosed & (following == previous + 2) & (trials != previous + 1)
        is_stray = is_far & has_gap[codes] & (np.bincount(codes, is_far) == 1)[codes]
        pool.require(~is_stray, "trial", "which is out of sequence in its round. Correct the cell.")


def _has_running_trial_numbers(rounds: pd.DataFrame) -> bool:
    """Whether many rounds begin with the number after the last of another round."""
    ends, starts = (
        pd.MultiIndex.from_arrays([rounds["participant"], trials])
        for trials in (rounds["last_trial"], rounds["first_trial"] - 1)
    )
    return bool(starts.isin(ends).mean() >= 0.25)


def _find_trial_origins(rounds: pd.DataFrame) -> tuple[np.ndarray, bool]:
    """Return the number of each round's first trial, and whether all rounds lack their start."""
    first, last = rounds["first_trial"], rounds["last_trial"]
    visits = get_group_codes(
        rounds, [x for x in ("participant", "phase", "session") if x in rounds]
    )
    is_lowest = first == first.min()
    if first.min() > 1 and (is_lowest.groupby(visits).sum() > 1).any():
        return np.ones(len(rounds)), True
    zero_counts, one_counts = ((first == x).groupby(visits).transform("sum") for x in (0, 1))
    origins = np.minimum(np.where(zero_counts >= np.maximum(one_counts, 1), 0, 1), first)
    earliest_end = last.groupby(rounds["participant"], observed=True).transform("min")
    runs_on = (first > earliest_end) | (first - origins > last - first)
    is_common_start = first.map(first.value_counts()) > max(1, len(rounds) / 2)
    return np.where(runs_on | is_common_start, first, origins), False


def _compute_round_indices(rounds: pd.DataFrame, restart_columns: list[str]) -> np.ndarray:
    """Return `round` for a participant whose rounds increase, and otherwise their rank in play."""
    rounds = rounds.assign(owner=get_group_codes(rounds, ["participant", "phase"]), order=0)
    visit_keys = ["owner", *(["session"] if "session" in rounds else [])]
    if restart_columns:  # only the order of the file says how the conditions alternated
        by_line = rounds.sort_values([*visit_keys, "first_line"])
        previous_end = by_line.groupby(visit_keys, observed=True)["last_line"].shift()
        steps = by_line.groupby([*visit_keys, *restart_columns], observed=True)["round"].diff()
        is_shuffled = (by_line["first_line"] < previous_end) | (steps < 0)
        is_shuffled = is_shuffled.groupby(by_line["owner"]).transform("any")
        rounds["order"] = by_line["first_line"].mask(is_shuffled, 0)
    played = rounds.sort_values([*visit_keys, "order", "round"], kind="stable")
    by_owner = played.groupby("owner")
    restarts = (by_owner["round"].diff() <= 0).groupby(played["owner"]).transform("any")
    return played["round"].mask(restarts, by_owner.cumcount() + 1).sort_index().to_numpy(int)
