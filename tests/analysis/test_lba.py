"""The paper's LBA, fitted round by round."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from analysis import lba, lba_rounds
from analysis.fit.cache import remove_stale_fits
from analysis.fit.data import prepare_learning_data
from analysis.output import Output
from analysis.reading import as_trials
from analysis.report.sections.lba import build_section
from analysis.settings import Settings
from models.agents.lba import simulate_race
from models.inference import round_lba
from models.inference.retry_policy import ROUND_LBA_POLICY
from models.learning.predictors import PAPER_PREDICTORS
from tests.support.known_parameters import simulate_softmax_study

pytestmark = pytest.mark.usefixtures("one_core")


@pytest.fixture(scope="module")
def table():
    rng, drifts, frames = np.random.default_rng(1), np.array([3.0, 2.0, 1.5, 0.8]), []
    for participant, index in np.ndindex(6, 6):
        arm, time_s = np.transpose([simulate_race(drifts, 0.5, 0.4, rng) for _ in range(20)])
        columns = {"participant": f"p{participant}", "round": index + 1, "trial": range(1, 21)}
        columns |= {
            "time_condition": ["limited", "unlimited"][index % 2],
            "arm": arm.astype(int) + 1,
        }
        rt_ms = 1e3 * (0.1 + 0.2 * (index % 2) + time_s)
        frames.append(pd.DataFrame(columns | {"reward": rng.normal(45, 9, 20), "rt_ms": rt_ms}))
    return pd.concat(frames, ignore_index=True)


def test_lba_rounds_recovers_tau_difference_and_refits_only_changed_participants(
    table, tmp_path, monkeypatch
):
    trials, settings = as_trials(table), Settings(out=Output(tmp_path))
    rounds = lba_rounds.lba_rounds(trials, settings)
    tau = lba.lba_tests(rounds).set_index(["condition", "term"]).loc["unlimited-limited", "tau"]
    assert rounds["passed"].all() and tau["p"] < 0.001
    assert tau["estimate"] == pytest.approx(0.2, abs=0.04)

    refitted, fit = [], lba_rounds._fit_participant
    monkeypatch.setattr(lba_rounds, "_fit_participant", lambda *x: refitted.append(x[1]) or fit(*x))
    pd.testing.assert_frame_equal(lba_rounds.lba_rounds(trials, settings), rounds)
    lba_rounds.lba_rounds(trials.iloc[:-1], settings)
    assert refitted == ["p5"]

    remove_stale_fits(settings.out, as_trials(table[table["participant"] != "p1"]))
    remaining = {path.relative_to(tmp_path).as_posix() for path in tmp_path.glob("fits/lba/*")}
    assert remaining == set(rounds.loc[rounds["participant"] != "p1", "fit"])


def test_lba_rounds_separates_rounds_that_restart_in_each_session(table):
    table = table[table["participant"] == "p0"]
    restarting = table.assign(session=(table["round"] > 3) + 1, round=(table["round"] - 1) % 3 + 1)
    rounds, expected = lba_rounds.lba_rounds(restarting), lba_rounds.lba_rounds(table)
    assert rounds["round"].tolist() == [1, 2, 3, 1, 2, 3]
    pd.testing.assert_series_equal(rounds["drift"], expected["drift"])


def test_lba_section_withholds_and_counts_failed_round(table, monkeypatch):
    fit, calls = round_lba.fit_round, []
    criteria = replace(ROUND_LBA_POLICY.criteria, min_ess=1e6)
    failing_policy = replace(ROUND_LBA_POLICY, criteria=criteria, max_attempts=1)

    def fail_third_round(*task):
        calls.append(task)
        policy = failing_policy if len(calls) == 3 else ROUND_LBA_POLICY
        monkeypatch.setattr(round_lba, "ROUND_LBA_POLICY", policy)
        return fit(*task)

    monkeypatch.setattr(round_lba, "fit_round", fail_third_round)
    section = build_section(as_trials(table[table["participant"] == "p0"]), Settings())
    assert "5 of 6 rounds passed" in section.findings[0]
    assert any("p0 round 3 (" in note and "ESS" in note for note in section.notes)
    assert section.files["lba_rounds"]["drift"].isna().tolist() == [0, 0, 1, 0, 0, 0]


def test_drift_regression_recovers_known_slopes():
    trials = simulate_softmax_study([[0.1, 0.1, 0.5, 0]] * 2, 10, 12, seed=0)
    regressors = prepare_learning_data(trials, None).compute_regressors(PAPER_PREDICTORS)
    means = regressors.reshape(120, 20, 4, 2).mean(axis=1)
    x = means - (means.sum(axis=1, keepdims=True) - means) / 3
    drift = np.random.default_rng(0).normal(2 + x / x.std(axis=(0, 1)) @ [0.4, -0.3], 0.2)
    rounds = trials.drop_duplicates("round")[["participant", "round", "time_condition"]]
    rounds = rounds.assign(passed=True, **{f"drift_{j + 1}": drift[:, j] for j in range(4)})
    rows = lba.drift_regression(trials, rounds).query("analysis == 'drift_regression'")
    np.testing.assert_allclose(rows["estimate"], [0.4, -0.3, 0.4, -0.3, 0, 0], atol=0.07)
