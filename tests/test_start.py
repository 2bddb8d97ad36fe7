"""start.py: signals, the choice of environment, and skipping the Windows tests."""

import os
import signal
import subprocess
import sys

import pytest

import start

SLOW_TO_STOP = """
import signal, sys, time
signal.signal(signal.SIGINT, lambda *_: (time.sleep(0.6), print("settled"), sys.exit(7)))
print("ready", flush=True)
for _ in range(600):
    time.sleep(0.1)
"""


@pytest.mark.skipif(os.name == "nt", reason="signals a POSIX process group")
@pytest.mark.parametrize(
    ("call", "send_signal"),
    [("run_command(directory / 'timed-bandit')", "killpg"), ("main(['participants'])", "kill")],
)
def test_ctrl_c_waits_for_child(call, send_signal, tmp_path):
    (tmp_path / "timed-bandit").write_text(f"#!{sys.executable}{SLOW_TO_STOP}")
    (tmp_path / "timed-bandit").chmod(0o755)
    script = (
        "import pathlib, start, sys; directory = pathlib.Path(sys.argv[1]); "
        f"start.install_component = lambda _: directory; start.{call}"
    )
    options = {"cwd": start.ROOT, "stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], **options) as process:
        assert process.stdout.readline() == b"ready\n"
        getattr(os, send_signal)(process.pid, signal.SIGINT)
        assert process.wait() == 7
        assert process.stdout.read() == b"settled\n"


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [
        ("run --seed 1 --skip-intro --", "task"),
        ("check", "task"),
        ("participants data", "task"),
        ("run --simulated", "simulated"),
        ("run --sim=go-signal", "simulated"),
        ("simulate --out logs", "analysis"),
        ("pilot --scheduler=ADDRESS", "cluster"),
    ],
)
def test_select_component(command_line, expected):
    assert start.select_component(command_line.split()) == expected


def test_windows_tests_skip_with_reason_without_tools():
    command = [sys.executable, start.ROOT / "start.py", "test-windows"]
    result = subprocess.run(command, env=os.environ | {"PATH": ""}, capture_output=True, text=True)
    assert result.returncode == 0
    assert result.stdout.startswith("Skipped the Windows tests. ")
    assert "micromamba" in result.stdout or "Linux" in result.stdout
