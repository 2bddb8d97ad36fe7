"""Measure the display's refresh rate. No other module assumes one."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from math import remainder
from statistics import fmean, median, pstdev
from time import perf_counter

MIN_FRAME_S = 1 / 540
TOLERANCE_WITHOUT_VSYNC_S = 0.008


@dataclass(frozen=True)
class RefreshRate:
    """Without vsync, `frame_s` is only the duration of a flip."""

    vsync: bool
    frame_s: float
    frame_sd_s: float
    dropped_share: float

    @property
    def tolerance_s(self) -> float:
        """The largest accepted error of a flip: half a frame, plus 1 ms of timestamp jitter."""
        return self.frame_s / 2 + 0.001 if self.vsync else TOLERANCE_WITHOUT_VSYNC_S


def measure_refresh_rate(flip: Callable[[], float], frame_count: int) -> RefreshRate:
    """Flip `frame_count` times, with a delay before every second flip.

    With vsync, the delayed flips are still a whole number of frames apart. That distinguishes a
    real refresh from a slow renderer, which the frame rate alone cannot.
    """
    warm_up_times = [flip() for _ in range(10)]
    delay_s = 0.4 * _estimate_frame_s([b - a for a, b in pairwise(warm_up_times)])
    times = [warm_up_times[-1]]
    for i in range(frame_count):
        while i % 2 and perf_counter() < times[-1] + delay_s:
            pass
        times.append(flip())
    intervals = [b - a for a, b in pairwise(times)]
    frame_s = _estimate_frame_s(intervals[::2])
    is_aligned = [abs(remainder(interval, frame_s)) < 0.2 * frame_s for interval in intervals[1::2]]
    if frame_s < MIN_FRAME_S or fmean(is_aligned) < 0.7:
        return RefreshRate(False, frame_s, pstdev(intervals[::2]), 0.0)
    inliers = [interval for interval in intervals if abs(interval - frame_s) < frame_s / 2]
    dropped_count = sum(interval > 1.5 * frame_s for interval in intervals)
    return RefreshRate(True, fmean(inliers), pstdev(inliers), dropped_count / frame_count)


def _estimate_frame_s(intervals: list[float]) -> float:
    """Return the median of the intervals with no dropped frame, even if they are a minority."""
    lower_quintile_s = sorted(intervals)[len(intervals) // 5]
    return median(interval for interval in intervals if interval <= 1.5 * lower_quintile_s)
