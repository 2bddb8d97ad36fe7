import numpy as np
import pandas as pd
import pytest

from analysis.reading import (
    read_study,
    read_trials,
)
from stimuli.errors import InputError

TABLE = "participant_id\tarm of study\tage\nsub-s01\tDrug\t21\nS02\tdrug\tn/a\n"
TABLE += "S03\tplacebo\t35\nS04\tplacebo\t50\nS09\tdrug\t44\n"


def test_participants_table_joins_on_id(frame, save, tmp_path):
    save("t.csv", frame)
    path = save("participants.tsv", TABLE)
    study = read_study(tmp_path, {"group": "arm of study"}, participants_table=path)
    first = study.trials.groupby("participant").first()
    assert first["group"].tolist() == ["drug", "drug", "placebo", "placebo"]
    np.testing.assert_array_equal(first["age"], [21, np.nan, 35, 50])
    assert study.cautions == []


def test_participants_table_joins_on_session_and_restores_zeros(frame):
    frame = frame.assign(participant=frame["participant"].str[1:], session=frame["round"] % 2 + 1)
    table = pd.DataFrame({"participant": np.repeat([1, 2, 3, 4], 2), "session": [1, 2] * 4})
    trials = read_trials(frame, participants_table=table.eval("dose = 10 * participant + session"))
    expected = 10 * trials["participant"].astype(int) + trials["session"].astype(int)
    np.testing.assert_array_equal(trials["dose"], expected)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("S03", "S30", "no row for participant S03"),
        ("S09", "S04", "line 6: participant_id is .*an earlier row"),
        ("35", "-999", r"line 4: age is .*`missing=\[-999\]`"),
        ("35", "35 years", r"line 4: age is .*not a number"),
        ("S04\tplacebo", "S04\tplacebo.", "typing error.*comes from .*p.tsv"),
        ("age", "reward", "gives another value"),
        ("participant_id", "who", "no column participant"),
    ],
)
def test_invalid_participants_table_is_refused(frame, save, old, new, message):
    path = save("p.tsv", TABLE.replace(old, new))
    with pytest.raises(InputError, match=message):
        read_study(frame, {"group": "arm of study"}, participants_table=path)


def test_participants_table_takes_missing_and_exclude(frame, save):
    path = save("p.tsv", TABLE.replace("35", "-999").replace("S04", "S40"))
    trials = read_trials(frame, participants_table=path, missing=-999, exclude="S04")
    assert trials["age"].dropna().unique().tolist() == [21]
