import pandas as pd
import pytest
from scipy import stats

from analysis.reading import (
    read_study,
    read_trials,
    require_complete_history,
    select_scored_trials,
)

GERSHMAN = "participant=subject round=block arm=choice rt_ms=RT"
HORIZON = "participant=subject round=game arm=key rt_s=RT time_condition=horizon"


def parse_columns(text):
    return [tuple(pair.split("=")) for pair in text.split()]


@pytest.mark.parametrize(
    ("name", "columns", "participant_count"),
    [
        ("gershman2019.csv", GERSHMAN, 46),
        ("gershman2018_data2.csv", GERSHMAN, 44),
        ("tomov2020.csv", GERSHMAN + " session=run", 31),
        ("speekenbrink2015.csv", "participant=id2 arm=deck reward=payoff rt_ms=rt", 80),
        ("bahrami2020.csv", "participant=id arm=choice rt_ms=rt group=payoff_group", 965),
        ("bandit2arm_example.tsv", "participant=subjID arm=choice reward=outcome", 20),
        ("zorowitz2023.csv", "participant=subject arm=choice reward=outcome rt_s=rt", 406),
    ],
)
def test_public_table_is_read_whole(public_data, name, columns, participant_count):
    study = read_study(public_data / name, parse_columns(columns))
    raw = pd.read_csv(public_data / name, sep="\t" if "tsv" in name else ",", skipinitialspace=True)
    assert study.account["rows"].sum() == len(raw)
    assert len(study.trials) == raw[dict(parse_columns(columns))["arm"]].count()
    assert study.trials["participant"].nunique() == participant_count
    require_complete_history(study.trials)


def test_horizon_task_gives_published_difference_on_free_trials(public_data):
    trials = read_trials(public_data / "sadeghiyeh2020_horizon.csv", parse_columns(HORIZON))
    means = select_scored_trials(trials).pivot_table("reward", "participant", "time_condition")
    assert (means["6"] - means["1"]).mean() == pytest.approx(-0.437, abs=5e-4)
    assert stats.ttest_rel(means["6"], means["1"]).statistic == pytest.approx(-1.168, abs=5e-4)


def test_questionnaire_table_gives_known_slope(public_data):
    trials = read_trials(
        public_data / "zorowitz2023.csv",
        parse_columns("participant=subject arm=choice reward=outcome"),
        participants_table=public_data / "zorowitz2023_participants.csv",
    )
    means = trials.groupby("participant")[["gad7", "reward"]].mean()
    slope = stats.linregress(means["gad7"] / means["gad7"].std(), means["reward"]).slope
    assert slope == pytest.approx(-0.0100, abs=5e-5)
