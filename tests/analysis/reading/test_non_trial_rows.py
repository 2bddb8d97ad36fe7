import pandas as pd
import pytest

from analysis.reading import (
    read_study,
)
from stimuli.errors import InputError
from tests.support.trial_frames import (
    assert_same_trials,
    get_fates,
    make_frame,
    set_cells,
)

BUILDER = """\
intro.keys,practice.thisN,blocks.thisN,trials.thisN,pick.keys,pick.rt,points,rest.started,participant,
space,,,,,,,,07,
,0,,,f,0.91,5,,07,
,,0,0,f,0.52,3,,07,
,,0,1,None,,0,,07,
,,0,2,['j'],[0.44],8,,07,
,,0,,,,,31.5,07,
,,1,0,j,0.61,7,,07,
,,1,1,f,0.38,2,,07,
,,,,,,,77.1,,
"""
BUILDER_COLUMNS = {"arm": "pick.keys", "rt_s": "pick.rt", "reward": "points"}
NOT_A_TRIAL, MISSED = "Not a trial (instructions, a break)", "A missed trial, with no arm"


def test_builder_file_skips_other_routines_and_loops(save):
    columns = BUILDER_COLUMNS | {"round": "blocks.thisN", "trial": "trials.thisN"}
    study = read_study(save("t.csv", BUILDER), columns)
    assert get_fates(study) == {"Analysed": 4, NOT_A_TRIAL: 4, MISSED: 1}
    assert study.trials["trial_in_round"].tolist() == [1, 3, 1, 2]
    assert study.trials["rt_ms"].tolist() == [520, 440, 610, 380]
    assert study.trials["arm"].tolist() == ["f", "j", "j", "f"]


def test_builder_file_with_two_loops_of_trials_needs_its_counter_named(save):
    with pytest.raises(InputError, match=r"practice.thisN.*trials.thisN"):
        read_study(save("t.csv", BUILDER), BUILDER_COLUMNS)
    without_practice = BUILDER.replace(",0,,,f,0.91,5,,07,\n", "")
    study = read_study(save("t.csv", without_practice), BUILDER_COLUMNS)
    assert get_fates(study) == {"Analysed": 4, NOT_A_TRIAL: 3, MISSED: 1}


@pytest.mark.parametrize("has_task", [True, False])
@pytest.mark.parametrize("numbering", [{}, {"trial": "trial_index"}])
def test_jspsych_file_skips_instructions_fixations_and_feedback(save, has_task, numbering):
    responses = ["f", "j", "null", "j", "f", "f", "j", "f", "j", "j"]
    rows = [("html-button-response", "Welcome", "intro", "0", 5321, "")]
    for index, response in enumerate(responses):
        rt, reward = ("null", "null") if response == "null" else (400 + 7 * index, index)
        rows += [
            ("html-keyboard-response", "+", "fixation", "null", "null", ""),
            ("html-keyboard-response", "<img>", "choice", response, rt, reward),
            ("html-keyboard-response", f"You won {index}", "feedback", "null", "null", ""),
        ]
    rows += [("survey-text", "", "survey", '{"Q0":"fun, thanks"}', 9000, "")]
    frame = pd.DataFrame(
        rows, columns=["trial_type", "stimulus", "task", "response", "rt", "reward"]
    )
    path = save("t.csv", frame.drop(columns=[] if has_task else "task"), trial_index=frame.index)
    study = read_study(
        path, {"participant": "filename", "arm": "response", "rt_ms": "rt"} | numbering
    )
    assert get_fates(study) == {"Analysed": 9, NOT_A_TRIAL: 22, MISSED: 1}
    assert study.trials["trial_in_round"].tolist() == [1, 2, 4, 5, 6, 7, 8, 9, 10]


def test_total_row_is_skipped_and_blank_trial_is_missed(frame, save):
    frame = set_cells(frame, [5], arm=None, reward=None, rt_ms=None)
    path = save("t.csv", frame.to_csv(index=False) + "Total,,,,,4711,\n")
    assert get_fates(read_study(path)) == {"Analysed": 95, NOT_A_TRIAL: 1, MISSED: 1}


def test_reward_on_a_separate_row_is_refused(save):
    with pytest.raises(InputError, match="no row has both an arm and a reward"):
        read_study(save("t.csv", "participant,arm,reward\na,1,\na,,5\na,2,\na,,6\n"))


def make_jspsych_frame(trials, feedback_screens):
    """Follow each trial with screens that copy its cells, apart from those that they override."""
    rows = []
    for trial in trials.to_dict("records"):
        rows += [trial | {"stimulus": "arms"}]
        text = f"Won {trial['reward']}"
        rows += [trial | {"stimulus": text} | screen for screen in feedback_screens]
    return pd.DataFrame(rows).assign(
        trial_type="html-keyboard-response", trial_index=range(len(rows))
    )


@pytest.mark.parametrize("is_binary", [False, True])
@pytest.mark.parametrize("dropped", [[], ["trial"]])
@pytest.mark.parametrize(
    "screens",
    [[{}], [{"rt_ms": "null"}] * 2, [{"rt_ms": 812, "trial": None}], [{"arm": "enter"}]],
)
def test_jspsych_feedback_that_copies_the_reward_is_skipped(
    frame, save, screens, dropped, is_binary
):
    frame["reward"] %= 2 if is_binary else 100
    frame = set_cells(frame, [8], arm="null", reward="null", rt_ms="null")
    study = read_study(save("t.csv", make_jspsych_frame(frame, screens).drop(columns=dropped)))
    assert get_fates(study) == {"Analysed": 95, NOT_A_TRIAL: 96 * len(screens), MISSED: 1}
    assert_same_trials(study.trials, read_study(save("clean.csv", frame)).trials)


@pytest.mark.parametrize("seed", range(10))
def test_jspsych_trials_that_repeat_a_fixed_reward_are_kept(save, seed):
    frame = make_frame(seed)
    frame = frame.assign(reward=frame["arm"] * 5, is_stay=frame["arm"].diff() == 0)
    assert get_fates(read_study(save("t.csv", make_jspsych_frame(frame, [])))) == {"Analysed": 96}
