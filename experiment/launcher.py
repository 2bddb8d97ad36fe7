"""Start or resume a run. Input is validated before any file or window is created."""

import secrets
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from itertools import count
from pathlib import Path

from experiment.hardware.system_check import collect_session_info, load_checked_catalogue
from experiment.hardware.window import RunAborted, open_window
from experiment.record import create_record
from experiment.schedule import Schedule, make_schedule
from experiment.session import Responder, Session
from experiment.storage.data_directory import (
    check_writable,
    find_log,
    lock_participant_id,
    validate_participant_id,
)
from experiment.storage.run_state import RunState, load_run
from experiment.storage.run_writer import RunWriter
from experiment.ui import participant_form
from experiment.ui.screens import Screens
from experiment.ui.summary import summarise_run
from stimuli.design import Design, describe_design, load_design
from stimuli.errors import InputError

DETAIL_FIELDS = ("age", "gender", "handedness", "note")


def launch_session(
    args: Namespace, make_responder: Callable[[Schedule], Responder] | None = None
) -> int:
    """Run one session with the options of `experiment.run`, and return the exit status."""
    source = "simulated" if make_responder else "pilot" if args.pilot else "human"
    data_directory = args.out if source == "human" else args.out / source
    design = load_design(args.design or "wu2019")
    participant = None if args.participant is None else validate_participant_id(args.participant)
    check_writable(data_directory)
    if make_responder and participant is None:  # no one is there to type an ID
        participant = next(
            name for n in count(1) if not find_log(data_directory, name := f"sim{n:03d}")
        )
    with ExitStack() as resources:
        run = None
        if participant:
            resources.enter_context(lock_participant_id(data_directory, participant))
            run = _open_run(args, design, data_directory, participant, source)
        catalogue = load_checked_catalogue(run.schedule.design if run else design)
        responder = make_responder(run.schedule) if make_responder and run else None
        print(*_describe_setup(catalogue.design, data_directory), sep="\n", flush=True)
        window = resources.enter_context(open_window(args.windowed))
        screens = Screens(window, catalogue)
        if run is None:
            try:
                run = _open_run_from_form(args, design, data_directory, source, screens, resources)
            except RunAborted:
                print("Closed before a participant was started.", file=sys.stderr)
                return 1
            if run.schedule.design != design:  # a resumed run keeps its own
                print("Resuming with:", *describe_design(run.schedule.design), sep="\n", flush=True)
                screens = Screens(window, load_checked_catalogue(run.schedule.design))
        run.record.details |= {key: vars(args)[key] for key in DETAIL_FIELDS if vars(args)[key]}
        run.record.intro_done |= args.skip_intro or source == "simulated"
        session_info = collect_session_info(window, data_directory)
        for problem in session_info["problems"]:
            print(f"Warning: {problem}", file=sys.stderr)
        writer = RunWriter(run, resources)
        try:
            Session(writer, screens, session_info, responder).run_protocol()
        finally:  # even after a crash, print the payment and the resume command
            _print_summary(run, args)
    return 0 if run.is_finished else 1


def _describe_setup(design: Design, data_directory: Path) -> list[str]:
    return [*describe_design(design), f"Data folder: {data_directory.resolve()}"]


def _open_run(
    args: Namespace, design: Design, data_directory: Path, participant: str, source: str
) -> RunState:
    log_path = find_log(data_directory, participant)
    if args.resume:
        if log_path is None:
            raise InputError(
                f"{data_directory} has no run of {participant} to resume. Check the ID, --out and "
                "--pilot, or leave --resume out to start a new run."
            )
        return _resume_run(args, design, log_path, source)
    if log_path:
        raise InputError(
            f"{log_path}: the ID {log_path.stem} has been used, and its log is never overwritten. "
            "Give a new participant a new ID. If this is the same person and the run was cut "
            f"short, resume it with:\n  {_format_resume_command(args, log_path)}"
        )
    # 15 digits at most, so that the seed survives JavaScript, R and Excel.
    schedule = make_schedule(design, secrets.randbelow(10**15) if args.seed is None else args.seed)
    record = create_record(participant, source, schedule)
    record.skip_intro = args.skip_intro
    return RunState(data_directory / f"{participant}.csv", record, schedule)


def _resume_run(args: Namespace, design: Design, log_path: Path, source: str) -> RunState:
    run = load_run(log_path)
    record, stored_design = run.record, run.schedule.design
    if run.is_finished and record.status == "completed":
        raise InputError(
            f"{log_path}: {record.participant} has finished, and is paid "
            f"{summarise_run(run).format_total()}. Give a new participant a new ID."
        )
    if record.source != source:
        raise InputError(f"{log_path} is a {record.source} run. Resume it as it was started.")
    if args.seed not in (None, record.seed):
        raise InputError(f"{log_path} was started with seed {record.seed}. Leave --seed out.")
    if args.design:
        # The files may have moved since, so take their paths from --design.
        stored_design = replace(
            stored_design, name=design.name, language=design.language, font=design.font
        )
        if changed_keys := [
            key for key in record.design if getattr(stored_design, key) != getattr(design, key)
        ]:
            raise InputError(
                f"{args.design} differs in {', '.join(changed_keys)} from the design that "
                f"{log_path} was started with. Leave --design out: the run keeps its own."
            )
        run.schedule = replace(run.schedule, design=stored_design)
    detail = f"torn line removed: {run.partial_line[:500]!r}" if run.partial_line else ""
    run.add_interruption("resume", detail)
    return run


def _open_run_from_form(
    args: Namespace,
    design: Design,
    data_directory: Path,
    source: str,
    screens: Screens,
    resources: ExitStack,
) -> RunState:
    values = {name: vars(args)[name] or "" for name in participant_form.FIELD_LABELS}
    alert = ""
    while True:
        participant_form.run_form(screens, values, _describe_setup(design, data_directory), alert)
        vars(args).update({key: values[key].strip() for key in DETAIL_FIELDS})
        with ExitStack() as attempt:
            try:
                participant = validate_participant_id(values["participant"])
                attempt.enter_context(lock_participant_id(data_directory, participant))
                if log_path := find_log(data_directory, participant):
                    run = _resume_run(args, design, log_path, source)
                    summary = summarise_run(run)
                    table = (*summary.to_table()[:2], ("Started", summary.date))
                    if not participant_form.confirm_resume(screens, table):
                        alert = f"The ID {log_path.stem} has been used."
                        continue
                else:
                    run = _open_run(args, design, data_directory, participant, source)
            except InputError as error:
                alert = str(error)
                continue
            resources.enter_context(attempt.pop_all())
            return run


def _format_resume_command(args: Namespace, log_path: Path) -> str:
    simulated = getattr(args, "simulated", None)
    out = str(log_path.parents[1] if args.pilot or simulated else log_path.parent)
    # Double quotes are the only kind that Windows and POSIX shells share.
    is_plain = all(character.isalnum() or character in "/\\:._-" for character in out)
    quoted_out = out if is_plain else f'"{out}"'
    arguments = [args.program, "--participant", log_path.stem, "--out", quoted_out]
    arguments += ["--pilot"] * args.pilot + ["--windowed"] * args.windowed
    if simulated:
        arguments += ["--simulated", simulated]
    return " ".join([*arguments, "--resume"])


def _print_summary(run: RunState, args: Namespace) -> None:
    summary = summarise_run(run)
    print(f"Pay {summary.format_total()}")
    for name, value in (*summary.to_table(), ("Log", str(run.log_path))):
        print(f"  {name + ':':24} {value}")
    for warning in summary.list_warnings():
        print(f"  Note: {warning}")
    if not run.is_finished:
        command = _format_resume_command(args, run.log_path)
        print(f"To go on from the next trial:\n  {command}")
