"""The behavioural tests of Wu et al. (2019), each from the trial table to result rows.

Every test is on per-participant means, and gives a 95% confidence interval. Forced and unselected
trials count in none. A row that could not be tested keeps its estimate, and its `note` says why.
A missing column raises NotEstimable.
"""

from contextlib import suppress
from itertools import combinations, pairwise

import pandas as pd

from analysis.reading import ensure_trial_table, select_scored_trials
from analysis.result import NotEstimable, Row, make_result_table
from analysis.stats import measures, ttests
from analysis.stats.anova import run_repeated_measures_anova


def reward(trials: pd.DataFrame) -> pd.DataFrame:
    """Compare reward per trial between time conditions.

    Parameters
    ----------
    trials
        The trial table, or a DataFrame with a log's columns. Only scored trials count.

    Returns
    -------
    A row per time condition and contrast, for the terms `reward` (as shown, minus the round's
    shift) and `earned` (points).
    """
    trials = select_scored_trials(ensure_trial_table(trials))
    rows = ttests.summarise_conditions(_compute_time_means(trials, "reward"), "reward", "reward")
    if "earned" in trials:
        earned = measures.compute_participant_means(trials, trials["earned"], "time_condition")
        rows += ttests.summarise_conditions(earned, "reward", "earned")
    return make_result_table(rows)


def learning(trials: pd.DataFrame) -> pd.DataFrame:
    """Test each participant's Spearman ρ of a trial's position in its round with its reward.

    Parameters
    ----------
    trials
        The trial table, or a DataFrame with a log's columns. Only scored trials count.

    Returns
    -------
    The mean ρ against zero (condition `all`), then a row per time condition and contrast.
    """
    trials = select_scored_trials(ensure_trial_table(trials))
    labels = {"analysis": "learning", "term": "rho"}
    overall = measures.compute_learning_correlation(trials, ["participant"])
    if overall.isna().all():
        raise NotEstimable("no participant's rewards vary across the trials of a round")
    rows = [labels | {"condition": "all"} | ttests.summarise_mean(overall, test=True)]
    if trials["time_condition"].nunique() > 1:
        rho = measures.compute_learning_correlation(trials, ["participant", "time_condition"])
        rows += ttests.summarise_conditions(rho.unstack().sort_index(axis="columns"), **labels)
    return make_result_table(rows)


def entropy(trials: pd.DataFrame) -> pd.DataFrame:
    """Compare the Shannon entropy of a round's choices between time conditions.

    Parameters
    ----------
    trials
        The trial table, or a DataFrame with a log's columns. Only scored trials count.

    Returns
    -------
    A row per time condition and contrast, in nats. Unfinished rounds are left out.
    """
    means = _compute_time_means(ensure_trial_table(trials), "entropy")
    return make_result_table(ttests.summarise_conditions(means, "entropy", "entropy"))


def log_rt(trials: pd.DataFrame) -> pd.DataFrame:
    """Compare log(min(RT, 5000) + 1), with RT in ms, between time conditions.

    Parameters
    ----------
    trials
        The trial table, or a DataFrame with a log's columns. Only scored trials count.

    Returns
    -------
    A row per time condition and contrast.
    """
    means = _compute_time_means(ensure_trial_table(trials), "log_rt")
    return make_result_table(ttests.summarise_conditions(means, "log_rt", "log_rt"))


def payoff_contrast(trials: pd.DataFrame) -> pd.DataFrame:
    """Test reward in each payoff condition against the next.

    Parameters
    ----------
    trials
        The trial table, or a DataFrame with a log's columns. Only scored trials count.

    Returns
    -------
    A row per pair, with a term such as `igt-low_var`.
    """
    trials = select_scored_trials(ensure_trial_table(trials))
    means = _compute_payoff_means(trials, measures.compute_unshifted_reward(trials))
    return make_result_table(
        {"analysis": "payoff_contrast", "condition": "all", "term": f"{first}-{second}"}
        | ttests.compare_means(means[first], means[second])
        for first, second in pairwise(means)
    )


def rt_anova(trials: pd.DataFrame) -> pd.DataFrame:
    """Run a repeated-measures ANOVA of log RT across payoff conditions.

    Parameters
    ----------
    trials
        The trial table, or a DataFrame with a log's columns. Only scored trials count.

    Returns
    -------
    One row, whose `estimate` is partial η², with `df_error` and `p_greenhouse_geisser`.
    """
    trials = select_scored_trials(ensure_trial_table(trials))
    means = _compute_payoff_means(trials, measures.compute_log_rt(trials)).dropna()
    labels = {"analysis": "rt_anova", "condition": "all", "term": "payoff_condition"}
    anova = run_repeated_measures_anova(means.to_numpy())
    return make_result_table([labels | anova | {"n": len(means)}])


def find_largest_differences(trials: pd.DataFrame, max_count: int) -> tuple[list[Row], int]:
    """Rank every pair of time conditions by |d| in reward, entropy and log RT.

    Return result rows for the `max_count` largest, each with its (later, earlier) conditions as
    `pair`, and the number of testable differences.
    """
    trials = ensure_trial_table(trials)
    means, sizes = {}, {}
    for term in ("reward", "entropy", "log_rt"):
        with suppress(NotEstimable):
            means[term] = _compute_time_means(trials, term)
            columns = {name: column.to_numpy() for name, column in means[term].items()}
            for earlier, later in combinations(columns, 2):
                d = ttests.compute_effect_size(columns[later], columns[earlier])
                if pd.notna(d):
                    sizes[term, later, earlier] = abs(d)
    rows = [
        {"analysis": term, "condition": f"{later}-{earlier}", "term": term}
        | ttests.compare_means(means[term][later], means[term][earlier])
        | {"pair": (later, earlier)}
        for term, later, earlier in sorted(sizes, key=lambda key: -sizes[key])[:max_count]
    ]
    return rows, len(sizes)


def _compute_time_means(trials: pd.DataFrame, term: str) -> pd.DataFrame:
    """Average the measure `term` per participant and time condition."""
    if term == "entropy":
        rounds = measures.compute_round_entropy(trials)
        return measures.compute_participant_means(rounds, rounds["entropy"], "time_condition")
    trials = select_scored_trials(trials)
    measure = measures.compute_log_rt if term == "log_rt" else measures.compute_unshifted_reward
    return measures.compute_participant_means(trials, measure(trials), "time_condition")


def _compute_payoff_means(trials: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
    if measures.require_column(trials, "payoff_condition").nunique() < 2:
        raise NotEstimable("there is only one payoff condition")
    return measures.compute_participant_means(trials, values, "payoff_condition")
