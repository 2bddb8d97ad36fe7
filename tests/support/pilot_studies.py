"""Simulated pilots and studies with a known truth, against which forecasts are checked."""

from collections.abc import Callable

import numpy as np
from scipy import stats

from analysis.parallel import derive_seed
from analysis.pilot.cohort import generate_rounds
from analysis.pilot.effects import ALPHA, estimate_effects, estimate_uncertainty_effect
from analysis.pilot.pilot_data import extract_pilot_data
from analysis.pilot.timing import SLOWEST_QUANTILE, MeasuredTiming
from analysis.simulation import BUNDLED, simulate_trials
from models.lateness import RtQuantiles, compute_log_quantiles
from models.population import Population
from stimuli.design import Design, load_design

NO_EFFECT = Population(*(trait._replace(limited=trait.unlimited) for trait in BUNDLED))
PILOTED_MS = np.array([ms or np.inf for ms in load_design("deadline-sweep").deadlines_ms.values()])
HELD_OUT_MS = (160, 250, 500, 800)  # the first and last lie outside PILOTED_MS
PILOT_SIZE, TRIAL_COUNT = 10, 80
# (participant count, deadlines, rng) -> RTs in ms, of shape (participants, deadlines, TRIAL_COUNT)
RtGenerator = Callable[[int, np.ndarray, np.random.Generator], np.ndarray]


def simulate_bundled(n: int, deadlines_ms: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    traits = BUNDLED.draw_traits(n, {str(ms): ms for ms in deadlines_ms}, rng)
    rounds = generate_rounds(Design(repetitions=1), n, int(rng.integers(2**32)))
    rts_ms = [rounds.simulate(BUNDLED, x, int(rng.integers(2**32)))[1] for x in traits.T]
    return np.reshape(rts_ms, (len(deadlines_ms), n, TRIAL_COUNT)).swapaxes(0, 1)


def simulate_diffusion(n: int, deadlines_ms: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shifted Wald RTs. The bound is lowered only once the deadline nears the unhurried RT."""
    t0_ms, base_ms, margin = rng.gamma([16, 4, 25], [6, 55, 0.022], (n, 1, 1, 3)).T.swapaxes(1, 3)
    mean_ms = np.clip(margin * deadlines_ms[:, None] - t0_ms, 0.25 * base_ms, base_ms)
    shape = 2 * mean_ms**2 / base_ms  # a lower bound at the same drift
    return t0_ms + rng.wald(mean_ms, shape, (n, len(deadlines_ms), TRIAL_COUNT))


def simulate_two_groups(n: int, deadlines_ms: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Ex-Gaussian RTs with lapses of attention. One participant in five ignores the deadline."""
    size = (n, len(deadlines_ms), TRIAL_COUNT)
    scale, adapts = rng.lognormal(0, 0.25, (n, 1, 1)), rng.random((n, 1, 1)) < 0.8
    speedup = np.where(adapts, np.minimum(deadlines_ms[:, None] / 900, 1) ** 0.6, 1)
    rt_ms = scale * speedup * (rng.normal(220, 35, size) + rng.exponential(90, size))
    return rt_ms + (rng.random(size) < 0.02) * rng.exponential(600, size)


def simulate_guessers(n: int, deadlines_ms: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Gamma RTs that never speed up, mixed with more fast guesses as the deadline shortens."""
    size = (n, len(deadlines_ms), TRIAL_COUNT)
    base_ms, gain = rng.uniform(180, 520, (n, 1, 1)), rng.uniform(1, 4, (n, 1, 1))
    is_guess = rng.random(size) < 1 - np.exp(-gain * (base_ms / deadlines_ms[:, None]) ** 2)
    return np.where(is_guess, rng.uniform(30, 210, size), rng.gamma(4, base_ms / 4, size))


RT_GENERATORS: dict[str, RtGenerator] = {  # each key seeds its generator
    "bundled": simulate_bundled,
    "diffusion": simulate_diffusion,
    "two_groups": simulate_two_groups,
    "guessers": simulate_guessers,
}


def measure_coverage(name: str, pilot_count: int, truth_size: int = 20_000) -> list[dict]:
    """Return, for each of HELD_OUT_MS, how often the pilots' intervals hold the true late rate."""
    generate, rng = RT_GENERATORS[name], np.random.default_rng(derive_seed(0, name))
    held_out_ms = np.array(HELD_OUT_MS, float)
    rates = (generate(truth_size, held_out_ms, rng) > held_out_ms[:, None]).mean(axis=2)
    truth = np.array([rates.mean(axis=0), np.quantile(rates, SLOWEST_QUANTILE, axis=0)]).T
    intervals, truncated_rates = [], []
    for seed in range(pilot_count):
        rt_ms = generate(PILOT_SIZE, PILOTED_MS, rng)
        counts = np.full(rt_ms.shape[:2], TRIAL_COUNT)
        timing = MeasuredTiming(RtQuantiles(PILOTED_MS, compute_log_quantiles(rt_ms), counts), seed)
        draws = [[x.overall, x.slowest] for x in map(timing.draw_late_rates, HELD_OUT_MS)]
        intervals.append(np.quantile(draws, [0.025, 0.5, 0.975], axis=-1))
        truncated_rates.append([(rt_ms[:, -1] > ms).mean() for ms in HELD_OUT_MS])
    low, median, high = np.swapaxes(intervals, 0, 1)
    coverage = ((low <= truth) & (truth <= high)).mean(axis=0)
    return [
        {
            "deadline_ms": deadline_ms,
            "truth": truth[index, 0],
            "estimate": np.median(median[:, index, 0]),
            "low": np.median(low[:, index, 0]),
            "high": np.median(high[:, index, 0]),
            "truncated": np.median(truncated_rates, axis=0)[index],
            "coverage": coverage[index, 0],
            "slowest_coverage": coverage[index, 1],
        }
        for index, deadline_ms in enumerate(HELD_OUT_MS)
    ]


def measure_detection_rates(
    design: Design, agents: Population, n: int, study_count: int
) -> np.ndarray:
    """Return the proportion of studies of `n` agents with a significant test, per measure."""
    statistics = []
    for study in range(study_count):
        rng, played = np.random.default_rng(derive_seed(1, n, study)), []
        for traits in agents.draw_traits(n, design.deadlines_ms, rng).T:
            rounds = generate_rounds(design, n, int(rng.integers(2**32)))
            arms = agents.simulate_choices(rounds.make_batch(traits), rng)
            played.append(rounds.apply_choices(arms))
        estimates, sds = estimate_effects(*played)
        statistics.append(estimates / sds * np.sqrt(n))
    return (np.abs(statistics) > stats.t.isf(ALPHA / 2, n - 1)).mean(axis=0)


def compare_uncertainty_fits(agents: Population, n: int, seed: int) -> np.ndarray:
    """Return the uncertainty effect with its 95% interval: approximated, then sampled."""
    from analysis.softmax import softmax_regression

    trials = simulate_trials(Design(), n, seed, agents)
    effect, error = estimate_uncertainty_effect(*extract_pilot_data(trials, Design()).played)
    margin = error * stats.t.isf(ALPHA / 2, n - 1)
    rows = softmax_regression(trials, models=["softmax_habit"]).set_index(["condition", "term"])
    sampled = rows.loc[("unlimited-limited", "uncertainty"), ["estimate", "low", "high"]]
    return np.array([[effect, effect - margin, effect + margin], sampled.to_numpy(float)])
