"""The protocol in the real window, and its interruptions."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import pytest
from matplotlib.font_manager import findfont

from experiment.schedule import make_schedule
from stimuli import images
from stimuli.design import load_design
from stimuli.localisation import ENGLISH_PATH, load_catalogue
from stimuli.page_layout import Page, draw_page


def test_session_runs_from_form_to_payment(lab, key_driver):
    design = lab.write_design(trials_per_round=3)
    driver = lab.launch(
        *key_driver.RUN_COMMAND,
        "--design",
        design,
        "--out",
        lab.data_directory,
        "--seed",
        5,
        "--pilot",
    )
    driver.wait_for_screen("form")
    driver.type_keys(*"007x", "BackSpace", "Tab", *"24", "Tab", "Tab", *"left", "Return")
    driver.wait_for_screen("key check")
    driver.type_keys(*"qwo", "space")
    time.sleep(0.3)
    driver.tap_on_screen("key check", "p")
    page_turns = [(1, "Left"), (1, "space"), (2, "space"), (3, "Left"), (2, "BackSpace")]
    for number, key in [*page_turns, *((number, "space") for number in range(1, 6))]:
        driver.tap_on_screen(f"instructions {number}", key)
    driver.tap_on_screen("question 1", "1")
    driver.tap_on_screen("explanation 1", "space")
    for number, answer in enumerate("231", 1):
        driver.tap_on_screen(f"question {number}", answer)
    for name in driver.iterate_trials():
        time.sleep(0.45 if name.endswith(" 2") else 0)
        driver.tap("wop"[int(name[-1]) - 1])
    assert driver.wait_for_exit() == 0

    log_path = lab.data_directory / "pilot" / "007.csv"
    rows, record = key_driver.read_run(log_path)
    schedule = make_schedule(load_design(design), 5)
    trials = [(round_, trial) for round_ in schedule.rounds for trial in range(round_.n_trials)]
    for row, (round_, trial) in zip(rows, trials, strict=True):
        arm = round_.arm_of_key[trial + 1]
        late = round_.time_condition == "limited" and float(row["rt_ms"]) > 400
        assert (row["participant"], row["source"], row["phase"]) == ("007", "pilot", round_.phase)
        assert (int(row["arm"]), int(row["reward"])) == (arm + 1, round_.rewards[trial, arm])
        assert (row["late"], row["earned"]) == (("1", "0") if late else ("0", row["reward"]))
    assert sum(row["late"] == "1" for row in rows) >= 2
    paid_rows = [row for row in rows[4:] if int(row["round"]) == record["payment"]["paid_round"]]
    ratio = sum(int(row["earned"]) for row in paid_rows) / (3 * (float(paid_rows[0]["shift"]) + 10))
    assert f"Pay ${3 + 4 * min(ratio, 1) ** 4:.2f}" in driver.read_output()
    assert "2 rounds of 3 trials" in driver.read_output()
    assert "limited (400 ms), unlimited (no deadline)" in driver.read_output()
    assert f"Data folder: {log_path.parent}" in driver.read_output()
    assert record["status"] == "completed"
    assert record["comprehension_attempts"] == {"1": 2, "2": 1, "3": 1}
    assert record["details"] == {"age": "24", "handedness": "left"}
    assert "left" not in log_path.read_text()


def test_feedback_shows_logged_reward_struck_through_when_late(lab):
    design = {"feedback_ms": 1000, "deadlines_ms": "{limited: 1000}"}
    driver = lab.start("--seed", 1, **design)
    sign = images.get_currency_sign(
        make_schedule(load_design(lab.write_design(**design)), 1).main[0].sign_index
    )
    driver.tap_on_screen("round main 1", "space")
    for trial, late in ((1, False), (2, True)):
        driver.wait_for_screen(f"trial main 1 {trial}")
        time.sleep(1.05 * late)
        driver.tap("q")
        driver.wait_for_screen("feedback")
        reward = int(
            lab.read_rows()[trial - 1]["reward"]
        )  # the row is there before the feedback ends
        assert driver.is_showing(images.draw_feedback(reward, sign, late, 144))
        assert not driver.is_showing(images.draw_feedback(reward, sign, not late, 144))


def test_escape_pauses_every_phase_and_only_stop_sequence_quits(lab):
    driver = lab.start(intro=True, practice_trials=0, feedback_ms=200)

    def pause_at(name):
        driver.tap_on_screen(name, "Escape")
        driver.wait_for_screen("paused")
        driver.type_keys("Escape", "q", "w", "o", "p", "Return", "space")
        driver.wait_for_screen(name)

    pause_at("key check")
    driver.type_keys(*"qwop")
    for name in [f"instructions {page}" for page in range(1, 6)]:
        pause_at(name)
        driver.tap("space")
    for number, answer in enumerate("231", 1):
        pause_at(f"question {number}")
        driver.tap(answer)
    pause_at("round main 1")
    driver.tap("space")
    driver.tap_on_screen("trial main 1 1", "q")
    pause_at("trial main 1 2")
    driver.type_keys("w", "Escape")  # the Escape falls in the feedback
    driver.tap_on_screen("paused", "space")
    driver.tap_on_screen("trial main 1 3", "o")
    driver.tap_on_screen("trial main 1 4", "p")
    pause_at("result main 1")
    driver.tap("Escape")
    driver.wait_for_screen("paused")
    driver.type_keys(*"stop")
    driver.tap_on_screen("payment", "space")
    driver.tap_on_screen("debrief", "space")
    time.sleep(0.3)
    assert driver.get_screen_name() == "debrief"  # the summary is for the assistant only
    driver.tap("Return")
    driver.tap_on_screen("summary", "space")
    assert driver.wait_for_exit() == 1
    flagged = [(row["key"], "paused" in row["flags"]) for row in lab.read_rows()]
    assert flagged == [("q", False), ("w", True), ("o", True), ("p", False)]
    record = lab.read_record()
    assert (record["status"], record["payment"]["paid_round"]) == ("stopped", 1)
    assert "--resume" in driver.read_output()


@pytest.mark.parametrize("signal_name", ["SIGTERM", "SIGKILL"])
def test_run_terminated_in_any_phase_resumes_at_next_trial(lab, signal_name):
    # A seed that pays the interrupted round, whose points from all three sessions must count.
    schedules = (make_schedule(load_design(lab.write_design()), seed) for seed in range(99))
    schedule = next(schedule for schedule in schedules if schedule.pay_order[0] == 1)

    def start_run(*options):
        return lab.start(
            "--seed", schedule.seed, *options, intro=True, feedback_ms=300, practice_trials=1
        )

    def terminate_at(driver, name, row_count):
        driver.wait_for_screen(name)
        driver.process.send_signal(getattr(signal, signal_name))
        assert driver.wait_for_exit() != 0
        assert len(lab.read_rows()) == row_count
        assert ("Pay $" in driver.read_output()) == (signal_name == "SIGTERM")

    terminate_at(start_run(), "key check", 0)
    driver = start_run("--resume")
    driver.complete_intro()
    trials = driver.iterate_trials()
    for key in "qww":
        next(trials)
        driver.tap(key)
    terminate_at(driver, "feedback|trial main 1 2", 3)
    with lab.log_path.open("ab") as file:
        file.write(b"P1,main,1,2,unli")  # and the power fails as the next row is written

    driver = start_run("--resume")
    driver.tap_on_screen("round main 1", "space")
    driver.tap_on_screen("trial main 1 2", "o")
    terminate_at(driver, "trial main 1 3", 4)
    driver = start_run("--resume")
    for _ in driver.iterate_trials():
        if len(lab.read_rows()) == 9:
            break
        driver.tap("p")
    driver.tap("p")
    driver.wait_for_screen("result main 2")
    driver.process.send_signal(getattr(signal, signal_name))
    driver.wait_for_exit()

    rows, record = lab.read_rows(), lab.read_record()
    assert "".join(row["key"] for row in rows) == "qwwopppppp"
    assert [row["trial"] for row in rows] == list("1112341234")
    assert ["resumed" in row["flags"] for row in rows] == [False] * 3 + [True] * 3 + [False] * 4
    onsets_ms = [float(row["onset_ms"]) for row in rows]
    assert onsets_ms == sorted(onsets_ms)
    paid_round = schedule.main[0]
    points = sum(int(row["earned"]) for row in rows[2:6])
    assert record["payment"]["bonus"] == round(
        4 * min(points / 4 / paid_round.best_mean, 1) ** 4, 2
    )
    assert record["status"] == "completed"
    assert "P1,main,1,2,unli" in str(record["interruptions"])


def test_random_kills_lose_and_repeat_no_trial(display, tmp_path):
    from tests.support.kill_and_resume import kill_and_resume

    assert list(kill_and_resume(display, tmp_path, 3).values()) == [3, 96, 96, 0, 0, 0]


def test_second_process_is_refused_and_form_offers_resume(lab, key_driver):
    first = lab.start()
    first.tap_on_screen("round main 1", "space")
    first.tap_on_screen("trial main 1 1", "q")
    first.wait_for_screen("trial main 1 2")
    second = lab.launch(
        *key_driver.RUN_COMMAND, "--participant", "p1", "--out", lab.data_directory, "--resume"
    )
    assert second.wait_for_exit() == 2
    assert "already running" in second.read_output()
    first.process.kill()
    first.wait_for_exit()

    driver = lab.launch(*key_driver.RUN_COMMAND, "--out", lab.data_directory, "--windowed")
    driver.wait_for_screen("form")
    driver.type_keys("p", "1", "Return")
    driver.tap_on_screen(r"resume\?", "r")
    driver.tap_on_screen("round main 1", "space")
    driver.tap_on_screen("trial main 1 2", "w")
    driver.wait_for_screen("trial main 1 3")
    assert [(row["participant"], row["key"]) for row in lab.read_rows()] == [
        ("P1", "q"),
        ("P1", "w"),
    ]


def test_simulated_participant_is_logged_in_separate_directory(lab, key_driver):
    from analysis.simulation import simulate_responses

    design = lab.write_design(practice_trials=0, deadlines_ms="{limited: 400}")
    driver = lab.launch(
        *key_driver.RUN_COMMAND,
        "--simulated",
        "--design",
        design,
        "--out",
        lab.data_directory,
        "--seed",
        3,
    )
    assert driver.wait_for_exit() == 0
    rows, _ = key_driver.read_run(lab.data_directory / "simulated" / "sim001.csv")
    [(arms, rts_ms)] = simulate_responses(make_schedule(load_design(design), 3), 3)
    assert [(row["source"], int(row["arm"]) - 1) for row in rows] == [
        ("simulated", a) for a in arms
    ]
    assert [float(row["rt_ms"]) for row in rows] == pytest.approx(rts_ms, abs=0.002)


@pytest.fixture
def psychopy_only_python(key_driver, find_python):
    """Python 3.10 with only PsychoPy, as in Standalone PsychoPy. It is kept for the next run."""
    pin = re.search(r"^psychopy==\S+", (key_driver.ROOT / "requirements.txt").read_text(), re.M)[0]
    directory = key_driver.ROOT / f".venv-{pin.replace('==', '-')}"
    python, uv = directory / "bin" / "python", [sys.executable, "-m", "uv", "--quiet"]
    if (directory / "ready").exists():
        return python
    skip_or_fail = pytest.fail if os.environ.get("CI") else pytest.skip
    base = find_python("3.10")
    steps = [[*uv, "venv", "--clear", "--no-project", "--python", base, directory]]
    if not base and shutil.which("micromamba"):
        steps = [
            ["micromamba", "create", "-qy", "-c", "conda-forge", "-p", directory, "python=3.10"]
        ]
    elif not base:
        skip_or_fail("no Python 3.10 was found on the path, under pyenv or through micromamba")
    steps.append([*uv, "pip", "install", "--python", python, pin])
    for step in steps:
        if (result := subprocess.run(step, capture_output=True, text=True)).returncode:
            skip_or_fail(f"PsychoPy could not be installed for Python 3.10: {result.stderr}")
    (directory / "ready").touch()
    return python


def test_translated_study_runs_from_copied_directory_with_only_psychopy(
    lab, key_driver, tmp_path, psychopy_only_python
):
    copy = tmp_path / "USB stick é"
    for package in ("experiment", "stimuli"):
        shutil.copytree(
            key_driver.ROOT / package, copy / package, ignore=shutil.ignore_patterns("__py*")
        )
    # As translated for release 0.1, which lacked these two keys.
    english = re.sub(r"(?m)^(back|call_assistant):.*", "", ENGLISH_PATH.read_text(encoding="utf-8"))
    (tmp_path / "ru.yaml").write_text(english.replace("Welcome", "Привет, élève"), encoding="utf-8")
    font = shutil.copy(findfont("DejaVu Serif"), tmp_path / "serif.ttf")
    design = lab.write_design(
        language="ru.yaml", font="serif.ttf", keys="[d, f, j, k]", key_labels="[В, А, О, Л]"
    )
    # -E keeps PYTHONPATH out, and Coder runs a script from its own directory.
    script = (psychopy_only_python, "-E", "run.py")
    driver = lab.launch(
        *script, "--participant", "Zoë", "--design", design, cwd=copy / "experiment"
    )
    driver.wait_for_screen("key check")
    driver.type_keys(*"dfjk")
    driver.wait_for_screen("instructions 1")
    catalogue = load_catalogue(load_design(design))
    page = Page(
        catalogue.format_template(catalogue.instructions[0]),
        "1 / 5",
        catalogue.format_message("continue"),
    )
    assert page.text.startswith("Привет, élève")
    assert driver.is_showing(draw_page(page, tuple("ВАОЛ"), str(font), 6))
    driver.tap("space")
    driver.wait_for_screen("instructions 2")
    page = Page(
        catalogue.format_template(catalogue.instructions[1]), "2 / 5", page.footer, back_label=""
    )
    assert driver.is_showing(draw_page(page, tuple("ВАОЛ"), str(font), 6))
    driver.complete_intro()
    for _ in driver.iterate_trials():
        driver.tap("j")
    assert driver.wait_for_exit() == 0
    rows, record = key_driver.read_run(copy / "data" / "Zoë.csv")
    assert [(row["participant"], row["key"]) for row in rows] == [("Zoë", "j")] * 12
    assert record["versions"]["python"].startswith("3.10.")
    listing = lab.launch(*script, "participants", cwd=copy / "experiment")
    assert listing.wait_for_exit() == 0
    assert "8 of 8" in listing.read_output()


def test_format_1_sample_resumes_and_is_paid(lab, key_driver):
    samples = key_driver.ROOT / "tests/samples/format-1"
    lines = (samples / "007.csv").read_bytes().splitlines(keepends=True)
    rows, record = key_driver.read_run(samples / "007.csv")
    log_path = lab.data_directory / "pilot" / "007.csv"
    log_path.parent.mkdir(parents=True)
    log_path.write_bytes(b"".join(lines[:-1]))
    unfinished = record | {"status": "unfinished", "payment": None, "interruptions": []}
    log_path.with_suffix(".json").write_text(json.dumps(unfinished))
    options = ("--participant", "007", "--out", lab.data_directory, "--pilot", "--resume")
    driver = lab.launch(*key_driver.RUN_COMMAND, *options)
    for _ in driver.iterate_trials():
        driver.tap(rows[-1]["key"])
    assert driver.wait_for_exit() == 0
    resumed_rows, resumed_record = key_driver.read_run(log_path)
    assert [row["reward"] for row in resumed_rows] == [row["reward"] for row in rows]
    assert resumed_record["payment"]["paid_round"] == record["payment"]["paid_round"]
    assert resumed_record["sessions"][-1]["key_names"] == "layout"


def test_simulated_run_without_numba_names_remedy_and_leaves_id_unused(lab):
    driver = lab.start("--simulated", fault="no-numba")
    assert driver.wait_for_exit() == 2
    assert "python start.py run --simulated" in driver.read_output()
    assert not list(lab.data_directory.rglob("P1.*"))
