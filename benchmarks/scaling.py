"""Time each command, or each documented function, on studies of several sizes.

    python -m benchmarks.scaling commands|functions [--design D] [--sizes N,...] [--only NAME,...]

A size is a number of simulated participants, or a public data set: gershman2019, speekenbrink2015.
A command's cell has its seconds, those of the same command again, and its largest process in GB.
A function's cell has its seconds; the first column, "cold", is for one participant, and includes
importing and compiling.
"""

import argparse
import os
import pkgutil
import tempfile
import time
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from analysis.report.sections import SECTIONS
from analysis.result import NotEstimable
from analysis.simulation import write_logs
from benchmarks.clock import measure_command
from stimuli.design import load_design

BEHAVIOUR = ("reward", "learning", "entropy", "log_rt", "payoff_contrast", "rt_anova")
TRIAL_FUNCTIONS = (
    *(f"behaviour.{name}" for name in BEHAVIOUR),
    "behaviour_plots.learning_curves",
    "choices.choice_proportion",
    "logistic.choice_logistic",
    "softmax.softmax_regression",
    "rt.rt_regression",
    "lba_rounds.lba_rounds",
    "trial_lba.trial_lba",
    "checks.predictive_check",
    "checks.sensitivity",
    "halves.model_comparison",
    "halves.reliability",
)
PUBLIC_COLUMNS = {
    "gershman2019": {"participant": "subject", "round": "block", "arm": "choice", "rt_ms": "RT"},
    "speekenbrink2015": {"participant": "id2", "arm": "deck", "reward": "payoff", "rt_ms": "rt"},
}
Cells = Iterator[tuple[str, str]]
RowFilter = Callable[[str], bool]


def time_commands(
    logs: Path, design: str, size: str, is_selected: RowFilter, directory: Path
) -> Cells:
    def get_output_option(name: str) -> tuple[str, Path]:
        return "--out", directory / name

    single_runs = {
        "analyse --help": ("analyse", "--help"),
        "simulate": (
            "simulate",
            "--participants",
            size,
            "--design",
            design,
            *get_output_option("simulate"),
        ),
        "participants": ("participants", logs),
        "export": ("export", logs, *get_output_option("export")),
        "pilot": (
            "pilot",
            logs,
            "--deadlines",
            "250,300,400,500,700,1000",
            *get_output_option("pilot"),
        ),
    }
    columns = [
        f"--column={name}={heading}" for name, heading in PUBLIC_COLUMNS.get(size, {}).items()
    ]
    repeated_runs = {
        f"analyse --only {name}": (
            "analyse",
            logs,
            *columns,
            "--only",
            name,
            *get_output_option("analyse"),
        )
        for name in SECTIONS
    }
    for name, arguments in (repeated_runs if columns else single_runs | repeated_runs).items():
        if is_selected(name) and (name, size) != ("pilot", "1"):  # a pilot needs several people
            runs = [
                measure_command("-m", "timed_bandit", *arguments)
                for _ in range(1 + (name in repeated_runs))
            ]
            seconds = " / ".join(f"{wall_s:.1f}" for wall_s, _, _ in runs)
            yield name, f"{seconds} ({runs[0][2]:.1f})"


def time_functions(
    logs: Path, design: str, size: str, is_selected: RowFilter, directory: Path
) -> Cells:
    def time_call(path: str, *arguments: object) -> Generator[tuple[str, str], None, Any]:
        name, start = path.split(".")[-1], time.perf_counter()
        if is_selected(name) or name == "read_trials":
            try:
                result = pkgutil.resolve_name(f"analysis.{path}")(*arguments)
                yield name, f"{time.perf_counter() - start:.2f}"
                return result
            except NotEstimable:
                yield name, ""

    trials = yield from time_call("reading.read_trials", logs, PUBLIC_COLUMNS.get(size))
    if size not in PUBLIC_COLUMNS:
        yield from time_call("simulation.simulate_trials", load_design(design), int(size), 1)
        pilot = None if size == "1" else trials
        yield from time_call("pilot.forecast.forecast", load_design(design), [400], pilot)
    for path in TRIAL_FUNCTIONS:
        result = yield from time_call(path, trials)
        if path == "lba_rounds.lba_rounds" and result is not None:
            yield from time_call("lba.lba_tests", result)
            yield from time_call("lba.drift_regression", trials, result)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("interface", choices=["commands", "functions"])
    parser.add_argument("--design", default="short")
    parser.add_argument("--sizes", default="1,10,99,1000")
    parser.add_argument("--only", default="", help="the rows whose names end with one of these")
    args = parser.parse_args()
    measure = time_commands if args.interface == "commands" else time_functions
    sizes, table = {size: size for size in args.sizes.split(",")}, {}
    if measure is time_functions:
        sizes = {"cold": "1"} | sizes
    print(f"{os.cpu_count()} cores, design {args.design}")
    only = tuple(args.only.split(","))
    for heading, size in sizes.items():
        with tempfile.TemporaryDirectory() as temporary:
            directory, logs = Path(temporary), Path(__file__).parents[2] / f"shared/data/{size}.csv"
            if size not in PUBLIC_COLUMNS:
                write_logs(load_design(args.design), int(size), logs := directory / "logs", seed=2)
            for name, cell in measure(
                logs, args.design, size, lambda x: x.endswith(only), directory
            ):
                table.setdefault(heading, {})[name] = cell
                print(heading, name, cell, sep=": ", flush=True)
    print(f"\n| | {' | '.join(table)} |\n|{'---|' * (len(table) + 1)}")
    for name, row in pd.DataFrame(table).fillna("").iterrows():
        print(f"| `{name}` | {' | '.join(row)} |")


if __name__ == "__main__":
    main()
