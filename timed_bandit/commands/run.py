"""`timed-bandit run`: the options of experiment/run.py, and a simulated participant."""

import argparse
from typing import TYPE_CHECKING

from experiment.run import add_run_arguments
from stimuli.errors import InputError

if TYPE_CHECKING:
    from experiment.schedule import Round, Schedule
    from experiment.session import Responder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument(
        "--simulated",
        nargs="?",
        const="softmax",
        choices=["softmax", "go-signal"],
        help="watch a simulated participant play the window; logged in DIR/simulated",
    )


def run(args: argparse.Namespace) -> int:
    from experiment.launcher import launch_session

    def make_responder(schedule: "Schedule") -> "Responder":
        try:
            from analysis.simulation import get_population, simulate_responses
        except ImportError as error:
            raise InputError(
                f"--simulated needs the models' libraries ({error}). Use "
                "`python start.py run --simulated`, which adds them, or `pip install .`."
            ) from None

        responses = simulate_responses(schedule, schedule.seed, get_population(args.simulated))
        responses_by_round = dict(zip(schedule.rounds, responses, strict=True))

        def get_response(round_: "Round", trial_index: int) -> tuple[int, float]:
            arms, rts_ms = responses_by_round[round_]
            return round_.get_key_index(int(arms[trial_index])), float(rts_ms[trial_index])

        return get_response

    return launch_session(args, make_responder if args.simulated else None)
