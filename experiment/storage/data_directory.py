"""The data directory: participant IDs, their files and their locks."""

import os
import re
import secrets
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from experiment.storage.atomic_write import retry_on_permission_error
from experiment.storage.file_lock import acquire_lock
from stimuli.design import MISSING_VALUE_TOKENS
from stimuli.errors import InputError

WINDOWS_DEVICE_NAME = re.compile(r"(con|prn|aux|nul|(com|lpt)[0-9¹²³])(\..*)?", re.IGNORECASE)


def validate_participant_id(text: str) -> str:
    """Return the normalised ID, if it is safe as a file name on any system and as a cell."""
    participant = unicodedata.normalize("NFC", text.strip())
    if not re.fullmatch(r"[^\W_]([\w.-]{0,38}\w)?", participant):
        cause = "is not safe as a file name or a spreadsheet cell" if participant else "is empty"
    elif WINDOWS_DEVICE_NAME.fullmatch(participant):
        cause = "is a name that Windows keeps for a device"
    elif participant.lower() in (*MISSING_VALUE_TOKENS, "none"):
        cause = "would be read as a missing value"
    else:
        return participant
    raise InputError(
        f"The participant ID {participant[:60]!r} {cause}. Use up to 40 letters and digits, "
        "with - or _ between them if you like, such as P07."
    )


def check_writable(data_directory: Path) -> None:
    # Not `tempfile`, which on Windows retries a PermissionError 2**31 times.
    probe_path = data_directory / f".write-test-{secrets.token_hex(8)}"
    try:
        data_directory.mkdir(parents=True, exist_ok=True)
        with probe_path.open("xb", buffering=0) as file:
            file.write(bytes(1000))
            os.fsync(file.fileno())
    except OSError as error:
        raise InputError(
            f"{data_directory}: data cannot be saved here ({error.strerror}). Free some space, or "
            "choose a folder that you can write to with --out."
        ) from None
    finally:
        with suppress(OSError):
            retry_on_permission_error(probe_path.unlink)


def find_log(data_directory: Path, participant: str) -> Path | None:
    """Return the log's path if this ID has a log or a record, in any letter case."""
    folded_id = _normalise_id(participant)
    for path in sorted(data_directory.iterdir()):
        if path.suffix.lower() in (".csv", ".json") and _normalise_id(path.stem) == folded_id:
            return path.with_suffix(".csv")
    return None


def _normalise_id(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def get_lock_path(data_directory: Path, participant: str) -> Path:
    return data_directory / ".locks" / f"{_normalise_id(participant)}.lock"


def lock_participant_id(data_directory: Path, participant: str) -> BinaryIO:
    """Exclude other processes from this ID until the returned file is closed."""
    path = get_lock_path(data_directory, participant)
    try:
        path.parent.mkdir(exist_ok=True)
        lock = retry_on_permission_error(lambda: acquire_lock(path))
    except OSError as error:
        raise InputError(
            f"{path} cannot be used ({error.strerror}). Delete it, or choose another --out."
        ) from None
    if lock is None:
        raise InputError(
            f"{participant} is already running in another window. Go back to it, or close it."
        )
    return lock
