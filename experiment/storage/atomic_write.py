"""Replace files atomically, retrying while another program has them open on Windows."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
RETRY_TIMEOUT_S = 1.0
RETRY_INTERVAL_S = 0.02


def retry_on_permission_error(operation: Callable[[], T], timeout_s: float = RETRY_TIMEOUT_S) -> T:
    """Call `operation`, retrying a PermissionError (a sharing violation) for `timeout_s`."""
    deadline_s = time.monotonic() + timeout_s
    while True:
        try:
            return operation()
        except PermissionError:
            if time.monotonic() + RETRY_INTERVAL_S > deadline_s:
                raise
        time.sleep(RETRY_INTERVAL_S)


def replace_file(source: Path, destination: Path, timeout_s: float = RETRY_TIMEOUT_S) -> None:
    """Rename `source` over `destination`, waiting up to `timeout_s` for other programs' holds."""
    retry_on_permission_error(lambda: os.replace(source, destination), timeout_s)


def write_atomically(
    path: Path, content: bytes, sync: bool = True, timeout_s: float = RETRY_TIMEOUT_S
) -> None:
    """Write `content` so that a crash leaves either the old file or the new one."""
    temporary_path = path.with_name(f".{path.name}.part")
    try:
        with temporary_path.open("wb") as file:
            file.write(content)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        replace_file(temporary_path, path, timeout_s)
    except OSError:
        with suppress(OSError):
            temporary_path.unlink()
        raise
