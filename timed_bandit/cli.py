"""Parse the command line, run the command, and report its messages and errors on stderr."""

import argparse
import importlib
import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from analysis.formatting import format_as_options
from stimuli.errors import InputError
from timed_bandit import __version__

COMMANDS = {
    "run": "run one participant",
    "check": "test this PC's display and keyboard",
    "participants": "list everyone in a data folder, with completion, quality and payment",
    "demo": "simulate a small study and write its report",
    "simulate": "write the logs of simulated participants",
    "analyse": "turn logs into a report, results.csv and figures",
    "fit": "fit and compare learning rules",
    "pilot": "compare deadlines and sample sizes before recruiting",
    "go-signal": "draw or fit the go-signal drift-diffusion model",
    "export": "write a BIDS behavioural data set",
}
ALIASES = {"analyse": ["analyze"]}


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog=os.environ.get("TIMED_BANDIT_AS", "timed-bandit"),  # start.py sets its own name
        description="Run, model and analyse a bandit study of exploration under time pressure.",
    )
    parser.add_argument("--version", action="version", version=f"timed-bandit {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        aliases = ALIASES.get(name, [])
        command = commands.add_parser(name, aliases=aliases, help=summary, description=summary)
        if argv and argv[0] in (name, *aliases):
            module = importlib.import_module(f"timed_bandit.commands.{name.replace('-', '_')}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser.parse_args(argv)


class _OptionFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return format_as_options(record.getMessage())


@contextmanager
def _show_library_messages() -> Iterator[None]:
    """Print log records and UserWarnings as plain lines, with parameters named as options."""
    logger, handler = logging.getLogger("timed_bandit"), logging.StreamHandler()
    handler.setFormatter(_OptionFormatter())
    previous_level, show_default = logger.level, warnings.showwarning

    def show_warning(message: Warning | str, category: type[Warning], *location: Any) -> None:
        if issubclass(category, UserWarning):
            logger.warning("Warning: %s", message)
        else:  # not addressed to the user, so its source line matters
            show_default(message, category, *location)

    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = show_warning  # type: ignore[assignment]
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv` (by default, this process's arguments). Return the exit status."""
    if argv is None:
        argv = sys.argv[1:]
        # joblib starts workers with `python -m`, which would import from the working directory.
        os.environ["PYTHONSAFEPATH"] = "1"
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows cannot encode all of Unicode
        sys.stdout.reconfigure(errors="replace")
    # Numba compiles our models, so PyTensor needs no C compiler and must not warn about one.
    os.environ.setdefault("PYTENSOR_FLAGS", "cxx=")
    try:
        args = parse_arguments(argv)
        with _show_library_messages():
            return args.run(args) or 0
    except InputError as error:
        print(format_as_options(str(error)), file=sys.stderr)
        return 2
    except OSError as error:
        prefix = f"{error.filename}: " if error.filename else ""
        remedy = "Check the path, its permissions and the free space, then try again."
        if isinstance(error, PermissionError):  # also Windows' error for a file that is in use
            remedy = f"If another program has it open, close it there. {remedy}"
        print(f"{prefix}{error.strerror or error}. {remedy}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nInterrupted before the job was finished.", file=sys.stderr)
        return 130
