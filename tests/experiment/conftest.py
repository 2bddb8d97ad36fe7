import importlib
import os
import shutil
import sys
from contextlib import ExitStack

import pytest

from experiment.record import create_record, write_record
from experiment.schedule import make_schedule
from experiment.storage.trial_log import make_row, write_log
from stimuli.design import load_design
from timed_bandit.cli import main

# Two rounds of four trials, with brief feedback.
MINIMAL_DESIGN = {
    "repetitions": 1,
    "trials_per_round": 4,
    "practice_trials": 2,
    "feedback_ms": 20,
    "payoffs": "{igt: {means: [-10, -10, 10, 10], variances: [10, 100, 10, 100]}}",
}


@pytest.fixture
def key_driver():
    """The module tests.support.key_driver, on systems where it can drive the real window."""
    if sys.platform != "linux":
        pytest.skip("window tests send keys through XTEST, which needs Linux")
    module = importlib.import_module("tests.support.key_driver")
    if not (module.WINDOW_PYTHON.exists() and shutil.which("Xvfb")):
        skip_or_fail = pytest.fail if os.environ.get("CI") else pytest.skip
        skip_or_fail("PsychoPy or Xvfb is missing: `python start.py test` installs them")
    return module


@pytest.fixture
def display(key_driver):
    with key_driver.start_xvfb() as name:
        yield name


@pytest.fixture
def lab(key_driver, display, tmp_path, monkeypatch):
    """Starts runs of participant P1 in the real window, and reads their files."""

    class Lab:
        data_directory = tmp_path / "data"
        log_path = data_directory / "P1.csv"
        recovery_directory = tmp_path / "home" / "timed-bandit-recovered"

        def write_design(self, **fields):
            path = tmp_path / "design.yaml"
            lines = [f"{key}: {value}" for key, value in (MINIMAL_DESIGN | fields).items()]
            path.write_text("\n".join(lines), encoding="utf-8")
            return path

        def launch(self, *command, **options):
            return drivers.enter_context(key_driver.KeyDriver(display, command, **options))

        def get_program(self, fault=""):
            script = (key_driver.ROOT / "tests/experiment/faults.py", fault)
            return (key_driver.WINDOW_PYTHON, *(script if fault else ("-m", "timed_bandit")))

        def start(self, *options, fault="", intro=False, **fields):
            options += ("--participant", "P1", "--out", self.data_directory)
            options += ("--design", self.write_design(**fields), *["--skip-intro"] * (not intro))
            return self.launch(*self.get_program(fault), "run", *options)

        def read_rows(self):
            return key_driver.read_run(self.log_path)[0]

        def read_record(self):
            return key_driver.read_run(self.log_path)[1]

        def list_interruptions(self):
            return [event["kind"] for event in self.read_record()["interruptions"]]

    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    with ExitStack() as drivers:
        yield Lab()


@pytest.fixture
def save_run(tmp_path):
    """Writes a run's files without a window. Every response is the first key, after `rt_ms`."""

    def save_run(
        participant="P1",
        row_count=15,
        rt_ms=300,
        status="unfinished",
        source="human",
        directory=tmp_path,
        seed=7,
    ):
        schedule = make_schedule(load_design("short"), seed)
        trials = [(round_, index) for round_ in schedule.main for index in range(10)][:row_count]
        rows = [make_row(participant, source, schedule.design, *t, 0, 0, rt_ms) for t in trials]
        record = create_record(participant, source, schedule)
        record.status = status
        directory.mkdir(parents=True, exist_ok=True)
        write_log(directory / f"{participant}.csv", rows)
        write_record(directory / f"{participant}.json", record)
        return directory / f"{participant}.csv"

    return save_run


@pytest.fixture
def run_command(capsys):
    """Runs `timed-bandit` in this process, and returns its exit status and output."""

    def run_command(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, "".join(capsys.readouterr())

    return run_command
