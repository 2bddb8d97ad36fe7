import shutil

import numpy as np
import pandas as pd
import pytest

from analysis.reading import as_trials, read_study, read_trials
from analysis.simulation import write_logs
from stimuli.design import load_design
from stimuli.errors import InputError
from tests.support.trial_frames import get_fates

MAIN_COUNT, ROW_COUNT = 80, 86  # of one log of the short design


def test_read_trials_returns_main_trials_as_logged(logs, save):
    trials = read_trials(save("a.csv", logs[0]))
    main = logs[0][logs[0]["phase"] == "main"]
    for name in ("round", "trial", "arm", "reward", "rt_ms", "shift", "late", "earned"):
        np.testing.assert_array_equal(trials[name].astype(float), main[name].astype(float))
    assert list(trials["time_condition"].cat.categories) == ["limited", "unlimited"]
    assert list(trials["payoff_condition"].cat.categories)[:2] == ["igt", "low_var"]
    pd.testing.assert_frame_equal(as_trials(trials), trials)


def convert_to_uppercase(log):
    labels = ("phase", "time_condition", "payoff_condition", "source")
    return log.assign(**{x: " " + log[x].str.upper() for x in labels}).rename(columns=str.upper)


WRITERS = {
    "csv2": lambda log, path: log.to_csv(path, sep=";", decimal=",", na_rep="NA"),
    "tabs": lambda log, path: log.to_csv(path, sep="\t", na_rep="nan", index=False),
    "sorted": lambda log, path: log.sort_values("rt_ms").to_csv(path, index=False),
    "uppercase": lambda log, path: convert_to_uppercase(log).to_csv(path, index=False),
    "logical": lambda log, path: log.astype({"late": bool, "arm": float}).to_csv(path),
    "xlsx": lambda log, path: log.to_excel(path.with_suffix(".xlsx"), index=False),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_read_trials_is_unchanged_by_resaving_in_excel_or_r(logs, save, tmp_path, writer):
    original = save("pc/007.csv", logs[0], participant="007")
    (tmp_path / "again").mkdir()
    WRITERS[writer](pd.read_csv(original), tmp_path / "again" / "007.csv")  # 007 becomes 7
    pd.testing.assert_frame_equal(read_trials(tmp_path / "again"), read_trials(original))
    assert len(read_trials(tmp_path)) == MAIN_COUNT


def test_read_study_counts_each_copy_once(logs, save, tmp_path):
    save("pc1/007.csv", logs[0], participant="007")
    save("pc1/0 backup.csv", logs[0].head(30), participant="007")
    save("pc2/b.csv", logs[1])
    save("all.csv", pd.concat([logs[0].assign(participant="7"), logs[1], logs[2], logs[2]]))
    study = read_study([tmp_path, tmp_path / "pc2", tmp_path / "pc2" / "b.csv"])
    assert study.trials["participant"].value_counts().to_dict() == dict.fromkeys(
        ["007", "sim002", "sim003"], MAIN_COUNT
    )
    assert study.account["rows"].sum() == 6 * ROW_COUNT + 30


@pytest.mark.parametrize("second", ["P1", "p1"])
def test_read_study_refuses_two_logs_with_one_id(logs, save, tmp_path, second):
    save("pc1/P1.csv", logs[0], participant="P1")
    save("pc2/P1.csv", logs[1], participant=second)
    with pytest.raises(InputError, match=r"pc1.P1.csv and .*pc2.P1.csv are different logs"):
        read_study(tmp_path)


def test_read_study_separates_007_and_7_unless_one_is_an_edited_copy(logs, save, tmp_path):
    save("007.csv", logs[0], participant="007")
    save("7.csv", logs[1], participant="7")
    assert set(read_trials(tmp_path)["participant"]) == {"007", "7"}
    save("7.csv", logs[0], participant="7", reward=["1", *logs[0]["reward"][1:]])
    with pytest.raises(InputError, match="different logs"):
        read_study(tmp_path)


def test_read_trials_warns_of_copy_under_another_id(logs, save, tmp_path):
    save("a.csv", logs[0], participant="a")
    save("b.csv", logs[0], participant="b")
    with pytest.warns(UserWarning, match="a and b begin with the same"):
        read_trials(tmp_path)


def test_read_trials_keeps_id_na(logs, save):
    assert set(read_trials(save("x.csv", logs[0], participant="NA"))["participant"]) == {"NA"}


def test_read_study_pools_sources_only_on_request(logs, save, tmp_path):
    save("a.csv", logs[0], participant="a")
    save("pilot/a.csv", logs[1], participant="a", source="pilot")
    save("s.csv", logs[2], source="simulated")
    study = read_study(tmp_path)
    assert set(study.trials["source"]) == {"human"}
    assert ["pilot" in study.cautions[0], "s.csv" in study.cautions[1]] == [True, True]
    pooled = read_study(tmp_path, source=["human", "simulated"])
    assert len(pooled.trials) == 2 * MAIN_COUNT
    assert "pooled" in pooled.cautions[-1]


@pytest.mark.parametrize(
    "alter",
    [
        lambda log: log.assign(design_id="d0"),
        lambda log: log.replace({"deadline_ms": {"400": "800"}}),
        lambda log: log.drop(columns="shift"),
    ],
)
def test_read_study_pools_designs_only_on_request(logs, save, tmp_path, alter):
    save("a.csv", logs[0])
    save("b.csv", alter(logs[1]))
    with pytest.raises(InputError, match=r"b\.csv.*`pool_designs=True`"):
        read_study(tmp_path)
    assert len(read_study(tmp_path, pool_designs=True).trials) == 2 * MAIN_COUNT


def test_design_id_selects_one_design(logs, save, tmp_path):
    save("a.csv", logs[0])
    save("b.csv", logs[1], design_id="d0")
    assert set(read_trials(tmp_path, design_id="d0")["participant"]) == {"sim002"}


def test_read_study_lists_files_that_are_not_logs(logs, save, tmp_path):
    save("a.csv", logs[0])
    others = [
        save("accounts.csv", "participant,paid\na,5\n"),
        save("started.csv", logs[1].head(0)),
        save("consent.pdf", "%PDF"),
    ]
    study = read_study(tmp_path)
    assert set(study.skipped) == set(others)
    assert "accounts.csv" in study.cautions[0]
    with pytest.raises(InputError, match="no column arm"):
        read_study([tmp_path, others[0]])


def test_read_study_drops_only_the_truncated_last_row(logs, save):
    path = save("a.csv", logs[0])
    path.write_bytes(path.read_bytes()[:-40])
    study = read_study(path)
    assert (len(study.trials), study.account["rows"].sum()) == (MAIN_COUNT - 1, ROW_COUNT)


def test_read_study_reads_log_with_damaged_record(tmp_path):
    (path,) = write_logs(load_design("short"), 1, tmp_path)
    shutil.copy(path, tmp_path / "a copy.csv")
    assert read_study(tmp_path).records["sim001"].status == "completed"
    path.with_suffix(".json").write_text("{")
    assert "sim001.json" in read_study(tmp_path).cautions[0]


def test_read_study_refuses_wrong_rt_unit_until_declared(logs, save):
    path = save("a.csv", logs[0], rt_ms=logs[0]["rt_ms"].astype(float) / 1000)
    with pytest.raises(InputError, match=r"line 2.*seconds.*'rt_s': 'rt_ms'"):
        read_study(path)
    clean = save("b.csv", logs[0])
    np.testing.assert_allclose(
        read_trials(path, {"rt_s": "rt_ms"})["rt_ms"], read_trials(clean)["rt_ms"]
    )
    with pytest.raises(InputError, match="milliseconds"):
        read_study(clean, {"rt_s": "rt_ms"})


def test_read_trials_accepts_fast_rts_that_onsets_confirm(logs, save):
    timing = {"rt_ms": 3, "previous_feedback_ms": 400, "onset_ms": 404 * np.arange(ROW_COUNT)}
    assert (read_trials(save("a.csv", logs[0], **timing))["rt_ms"] == 3).all()


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("participant", "#NAME?"),
        ("arm", "5"),
        ("trial", "1.5"),
        ("phase", "test"),
        ("shift", ""),
        ("format_version", "2"),
    ],
)
def test_read_study_refuses_invalid_cell_with_its_line(logs, save, name, cell):
    log = logs[0].copy()
    log.loc[20, name] = cell
    with pytest.raises(InputError, match=f"a.csv, line 22: {name} is"):
        read_study(save("a.csv", log))


def test_read_study_needs_only_three_columns(save):
    rows = "b,left,1,300\na,Right,2,-1\nb,NA,,\nb,right,,250\nb,right,4,200\n"
    study = read_study(save("t.csv", "participant,arm,reward,rt_ms\n" + rows))
    trials = study.trials
    assert list(trials["participant"] + trials["trial"].astype(str)) == ["a1", "b1", "b3", "b4"]
    assert list(trials["arm"].cat.codes) == [1, 0, 1, 1]
    assert (set(trials["round"]), set(trials["time_condition"])) == ({1}, {"all"})
    np.testing.assert_array_equal(trials["rt_ms"], [np.nan, 300, 250, 200])
    assert get_fates(study) == {"Analysed": 4, "A missed trial, with no arm": 1}
    assert list(study.blanked["whose"]) == ["b", "a"]


def test_read_study_refuses_trial_numbers_that_restart_without_round(save):
    with pytest.raises(InputError, match=r"lines 2 and 3.*'round': 'YOURS'"):
        read_study(save("t.csv", "participant,trial,arm,reward\na,1,1,5\na,1,2,6\n"))


def test_as_trials_keeps_unchosen_arms_and_orders_conditions_by_deadline():
    frame = pd.DataFrame({"time_condition": ["free", "a", "b"], "deadline_ms": [None, 900, 300]})
    trials = as_trials(frame.assign(participant=1, arm=2, reward=0, n_arms=3))
    assert list(trials["arm"].cat.categories) == [1, 2, 3]
    assert list(trials["time_condition"].cat.categories) == ["b", "a", "free"]


def test_read_study_applies_and_counts_each_exclusion_rule(logs, save, tmp_path):
    limited = (logs[0]["time_condition"] == "limited").astype(int)
    save("late.csv", logs[0], participant="late", late=limited)
    save("short.csv", logs[1].head(30), participant="short", late=0)
    save("named.csv", logs[1], participant="named")
    save("kept.csv", logs[2], late=0, flags=[""] * (ROW_COUNT - 1) + ["stalled"])
    rules = {"exclude": "NAMED", "min_trials": 50, "max_late_rate": 0.9, "drop_flagged_rts": True}
    study = read_study(tmp_path, min_rt_ms=100, max_rt_ms=200, **rules)
    assert list(study.account["whose"][1:]) == ["named", "short", "late", "sim003"]
    assert list(study.account["rows"]) == [
        MAIN_COUNT,
        ROW_COUNT,
        30,
        ROW_COUNT,
        ROW_COUNT - MAIN_COUNT,
    ]
    rt_ms = logs[2]["rt_ms"].astype(float).tail(MAIN_COUNT).head(-1)
    assert study.trials["rt_ms"].count() == rt_ms.between(100, 200).sum()
    assert study.blanked["rows"].sum() == study.trials["rt_ms"].isna().sum()
    with pytest.raises(InputError, match=r"nobody.*names no one"):
        read_study(tmp_path, exclude="nobody")
    with pytest.raises(InputError, match=r"No trial is left.*`min_trials`"):
        read_study(tmp_path, min_trials=1000)


@pytest.mark.parametrize("name", ["002", "2"])
def test_exclude_covers_copy_without_leading_zeros(logs, save, tmp_path, name):
    save("002.csv", logs[1], participant="002")
    save("02.csv", logs[2], participant="02")  # someone else
    save("all.csv", pd.concat([logs[0].assign(participant="1"), logs[1].assign(participant="2")]))
    assert set(read_trials(tmp_path, exclude=name)["participant"]) == {"1", "02"}


@pytest.mark.parametrize("deadline", ["0", "0.4"])
def test_read_trials_refuses_deadline_of_zero_or_in_seconds(save, deadline):
    with pytest.raises(InputError, match=r"line 2.*deadline_ms.*milliseconds"):
        read_trials(save("t.csv", f"participant,arm,reward,deadline_ms\na,1,5,{deadline}\n"))


def test_read_trials_refuses_rts_without_decimal_point(logs, save):
    with pytest.raises(InputError, match="decimal point"):
        read_trials(save("a.csv", logs[0], rt_ms=(logs[0]["rt_ms"].astype(float) * 1000).round()))


@pytest.mark.parametrize("name", ["locked.xlsx", "P2.xls"])
def test_read_study_warns_of_unreadable_workbook(logs, save, tmp_path, name):
    save("a.csv", logs[0])
    save(name, "not a workbook")
    assert name in read_study(tmp_path).cautions[0]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"columns": "subject"}, "`columns` is 'subject'"),
        ({"columns": {"arm": 3}}, "`columns` is"),
        ({"columns": {"subject": "participant"}}, "Our name comes first"),
        ({"columns": {"arm": "round+trial"}}, "cannot be a sum"),
        ({"where": lambda trials: True}, "`where` is"),
        ({"missing": [[-99]]}, "`missing` is"),
        ({"source": "people"}, "`source` is"),
        ({"min_trials": "ten"}, "`min_trials` is 'ten'"),
        ({"max_late_rate": 50}, "`max_late_rate` is 50; expected a number from 0 to 1"),
        ({"min_rt_ms": 9, "max_rt_ms": 3}, "`min_rt_ms` leaves no RT"),
        ({"pool_designs": "no"}, "`pool_designs` is"),
        ({"participants_table": 3}, "`participants_table` is"),
    ],
)
def test_read_study_names_invalid_argument(frame, keywords, message):
    with pytest.raises(InputError, match=message):
        read_study(frame, **keywords)


def test_read_study_names_unknown_keyword_and_invalid_paths(frame):
    with pytest.raises(TypeError, match=r"'max_rt'. Use max_rt_ms"):
        read_study(frame, max_rt=100)
    with pytest.raises(InputError, match="`paths` is None"):
        read_study(None)


def test_read_trials_keeps_user_columns(frame, save):
    notes = ["tired"] + [""] * (len(frame) - 1)
    path = save("t.csv", frame, pupil=frame["rt_ms"] / 100, note=notes, file="x", phase="night")
    trials = read_trials(path, {"phase": "none"})
    np.testing.assert_allclose(trials["pupil"], frame["rt_ms"] / 100)
    assert trials["note"].dropna().to_dict() == {0: "tired"}
    assert trials.loc[0, ["file", "phase_original"]].tolist() == ["x", "night"]


def test_reward_can_be_a_sum_or_boolean(save):
    path = save("t.csv", "participant,arm,win,loss\na,1,100,-250\na,2,50,0\na,,,\n")
    assert read_trials(path, {"reward": "win + loss"})["reward"].tolist() == [-150, 50]
    with pytest.raises(InputError, match="line 2: loss is empty"):
        read_trials(save("t.csv", "participant,arm,win,loss\na,1,5,\n"), {"reward": "win+loss"})
    path = save("t.csv", "participant,arm,reward\na,1,TRUE\na,2,false\na,2,True\n")
    assert read_trials(path)["reward"].tolist() == [1, 0, 1]


def test_filename_can_supply_the_id(frame, save, tmp_path, clean_trials):
    for participant, rows in frame.groupby("participant"):
        save(f"{participant}.csv", rows.drop(columns="participant"))
    trials = read_trials(tmp_path, {"participant": "filename"})
    pd.testing.assert_frame_equal(trials, clean_trials, check_like=True)
