"""An exclusive lock between processes, which the operating system releases if its holder dies."""

import sys
from pathlib import Path
from typing import BinaryIO

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl


def acquire_lock(path: Path) -> BinaryIO | None:
    """Lock `path` without blocking, creating the file if needed.

    Returns
    -------
    The open file, which holds the lock until it is closed, or None if it is already locked.
    """
    file = path.open("ab")
    try:
        if sys.platform == "win32":
            file.seek(0)
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        file.close()
        if isinstance(error, (BlockingIOError, PermissionError)):
            return None
        raise
    return file
