import math

import numpy as np
import pandas as pd
import pingouin
import pytest
import scipy.stats
from statsmodels.stats.anova import AnovaRM

from analysis import behaviour, behaviour_plots, choices
from analysis.reading import as_trials
from analysis.simulation import simulate_trials
from analysis.stats import measures, ttests
from experiment.storage.trial_log import COLUMNS
from stimuli.design import load_design
from stimuli.errors import InputError

CONTRAST = "unlimited-limited"


@pytest.fixture(scope="module")
def trials():
    return simulate_trials(load_design("short"), 8, seed=3)


def get_row(rows, condition, term=None):
    matches = rows[(rows["condition"] == condition) & ((rows["term"] == term) | (term is None))]
    return matches.iloc[0]


def pivot_means(trials, values, by="time_condition"):
    return trials.assign(value=values).pivot_table("value", "participant", by, observed=True)


def to_plain_frame(trials):
    return (
        trials.filter(COLUMNS)
        .drop(columns="format_version")
        .astype({"arm": int, "time_condition": str, "payoff_condition": str})
    )


def test_published_means_give_published_t_values(public_data):
    means = pd.read_csv(public_data / "wu2022_participant_means.csv")
    names = {"IGT": "igt", "LowVar": "low_var", "HighVar": "high_var", "EqualMeans": "equal_means"}
    cells = means.assign(payoff_condition=means["payoff"].map(names), reward=means["mean_reward"])
    cells = as_trials(cells.assign(arm=1, round=range(len(cells))))
    reward = behaviour.reward(cells)
    entropy = measures.compute_participant_means(cells, cells["entropy"], "time_condition")
    statistics = [
        get_row(reward, CONTRAST)["statistic"],
        ttests.summarise_conditions(entropy, "entropy", "entropy")[-1]["statistic"],
        *behaviour.payoff_contrast(cells)["statistic"],
    ]
    assert statistics == pytest.approx([3.122, 4.086, 3.240, 6.155, 25.498], abs=6e-4)
    assert list(reward["estimate"][:2]) == pytest.approx([3.36, 3.76], abs=0.005)
    assert get_row(reward, CONTRAST)["d"] == pytest.approx(0.3, abs=0.05)
    assert get_row(reward, CONTRAST)["bf10"] == pytest.approx(10, abs=0.5)


def test_rt_anova_matches_statsmodels_and_greenhouse_geisser_formula(trials):
    means = pivot_means(trials, np.log(trials["rt_ms"].clip(upper=5000) + 1), "payoff_condition")
    long = means.stack().rename("y").reset_index()
    expected = AnovaRM(long, "y", "participant", ["payoff_condition"]).fit().anova_table.iloc[0]
    actual = behaviour.rt_anova(trials).iloc[0]
    assert list(actual[["statistic", "df", "df_error", "p"]]) == pytest.approx(list(expected))
    covariance = np.cov(means.sub(means.mean(axis=1), axis=0), rowvar=False)
    epsilon = np.trace(covariance) ** 2 / (3 * np.sum(covariance**2))
    corrected_p = scipy.stats.f.sf(actual["statistic"], 3 * epsilon, 21 * epsilon)
    assert actual["p_greenhouse_geisser"] == pytest.approx(corrected_p)


def test_time_contrasts_match_reference_calculation(trials):
    rounds = trials.groupby(["participant", "round"])["arm"]
    entropy = rounds.transform(lambda x: scipy.stats.entropy(x.value_counts())).astype(float)
    arm_3 = (trials["arm"] == 3).astype(float).where(trials["payoff_condition"] == "igt") - 0.25
    for rows, term, values in [
        (behaviour.reward(trials), "reward", trials["reward"] - trials["shift"]),
        (behaviour.reward(trials), "earned", trials["reward"] * (1 - trials["late"])),
        (behaviour.entropy(trials), "entropy", entropy),
        (behaviour.log_rt(trials), "log_rt", np.log(np.minimum(trials["rt_ms"], 5000) + 1)),
        (choices.choice_proportion(trials), "igt arm 3", arm_3),
    ]:
        means = pivot_means(trials, values)
        test = scipy.stats.ttest_rel(means["unlimited"], means["limited"])
        expected = [
            test.statistic,
            test.pvalue,
            *test.confidence_interval(),
            test.statistic / 8**0.5,
        ]
        actual = get_row(rows, CONTRAST, term)[["statistic", "p", "low", "high", "d"]]
        assert list(actual) == pytest.approx(expected)
        assert get_row(rows, "limited", term)["estimate"] == pytest.approx(means["limited"].mean())


def test_learning_is_mean_participant_spearman_rho(trials):
    rhos = [
        scipy.stats.spearmanr(rows["trial"], (rows["reward"] - rows["shift"]).round(8)).statistic
        for _, rows in trials.groupby("participant")
    ]
    assert get_row(behaviour.learning(trials), "all")["estimate"] == pytest.approx(np.mean(rhos))
    continuous = to_plain_frame(trials).assign(trial=trials.groupby("participant").cumcount() + 1)
    pd.testing.assert_frame_equal(behaviour.learning(continuous), behaviour.learning(trials))


def test_log_rt_caps_rt_at_5000_ms(trials):
    estimate = behaviour.log_rt(trials.assign(rt_ms=520_000.0))["estimate"][0]
    assert estimate == pytest.approx(math.log(5001))


def test_entropy_excludes_unfinished_round():
    frame = pd.DataFrame({"round": [1, 1, 1, 1, 2], "arm": [1, 2, 3, 4, 1]})
    trials = as_trials(frame.assign(participant="a", reward=1))
    assert behaviour.entropy(trials)["estimate"][0] == pytest.approx(math.log(4))


def test_entropy_keeps_round_with_missed_last_trial():
    frame = pd.DataFrame({"round": [1, 1, 1, 2, 2, 2], "arm": [1, None, 2, 1, 1, None]})
    trials = as_trials(frame.assign(participant="a", reward=1))
    assert behaviour.entropy(trials)["estimate"][0] == pytest.approx(math.log(2) / 2)


def test_statistics_are_invariant_to_reward_scale(trials):
    scaled = trials.assign(**{x: trials[x] * 1e-4 for x in ("reward", "shift", "earned")})
    for analyse in (behaviour.reward, behaviour.learning, behaviour.payoff_contrast):
        np.testing.assert_allclose(analyse(scaled)["statistic"], analyse(trials)["statistic"])


def test_separate_groups_use_welch_test(trials):
    limited = trials["participant"] <= "sim003"
    groups = trials[limited == (trials["time_condition"] == "limited")]
    means = pivot_means(groups, groups["reward"] - groups["shift"])
    expected = pingouin.ttest(
        means["unlimited"].dropna(), means["limited"].dropna(), correction=True
    )
    actual = get_row(behaviour.reward(groups), CONTRAST)
    assert [actual["statistic"], actual["df"], abs(actual["d"])] == pytest.approx(
        list(expected[["T", "dof", "cohen_d"]].iloc[0])
    )


def test_contrasts_compare_last_condition_with_each_other(trials):
    names = np.array(["unlimited", "800", "200"])[trials["round"] % 3]
    rows = behaviour.log_rt(as_trials(trials.assign(time_condition=names, deadline_ms=None)))
    assert list(rows.dropna(subset="p")["condition"]) == ["unlimited-200", "unlimited-800"]


ANALYSES = [
    behaviour.reward,
    behaviour.learning,
    behaviour.entropy,
    behaviour.log_rt,
    behaviour.payoff_contrast,
    behaviour.rt_anova,
    choices.choice_proportion,
]


@pytest.mark.parametrize("analyse", ANALYSES)
def test_forced_and_unselected_trials_count_in_no_measure(trials, analyse):
    frame, expected = to_plain_frame(trials), analyse(trials[trials["trial"] > 3])
    assert not expected["estimate"].equals(analyse(trials)["estimate"])
    pd.testing.assert_frame_equal(analyse(frame.assign(forced=frame["trial"] <= 3)), expected)
    pd.testing.assert_frame_equal(analyse(as_trials(frame, where="trial > 3")), expected)


@pytest.mark.parametrize("analyse", ANALYSES)
def test_rounds_that_restart_per_session_stay_separate(trials, analyse):
    frame = to_plain_frame(trials)
    frame["session"], frame["round"] = (x + 1 for x in divmod(frame["round"] - 1, 4))
    pd.testing.assert_frame_equal(analyse(frame), analyse(trials))


@pytest.mark.parametrize("function", [*ANALYSES, *behaviour_plots.PLOT_FUNCTIONS])
def test_invalid_argument_error_names_trials(function):
    with pytest.raises((InputError, TypeError), match="trials"):
        function("logs")


def test_entropy_excludes_unfinished_round_of_earlier_session():
    frame = pd.DataFrame(
        {
            "session": [1] * 5 + [2] * 4,
            "round": [1, 1, 1, 1, 2, 1, 1, 1, 1],
            "arm": [1, 2, 3, 4, 1, 1, 2, 3, 4],
        }
    )
    rows = behaviour.entropy(frame.assign(participant="a", reward=1))
    assert rows["estimate"][0] == pytest.approx(math.log(4))


def test_learning_curve_plots_scored_positions_in_round(trials):
    frame = to_plain_frame(trials).assign(forced=trials["trial"] <= 3)
    frame["trial"] = frame.groupby("participant").cumcount() + 1
    line = behaviour_plots.learning_curves(frame).figure.axes[0].lines[0]
    rows = trials.query("payoff_condition == 'igt' and time_condition == 'limited' and trial > 3")
    expected = (rows["reward"] - rows["shift"]).groupby(rows["trial"]).mean()
    np.testing.assert_allclose(line.get_xydata(), expected.reset_index())
