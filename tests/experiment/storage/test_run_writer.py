"""Restoring and relocating a run's files: first without a window, then in the real one."""

import shutil
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from experiment.storage.data_directory import lock_participant_id
from experiment.storage.run_state import load_run
from experiment.storage.run_writer import RunWriter
from experiment.ui.summary import summarise_run
from stimuli.errors import InputError


@pytest.fixture
def writer(save_run, tmp_path, monkeypatch):
    """A writer with 15 rows on disk, and a 16th in memory."""
    for name in ("home", "temporary"):
        (tmp_path / name).mkdir()
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "home")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    next_row = load_run(save_run(row_count=16)).rows[-1]
    with ExitStack() as resources:
        writer = RunWriter(load_run(save_run(directory=tmp_path / "study" / "data")), resources)
        writer.add_row(next_row)
        yield writer


def replace_with_file(directory):
    """Make `directory` unwritable, even for root."""
    shutil.rmtree(directory)
    directory.touch()


@pytest.mark.parametrize("suffix", [".csv", ".json"])
@pytest.mark.parametrize("content", [None, "", "saved by Excel"])
def test_save_restores_file_and_backs_up_foreign_content(writer, suffix, content):
    path = writer.run.log_path.with_suffix(suffix)
    path.unlink() if content is None else path.write_text(content)
    writer.save()
    run = load_run(writer.run.log_path)
    assert run.rows == writer.run.rows
    backups = [backup.read_text() for backup in path.parent.glob("*.changed-*")]
    assert backups == ([content] if content else [])
    assert "put back" in " ".join(summarise_run(run).list_warnings())


def test_save_recreates_parent_directories_and_lock(writer):
    directory = writer.run.log_path.parent
    shutil.rmtree(directory.parent)
    writer.save()
    assert len(load_run(writer.run.log_path).rows) == 16
    with pytest.raises(InputError, match="already running"):
        lock_participant_id(directory, "P1")


def test_verified_save_detects_edit_of_same_size(writer):
    writer.save()
    expected = (path := writer.run.log_path).read_bytes()
    path.write_bytes(expected.replace(b"P1,", b"P2,"))
    writer.save(verify=True)
    assert path.read_bytes() == expected


@pytest.mark.parametrize("root_name", ["home", "temporary"])
def test_relocate_saves_whole_run_in_first_writable_root(writer, tmp_path, root_name):
    replace_with_file(writer.run.log_path.parent)
    if root_name != "home":
        replace_with_file(tmp_path / "home")
    writer.relocate()
    [log_path] = (tmp_path / root_name).rglob("P1.csv")
    assert len(load_run(log_path).rows) == 16
    assert str(log_path.parent) in writer.run.storage_warning


def test_relocate_prints_run_when_nothing_is_writable(writer, tmp_path, capsys):
    for name in ("study", "home", "temporary"):
        replace_with_file(tmp_path / name)
    writer.relocate()
    output = capsys.readouterr().err
    assert output.count("\nP1,main,") == 16
    assert '"seed": 7' in output
    assert "could not be saved anywhere" in writer.run.storage_warning


def test_incomplete_original_is_refused_until_recovery_copy_replaces_it(writer):
    original_path = writer.run.log_path
    writer.relocate()
    with pytest.raises(InputError, match=r"is incomplete.*timed-bandit-recovered"):
        load_run(original_path)
    shutil.copytree(writer.run.log_path.parent, original_path.parent, dirs_exist_ok=True)
    assert len(load_run(original_path).rows) == 16


def play_first_trial(driver):
    driver.tap_on_screen("round main 1", "space")
    driver.tap_on_screen("trial main 1 1", "q")
    driver.wait_for_screen("trial main 1 2")


def test_deleted_or_emptied_directory_is_restored_without_pause(lab):
    driver = lab.start()
    play_first_trial(driver)
    shutil.rmtree(lab.data_directory)
    driver.tap("w")
    driver.wait_for_screen("trial main 1 3")
    for path in lab.data_directory.glob("P1.*"):
        path.unlink()
    driver.tap("o")
    driver.wait_for_screen("trial main 1 4")
    driver.process.kill()
    driver.wait_for_exit()

    driver = lab.start("--resume")
    for name in driver.iterate_trials():
        driver.tap("p")
        if name == "trial main 2 4":
            break
    driver.wait_for_screen("result main 2")
    shutil.rmtree(lab.data_directory)
    assert not list(driver.iterate_trials())
    assert driver.wait_for_exit() == 0
    assert "".join(row["key"] for row in lab.read_rows()) == "qwoppppp"
    assert lab.read_record()["status"] == "completed"
    assert "write_failed" not in lab.list_interruptions()


def test_giving_up_saves_resumable_run_elsewhere_and_reports_where(lab, key_driver):
    driver = lab.start()
    play_first_trial(driver)
    replace_with_file(lab.data_directory)
    driver.tap("w")
    driver.wait_for_screen("cannot save")
    [log_path] = lab.recovery_directory.rglob("P1.csv")  # already there, in case of a kill
    assert len(load_run(log_path).rows) == 2
    driver.type_keys(*"stop")
    driver.tap_on_screen("payment", "Escape")
    driver.tap_on_screen("summary", "space")
    assert driver.wait_for_exit() == 1
    [log_path] = lab.recovery_directory.rglob("P1.csv")
    assert f"The run is saved in {log_path.parent}" in driver.read_output()

    options = driver.read_output().rpartition(" run ")[2].split()
    driver = lab.launch(*key_driver.RUN_COMMAND, *options)
    for _ in driver.iterate_trials():
        driver.tap("p")
    assert driver.wait_for_exit() == 0
    assert "".join(row.key for row in load_run(log_path).rows) == "qwpppppp"


def test_full_disk_pauses_outside_full_screen_until_row_is_written(lab):
    import resource

    driver = lab.start()
    play_first_trial(driver)
    content = lab.log_path.read_bytes()
    limits = resource.prlimit(driver.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(driver.process.pid, resource.RLIMIT_FSIZE, (len(content) + 50, limits[1]))
    driver.tap("w")
    driver.wait_for_screen("cannot save")
    assert driver.window.get_geometry().width < 800
    resource.prlimit(driver.process.pid, resource.RLIMIT_FSIZE, limits)
    driver.tap_on_screen("saved", "space")
    driver.tap_on_screen("trial main 1 3", "o")
    driver.wait_for_screen("trial main 1 4")
    assert driver.window.get_geometry().width == 800
    assert lab.log_path.read_bytes().startswith(content)
    flagged = [(row["key"], "paused" in row["flags"]) for row in lab.read_rows()]
    assert flagged == [("q", False), ("w", False), ("o", True)]
    assert lab.list_interruptions() == ["write_failed"]


def test_brief_hold_delays_no_trial_and_long_hold_pauses(lab):
    driver = lab.start(fault="held-files", feedback_ms=200, trials_per_round=6)
    hold_path = lab.data_directory / "P1.csv.hold"
    play_first_trial(driver)
    hold_path.touch()
    driver.tap("w")
    driver.wait_for_screen("trial main 1 3")  # reached while the log is still held
    assert len(lab.read_rows()) == 1
    hold_path.unlink()
    driver.tap("o")
    driver.wait_for_screen("trial main 1 4")
    assert [row["key"] for row in lab.read_rows()] == list("qwo")
    assert lab.list_interruptions() == []

    hold_path.touch()
    driver.tap("p")
    driver.wait_for_screen("trial main 1 5")
    time.sleep(2)
    driver.tap("q")
    driver.wait_for_screen("cannot save")
    hold_path.unlink()
    driver.tap_on_screen("saved", "space")
    driver.wait_for_screen("trial main 1 6")
    assert [row["key"] for row in lab.read_rows()] == list("qwopq")
    assert lab.list_interruptions() == ["write_failed"]
    assert not list(lab.recovery_directory.iterdir())
