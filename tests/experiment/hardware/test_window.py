"""Key presses and timing in the real window, with XTEST events from this process.

The machine may be busy, so timing is judged by medians and best cases.
"""

import os
import random
import re
import signal
import subprocess
import sys
import time
from itertools import pairwise
from statistics import median

import pytest


def test_800_short_taps_are_logged_in_order_with_accurate_times(lab, key_driver):
    driver, rng = lab.start(trials_per_round=400), random.Random(1)
    keys, sent_s = [], []
    for _ in driver.iterate_trials():
        time.sleep(rng.choice([0, rng.uniform(0, 0.005)]))  # 0 to 5 ms after the onset
        keys.append(rng.choice("qwop"))
        sent_s.append(driver.tap(keys[-1], rng.choice([0, 0, rng.uniform(0, 0.008)])))
    assert driver.wait_for_exit() == 0
    rows = lab.read_rows()
    assert [row["key"] for row in rows] == keys
    assert len(rows) == 800
    assert min(float(row["rt_ms"]) for row in rows) >= 0
    assert {row["anticipations"] for row in rows} == {"0"}
    errors_ms = key_driver.compute_key_errors_ms(lab.log_path, sent_s)
    assert min(errors_ms) > -0.1
    assert median(errors_ms) < 1


def test_held_keys_and_presses_during_feedback_are_not_responses(lab):
    driver = lab.start(feedback_ms=1000, trials_per_round=3)
    driver.tap_on_screen("round main 1", "space")
    driver.wait_for_screen("trial main 1 1")
    driver.press("q")  # held through the feedback, long enough to auto-repeat
    driver.wait_for_screen("trial main 1 2")
    time.sleep(0.1)
    driver.release("q")
    driver.type_keys("x", "space")
    time.sleep(0.1)
    assert len(lab.read_rows()) == 1
    driver.type_keys("w", "o", "p", "o")
    driver.wait_for_screen("trial main 1 3")
    time.sleep(0.1)
    driver.tap("p")
    driver.wait_for_screen("result main 1")
    rows = lab.read_rows()
    assert [(row["key"], row["anticipations"]) for row in rows] == [
        ("q", "0"),
        ("w", "0"),
        ("p", "3"),
    ]
    assert float(rows[1]["rt_ms"]) > 200
    assert float(rows[2]["rt_ms"]) > 100


@pytest.mark.parametrize("hz", [60, 144, None])
def test_feedback_duration_is_correct_at_any_refresh_rate(lab, hz):
    driver = lab.start(fault=f"{hz}hz" if hz else "", feedback_ms=400)
    sent_s = []
    for _ in driver.iterate_trials():
        sent_s.append(driver.tap("q"))
    assert driver.wait_for_exit() == 0
    rows, display_info = lab.read_rows(), lab.read_record()["sessions"][0]["display"]
    assert display_info["refresh_hz"] == (hz and pytest.approx(hz, rel=0.001))
    assert rows[0]["previous_feedback_ms"] == ""
    durations_ms = [float(row["previous_feedback_ms"]) for row in rows[1:]]
    nearest_ms = round(0.4 * hz) / hz * 1000 if hz else 400
    # A busy machine can only lengthen feedback, and then the trial must be flagged.
    assert min(durations_ms) == pytest.approx(nearest_ms, abs=0.1 if hz else 8)
    assert 0.39 < min(b - a for a, b in pairwise(sent_s)) < 0.5
    half_frame_ms = 500 / hz + 1 if hz else 8
    for row, ms in zip(rows[1:], durations_ms, strict=True):
        if row["trial"] != "1":
            assert ("late_flip" in row["flags"]) == (ms - 400 > half_frame_ms)


def test_slow_sync_completes_without_delaying_next_trial(lab):
    driver = lab.start(fault="slow-disk", feedback_ms=400)
    for number, _ in enumerate(driver.iterate_trials()):
        assert len(lab.read_rows()) == number
        assert number == 0 or f"synced {lab.log_path.stat().st_size} bytes" in driver.read_output()
        driver.tap("q")
    assert min(float(row["previous_feedback_ms"]) for row in lab.read_rows()[1:]) < 420


def test_clock_step_and_stall_are_flagged_and_step_is_excluded_from_rt(lab):
    driver = lab.start(fault="clock-steps", trials_per_round=6, feedback_ms=600)
    driver.tap_on_screen("round main 1", "space")
    for trial, step in ((1, signal.SIGUSR1), (2, signal.SIGUSR2)):
        driver.wait_for_screen(f"trial main 1 {trial}")
        driver.process.send_signal(step)
        time.sleep(0.1)
        driver.tap("q")
    driver.tap_on_screen("trial main 1 3", "q")
    driver.wait_for_screen("trial main 1 4")
    driver.process.send_signal(signal.SIGSTOP)
    time.sleep(0.1)
    driver.tap("q")
    time.sleep(0.1)
    driver.process.send_signal(signal.SIGCONT)
    driver.wait_for_screen("feedback")
    driver.process.send_signal(signal.SIGSTOP)
    time.sleep(0.7)
    driver.process.send_signal(signal.SIGCONT)
    driver.tap_on_screen("trial main 1 5", "q")
    driver.wait_for_screen("trial main 1 6")
    rows = lab.read_rows()
    assert ["clock_step" in row["flags"] for row in rows] == [True, True, False, False, False]
    assert all(100 < float(row["rt_ms"]) < 10_000 for row in rows[:2])
    assert "stalled" in rows[3]["flags"]
    assert "late_flip" in rows[4]["flags"]
    assert float(rows[4]["previous_feedback_ms"]) > 700


def test_focus_loss_pauses_leaves_full_screen_and_flags_trial(lab):
    driver = lab.start()
    driver.tap_on_screen("round main 1", "space")
    driver.tap_on_screen("trial main 1 1", "q")
    driver.wait_for_screen("trial main 1 2")
    other_window = driver.display.screen().root.create_window(0, 0, 99, 99, 0, 0)
    other_window.map()
    other_window.set_input_focus(2, 0)  # revert to the parent, at the current time
    driver.wait_for_screen("focus_lost")
    driver.type_keys("space", "q", "s", "t", "o", "p")  # typed into the other window
    time.sleep(0.3)
    assert driver.get_screen_name() == "focus_lost"
    assert driver.window.get_geometry().width < 800
    driver.click()
    for _ in range(600):  # a press that precedes the focus event is ignored
        if driver.get_screen_name() != "focus_lost":
            break
        driver.tap("space")
        time.sleep(0.05)
    driver.wait_for_screen("trial main 1 2")
    assert driver.take_screenshot().getpixel((20, 20)) == (255, 255, 255)
    driver.tap("w")
    driver.tap_on_screen("trial main 1 3", "o")
    driver.wait_for_screen("trial main 1 4")
    assert driver.window.get_geometry().width == 800
    flagged = [(row["key"], "focus_lost" in row["flags"]) for row in lab.read_rows()]
    assert flagged == [("q", False), ("w", True), ("o", False)]
    assert lab.list_interruptions() == ["focus_lost"]


def test_run_without_display_fails_and_leaves_id_unused(lab, key_driver):
    driver = lab.launch(
        "env",
        "-u",
        "DISPLAY",
        *key_driver.RUN_COMMAND,
        "--participant",
        "P1",
        "--out",
        lab.data_directory,
    )
    assert driver.wait_for_exit() == 2
    assert "There is no display" in driver.read_output()
    assert not list(lab.data_directory.glob("P1*"))


def test_unknown_key_name_is_rejected_before_window_opens(lab):
    driver = lab.start(keys="[q, w, o, rihgt]")
    assert driver.wait_for_exit() == 2
    assert "nearest name is right" in driver.read_output()


@pytest.mark.parametrize(
    ("fault", "status", "verdict"), [("60hz", 0, "60.0 Hz with vsync"), ("", 1, "no vsync")]
)
def test_check_reports_display_and_keys(lab, fault, status, verdict):
    driver = lab.launch(*lab.get_program(fault), "check", "--out", lab.data_directory)
    driver.wait_for_screen("key check")
    driver.type_keys(*"qxwop")
    actual_status, output = driver.wait_for_exit(), driver.read_output()
    assert "q, w, o, p arrived" in output
    assert ("NOT fit" in output) == bool(actual_status)
    if "unsteady" not in output:  # on a busy machine frames really are dropped
        assert actual_status == status
        assert verdict in output


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("no-psychtoolbox", "psychtoolbox cannot be imported"),
        ("old-psychopy", "This is PsychoPy 2024.1.5"),
        ("macos-denied", "Input Monitoring"),
    ],
)
def test_run_refuses_unusable_keyboard_backend(lab, fault, message):
    driver = lab.start(fault=fault)
    assert driver.wait_for_exit() == 2
    assert message in driver.read_output()
    assert not lab.log_path.exists()


def test_wrong_time_base_stops_new_and_resumed_runs_before_any_trial(lab):
    for fault, options, message in (
        ("keys-early", (), r"3\.\d+ s too early"),
        ("keys-late", ("--resume",), r"0\.\d+ s too late"),
    ):
        driver = lab.start(*options, fault=fault)
        driver.wait_for_screen("round main 1")
        time.sleep(0.3)
        driver.tap("space")
        assert driver.wait_for_exit() == 2
        assert re.search(message, driver.read_output())
        assert lab.read_rows() == []


def test_priority_is_raised_only_during_rounds_and_windowed_run_is_reported(lab):
    driver = lab.start("--windowed", trials_per_round=1, deadlines_ms="{limited: 400}")
    driver.tap_on_screen("round main 1", "space")
    driver.wait_for_screen("trial main 1 1")
    is_raised = os.sched_getscheduler(driver.process.pid) == os.SCHED_RR
    driver.tap("q")
    driver.wait_for_screen("result main 1")
    assert os.sched_getscheduler(driver.process.pid) == os.SCHED_OTHER
    assert lab.read_record()["sessions"][0]["priority_raised"] == is_raised
    assert is_raised or not can_raise_priority()
    assert not list(driver.iterate_trials())
    assert driver.wait_for_exit() == 0
    assert "ran in a window" in driver.read_output()


def can_raise_priority():
    script = "import os; os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(1))"
    return subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0
