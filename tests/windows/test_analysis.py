"""The analysis on Windows, with the Python version and the wheels that start.py installs there."""

import pandas as pd

from timed_bandit.cli import main


def test_analyse_matches_linux_and_names_a_held_results_file(
    launch, analysis_python, probe, tmp_path
):
    logs = tmp_path / "logs"
    assert main(["simulate", "--participants", "4", "--design", "short", "--out", str(logs)]) == 0
    options = ["--only", "behaviour", "--jobs", "1", "--out"]
    driver = launch("analyse", logs, *options, "windows", python=analysis_python)
    assert main(["analyse", str(logs), *options, str(tmp_path / "linux")]) == 0
    assert driver.wait_for_exit() == 0, driver.read_output()
    results_path = tmp_path / "windows/results.csv"
    expected = pd.read_csv(tmp_path / "linux/results.csv")
    pd.testing.assert_frame_equal(pd.read_csv(results_path), expected, rtol=1e-6)

    probe.call("hold_file", results_path)
    driver = launch("analyse", logs, *options, "windows", python=analysis_python)
    assert driver.wait_for_exit() != 0
    output = driver.read_output()
    assert "results.csv" in output and "close" in output.lower() and "Traceback" not in output
    assert (tmp_path / "windows/report.html").exists()
