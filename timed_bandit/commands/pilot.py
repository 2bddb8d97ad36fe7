"""`timed-bandit pilot`: compare deadlines and sample sizes before recruiting."""

import argparse
import logging
import re

from stimuli.errors import InputError
from timed_bandit import options
from timed_bandit.commands import simulate

_MEASURES = ("reward", "entropy", "uncertainty")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_study_arguments(parser, nargs="*")
    parser.add_argument(
        "--deadlines",
        type=_parse_deadlines_ms,
        action="extend",
        required=True,
        metavar="MS,...",
        help="the candidates, such as 300,400,600",
    )
    parser.add_argument(
        "--target-late-rate",
        type=_parse_rate,
        default=0.05,
        metavar="X",
        help="recommend a deadline for this share of late responses (default: 0.05)",
    )
    for option, unit in (("--effect", "in points, nats or weight"), ("--effect-d", "as Cohen's d")):
        parser.add_argument(
            option,
            type=_parse_effects,
            action="extend",
            default=[],
            metavar="NAME=X,...",
            help=f"the true effect on reward, entropy or uncertainty, {unit}",
        )
    simulate.add_simulation_arguments(parser)
    options.add_seed_argument(parser)
    options.add_jobs_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from stimuli.design import load_design

    names = [name for name, _ in args.effect + args.effect_d]
    if len(set(names)) < len(names):
        raise InputError("An effect is set twice. Give each once, in --effect or --effect-d.")
    design = load_design(args.design)

    from analysis.output import Output
    from analysis.parallel import workers
    from analysis.pilot.forecast import forecast
    from analysis.report.pilot import write_report
    from analysis.simulation import get_population

    output = Output(args.out, "pilot", ("report.html", "pilot.csv", "power.csv", "figures"))
    with output, workers(args.jobs, args.scheduler):
        study = options.load_study(args) if args.paths else None
        input_warnings = study.cautions if study else []
        for message in input_warnings:
            logging.getLogger("timed_bandit").warning(message)
        result = forecast(
            design,
            args.deadlines,
            study.trials if study else None,
            target_late_rate=args.target_late_rate,
            effects=dict(args.effect),
            effects_d=dict(args.effect_d),
            agents=get_population(args.agent),
            seed=args.seed,
        )
        answers = write_report(result, output, input_warnings)
    print(*answers, f"Wrote {output.directory / 'report.html'}", sep="\n")


def _split_list(text: str) -> list[str]:
    return [part.strip() for part in text.lower().split(",") if part.strip()] or [""]


def _parse_deadlines_ms(text: str) -> list[float]:
    parts = [part.removesuffix("ms") for part in _split_list(text)]
    try:
        if any(re.match(r"0\d", part) for part in parts):  # a thousands separator, as in 20,050
            raise argparse.ArgumentTypeError
        return list(map(options.make_float_parser(20, 60_000), parts))
    except argparse.ArgumentTypeError:
        raise argparse.ArgumentTypeError(
            "give milliseconds from 20 to 60000 with commas between, such as 300,400,1000; "
            "each is compared with no deadline"
        ) from None


def _parse_rate(text: str) -> float:
    is_percent = text.strip().endswith("%")
    rate = options.make_float_parser()(text.strip().removesuffix("%")) / (100 if is_percent else 1)
    if not 0.001 <= rate <= 0.9:
        raise argparse.ArgumentTypeError("give a share from 0.001 to 0.9, such as 0.05 or 5%")
    return rate


def _parse_effects(text: str) -> list[tuple[str, float]]:
    pairs = [[token.strip() for token in part.partition("=")] for part in _split_list(text)]
    if not all(name in _MEASURES and size for name, _, size in pairs):
        raise argparse.ArgumentTypeError(
            f"write NAME=X, such as reward=0.4; the names are {', '.join(_MEASURES)}"
        )
    return [(name, options.make_float_parser(-1e6, 1e6)(size)) for name, _, size in pairs]
