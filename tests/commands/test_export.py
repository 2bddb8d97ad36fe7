import json
import shutil
import subprocess
import sysconfig

import pandas as pd
import pytest

from analysis.bids import DATA_DICTIONARY
from analysis.simulation import write_logs
from experiment.storage.trial_log import COLUMNS
from stimuli.design import load_design
from tests.support.trial_frames import make_frame
from timed_bandit.cli import main

PRIVATE = {
    "details": {"age": "93 years", "gender": "woman", "handedness": "left", "note": "SECRET"},
    "sessions": [{"started": "SECRET", "machine": {"host": "SECRET"}, "problems": ["SECRET"]}],
    "interruptions": [{"kind": "pause", "time": "SECRET", "detail": "SECRET"}],
    "payment": {"currency": "SECRET"},
    "seed": 987654321987,
}


@pytest.fixture
def logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in write_logs(load_design("short"), 3, "SECRET"):
        record = json.loads(path.with_suffix(".json").read_text(encoding="utf-8")) | PRIVATE
        record["design"] |= {"name": "SECRET", "font": "SECRET", "language": "SECRET"}
        path.with_suffix(".json").write_text(json.dumps(record))
        pd.read_csv(path).assign(comment="SECRET").to_csv(path, index=False)
    return "SECRET"


def read_directory(directory):
    files = [path for path in directory.rglob("*") if path.is_file()]
    return " ".join(f"{x.relative_to(directory)} {x.read_text(encoding='utf-8')}" for x in files)


def test_export_passes_official_validator(logs, tmp_path):
    validator = shutil.which("bids-validator-deno", path=sysconfig.get_path("scripts"))
    assert validator, "install the test extra"
    (tmp_path / "t.csv").write_text("participant,arm,reward\nA 1,left,-2\nA 1,,\nB,right,3\n")
    assert main(["export", logs, "--out", "ours", "--demographics"]) == 0
    assert main(["export", "t.csv", "--out", "theirs", "--keep-ids"]) == 0
    make_frame().eval("session = (round + 1) // 2").to_csv("visits.csv", index=False)
    assert main(["export", "visits.csv", "--out", "visits", "--where", "trial > 2"]) == 0
    for directory in ("ours", "theirs", "visits"):
        checked = subprocess.run([validator, directory], capture_output=True, encoding="utf-8")
        assert checked.returncode == 0, checked.stdout + checked.stderr
        assert "COLUMNS_UNDEFINED" not in checked.stdout


def test_export_describes_every_logged_value(logs, tmp_path, capsys):
    assert set(COLUMNS) - set(DATA_DICTIONARY) == {"participant", "format_version"}
    assert main(["export", logs, "--out", "bids"]) == 0
    key = [line.split("\t") for line in capsys.readouterr().out.splitlines() if "\t" in line]
    assert len(key) == 3
    for subject, participant in key:
        exported = pd.read_csv(next(tmp_path.glob(f"bids/{subject}/beh/*.tsv")), sep="\t")
        logged = pd.read_csv(f"{logs}/{participant}.csv")[
            [x for x in DATA_DICTIONARY if x in COLUMNS]
        ]
        pd.testing.assert_frame_equal(exported, logged, check_dtype=False)


def test_export_shares_no_identifier_after_earlier_export(logs, tmp_path):
    assert main(["export", logs, "--out", "bids", "--keep-ids", "--demographics"]) == 0
    assert "sub-sim001\tsimulated\tcompleted\t89\twoman" in read_directory(tmp_path / "bids")
    assert main(["export", logs, "--out", "bids"]) == 0
    shared = read_directory(tmp_path / "bids")
    assert [x for x in ("SECRET", "sim001", "987654321987", "woman") if x in shared] == []
    assert "Simulated" in shared


def test_export_refuses_directory_with_other_files(logs, capsys):
    assert main(["export", logs, "--out", logs]) == 2
    assert "would be shared" in capsys.readouterr().err


def test_export_refuses_ids_that_bids_cannot_distinguish(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text("participant,arm,reward\na-1,1,2\na_1,2,3\n")
    assert main(["export", "t.csv", "--out", "bids", "--keep-ids"]) == 2
    assert main(["export", "t.csv", "--out", "bids"]) == 0


def test_export_removes_date_from_onsets(tmp_path):
    rows = "participant,arm,reward,onset_ms\na,1,5,1799000000000\na,2,6,1799000000650\n"
    (tmp_path / "t.csv").write_text(rows)
    assert main(["export", str(tmp_path / "t.csv"), "--out", str(tmp_path / "out")]) == 0
    (trials,) = tmp_path.glob("out/sub-*/beh/*.tsv")
    assert list(pd.read_csv(trials, sep="\t")["onset_ms"]) == [0, 650]


def test_export_shares_no_text_from_user_columns_or_file_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = make_frame(participant_count=1, round_count=2)
    private = dict.fromkeys(["key", "design_id", "note"], "SECRET") | {"flags": "paused|SECRET"}
    for seed, name in enumerate(("SECRET_May.csv", "SECRET_Nov.csv")):
        frame.assign(reward=frame["reward"] + seed, **private).to_csv(name, index=False)
    (tmp_path / "people.tsv").write_text("participant_id\tgroup\tname\nS01\tSECRET\tSECRET\n")
    options = ["--column", "session=filename", "--participants-table", "people.tsv"]
    assert main(["export", ".", "--out", "bids", *options]) == 0
    assert "SECRET" not in read_directory(tmp_path / "bids")
    for seed in (0, 1):
        path = next(tmp_path.glob(f"bids/sub-001/ses-{seed + 1}/beh/*.tsv"))
        exported = pd.read_csv(path, sep="\t")
        assert exported["reward"].tolist() == (frame["reward"] + seed).tolist()
        assert set(exported["flags"]) == {"paused"}


def test_export_refuses_condition_that_holds_the_id(tmp_path, capsys):
    make_frame(participant_count=1).to_csv(path := tmp_path / "S01_fast.csv", index=False)
    options = ["--out", str(tmp_path / "bids"), "--column", "payoff_condition=filename"]
    assert main(["export", str(path), *options]) == 2
    assert "give away the ID S01" in capsys.readouterr().err
