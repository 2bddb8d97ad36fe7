"""Simulated studies with known parameters, generated independently of `analysis.simulation`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis.reading import as_trials
from models.agents.lba import simulate_responses
from models.agents.rewards import select_chosen
from models.bmt import Bmt
from models.likelihoods.trial_lba import TERMS

ARM_MEANS = np.array([-10, -3, 3, 10])
TRIALS_PER_ROUND = 20

# The paper's weights on mean and uncertainty, with a habit that is stronger under the deadline.
CHOICE_WEIGHTS = ((0.11, -0.10, 0.8, 0.3), (0.19, 0.26, 0.4, 0.2))
CHOICE_SDS = (0.04, 0.08, 0.3, 0.1)
# The intercept, then slopes on relative mean, relative uncertainty and repeating.
RT_WEIGHTS = ((5.0, -0.004, 0.02, -0.1), (5.4, -0.01, 0.03, -0.2))
RT_SDS = (0.3, 0.003, 0.01, 0.08)

# In the order of TERMS: τ is about 60 and 80 ms, and 2% of responses are contaminants.
LBA_WEIGHTS = (
    (0.06, -0.05, 0.6, 0.2, 1.6, np.log(0.15), 0.0, -4.0, -0.4),
    (0.10, 0.13, 0.3, 0.2, 1.2, np.log(0.22), 0.0, -4.0, -0.6),
)
LBA_SDS = (0.02, 0.04, 0.2, 0.06, 0.3, 0.2, 0, 0, 0)


def _draw_rounds(participant_count: int, round_count: int, rng: np.random.Generator) -> tuple:
    """Return each round's participant index, condition index (0 is limited) and rewards."""
    participant, round_index = np.divmod(np.arange(participant_count * round_count), round_count)
    shift = rng.uniform(30, 60, (len(participant), 1, 1))
    rewards = rng.normal(shift + ARM_MEANS, 7, (len(participant), TRIALS_PER_ROUND, 4))
    return participant, round_index % 2, rewards


def _draw_weights(
    means: Sequence, sds: Sequence, participant_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return shape (participants, 2 conditions, terms). Differences have half the SD."""
    average, difference = rng.standard_normal((2, participant_count, 1, len(sds))) * sds
    return np.array(means) + average + difference / 2 * [[-0.5], [0.5]]


def _build_trial_table(
    participant: np.ndarray, arm: np.ndarray, rewards: np.ndarray, rt_ms: np.ndarray
) -> pd.DataFrame:
    round_index = np.arange(len(arm)).repeat(TRIALS_PER_ROUND)
    columns = {
        "participant": [f"sim{p}" for p in participant.repeat(TRIALS_PER_ROUND)],
        "round": round_index + 1,
        "trial": np.arange(arm.size) % TRIALS_PER_ROUND + 1,
        "time_condition": np.array(["limited", "unlimited"])[round_index % 2],
        "arm": arm.ravel() + 1,
        "reward": select_chosen(rewards, arm).ravel(),
        "rt_ms": rt_ms.ravel(),
    }
    constants = {"design_mean": 45.0, "design_variance": 55.0, "source": "simulated"}
    return as_trials(pd.DataFrame(columns | constants))


def simulate_softmax_study(
    weights: Sequence, participant_count: int, round_count: int, seed: int
) -> pd.DataFrame:
    """Simulate in plain NumPy. `weights` are the group's four, in limited then unlimited rounds."""
    rng = np.random.default_rng(seed)
    participant, condition, rewards = _draw_rounds(participant_count, round_count, rng)
    beta = _draw_weights(weights, CHOICE_SDS, participant_count, rng)[participant, condition]
    gamma = _draw_weights(RT_WEIGHTS, RT_SDS, participant_count, rng)[participant, condition]
    beta, gamma = beta.T[..., None], gamma.T
    m, v, repeat, trace = (np.full((len(rewards), 4), x) for x in (45.0, 55.0, 0.0, 0.0))
    arms, log_rts = [], []
    for trial in range(TRIALS_PER_ROUND):
        value = beta[0] * m + beta[1] * np.sqrt(v) + beta[2] * repeat + beta[3] * trace
        arms.append((value + rng.gumbel(size=value.shape)).argmax(axis=1))
        chosen = np.eye(4)[arms[-1]]
        contrast = chosen - (1 - chosen) / 3
        x = [(contrast * m).sum(1), (contrast * np.sqrt(v)).sum(1), (chosen * repeat).sum(1)]
        log_rts.append(rng.normal(gamma[0] + (gamma[1:] * x).sum(axis=0), 0.45))
        gain = chosen * v / (v + 1)
        m, v = m + gain * (rewards[:, trial] - m), v * (1 - gain)
        repeat, trace = chosen, 0.6 * trace + chosen
    return _build_trial_table(participant, np.transpose(arms), rewards, np.exp(log_rts).T - 1)


def simulate_lba_study(
    weights: Sequence, participant_count: int, round_count: int, seed: int
) -> pd.DataFrame:
    """Simulate with `models.agents.lba`, whose race is tested against the LBA's closed form."""
    rng = np.random.default_rng(seed)
    participant, condition, rewards = _draw_rounds(participant_count, round_count, rng)
    drawn = _draw_weights(weights, LBA_SDS, participant_count, rng)
    drawn[..., TERMS.index("logit_tau")] += rng.normal(0, 0.3, (participant_count, 1))
    by_term = dict(zip(TERMS, drawn[participant, condition].T, strict=True))
    arm, rt_s = simulate_responses(rewards, by_term, np.exp(by_term["log_pace"]) / 2, Bmt(), rng)
    return _build_trial_table(participant, arm, rewards, np.maximum(rt_s * 1000 - 1, 0))
