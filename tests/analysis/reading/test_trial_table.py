import pandas as pd
import pytest

from analysis.reading import (
    as_trials,
    ensure_trial_table,
    read_trials,
    require_complete_history,
)
from stimuli.errors import InputError
from tests.support.trial_frames import (
    make_frame,
)


def test_ensure_trial_table_restores_order_and_categories(frame, clean_trials):
    parts = [read_trials(rows) for _, rows in frame.groupby("time_condition")]
    for table in (frame, clean_trials.sample(frac=1, random_state=0), pd.concat(parts)):
        pd.testing.assert_frame_equal(ensure_trial_table(table), clean_trials)


def test_ensure_trial_table_separates_concatenated_sessions(frame):
    trials = ensure_trial_table(
        pd.concat(read_trials(make_frame(x).assign(session=x)) for x in (1, 2))
    )
    assert trials["round_index"].unique().tolist() == list(range(1, 9))


@pytest.mark.parametrize("value", ["logs", None, pd.DataFrame({"arm": [1]})])
def test_ensure_trial_table_names_invalid_argument(value):
    with pytest.raises(InputError, match="`trials` is"):
        ensure_trial_table(value)


def test_as_trials_keeps_user_dtypes_and_declared_arms(frame):
    frame = frame.assign(
        arm=pd.Categorical(frame["arm"], [1, 2, 3, 4]), day=pd.Timestamp("2020-01-02")
    )
    trials = as_trials(frame.set_axis(frame.index[::-1]))
    assert list(trials["arm"].cat.categories) == [1, 2, 3, 4]
    pd.testing.assert_series_equal(trials["day"], frame["day"])


@pytest.mark.parametrize("query", ["trial > 2", "rt_ms < 650", "trial != 5 or round != 4"])
def test_require_complete_history_refuses_rows_removed_after_reading(clean_trials, query):
    with pytest.raises(InputError, match="`where`"):
        require_complete_history(ensure_trial_table(clean_trials.query(query)))


@pytest.mark.parametrize("query", ["round > 2", "participant != 'S02'", "trial < 4"])
def test_require_complete_history_allows_removing_rounds_or_their_ends(clean_trials, query):
    trials = ensure_trial_table(clean_trials.query(query))
    require_complete_history(trials)
    assert (trials["history_length"] == trials["trial"] - 1).all()


def test_require_complete_history_refuses_files_filtered_before_reading(frame, logs, save):
    for table in (frame.query("trial > 2"), logs[0].drop(index=30)):
        trials = read_trials(save("t.csv", table))
        with pytest.raises(InputError, match="`where`"):
            require_complete_history(trials)


def test_sorted_trial_table_is_not_sorted_again(clean_trials, monkeypatch):
    assert as_trials(clean_trials.iloc[::-1]).equals(clean_trials)
    monkeypatch.delattr("numpy.lexsort")
    assert as_trials(clean_trials).equals(clean_trials)
