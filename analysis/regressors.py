"""The table of trial-wise regressors, for EEG, fMRI and plots."""

import numpy as np
import pandas as pd

from analysis.fit.choice import ChoiceStudy
from analysis.fit.result import FitResult
from models.learning.predictors import DEFAULT_PREDICTORS, PAPER_PREDICTORS
from models.learning.regressors import compute_relative_values
from models.likelihoods.linear import cap_rt_ms


def build_regressor_table(study: ChoiceStudy, fit: FitResult) -> pd.DataFrame:
    """Return the trials with what the model believed before each reward, at each participant's
    posterior mean parameters. Rounds with no scored trial have no values."""
    estimates = fit.estimates["estimate"].sel(participant=study.participants).to_numpy()
    values, history = study.expand_to_trials(estimates), study.history
    predictors = [
        *PAPER_PREDICTORS,
        *(x for x in study.model.predictors if x not in DEFAULT_PREDICTORS),
    ]
    regressors, chosen = (
        study.compute_regressors(values, predictors),
        (np.arange(len(history.arm)), history.arm),
    )
    by_name = dict(zip((x.name for x in predictors), np.moveaxis(regressors, 2, 0), strict=True))
    columns = {
        f"{name}_{index + 1}": x[:, index]
        for name, x in by_name.items()
        for index in range(x.shape[1])
    }
    columns |= {
        f"relative_{name}": compute_relative_values(x)[chosen] for name, x in by_name.items()
    }
    trials = study.data.history
    is_forced = study.trials.get("forced", 0) == 1
    columns |= {
        "total_uncertainty": by_name["uncertainty"].mean(axis=1),  # as in Wu et al. (2022)
        "prediction_error": history.reward - by_name["mean"][chosen],
        "choice_probability": np.where(
            is_forced, np.nan, np.exp(study.compute_log_probability(values))
        ),
        "is_repeat": np.where(history.round_starts, np.nan, history.arm == np.roll(history.arm, 1)),
        "previous_reward": np.where(history.round_starts, np.nan, np.roll(history.reward, 1)),
    }
    table = pd.DataFrame(columns, study.trials.index).reindex(trials.index)
    table["log_rt"] = np.log(cap_rt_ms(trials["rt_ms"].to_numpy())) if "rt_ms" in trials else np.nan
    table["model"] = fit.name
    # A user's column of the same name is kept, with a suffix.
    renamed = {name: f"{name}_original" for name in table}
    return trials.drop(columns="history_length").rename(columns=renamed).join(table)
