import numpy as np
import pytest

from analysis.reading import (
    read_study,
    read_trials,
)
from stimuli.errors import InputError
from tests.support.trial_frames import (
    make_frame,
    set_cells,
)


@pytest.mark.parametrize("rows", [[0], [8], [23], [95], range(30, 36)], ids=str)
@pytest.mark.parametrize("typo", ["S0{}1", "Anna"])
@pytest.mark.parametrize("dropped", [[], ["trial"], ["round", "trial"]], ids=str)
def test_mistyped_id_is_refused(frame, rows, typo, dropped):
    label = typo.format(frame["participant"][rows[0]][-1])
    frame = set_cells(frame, list(rows), participant=label).drop(columns=dropped)
    with pytest.raises(InputError, match=f'row {rows[0]}: participant is "{label}"'):
        read_study(frame)
    assert label in set(read_study(frame, accept=label).trials["participant"])


def test_mistyped_id_is_refused_in_shuffled_rows(frame):
    with pytest.raises(InputError, match="typing error for S01"):
        read_study(set_cells(frame, [8], participant="S10").sample(frac=1, random_state=0))


@pytest.mark.parametrize("first_row", [1, 43, 85])
def test_second_id_in_our_log_is_refused(logs, save, first_row):
    log = set_cells(logs[0], range(first_row, 86), participant="someone")
    with pytest.raises(InputError, match="participant is"):
        read_study(save("a.csv", log))


@pytest.mark.parametrize("typo", ["SO1", "S 01"])
def test_lookalike_id_in_another_file_is_refused(frame, save, tmp_path, typo):
    save("a.csv", frame, session=1)
    save("b.csv", make_frame(seed=1, participant_count=1), participant=typo, session=2)
    with pytest.raises(InputError, match="typing error"):
        read_study(tmp_path)


@pytest.mark.parametrize("trial_count", [1, 2, 7])
@pytest.mark.parametrize("participant", ["S01", "S03"])
@pytest.mark.parametrize("dropped", [[], ["round", "trial"]], ids=str)
def test_participant_with_few_trials_is_read(frame, trial_count, participant, dropped):
    is_unplayed = (frame["participant"] == participant) & (frame.index % 24 >= trial_count)
    trials = read_trials(frame[~is_unplayed].drop(columns=dropped))
    assert (trials["participant"] == participant).sum() == trial_count


@pytest.mark.parametrize(
    ("rows", "typo"),
    [
        ([2], "limted"),
        ([5], "fast"),
        (range(6), "limitde"),
        (range(6), "limited."),
        ([7], "un-limited"),
    ],
)
def test_mistyped_condition_is_refused(frame, rows, typo):
    with pytest.raises(InputError, match=f'row {rows[0]}: time_condition is "{typo}"'):
        read_study(set_cells(frame, list(rows), time_condition=typo))


@pytest.mark.parametrize(
    "labels",
    [
        ("cond1", "cond2"),
        ("groupA", "groupB"),
        ("set a", "set b"),
        ("-1", "1"),
        ("0.5", "5"),
        ("CS+", "CS-"),
    ],
)
def test_rare_level_with_similar_name_is_read(frame, labels):
    frame["time_condition"] = np.where(frame.index < 6, *labels)
    assert set(read_trials(frame)["time_condition"]) == set(labels)


def test_run_that_ends_one_trial_into_a_new_condition_or_session_is_read(frame):
    frame = frame[(frame["participant"] == "S01") & (frame["round"] != 2)].head(13)
    assert read_trials(frame)["time_condition"].value_counts().tolist() == [12, 1]
    frame = frame.assign(session=[1] * 12 + [2], round=[1] * 6 + [2] * 6 + [1])
    assert read_trials(frame)["round_index"].max() == 3


def test_participant_in_two_groups_is_refused(frame):
    frame["group"] = np.where(frame.index < 48, "patient", "control")
    assert list(read_trials(frame)["group"].cat.categories) == ["control", "patient"]
    with pytest.raises(InputError, match=r"row 7: group is .*one group"):
        read_study(set_cells(frame, [7], group="control"))


@pytest.mark.parametrize(("row", "label"), [(0, "S03"), (24, "S04"), (95, "S02")])
def test_boundary_row_under_another_participants_id_is_refused(frame, row, label):
    frame = set_cells(frame, [row], participant=label).drop(columns=["round", "trial"])
    with pytest.raises(InputError, match=f"row {row}: participant.*typing error"):
        read_trials(frame)
