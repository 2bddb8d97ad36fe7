import csv
import shutil

import pandas as pd
import pytest


def test_copied_run_is_paid_once(save_run, tmp_path, run_command):
    early_path = save_run(row_count=12)
    for suffix in (".csv", ".json"):
        early_path.with_suffix(suffix).rename(tmp_path / f"P1 - Copy{suffix}")
    save_run(row_count=80)
    status, output = run_command("participants", tmp_path)
    assert status == 0
    assert "80 of 80" in output and "for 1 of the 1" in output and "copies: P1" in output


def test_table_lists_all_runs_and_excludes_simulated_from_total(save_run, tmp_path, run_command):
    save_run("007", row_count=80)
    save_run("P2", row_count=3, status="stopped", source="pilot", directory=tmp_path / "pilot")
    save_run("sim001", row_count=80, source="simulated", directory=tmp_path / "simulated")
    status, output = run_command("participants", tmp_path, "--csv", tmp_path / "pay.csv")
    with (tmp_path / "pay.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert status == 0
    assert [(row["participant"], row["status"], row["trials"]) for row in rows] == [
        ("007", "completed", "80 of 80"),
        ("P2", "stopped", "3 of 80"),
        ("sim001", "completed", "80 of 80"),
    ]
    assert rows[1]["total"] == "3.00"
    assert f"Total: ${float(rows[0]['total']) + 3:.2f} for 2 of the 3" in output
    assert run_command("participants", tmp_path) == (0, output)
    assert run_command("participants", tmp_path, "--csv", tmp_path / "pay.csv")[0] == 2


@pytest.mark.parametrize(
    "content", [None, "", "[]", '{"format_version": 1}', '{"format_version": 2}']
)
def test_invalid_record_does_not_hide_other_runs(save_run, tmp_path, run_command, content):
    save_run("P1")
    record = save_run("P2").with_suffix(".json")
    record.unlink() if content is None else record.write_text(content)
    status, output = run_command("participants", tmp_path)
    assert status == 2
    assert all(phrase in output for phrase in ("15 of 80", "unreadable", "P2.json"))


def test_total_includes_subdirectories_and_ignores_other_files(save_run, tmp_path, run_command):
    log_path = save_run("P1", row_count=3)
    save_run("P2", row_count=3, directory=tmp_path / "week 2" / "monday")
    save_run("P1", row_count=3, directory=tmp_path / "other site", seed=8)
    save_run("P3", row_count=3, directory=tmp_path / ".trash")
    shutil.copytree(tmp_path / "week 2", tmp_path / "backup")
    (tmp_path / "week 2" / "loop").symlink_to(tmp_path)
    (tmp_path / "report").mkdir()
    pd.read_csv(log_path).assign(log_rt=1).to_csv(tmp_path / "report/trials.csv", index=False)
    (tmp_path / "report/trials.json").write_text('{"participant": {"Description": "The ID"}}')
    status, output = run_command("participants", tmp_path)
    assert status == 0
    assert "Total: $9.00 for 3 of the 3" in output
    assert "copies: P2" in output
    assert "different runs: P1" in output


def test_log_without_record_in_subdirectory_is_reported(save_run, tmp_path, run_command):
    save_run("P1")
    save_run("P2", directory=tmp_path / "week 2").with_suffix(".json").unlink()
    status, output = run_command("participants", tmp_path)
    assert status == 2
    assert "P2.json is missing" in output
