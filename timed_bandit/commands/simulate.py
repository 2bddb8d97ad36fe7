"""`timed-bandit simulate`: write the logs of simulated participants."""

import argparse

from timed_bandit import options


def add_simulation_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--design",
        default="wu2019",
        metavar="D",
        help="a design file, or a bundled design's name (default: wu2019)",
    )
    parser.add_argument(
        "--agent",
        choices=["softmax", "go-signal"],
        default="softmax",
        help="softmax agents are calibrated to the published participants (the default); "
        "go-signal agents are our extension of the go-signal model to the bandit",
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--participants",
        type=options.make_integer_parser(1, 20_000),
        required=True,
        metavar="N",
        help="how many to simulate",
    )
    options.add_output_argument(parser)
    add_simulation_arguments(parser)
    options.add_seed_argument(parser)
    options.add_jobs_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from stimuli.design import load_design

    design = load_design(args.design)

    from analysis.parallel import workers
    from analysis.simulation import get_population, write_logs

    with workers(args.jobs, args.scheduler):
        write_logs(design, args.participants, args.out, args.seed, get_population(args.agent))
    print(f"Wrote the logs of {args.participants:,} simulated participants to {args.out}")
