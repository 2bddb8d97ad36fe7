"""The screen types: pages, choices and feedback, and the pauses that can interrupt them."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from time import perf_counter

from experiment.hardware.keyboard import KeyPress
from experiment.hardware.window import RunAborted, Window
from stimuli import images
from stimuli.fonts import BUNDLED_FONT
from stimuli.localisation import MessageCatalogue
from stimuli.page_layout import PAGE_WIDTH, Page, draw_page

STOP_SEQUENCE = ["s", "t", "o", "p"]  # the same positions on QWERTY, QWERTZ and AZERTY keyboards
# Each kind of interruption, and the name of its flag, screen and message.
INTERRUPTION_FLAGS = {"pause": "paused", "focus_lost": "focus_lost"}
REPAINT_INTERVAL_S = 0.25


@dataclass(frozen=True)
class Response:
    key_index: int
    onset_s: float
    rt_ms: float
    anticipation_count: int
    flags: set[str]


class Screens:
    def __init__(self, window: Window, catalogue: MessageCatalogue) -> None:
        self.window = window
        self.catalogue = catalogue
        self.design = catalogue.design
        self.on_interruption: Callable[[str], None] = lambda kind: None
        self.page_timeout_s = math.inf  # finite for a simulated participant
        self._font_path = self.design.font or BUNDLED_FONT
        self._clock_step_count = 0
        self._recent_keys: list[str] = []
        unit_px = window.unit_px
        self._face_px = int(24 * unit_px)
        key_row = images.draw_key_row(
            self.design.labels, self._font_path, int(21 * unit_px), int(PAGE_WIDTH * unit_px)
        )
        self._keys_sprite = window.make_sprite(key_row)
        self._feedback_sprite = window.make_sprite(key_row)
        self._page_sprite = window.make_sprite(key_row)
        # The first draw of each stimulus is slow, so warm them up in the back buffer.
        for is_late in (False, True):
            image = images.draw_feedback(0, "", is_late, self._face_px)
            window.make_sprite(image, self._feedback_sprite).draw()
        self._keys_sprite.draw()
        window.psychopy_window.clearBuffer()

    def show_page(self, title: str, page: Page, for_assistant: bool = False) -> float:
        """Show `page` and return its onset time."""
        font_path = BUNDLED_FONT if for_assistant else self._font_path
        image = draw_page(page, self.design.labels, font_path, self.window.unit_px)
        return self.window.show(self.window.make_sprite(image, self._page_sprite), title).time_s

    def run_page(self, title: str, page: Page, keys: Collection[str] = ("space",)) -> str:
        """Show `page` until one of `keys` is pressed, handling pauses, and return that key."""
        while True:
            onset_s = self.show_page(title, page)
            key = self.wait_for_key(onset_s, keys, self.page_timeout_s, pausable=True)
            if key not in INTERRUPTION_FLAGS:
                self.window.focus_was_lost = not self.window.has_focus
                self._clock_step_count = self.window.clock.step_count
                return key
            self.pause(key)

    def wait_for_key(
        self,
        since_s: float,
        keys: Collection[str] | None,
        timeout_s: float = math.inf,
        pausable: bool = False,
    ) -> str:
        """Return the next of `keys` (None for any), "" on timeout, or a kind of interruption."""
        start_s = perf_counter()
        while perf_counter() < start_s + timeout_s:
            press = self.window.take_press()
            if press is None:
                if pausable and not self.window.has_focus:
                    return "focus_lost"
                if perf_counter() > self.window.last_flip_s + REPAINT_INTERVAL_S:
                    self.window.repaint()  # another window may have covered it
            elif pausable and press.key == "escape":
                return "pause"
            elif press.time_s >= since_s and (keys is None or press.key in keys):
                return press.key
        return ""

    def wait_for_key_or_stop(self, since_s: float, timeout_s: float = math.inf) -> str:
        """Return the next key, or raise RunAborted if it completes STOP_SEQUENCE."""
        key = self.wait_for_key(since_s, None, timeout_s)
        if key:
            self._recent_keys = [*self._recent_keys, key][-len(STOP_SEQUENCE) :]
        if self._recent_keys == STOP_SEQUENCE:
            self._recent_keys = []
            raise RunAborted("quit")
        return key

    def pause(self, kind: str) -> None:
        """Show the pause page until the space bar is pressed."""
        name = INTERRUPTION_FLAGS[kind]
        self.on_interruption(kind)
        if kind == "focus_lost":
            with self.window.leave_full_screen():
                self._run_pause_page(name)
        if kind != "focus_lost" or not self.window.has_focus:  # the mode switch can lose it again
            self._run_pause_page(name)
        self.window.focus_was_lost = not self.window.has_focus

    def _run_pause_page(self, name: str) -> None:
        onset_s = self.show_page(name, Page(self.catalogue.format_message(name)))
        while self.wait_for_key_or_stop(onset_s) != "space":
            pass

    def collect_response(self, title: str, scripted: tuple[int, float] | None = None) -> Response:
        """Show the keys until one is pressed, or until the `scripted` (key_index, rt_ms) is due."""
        window = self.window
        flags: set[str] = set()
        anticipation_count = 0
        while True:
            window.wait_for_offset()
            if window.focus_was_lost:
                kind = "focus_lost"
            elif any(press.key == "escape" for press in window.presses):
                kind = "pause"
            else:
                onset = window.show(self._keys_sprite, title)
                event, early_count = self._wait_for_response(onset.time_s, scripted)
                anticipation_count += early_count
                if isinstance(event, KeyPress):
                    break
                kind = event
            self.pause(kind)
            flags.add(INTERRUPTION_FLAGS[kind])
        timing_flags = {
            "late_flip": onset.is_late,
            "stalled": window.is_in_stall(event.time_s) and not scripted,
            "clock_step": window.clock.step_count != self._clock_step_count,
            "focus_lost": window.focus_was_lost,
        }
        self._clock_step_count = window.clock.step_count
        flags |= {flag for flag, is_set in timing_flags.items() if is_set}
        key_index, rt_ms = self.design.keys.index(event.key), (event.time_s - onset.time_s) * 1000
        return Response(key_index, onset.time_s, rt_ms, anticipation_count, flags)

    def _wait_for_response(
        self, onset_s: float, scripted: tuple[int, float] | None
    ) -> tuple[KeyPress | str, int]:
        """Return the response or the kind of interruption, and the count of earlier presses."""
        early_count = 0
        while True:
            press = self.window.take_press()
            if press is None:
                if self.window.focus_was_lost:
                    return "focus_lost", early_count
                if scripted and perf_counter() >= (due_s := onset_s + scripted[1] / 1000):
                    return KeyPress(due_s, self.design.keys[scripted[0]]), early_count
            elif press.key == "escape":
                return "pause", early_count
            elif press.key in self.design.keys and not scripted:
                if press.time_s >= onset_s:
                    return press, early_count
                early_count += 1

    def show_feedback(self, reward: int, currency_sign: str, is_late: bool) -> None:
        """Show the feedback and return at once. The next screen waits for its offset."""
        image = images.draw_feedback(reward, currency_sign, is_late, self._face_px)
        sprite = self.window.make_sprite(image, self._feedback_sprite)
        self.window.show(sprite, "feedback", self.design.feedback_ms)
