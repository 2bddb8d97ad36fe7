"""Kill the task at random moments, resume it each time, and account for every trial.

python -m benchmarks.kills [KILLS]
"""

import sys
import tempfile
from pathlib import Path

from tests.support.key_driver import start_xvfb
from tests.support.kill_and_resume import kill_and_resume


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, start_xvfb() as display:
        counts = kill_and_resume(display, Path(directory), int(sys.argv[1]) if sys.argv[1:] else 50)
    print("| Measure | Count |\n|---|---|")
    for name, count in counts.items():
        print(f"| {name} | {count} |")


if __name__ == "__main__":
    main()
