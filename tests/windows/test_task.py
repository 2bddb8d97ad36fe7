"""The task's Windows build, with real key events. Wine shows behaviour, but not timing."""

import shutil
import subprocess
import threading

import pytest
from Xlib import X
from Xlib.ext import xtest

from tests.support.key_driver import ROOT, TITLE_PREFIX, read_run
from tests.windows.wine import CACHE_DIRECTORY, wait_until

RUN_ARGUMENTS = ("run", "--participant", "P1", "--design", "tiny.yaml", "--skip-intro")
ALL_TRIALS = [(str(round_), str(trial)) for round_ in (1, 2) for trial in (1, 2, 3, 4)]
NORMAL_PRIORITY_CLASS = 0x20
QWOP_KEYCODES = (24, 25, 32, 33)  # X11's codes for these physical keys of a US keyboard


def list_trials(rows):
    return [(row["round"], row["trial"]) for row in rows]


def inspect_window(probe, driver):
    return probe.call("inspect_window", TITLE_PREFIX + driver.get_screen_name())


def test_form_to_payment(launch, probe, tmp_path):
    data_directory = tmp_path / "données de l'étude"
    driver = launch("run", "--design", "tiny.yaml", "--out", data_directory)
    driver.wait_for_screen("form")
    assert inspect_window(probe, driver)["is_dpi_aware"]
    driver.type_keys(*"007x", "BackSpace", "Tab", *"24", "Return")
    driver.wait_for_screen("key check")
    driver.complete_intro()
    keys = []
    for name in driver.iterate_trials():
        if name == "trial main 1 2":
            assert inspect_window(probe, driver)["priority_class"] != NORMAL_PRIORITY_CLASS
        keys.append("qwop"[len(keys) % 4])
        driver.tap(keys[-1])
    assert driver.wait_for_exit() == 0, driver.read_output()

    rows, record = read_run(data_directory / "007.csv")
    assert [row["key"] for row in rows] == keys
    assert list_trials(row for row in rows if row["phase"] == "main") == ALL_TRIALS
    assert (record["status"], record["details"]) == ("completed", {"age": "24"})
    assert record["sessions"][0]["machine"]["system"].startswith("Windows")
    assert record["sessions"][0]["display"]["size_px"] == [800, 600]  # not scaled by 150%
    payment = f"${record['payment']['total']:.2f}"
    assert f"Pay {payment}" in driver.read_output()

    driver = launch("participants", data_directory)
    assert driver.wait_for_exit() == 0
    assert "007" in driver.read_output() and payment in driver.read_output()


def test_killed_run_resumes_at_next_trial(launch, tmp_path):
    driver = launch(*RUN_ARGUMENTS)
    for name in driver.iterate_trials():
        if name == "trial main 2 3":
            break
        driver.tap("q")
    duplicate = launch(*RUN_ARGUMENTS, "--resume")
    assert duplicate.wait_for_exit() == 2
    assert "already running" in duplicate.read_output()
    driver.process.kill()
    driver.wait_for_exit()

    driver = launch(*RUN_ARGUMENTS, "--resume")
    for _ in driver.iterate_trials():
        driver.tap("o")
    assert driver.wait_for_exit() == 0, driver.read_output()
    rows, record = read_run(tmp_path / "data/P1.csv")
    assert list_trials(rows) == ALL_TRIALS
    assert "".join(row["key"] for row in rows) == "qqqqqqoo"
    assert record["status"] == "completed"


def play_until_save_fails(driver):
    name = driver.get_screen_name()
    while name != "cannot save":
        driver.tap("o" if name.startswith("trial") else "space")
        name = driver.wait_for_next_screen(name)


def test_held_log_pauses_only_if_held_for_long(launch, probe, tmp_path):
    log_path = tmp_path / "data/P1.csv"
    driver = launch(*RUN_ARGUMENTS)
    driver.tap_on_screen("round main 1", "space")
    driver.wait_for_screen("trial main 1 1")
    playing_state = inspect_window(probe, driver)
    assert playing_state["rectangle"] == [0, 0, 800, 600]

    probe.call("hold_file", log_path)
    driver.tap("o")
    assert driver.wait_for_next_screen("trial main 1 1") == "trial main 1 2"
    probe.call("release_files")
    driver.tap("o")
    driver.wait_for_screen("trial main 1 3")
    rows, record = read_run(log_path)
    assert (len(rows), record["interruptions"]) == (2, [])

    probe.call("hold_file", log_path)
    play_until_save_fails(driver)
    wait_until(lambda: not inspect_window(probe, driver)["is_topmost"], timeout_s=5)
    assert inspect_window(probe, driver)["priority_class"] == NORMAL_PRIORITY_CLASS
    probe.call("release_files")
    driver.wait_for_screen("saved")
    for name in driver.iterate_trials():
        assert inspect_window(probe, driver) == playing_state
        if name == "trial main 2 4":  # the payment is written to the record next
            probe.call("hold_file", log_path.with_suffix(".json"))
            threading.Timer(0.3, probe.call, ["release_files"]).start()
        driver.tap("o")
    assert driver.wait_for_exit() == 0
    rows, record = read_run(log_path)
    assert list_trials(rows) == ALL_TRIALS
    assert record["status"] == "completed"
    assert [event["kind"] for event in record["interruptions"]].count("write_failed") == 1


def test_giving_up_on_held_log_saves_run_elsewhere(launch, probe, tmp_path):
    users_directory = CACHE_DIRECTORY / "prefix/drive_c/users"
    for directory in users_directory.glob("*/timed-bandit-recovered"):
        shutil.rmtree(directory)
    driver = launch(*RUN_ARGUMENTS)
    driver.tap_on_screen("round main 1", "space")
    driver.tap_on_screen("trial main 1 1", "q")
    driver.wait_for_screen("trial main 1 2")
    probe.call("hold_file", tmp_path / "data/P1.csv")
    play_until_save_fails(driver)
    for key in "stop":  # keys sent at once get the same timestamp on Windows
        driver.tap(key, duration_s=0.1)
    driver.wait_for_screen("payment")
    assert not list(driver.iterate_trials())
    assert driver.wait_for_exit() == 1

    (log_path,) = users_directory.glob("*/timed-bandit-recovered/**/P1.csv")
    rows, record = read_run(log_path)
    assert len(rows) > 1 and list_trials(rows) == ALL_TRIALS[: len(rows)]
    assert record["status"] == "stopped"
    assert log_path.parent.name in driver.read_output()


def test_sprite_is_drawn_after_full_screen_switch(launch):
    driver = launch(program=["-P", ROOT / "tests/windows/draw_sprite.py"])
    assert driver.wait_for_exit() == 0, driver.read_output()
    assert "[10000, 10000, 10000]" in driver.read_output()


def test_unwritable_directory_is_refused(launch, tmp_path):
    (tmp_path / "data").mkdir(mode=0o555)
    driver = launch(*RUN_ARGUMENTS)
    assert driver.wait_for_exit() == 2
    assert "cannot be saved" in driver.read_output()
    assert "Traceback" not in driver.read_output()


@pytest.fixture
def azerty_layout(display):
    subprocess.run(["setxkbmap", "-display", display, "fr"], check=True)
    yield
    subprocess.run(["setxkbmap", "-display", display, "us"], check=True)


def test_check_accepts_same_physical_keys_on_azerty(azerty_layout, launch):
    driver = launch("check", "--out", "data", program=[ROOT / "experiment/run.py"])
    driver.wait_for_screen("key check")
    for keycode in QWOP_KEYCODES:
        xtest.fake_input(driver.display, X.KeyPress, keycode)
        xtest.fake_input(driver.display, X.KeyRelease, keycode)
    driver.display.flush()
    assert driver.wait_for_exit() == 1
    problems = [line for line in driver.read_output().splitlines() if line.startswith("PROBLEM")]
    assert len(problems) == 1 and "no vsync" in problems[0]  # Xvfb has none
    assert "q, w, o, p arrived" in driver.read_output()
