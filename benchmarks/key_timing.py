"""Key-time error against the sender's clock: the task, beside polling once a frame.

python -m benchmarks.key_timing [PRESSES]
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from tests.support.key_driver import (
    RUN_COMMAND,
    WINDOW_PYTHON,
    KeyDriver,
    compute_key_errors_ms,
    start_xvfb,
)

# A typical PsychoPy loop: flip, ask for keys, read the clock. Xvfb has no vsync, so it sleeps
# until each sixtieth of a second, where a real flip would return.
POLLING_SCRIPT = """
import json, sys, time
from psychopy import event, visual
win = visual.Window((800, 600), fullscr=True, checkTiming=False)
win.winHandle.activate()
times = []
while len(times) < int(sys.argv[1]):
    win.winHandle.set_caption(f"timed-bandit: trial {len(times)}")
    time.sleep(-time.time() % (1 / 60))
    win.flip()
    times += [time.time() for key in event.getKeys()]
open(sys.argv[2], "w").write(json.dumps(times))
"""


def tap_random_key(driver: KeyDriver, rng: random.Random) -> float:
    """Tap at a random time: half of the taps last 0 ms, and the rest up to 8 ms."""
    time.sleep(rng.uniform(0.005, 0.005 + 1 / 60))
    return driver.tap(rng.choice("qwop"), rng.choice([0, rng.uniform(0, 0.008)]))


def measure_task_errors_ms(display: str, directory: Path, press_count: int) -> list[float]:
    design = directory / "design.yaml"
    design.write_text(f"repetitions: 1\ntrials_per_round: {-(-press_count // 8)}\nfeedback_ms: 20")
    options = ["--participant", "robot", "--design", design, "--out", directory, "--skip-intro"]
    rng = random.Random(1)
    with KeyDriver(display, [*RUN_COMMAND, *options]) as driver:
        sent_s = [tap_random_key(driver, rng) for _ in driver.iterate_trials()]
        driver.wait_for_exit()
    return compute_key_errors_ms(directory / "robot.csv", sent_s)


def measure_polling_errors_ms(display: str, directory: Path, press_count: int) -> list[float]:
    rng, sent_s = random.Random(1), []
    with KeyDriver(
        display, [WINDOW_PYTHON, "-c", POLLING_SCRIPT, press_count, directory / "times.json"]
    ) as driver:
        for i in range(press_count):
            driver.wait_for_screen(f"trial {i}")
            sent_s.append(tap_random_key(driver, rng))
        driver.wait_for_exit()
    polled_s = json.loads((directory / "times.json").read_text())
    return [(polled - sent) * 1000 for polled, sent in zip(polled_s, sent_s, strict=True)]


@contextmanager
def load_cores(core_count: int) -> Iterator[None]:
    processes = [
        subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(core_count)
    ]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def main() -> None:
    press_count = int(sys.argv[1]) if sys.argv[1:] else 520
    print(
        "| Machine | Method | Presses | Median, ms | 95th percentile | Maximum | Ratio of medians |"
    )
    print("|---|---|---|---|---|---|---|")
    for machine, core_count in (("idle", 0), ("every core loaded", os.cpu_count() or 1)):
        with (
            tempfile.TemporaryDirectory() as directory,
            start_xvfb() as display,
            load_cores(core_count),
        ):
            task_errors_ms = np.abs(measure_task_errors_ms(display, Path(directory), press_count))
            baseline_errors_ms = np.abs(
                measure_polling_errors_ms(display, Path(directory), len(task_errors_ms))
            )
        closer = f"{np.median(baseline_errors_ms) / np.median(task_errors_ms):.0f} times closer"
        for method, errors, ratio in (
            ("timed-bandit", task_errors_ms, closer),
            ("polling at 60 Hz", baseline_errors_ms, ""),
        ):
            figures = " | ".join(f"{value:.2f}" for value in np.percentile(errors, [50, 95, 100]))
            print(f"| {machine} | {method} | {len(errors)} | {figures} | {ratio} |", flush=True)


if __name__ == "__main__":
    main()
