from contextlib import ExitStack

import pytest

from tests.support.key_driver import start_xvfb
from tests.windows.wine import Probe, WineDriver, install_python, start_wine

# Two rounds of four trials, with brief feedback.
TINY_DESIGN = """
repetitions: 1
trials_per_round: 4
practice_trials: 2
feedback_ms: 50
payoffs: {igt: {means: [-10, -10, 10, 10], variances: [10, 100, 10, 100]}}
"""


@pytest.fixture(scope="session")
def display():
    with start_xvfb() as name, start_wine(name):
        yield name


@pytest.fixture(scope="session")
def task_python(display):
    return install_python(".venv-window")


@pytest.fixture(scope="session")
def analysis_python(display):
    return install_python(".venv")


@pytest.fixture(scope="session")
def probe(display, task_python):
    probe = Probe(display, task_python)
    yield probe
    probe.process.communicate()


@pytest.fixture
def launch(display, task_python, probe, tmp_path):
    """Return a function that starts `timed-bandit ARGUMENTS` in `tmp_path`, beside tiny.yaml."""
    (tmp_path / "tiny.yaml").write_text(TINY_DESIGN)

    def launch_command(*arguments, python=task_python, program=("-m", "timed_bandit")):
        return drivers.enter_context(WineDriver(display, python, (*program, *arguments), tmp_path))

    with ExitStack() as drivers:
        yield launch_command
    probe.call("release_files")
