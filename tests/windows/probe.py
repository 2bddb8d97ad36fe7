"""A second Windows program, run under Wine. It answers each JSON line [function, *arguments]."""

import ctypes
import json
import sys

import win32api
import win32con
import win32file
import win32gui
import win32process

handles = []


def hold_file(path):
    """Open `path` as Excel or a backup tool does, denying others write and delete access."""
    access, sharing = win32con.GENERIC_READ, win32con.FILE_SHARE_READ
    handles.append(win32file.CreateFile(path, access, sharing, None, win32con.OPEN_EXISTING, 0, 0))


def release_files():
    while handles:
        handles.pop().Close()


def inspect_window(title):
    """Return what Windows reports about the window called `title`, and about its process."""
    window = win32gui.FindWindow(None, title)
    process_id = win32process.GetWindowThreadProcessId(window)[1]
    process = win32api.OpenProcess(win32con.PROCESS_QUERY_INFORMATION, False, process_id)
    user32 = ctypes.WinDLL("user32")
    context = user32.GetWindowDpiAwarenessContext(window)
    style = win32gui.GetWindowLong(window, win32con.GWL_EXSTYLE)
    return {
        "is_topmost": bool(style & win32con.WS_EX_TOPMOST),
        "is_visible": bool(win32gui.IsWindowVisible(window) and not win32gui.IsIconic(window)),
        "rectangle": win32gui.GetWindowRect(window),
        "is_dpi_aware": user32.GetAwarenessFromDpiAwarenessContext(context) > 0,
        "priority_class": win32process.GetPriorityClass(process),
    }


if __name__ == "__main__":
    ctypes.windll.shcore.SetProcessDpiAwareness(2)  # report physical pixels
    win32gui.GetDesktopWindow()  # starts Wine's desktop process, which then outlives each test
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(globals()[name](*arguments)), flush=True)
