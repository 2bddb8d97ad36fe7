"""Tabulate every run in a data directory and its subdirectories, for the lab's accounts."""

import os
import re
from collections import Counter, defaultdict
from pathlib import Path

from experiment.storage.log_reader import LOG_FORMATS
from experiment.storage.run_state import load_run
from experiment.storage.spreadsheet import escape_formula
from experiment.storage.trial_log import encode_rows
from experiment.ui.summary import RunSummary, summarise_run
from stimuli.errors import InputError

COLUMNS = [
    *("participant", "source", "date", "status", "trials"),
    *("late_rate", "anticipations", "flagged", "longest_run", "one_key_rounds"),
    *("base", "bonus", "total", "currency"),
]
SIGNATURE_BYTES = 100_000


def print_participant_table(data_directory: Path, csv_path: Path | None = None) -> None:
    """Print the table and write it to `csv_path`, then raise InputError for any unreadable run."""
    if not data_directory.is_dir():
        raise InputError(f"{data_directory} is not a folder. Give the folder that holds the logs.")
    if csv_path and csv_path.exists():
        raise InputError(f"{csv_path} exists, and is never overwritten. Give a new file name.")
    summaries: dict[tuple, RunSummary] = {}
    errors, duplicate_ids = {}, []
    for path in _find_logs(data_directory):
        try:
            run = load_run(path)
        except InputError as error:
            errors[path] = str(error)
            continue
        summary = summarise_run(run)
        # With a fixed --seed, only the start time separates two sites' runs of one ID.
        start_time = next((info["started"] for info in run.record.sessions), None)
        key = (summary.source, summary.participant, run.record.seed, start_time)
        if key in summaries:  # a copy, which must not be paid twice
            duplicate_ids.append(summary.participant)
            summary = max(summaries[key], summary, key=lambda copy: copy.trial_count)
        summaries[key] = summary
    rows = [_format_row(summary) for summary in summaries.values()]
    rows += [[path.stem, "", "", "unreadable", *[""] * (len(COLUMNS) - 4)] for path in errors]
    if not rows:
        raise InputError(
            f"{data_directory} holds no logs. Give the folder that the run command wrote to."
        )

    table = [COLUMNS, *rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    if duplicate_ids:
        print(f"\nListed once, from the longest of several copies: {', '.join(duplicate_ids)}.")
    run_counts = Counter(key[:2] for key in summaries)
    if reused_ids := [participant for (_, participant), count in run_counts.items() if count > 1]:
        print(f"\nListed once for each of several different runs: {', '.join(reused_ids)}.")
    summaries_by_currency = defaultdict(list)
    for summary in summaries.values():
        if summary.source != "simulated":
            summaries_by_currency[summary.payout.currency].append(summary)
    for currency, group in summaries_by_currency.items():
        total = group[0].format_amount(sum(summary.payout.total for summary in group))
        print(f"\nTotal: {currency}{total} for {len(group)} of the {len(rows)} listed.")
    if csv_path:
        content = encode_rows([escape_formula(cell) for cell in row] for row in table)
        with csv_path.open("xb") as file:
            file.write("\ufeff".encode() + content)  # Excel needs the BOM to read € and accents
    if errors:
        raise InputError("\n".join(errors.values()))


def _find_logs(data_directory: Path) -> list[Path]:
    """Find each run by its log or its record, so that a run that lacks one is reported."""

    def raise_error(error: OSError) -> None:  # an unreadable directory must not pass for empty
        raise InputError(f"{error.filename}: {error.strerror}. Check the folder's permissions.")

    log_paths, visited = set(), set()
    for parent, children, names in os.walk(data_directory, onerror=raise_error, followlinks=True):
        if (real_path := os.path.realpath(parent)) in visited:
            children.clear()
            continue
        visited.add(real_path)
        children[:] = sorted(name for name in children if not name.startswith("."))
        for path in (Path(parent, name) for name in names if not name.startswith((".", "~$"))):
            if path.suffix.lower() in (".csv", ".json") and _is_run_file(path):
                log_paths.add(path.with_suffix(".csv"))
    return sorted(log_paths, key=lambda path: (path.parent, path.stem.casefold()))


def _is_run_file(path: Path) -> bool:
    """Distinguish a log or a record from other files, such as a report's tables."""
    try:
        with path.open("rb") as file:
            head = file.read(SIGNATURE_BYTES)
    except OSError:
        return True  # `load_run` reports the cause
    if not head.strip(b"\0\r\n "):  # as after a power cut
        return path.with_suffix(".csv").exists() and path.with_suffix(".json").exists()
    if path.suffix.lower() == ".json":
        return all(key in head for key in (b'"participant"', b'"seed"', b'"design_id"'))
    header = re.findall(r"\w+", head.splitlines()[0].decode("ascii", "ignore").replace("\0", ""))
    return any(tuple(header) == log_format.columns for log_format in LOG_FORMATS.values())


def _format_row(summary: RunSummary) -> list[str]:
    payout = summary.payout
    return [
        summary.participant,
        summary.source,
        summary.date,
        summary.status,
        f"{summary.trial_count} of {summary.planned_trial_count}",
        "" if summary.late_rate is None else f"{summary.late_rate:.2f}",
        str(summary.anticipation_count),
        str(summary.flagged_count),
        str(summary.longest_streak),
        str(summary.one_key_round_count),
        *map(summary.format_amount, (payout.base, payout.bonus, payout.total)),
        payout.currency,
    ]
