"""Read key-down events with Psychtoolbox's timestamps, without losses or duplicates."""

import re
import sys
from collections.abc import Iterable
from difflib import get_close_matches
from time import perf_counter
from types import ModuleType
from typing import Any, NamedTuple

from experiment.hardware.clock import TIME_BASE_TOLERANCE_S, Clock, check_time_base
from experiment.hardware.operating_system import enable_dpi_awareness, get_physical_key_names
from experiment.record import MIN_PSYCHOPY_VERSION
from stimuli.errors import InputError

BACKEND = "ptb"
MAX_QUEUE_DELAY_S = 1.0
MACOS_ADVICE = (
    "In System Settings > Privacy & Security > Input Monitoring, allow PsychoPy or your terminal, "
    "then restart it."
)


class KeyPress(NamedTuple):
    time_s: float
    key: str


def import_psychopy_keyboard() -> Any:
    """Return PsychoPy's keyboard module, or raise InputError if it cannot time a key press."""
    enable_dpi_awareness()  # importing PsychoPy can create pyglet's hidden window
    # Psychtoolbox fails to import on a Linux without the JACK sound library. The task has no audio.
    audio_stub = ModuleType("psychtoolbox.PsychPortAudio")
    vars(audio_stub)["PsychPortAudio"] = None
    sys.modules.setdefault(audio_stub.__name__, audio_stub)
    try:
        from psychopy import __version__, logging
    except ImportError as error:
        raise InputError(
            f"PsychoPy cannot be imported ({error}). It needs Python 3.10 to 3.12. In the "
            "project's folder, `python start.py run` sets that up. Or install timed-bandit under "
            "Python 3.12, or open experiment/run.py in Standalone PsychoPy."
        ) from None
    if tuple(map(int, re.findall(r"\d+", __version__)[:2])) < MIN_PSYCHOPY_VERSION:
        raise InputError(
            f"This is PsychoPy {__version__}, whose key times cannot be trusted, so the task will "
            "not start. Install PsychoPy 2024.2 or later, or use `python start.py run`, which "
            "sets up its own."
        )
    logging.console.setLevel(logging.ERROR)
    from psychopy.hardware import keyboard

    if not keyboard.havePTB:
        # PsychoPy itself would continue, with no keys or with timestamps that are seconds out.
        raise InputError(
            "psychtoolbox cannot be imported, so key presses cannot be timed and the task will "
            "not start. If you use start.py, delete .venv-window and start again. Otherwise run "
            "`pip install --force-reinstall psychtoolbox`."
        )
    return keyboard


def check_key_names(keys: Iterable[str]) -> None:
    names = import_psychopy_keyboard().keyNames
    valid_names = sorted({*names.values(), *get_physical_key_names().values()})
    for key in keys:
        if key not in valid_names:
            nearest = get_close_matches(key, valid_names, n=1, cutoff=0)[0]
            raise InputError(
                f'The design\'s keys has "{key}", which is no key on this computer. '
                f"The nearest name is {nearest}."
            )


class Keyboard:
    """Construct this only when a display exists: without one, Psychtoolbox segfaults."""

    def __init__(self, clock: Clock) -> None:
        module = import_psychopy_keyboard()
        self._last_read_s = perf_counter()
        try:
            # PsychoPy would silently drop keys while another window has focus; the task pauses.
            self._device = module.KeyboardDevice(backend=BACKEND, muteOutsidePsychopy=False)
        except Exception as error:  # Psychtoolbox raises the base class
            advice = MACOS_ADVICE if sys.platform == "darwin" else "Plug it in, and start again."
            raise InputError(f"The keyboard cannot be read ({error}). {advice}") from None
        if self._device.getBackend() != BACKEND:
            raise InputError(
                f"PsychoPy chose the {self._device.getBackend()} keyboard backend, whose times "
                "are not precise. Start the task in a Python process of its own."
            )
        self.physical_names = get_physical_key_names()
        self._is_time_base_verified = self._has_delayed_press = False
        self._clock = clock
        self._reported_events: set[tuple[int, float]] = set()

    def read_presses(self) -> list[KeyPress]:
        """Return the key-downs since the last call, oldest first."""
        earliest_s, self._last_read_s = self._last_read_s, perf_counter()
        # waitRelease=False misses short taps, and waitRelease=True repeats a held key. So query
        # both, deduplicate, and never clear events.
        down_keys = self._device.getKeys(waitRelease=False)
        keys = self._device.getKeys(waitRelease=True) + down_keys
        self._clock.update_offset()
        presses = []
        for key in keys:
            if (key.code, key.tDown) not in self._reported_events:
                self._reported_events.add((key.code, key.tDown))
                name = self.physical_names.get(key.code, key.name)
                presses.append(KeyPress(self._clock.convert_to_monotonic(key.tDown), name))
        if presses and not self._is_time_base_verified:
            self._verify_time_base(max(presses).time_s, earliest_s, perf_counter())
        # Windows gives a burst of keys one timestamp, so ties keep their order of arrival.
        return sorted(presses, key=lambda press: press.time_s)

    def _verify_time_base(self, time_s: float, earliest_s: float, latest_s: float) -> None:
        # On a busy PC a press can be queued late, whereas a wrong time base shifts every press.
        # Allow one: the first press turns a page, and the next is checked before it is logged.
        is_delayed = TIME_BASE_TOLERANCE_S < earliest_s - time_s < MAX_QUEUE_DELAY_S
        if is_delayed and not self._has_delayed_press:
            self._has_delayed_press = True
            return
        check_time_base("key press", time_s, earliest_s, latest_s)
        # A long interval between reads could hide an offset, so then check the next press too.
        self._is_time_base_verified = latest_s - earliest_s < TIME_BASE_TOLERANCE_S
