import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from analysis import simulation
from analysis.parallel import workers
from analysis.reading import read_trials
from analysis.simulation import simulate_trials, write_logs
from experiment.record import read_record, schedule_of
from stimuli.design import Payoff, load_design
from stimuli.errors import InputError
from timed_bandit.cli import main

SHORT = load_design("short")


def run_simulate(directory, *options):
    return main(["simulate", "--design", "short", "--jobs", "1", "--out", str(directory), *options])


@pytest.mark.parametrize("agent", ["softmax", "go-signal"])
def test_simulated_log_matches_schedule_and_scoring(tmp_path, agent):
    assert run_simulate(tmp_path, "--participants", "2", "--agent", agent) == 0
    log = pd.read_csv(tmp_path / "sim002.csv")
    schedule = schedule_of(read_record(tmp_path / "sim002.json"))
    assert len(log) == 86 and set(log["source"]) == {"simulated"}
    for row in log.itertuples():
        round_ = getattr(schedule, row.phase)[row.round - 1]
        assert row.reward == round_.rewards[row.trial - 1, row.arm - 1]
        assert round_.arm_of_key[SHORT.keys.index(row.key)] == row.arm - 1
    assert (log["late"] == (log["rt_ms"] > log["deadline_ms"])).all()
    assert (log["earned"] == log["reward"].where(log["late"] == 0, 0)).all()
    assert (log["onset_ms"].diff()[1:] > log["rt_ms"].shift()[1:] + 399.99).all()
    assert 3 <= json.loads((tmp_path / "sim002.json").read_text())["payment"]["total"] <= 7


def test_simulate_trials_matches_written_logs(tmp_path):
    write_logs(SHORT, 12, tmp_path, seed=5)
    from_logs, in_memory = read_trials([tmp_path]), simulate_trials(SHORT, 12, 5)
    columns = ["participant", "round", "trial", "arm", "reward", "rt_ms", "late", "shift"]
    pd.testing.assert_frame_equal(from_logs[columns], in_memory[columns], check_dtype=False)
    assert 0 < in_memory["late"].mean() < 0.15


def test_participant_depends_only_on_seed_and_number(tmp_path, monkeypatch):
    first = write_logs(SHORT, 3, tmp_path / "a", seed=1)[2].read_bytes()
    monkeypatch.setattr(simulation, "_LOGS_PER_TASK", 2)
    with workers(1):
        assert write_logs(SHORT, 5, tmp_path / "b", seed=1)[2].read_bytes() == first
    assert write_logs(SHORT, 3, tmp_path / "c", seed=2)[2].read_bytes() != first


@pytest.mark.parametrize("name", ["sim002.csv", "sim002.json"])
def test_write_logs_writes_nothing_if_any_file_exists(tmp_path, capsys, name):
    (tmp_path / name).write_text("mine")
    assert run_simulate(tmp_path, "--participants", "3") == 2
    assert name in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_simulate_trials_rejects_oversized_study():
    with pytest.raises(InputError, match="Give 1 to"):
        simulate_trials(load_design(), 10**6)


def test_agents_learn_noiseless_two_arm_design():
    payoffs = {"sure": Payoff((-5, 5), (0, 0))}
    design = replace(SHORT, keys=("f", "j"), payoffs=payoffs, practice_trials=0, repetitions=4)
    trials = simulate_trials(design, 30)
    assert np.isfinite(trials["rt_ms"]).all()
    assert (trials["arm"][trials["trial"] > 5] == 2).mean() > 0.65
