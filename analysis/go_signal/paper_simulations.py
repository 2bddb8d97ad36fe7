"""The simulations behind the four figures of Masís et al., each as a table."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import scipy.stats
from scipy.special import expit

from analysis.parallel import derive_seed, map_parallel
from models.go_signal import fixed_bound
from models.go_signal.learning import LearningRule, LearningRuns, simulate_learning
from models.go_signal.simulation import Agent, Trials, simulate, trace
from models.go_signal.update import DEFAULT_FILTER, Delays

OPTIMAL_RULE = "reward-rate optimal"
HORIZON_S = 5000.0


@dataclass(frozen=True)
class PaperConfig:
    """The paper gives none of these values, so they are ours."""

    snr: float = 1.0  # Figs. 1 and 2
    snrs: tuple[float, ...] = (1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30)  # Fig. 3
    learning_rule: LearningRule = field(default_factory=LearningRule)  # Fig. 4
    priorities: tuple[float, ...] = (0, 0.01, 0.03, 0.1, 0.3, 1, 10)
    delays: Delays = field(default_factory=Delays)
    trial_count: int = 10_000  # at each point of Figs. 2 and 3
    learning_trial_count: int = 1000
    run_count: int = 100
    seed: int = 0

    def create_rng(self, *names: object) -> np.random.Generator:
        names = tuple(float(name) if isinstance(name, int) else name for name in names)
        return np.random.default_rng(derive_seed(self.seed, *names))


def trace_trial(config: PaperConfig) -> pd.DataFrame:
    """Trace one evidence path under each λ, until just after the last decision (Fig. 1)."""
    gains = DEFAULT_FILTER
    noise = config.create_rng("trial").standard_normal(round(gains.cap_s / gains.step_s))
    traces = {p: trace(Agent(config.snr, p, config.delays), noise) for p in config.priorities}
    last_stop = max(len(noise) if path.stop is None else path.stop for path in traces.values())
    frames = []
    for priority, path in traces.items():
        frame = pd.DataFrame(path._asdict()).head(round(1.15 * last_stop) + 5)
        frame.insert(0, "lambda", priority)
        frame.insert(4, "p_correct", expit(frame["confidence"]))
        frame.insert(4, "p_a", expit(np.sign(frame["evidence"]) * frame["confidence"]))
        frame.insert(6, "bits", np.diff(frame["total_bits"], prepend=0))
        frames.append(frame.assign(decision=frame.index == path.stop))
    return pd.concat(frames, ignore_index=True).rename(columns={"rate": "bits_per_s"})


def _simulate_trials(config: PaperConfig, snr: float, priority: float) -> Trials:
    agent = Agent(snr, priority, config.delays)
    return simulate(agent, config.trial_count, config.create_rng(snr, priority), threads=1)


def fit_decision_times(config: PaperConfig) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return inverse-Gaussian fits and histograms, by λ and correctness (Fig. 2)."""
    fits, histograms = [], []
    tasks = [(config, config.snr, priority) for priority in config.priorities]
    for priority, trials in zip(
        config.priorities, map_parallel(_simulate_trials, tasks, "Figure 2"), strict=True
    ):
        # Bins span whole numbers of steps, to avoid aliasing.
        step_s = DEFAULT_FILTER.step_s
        bin_steps = np.ceil(np.quantile(trials.time_s, 0.998) / step_s / 40)
        edges_s = step_s * (0.5 + bin_steps * np.arange(41))
        centres_s = (edges_s[1:] + edges_s[:-1]) / 2
        masks = {"all": trials.time_s > 0, "correct": trials.correct, "error": ~trials.correct}
        for kind, mask in masks.items():
            time_s, key = trials.time_s[mask], {"lambda": priority, "trials": kind}
            row = key | {"n": len(time_s), "capped": trials.capped[mask].sum()}
            if len(np.unique(time_s)) > 1:
                mu, _, shape_s = scipy.stats.invgauss.fit(time_s, floc=0)
                distribution = scipy.stats.invgauss(mu, scale=shape_s)
                ks = scipy.stats.ks_1samp(time_s, distribution.cdf, method="asymp").statistic
                row |= {"mean_s": mu * shape_s, "shape_s": shape_s, "ks": ks}
                density = np.histogram(time_s, edges_s)[0] / len(time_s) / np.diff(edges_s)
                curves = {"density": density, "fitted": distribution.pdf(centres_s)}
                histograms.append(pd.DataFrame(key | {"time_s": centres_s} | curves))
            fits.append(row)
    columns = ["lambda", "trials", "n", "capped", "mean_s", "shape_s", "ks"]
    empty_histograms = pd.DataFrame(columns=["lambda", "trials", "time_s", "density", "fitted"])
    return pd.DataFrame(fits, columns=columns), pd.concat(
        histograms or [empty_histograms], ignore_index=True
    )


def _simulate_point(config: PaperConfig, snr: float, priority: float) -> dict:
    trials = _simulate_trials(config, snr, priority)
    # The observer's confidence is calibrated, so it gives the error rate with lower variance.
    error_rate, sqrt_count = (
        fixed_bound.compute_error_rate(trials.confidence),
        np.sqrt(config.trial_count),
    )
    return {
        "model": "go signal",
        "lambda": priority,
        "snr": snr,
        "error_rate": error_rate.mean(),
        "error_rate_se": error_rate.std() / sqrt_count,
        "time_s": trials.time_s.mean(),
        "time_s_se": trials.time_s.std() / sqrt_count,
        "capped": trials.capped.sum(),
    }


def simulate_speed_accuracy(config: PaperConfig) -> pd.DataFrame:
    """Return error rate and decision time by SNR, for each λ and threshold rule (Fig. 3)."""
    tasks = [(config, snr, priority) for priority in config.priorities for snr in config.snrs]
    frames = [pd.DataFrame(map_parallel(_simulate_point, tasks, "Figure 3"))]
    snrs = np.array(config.snrs, float)
    for name, rule in fixed_bound.THRESHOLD_RULES.items():
        threshold = rule(snrs, config.delays)
        error_rate, time_s = (
            fixed_bound.compute_error_rate(threshold),
            fixed_bound.compute_mean_time_s(threshold, snrs),
        )
        columns = {"model": name, "snr": snrs, "error_rate": error_rate, "time_s": time_s}
        frames.append(pd.DataFrame(columns))
    points = pd.concat(frames, ignore_index=True)
    points["time_over_delay"] = points["time_s"] / config.delays.after_error_s
    points["optimal_time_over_delay"] = fixed_bound.compute_optimal_curve(points["error_rate"])
    return points


def simulate_learners(config: PaperConfig, policy: float | str) -> LearningRuns:
    """Simulate learners; `policy` is λ or a key of `THRESHOLD_RULES`."""
    rule = fixed_bound.THRESHOLD_RULES[policy] if isinstance(policy, str) else policy
    sizes = config.learning_trial_count, config.run_count
    return simulate_learning(
        rule, config.learning_rule, config.delays, *sizes, config.create_rng("learn", policy)
    )


def simulate_learning_curves(config: PaperConfig) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return means over runs by trial, and cumulative reward by elapsed time (Fig. 4)."""
    policies: list[float | str] = [*config.priorities, *fixed_bound.THRESHOLD_RULES]
    tasks = [(config, policy) for policy in policies]
    runs_by_policy = dict(
        zip(policies, map_parallel(simulate_learners, tasks, "Figure 4"), strict=True)
    )
    horizon_s = min(HORIZON_S, *(runs.clock_s[-1].min() for runs in runs_by_policy.values()))
    clock_s = np.linspace(0, horizon_s, 501)
    optimal_reward = runs_by_policy[OPTIMAL_RULE].interpolate_reward(clock_s)
    by_trial, by_clock = [], []
    for policy, runs in runs_by_policy.items():
        is_fixed_bound = isinstance(policy, str)
        key = {
            "model": policy if is_fixed_bound else "go signal",
            "lambda": np.nan if is_fixed_bound else policy,
        }
        error_rate, time_s = runs.error_probability.mean(axis=1), runs.time_s.mean(axis=1)
        trial_columns = {
            "trial": np.arange(1, len(error_rate) + 1),
            "snr": runs.snr.mean(axis=1),
            "error_rate": error_rate,
            "time_s": time_s,
            "time_over_delay": time_s / config.delays.after_error_s,
            "reward_rate": fixed_bound.compute_reward_rate(error_rate, time_s, config.delays),
            "reward": (1 - error_rate).cumsum(),
            "capped": runs.capped.sum(axis=1),
        }
        reward = runs.interpolate_reward(clock_s)
        clock_columns = {
            "clock_s": clock_s,
            "reward": reward.mean(axis=0),
            "reward_se": reward.std(axis=0) / np.sqrt(config.run_count),
            "gain": reward.mean(axis=0) - optimal_reward.mean(axis=0),
        }
        by_trial.append(pd.DataFrame(key | trial_columns))
        by_clock.append(pd.DataFrame(key | clock_columns))
    return pd.concat(by_trial, ignore_index=True), pd.concat(by_clock, ignore_index=True)
