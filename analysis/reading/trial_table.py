"""The trial table's order and categories, and the masks that analyses take from it."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from analysis.reading.schema import PAPER_PAYOFF_CONDITIONS
from stimuli.design import MAX_CONDITIONS
from stimuli.errors import InputError

MAX_ARMS = 100
ROUND_KEYS = ["participant", "round_index"]
_COMPLETE_COLUMNS = [*ROUND_KEYS, "round", "trial", "trial_in_round", "history_length"]
_COMPLETE_COLUMNS += ["arm", "time_condition"]


def get_round_starts(trials: pd.DataFrame) -> np.ndarray:
    """Return whether each row of the trial table is the first of its round."""
    participants = pd.factorize(trials["participant"])[0]
    is_start = np.ones(len(trials), bool)
    is_start[1:] = (np.diff(participants) != 0) | (np.diff(trials["round_index"]) != 0)
    return is_start


def get_scored_mask(trials: pd.DataFrame) -> np.ndarray:
    """Return whether each trial is scored: not forced, and selected by `where`."""
    is_scored = np.ones(len(trials), bool)
    for name, unscored_value in (("forced", 1), ("is_selected", 0)):
        if name in trials:
            is_scored &= trials[name].to_numpy(float, na_value=np.nan) != unscored_value
    return is_scored


def select_scored_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the scored trials under their own index, without the conditions that have none."""
    is_scored = get_scored_mask(trials)
    if is_scored.all():
        return trials
    if not is_scored.any():
        raise InputError("No trial is scored: each is forced, or is not selected by `where`.")
    scored = trials[is_scored]
    names = [name for name in ("time_condition", "payoff_condition") if name in trials]
    return scored.assign(**{name: scored[name].cat.remove_unused_categories() for name in names})


def require_complete_history(trials: pd.DataFrame) -> None:
    """Raise an InputError if a trial lacks earlier trials of its round that were played."""
    is_start = get_round_starts(trials)
    ranks = np.arange(len(trials)) - np.flatnonzero(is_start)[np.cumsum(is_start) - 1]
    if (is_incomplete := trials["history_length"].to_numpy() > ranks).any():
        row = trials.iloc[np.argmax(is_incomplete)]
        raise InputError(
            f"Trials before participant {row['participant']}'s round {row['round']}, trial "
            f"{row['trial']} were removed, so a model cannot learn what the participant saw. Read "
            "all the trials, and select those to score with `where`, as in `where='trial > 10'`. "
            "Whole rounds and participants can be removed."
        )


def sort_naturally(labels: Iterable[str]) -> list[str]:
    """Sort `labels` so that "arm 2" precedes "arm 10"."""

    def get_key(label: str) -> list[str]:
        return [x.zfill(20) if x.isdecimal() else x.casefold() for x in re.split(r"(\d+)", label)]

    return sorted(labels, key=get_key)


def restore_trial_table(frame: pd.DataFrame) -> pd.DataFrame | None:
    """Restore the order and categories of a trial table. Return None if `frame` is not one."""
    if not frame.columns.is_unique or not {*_COMPLETE_COLUMNS, "reward"} <= set(frame.columns):
        return None
    if frame.empty or "phase" in frame or any(frame[name].hasnans for name in _COMPLETE_COLUMNS):
        return None
    trials = _sort_trials(frame)
    continues_round = ~get_round_starts(trials)[1:]
    for name in ("trial", "round", "session"):
        if name in trials:
            is_repeat = np.diff(pd.factorize(trials[name])[0])[continues_round] == 0
            if is_repeat.any() if name == "trial" else not is_repeat.all():
                return None
    for name, order_labels in _LABEL_ORDERS.items():
        if name not in trials:
            continue
        if not isinstance(trials[name].dtype, pd.CategoricalDtype):
            trials[name] = order_labels(trials, name)
        elif name != "arm" and not trials[name].value_counts().all():
            trials[name] = trials[name].cat.remove_unused_categories()
    return trials


def make_trial_table(rows: pd.DataFrame) -> pd.DataFrame:
    """Give validated, answered main trials the trial table's order, types and categories."""
    empty_columns = [x for x in rows if x not in ("reward", "deadline_ms") and rows[x].isna().all()]
    trials = _sort_trials(rows.drop(columns=empty_columns).astype({"round": int, "trial": int}))
    return trials.assign(
        **{x: order(trials, x) for x, order in _LABEL_ORDERS.items() if x in trials}
    )


def _sort_trials(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.astype({"participant": str})
    keys = (frame["trial"], frame["round_index"], pd.factorize(frame["participant"], sort=True)[0])
    is_ordered = np.ones(max(len(frame) - 1, 0), bool)
    for key in map(np.asarray, keys):  # from the least significant, as in lexsort
        is_ordered = (key[1:] > key[:-1]) | ((key[1:] == key[:-1]) & is_ordered)
    return (frame if is_ordered.all() else frame.iloc[np.lexsort(keys)]).reset_index(drop=True)


def _order_arms(trials: pd.DataFrame, name: str) -> pd.Categorical:
    arms = pd.Categorical(trials[name])
    stated_count = int(trials["n_arms"].fillna(0).max()) if "n_arms" in trials else 0
    if (arm_count := max(len(arms.categories), stated_count)) > MAX_ARMS:
        raise InputError(
            f"There are {arm_count:,} arms, over the limit of {MAX_ARMS}. Check that the arm "
            "column holds the option chosen (`columns={'arm': 'YOURS'}`)."
        )
    labels = [str(label).removesuffix(".0") for label in arms.categories]
    if not all(re.fullmatch(r"0|-?[1-9]\d*", label) for label in labels):
        return arms.rename_categories(labels).reorder_categories(sort_naturally(labels))
    numbers = list(map(int, labels))
    first = 0 if 0 in numbers else 1
    all_numbers = sorted({*numbers, *range(first, first + stated_count)})
    if len(all_numbers) > stated_count:  # numbered in another way, so the unchosen have no labels
        all_numbers = sorted(numbers)
    return arms.rename_categories(numbers).set_categories(all_numbers)


def _order_levels(trials: pd.DataFrame, name: str) -> pd.Categorical:
    """Order the levels naturally, with the paper's payoff conditions first."""
    levels = pd.Categorical(trials[name]).remove_unused_categories()
    if name.endswith("_condition") and len(levels.categories) > MAX_CONDITIONS:
        raise InputError(
            f"{name} has {len(levels.categories):,} different values, over the limit of "
            f"{MAX_CONDITIONS}. Check that the column holds the name of a condition."
        )
    labels = [str(label) for label in levels.categories]
    first = [x for x in PAPER_PAYOFF_CONDITIONS if x in labels and name == "payoff_condition"]
    order = list(dict.fromkeys(first + sort_naturally(labels)))
    return levels.rename_categories(labels).reorder_categories(order)


def _order_time_conditions(trials: pd.DataFrame, name: str) -> pd.Categorical:
    """Order the levels from the shortest deadline to none."""
    levels = _order_levels(trials, name)
    deadline_ms = pd.Series(trials.get("deadline_ms"), index=trials.index, dtype=float)
    medians_ms = deadline_ms.groupby(levels, observed=True).median().fillna(np.inf)
    order = sorted(levels.categories, key=lambda label: (medians_ms[label], label == "unlimited"))
    return levels.reorder_categories(order)


_LABEL_ORDERS = {
    "arm": _order_arms,
    "time_condition": _order_time_conditions,
    **dict.fromkeys(["payoff_condition", "session", "group"], _order_levels),
}
