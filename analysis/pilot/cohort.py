"""The rounds of many participants as arrays, and the measures that a pilot takes of them."""

from dataclasses import dataclass, replace

import numpy as np

from analysis.parallel import derive_seed
from analysis.simulation import make_round_batch
from analysis.stats.measures import compute_entropy
from experiment.schedule import make_schedule
from experiment.scoring import compute_bonus, compute_earned
from models.agents.rewards import select_chosen
from models.population import Agents, RoundBatch
from stimuli.design import Design


@dataclass(frozen=True)
class PlayedRounds:
    """Complete rounds of one time condition, by people or agents, sorted by participant."""

    design: Design
    participant: np.ndarray  # (rounds,), from 0
    shift: np.ndarray
    best_mean: np.ndarray
    arms: np.ndarray  # (rounds, trials), from 0
    reward: np.ndarray  # (rounds, trials), as shown
    is_scored: np.ndarray  # (trials,), the same in every round

    def select_first(self, participant_count: int) -> "PlayedRounds":
        arrays = self.participant, self.shift, self.best_mean, self.arms, self.reward
        participant, shift, best_mean, arms, reward = (
            x[self.participant < participant_count] for x in arrays
        )
        return PlayedRounds(
            self.design, participant, shift, best_mean, arms, reward, self.is_scored
        )

    def compute_reward(self) -> np.ndarray:
        """Return each round's mean scored reward, minus its shift."""
        return self.reward.compress(self.is_scored, axis=1).mean(axis=1) - self.shift

    def compute_entropy(self) -> np.ndarray:
        arms = self.arms.compress(self.is_scored, axis=1)
        counts = np.array([(arms == arm).sum(axis=1) for arm in range(self.design.n_arms)])
        return compute_entropy(counts.T)

    def compute_bonus(self, late: np.ndarray | bool = False) -> np.ndarray:
        points = compute_earned(self.reward, late).sum(axis=1)
        return compute_bonus(points, self.arms.shape[1], self.best_mean, self.design.payment)


@dataclass(frozen=True)
class ScheduledRounds:
    """One time condition's rounds for each of many agents, sorted by participant."""

    design: Design
    participant: np.ndarray  # (rounds,), from 0
    payoff: np.ndarray  # (rounds,): the payoff condition's name
    shift: np.ndarray
    best_mean: np.ndarray
    rewards: np.ndarray  # (rounds, trials, arms)
    is_scored: np.ndarray  # (trials,)

    def make_batch(self, traits: np.ndarray) -> RoundBatch:
        """`traits` has one record per participant."""
        return make_round_batch(self.design, self.rewards, traits[self.participant])

    def apply_choices(self, arms: np.ndarray) -> PlayedRounds:
        reward = select_chosen(self.rewards, arms)
        return PlayedRounds(
            self.design, self.participant, self.shift, self.best_mean, arms, reward, self.is_scored
        )

    def simulate(
        self, agents: Agents, traits: np.ndarray, seed: int
    ) -> tuple[PlayedRounds, np.ndarray]:
        """Return the rounds as played, and their RTs in ms."""
        rng = np.random.default_rng(seed)
        arms, rt_ms = agents.simulate_responses(self.make_batch(traits), rng)
        return self.apply_choices(arms), rt_ms


def generate_rounds(
    design: Design, participant_count: int, seed: int, is_scored: np.ndarray | None = None
) -> ScheduledRounds:
    """Draw rounds from the experiment's own schedule. By default, every trial is scored."""
    single = replace(design, deadlines_ms={"any": None}, practice_trials=0)
    seeds = (derive_seed(seed, index) for index in range(participant_count))
    rounds = [round_ for run_seed in seeds for round_ in make_schedule(single, run_seed).main]
    return ScheduledRounds(
        design,
        np.repeat(np.arange(participant_count), single.n_rounds),
        np.array([round_.payoff_condition for round_ in rounds]),
        np.array([round_.shift for round_ in rounds]),
        np.array([round_.best_mean for round_ in rounds]),
        np.array([round_.rewards for round_ in rounds], float),
        np.ones(design.trials_per_round, bool) if is_scored is None else is_scored,
    )
