import json
import shutil

import pandas as pd
import pytest

from analysis import behaviour
from analysis.reading import read_study
from analysis.report.sections.data import build_section
from analysis.simulation import write_logs
from stimuli.design import load_design

TIMED_COLUMNS = ["rt_ms", "late", "earned"]


@pytest.fixture
def paths(tmp_path):
    return write_logs(load_design("short"), 4, tmp_path, seed=1)


def set_psychopy_versions(path, *versions):
    record = json.loads(path.with_suffix(".json").read_text())
    record["sessions"] = [{"versions": {"psychopy": version}} for version in versions]
    path.with_suffix(".json").write_text(json.dumps(record))


@pytest.mark.parametrize("offset_ms", [-4000, 90_000])
def test_run_under_old_psychopy_keeps_choices_and_loses_rts(tmp_path, paths, offset_ms):
    clean = read_study(tmp_path).trials
    log = pd.read_csv(paths[0])
    log.assign(rt_ms=log["rt_ms"] + offset_ms, late=1, earned=0).to_csv(paths[0], index=False)
    shutil.copy(paths[0], tmp_path / "a copy.csv")
    set_psychopy_versions(paths[0], "2024.1.4", "2025.1.1")
    set_psychopy_versions(paths[1], "2024.2.0", "unknown", None)
    study = read_study(tmp_path, max_late_rate=0.99)
    trials, is_old = study.trials, clean["participant"] == "sim001"
    assert trials[TIMED_COLUMNS][is_old].isna().all(axis=None)
    assert study.rows.query("participant == 'sim001'")[TIMED_COLUMNS].isna().all(axis=None)
    pd.testing.assert_frame_equal(trials[~is_old], clean[~is_old])
    assert trials["reward"].equals(clean["reward"])
    ((reason, row_count, whose),) = study.blanked.to_numpy()
    assert ("2024.2" in reason, row_count, whose) == (True, is_old.sum(), "sim001")
    (caution,) = study.cautions
    assert "sim001.csv" in caution and "sim002" not in caution
    pd.testing.assert_frame_equal(behaviour.log_rt(trials), behaviour.log_rt(clean[~is_old]))
    earned, expected = (
        behaviour.reward(x).query("term == 'earned'") for x in (trials, clean[~is_old])
    )
    assert earned["estimate"].tolist() == expected["estimate"].tolist() != []


def test_study_wholly_under_old_psychopy_has_no_rt_columns(tmp_path, paths):
    for path in paths:
        set_psychopy_versions(path, "2023.2.3")
    study = read_study(tmp_path)
    assert set(study.trials).isdisjoint(TIMED_COLUMNS)
    assert all(path.name in study.cautions[0] for path in paths)
    assert "Trials whose choice is analysed without its RT or reward" in build_section(study).tables
