import numpy as np
import pandas as pd
import pytest

from analysis.reading import (
    get_round_starts,
    read_study,
    read_trials,
    require_complete_history,
)
from stimuli.errors import InputError
from tests.support.trial_frames import (
    assert_same_trials,
)


def restart_per_session(frame):
    return frame.assign(session=(frame["round"] + 1) // 2, round=(frame["round"] - 1) % 2 + 1)


NUMBERINGS = {
    "rounds per session": restart_per_session,
    "rounds per condition": lambda x: x.assign(round=(x["round"] + 1) // 2),
    "trials run on": lambda x: x.assign(trial=x.index % 24 + 1),
    "trials run on over participants": lambda x: x.assign(trial=x.index + 1),
    "trials run on per condition": lambda x: x.eval("trial = trial + (round - 1) // 2 * 6"),
    "both": lambda x: x.assign(trial=x.index % 24 + 1, round=(x["round"] + 1) // 2),
    "trials from 0": lambda x: x.eval("trial = trial - 1"),
    "screens counted": lambda x: x.assign(trial=x.index % 24 * 3 + 5),
}


@pytest.mark.parametrize("numbering", NUMBERINGS)
@pytest.mark.parametrize("dropped", [[], ["trial"]], ids=str)
def test_numbering_does_not_change_rounds_or_positions(frame, clean_trials, numbering, dropped):
    trials = read_study(NUMBERINGS[numbering](frame).drop(columns=dropped)).trials
    assert_same_trials(trials, clean_trials)
    require_complete_history(trials)


def test_condition_that_changes_within_a_round_does_not_split_it(frame):
    for conditions in (frame["trial"] > 3, frame["reward"] % 2 == 0):
        assert get_round_starts(read_trials(frame.assign(time_condition=conditions))).sum() == 16


def test_interleaved_rounds_are_read(frame, clean_trials):
    interleaved = frame.sort_values(["participant", "trial", "round"]).drop(columns="trial")
    assert_same_trials(read_trials(interleaved), clean_trials)


@pytest.mark.parametrize("dropped", [["session"], ["session", "trial"]], ids=str)
def test_rounds_that_restart_without_session_are_refused(frame, dropped):
    with pytest.raises(InputError, match="'session': 'YOURS'"):
        read_study(restart_per_session(frame).drop(columns=dropped))


def test_omitted_missed_trials_keep_their_positions(frame, clean_trials):
    trials = read_trials(frame.drop([0, 8, 9, 23]))
    assert_same_trials(trials, clean_trials.drop([0, 8, 9, 23]).reset_index())
    require_complete_history(trials)


def test_visits_with_continuing_rounds_are_one_participant(frame, save, tmp_path, clean_trials):
    save("first.csv", frame.query("round <= 2"))
    save("second.csv", frame.query("round >= 2"))  # round 2 is in both
    assert_same_trials(read_trials(tmp_path), clean_trials)


def test_visits_with_equal_numbers_need_a_session(frame, save, tmp_path, clean_trials):
    for session, rows in restart_per_session(frame).groupby("session"):
        save(f"visit{session}.csv", rows.drop(columns="session"))
    with pytest.raises(InputError, match="'session': 'filename'"):
        read_study(tmp_path)
    save("visit2_copy.csv", (tmp_path / "visit2.csv").read_text())
    assert_same_trials(read_trials(tmp_path, {"session": "filename"}), clean_trials)


def test_files_that_differ_only_by_condition_are_refused(frame, save, tmp_path):
    for condition, rows in frame.groupby("time_condition"):
        save(f"{condition}.csv", rows, round=(rows["round"] + 1) // 2)
    with pytest.raises(InputError, match="same ID"):
        read_study(tmp_path)


@pytest.mark.parametrize("rows", [range(24), range(90, 96), range(96)], ids=str)
@pytest.mark.parametrize("dropped", [["trial"], ["round", "trial"]], ids=str)
def test_rows_pasted_twice_without_trial_numbers_are_refused(frame, rows, dropped):
    with pytest.raises(InputError, match=f"row 96: .*repeat those from line {rows[0]}"):
        read_study(pd.concat([frame, frame.loc[rows]]).drop(columns=dropped))


def test_participant_pasted_twice_is_refused_with_binary_rewards(frame):
    frame = frame.eval("reward = reward % 2")[["participant", "arm", "reward"]]
    with pytest.raises(InputError, match="pasted twice"):
        read_study(pd.concat([frame, frame.head(24)]))


def test_patterned_choices_are_not_taken_for_pasted_rows():
    arms = np.tile([1, 2, 3, 4], 50)
    assert len(read_trials(pd.DataFrame({"participant": "a", "arm": arms, "reward": arms}))) == 200


@pytest.mark.parametrize(
    "query", ["time_condition == 'limited'", "round == 3", "participant == 'S02'"]
)
def test_rts_in_seconds_in_part_of_a_table_are_refused(frame, query):
    frame.loc[frame.eval(query), "rt_ms"] /= 1000
    with pytest.raises(InputError, match="looks like seconds"):
        read_study(frame)


def test_our_log_with_renumbered_trials_keeps_positions(logs, save):
    expected = read_trials(save("a.csv", logs[0]))
    for numbers in (logs[0].index + 1, logs[0]["trial"].astype(int) - 1):
        trials = read_trials(save("a.csv", logs[0], trial=numbers))
        assert_same_trials(trials, expected)
        require_complete_history(trials)


def test_event_log_with_two_rows_per_trial_is_refused(frame):
    frame = frame.drop(columns="trial")
    events = pd.concat([frame, frame.assign(rt_ms=None)]).sort_index(kind="stable")
    with pytest.raises(InputError, match=r"row 1: .*one row per trial"):
        read_trials(events)
