"""A population of go-signal agents. This is our extension, and its distribution is assumed."""

from dataclasses import dataclass, field, replace

import numpy as np

from models.go_signal.bandit import BanditParameters, simulate_rounds
from models.population import (
    Deadlines,
    Responses,
    RoundBatch,
    pack_traits,
    rescale_to_published_points,
)

VARYING_PARAMETERS = ["snr", "repeat", "t0_ms"]


@dataclass(frozen=True)
class GoSignalAgents:
    """`VARYING_PARAMETERS` are log-normal over participants, and the same under every deadline."""

    median: BanditParameters = field(default_factory=BanditParameters)
    log_sd: float = 0.3

    def draw_traits(self, count: int, deadlines: Deadlines, rng: np.random.Generator) -> np.ndarray:
        factors = rng.lognormal(0, self.log_sd, (count, 1, len(VARYING_PARAMETERS)))
        deadlines_ms = [deadline_ms or np.inf for deadline_ms in deadlines.values()]
        traits = {"deadline_ms": np.tile(deadlines_ms, (count, 1))}
        for index, name in enumerate(VARYING_PARAMETERS):
            traits[name] = getattr(self.median, name) * factors[..., index]
        return pack_traits(traits)

    def simulate_responses(self, rounds: RoundBatch, rng: np.random.Generator) -> Responses:
        rewards, bmt = rescale_to_published_points(rounds)
        arms, rt_ms = np.empty(rewards.shape[:2], int), np.empty(rewards.shape[:2])
        participants, indices = np.unique(rounds.traits[VARYING_PARAMETERS], return_inverse=True)
        for index, values in enumerate(participants.tolist()):
            mask, traits = indices == index, dict(zip(VARYING_PARAMETERS, values, strict=True))
            parameters = replace(self.median, **traits, feedback_ms=rounds.feedback_ms)
            arms[mask], rt_ms[mask] = simulate_rounds(
                rewards[mask], rounds.traits["deadline_ms"][mask], parameters, bmt, rng
            )
        return arms, rt_ms
