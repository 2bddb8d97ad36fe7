"""Compare simulated participants with the published ones.

    python -m benchmarks.population [wu2022_participant_means.csv]

For softmax agents these figures were calibration targets, so agreement is not a validation.
"""

import sys
from pathlib import Path

import numpy as np

from analysis.pilot.cohort import PlayedRounds
from experiment.scoring import is_late
from models.population import draw_waits_s
from stimuli.design import Design
from tests.support.published_population import (
    DEADLINES,
    PAYOFFS,
    compute_margin,
    is_within_interval,
    read_published_means,
    simulate_cohort,
)

REPEAT_RATES = (0.70, 0.64)  # Wu et al. (2022, Fig. 2c)
TYPICAL_RT_MS = (130, 190)  # Wu et al. (2019, Fig. 2e)
DEFAULT_PATH = Path(__file__).resolve().parents[2] / "shared/data/wu2022_participant_means.csv"


def load_published_means() -> np.ndarray:
    return read_published_means((sys.argv[1:] or [DEFAULT_PATH])[0])


def compute_repeat_rate(played: PlayedRounds) -> float:
    return (np.diff(played.arms) == 0).mean(axis=1).mean()


def summarise_agents(agent: str, n: int) -> tuple[np.ndarray, dict[str, str]]:
    """Return the agents' cell means, and their other statistics as text."""
    design, rng = Design(), np.random.default_rng(10)
    cell_means, played, rt_ms = simulate_cohort(agent, n, rng)
    late = is_late(rt_ms[0], DEADLINES["limited"])
    log_rt = np.log(rt_ms).reshape(2, n, -1).mean(axis=2)
    intro_s, pause_s = draw_waits_s(n, rng)
    trials_s = (rt_ms + design.feedback_ms).reshape(2, n, -1).sum(axis=(0, 2)) / 1000
    minutes = (trials_s + intro_s + (design.n_rounds + 1) * pause_s) / 60
    pay = design.payment.base + np.array([played[0].compute_bonus(late), played[1].compute_bonus()])
    return cell_means, {
        "Repeat rate": " / ".join(f"{compute_repeat_rate(rounds):.2f}" for rounds in played),
        "Geometric mean RT (ms)": " / ".join(f"{ms:.0f}" for ms in np.exp(log_rt.mean(axis=1))),
        "Effect on log RT, d": f"{np.diff(log_rt.T).mean() / np.diff(log_rt.T).std():.2f}",
        "Minutes": f"{minutes.mean():.1f} ± {minutes.std():.1f}",
        "Pay ($)": f"{pay.mean():.2f} ± {pay.std():.2f}",
        "Late at 400 ms": f"{late.mean():.1%}",
    }


def _summarise_spread(cells: np.ndarray) -> dict[str, str]:
    rows = {}
    for name, means in zip(("reward", "entropy"), cells.mean(axis=3).swapaxes(0, 1), strict=True):
        effect = np.diff(means)
        rows[f"SD of {name} over people"] = " / ".join(f"{sd:.2f}" for sd in means.std(axis=0))
        rows[f"Effect on {name}"] = f"{effect.mean():.3f}, d = {effect.mean() / effect.std():.2f}"
    return rows


def main() -> None:
    published = load_published_means()
    agents = [summarise_agents("softmax", 5000), summarise_agents("go-signal", 400)]
    heading = "Published | Softmax agents | Go-signal agents |"
    print(f"| Measure | Time | Payoff | {heading}\n|---|---|---|---|---|---|")
    for cell in np.ndindex(2, 2, 4):
        mean, margin = published.mean(axis=0)[cell], compute_margin(published)[cell]
        names = ("reward", "entropy")[cell[0]], list(DEADLINES)[cell[1]], list(PAYOFFS)[cell[2]]
        simulated = [
            f"{cells.mean(axis=0)[cell]:.2f}"
            + ("" if is_within_interval(published, cells)[cell] else " (outside)")
            for cells, _ in agents
        ]
        interval = f"{mean:.2f} [{mean - margin:.2f}, {mean + margin:.2f}]"
        print("|", " | ".join([*names, interval, *simulated]), "|")
    print(
        "| Inside, of 16 | | | |",
        *(f"{is_within_interval(published, cells).sum()} |" for cells, _ in agents),
    )

    paper = _summarise_spread(published) | {
        "Repeat rate": "{:.2f} / {:.2f}".format(*REPEAT_RATES),
        "Geometric mean RT (ms)": "about {} / {}".format(*TYPICAL_RT_MS),
        "Effect on log RT, d": "1.0",
        "Minutes": "13.0 ± 5.6",
        "Pay ($)": "5.87 ± 0.91",
        "Late at 400 ms": "not reported",
    }
    columns = [paper, *(_summarise_spread(cells) | others for cells, others in agents)]
    print(f"\n| Limited / unlimited | {heading}\n|---|---|---|---|")
    for name in paper:
        print(f"| {name} |", *(f"{column[name]} |" for column in columns))


if __name__ == "__main__":
    main()
