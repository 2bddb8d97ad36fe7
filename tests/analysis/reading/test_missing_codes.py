import numpy as np
import pytest

from analysis.reading import (
    read_study,
    read_trials,
)
from stimuli.errors import InputError
from tests.support.trial_frames import (
    assert_same_trials,
    get_fates,
    set_cells,
)

MISSED_ROWS = [3, 14, 27, 38, 60, 75]


@pytest.mark.parametrize("word", ["None", "null", "NA", "undefined", "[]"])
def test_missing_word_marks_missed_trial(frame, save, clean_trials, word):
    path = save("t.csv", set_cells(frame, MISSED_ROWS, arm=word, reward=0, rt_ms=word))
    assert_same_trials(read_trials(path), clean_trials.drop(MISSED_ROWS).reset_index())


@pytest.mark.parametrize("code", [-99, -1, 0, 9, 999, "timeout", "x"])
@pytest.mark.parametrize("fill", ["code", "zero", "deadline", "no_rt_column"])
def test_arm_code_is_refused_until_declared(frame, save, code, fill):
    outcomes = {"code": (code, code), "deadline": (0, 800)}.get(fill, (0, None))
    frame = set_cells(frame, MISSED_ROWS, arm=code, reward=outcomes[0], rt_ms=outcomes[1])
    path = save("t.csv", frame.drop(columns="rt_ms" if fill == "no_rt_column" else []))
    with pytest.raises(InputError, match=r"line 5: .*`missing"):
        read_study(path)
    study = read_study(path, missing=[code])
    assert get_fates(study) == {"Analysed": 90, "A missed trial, with no arm": 6}
    assert list(study.trials["arm"].cat.categories) == [1, 2, 3]


@pytest.mark.parametrize(
    ("name", "code"),
    [("reward", -99), ("reward", -1), ("reward", 999), ("rt_ms", 999), ("rt_ms", 9999)],
)
def test_reward_or_rt_code_is_refused_until_declared_or_accepted(frame, name, code):
    frame = set_cells(frame, MISSED_ROWS, **{name: code})
    with pytest.raises(InputError, match=rf"row 3: {name} is .*`missing=\[{code}\]`"):
        read_study(frame)
    assert np.flatnonzero(read_trials(frame, missing=code)[name].isna()).tolist() == MISSED_ROWS
    assert (read_trials(frame, accept=code)[name] == code).sum() == len(MISSED_ROWS)


def test_rt_code_is_matched_in_the_unit_of_the_file(frame):
    frame = set_cells(frame.eval("rt_s = rt_ms / 1000").drop(columns="rt_ms"), [3], rt_s=999)
    with pytest.raises(InputError, match='rt_s is "999"'):
        read_study(frame)
    assert read_trials(frame, missing=999)["rt_ms"].isna().sum() == 1


def test_rt_of_zero_is_cleared_and_counted(frame):
    study = read_study(set_cells(frame, MISSED_ROWS, rt_ms=0))
    assert study.trials["rt_ms"].isna().sum() == study.blanked["rows"].item() == 6


@pytest.mark.parametrize(("code", "rewards"), [(0, [0, 1]), (-1, [-1, 1]), (-1, range(-5, 6))])
def test_arm_code_does_not_clear_equal_real_rewards(frame, code, rewards):
    frame["reward"] = np.random.default_rng(1).choice(rewards, len(frame))
    study = read_study(
        set_cells(frame, MISSED_ROWS, arm=code, reward=code, rt_ms=code), missing=code
    )
    assert study.trials["reward"].tolist() == frame["reward"].drop(MISSED_ROWS).tolist()
    assert "also an ordinary reward" in study.cautions[0]


def test_code_that_is_a_real_arm_is_refused(frame):
    with pytest.raises(InputError, match="have rewards and RTs"):
        read_study(frame.eval("arm = arm - 1"), missing=0)


ORDINARY_CHANGES = {
    "arms from 0": lambda x: x.eval("arm = arm - 1"),
    "arms -1 and 1": lambda x: x.eval("arm = arm % 2 * 2 - 1"),
    "arms -1, 0 and 1": lambda x: x.eval("arm = arm - 2"),
    "rare last arm": lambda x: set_cells(x, [3], arm=4),
    "key codes": lambda x: x.eval("arm = arm + 96"),
    "safe arm 0": lambda x: x.assign(arm=x["arm"] - 1, reward=x["reward"].mask(x["arm"] == 1, 50)),
    "rewards 0 and 1": lambda x: x.eval("reward = reward % 2").eval("arm = arm - 1"),
    "rewards -1 and 1": lambda x: x.eval("reward = reward % 2 * 2 - 1"),
    "rewards -1, 0 and 10": lambda x: x.assign(reward=np.array([-1, 0, 10])[x["reward"] % 3]),
    "rewards to 99": lambda x: x.eval("reward = reward + 30"),
    "rewards from -99": lambda x: x.eval("reward = reward - 129"),
    "late rewards of 0": lambda x: x.assign(reward=x["reward"].mask(x["rt_ms"] > 600, 0)),
    "RT cap": lambda x: x.assign(rt_ms=x["rt_ms"].clip(upper=600)),
    "timeouts at 5 s": lambda x: set_cells(x, MISSED_ROWS, rt_ms=5000),
    "one RT of 999": lambda x: set_cells(x, [3], rt_ms=999),
    "RTs in frames": lambda x: x.assign(rt_ms=(x["rt_ms"] + 500) // 33.3 * 33.3),
    "condition none": lambda x: x.replace({"time_condition": {"unlimited": "None"}}),
}


@pytest.mark.parametrize("change", ORDINARY_CHANGES)
def test_ordinary_values_are_not_taken_for_codes(frame, save, change):
    frame = ORDINARY_CHANGES[change](frame)
    trials = read_trials(save("t.csv", frame))
    for name in ("arm", "reward", "rt_ms"):
        np.testing.assert_allclose(trials[name].astype(float), frame[name].astype(float))


def test_code_in_one_term_of_a_sum_is_refused_until_declared(frame, save):
    frame = frame.rename(columns={"reward": "gain"}).assign(loss=frame.index % 2 * -50)
    path, columns = save("t.csv", set_cells(frame, [5], gain=-999)), {"reward": "gain+loss"}
    with pytest.raises(InputError, match=r"line 7: gain.*missing=\[-999\]"):
        read_trials(path, columns)
    rewards = read_trials(path, columns, missing=-999)["reward"]
    assert rewards.dropna().tolist() == (frame["gain"] + frame["loss"]).drop(5).tolist()


def test_sum_with_positive_losses_is_refused(frame):
    with pytest.raises(InputError, match=r"row 1: Losses.*negative"):
        read_trials(frame.assign(Losses=frame.index % 2 * 50), {"reward": "reward+Losses"})
