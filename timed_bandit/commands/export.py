"""`timed-bandit export`: logs to a BIDS behavioural data set."""

import argparse
import logging

from timed_bandit import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_study_arguments(parser)
    parser.add_argument(
        "--keep-ids",
        action="store_true",
        help="name subjects by their IDs, which must identify no one (default: number them)",
    )
    parser.add_argument(
        "--demographics", action="store_true", help="include any age, gender, handedness and group"
    )


def run(args: argparse.Namespace) -> None:
    from analysis.bids import write_bids

    study = options.load_study(args)
    for caution in study.cautions:
        logging.getLogger("timed_bandit").warning(caution)
    subjects = write_bids(study, args.out, args.keep_ids, args.demographics)
    if not args.keep_ids:
        print("This key is not in the data set. Keep it private, if you need it:")
        print("\n".join(f"{subject}\t{participant}" for participant, subject in subjects.items()))
    print(f"Wrote {args.out}. Before sharing, add Authors and License to its description.")
