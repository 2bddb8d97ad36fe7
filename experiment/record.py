"""The JSON record beside each log: everything about a run that is not a trial."""

import json
import platform
from dataclasses import dataclass, field, fields
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from experiment.schedule import Schedule, make_schedule
from experiment.storage.atomic_write import write_atomically
from stimuli.design import deserialise_design, serialise_design
from stimuli.errors import InputError

FORMAT_VERSION = 1
VERSION = "0.1.2"  # a copied folder has no installed metadata
MAX_BYTES = 10_000_000
# 2024.1 counts `tDown` from the keyboard's own clock, and earlier releases lack KeyboardDevice.
MIN_PSYCHOPY_VERSION = (2024, 2)


@dataclass
class Record:
    """The fields are the file's keys; docs/formats.md describes them."""

    participant: str
    source: str
    seed: int
    design: dict[str, Any]
    design_id: str
    versions: dict[str, str]
    status: str = "unfinished"  # or "stopped", "completed"
    skip_intro: bool = False
    intro_done: bool = False
    details: dict[str, str] = field(default_factory=dict)
    sessions: list[dict[str, Any]] = field(default_factory=list)
    comprehension_attempts: dict[str, int] = field(default_factory=dict)
    interruptions: list[dict[str, Any]] = field(default_factory=list)
    payment: dict[str, Any] | None = None
    simulation: dict[str, Any] | None = None
    format_version: int = FORMAT_VERSION


def get_timestamp() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def get_versions() -> dict[str, str]:
    return {"timed_bandit": VERSION, "python": platform.python_version(), "numpy": np.__version__}


def create_record(participant: str, source: str, schedule: Schedule) -> Record:
    design, seed = schedule.design, schedule.seed
    return Record(participant, source, seed, serialise_design(design), design.id, get_versions())


def encode_record(record: Record) -> bytes:
    text = json.dumps(vars(record), indent=1, ensure_ascii=False) + "\n"
    return text.encode(errors="backslashreplace")


def write_record(path: Path, record: Record, sync: bool = True) -> None:
    """Replace the record atomically."""
    write_atomically(path, encode_record(record), sync)


def read_record(path: Path) -> Record:
    """Read the JSON record of a run.

    Parameters
    ----------
    path
        The `ID.json` file beside a log.

    Returns
    -------
    The record, whose fields are described in docs/formats.md.

    Raises
    ------
    InputError
        If the file is not a record, or has a newer `format_version`.
    """
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError("it is too large")
        stored = json.loads(path.read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer timed-bandit. Update this one.")
        record = Record(**{f.name: stored[f.name] for f in fields(Record) if f.name in stored})
        if not (isinstance(record.seed, int) and 0 <= record.seed < 2**64):
            raise ValueError("its seed is not a whole number")
        for name, type_ in (("design", dict), ("sessions", list), ("interruptions", list)):
            if not isinstance(getattr(record, name), type_):
                raise ValueError(f"{name} is damaged")
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise InputError(
            f"{path} is not the record of a run ({error}). Restore it from a backup."
        ) from None
    return record


def schedule_of(record: Record, file: str = "the record") -> Schedule:
    """Rebuild a run's schedule from the design and seed in its record.

    Parameters
    ----------
    record
        The record, as returned by `read_record`.
    file
        The name by which an error message refers to the record.

    Returns
    -------
    The schedule, including the rewards of the arms that were not chosen.
    """
    return make_schedule(deserialise_design(record.design, f"{file}, design"), record.seed)
