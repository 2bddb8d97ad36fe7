"""`timed-bandit` with hardware or faults that Xvfb lacks: python faults.py FAULT ARGUMENTS...

60hz, 144hz      flips wait for a refresh at this rate
clock-steps      PsychoPy's clock steps back one hour on SIGUSR1, and forward two on SIGUSR2
slow-disk        each sync takes 150 ms, and prints the size of its file
held-files       opening or replacing FILE is a sharing violation while FILE.hold exists
keys-early       key timestamps are 3.5 s early, as in PsychoPy 2024.1
keys-late        key timestamps are 0.5 s late
old-psychopy     PsychoPy reports version 2024.1.5
no-psychtoolbox  psychtoolbox cannot be imported
no-numba         Numba cannot be imported
macos-denied     opening the keyboard fails, as on macOS without Input Monitoring
"""

import errno
import os
import signal
import sys
import time
from pathlib import Path


def slow_down_sync():
    def sync_slowly(descriptor):
        time.sleep(0.15)
        print(f"synced {os.fstat(descriptor).st_size} bytes", flush=True)

    os.fsync = sync_slowly


def simulate_sharing_violations():
    def check_hold(event, arguments):
        if event in ("open", "os.rename"):
            path = str(arguments[event == "os.rename"])
            if path.endswith((".csv", ".json")) and os.path.exists(f"{path}.hold"):
                raise PermissionError(errno.EACCES, "Permission denied", path)

    sys.addaudithook(check_hold)


def enable_clock_steps():
    import_psychopy_keyboard()
    from psychopy.logging import defaultClock

    def step_clock(number, _):
        defaultClock._timeAtLastReset += 3600 if number == signal.SIGUSR1 else -7200

    signal.signal(signal.SIGUSR1, step_clock)
    signal.signal(signal.SIGUSR2, step_clock)


def offset_key_times(offset_s):
    key_press = import_psychopy_keyboard().KeyPress
    initialise = key_press.__init__
    key_press.__init__ = lambda self, code, tDown: initialise(self, code, tDown + offset_s)


def set_old_version():
    import psychopy

    psychopy.__version__ = "2024.1.5"


def deny_keyboard():
    def raise_error(**_):
        sys.platform = "darwin"
        raise Exception("PsychHID failed")

    import_psychopy_keyboard().KeyboardDevice = raise_error


def simulate_vsync(frame_s):
    import_psychopy_keyboard()
    from psychopy.visual import Window

    flip = Window.flip

    def flip_at_refresh(self):
        time_s = flip(self)
        wait_s = -time_s % frame_s
        time.sleep(wait_s)
        return time_s + wait_s

    Window.flip = flip_at_refresh


FAULTS = {
    "60hz": lambda: simulate_vsync(1 / 60),
    "144hz": lambda: simulate_vsync(1 / 144),
    "clock-steps": enable_clock_steps,
    "slow-disk": slow_down_sync,
    "held-files": simulate_sharing_violations,
    "keys-early": lambda: offset_key_times(-3.5),
    "keys-late": lambda: offset_key_times(0.5),
    "old-psychopy": set_old_version,
    "no-psychtoolbox": lambda: sys.modules.update(psychtoolbox=None),
    "no-numba": lambda: sys.modules.update(numba=None),
    "macos-denied": deny_keyboard,
}

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[2])
    from experiment.hardware.keyboard import import_psychopy_keyboard
    from timed_bandit.cli import main

    FAULTS[sys.argv[1]]()
    sys.exit(main(sys.argv[2:]))
