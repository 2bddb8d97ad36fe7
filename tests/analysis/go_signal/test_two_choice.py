import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.go_signal import fitting
from analysis.go_signal.two_choice import read_two_choice
from analysis.reading import ReadOptions
from models.go_signal import fixed_bound
from models.go_signal.decision_models import RtWindow
from stimuli.errors import InputError

DEADLINE = RtWindow(0, 1.6, is_censored=True)


def write_table(tmp_path, text):
    (tmp_path / "trials.csv").write_text(text)
    return tmp_path / "trials.csv"


def simulate_study(seed=0, snr=1.0, count=1200):
    """Simulate two participants in two conditions; about 15% of RTs exceed 1.6 s at SNR 1."""
    rng = np.random.default_rng(seed)
    time_s, correct = fixed_bound.simulate_decisions(np.full(count, 2.0), snr, rng)
    labels = {"participant": np.resize(["ann", "bob"], count)}
    labels["condition"] = np.resize(["easy", "easy", "hard", "hard"], count)
    return pd.DataFrame(labels | {"correct": 1.0 * correct, "rt_s": (time_s + 0.3).round(3)})


def apply_deadline(study, correct, rt_s, mask=True):
    study = study.copy()
    is_late = (study["rt_s"] >= 1.6) & mask
    study.loc[is_late, "correct"] = correct
    study.loc[is_late, "rt_s"] = np.resize(rt_s, is_late.sum())
    return study


@pytest.mark.parametrize(
    ("correct", "rt_s"),
    [
        (np.nan, np.nan),
        (0, np.nan),
        (0, 0),
        (0, 1.6),
        (np.nan, 1.6),
        (0, np.linspace(1.6, 1.617, 99)),
    ],
)
def test_timeouts_require_deadline_and_are_then_censored(correct, rt_s):
    study = simulate_study()
    logged = apply_deadline(study, correct, rt_s)
    for window in (RtWindow(), RtWindow(0, 5)):
        with pytest.raises(InputError, match="`deadline_s=X`"):
            read_two_choice(logged, window=window)
    with pytest.raises(InputError, match="not the stated `deadline_s=3`"):
        read_two_choice(logged, window=RtWindow(0, 3, is_censored=True))
    trials = read_two_choice(logged, window=DEADLINE).trials
    pd.testing.assert_frame_equal(trials, read_two_choice(study, window=DEADLINE).trials)
    assert trials["is_timeout"].sum() == (study["rt_s"] >= 1.6).sum()


def test_pile_up_at_max_rt_is_refused():
    with pytest.raises(InputError, match=r"pile up at 1\.6 s"):
        read_two_choice(apply_deadline(simulate_study(), 0, 1.6), window=RtWindow(0, 1.6))


@pytest.mark.parametrize(("column", "value"), [("condition", "hard"), ("participant", "bob")])
@pytest.mark.parametrize("rt_s", [np.nan, 1.6])
def test_deadline_in_one_subgroup_is_refused(column, value, rt_s):
    study = simulate_study()
    with pytest.raises(InputError, match="deadline_s"):
        read_two_choice(apply_deadline(study, 0, rt_s, study[column] == value))


def test_edge_truncates_only_cells_that_have_it():
    study = simulate_study()
    trimmed = study[(study["rt_s"] < 1.6) | (study["condition"] == "easy")]
    limits_s = read_two_choice(trimmed).trials.groupby("condition")["max_rt_s"].max()
    assert list(limits_s) == pytest.approx([np.inf, 1.6], abs=0.02)


@given(
    st.integers(0, 1000), st.floats(0.2, 10), st.integers(200, 4000), st.sampled_from([1000, 60])
)
def test_uncensored_data_are_neither_refused_nor_truncated(seed, snr, count, rate_hz):
    study = simulate_study(seed, snr, count)
    study["rt_s"] = (np.ceil(study["rt_s"] * rate_hz) / rate_hz).round(3)
    assert np.isinf(read_two_choice(study).trials["max_rt_s"]).all()


def test_rows_missing_at_random_are_dropped_and_counted():
    study = simulate_study()
    study.loc[::11, ["correct", "rt_s"]] = np.nan
    account = read_two_choice(study).account.set_index("fate")["rows"]
    assert account.to_dict() == {"Analysed": 1090, "No choice or no RT": 110}


def test_below_chance_cell_is_withheld_but_chance_is_not():
    study = simulate_study()
    study.loc[study["participant"] == "ann", "correct"] = np.resize([0, 0, 1, 1], 600)
    is_reversed = (study["participant"] == "bob") & (study["condition"] == "hard")
    study.loc[is_reversed, "correct"] = 1 - study["correct"]
    cells, withheld = fitting.split_cells(read_two_choice(study).trials)
    assert (len(cells), withheld) == (3, {fitting.BELOW_CHANCE_REASON: ["bob (hard)"]})


def test_stimulus_and_response_give_same_trials_as_correct():
    study = simulate_study()
    is_left = np.random.default_rng(1).random(len(study)) < 0.5
    recoded = study.drop(columns="correct").assign(
        side=np.where(is_left, "left", "right"),
        key=np.where(is_left == study["correct"], "Left", "Right"),
    )
    options = ReadOptions(columns={"stimulus": "side", "response": "key"})
    pd.testing.assert_frame_equal(
        read_two_choice(recoded, options).trials, read_two_choice(study).trials
    )
    with pytest.raises(InputError, match="no stimulus equals"):
        read_two_choice(recoded.replace({"Left": "f", "Right": "j"}), options)


def test_conditions_differing_in_case_are_merged_and_where_selects():
    study = simulate_study()
    study.loc[::8, "condition"] = "Easy"
    trials = read_two_choice(study, ReadOptions(where="participant == 'ann'")).trials
    assert trials["condition"].value_counts().to_dict() == {"easy": 300, "hard": 300}


def test_words_and_milliseconds_are_converted(tmp_path):
    path = write_table(
        tmp_path, "Participant;Correct;RT ms\na;TRUE;500,5\na;error;700\na;1,0;900\n"
    )
    trials = read_two_choice(path).trials
    assert list(trials["correct"]) == [True, False, True]
    assert list(trials["rt_s"]) == pytest.approx([0.5005, 0.7, 0.9])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("participant,correct,rt_s\n", "no trial"),
        ("participant,correct,rt\na,1,0.5\n", "'rt_s': 'YOURS'"),
        ("participant,rt_s\na,0.5\n", "'correct': 'YOURS'"),
        ("participant,correct,rt_s\na,1,512\n", "'rt_ms': 'rt_s'"),
        ("participant,correct,rt_ms\na,1,0.5\n", "'rt_s': 'rt_ms'"),
        ("participant,correct,rt_s\na,1,0.5\na,2,0.5\n", 'line 3: correct is "2"'),
        ("participant,correct,rt_s\na,1,fast\n", 'line 2: rt_s is "fast"'),
        ("participant,correct,rt_s\n,1,0.5\n", "line 2: participant is empty"),
        ("participant,correct,rt_s,rt_ms\na,1,0.5,900\n", "Keep one"),
        ("participant,correct,rt_s\na,1,\n", "no trial to fit"),
        ("participant,correct,rt_s\na,1,0.5\n", "fewer than 20 responses"),
    ],
)
def test_invalid_table_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        fitting.split_cells(read_two_choice(write_table(tmp_path, text)).trials)


def test_rats_match_published_means_and_are_truncated(public_data):
    columns = {"participant": "subj_idx", "correct": "response", "rt_s": "rt", "condition": "phase"}
    trials = read_two_choice(
        public_data / "masis2023_rats.csv", ReadOptions(columns=columns)
    ).trials
    means = trials.groupby("condition")[["correct", "rt_s"]].mean()
    np.testing.assert_allclose(means, [[0.499, 1.169], [0.795, 0.887]], atol=0.0006)
    np.testing.assert_allclose(trials["max_rt_s"], 3.5, atol=0.01)
    assert len(fitting.split_cells(trials)[0]) == 52


def test_forstmann_is_truncated_and_roitman_is_not(public_data):
    columns = {"participant": "subject", "stimulus": "stim", "response": "resp", "rt_s": "rt"}
    trials = read_two_choice(public_data / "forstmann2008.csv", ReadOptions(columns=columns)).trials
    np.testing.assert_allclose(trials["max_rt_s"], np.full(15_818, 1.5), atol=0.01)
    options = ReadOptions(columns={"participant": "monkey", "condition": "coh", "rt_s": "rt"})
    assert np.isinf(
        read_two_choice(public_data / "roitman_rts.csv", options).trials["max_rt_s"]
    ).all()


def test_builder_practice_loop_is_refused_until_the_main_loop_is_named(tmp_path):
    study = simulate_study(count=200).assign(participant="ann")
    study["practice.thisN"] = pd.Series(range(20))
    study["trials.thisN"] = pd.Series(np.arange(180) % 60, range(20, 200))  # restarts in each block
    path = write_table(tmp_path, study.to_csv(index=False))
    with pytest.raises(InputError, match=r"separate loops.*'trial': 'trials.thisN'"):
        read_two_choice(path)
    data = read_two_choice(path, ReadOptions(columns={"trial": "trials.thisN"}))
    assert data.trials["rt_s"].tolist() == study["rt_s"][20:].tolist()
    assert data.account["rows"].tolist() == [180, 20]
    assert len(read_two_choice(path, ReadOptions(columns={"trial": "none"})).trials) == 200


def test_jspsych_feedback_that_copies_the_response_and_rt_is_skipped():
    study = simulate_study(count=200).assign(participant="ann", task="choice")
    rows = pd.concat([study, study.assign(task="feedback")]).sort_index(kind="stable")
    data = read_two_choice(rows.assign(trial_type="html-keyboard-response", trial_index=range(400)))
    assert data.trials["rt_s"].tolist() == study["rt_s"].tolist()
