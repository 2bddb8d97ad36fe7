"""Play the whole default study through XTEST, and check the log against the keys that were sent.

It takes as long as a quick participant, about ten minutes: python -m benchmarks.full_study [DIR]
"""

import random
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.support.key_driver import (
    RUN_COMMAND,
    KeyDriver,
    compute_key_errors_ms,
    read_run,
    start_xvfb,
)

KEYS = "qwop"


def play_study(driver: KeyDriver, log_path: Path) -> list[tuple[str, str, float]]:
    """Try every key, then choose the best so far with noise. Return (trial, key, send time)."""
    rng = random.Random(1)
    sent = []
    rewards_by_key: dict[str, list[int]] = {}
    driver.complete_intro()
    for name in driver.iterate_trials():
        if name.endswith(" 1"):
            rewards_by_key = {key: [] for key in KEYS}
        if untried := [key for key in KEYS if not rewards_by_key[key]]:
            key = rng.choice(untried)
        else:
            key = max(KEYS, key=lambda key: np.mean(rewards_by_key[key]) + rng.gauss(0, 4))
        time.sleep(rng.lognormvariate(np.log(0.18), 0.6))
        sent.append((name, key, driver.tap(key, rng.choice([0, 0.002, 0.06]))))
        driver.wait_for_screen(f"(?!{name}$).+")
        rewards_by_key[key].append(int(read_run(log_path)[0][-1]["reward"]))
    return sent


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary_directory, start_xvfb("1280x720") as display:
        log_path = (
            Path(sys.argv[1] if sys.argv[1:] else temporary_directory).resolve() / "robot.csv"
        )
        options = [
            "--participant",
            "robot",
            "--out",
            log_path.parent,
            "--note",
            "played by a script",
        ]
        with KeyDriver(display, [*RUN_COMMAND, *options]) as driver:
            sent = play_study(driver, log_path)
            status = driver.wait_for_exit()
        rows, record = read_run(log_path)
        errors_ms = np.abs(compute_key_errors_ms(log_path, [sent_s for *_, sent_s in sent]))
    logged = [(f"trial {row['phase']} {row['round']} {row['trial']}", row["key"]) for row in rows]
    matching = sum(
        logged_press == sent_press[:2]
        for logged_press, sent_press in zip(logged, sent, strict=True)
    )
    feedback_ms = np.array([float(row["previous_feedback_ms"]) for row in rows[1:]])
    print("| Measure | Value |\n|---|---|")
    print(f"| keys sent, rows logged, rows that match | {len(sent)}, {len(rows)}, {matching} |")
    late, flagged = sum(row["late"] == "1" for row in rows), sum(bool(row["flags"]) for row in rows)
    print(f"| late rows, flagged rows | {late}, {flagged} |")
    for name, values in (("key-time", errors_ms), ("feedback", np.abs(feedback_ms - 400))):
        figures = ", ".join(f"{value:.2f}" for value in np.percentile(values, [50, 95, 100]))
        print(f"| {name} error in ms: median, 95th percentile, maximum | {figures} |")
    print(f"| status, exit status | {record['status']}, {status} |")
    if matching != 810 or status:
        sys.exit("The log does not match the keys that were sent.")


if __name__ == "__main__":
    main()
