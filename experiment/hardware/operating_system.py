"""The calls that differ between Windows, macOS and Linux."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

# Scan code (set 1) to the name of that key on a US keyboard, for the four character rows.
KEY_NAMES_BY_SCAN_CODE = {
    **dict(enumerate([*"1234567890", "minus", "equal"], 0x02)),
    **dict(enumerate([*"qwertyuiop", "bracketleft", "bracketright"], 0x10)),
    **dict(enumerate([*"asdfghjkl", "semicolon", "apostrophe", "quoteleft"], 0x1E)),
    **dict(enumerate(["backslash", *"zxcvbnm", "comma", "period", "slash"], 0x2B)),
}
# Digits, letters and VK_OEM_*: the virtual keys that a Windows layout can move.
CHARACTER_VIRTUAL_KEYS = (*range(0x30, 0x5B), *range(0xBA, 0xE3))
MAPVK_VK_TO_VSC = 0
PROCESS_PER_MONITOR_DPI_AWARE = 2
X11_POINTER_ROOT = 1


def get_physical_key_names() -> dict[int, str]:
    """Map key codes to US-layout names on Windows. Elsewhere, PsychoPy's names are physical."""
    if sys.platform != "win32":
        return {}
    map_virtual_key = ctypes.windll.user32.MapVirtualKeyW
    return {
        code: name
        for code in CHARACTER_VIRTUAL_KEYS
        if (name := KEY_NAMES_BY_SCAN_CODE.get(map_virtual_key(code, MAPVK_VK_TO_VSC)))
    }


def enable_dpi_awareness() -> None:
    """Stop Windows from rescaling the window. Call this before any window is created."""
    if sys.platform == "win32":
        with suppress(OSError):  # shcore.dll is absent before Windows 8.1
            ctypes.windll.shcore.SetProcessDpiAwareness(PROCESS_PER_MONITOR_DPI_AWARE)


def query_focus(handle: Any) -> bool | None:
    """Return whether the pyglet window has the keyboard focus, or None if that is unknown."""
    if sys.platform == "win32":
        return ctypes.windll.user32.GetForegroundWindow() == handle._hwnd
    if sys.platform == "linux":
        from pyglet.libs.x11 import xlib

        window_id, revert_to = xlib.Window(), ctypes.c_int()
        xlib.XGetInputFocus(handle._x_display, ctypes.byref(window_id), ctypes.byref(revert_to))
        return window_id.value in (handle._window, handle._view, X11_POINTER_ROOT)
    return None


@contextmanager
def raise_priority() -> Iterator[bool]:
    """Raise the scheduling priority within the block, and yield whether that was permitted."""
    from psychopy import core

    is_raised = False
    with suppress(Exception):  # its system calls differ by platform, and none is essential
        is_raised = bool(core.rush(True))
    try:
        yield is_raised
    finally:
        if is_raised:
            core.rush(False)
