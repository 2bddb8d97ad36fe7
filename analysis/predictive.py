"""Posterior predictive checks, in which fitted agents play the study's rounds from the start.

Each replay takes one posterior draw of every participant's weights, and new rewards. Agents learn
from their own choices, so errors accumulate as they would in a person. Forced trials are repeated
as they happened, and only the scored trials are measured.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from analysis.fit.data import ModelData
from analysis.fit.result import AnalysisResult
from analysis.fit.spec import index_cells
from analysis.fitted_agents import REPLAY_COUNT, Agent, Replay
from analysis.parallel import derive_seed
from analysis.reading import get_round_starts
from analysis.result import NotEstimable, make_result_table
from analysis.settings import estimate_bmt
from analysis.stats.measures import compute_entropy, compute_unshifted_reward
from models.agents.rewards import select_chosen

RT_QUANTILES = {"rt_q10": 0.1, "rt_q50": 0.5, "rt_q90": 0.9}
MEASURES = ("reward", "entropy", "repeat_rate", *RT_QUANTILES)
_DESIGN_COLUMNS = {"arm_mean", "arm_variance", "payoff_condition", "shift"}

type Measures = dict[str, np.ndarray]  # by time condition; `curve` is (conditions, trials)


@dataclass(frozen=True)
class PredictiveResult(AnalysisResult):
    observed: Measures = field(default_factory=dict)
    replays: dict[str, Measures] = field(default_factory=dict)  # by model; replays are axis 0


def run_predictive_check(
    data: ModelData, agents: Mapping[str, Agent], analysis: str, resamples_rewards: bool = False
) -> PredictiveResult:
    """Return rows named `model:measure`, with the replays' mean, central 95%, and `observed`."""
    study = ReplayableStudy(data, resamples_rewards)
    observed = study.compute_measures(study.arm, study.reward, study.rt_ms)
    replays, rows = {}, []
    for name, agent in agents.items():
        rng = np.random.default_rng(derive_seed(data.settings.seed, "replay", name))
        runs = [
            study.compute_measures(*study.simulate(agent, draw_index, rng))
            for draw_index in range(REPLAY_COUNT)
        ]
        replays[name] = {key: np.array([run[key] for run in runs]) for key in runs[0]}
        rows += [
            {"analysis": analysis, "condition": condition, "term": f"{name}:{measure}"}
            | {"estimate": x.mean(), "low": np.quantile(x, 0.025), "high": np.quantile(x, 0.975)}
            | {"observed": value}
            for measure in MEASURES
            if measure in replays[name]
            for condition, x, value in zip(
                data.conditions, replays[name][measure].T, observed[measure], strict=True
            )
            if np.isfinite(value)
        ]
    return PredictiveResult(make_result_table(rows), observed=observed, replays=replays)


def _infer_arm_distributions(trials: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each arm's mean, that mean's SD and a reward's SD, each of shape (rounds, arms).

    Our logs give the true values. For other tables they are inferred from the round's rewards.
    """
    starts, bmt = get_round_starts(trials), estimate_bmt(trials)
    round_number = pd.Series(starts.cumsum(), trials.index)
    rewards = trials["reward"].groupby([round_number, trials["arm"]], observed=False)
    total, count = rewards.sum().unstack().to_numpy(), rewards.count().unstack().to_numpy()
    between_variance = max(bmt.prior_variance - bmt.error_variance, bmt.prior_variance / 100)
    variance = 1 / (1 / between_variance + count / bmt.error_variance)
    mean = variance * (bmt.prior_mean / between_variance + total / bmt.error_variance)
    noise_variance = np.full(mean.shape, bmt.error_variance)
    if set(trials) >= _DESIGN_COLUMNS:
        rounds, arms = trials[starts], trials.groupby(["payoff_condition", "arm"], observed=False)
        true_mean, true_variance = (
            arms[name].mean().unstack().reindex(rounds["payoff_condition"]).to_numpy()
            for name in ("arm_mean", "arm_variance")
        )
        true_mean = true_mean + rounds[["shift"]].to_numpy()
        is_logged = np.isfinite(true_mean + true_variance)
        mean = np.where(is_logged, true_mean, mean)
        noise_variance = np.where(is_logged, true_variance, noise_variance)
        variance[is_logged] = 0
    return mean, np.sqrt(variance), np.sqrt(noise_variance)


class ReplayableStudy:
    """A study's rounds as arrays. Those named `scored_*` have one entry per scored trial.

    Where the table does not give the arms' true distributions, they are taken to be normal and
    constant within a round; or with `resamples_rewards`, rewards are resampled from the data.
    """

    def __init__(self, data: ModelData, resamples_rewards: bool = False) -> None:
        history, scored = data.history, data.scored_indices
        self.is_first, self.scored_indices = get_round_starts(history), scored
        self.starts = np.flatnonzero(self.is_first)
        self.lengths = np.diff(self.starts, append=len(history))
        self.scored_condition = index_cells(data.trials)[0].condition.astype(int)
        self.condition_count = len(data.conditions)
        # Only the rounds that have a scored trial are replayed.
        self.rounds, self.first_scored, self.scored_round = np.unique(
            (self.is_first.cumsum() - 1)[scored], return_index=True, return_inverse=True
        )
        self.scored_position = scored - self.starts[self.rounds][self.scored_round]
        self.round_condition = self.scored_condition[self.first_scored]
        if (self.scored_condition != self.round_condition[self.scored_round]).any():
            raise NotEstimable("agents cannot replay rounds in which the time condition changes")
        self.arm_distributions = _infer_arm_distributions(history)
        self.resamples_rewards = resamples_rewards and not set(history) >= _DESIGN_COLUMNS
        self.arm = history["arm"].cat.codes.to_numpy().astype(int)
        self.reward, self.rt_ms = history.reindex(columns=["reward", "rt_ms"]).to_numpy(float).T
        self.forced_arm = np.where(history.get("forced", 0) == 1, self.arm, -1)
        self.shift = self.reward - compute_unshifted_reward(history).to_numpy()

    def simulate(
        self, agent: Agent, draw_index: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the agent's arm, reward and RT in ms for each row of the history."""
        resampled = self._resample_rewards(rng) if self.resamples_rewards else None
        arm, (reward, rt_ms) = np.zeros_like(self.arm), np.full((2, len(self.arm)), np.nan)
        for length in np.unique(self.lengths[self.rounds]):
            has_length = self.lengths[self.rounds] == length
            rounds = self.rounds[has_length]
            mean, mean_sd, noise_sd = (values[rounds, None] for values in self.arm_distributions)
            shape = (len(rounds), length, mean.shape[2])
            rewards = rng.normal(mean, mean_sd) + noise_sd * rng.standard_normal(shape)
            rows = self.starts[rounds, None] + np.arange(length)
            rewards = rewards if resampled is None else resampled[rows]
            is_forced = self.forced_arm[rows] >= 0
            rewards[is_forced] = self.reward[rows][is_forced, None]
            replay = Replay(
                rewards, self.forced_arm[rows], self.first_scored[has_length], draw_index
            )
            arm[rows], simulated_rt_ms = agent(replay, rng)
            reward[rows] = select_chosen(rewards, arm[rows])
            rt_ms[rows] = np.nan if simulated_rt_ms is None else simulated_rt_ms
        return arm, reward, rt_ms

    def _resample_rewards(self, rng: np.random.Generator) -> np.ndarray:
        """Draw every arm's reward on every trial from its six nearest rewards in that round, which
        suits 0/1 rewards and drifting arms. With k rewards in the round, it is instead any reward
        of the study with probability 1 / (k + 1), since few rewards say little about an arm."""
        has_reward, count = np.isfinite(self.reward), len(self.arm)
        rewards = rng.choice(self.reward[has_reward], (count, self.arm_distributions[0].shape[1]))
        bounds = np.repeat([self.starts, self.starts + self.lengths], self.lengths, axis=1)
        for arm, column in enumerate(rewards.T):
            rows = np.flatnonzero(has_reward & (self.arm == arm))
            first, end = np.searchsorted(rows, bounds)
            low = np.clip(
                np.searchsorted(rows, np.arange(count)) - 3, first, np.maximum(end - 6, first)
            )
            index = low + (rng.random(count) * np.minimum(end - low, 6)).astype(int)
            is_local = rng.random(count) * (end - first + 1) > 1
            column[is_local] = self.reward[rows[index[is_local]]]
        return rewards

    def compute_measures(self, arm: np.ndarray, reward: np.ndarray, rt_ms: np.ndarray) -> Measures:
        """Measure the scored trials of arrays that have one entry per row of the history."""
        scored, condition, count = self.scored_indices, self.scored_condition, self.condition_count
        arm_count, max_length = self.arm_distributions[0].shape[1], self.scored_position.max() + 1
        reward, rt_ms = (reward - self.shift)[scored], rt_ms[scored]
        cell = self.scored_round * arm_count + arm[scored]
        arm_counts = np.bincount(cell, minlength=len(self.rounds) * arm_count).reshape(
            -1, arm_count
        )
        is_repeat = np.where(self.is_first, np.nan, arm == np.roll(arm, 1))[scored]
        curve_point = condition * max_length + self.scored_position
        measures = {
            "curve": _compute_means(reward, curve_point, count * max_length).reshape(count, -1),
            "reward": _compute_means(reward, condition, count),
            "entropy": _compute_means(compute_entropy(arm_counts), self.round_condition, count),
            "repeat_rate": _compute_means(is_repeat, condition, count),
        }
        if np.isfinite(rt_ms).any():
            has_rt = np.isfinite(self.rt_ms[scored])
            samples = [pd.Series(rt_ms[has_rt & (condition == index)]) for index in range(count)]
            quantiles = np.transpose([x.quantile(list(RT_QUANTILES.values())) for x in samples])
            measures |= dict(zip(RT_QUANTILES, quantiles, strict=True))
        return measures


def _compute_means(values: np.ndarray, group: np.ndarray, group_count: int) -> np.ndarray:
    is_valid = np.isfinite(values)
    counts = np.bincount(group[is_valid], minlength=group_count)
    totals = np.bincount(group[is_valid], values[is_valid], group_count)
    return totals / np.where(counts, counts, np.nan)
