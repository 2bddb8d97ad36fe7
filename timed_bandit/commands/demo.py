"""`timed-bandit demo`: a small simulated study, from logs to report."""

import argparse
import shutil
import tempfile
from pathlib import Path

from timed_bandit import options

PARTICIPANT_COUNT = 16
SECTIONS = ("behaviour", "choices", "softmax", "rt", "learner")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, default="demo", metavar="DIR", help="where to write (default: demo)"
    )
    options.add_seed_argument(parser)
    options.add_jobs_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from analysis.output import Output
    from analysis.parallel import workers
    from analysis.reading import read_study
    from analysis.report.builder import OUTPUT_NAMES, write_report
    from analysis.simulation import write_logs
    from stimuli.design import load_design

    arguments = ["timed-bandit", "demo", f"--out={args.out}", f"--seed={args.seed}"]
    with (
        Output(args.out, "demo", OUTPUT_NAMES) as output,
        Output(args.out / "logs", "demo", names=()) as logs,
        workers(args.jobs, args.scheduler),
    ):
        with tempfile.TemporaryDirectory() as staging:
            paths = write_logs(load_design(), PARTICIPANT_COUNT, staging, args.seed)
            for source in sorted(Path(staging).iterdir()):  # replaces only an earlier demo's
                with logs.open_file(source.name) as destination:
                    shutil.copyfile(source, destination)
        study = read_study([logs.directory / path.name for path in paths])
        write_report(study, output, SECTIONS, args.seed, command=options.join_command(arguments))
    print(f"Wrote {output.directory / 'report.html'}, from simulated logs in {logs.directory}")
