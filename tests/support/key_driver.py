"""Drive the real window from another process, with XTEST key events on a private Xvfb.

It follows the window's title, which names the screen. The benchmarks use it too. Linux only.
"""

import csv
import json
import os
import re
import select
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

from PIL import Image, ImageChops
from Xlib import XK, X
from Xlib.display import Display
from Xlib.error import XError
from Xlib.ext import xtest

ROOT = Path(__file__).resolve().parents[2]
# The window needs PsychoPy: this Python's, or the one that start.py sets up.
WINDOW_PYTHON = Path(sys.executable) if find_spec("psychopy") else ROOT / ".venv-window/bin/python"
RUN_COMMAND = (WINDOW_PYTHON, "-m", "timed_bandit", "run")
TITLE_PREFIX = "timed-bandit: "
TIMEOUT_S = 90


@contextmanager
def start_xvfb(size: str = "800x600") -> Iterator[str]:
    """Start a display on a free number, and yield its name."""
    read_fd, write_fd = os.pipe()
    command = f"Xvfb -displayfd {write_fd} -screen 0 {size}x24 -nolisten tcp -noreset".split()
    with subprocess.Popen(command, pass_fds=[write_fd], stderr=subprocess.DEVNULL) as server:
        os.close(write_fd)
        try:
            with open(read_fd) as pipe:
                number = int(pipe.readline())
            yield f":{number}"
        finally:
            server.terminate()


class KeyDriver:
    """Starts a command on the display, and sends it key events. A context manager."""

    def __init__(self, display: str, command: Sequence[object], cwd: Path = ROOT) -> None:
        self.display = Display(display)
        self.display.set_error_handler(lambda *_: None)  # a window may close at any time
        self.window: Any = None
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [str(argument) for argument in command],
            cwd=cwd,
            # Software rendering on one thread is steadier when the cores are shared.
            env=os.environ | {"DISPLAY": display, "LP_NUM_THREADS": "0"},
            stdout=self._output,
            stderr=subprocess.STDOUT,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self.display.close()
        self._output.close()

    def read_output(self) -> str:
        return os.pread(self._output.fileno(), 100_000, 0).decode()

    def wait_for_exit(self) -> int:
        return self.process.wait(TIMEOUT_S)

    def get_screen_name(self) -> str:
        """Return the name of the current screen, or "" if there is no window."""
        try:
            for window in (
                [self.window] if self.window else self.display.screen().root.query_tree().children
            ):
                title = window.get_wm_name()
                if isinstance(title, str) and title.startswith(TITLE_PREFIX):
                    if not self.window:
                        self.window = window
                        window.change_attributes(event_mask=X.PropertyChangeMask)
                    return title.removeprefix(TITLE_PREFIX)
        except XError:  # on X11, entering or leaving full screen replaces the window
            self.window = None
        return ""

    def wait_for_screen(self, pattern: str) -> str:
        """Wait for a screen whose whole name matches, and return the name."""
        deadline_s = time.monotonic() + TIMEOUT_S
        while not re.fullmatch(pattern, name := self.get_screen_name()):
            if self.process.poll() is not None or time.monotonic() > deadline_s:
                raise TimeoutError(
                    f"Expected {pattern!r}, at {name!r}. Output:\n{self.read_output()}"
                )
            if not self.display.pending_events():
                select.select([self.display], [], [], 0.02)
            while self.display.pending_events():
                self.display.next_event()
        return name

    def wait_for_next_screen(self, name: str) -> str:
        """Wait for any other screen that awaits a key."""
        return self.wait_for_screen(f"(?!feedback$|{re.escape(name)}$).+")

    def send_events(self, *events: tuple[int, str]) -> float:
        """Send the events in one flush, and return the wall-clock time of the flush."""
        for event_type, key in events:
            xtest.fake_input(
                self.display, event_type, self.display.keysym_to_keycode(XK.string_to_keysym(key))
            )
        sent_s = time.time()
        self.display.flush()
        return sent_s

    def press(self, key: str) -> float:
        return self.send_events((X.KeyPress, key))

    def release(self, key: str) -> None:
        self.send_events((X.KeyRelease, key))

    def tap(self, key: str, duration_s: float = 0) -> float:
        if not duration_s:
            return self.send_events((X.KeyPress, key), (X.KeyRelease, key))
        sent_s = self.press(key)
        time.sleep(duration_s)
        self.release(key)
        return sent_s

    def type_keys(self, *keys: str) -> None:
        for key in keys:
            self.tap(key)

    def tap_on_screen(self, pattern: str, key: str) -> float:
        self.wait_for_screen(pattern)
        return self.tap(key)

    def click(self) -> None:
        """Click in the centre of the screen, which the window covers in either mode."""
        screen = self.display.screen()
        x, y = screen.width_in_pixels // 2, screen.height_in_pixels // 2
        xtest.fake_input(self.display, X.MotionNotify, x=x, y=y)
        xtest.fake_input(self.display, X.ButtonPress, 1)
        xtest.fake_input(self.display, X.ButtonRelease, 1)
        self.display.flush()

    def complete_intro(self) -> None:
        """Advance to the first round, with the default keys and the correct answers."""
        name = self.wait_for_next_screen("")
        while not name.startswith("round"):
            if name == "key check":
                self.type_keys(*"qwop")
            else:
                self.tap("231"[int(name[-1]) - 1] if name.startswith("question") else "space")
            name = self.wait_for_next_screen(name)

    def iterate_trials(self) -> Iterator[str]:
        """Yield each trial's name at its onset. Advance every page, and close the last."""
        name = self.wait_for_next_screen("")
        while name != "summary":
            if name.startswith("trial"):
                yield name
            else:
                self.tap("Return" if name == "debrief" else "space")
            name = self.wait_for_next_screen(name)
        self.tap("space")

    def take_screenshot(self) -> Image.Image:
        root = self.display.screen().root
        size = root.get_geometry()
        raw = root.get_image(0, 0, size.width, size.height, X.ZPixmap, 0xFFFFFFFF)
        return Image.frombytes("RGB", (size.width, size.height), raw.data, "raw", "BGRX")

    def is_showing(self, image: Image.Image) -> bool:
        """Return whether the centre of the screen matches `image`, pixel for pixel."""
        screen = self.take_screenshot()
        x, y = (screen.width - image.width) // 2, (screen.height - image.height) // 2
        centre = screen.crop((x, y, x + image.width, y + image.height))
        return max(ImageChops.difference(centre, image).tobytes()) < 4


def read_run(log_path: Path) -> tuple[list[dict[str, str]], dict[str, Any]]:
    """Read a run's rows and record, independently of the task's code."""
    with log_path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file)), json.loads(log_path.with_suffix(".json").read_bytes())


def compute_key_errors_ms(log_path: Path, sent_s: Sequence[float]) -> list[float]:
    """Return each logged key-down time minus the time at which it was sent."""
    rows, record = read_run(log_path)
    zero_s = record["sessions"][0]["clock_zero_s"]
    return [
        float(row["onset_ms"]) + float(row["rt_ms"]) - (sent - zero_s) * 1000
        for row, sent in zip(rows, sent_s, strict=True)
    ]
