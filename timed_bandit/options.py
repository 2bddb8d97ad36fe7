"""Options that several commands share."""

import argparse
import math
import os
import shlex
import subprocess
from collections.abc import Callable, Iterable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from analysis.reading import Study


def make_integer_parser(low: int, high: int) -> Callable[[str], int]:
    """Return an argparse type for an integer from `low` to `high`."""

    def parse_integer(text: str) -> int:
        if not (text.strip().isdecimal() and low <= int(text) <= high):
            raise argparse.ArgumentTypeError(f"give a whole number from {low} to {high:,}")
        return int(text)

    return parse_integer


def make_float_parser(low: float = -1e12, high: float = 1e12) -> Callable[[str], float]:
    """Return an argparse type for a number from `low` to `high`."""

    def parse_float(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not low <= value <= high:
            raise argparse.ArgumentTypeError(f"give a number from {low:g} to {high:g}")
        return value

    return parse_float


def add_output_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="output directory")


def add_seed_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seed",
        type=make_integer_parser(0, 2**63 - 1),
        default=0,
        metavar="N",
        help="the same seed gives the same numbers (default: 0)",
    )


def add_jobs_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--jobs", type=make_integer_parser(1, 1024), metavar="N", help="cores to use (default: all)"
    )
    parser.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="run on the Dask cluster at this address (needs the `cluster` extra)",
    )


def parse_names(text: str) -> list[str]:
    """Parse a comma-separated list."""
    names = [name.strip() for name in text.split(",") if name.strip()]
    if not names:
        raise argparse.ArgumentTypeError("give one name, or several with commas between")
    return names


def parse_choices(text: str, allowed: Iterable[str]) -> list[str]:
    """Parse a comma-separated list of names from `allowed`."""
    names, allowed = (
        parse_names(text.lower().replace("_", "-").replace("behavior", "behaviour")),
        list(allowed),
    )
    if unknown := [name for name in names if name not in allowed]:
        raise argparse.ArgumentTypeError(f"{unknown[0]} is not one of {', '.join(allowed)}")
    return names


def _parse_column_pair(text: str) -> tuple[str, str]:
    name, _, heading = (part.strip() for part in text.partition("="))
    if not (name and heading):
        raise argparse.ArgumentTypeError("write OURS=THEIRS, such as participant=subject")
    return name.lower(), heading


def add_table_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options of every command that reads a table of trials."""
    add_argument = parser.add_argument_group("reading").add_argument
    name_list: dict[str, Any] = {"type": parse_names, "action": "extend"}
    add_argument(
        "--column",
        dest="columns",
        type=_parse_column_pair,
        action="append",
        default=[],
        metavar="OURS=THEIRS",
        help="your name for one of our columns; or a sum A+B, filename, or none (repeatable)",
    )
    add_argument(
        "--missing",
        metavar="CODE,...",
        help="further codes for a missing response, reward or RT, as in --missing=-999",
        **name_list,
    )
    add_argument(
        "--accept",
        metavar="VALUE,...",
        help="values that look like such a code, or like a typing error, but are real",
        **name_list,
    )
    add_argument(
        "--where",
        metavar="EXPR",
        help='a pandas query that selects the trials to score, such as "trial > 10"',
    )
    add_argument(
        "--participants-table",
        type=Path,
        metavar="FILE",
        help="one row per participant (and session), joined to the trials on the ID",
    )
    add_argument("--exclude", metavar="ID,...", help="leave these participants out", **name_list)


def add_study_arguments(parser: argparse.ArgumentParser, nargs: str = "+") -> None:
    """Add the paths, --out, and the options that say which logs make up a bandit study."""
    parser.add_argument(
        "paths", type=Path, nargs=nargs, metavar="PATH", help="logs, or directories of them"
    )
    add_output_argument(parser)
    add_table_arguments(parser)
    add_argument = parser.add_argument_group("which logs").add_argument
    add_argument(
        "--source",
        type=lambda text: parse_choices(text, ["human", "pilot", "simulated", "unstated"]),
        action="extend",
        metavar="NAME,...",
        help="human, pilot or simulated (default: the first of these that there is)",
    )
    add_argument("--design-id", metavar="ID", help="keep only the logs of this design")
    add_argument("--pool-designs", action="store_true", help="pool different designs")


def add_exclusion_arguments(parser: argparse.ArgumentParser) -> None:
    title = "exclusion rules (none by default; the report records them)"
    add_argument = parser.add_argument_group(title).add_argument
    add_argument(
        "--min-trials",
        type=make_integer_parser(1, 10**7),
        metavar="N",
        help="leave out anyone with fewer answered main trials",
    )
    add_argument(
        "--max-late-rate",
        type=make_float_parser(0, 1),
        metavar="X",
        help="leave out anyone late on more than this share (0 to 1) of trials with a deadline",
    )
    for bound, comparison in (("min", "faster"), ("max", "slower")):
        add_argument(
            f"--{bound}-rt-ms",
            type=make_float_parser(0),
            metavar="MS",
            help=f"leave out {comparison} RTs; their choices stay",
        )
    add_argument(
        "--drop-flagged-rts", action="store_true", help="leave out RTs whose timing was flagged"
    )


def get_read_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the reading options that were given, as keywords of `ReadOptions`."""
    from analysis.reading import ReadOptions

    values = {option.name: getattr(args, option.name, None) for option in fields(ReadOptions)}
    return {
        name: value for name, value in values.items() if value is not None and value is not False
    }


def load_study(args: argparse.Namespace) -> "Study":
    from analysis.reading import read_study

    return read_study(args.paths, **get_read_options(args))


def format_option(name: str, value: object) -> list[str]:
    """Return the arguments that give the option `name` this value; none for None or False."""
    option = f"--{name.replace('_', '-')}"
    if value is None or isinstance(value, bool):
        return [option] if value else []
    text = ",".join(value) if isinstance(value, list) else str(value)
    text = text.removesuffix(".0") if isinstance(value, float) else text
    return [f"{option}={text}"] if text.startswith("-") else [option, text]


def format_reading_arguments(args: argparse.Namespace) -> list[str]:
    """Return the paths, --out, and every reading option that was given, as arguments."""
    arguments = [f"./{path}" if str(path).startswith("-") else str(path) for path in args.paths]
    options = get_read_options(args)
    columns = [("column", "=".join(pair)) for pair in options.pop("columns", ())]
    for name, value in (("out", args.out), *columns, *options.items()):
        arguments += format_option(name, value)
    return arguments


def join_command(arguments: list[str]) -> str:
    """Quote and join `arguments` for this system's shell."""
    return subprocess.list2cmdline(arguments) if os.name == "nt" else shlex.join(arguments)
