import itertools
import re

import numpy as np
import pandas as pd
import pytest

from analysis import behaviour_plots
from analysis.reading import as_trials
from analysis.report.sections.behaviour import build_section
from analysis.report.sections.choices import build_proportion_section
from analysis.simulation import simulate_trials
from experiment.storage.trial_log import COLUMNS
from stimuli.design import load_design


@pytest.fixture(scope="module")
def trials():
    return simulate_trials(load_design("short"), 8, seed=3)


def to_plain_frame(trials):
    return trials.filter(COLUMNS).astype(
        {"arm": int, "time_condition": str, "payoff_condition": str}
    )


def test_headline_states_direction_of_each_effect(trials):
    limited = trials["time_condition"] == "limited"
    modified = trials.assign(reward=trials["reward"] + 50 * limited)
    modified["rt_ms"] = trials["rt_ms"] / np.where(limited, 9, 1)
    headline = build_section(modified).findings[0]
    assert "limited rounds had higher rewards" in headline.removeprefix("Compared with unlimited")
    assert "faster responses" in headline


DEGENERATE_CASES = {
    "one participant": (lambda x: x[x["participant"] == "sim001"], "at least two participants"),
    "one trial": (lambda x: x.head(1), "only one payoff condition"),
    "one condition": (lambda x: x[x["time_condition"] == "limited"], "one time condition"),
    "unfinished": (lambda x: x.head(-75), "fewer than all 8"),
    "constant": (lambda x: x.assign(reward=5, shift=0, arm=1, rt_ms=0), "no variance"),
    "three columns": (lambda x: x[["participant", "arm", "reward"]], "no rt_ms"),
    "no rewards": (lambda x: x.assign(reward=np.nan, earned=np.nan), "no reward"),
    "a condition without RTs": (
        lambda x: x.assign(rt_ms=x["rt_ms"].where(x["time_condition"] == "limited")),
        "none has the data",
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", DEGENERATE_CASES)
def test_degenerate_data_give_estimates_and_skip_reasons(trials, case):
    modify, reason = DEGENERATE_CASES[case]
    trials = as_trials(modify(to_plain_frame(trials)))
    result = build_section(trials)
    text = " ".join([*result.findings, *result.notes, *map(str, result.rows.get("note", []))])
    assert reason in text
    assert result.rows.query("analysis == 'entropy'")["estimate"].notna().any()
    assert not np.isinf(result.rows[["estimate", "statistic", "d"]]).any(axis=None)
    shares = build_proportion_section(trials).rows
    assert shares["estimate"].sum() == pytest.approx(0)


def make_condition_study(means, is_between, rng):
    """Five participants per condition, with one round each and the mean rewards `means`."""
    rows = [
        (f"{name * is_between}P{number}", index + 1, name, rng.choice([1, 2]), rng.normal(mean))
        for index, (name, mean) in enumerate(zip("ABCDEF", means, strict=False))
        for number in range(5)
        for _ in range(10)
    ]
    return pd.DataFrame(rows, columns=["participant", "round", "time_condition", "arm", "reward"])


@pytest.mark.parametrize("is_between", [False, True])
@pytest.mark.parametrize("means", [(49, 40, 50), (40, 60, 50), (50, 30, 70, 51, 45, 52)])
def test_headline_never_omits_larger_difference(means, is_between, monkeypatch):
    monkeypatch.setattr(behaviour_plots, "PLOT_FUNCTIONS", ())
    frame = make_condition_study(means, is_between, np.random.default_rng(0))
    section = build_section(frame)
    table, sizes = frame.pivot_table("reward", "participant", "time_condition"), {}
    for earlier, later in itertools.combinations(table, 2):
        a, b = table[later], table[earlier]
        sd = np.sqrt((a.var() + b.var()) / 2) if is_between else (a - b).std()
        sizes[later, earlier] = (a.mean() - b.mean()) / sd
    pattern = r"with (\w) rounds, (\w) rounds had (higher|lower) rewards"
    shown = {(a, b): direction for a, b, direction in re.findall(pattern, section.findings[0])}
    assert shown and set(shown) == set(sorted(sizes, key=lambda x: -abs(sizes[x]))[: len(shown)])
    rows = section.rows.set_index(["term", "condition"])["d"]
    for pair, direction in shown.items():
        assert direction == ("lower" if sizes[pair] > 0 else "higher")
        assert rows["reward", "-".join(pair)] == pytest.approx(sizes[pair])


def test_section_of_selected_trials_equals_section_of_filtered_table(trials):
    frame = to_plain_frame(trials)
    query = "time_condition == 'limited' and trial > 3"
    selected, filtered = (
        build_section(as_trials(frame, where=query)),
        build_section(trials.query(query)),
    )
    assert selected.findings == filtered.findings
    assert "one time condition" in selected.findings[0]
    pd.testing.assert_frame_equal(*(x.files["participant_means"] for x in (selected, filtered)))
