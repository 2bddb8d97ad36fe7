"""`timed-bandit analyse`: logs to a report."""

import argparse
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from analysis.report.sections import SECTIONS
from timed_bandit import options

if TYPE_CHECKING:
    from analysis.output import Output
    from analysis.reading import Study

_BMT_PARAMETERS = ("prior_mean", "prior_variance", "error_variance")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_study_arguments(parser)
    parser.add_argument(
        "--only",
        type=lambda text: options.parse_choices(text, list(SECTIONS)),
        action="extend",
        metavar="NAME,...",
        help=f"sections to run, of {', '.join(SECTIONS)} (default: all)",
    )
    add_model_arguments(parser)


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that `fit` shares."""
    options.add_seed_argument(parser)
    options.add_jobs_arguments(parser)
    options.add_exclusion_arguments(parser)
    bmt = parser.add_argument_group("Bayesian mean tracker (default: from the design or the data)")
    real, positive = options.make_float_parser(), options.make_float_parser(1e-12)
    bmt.add_argument("--prior-mean", type=real, metavar="X", help="of an arm's mean")
    bmt.add_argument("--prior-variance", type=positive, metavar="X", help="of an arm's mean")
    bmt.add_argument("--error-variance", type=positive, metavar="X", help="of a reward")


def run(args: argparse.Namespace) -> None:
    from analysis.report.builder import write_report

    command = format_command("analyse", args, ("only",))
    with open_study("analyse", args) as (study, output, bmt_arguments):
        write_report(study, output, args.only or SECTIONS, args.seed, bmt_arguments, command)


@contextmanager
def open_study(command: str, args: argparse.Namespace) -> Iterator[tuple["Study", "Output", dict]]:
    """Lock the output, read the study and start the workers. Also yield the BMT's arguments."""
    from analysis.output import Output
    from analysis.parallel import workers
    from analysis.report.builder import OUTPUT_NAMES

    with Output(args.out, command, OUTPUT_NAMES) as output:
        study = options.load_study(args)
        for message in study.cautions:
            logging.getLogger("timed_bandit").warning(message)
        with workers(args.jobs, args.scheduler):
            yield study, output, {name: getattr(args, name) for name in _BMT_PARAMETERS}
    print(f"Wrote {output.directory / 'report.html'}")


def format_command(command: str, args: argparse.Namespace, option_names: tuple[str, ...]) -> str:
    """Return the command line with every option that the results depend on."""
    arguments = ["timed-bandit", command, *options.format_reading_arguments(args)]
    for name in (*_BMT_PARAMETERS, *option_names, "seed"):
        arguments += options.format_option(name, getattr(args, name))
    return options.join_command(arguments)
