import numpy as np
import pytest

from analysis.reading import (
    get_scored_mask,
    read_study,
    require_complete_history,
    select_scored_trials,
)
from stimuli.errors import InputError


@pytest.mark.parametrize(
    ("where", "equivalent"),
    [
        ("trial > 2 & time_condition == 'Limited'", "trial > 2 and round % 2 == 1"),
        (
            "participant in ['S01', 'S03'] or ~(arm != 2)",
            "participant in ['S01', 'S03'] or arm == 2",
        ),
        ("session == 2", "round > 2"),
        ("session == '2'", "round > 2"),
        ("RT.between(0.3, 0.5)", "300 <= rt_ms <= 500"),
        ("abs(`my score` - 50) < 5", "45 < reward < 55"),
    ],
)
def test_where_scores_selected_trials_and_keeps_all(frame, where, equivalent):
    table = frame.assign(session=(frame["round"] + 1) // 2, RT=frame["rt_ms"] / 1000)
    table["my score"] = frame["reward"]
    study = read_study(table.drop(columns="rt_ms"), {"rt_s": "RT"}, where=where)
    np.testing.assert_array_equal(get_scored_mask(study.trials), frame.eval(equivalent))
    count = frame.eval(equivalent).sum()
    assert study.account["rows"].tolist() == [count, len(frame) - count]
    require_complete_history(study.trials)


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("trail > 2", "no column trail"),
        ("trial = 2", "cannot be parsed"),
        ("trial + 1", "not true or false"),
        ("trial > 99", "selects no trial"),
        ("time_condition != 'limted'", "never 'limted'"),
        ("@rows", "cannot be parsed"),
        ("trial.to_csv('x.csv')", "not allowed"),
        ("trial.__class__ == 1", "not allowed"),
        ("print(trial)", "not allowed"),
        ("[x for x in trial]", "not allowed"),
    ],
)
def test_invalid_where_is_refused_by_name(frame, where, cause):
    with pytest.raises(InputError, match=f"`where` is .*{cause}"):
        read_study(frame, where=where)


@pytest.mark.parametrize("labels", [(1, 0), ("TRUE", "FALSE"), ("forced", "free"), (1, "")])
def test_forced_trials_are_kept_but_not_scored(frame, save, labels):
    study = read_study(save("t.csv", frame, forced=[labels[x > 2] for x in frame["trial"]]))
    assert study.account["rows"].tolist() == [64, 32]
    assert len(study.trials) == 96
    assert select_scored_trials(study.trials)["trial"].min() == 3
