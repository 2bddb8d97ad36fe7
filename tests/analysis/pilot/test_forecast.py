from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from analysis.output import Output
from analysis.pilot.forecast import forecast
from analysis.pilot.pilot_data import extract_pilot_data
from analysis.reading import as_trials
from analysis.report.pilot import write_report
from analysis.simulation import BUNDLED, simulate_trials, write_logs
from experiment.storage.trial_log import COLUMNS
from stimuli.design import Design, load_design
from stimuli.errors import InputError
from timed_bandit.cli import main

SWEEP, SHORT = load_design("deadline-sweep"), load_design("short")
# Slower, and far less guided by reward, than the bundled population.
SLOW_POPULATION = BUNDLED._replace(
    log_base_ms=BUNDLED.log_base_ms._replace(unlimited=6.2, limited=5.6),
    log_mean_weight=BUNDLED.log_mean_weight._replace(unlimited=-2.5, limited=-2.7),
)


def run_pilot(directory, *options):
    return main(
        ["pilot", *map(str, options), "--design", "short", "--out", str(directory), "--jobs", "1"]
    )


def is_covered(row, name, truth):
    return row[f"{name}_low"] <= truth <= row[f"{name}_high"]


def test_forecast_without_logs_matches_published_duration_and_pay():
    row = forecast(Design(), [400]).deadlines.iloc[0]
    assert row["duration_min"] == pytest.approx(13.0, abs=0.5)
    assert row["payment"] == pytest.approx(5.87, abs=0.1)
    assert row["rt_p50_ms"] == pytest.approx(130, rel=0.1)


def test_forecast_transfers_pilot_population_to_another_design():
    result = forecast(Design(), [150, 500], simulate_trials(SWEEP, 40, 1, SLOW_POPULATION))
    study = replace(Design(), deadlines_ms={"limited": 500, "unlimited": None})
    trials = simulate_trials(study, 300, 2, SLOW_POPULATION)
    limited = trials[trials["time_condition"] == "limited"]
    rounds = trials.groupby(["participant", "round"])
    best = rounds["shift"].first() + 10 * (rounds["payoff_condition"].first() != "equal_means")
    truths = {
        "late_rate": limited["late"].mean(),
        "rt_p50_ms": limited["rt_ms"].median(),
        "reward": (limited["reward"] - limited["shift"]).mean(),
        "duration_min": trials.groupby("participant")["onset_ms"].max().mean() / 60_000,
        "payment": 3 + 4 * (np.minimum(rounds["earned"].mean() / best, 1) ** 4).mean(),
    }
    row = result.deadlines.iloc[1]
    assert [name for name, truth in truths.items() if not is_covered(row, name, truth)] == []
    # The bundled population has 4% late and a reward of 3.9.
    assert row["late_rate_low"] > 0.08 and row["reward_high"] < 3.3
    assert list(result.deadlines["extrapolated"]) == [1, 0]
    recommended = result.compared.set_index("deadline_ms").loc[result.recommended_ms[0]]
    assert recommended["late_rate"] == pytest.approx(0.05, abs=0.005)


def test_pilot_command_labels_assumed_rates_and_uses_fixed_effects(tmp_path, capsys):
    effects = "--effect", "reward=0,uncertainty=0", "--effect-d", "entropy=0.5"
    assert run_pilot(tmp_path, "--deadlines", "600, 250ms,400", *effects) == 0
    table, power = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("pilot", "power"))
    assert list(table["deadline_ms"]) == [250, 400, 600]
    assert list(table["extrapolated"]) == [1, 0, 1] and set(table["basis"]) == {"assumed"}
    assert table["late_rate"].is_monotonic_decreasing and table["payment"].is_monotonic_increasing
    assert (table["slowest_late_rate"] > table["late_rate"]).all()
    assert set(table["entropy_n80"]) == {34} and table["reward_n80"].isna().all()
    null = power[power["measure"] != "entropy"].filter(like="power")
    assert null.to_numpy() == pytest.approx(0.05)
    assert "deadline-sweep" in capsys.readouterr().out
    assert "Late (assumed)" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_pilot_command_recommends_deadline_reproducibly(tmp_path, capsys):
    write_logs(SHORT, 6, tmp_path / "logs")
    tables = []
    for _ in range(2):
        options = "--deadlines", "400,2000", "--target-late-rate", "10%"
        assert run_pilot(tmp_path / "out", tmp_path / "logs", *options) == 0
        tables.append((tmp_path / "out" / "pilot.csv").read_text())
    assert tables[0] == tables[1]
    row = pd.read_csv(tmp_path / "out" / "pilot.csv").iloc[0]
    trials = simulate_trials(SHORT, 6)
    assert row["observed_late_rate"] == pytest.approx(
        trials["late"][trials["deadline_ms"] > 0].mean()
    )
    assert row["late_rate"] == pytest.approx(row["observed_late_rate"], abs=0.005)
    assert "For a late rate of 10%, use a deadline of" in capsys.readouterr().out
    assert "logs are simulated" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_pilot_command_labels_go_signal_agents_as_extension(tmp_path):
    assert run_pilot(tmp_path, "--deadlines", "400", "--agent", "go-signal") == 0
    assert "our extension" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("n", "deadlines_ms"), [(1, {"a": 400, "b": None}), (3, {"a": None}), (3, {"a": 300})]
)
def test_forecast_from_minimal_pilot_has_ordered_intervals(n, deadlines_ms):
    trials = simulate_trials(replace(SHORT, deadlines_ms=deadlines_ms), n)
    table = forecast(SHORT, [500], trials).deadlines.iloc[0]
    for name in ("late_rate", "rt_p50_ms", "reward", "entropy", "payment", "reward_effect"):
        assert table[f"{name}_low"] < table[name] < table[f"{name}_high"]
    assert table["extrapolated"] == 1


def test_extract_pilot_data_excludes_participant_who_stopped_early():
    trials = simulate_trials(SWEEP, 3)
    pilot = extract_pilot_data(
        trials[(trials["participant"] != "sim002") | (trials["round"] < 3)], SWEEP
    )
    assert len(pilot.rts.log_rt) == 2 and pilot.excluded == ["sim002"]


def test_pilot_without_payoffs_calibrates_timing_only(tmp_path):
    result = forecast(
        SHORT, [400], simulate_trials(SHORT, 3).drop(columns=["arm_mean", "onset_ms"])
    )
    write_report(result, Output(tmp_path))
    assert result.pilot.played == []
    assert "timing only" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_extract_pilot_data_subtracts_feedback_from_pauses():
    trials = simulate_trials(SHORT, 2)
    step_ms = trials["rt_ms"].shift(fill_value=0) + 400 + 7000 * (trials["trial"] == 1)
    pauses_s = extract_pilot_data(trials.assign(onset_ms=step_ms.cumsum()), SHORT).pauses_s
    assert pauses_s == pytest.approx([7, 7])


def test_extract_pilot_data_rejects_missing_rts_and_seconds():
    trials = simulate_trials(SHORT, 2)
    with pytest.raises(InputError, match="no rt_ms"):
        extract_pilot_data(trials.drop(columns="rt_ms"), SHORT)
    with pytest.raises(InputError, match="milliseconds"):
        extract_pilot_data(trials.assign(deadline_ms=trials["deadline_ms"] / 1000), SHORT)


@pytest.mark.parametrize(
    "options",
    [
        ["--deadlines", "0.4"],
        ["--deadlines", "400,1,000"],
        ["--deadlines", "nan"],
        ["--deadlines", "400", "--target-late-rate", "5"],
        ["--deadlines", "400", "--effect", "speed=1"],
    ],
)
def test_pilot_command_rejects_invalid_option(tmp_path, options):
    with pytest.raises(SystemExit, match="2"):
        run_pilot(tmp_path / "out", *options)
    assert not (tmp_path / "out").exists()


def test_pilot_command_keeps_foreign_file(tmp_path):
    (tmp_path / "pilot.csv").write_text("mine")
    assert run_pilot(tmp_path, "--deadlines", "400") == 2
    assert (tmp_path / "pilot.csv").read_text() == "mine"


def to_plain_frame(trials):
    return trials.filter(COLUMNS).astype({"arm": int, "time_condition": str})


def test_forecast_from_plain_frame_equals_forecast_from_trial_table():
    trials = simulate_trials(SHORT, 3)
    frame = to_plain_frame(trials).sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(*(forecast(SHORT, [500], x).deadlines for x in (frame, trials)))


def test_forecast_rejects_incomplete_history_only_if_it_learns():
    filtered = simulate_trials(SHORT, 3).query("trial > 3")
    with pytest.raises(InputError, match="where"):
        forecast(SHORT, [400], filtered)
    assert extract_pilot_data(filtered.drop(columns="arm_mean"), SHORT).rts.trial_counts.max() == 28


def test_forced_trials_count_in_neither_timing_nor_choices():
    frame = to_plain_frame(simulate_trials(SHORT, 3)).assign(forced=lambda x: x["trial"] <= 3)
    frame["rt_ms"] = frame["rt_ms"].mask(frame["forced"], 900)
    pilot = extract_pilot_data(frame.drop(columns=["late", "earned"]), SHORT)
    expected = frame.query("trial > 3 and deadline_ms > 0")["late"].mean()
    assert pilot.late_rates[0] == pytest.approx(expected)
    assert pilot.played == []


def test_selected_trials_are_compared_with_same_trials_of_agents():
    frame = to_plain_frame(simulate_trials(SHORT, 150))
    complete, selected = (
        forecast(SHORT, [400], as_trials(frame, where=x)) for x in (None, "trial > 5")
    )
    rows = frame.query("trial > 5 and time_condition == 'limited'")
    reward = selected.pilot.played[0].compute_reward().mean()
    assert reward == pytest.approx((rows["reward"] - rows["shift"]).mean())
    # Later trials pay more and vary less, which must not shift the forecast of complete rounds.
    assert reward > complete.deadlines["reward_high"][0]
    for name in ("reward", "entropy"):
        assert is_covered(selected.deadlines.iloc[0], name, complete.deadlines[name][0])


def test_selection_that_depends_on_outcome_calibrates_timing_only():
    trials = as_trials(to_plain_frame(simulate_trials(SHORT, 3)), where="reward > 40")
    assert extract_pilot_data(trials, SHORT).played == []
