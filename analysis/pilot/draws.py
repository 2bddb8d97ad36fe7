"""Monte Carlo draws of a planned study's outcomes, effects and time outside trials."""

import numpy as np
from scipy import stats

from analysis.parallel import derive_seed
from analysis.pilot.calibration import PUBLISHED_SAMPLE_SIZE, Calibration
from analysis.pilot.pilot_data import PilotData
from analysis.pilot.prediction import Prediction
from analysis.pilot.timing import DRAW_COUNT, PRIOR_DF, compute_sample_sd, draw_mean_errors, pool_sd
from models.lateness import compute_condition_weights, get_midpoint_levels
from models.population import draw_waits_s
from models.pressure import DEFAULT_PRESSURE_CURVE
from stimuli.design import Design

EXTRAPOLATION_PRIOR_SD = 0.35  # of the log of an effect's size, per e-fold of extrapolation
_PRACTICE_RT_MS = 250


def compute_extrapolation(observed_ms: np.ndarray, deadline_ms: float) -> float:
    """Return the e-folds by which `deadline_ms` lies outside the finite `observed_ms`."""
    finite = observed_ms[np.isfinite(observed_ms)]
    if not (len(finite) and np.isfinite(deadline_ms)):
        return float(deadline_ms not in observed_ms)
    return abs(np.log(deadline_ms / np.clip(deadline_ms, finite[0], finite[-1])))


def _draw_effect_factors(calibration: Calibration, deadline_ms: float, seed: int) -> np.ndarray:
    """Draw log-normal factors on the agents' effect, whose SD grows with the extrapolation."""
    # A stream's name is part of its seed: renaming "doubt" or "levels" changes the results.
    normal = np.random.default_rng(derive_seed(seed, "doubt")).standard_normal(DRAW_COUNT // 2)
    distance = min(compute_extrapolation(calibration.deadlines_ms, deadline_ms), 2)
    return np.exp(EXTRAPOLATION_PRIOR_SD * distance * np.concatenate([normal, -normal]))


def draw_outcomes(
    planned: Prediction, calibration: Calibration, deadline_ms: float, design: Design, seed: int
) -> np.ndarray:
    """Draw the mean reward, entropy, and bonus with no late trial: shape (3, draws)."""
    means = planned.outcomes[np.searchsorted(planned.rts.deadlines_ms, deadline_ms)]
    weights = compute_condition_weights(
        calibration.deadlines_ms, deadline_ms, DEFAULT_PRESSURE_CURVE
    )
    errors = draw_mean_errors(calibration.outcome_sample_size, derive_seed(seed, "levels"))
    factors = _draw_effect_factors(calibration, deadline_ms, seed)
    draws = (
        (means + weights @ calibration.outcome_offsets)[:, None]
        + np.outer(weights @ calibration.outcome_sds, errors)
        + np.outer(means - planned.outcomes[-1], factors - 1)
    )
    upper_bounds = [np.inf, np.log(design.n_arms), design.payment.max_bonus]
    return np.clip(draws.T, [-np.inf, 0, 0], upper_bounds).T


def draw_effects(
    planned: Prediction, calibration: Calibration, deadline_ms: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Draw each effect, and the SD of participants' differences: each (MEASURES, draws)."""
    index = np.searchsorted(planned.rts.deadlines_ms, deadline_ms)
    weights = compute_condition_weights(
        calibration.deadlines_ms, deadline_ms, DEFAULT_PRESSURE_CURVE
    )
    rng, levels = (
        np.random.default_rng(derive_seed(seed, "effects")),
        get_midpoint_levels(DRAW_COUNT),
    )
    effects = (
        np.outer(planned.effects[index], _draw_effect_factors(calibration, deadline_ms, seed))
        + (weights @ calibration.effect_offsets)[:, None]
        + np.outer(weights @ calibration.effect_errors, stats.norm.ppf(rng.permutation(levels)))
    )
    df = calibration.effect_sample_size - 1 + PRIOR_DF
    factors = np.sqrt(df / stats.chi2.ppf(rng.permutation(levels), df))
    return effects, np.outer(planned.effect_sds[index] * calibration.sd_ratios, factors)


def draw_overhead_s(design: Design, pilot: PilotData | None, seed: int) -> np.ndarray:
    """Draw the mean time that a run spends outside its main trials."""
    intro_s, pause_s = draw_waits_s(100_000, np.random.default_rng(0))
    relative_sd = pause_s.std() / pause_s.mean()
    errors = draw_mean_errors(PUBLISHED_SAMPLE_SIZE, derive_seed(seed, "waits"))
    intro_s, pause_s = np.outer([intro_s.mean(), pause_s.mean()], np.exp(relative_sd * errors))
    if pilot and pilot.pauses_s.any():
        n, mean_s = len(pilot.pauses_s), pilot.pauses_s.mean()
        sd = pool_sd(compute_sample_sd(pilot.pauses_s / mean_s), n, relative_sd)
        pause_s = mean_s * np.exp(sd * draw_mean_errors(n, derive_seed(seed, "waits")))
    round_count = 2 * (design.repetitions * len(design.payoffs) + bool(design.practice_trials))
    practice_s = 2 * design.practice_trials * (design.feedback_ms + _PRACTICE_RT_MS) / 1000
    return intro_s + practice_s + (round_count - 1) * pause_s
