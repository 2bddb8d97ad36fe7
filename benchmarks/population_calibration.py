"""Calibrate the bundled population to the published participants.

    python -m benchmarks.population_calibration [wu2022_participant_means.csv]

It prints the defaults of `models.population.Population`. The method is simulated moments: least
squares on the published figures, each over its standard error, with the random numbers held fixed.
Those figures cannot fix every parameter, so each is also weakly regularised towards START.
"""

import numpy as np
from scipy.optimize import least_squares

from analysis.pilot.cohort import generate_rounds
from benchmarks.population import (
    REPEAT_RATES,
    TYPICAL_RT_MS,
    compute_repeat_rate,
    load_published_means,
)
from models.population import Population, Trait
from stimuli.design import Design
from tests.support.published_population import DEADLINES, compute_cell_means

AGENT_COUNT = 5000
# For each choice trait: its mean, limited minus unlimited, log SD, and the correlation's Fisher z.
# The three differences that are not 0 follow the weights of Wu et al. (2022, Fig. 3a): under the
# deadline the mean weight is 0.79 times as large, the uncertainty weight half, and repeating +0.32.
START = np.array(
    [
        [-1.0, -0.23, np.log(0.7), 1.2],  # log mean weight
        [0.45, -0.22, np.log(0.25), 1.2],  # uncertainty weight
        [1.4, 0.32, np.log(1.2), 1.2],  # repeat weight
        [0.2, 0.0, np.log(0.3), 1.2],  # trace weight
        [-1.9, 0.0, np.log(1.2), 1.2],  # logit lapse
    ]
)
PRIOR_SDS = np.array([[size, size / 5, 0.5, 0.5] for size in (0.7, 0.3, 1.0, 0.3, 0.7)])
# SDs over people of log RT, read from Fig. 2e of Wu et al. (2019), and the paper's paired d.
RT_SDS, RT_D = (0.52, 0.42), 9.7 / np.sqrt(99)


def compute_moments(cells: np.ndarray) -> np.ndarray:
    """Return the 16 cell means, the SDs between people, and the deadline effect's mean and SD."""
    overall = cells.mean(axis=3)
    effect = overall[..., 1] - overall[..., 0]
    parts = [cells.mean(axis=0), overall.std(axis=0), effect.mean(axis=0), effect.std(axis=0)]
    return np.concatenate([part.ravel() for part in parts])


def make_population(values: np.ndarray) -> Population:
    traits = [
        Trait(mean, mean + change, np.exp(log_sd), np.exp(log_sd), np.tanh(z))
        for mean, change, log_sd, z in values.reshape(START.shape)
    ]
    return Population(*traits)


def main() -> None:
    published = load_published_means()
    rng = np.random.default_rng(0)
    target = compute_moments(published)
    error = np.std(
        [compute_moments(rng.choice(published, len(published))) for _ in range(1000)], axis=0
    )
    error[-4:] /= 3  # the effects of the deadline count for more, since power rests on them
    scheduled = [generate_rounds(Design(), AGENT_COUNT, seed) for seed in (1, 2)]

    def compute_residuals(steps: np.ndarray) -> np.ndarray:
        agents, rng = (
            make_population(START.ravel() + steps * PRIOR_SDS.ravel()),
            np.random.default_rng(3),
        )
        traits = agents.draw_traits(AGENT_COUNT, DEADLINES, rng)
        played = [
            rounds.apply_choices(agents.simulate_choices(rounds.make_batch(traits[:, c]), rng))
            for c, rounds in enumerate(scheduled)
        ]
        repeats = np.array([compute_repeat_rate(rounds) for rounds in played])
        # The repeat rates are read from a figure, in which people differ with an SD near 0.18.
        return np.concatenate(
            [
                (compute_moments(compute_cell_means(scheduled, played)) - target) / error,
                (repeats - REPEAT_RATES) / (0.18 / np.sqrt(len(published))),
                steps,
            ]
        )

    def compute_jacobian(steps: np.ndarray) -> np.ndarray:
        # Choices are discrete, so finite differences need a large step.
        increments = 0.2 * np.eye(len(steps))
        return (
            np.array(
                [
                    compute_residuals(steps + step) - compute_residuals(steps - step)
                    for step in increments
                ]
            ).T
            / 0.4
        )

    fit = least_squares(compute_residuals, np.zeros(START.size), compute_jacobian, max_nfev=7)
    agents = make_population(START.ravel() + fit.x * PRIOR_SDS.ravel())

    rng = np.random.default_rng(4)
    traits = agents.draw_traits(AGENT_COUNT, DEADLINES, rng)
    log_rt_offsets = [
        np.log(rounds.simulate(agents, traits[:, c], c)[1]).mean()
        - traits[:, c]["log_base_ms"].mean()
        for c, rounds in enumerate(scheduled)
    ]
    limited, unlimited = np.log(TYPICAL_RT_MS) - log_rt_offsets
    sd_of_change = np.log(TYPICAL_RT_MS[1] / TYPICAL_RT_MS[0]) / RT_D
    correlation = (np.square(RT_SDS).sum() - sd_of_change**2) / (2 * np.prod(RT_SDS))
    agents = agents._replace(log_base_ms=Trait(unlimited, limited, *RT_SDS, correlation))

    print("| Trait |", " | ".join(Trait._fields), "|\n|---|---|---|---|---|---|")
    for name, trait in agents._asdict().items():
        print(f"| {name} |", " | ".join(f"{value:.3f}" for value in trait), "|")
    print(f"\nSum of squares, {len(target) + 2} targets: {np.sum(fit.fun[: -fit.x.size] ** 2):.1f}")


if __name__ == "__main__":
    main()
