"""Kill the task at random times, resume it each time, and account for every trial."""

import random
import threading
import time
from contextlib import suppress
from itertools import product
from pathlib import Path

from tests.support.key_driver import RUN_COMMAND, KeyDriver, read_run

TRIALS_PER_ROUND = 6
MAX_KILL_DELAY_S = 0.4


def kill_and_resume(display: str, directory: Path, kill_count: int) -> dict[str, int]:
    """Play one run through `kill_count` SIGKILLs, then to its end."""
    repetitions = 1 + kill_count // 3  # more trials than can be played between the kills
    design, log_path = directory / "design.yaml", directory / "robot.csv"
    design.write_text(
        f"repetitions: {repetitions}\ntrials_per_round: {TRIALS_PER_ROUND}\nfeedback_ms: 20"
    )
    command = [
        *RUN_COMMAND,
        "--participant",
        "robot",
        "--design",
        design,
        "--out",
        directory,
        "--skip-intro",
    ]
    rng = random.Random(1)
    completed_keys: dict[str, str] = {}  # the key of each trial that was observed to end
    repeated = rewrite_count = 0
    previous_content = b""
    for launch_index in range(kill_count + 1):
        with (
            KeyDriver(display, command + ["--resume"] * bool(launch_index)) as driver,
            suppress(TimeoutError),
        ):
            driver.wait_for_screen("round.*")
            if launch_index < kill_count:
                threading.Timer(rng.uniform(0, MAX_KILL_DELAY_S), driver.process.kill).start()
            for name in driver.iterate_trials():
                repeated += name in completed_keys
                time.sleep(rng.uniform(0, 0.01))
                driver.tap(key := rng.choice("qwop"))
                driver.wait_for_screen(f"(?!{name}$).+")
                completed_keys[name] = key
            driver.wait_for_exit()
        rewrite_count += not log_path.read_bytes().startswith(previous_content)
        previous_content = log_path.read_bytes()

    rows, record = read_run(log_path)
    logged = [(f"trial main {row['round']} {row['trial']}", row["key"]) for row in rows]
    trial_numbers = product(range(1, 8 * repetitions + 1), range(1, TRIALS_PER_ROUND + 1))
    planned = [f"trial main {round_} {trial}" for round_, trial in trial_numbers]
    return {
        "resumes": sum(event["kind"] == "resume" for event in record["interruptions"]),
        "trials planned": len(planned),
        "rows in their planned position": sum(
            a == b for (a, _), b in zip(logged, planned, strict=False)
        ),
        "trials lost": len(set(completed_keys.items()) - set(logged)),
        "trials repeated": repeated + len(logged) - len(dict(logged)),
        "times that earlier rows changed": rewrite_count,
    }
