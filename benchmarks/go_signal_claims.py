"""Measure each claim of Masís et al., and the conditions under which it holds."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from analysis.formatting import format_number
from analysis.go_signal import paper_simulations
from analysis.go_signal.paper_simulations import OPTIMAL_RULE, PaperConfig
from models.go_signal import fixed_bound
from models.go_signal.learning import LearningRule
from models.go_signal.simulation import Agent, simulate, trace
from models.go_signal.update import Filter

CONFIG = PaperConfig()
Rows = Iterator[tuple[str, Iterable[float]]]


def measure_stopping() -> Rows:
    rng, lags, peak_ratios = np.random.default_rng(0), [], []
    for _ in range(300):
        path = trace(Agent(1, 0), rng.standard_normal(12_000))
        rate = path.rate[: path.stop + 1]
        lags.append(path.stop - rate.argmax())
        peak_ratios.append(rate[-1] / rate.max())
    yield (
        "λ = 0: steps past the peak rate; share of that peak",
        [np.mean(lags), np.mean(peak_ratios)],
    )
    times_s = [simulate(Agent(1, p), 10_000, rng).time_s.mean() for p in (0, 0.1, 1, 100)]
    yield "Mean DT at λ = 0, 0.1, 1, 100", times_s
    optimal_s = fixed_bound.compute_mean_time_s(
        fixed_bound.compute_optimal_threshold(1, CONFIG.delays), 1
    )
    agents = [Agent(1, 1e9, gains=Filter(step_s)) for step_s in (1e-3, 1e-4)]
    ratios = [simulate(agent, 20_000, rng).time_s.mean() / optimal_s for agent in agents]
    yield "λ = 1e9: DT over optimal, steps of 1 and 0.1 ms", ratios


def measure_distribution_fits() -> Rows:
    for snr in (0.1, 1):
        fits, _ = paper_simulations.fit_decision_times(replace(CONFIG, snr=snr))
        yield f"Largest KS at SNR {snr}: all, correct, error", fits.groupby("trials")["ks"].max()


def measure_speed_accuracy() -> Rows:
    points = paper_simulations.simulate_speed_accuracy(CONFIG)
    go_signal_points = points[points["model"] == "go signal"]
    ratios = go_signal_points["time_over_delay"] / go_signal_points["optimal_time_over_delay"]
    yield "Minimum DT over the optimal curve's", [ratios.min()]
    for snr in (1e-3, 1e-4):
        rows = points[(points["snr"] == snr) & ~points["lambda"].isin([0.03, 0.3, 1])]
        yield f"DT/D at SNR {snr}: λ = 0, 0.01, 0.1, 10; the rivals", rows["time_over_delay"]
    threshold = fixed_bound.compute_penalty_threshold(1e-4, CONFIG.delays, q=1)
    yield "DT/D at SNR 0.0001 with q = 1", [fixed_bound.compute_mean_time_s(threshold, 1e-4) / 5]


def measure_learning() -> Rows:
    policies = [OPTIMAL_RULE, 0.0, 0.1, 10.0, "error penalty", "temporal uncertainty"]
    agent_labels = "optimal; λ = 0, 0.1, 10; penalty; uncertainty"
    runs = [paper_simulations.simulate_learners(CONFIG, policy) for policy in policies]
    yield f"Trials until SNR 1: {agent_labels}", [(r.snr < 1).sum(axis=0).mean() for r in runs]
    first_trials = [(r.error_probability[0].mean(), r.time_s[0].mean()) for r in runs]
    rates = np.array(
        [fixed_bound.compute_reward_rate(*pair, CONFIG.delays) for pair in first_trials]
    )
    yield "Reward rate on the first trial, over optimal", rates / rates[0]
    clock_s = np.arange(5001.0)
    rewards = np.array([r.interpolate_reward(clock_s).mean(axis=0) for r in runs])
    gains = rewards[1:4] - rewards[0]
    yield "Largest deficit; when repaid (s)", [gains.min(), clock_s[gains.min(axis=0) < 0].max()]
    yield "Reward by 5,000 s", rewards[:, -1]
    for name, config, end_s in (
        ("starting at SNR 1", replace(CONFIG, learning_rule=LearningRule(start_snr=1)), 5000),
        ("by 50,000 s", replace(CONFIG, learning_trial_count=10_000, run_count=20), 50_000),
    ):
        final_rewards = [
            paper_simulations.simulate_learners(config, p).interpolate_reward([end_s]).mean()
            for p in policies[:4]
        ]
        yield f"Reward {name}: optimal; λ = 0, 0.1, 10", final_rewards


def main() -> None:
    print("| Measure | Values |\n|-|-|")
    for measure in (
        measure_stopping,
        measure_distribution_fits,
        measure_speed_accuracy,
        measure_learning,
    ):
        for name, values in measure():
            print(
                f"| {name} | {'; '.join(format_number(value, 4) for value in values)} |", flush=True
            )


if __name__ == "__main__":
    main()
