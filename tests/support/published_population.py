"""The published participants' cell means, and simulated participants' in the same layout."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from analysis.pilot.cohort import PlayedRounds, ScheduledRounds, generate_rounds
from analysis.simulation import get_population
from stimuli.design import Design

DEADLINES = {"limited": 400.0, "unlimited": None}
PAYOFFS = {"igt": "IGT", "low_var": "LowVar", "high_var": "HighVar", "equal_means": "EqualMeans"}
# The published rewards average -0.45 where the expectation is 0 (equal means), so all are offset.
REWARD_OFFSET = 0.45


def read_published_means(path: Path | str) -> np.ndarray:
    """Read Wu et al. (2022, Fig. S2): (participants, reward and entropy, DEADLINES, PAYOFFS)."""
    table = pd.read_csv(path)
    table["mean_reward"] += REWARD_OFFSET
    wide = table.pivot(index="participant", columns=["time_condition", "payoff"])
    order = pd.MultiIndex.from_product([["mean_reward", "entropy"], DEADLINES, PAYOFFS.values()])
    return wide[order].to_numpy().reshape(-1, 2, 2, 4)


def compute_cell_means(scheduled: list[ScheduledRounds], played: list[PlayedRounds]) -> np.ndarray:
    """Return simulated participants' means, in the layout of `read_published_means`."""
    n = played[0].participant[-1] + 1
    cells = [
        [
            [values[rounds.payoff == name].reshape(n, -1).mean(axis=1) for name in PAYOFFS]
            for rounds, values in zip(scheduled, map(measure, played), strict=True)
        ]
        for measure in (PlayedRounds.compute_reward, PlayedRounds.compute_entropy)
    ]
    return np.moveaxis(cells, -1, 0)


def simulate_cohort(agent: str, n: int, rng: np.random.Generator) -> tuple:
    """Return cell means, played rounds and RTs, on other seeds than the calibration's."""
    agents = get_population(agent)
    traits = agents.draw_traits(n, DEADLINES, rng)
    scheduled = [generate_rounds(Design(), n, seed) for seed in (11, 12)]
    results = [x.simulate(agents, traits[:, c], 13 + c) for c, x in enumerate(scheduled)]
    played, rt_ms = zip(*results, strict=True)
    return compute_cell_means(scheduled, played), played, np.array(rt_ms)


def compute_margin(published: np.ndarray) -> np.ndarray:
    return stats.t.ppf(0.975, len(published) - 1) * stats.sem(published)


def is_within_interval(published: np.ndarray, simulated: np.ndarray) -> np.ndarray:
    """Whether each simulated cell mean lies in the published participants' 95% interval."""
    return abs(simulated.mean(axis=0) - published.mean(axis=0)) <= compute_margin(published)
