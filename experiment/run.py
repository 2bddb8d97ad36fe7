"""Run one participant. Open this file in PsychoPy's Coder and press Run, or from a terminal:

python experiment/run.py [OPTIONS]            as `timed-bandit run`
python experiment/run.py check [OPTIONS]      as `timed-bandit check`
python experiment/run.py participants [DIR]   as `timed-bandit participants`
"""

import argparse
import io
import sys
from pathlib import Path

# This file stays valid syntax for older Pythons, so that they reach this check.
if sys.version_info < (3, 10):  # noqa: UP036
    print(
        f"This is Python {sys.version.split()[0]}, and the task needs 3.10 or later. Install "
        'Standalone PsychoPy 2024.2 or later (not its "compatibility+" edition), or use '
        "`python start.py run`, which sets up its own.",
        file=sys.stderr,
    )
    sys.exit(2)

# Coder passes no options, so put yours here, such as ["--design", "C:/study/design.yaml"].
OPTIONS: list[str] = []

ROOT = Path(__file__).resolve().parents[1]
DEFAULT_OUT = Path("data")


def add_check_arguments(parser: argparse.ArgumentParser, default_out: Path = DEFAULT_OUT) -> None:
    parser.add_argument(
        "--design",
        metavar="D",
        help="a design file, or wu2019 (the default), equal-spacing, short or deadline-sweep",
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=default_out,
        metavar="DIR",
        help="the data folder (default: data)",
    )
    parser.add_argument("--windowed", action="store_true", help="a window, not the full screen")


def add_run_arguments(parser: argparse.ArgumentParser, default_out: Path = DEFAULT_OUT) -> None:
    parser.add_argument("--participant", metavar="ID", help="asked for on screen if left out")
    add_check_arguments(parser, default_out)
    parser.add_argument(
        "--seed", type=_parse_seed, metavar="N", help="fixes the schedule (default: fresh)"
    )
    parser.add_argument("--pilot", action="store_true", help="mark as pilot data, in DIR/pilot")
    parser.add_argument(
        "--skip-intro", action="store_true", help="go straight to the first main round"
    )
    parser.add_argument("--resume", action="store_true", help="go on from this ID's next trial")
    for detail in ("age", "gender", "handedness", "note"):
        parser.add_argument(f"--{detail}", metavar="TEXT", help="kept in the record, not the log")
    parser.set_defaults(program=parser.prog)


def add_participants_arguments(
    parser: argparse.ArgumentParser, default_out: Path = DEFAULT_OUT
) -> None:
    parser.add_argument(
        "data_directory",
        type=Path,
        nargs="?",
        default=default_out,
        metavar="DIR",
        help="default: data",
    )
    parser.add_argument(
        "--csv", type=Path, metavar="FILE", help="also write the table to a new file"
    )


def _parse_seed(text: str) -> int:
    if not (text.strip().isdecimal() and int(text) < 2**63):
        raise argparse.ArgumentTypeError(f"give a whole number from 0 to {2**63 - 1:,}")
    return int(text)


def run_participant(args: argparse.Namespace) -> int:
    from experiment.launcher import launch_session

    return launch_session(args)


def check_system(args: argparse.Namespace) -> int:
    from experiment.hardware.system_check import run_full_check
    from stimuli.design import load_design

    return 0 if run_full_check(load_design(args.design or "wu2019"), args.out, args.windowed) else 1


def list_participants(args: argparse.Namespace) -> int:
    from experiment.storage.participant_table import print_participant_table

    print_participant_table(args.data_directory, args.csv)
    return 0


def main(argv: list[str]) -> int:
    from stimuli.errors import InputError

    subcommands = {
        "check": (add_check_arguments, check_system),
        "participants": (add_participants_arguments, list_participants),
    }
    name = argv.pop(0) if argv and argv[0] in subcommands else ""
    add_arguments, command = subcommands.get(name, (add_run_arguments, run_participant))
    parser = argparse.ArgumentParser(
        prog=f"python experiment/run.py {name}".strip(),
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add_arguments(parser, ROOT / "data")
    try:
        return command(parser.parse_args(argv))
    except (InputError, OSError) as error:
        print(error, file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1


if __name__ == "__main__":
    # Import the packages from a copied directory, and let no module here shadow a library.
    sys.path = [str(ROOT), *(p for p in sys.path if Path(p).resolve() != ROOT / "experiment")]
    if isinstance(sys.stdout, io.TextIOWrapper):  # Coder's pipe may lack a currency's sign
        sys.stdout.reconfigure(errors="replace")
    sys.exit(main(sys.argv[1:] or OPTIONS))
