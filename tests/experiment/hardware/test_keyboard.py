"""The time-base check and the Windows key names, against a stub of PsychoPy's device."""

import ctypes
import time
from types import SimpleNamespace

import pytest

from experiment.hardware import keyboard, operating_system
from experiment.hardware.clock import Clock
from stimuli.errors import InputError


@pytest.fixture
def key_events(monkeypatch):
    """The list of key events that the stub device returns."""
    events = []
    device = SimpleNamespace(getBackend=lambda: "ptb", getKeys=lambda waitRelease: list(events))
    module = SimpleNamespace(KeyboardDevice=lambda **_: device)
    monkeypatch.setattr(keyboard, "import_psychopy_keyboard", lambda: module)
    return events


def make_event(name, offset_s=0.0):
    return SimpleNamespace(code=ord(name.upper()), name=name, tDown=time.perf_counter() + offset_s)


def test_time_base_is_checked_again_after_press_in_long_poll_interval(key_events):
    device = keyboard.Keyboard(Clock(time.perf_counter))
    time.sleep(0.4)
    key_events.append(make_event("q", -0.3))
    assert [press.key for press in device.read_presses()] == ["q"]
    key_events.append(make_event("w", 0.3))
    with pytest.raises(InputError, match="too late"):
        device.read_presses()


@pytest.mark.parametrize("second_offset_s", [0, -0.5])
def test_one_delayed_press_is_accepted_but_constant_offset_is_not(key_events, second_offset_s):
    device = keyboard.Keyboard(Clock(time.perf_counter))
    key_events.append(make_event("q", -0.5))
    assert [press.key for press in device.read_presses()] == ["q"]
    key_events.append(make_event("w", second_offset_s))
    if second_offset_s:
        with pytest.raises(InputError, match="too early"):
            device.read_presses()
    else:
        assert [press.key for press in device.read_presses()] == ["w"]


def test_azerty_keys_have_us_position_names_on_windows(key_events, monkeypatch):
    scan_codes = {ord("A"): 0x10, ord("Z"): 0x11, ord("O"): 0x18, ord("M"): 0x27, ord("Q"): 0x1E}
    user32 = SimpleNamespace(MapVirtualKeyW=lambda code, _: scan_codes.get(code, 0))
    monkeypatch.setattr(ctypes, "windll", SimpleNamespace(user32=user32), raising=False)
    monkeypatch.setattr(operating_system, "sys", SimpleNamespace(platform="win32"))
    device = keyboard.Keyboard(Clock(time.perf_counter))
    key_events.extend(make_event(name, i * 1e-4) for i, name in enumerate("azomq"))
    assert [press.key for press in device.read_presses()] == ["q", "w", "o", "semicolon", "a"]


def test_presses_with_equal_timestamps_keep_arrival_order(key_events):
    device = keyboard.Keyboard(Clock(time.perf_counter))
    key_events.extend(make_event(name) for name in "stop")
    for event in key_events:
        event.tDown = key_events[0].tDown
    assert [press.key for press in device.read_presses()] == list("stop")
