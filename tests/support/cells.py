"""Random assignments of trials to cells, for the tests of the likelihoods."""

import numpy as np
from hypothesis import strategies as st

from models.inference.hierarchical_model import Cells

SEEDS = st.integers(0, 2**32 - 1)


def draw_cells(trial_count, rng):
    """Assign each trial to one of 3 participants and one of 2 time conditions."""
    return Cells(rng.integers(3, size=trial_count), rng.integers(2, size=trial_count), 3, 2)


def sum_by_cell(values, cells):
    """Sum (trials, terms) to (conditions, terms, participants)."""
    total = np.zeros((cells.condition_count, values.shape[1], cells.participant_count))
    np.add.at(total, (cells.condition, slice(None), cells.participant), values)
    return total
