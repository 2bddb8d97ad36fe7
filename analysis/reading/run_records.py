"""Read the record beside each of our logs, and clear the RTs that it shows to be invalid."""

import re

from analysis.reading.row_pool import RowPool
from experiment.record import MIN_PSYCHOPY_VERSION, Record, read_record
from stimuli.errors import InputError


def read_records(pool: RowPool) -> None:
    """Fill `pool.records` for the logs in the pool. No log's record counts as a skipped file."""
    pooled_indices = set(pool.rows["_file"].unique())
    for index, log in enumerate(pool.files.logs):
        if log.path is None:
            continue
        pool.files.skipped.pop(path := log.path.with_suffix(".json"), None)
        if index in pooled_indices and "format_version" in log.headings and path.is_file():
            try:
                pool.records[index] = read_record(path)
            except InputError as error:
                pool.cautions.append(f"{error} The log is analysed without it.")


def clear_mistimed_runs(pool: RowPool) -> None:
    """Clear `rt_ms`, and the columns derived from it, in runs under an unsupported PsychoPy."""
    pool.mistimed_files = [i for i, record in pool.records.items() if _has_old_psychopy(record)]
    if pool.mistimed_files:
        is_mistimed = pool.rows["_file"].isin(pool.mistimed_files)
        names = pool.get_columns("rt_ms", "late", "earned")
        pool.rows = pool.rows.assign(**{name: pool.rows[name].mask(is_mistimed) for name in names})


def _has_old_psychopy(record: Record) -> bool:
    """Whether any launch of the run, including a resume, precedes MIN_PSYCHOPY_VERSION."""
    for session in record.sessions:
        match session:
            case {"versions": {"psychopy": str(version)}}:
                if () < tuple(map(int, re.findall(r"\d+", version)[:2])) < MIN_PSYCHOPY_VERSION:
                    return True
    return False
