"""Time pressure as a function of the deadline. The form of the curve is our assumption."""

from dataclasses import dataclass

import numpy as np

PUBLISHED_DEADLINE_MS = 400.0


@dataclass(frozen=True)
class PressureCurve:
    """A curve that falls from 1 at a deadline of 0 to 0 with no deadline."""

    half_pressure_ms: float
    steepness: float
    extrapolation: float  # 0 to 1: the strength of adaptation outside the observed deadlines

    def compute_pressure(self, deadline_ms: np.ndarray | float) -> np.ndarray:
        return 1 / (1 + (np.asarray(deadline_ms) / self.half_pressure_ms) ** self.steepness)


DEFAULT_PRESSURE_CURVE = PressureCurve(PUBLISHED_DEADLINE_MS, 2, 0.5)
