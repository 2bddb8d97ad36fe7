"""Rewards are drawn in advance for every arm; an agent observes only the chosen arm's."""

import numpy as np


def select_chosen(values: np.ndarray, arms: np.ndarray) -> np.ndarray:
    """Return the chosen arm's entry on each trial. Arms are the last axis of `values`."""
    return np.take_along_axis(values, arms[..., None], axis=-1)[..., 0]


def validate_forced_arms(forced_arms: np.ndarray | None, rewards: np.ndarray) -> np.ndarray | None:
    """Return `forced_arms` as a kernel's input. Kernels do not check array bounds."""
    if forced_arms is None:
        return None
    shape, arm_count = rewards.shape[:2], rewards.shape[2]
    if np.shape(forced_arms) != shape or np.any(np.greater_equal(forced_arms, arm_count)):
        raise ValueError(f"`forced_arms` must have shape {shape} and values below {arm_count}.")
    return np.array(forced_arms, np.int64, order="C")
