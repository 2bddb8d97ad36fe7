"""The built wheel, outside the checkout: read-only, with no C compiler, on PsychoPy's Python."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = ("analysis", "experiment", "models", "stimuli", "timed_bandit")
pytestmark = pytest.mark.skipif(os.name == "nt", reason="makes directories read-only with chmod")


def run_process(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.fixture(scope="module")
def venv(tmp_path_factory, find_python):
    """A virtual environment with the wheel and all of its dependencies."""
    directory, uv = tmp_path_factory.mktemp("wheel"), (sys.executable, "-m", "uv", "--quiet")
    python = find_python("3.12") or "3.12"
    run_process(*uv, "build", "--wheel", "--out-dir", directory, ROOT)
    run_process(*uv, "venv", "--no-project", "--python", python, venv := directory / "venv")
    pins, (wheel,) = ROOT / "requirements.txt", directory.glob("*.whl")
    run_process(*uv, "pip", "install", "--python", venv / "bin/python", "-c", pins, wheel)

    packages = [next(venv.glob(f"lib/*/site-packages/{name}")) for name in PACKAGES]
    run_process("chmod", "-R", "a-w", *packages)
    yield venv
    cache_directories = [path for package in packages for path in package.rglob("__pycache__")]
    run_process("chmod", "-R", "u+w", *packages)
    shutil.rmtree(venv)
    assert not cache_directories


@pytest.fixture
def program(venv):
    """The command that runs the installed console script."""
    # Root can write to a read-only directory unless it drops that capability.
    unprivileged = ("setpriv", "--bounding-set=-dac_override") if os.geteuid() == 0 else ()
    variables = (f"HOME={venv.parent}", f"PATH={venv / 'bin'}", "PYTHONPATH=")
    return (*unprivileged, "env", *variables, "timed-bandit")


def test_wheel_simulates_and_analyses(program, tmp_path):
    simulate = "simulate --participants 3 --design short --out logs"
    analyse = "analyse logs --out out --only behaviour,lba --jobs 1"
    run_process(*program, *simulate.split(), cwd=tmp_path)
    result = run_process(*program, *analyse.split(), cwd=tmp_path)
    assert "warning" not in result.stderr.lower()
    rows = pd.read_csv(tmp_path / "out" / "results.csv")
    assert {"reward", "entropy", "lba", "drift_regression"} <= set(rows["analysis"])
    assert "24 of 24 rounds passed" in (tmp_path / "out" / "report.html").read_text("utf-8")


@pytest.mark.skipif(not shutil.which("Xvfb"), reason="sends keys to a window on Xvfb")
def test_wheel_runs_experiment(program, tmp_path):
    from tests.support.key_driver import KeyDriver, start_xvfb

    (tmp_path / "tiny.yaml").write_text("repetitions: 1\ntrials_per_round: 2\nfeedback_ms: 20\n")
    command = (*program, "run", "--participant", "P1", "--design", "tiny.yaml", "--skip-intro")
    with start_xvfb() as display, KeyDriver(display, command, cwd=tmp_path) as driver:
        for _ in driver.iterate_trials():
            driver.tap("o")
        assert driver.wait_for_exit() == 0
    assert list(pd.read_csv(tmp_path / "data" / "P1.csv")["key"]) == ["o"] * 16


def test_wheel_gives_type_checker_its_signatures(venv, tmp_path):
    (tmp_path / "script.py").write_text(
        "import timed_bandit as tb\n"
        "reveal_type(tb.make_schedule(tb.load_design('short'), 1))\n"
        "tb.load_designs  # type: ignore[attr-defined]\n"
    )
    mypy = (sys.executable, "-Im", "mypy", "--warn-unused-ignores")
    result = run_process(
        *mypy, "--python-executable", venv / "bin/python", "script.py", cwd=tmp_path
    )
    assert "experiment.schedule.Schedule" in result.stdout
