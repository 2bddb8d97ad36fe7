"""One monotonic clock for flips and key presses.

PsychoPy timestamps both with its own clock, which on Linux is the wall clock and can be stepped.
Its timestamps are converted to `perf_counter`, so a step is counted and never becomes an RT.
"""

from collections.abc import Callable
from time import perf_counter

from stimuli.errors import InputError

MIN_STEP_S = 0.002
TIME_BASE_TOLERANCE_S = 0.05  # allows for the delay between timestamping an event and queueing it


def check_time_base(event_name: str, time_s: float, earliest_s: float, latest_s: float) -> None:
    """Raise InputError unless `time_s` lies in the interval in which the event was observed."""
    error_s = time_s - min(max(time_s, earliest_s), latest_s)
    if not abs(error_s) <= TIME_BASE_TOLERANCE_S:
        raise InputError(
            f"PsychoPy stamped a {event_name} {abs(error_s):.2f} s too "
            f"{'early' if error_s < 0 else 'late'}, so response times would be wrong and the task "
            "has stopped. Close other programs and start again. If it recurs, "
            "this PsychoPy cannot be used: `python start.py run` sets up a tested one."
        )


def measure_clock_offset(get_time: Callable[[], float]) -> float:
    """Return `get_time()` minus `perf_counter()`, from the quickest of three readings."""
    readings = []
    for _ in range(3):
        before_s, reading_s, after_s = perf_counter(), get_time(), perf_counter()
        readings.append((after_s - before_s, reading_s - (before_s + after_s) / 2))
    return min(readings)[1]


class Clock:
    def __init__(self, get_psychopy_time: Callable[[], float]) -> None:
        self.step_count = 0
        self._get_psychopy_time = get_psychopy_time
        self._offset_s = self._previous_offset_s = measure_clock_offset(get_psychopy_time)

    def update_offset(self) -> None:
        """Detect a step. Call this between taking timestamps and converting them."""
        self._previous_offset_s = self._offset_s
        self._offset_s = measure_clock_offset(self._get_psychopy_time)
        self.step_count += abs(self._offset_s - self._previous_offset_s) > MIN_STEP_S

    def convert_to_monotonic(self, timestamp_s: float) -> float:
        """Convert a recent timestamp, which may have been taken before or after the last step."""
        candidates = (timestamp_s - self._offset_s, timestamp_s - self._previous_offset_s)
        return min(candidates, key=lambda time_s: abs(time_s - perf_counter()))
