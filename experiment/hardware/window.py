"""The PsychoPy window: timed flips, key presses, focus and termination signals."""

import gc
import signal
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any, NamedTuple

from PIL import Image

from experiment.hardware.clock import Clock, check_time_base
from experiment.hardware.keyboard import Keyboard, KeyPress, import_psychopy_keyboard
from experiment.hardware.operating_system import query_focus
from experiment.hardware.refresh_rate import measure_refresh_rate
from stimuli.errors import InputError
from stimuli.images import BACKGROUND_COLOUR

WINDOWED_SIZE_PX = (1024, 768)
MIN_STALL_S = 0.025  # above the 15.6 ms that Windows may sleep for
POLL_INTERVAL_S = 0.001
MODE_SWITCH_S = 0.3  # for the window manager to send its focus events
DRAW_TIME_S = 0.012  # of a page, with software rendering
TERMINATION_SIGNALS = ("SIGINT", "SIGTERM", "SIGBREAK")  # SIGBREAK is Ctrl-Break on Windows


class RunAborted(Exception):
    """The run ends early. The argument is the kind of interruption: "quit" or "signal"."""


class Flip(NamedTuple):
    time_s: float
    is_late: bool


class Interval(NamedTuple):
    start_s: float
    end_s: float


class Window:
    """All times are on `perf_counter`. The title names the screen, for scripts that drive a run."""

    def __init__(self, psychopy_window: Any, clock: Clock, frame_count: int) -> None:
        self.psychopy_window = psychopy_window
        # `flip` never clears the depth buffer, which on Windows is uninitialised after a resize.
        psychopy_window.depthTest = False
        self.clock = clock
        self.keyboard = Keyboard(clock)
        self.presses: deque[KeyPress] = deque()
        self.text_input: deque[str] = deque(maxlen=1000)  # in the keyboard's own layout
        self.has_focus = True
        self.focus_was_lost = False  # latched until the caller clears it
        self.signal_received = False
        self.timed_duration_s: float | None = None  # measured, of the last timed stimulus
        self._handle = psychopy_window.winHandle
        self._sprite: Any = None
        self.last_flip_s = self._last_poll_s = perf_counter()
        self._timed: Interval | None = None  # the onset and target offset of a timed stimulus
        self._last_stall = Interval(0.0, 0.0)
        self._register_handlers()
        self.refresh_rate = measure_refresh_rate(self.repaint, frame_count)
        before_s = perf_counter()
        check_time_base("flip", self.repaint(), before_s, perf_counter())
        self._update_focus()

    @property
    def size_px(self) -> list[int]:
        return [int(side) for side in self.psychopy_window.frameBufferSize]

    @property
    def unit_px(self) -> float:
        """The size of one unit of `stimuli.page_layout`."""
        return min(self.size_px[0] / 128, self.size_px[1] / 100)

    @contextmanager
    def leave_full_screen(self) -> Iterator[None]:
        """Give the desktop back within the block: a full-screen window covers other programs."""
        if not self.psychopy_window.fullscr:
            yield
            return
        self._set_full_screen(False)
        try:
            yield
        finally:
            self._set_full_screen(True)

    def make_sprite(self, image: Image.Image, reuse: Any = None) -> Any:
        """Make a centred, pixel-exact stimulus. Passing an old one as `reuse` is much faster."""
        from psychopy.visual import ImageStim

        sprite = reuse or ImageStim(
            self.psychopy_window, units="norm", interpolate=False, autoLog=False
        )
        sprite.image = image
        sides = list(zip(image.size, self.size_px, strict=True))
        sprite.size = [2 * image_px / screen_px for image_px, screen_px in sides]
        odd_x, odd_y = ((screen_px - image_px) % 2 / screen_px for image_px, screen_px in sides)
        sprite.pos = (-odd_x, odd_y)  # half a pixel, where needed to align with the pixel grid
        return sprite

    def show(self, sprite: Any, title: str, duration_ms: float | None = None) -> Flip:
        """Flip to `sprite` at the offset of any timed stimulus. `duration_ms` times this one."""
        self.wait_for_offset()
        previous, self._timed = self._timed, None
        self._sprite = sprite
        sprite.draw()
        frame_s = self.refresh_rate.frame_s
        if previous and not self.refresh_rate.vsync:  # the flip will not block, so use the clock
            self.psychopy_window.backend.GL.glFinish()
            time.sleep(max(previous.end_s - frame_s - 0.002 - perf_counter(), 0))
            while perf_counter() < previous.end_s - frame_s:
                pass
        target_s = previous.end_s if previous else perf_counter() + frame_s
        time_s = self._flip()
        if previous:
            self.timed_duration_s = time_s - previous.start_s
        if duration_ms is not None:
            self._timed = Interval(time_s, time_s + duration_ms / 1000)
        self._handle.set_caption(f"timed-bandit: {title}")
        self._handle.dispatch_events()
        return Flip(time_s, time_s - target_s > self.refresh_rate.tolerance_s)

    def wait_for_offset(self) -> None:
        """Return in time for the flip nearest to the timed stimulus's target offset."""
        frame_s = self.refresh_rate.frame_s
        while self._timed:
            self.poll()
            remaining_s = self._timed.end_s - perf_counter()
            if self.refresh_rate.vsync:
                is_last_frame = self._timed.end_s - self.last_flip_s < 1.5 * frame_s
                if is_last_frame or remaining_s < frame_s / 2:
                    return
                self.repaint()  # on every frame, which also paces a variable-rate display
            elif remaining_s < frame_s + DRAW_TIME_S:
                return
            else:
                time.sleep(POLL_INTERVAL_S)

    def repaint(self) -> float:
        if self._sprite:
            self._sprite.draw()
        return self._flip()

    def poll(self) -> None:
        had_focus = self.has_focus
        self._handle.dispatch_events()
        if not self.has_focus:
            self._update_focus()
        presses = self.keyboard.read_presses()
        if had_focus or self.has_focus:  # ignore what is typed into another program
            self.presses.extend(presses)
        previous_poll_s, self._last_poll_s = self._last_poll_s, perf_counter()
        if self._last_poll_s - previous_poll_s > MIN_STALL_S:
            self._last_stall = Interval(previous_poll_s, self._last_poll_s)

    def take_press(self) -> KeyPress | None:
        """Pop the oldest press, or sleep for one poll interval and return None."""
        self.poll()
        if self.presses:
            return self.presses.popleft()
        if self.signal_received:
            raise RunAborted("signal")
        time.sleep(POLL_INTERVAL_S)
        return None

    def is_in_stall(self, time_s: float) -> bool:
        """Test `time_s` against the last stall. Queued keys are timestamped just after it."""
        return self._last_stall.start_s <= time_s <= self._last_stall.end_s + 0.01

    def _set_full_screen(self, enabled: bool) -> None:
        self.wait_for_offset()
        screen = self._handle.screen
        size_px = (
            {} if enabled else {"width": screen.width * 2 // 3, "height": screen.height * 2 // 3}
        )
        self._sprite = None  # it was sized for the other mode
        self._handle.set_fullscreen(enabled, **size_px)
        self.psychopy_window.fullscr = enabled  # updates PsychoPy's viewport
        if not enabled:
            self._handle.set_location(screen.x + screen.width // 6, screen.y + screen.height // 6)
        self._handle.set_mouse_visible(not enabled)
        self._handle.set_caption("timed-bandit")
        if enabled or self.has_focus:
            self._handle.activate()
        end_s = perf_counter() + MODE_SWITCH_S
        while perf_counter() < end_s:
            self.poll()
            time.sleep(POLL_INTERVAL_S)
        self.psychopy_window.resetEyeTransform()  # the resize may have arrived late
        for _ in range(2):  # the new front and back buffers start black
            self.repaint()
        self._update_focus()

    def _update_focus(self) -> None:
        """Query the focus: a window that never had it receives no deactivation event."""
        if (has_focus := query_focus(self._handle)) is not None:
            self.has_focus = has_focus

    def _flip(self) -> float:
        timestamp_s = self.psychopy_window.flip()
        self.clock.update_offset()
        self.last_flip_s = self._last_poll_s = self.clock.convert_to_monotonic(timestamp_s)
        return self.last_flip_s

    def _register_handlers(self) -> None:
        from pyglet.window import key

        editing_keys = {
            key.BACKSPACE: "backspace",
            key.TAB: "down",
            key.DOWN: "down",
            key.UP: "up",
            key.ENTER: "enter",
            key.NUM_ENTER: "enter",
        }

        def on_activate() -> None:
            self.has_focus = True

        def on_deactivate() -> None:
            self.has_focus, self.focus_was_lost = False, True

        def on_mouse_press(*_: object) -> None:
            self._handle.activate()

        def on_close() -> bool:
            self.presses.append(KeyPress(perf_counter(), "escape"))
            return True

        def on_text(text: str) -> None:
            self.text_input.extend(character for character in text if character.isprintable())

        def on_key_press(symbol: int, _: int) -> None:
            if symbol in editing_keys:
                self.text_input.append(editing_keys[symbol])

        self._handle.push_handlers(
            on_activate, on_deactivate, on_mouse_press, on_close, on_text, on_key_press
        )
        self._handle.activate()


@contextmanager
def open_window(windowed: bool, frame_count: int = 40) -> Iterator[Window]:
    """Open the window. A termination signal then raises RunAborted, but never during a write."""
    import_psychopy_keyboard()
    try:
        import pyglet

        screen = pyglet.canvas.get_display().get_default_screen()
    except Exception as error:  # each platform raises its own type
        raise InputError(
            f"There is no display to open the task on ({error}). Run it at the computer's own "
            "screen. `timed-bandit demo` needs no display."
        ) from None
    try:
        from psychopy import logging, visual

        screen_px = (screen.width, screen.height)
        psychopy_window = visual.Window(
            size=tuple(map(min, WINDOWED_SIZE_PX, screen_px)) if windowed else screen_px,
            fullscr=not windowed,
            allowGUI=windowed,
            color=BACKGROUND_COLOUR,
            checkTiming=False,
            gammaErrorPolicy="ignore",
            autoLog=False,
        )
    except Exception as error:
        raise InputError(
            f"PsychoPy cannot open its window ({error}). It needs OpenGL 2: update the graphics "
            "driver, and on Debian or Ubuntu install libglu1-mesa and libfontconfig1."
        ) from None
    numbers = [number for number in signal.Signals if number.name in TERMINATION_SIGNALS]
    handlers = {number: signal.getsignal(number) for number in numbers}
    try:
        gc.freeze()  # otherwise a full collection scans all of PsychoPy during some trial
        window = Window(psychopy_window, Clock(logging.defaultClock.getTime), frame_count)
        for number in handlers:
            signal.signal(number, lambda *_: setattr(window, "signal_received", True))
        yield window
    finally:
        psychopy_window.close()
        for number, handler in handlers.items():
            signal.signal(number, handler)
