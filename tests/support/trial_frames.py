"""Small invented studies as another lab would tabulate them, for the reading tests."""

from itertools import product

import numpy as np
import pandas as pd

KEYS = ["participant", "round_index", "trial_in_round"]
OUTCOMES = ["time_condition", "arm", "reward", "rt_ms"]


def make_frame(seed=0, participant_count=4, round_count=4, trial_count=6):
    """Return one row per trial, in order of play. Odd rounds are limited."""
    rng = np.random.default_rng(seed)
    ids = [f"S{number:02}" for number in range(1, participant_count + 1)]
    frame = pd.DataFrame(
        product(ids, range(1, round_count + 1), range(1, trial_count + 1)),
        columns=["participant", "round", "trial"],
    )
    return frame.assign(
        time_condition=np.where(frame["round"] % 2, "limited", "unlimited"),
        arm=rng.permutation(np.arange(len(frame)) % 3 + 1),
        reward=rng.integers(30, 70, len(frame)),
        rt_ms=rng.integers(2500, 7000, len(frame)) / 10,
    )


def set_cells(frame, rows, **values):
    """Return a copy of `frame` with `values` in `rows`."""
    frame = frame.astype(dict.fromkeys(values, object))
    for name, value in values.items():
        frame.loc[rows, name] = value
    return frame


def assert_same_trials(trials, expected):
    """Compare what the analyses use, which excludes the logged round and trial numbers."""
    pd.testing.assert_frame_equal(trials[KEYS + OUTCOMES], expected[KEYS + OUTCOMES])


def get_fates(study):
    return dict(zip(study.account["fate"], study.account["rows"], strict=True))
