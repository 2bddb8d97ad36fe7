"""Behavioural measures of trials, rounds and participants."""

import numpy as np
import pandas as pd
import scipy.stats
from numpy.typing import ArrayLike

from analysis.reading import ROUND_KEYS, get_scored_mask
from analysis.result import NotEstimable
from models.likelihoods.linear import cap_rt_ms

CONDITION_COLUMNS = ["time_condition", "payoff_condition"]


def require_column(trials: pd.DataFrame, column: str) -> pd.Series:
    """Return `trials[column]`; raise NotEstimable if it is absent or empty."""
    if column not in trials or trials[column].isna().all():
        raise NotEstimable(
            f'the data have no {column} (`columns={{"{column}": "YOURS"}}` names one)'
        )
    return trials[column]


def compute_unshifted_reward(trials: pd.DataFrame) -> pd.Series:
    """Return the reward shown minus the round's shift, on late trials too."""
    return require_column(trials, "reward") - trials.get("shift", 0)


def compute_log_rt(trials: pd.DataFrame) -> pd.Series:
    """Return log(min(RT, 5000) + 1), with RT in ms (Wu et al., 2019, footnote 3)."""
    return pd.Series(np.log(cap_rt_ms(require_column(trials, "rt_ms").to_numpy())), trials.index)


def compute_participant_means(table: pd.DataFrame, values: pd.Series, by: str) -> pd.DataFrame:
    """Average `values`, with a row per participant and a column per level of `table[by]`."""
    means = values.groupby([table["participant"], table[by]], observed=True).mean().unstack()
    return means.sort_index(axis="columns")


def compute_entropy(arm_counts: ArrayLike) -> np.ndarray:
    """Return the Shannon entropy of `arm_counts` (..., arms), from 0 to ln(arms) nats."""
    return scipy.stats.entropy(arm_counts, axis=-1)


def compute_round_entropy(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the entropy of each round's scored choices (Wu et al., 2019, Fig. 2d).

    Unfinished rounds are dropped, since fewer choices bias entropy downwards. `trials` includes
    the unscored trials, which show how far a round was played.
    """
    keys = [*ROUND_KEYS, *(name for name in CONDITION_COLUMNS if name in trials)]
    choices = trials.loc[get_scored_mask(trials) & ~get_unfinished_mask(trials), [*keys, "arm"]]
    if choices.empty:
        raise NotEstimable("every scored trial is in an unfinished round")
    arm_counts = choices.groupby([*keys, "arm"], observed=True).size().unstack(fill_value=0)
    return pd.Series(compute_entropy(arm_counts), arm_counts.index, name="entropy").reset_index()


def get_unfinished_mask(trials: pd.DataFrame) -> np.ndarray:
    """Mark the trials of a session's last round, if it is shorter than every non-final round."""
    groups = trials.groupby(ROUND_KEYS, observed=True, sort=False)
    rounds = groups["trial_in_round"].agg(["max", "size"]).reset_index()
    rounds["session"] = groups["session"].first().array if "session" in trials else 1
    is_last = ~rounds.duplicated(["participant", "session"], keep="last")
    lengths = rounds[["max", "size"]]  # both, because a missed last trial is not an early stop
    is_unfinished = is_last & lengths.lt(lengths[~is_last].min()).all(axis="columns")
    return is_unfinished.to_numpy()[groups.ngroup()]


def compute_learning_correlation(trials: pd.DataFrame, by: list[str]) -> pd.Series:
    """Return Spearman's ρ of `trial_in_round` with reward per group; NaN if either is constant."""
    pairs = trials[["trial_in_round"]].assign(reward=compute_unshifted_reward(trials))
    pairs = pairs.dropna().round(8)  # equal rewards must tie, whatever the rounding of a shift
    groups = trials.loc[pairs.index, by].groupby(by, observed=True)
    group_index = groups.ngroup()
    ranks = pairs.groupby(group_index).rank()
    x, y = (ranks - ranks.groupby(group_index).transform("mean")).to_numpy().T
    xy, xx, yy = (np.bincount(group_index, product) for product in (x * y, x * x, y * y))
    return pd.Series(xy / np.sqrt(np.where(xx * yy > 0, xx * yy, np.nan)), groups.size().index)


def split_by_payoff(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Map each payoff condition to its rows; without that column, map "" to all rows."""
    if "payoff_condition" not in table:
        return {"": table}
    return dict(iter(table.groupby("payoff_condition", observed=True)))
