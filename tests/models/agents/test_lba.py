import numpy as np

from models.agents.lba import simulate_responses
from models.bmt import Bmt

RACE = {"drift": 2, "log_pace": 0, "logit_start": 0, "logit_stray": -50, "logit_tau": 0}


def test_forced_arm_is_chosen_and_learned_from_and_has_no_rt():
    rewards, forced_arms = np.full((30, 2, 3), 90.0), np.tile([2, -1], (30, 1))
    rng, weights = np.random.default_rng(0), RACE | {"mean": 1}
    arms, rt = simulate_responses(rewards, weights, np.ones(30), Bmt(), rng, forced_arms)
    assert np.all(arms == 2)
    assert np.isnan(rt[:, 0]).all() and np.all(rt[:, 1] > 0.5)  # τ is half the pace
