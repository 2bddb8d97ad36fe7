"""Plain NumPy learners with known parameters, written without the project's kernels."""

import numpy as np
import pandas as pd

from analysis.reading import as_trials
from stimuli.design import load_design

CONDITIONS = ("limited", "unlimited")
# Rules with no weight on uncertainty that a fixed BMT misreads: (limited, unlimited) values.
NULL_LEARNERS = {
    "forgetting": {"rate": (0.7, 0.7), "forgetting": (0.4, 0.0)},
    "generalisation": {"generalisation": (0.0, 0.5)},
    "rates far apart": {"rate": (0.15, 0.9)},
    "rates close": {"rate": (0.3, 0.6)},
}


def simulate_learner_study(
    rule, participant_count, round_count, seed, uncertainty=(0.0, 0.0), trace=(0.0, 0.0)
):
    """Play the paper's payoffs. `rule` gives a delta rule's `rate` (else the BMT's gain is used),
    `forgetting` and `generalisation`. Weights vary between participants; the rule does not."""
    rng, design = np.random.default_rng(seed), load_design()
    participant, number = np.divmod(np.arange(participant_count * round_count), round_count)
    condition, payoffs = number % 2, list(design.payoffs.values())
    payoff = [payoffs[index] for index in number // 2 % len(payoffs)]
    shift = rng.uniform(30, 60, (len(number), 1))
    true_mean = shift + [x.means for x in payoff]
    true_sd = np.sqrt([x.variances for x in payoff])

    def draw_weights(group_means, sd):
        average, difference = rng.normal(0, [[sd], [sd / 2]], (2, participant_count))
        offset = average[participant] + difference[participant] * (condition - 0.5)
        return (np.array(group_means)[condition] + offset)[:, None]

    means = [(0.25, 0.4), uncertainty, (0.5, 0.3), trace]
    weights = [draw_weights(*x) for x in zip(means, (0.05, 0.05, 0.2, 0.1), strict=True)]
    values = {name: np.array(x)[condition, None] for name, x in rule.items()}
    mean, variance, last, history = (np.full(true_mean.shape, x) for x in (45.0, 55.0, 0.0, 0.0))
    arms, rewards = [], []
    for _ in range(design.trials_per_round):
        predictors = mean, np.sqrt(variance), last, history
        arm_values = sum(w * x for w, x in zip(weights, predictors, strict=True))
        arms.append((arm_values + rng.gumbel(size=mean.shape)).argmax(axis=1))
        chosen = np.eye(4)[arms[-1]]
        rewards.append((chosen * rng.normal(true_mean, true_sd)).sum(axis=1))
        error, gain = rewards[-1][:, None] - mean, variance / (variance + 1)
        is_untried = (1 - chosen) * (variance == 55)
        mean = (
            mean
            + (chosen * values.get("rate", gain) + is_untried * values.get("generalisation", 0))
            * error
        )
        mean = mean + (1 - chosen) * values.get("forgetting", 0) * (45 - mean)
        variance, last, history = variance * (1 - chosen * gain), chosen, 0.6 * history + chosen
    trial_count = design.trials_per_round
    columns = {
        "participant": [f"sim{p:03d}" for p in participant.repeat(trial_count)],
        "round": number.repeat(trial_count) + 1,
        "trial": np.tile(np.arange(trial_count) + 1, len(number)),
        "time_condition": np.array(CONDITIONS)[condition.repeat(trial_count)],
        "arm": np.transpose(arms).ravel() + 1,
        "reward": np.transpose(rewards).ravel(),
    }
    constants = {"design_mean": 45.0, "design_variance": 55.0, "source": "simulated"}
    return as_trials(pd.DataFrame(columns | constants))
