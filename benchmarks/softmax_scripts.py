"""Fit the paper's softmax from logs on one core, for `benchmarks.speed` to time."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.reading import read_trials


def main(implementation: str, directory: Path) -> None:
    trials = read_trials([directory / "logs"]).query("time_condition == 'limited'")
    if implementation == "plain":
        from analysis.reading import get_round_starts
        from models.bmt import Bmt
        from models.learning.predictors import PAPER_PREDICTORS
        from models.learning.regressors import compute_regressors
        from tests.support import reference_models

        arm, reward = trials["arm"].cat.codes.to_numpy(int), trials["reward"].to_numpy()
        x = compute_regressors(arm, reward, get_round_starts(trials), 4, Bmt(), PAPER_PREDICTORS)
        model = reference_models.build_softmax(x, arm, pd.factorize(trials["participant"])[0])
        sampling_s, mu = reference_models.sample_model(model)
        np.savez(directory / "plain.npz", sampling_s=sampling_s, mu=mu)
    else:
        from analysis.output import Output
        from analysis.parallel import workers
        from analysis.settings import Settings
        from analysis.softmax import softmax_regression

        with workers(jobs=1):
            softmax_regression(trials, Settings(out=Output(directory / "ours")), ["softmax"])


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
