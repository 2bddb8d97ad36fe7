"""Validate the fitted learners, on simulated and public data.

python -m benchmarks.learner_validation coverage [--studies N]   the uncertainty weight's intervals
python -m benchmarks.learner_validation confusion                each learner on its own data
python -m benchmarks.learner_validation public                   convergence on ../shared/data
"""

import argparse
import time
from pathlib import Path

import pandas as pd

import timed_bandit as tb
from analysis.fit.data import prepare_learning_data
from analysis.learner import fit_flexible
from analysis.parallel import map_parallel
from tests.support.known_learners import NULL_LEARNERS, simulate_learner_study

DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"
PARTICIPANT_COUNT, ROUND_COUNT = 12, 16
TRACE_WEIGHTS = ((0.0, 0.0), (0.5, 0.1), (0.1, 0.4))  # habits that last; all have a repeat bonus
TRUE_EFFECT = (-0.1, 0.26)
GENERATORS = {
    "bmt": {},
    "delta_rule": {"learning_rate": 0.4},
    "dual_rate": {"learning_rate_positive": 0.7, "learning_rate_negative": 0.3},
    "kalman_filter": {"decay": 0.85, "decay_centre": 45, "diffusion_sd": 1},
    "flexible": {
        "initial_rate": 0.9,
        "asymptotic_rate": 0.3,
        "generalisation": 0.4,
        "forgetting": 0.1,
    },
}
PUBLIC_STUDIES = {
    "speekenbrink2015": (
        {"participant": "id2", "arm": "deck", "reward": "payoff"},
        ("kalman_filter", "bmt"),
    ),
    "gershman2019": ({"participant": "subject", "round": "block", "arm": "choice"}, ("flexible",)),
    "gershman2018_data2": (
        {"participant": "subject", "round": "block", "arm": "choice"},
        ("flexible",),
    ),
    "tomov2020": (
        {"participant": "subject", "session": "run", "round": "block", "arm": "choice"},
        ("flexible",),
    ),
}


def fit_simulated_study(seed: int, has_effect: bool) -> pd.DataFrame:
    name = list(NULL_LEARNERS)[seed % 4]
    limited, unlimited = TRUE_EFFECT if has_effect else (0.0, 0.0)
    size = PARTICIPANT_COUNT, ROUND_COUNT
    trials = simulate_learner_study(
        NULL_LEARNERS[name], *size, seed, (limited, unlimited), TRACE_WEIGHTS[seed % 3]
    )
    with tb.workers(jobs=1):
        fit = fit_flexible(prepare_learning_data(trials, tb.Settings(seed=seed)), "flexible")
    rows = fit.summary.query("term == 'uncertainty'")
    truth = (
        rows["condition"]
        .map({"limited": limited, "unlimited": unlimited})
        .fillna(unlimited - limited)
    )
    rows = rows.assign(learner=name, has_effect=has_effect, error=rows["estimate"] - truth)
    rows["covered"] = (rows["low"] < truth) & (truth < rows["high"])
    rows["excludes_zero"] = rows["low"] * rows["high"] > 0
    print(
        seed,
        name,
        fit.failure or rows[["error", "covered"]].round(3).to_numpy().tolist(),
        flush=True,
    )
    return rows


def measure_coverage(study_count: int) -> None:
    tasks = [(seed, seed >= study_count) for seed in range(study_count + 4)]
    rows = pd.concat(map_parallel(fit_simulated_study, tasks, "studies"))
    columns = ["error", "covered", "excludes_zero"]
    print(f"{len(rows) // 3} of {len(tasks)} fits converged")
    for key in ("condition", "learner"):
        print(rows.groupby(["has_effect", key])[columns].mean().round(3))


def measure_confusion() -> None:
    weights = {"mean": 0.3, "uncertainty": 0.1, "repeat": 0.4}
    for seed, (name, values) in enumerate(GENERATORS.items()):
        means, parameters = (dict.fromkeys(("limited", "unlimited"), x) for x in (weights, values))
        agents = tb.KnownWeights(means, (0.05, 0.05, 0.2), name, parameters)
        trials = tb.simulate_trials(tb.load_design(), 10, seed, agents).query(
            "time_condition == 'limited'"
        )
        rows = tb.compare_models(
            {learner: tb.fit_model(trials, learner=learner) for learner in GENERATORS}
        )
        print(
            f"Simulated by {name}",
            rows[["term", "difference", "difference_se", "unreliable_share"]],
            sep="\n",
            flush=True,
        )


def fit_public_data() -> None:
    for study, (columns, learners) in PUBLIC_STUDIES.items():
        trials, fits = tb.read_trials(DATA_DIRECTORY / f"{study}.csv", columns), {}
        for learner in learners:
            start_s = time.perf_counter()
            fit = fits[learner] = tb.fit_model(trials, learner=learner)
            elapsed_s, attempts = time.perf_counter() - start_s, fit.fit.tree.attrs.get("attempts")
            print(study, f"{elapsed_s:.0f} s, attempt {attempts}", fit.diagnostics, fit, flush=True)
        if len(fits) > 1:
            print(
                tb.compare_models(fits)[["term", "difference", "difference_se", "unreliable_share"]]
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["coverage", "confusion", "public"])
    parser.add_argument("--studies", type=int, default=52)
    parser.add_argument("--jobs", type=int)
    args = parser.parse_args()
    checks = {"confusion": measure_confusion, "public": fit_public_data}
    with tb.workers(args.jobs):
        checks.get(args.check, lambda: measure_coverage(args.studies))()


if __name__ == "__main__":
    main()
