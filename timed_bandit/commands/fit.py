"""`timed-bandit fit`: fit and compare learning rules."""

import argparse

from timed_bandit import options
from timed_bandit.commands import analyse

_LEARNERS = ("bmt", "delta_rule", "dual_rate", "kalman_filter", "flexible")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_study_arguments(parser)
    parser.add_argument(
        "--formula",
        default="choice ~ mean + uncertainty + repeat + trace",
        metavar="F",
        help="the predictors of choice (default: %(default)s)",
    )
    parser.add_argument(
        "--learner",
        type=lambda text: [x.lower().replace("-", "_") for x in options.parse_names(text)],
        action="extend",
        metavar="NAME,...",
        help=f"any of {', '.join(_LEARNERS)}; several are compared (default: bmt)",
    )
    parser.add_argument("--lapse", action="store_true", help="fit a share of random choices")
    parser.add_argument(
        "--recover",
        type=options.make_integer_parser(1, 100),
        metavar="N",
        help="simulate N studies from each learner, and fit every learner to each",
    )
    analyse.add_model_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from analysis.report.fit_builder import write_fit_report

    command = analyse.format_command("fit", args, ("formula", "learner", "lapse", "recover"))
    with analyse.open_study("fit", args) as (study, output, bmt_arguments):
        model = args.formula, args.learner or ["bmt"], args.lapse
        write_fit_report(study, output, *model, args.recover, args.seed, bmt_arguments, command)
