"""The offset of participants' behaviour from the agents', with its uncertainty.

A forecast is the agents' behaviour on the planned design, plus the offset of the pilot's
participants from agents on the pilot's design. So it follows the pilot where that has data,
whichever model people follow, and the agents only transfer it to other designs and deadlines.
"""

from dataclasses import dataclass

import numpy as np

from analysis.pilot.cohort import PlayedRounds
from analysis.pilot.effects import compute_outcomes, estimate_effects
from analysis.pilot.prediction import Prediction, predict_behaviour
from analysis.pilot.timing import PRIOR_DF, compute_sample_sd, pool_sd
from analysis.simulation import compute_reward_scale
from models.population import Agents
from models.pressure import PUBLISHED_DEADLINE_MS
from stimuli.design import Design

PUBLISHED_SAMPLE_SIZE = 99
# The prior SD of a lab's effect around the bundled one, as Cohen's d. A pilot of ten has about
# the same standard error, so the two are weighted by their precision.
EFFECT_PRIOR_SD = 0.3


@dataclass(frozen=True)
class Calibration:
    """The first axis is `deadlines_ms`, ascending. The last holds the three outcomes or effects."""

    deadlines_ms: np.ndarray
    outcome_sample_size: int
    outcome_offsets: np.ndarray
    outcome_sds: np.ndarray  # between participants
    effect_sample_size: int
    effect_offsets: np.ndarray
    effect_errors: np.ndarray
    sd_ratios: np.ndarray  # (3,): the participants' SD of each effect over the agents'


def calibrate_to_published(planned: Prediction) -> Calibration:
    """Return zero offsets, since the agents were fitted to that sample, with its sampling error."""
    n = min(PUBLISHED_SAMPLE_SIZE, planned.agent_count)
    index = int(np.searchsorted(planned.rts.deadlines_ms, PUBLISHED_DEADLINE_MS))
    errors = np.outer([1, 0], planned.effect_sds[index] / np.sqrt(n))
    deadlines_ms, offsets = np.array([PUBLISHED_DEADLINE_MS, np.inf]), np.zeros((2, 3))
    sds = planned.outcome_sds[[index, -1]]
    return Calibration(deadlines_ms, n, offsets, sds, n, offsets, errors, np.ones(3))


def calibrate_to_pilot(
    played: list[PlayedRounds],
    deadlines_ms: np.ndarray,
    design: Design,
    planned: Prediction,
    agents: Agents,
    seed: int,
) -> Calibration:
    """Compare `played` with agents who are scored on the same trials of the pilot's design."""
    pilot_design, is_scored = played[0].design, played[0].is_scored
    simulated_ms = np.unique([*deadlines_ms, PUBLISHED_DEADLINE_MS, np.inf])
    reference = predict_behaviour(pilot_design, simulated_ms, agents, seed, is_scored)
    indices = np.searchsorted(simulated_ms, deadlines_ms)
    reward_ratio = compute_reward_scale(design) / compute_reward_scale(pilot_design)

    outcomes = np.array([compute_outcomes(rounds) for rounds in played])
    n, scale = outcomes.shape[2], np.array([reward_ratio, 1, 1])
    outcome_offsets = (outcomes.mean(axis=2) - reference.outcomes[indices]) * scale
    outcome_sds = pool_sd(compute_sample_sd(outcomes), n, reference.outcome_sds[indices]) * scale
    offsets = np.zeros_like(outcome_offsets)
    errors = np.tile(EFFECT_PRIOR_SD * planned.effect_sds.mean(axis=0), (len(offsets), 1))
    if np.isfinite(deadlines_ms[-1]) or len(deadlines_ms) == 1 or n == 1:  # no effect is estimable
        prior_n = calibrate_to_published(planned).effect_sample_size
        return Calibration(
            deadlines_ms, n, outcome_offsets, outcome_sds, prior_n, offsets, errors, np.ones(3)
        )

    observed, sds = np.array([estimate_effects(x, played[-1]) for x in played[:-1]]).swapaxes(0, 1)
    expected, expected_sds = reference.effects[indices[:-1]], reference.effect_sds[indices[:-1]]
    sds, scale = pool_sd(sds, n, expected_sds), np.array([reward_ratio, 1, 1 / reward_ratio])
    df = n - 1 + PRIOR_DF
    variance = (sds * scale) ** 2 / n * df / (df - 2)  # of Student's t
    weight = errors[:-1] ** 2 / np.maximum(errors[:-1] ** 2 + variance, 1e-300)
    offsets[:-1], errors[:-1] = weight * (observed - expected) * scale, np.sqrt(weight * variance)
    errors[-1] = errors[-2]
    ratios = np.divide(sds, expected_sds, out=np.ones_like(sds), where=expected_sds > 0).mean(0)
    return Calibration(deadlines_ms, n, outcome_offsets, outcome_sds, n, offsets, errors, ratios)
