"""A user's files with the names of our top-level packages, or of libraries."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SCRIPTS_DIRECTORY = Path(sys.executable).parent
# It leaves a file behind, since a worker's failure or output could go unnoticed.
USER_SCRIPT = "open(__file__ + '.imported', 'w').close()\n"


def run_process(*command, cwd):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    environment.pop("PYTHONSAFEPATH", None)
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


def write_user_file(path):
    path.parent.mkdir(exist_ok=True)
    path.write_text(USER_SCRIPT)


@pytest.mark.parametrize(
    "program",
    [
        (sys.executable, "-m", "timed_bandit"),
        (shutil.which("timed-bandit", path=SCRIPTS_DIRECTORY),),
    ],
    ids=["module", "console script"],
)
def test_command_and_workers_ignore_working_directory(program, tmp_path):
    for name in ("experiment", "analysis", "models/__init__", "random", "typing", "joblib"):
        write_user_file(tmp_path / f"{name}.py")
    write_user_file(tmp_path / "stimuli/face.png")
    (tmp_path / "tiny.yaml").write_text("repetitions: 1\ntrials_per_round: 2\n")
    # Over 200 participants are split between worker processes.
    arguments = "simulate --participants 201 --design tiny.yaml --out logs --jobs 2"
    result = run_process(*program, *arguments.split(), cwd=tmp_path)
    assert not list(tmp_path.rglob("*.imported"))
    assert result.returncode == 0, result.stderr
    assert len(list(tmp_path.glob("logs/*.csv"))) == 201


@pytest.mark.parametrize("name", ["analysis.py", "experiment.py", "models/__init__.py"])
def test_import_names_file_to_rename(name, tmp_path):
    write_user_file(tmp_path / name)
    result = run_process(sys.executable, "-c", "import timed_bandit", cwd=tmp_path)
    message = result.stderr.splitlines()[-1]
    assert message.startswith(f"ImportError: {tmp_path / name.split('/')[0]} hides")
    assert "Rename it" in message
    assert not list(tmp_path.rglob("*.imported"))


def test_script_called_analysis_is_told_to_rename_itself(tmp_path):
    (tmp_path / "analysis.py").write_text("import timed_bandit as tb\ntb.read_trials\n")
    result = run_process(sys.executable, "analysis.py", cwd=tmp_path)
    assert "to my_analysis.py" in result.stderr


def test_clash_after_changing_directory_names_file(tmp_path):
    write_user_file(tmp_path / "study/stimuli.py")
    script = "import os, timed_bandit as tb; os.chdir('study'); tb.load_design"
    assert "to my_stimuli.py" in run_process(sys.executable, "-c", script, cwd=tmp_path).stderr


def test_plain_directories_do_not_clash(tmp_path):
    for name in ("stimuli/face.png", "models/bmt.py", "analysis/notes.txt", "timed_bandit/P1.csv"):
        write_user_file(tmp_path / name)
    script = "import timed_bandit as tb; print(tb.load_design('short').n_arms)"
    assert run_process(sys.executable, "-c", script, cwd=tmp_path).stdout == "4\n"


def test_users_package_run_as_module_keeps_its_path(tmp_path):
    write_user_file(tmp_path / "helpers.py")
    write_user_file(tmp_path / "study/__main__.py")
    (tmp_path / "study/__init__.py").write_text("import timed_bandit, helpers\n")
    assert run_process(sys.executable, "-m", "study", cwd=tmp_path).returncode == 0


def test_command_runs_from_checkout_without_installation():
    # -S and -E hide site-packages and PYTHONPATH, and so any installed copy.
    result = run_process(sys.executable, "-SE", "-m", "timed_bandit", "--version", cwd=ROOT)
    assert result.stdout.startswith("timed-bandit "), result.stderr
