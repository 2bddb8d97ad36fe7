"""Measure the coverage of the 95% intervals of `unlimited-limited`, in simulated studies.

python -m benchmarks.calibration [softmax | trial-lba] [--studies N]
"""

import argparse

import numpy as np
import pandas as pd

from analysis.parallel import map_parallel, workers
from analysis.rt import rt_regression
from analysis.settings import Settings
from analysis.softmax import softmax_regression
from analysis.trial_lba import trial_lba
from models.learning.predictors import DEFAULT_PREDICTOR_NAMES
from tests.support.known_parameters import (
    CHOICE_WEIGHTS,
    LBA_WEIGHTS,
    RT_WEIGHTS,
    simulate_lba_study,
    simulate_softmax_study,
)

PARTICIPANT_COUNT, ROUND_COUNT = 20, 16


def _add_true_differences(rows: pd.DataFrame, weights: np.ndarray) -> pd.DataFrame:
    truths = dict(zip(DEFAULT_PREDICTOR_NAMES, weights[1] - weights[0], strict=False))
    rows = rows[(rows["condition"] == "unlimited-limited") & rows["term"].isin(truths)]
    return rows.assign(truth=rows["term"].map(truths))


def run_softmax_study(seed: int) -> pd.DataFrame:
    trials = simulate_softmax_study(CHOICE_WEIGHTS, PARTICIPANT_COUNT, ROUND_COUNT, seed)
    with workers(1):
        choices = softmax_regression(trials, Settings(seed=seed), ["softmax_habit"])
        rts = rt_regression(trials, Settings(seed=seed), ["rt_regression_repeat"])
    truths = np.array(CHOICE_WEIGHTS), np.array(RT_WEIGHTS)[:, 1:]
    return pd.concat(map(_add_true_differences, (choices, rts), truths))


def run_lba_study(seed: int) -> pd.DataFrame:
    trials = simulate_lba_study(LBA_WEIGHTS, PARTICIPANT_COUNT, ROUND_COUNT, seed)
    with workers(1):
        return _add_true_differences(trial_lba(trials, Settings(seed=seed)), np.array(LBA_WEIGHTS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", choices=["softmax", "trial-lba"], default="softmax")
    parser.add_argument("--studies", type=int, default=100)
    args = parser.parse_args()
    run_study = run_softmax_study if args.model == "softmax" else run_lba_study
    rows = pd.concat(map_parallel(run_study, [(seed,) for seed in range(args.studies)], "Studies"))
    rows["covered"] = rows["truth"].between(rows["low"], rows["high"])
    print("| Model | Term | True difference | Mean estimate | Covered |\n|---|---|---|---|---|")
    for (name, term), group in rows.groupby(["analysis", "term"], sort=False):
        means = f"{group['truth'].mean():.3f} | {group['estimate'].mean():.3f}"
        print(f"| `{name}` | {term} | {means} | {group['covered'].sum()} of {len(group)} |")
    print(f"\nIn all: {rows['covered'].mean():.1%} of {len(rows)} intervals.")


if __name__ == "__main__":
    main()
