import subprocess
from pathlib import Path

import pytest


def test_run_rejects_used_id_in_any_case_and_prints_resume_command(save_run, tmp_path, run_command):
    before = (log_path := save_run("Pa1")).read_bytes()
    status, output = run_command("run", "--participant", "pA1", "--out", tmp_path)
    assert status == 2
    assert f"timed-bandit run --participant Pa1 --out {tmp_path} --resume" in output
    assert log_path.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["P1", "--seed", "8"], "started with seed 7"),
        (["P1", "--design", "wu2019"], "differs in repetitions, trials_per_round"),
        (["P1", "--pilot"], "no run of P1"),
        (["P2"], "has finished, and is paid $"),
        (["P3"], "no run of P3"),
    ],
)
def test_resume_rejects_options_that_change_run(save_run, tmp_path, run_command, options, message):
    save_run("P1")
    save_run("P2", row_count=80, status="completed")
    status, output = run_command("run", "--resume", "--out", tmp_path, "--participant", *options)
    assert status == 2
    assert message in output


@pytest.mark.parametrize("python_version", ["3.6", "3.8", "3.9"])
def test_script_rejects_old_python_without_traceback(find_python, python_version):
    if not (prefix := find_python(python_version)):
        pytest.skip(f"Python {python_version} is not installed")
    python = Path(prefix, "bin/python") if Path(prefix).is_dir() else prefix
    script = Path(__file__).parents[2] / "experiment/run.py"
    result = subprocess.run([python, script], capture_output=True, text=True)
    assert result.returncode == 2
    assert result.stderr.startswith(f"This is Python {python_version}.")
