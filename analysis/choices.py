"""How often each arm is chosen (Wu et al., 2019, Fig. 2c)."""

import pandas as pd

from analysis.reading import ensure_trial_table, select_scored_trials
from analysis.result import make_result_table
from analysis.stats.measures import split_by_payoff
from analysis.stats.ttests import summarise_conditions


def choice_proportion(trials: pd.DataFrame) -> pd.DataFrame:
    """Estimate each arm's share of choices minus chance, averaged over participants.

    Parameters
    ----------
    trials
        The trial table, or a DataFrame with a log's columns. Only scored trials count.

    Returns
    -------
    A row per time condition and contrast (a t-test), for terms such as `igt arm 3`.
    """
    trials = select_scored_trials(ensure_trial_table(trials))
    arms, rows = trials["arm"].cat.categories, []
    for payoff, group in split_by_payoff(trials).items():
        counts = group.groupby(["participant", "time_condition", "arm"], observed=True).size()
        counts = counts.unstack(fill_value=0).reindex(columns=arms, fill_value=0)
        shares = counts.div(counts.sum(axis="columns"), axis="index") - 1 / len(arms)
        for arm in arms:
            by_time = shares[arm].unstack().sort_index(axis="columns")
            rows += summarise_conditions(by_time, "choice_proportion", format_arm_term(payoff, arm))
    return make_result_table(rows)


def format_arm_term(payoff: str, arm: object) -> str:
    return f"{payoff} arm {arm}".strip()
