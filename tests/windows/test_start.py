"""start.py on Windows, where it waits for the command instead of replacing itself with it."""

import os
import signal

import psutil

from tests.test_start import SLOW_TO_STOP
from tests.windows.wine import wait_until


def test_ctrl_c_waits_for_child(launch, tmp_path):
    (tmp_path / "child.py").write_text(SLOW_TO_STOP)
    script = "import start, sys; start.run_command(sys.executable, sys.argv[1])"
    driver = launch(tmp_path / "child.py", program=["-c", script])
    wait_until(lambda: "ready" in driver.read_output())
    # A console sends Ctrl-C to both processes. Wine detaches the child, so find it by its script.
    for process in psutil.process_iter(["cmdline", "name"]):
        command_line = " ".join(process.info["cmdline"] or ()).replace("\\", "/")
        if process.info["name"] == "python.exe" and f"{tmp_path}/child.py" in command_line:
            os.kill(process.pid, signal.SIGINT)
    assert driver.wait_for_exit() == 7
    assert "settled" in driver.read_output()
