"""Hierarchical regressions of log RT (Wu et al., 2019, Fig. 3b)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis.fit.data import ModelData, prepare_learning_data
from analysis.fit.result import AnalysisResult
from analysis.fit.spec import ModelSpec
from analysis.fit.variants import ModelChoice, build_linear_spec, fit_variants, select_variants
from analysis.result import NotEstimable
from analysis.settings import Settings
from models.learning.predictors import PAPER_PREDICTORS, REPEAT, Predictor
from models.learning.regressors import compute_relative_values
from models.likelihoods.linear import cap_rt_ms

VARIANTS = {"rt_regression": PAPER_PREDICTORS, "rt_regression_repeat": (*PAPER_PREDICTORS, REPEAT)}


def rt_regression(
    trials: pd.DataFrame, settings: Settings | None = None, models: ModelChoice = tuple(VARIANTS)
) -> pd.DataFrame:
    """Regress log(min(RT, 5000) + 1) on the chosen arm's m and √v, relative to the other arms'.

    Parameters
    ----------
    trials
        The trial table, with `rt_ms`.
    settings
        The BMT, the seed, and where fits are saved.
    models
        `rt_regression` is the paper's. `rt_regression_repeat` adds whether the choice repeated the
        last one, and omits each round's first trial. A mapping gives new names their predictors.

    Returns
    -------
    One result row per model, condition and term, with the group's slope.
    """
    return fit_rt(prepare_learning_data(trials, settings), models).emit_rows()


def fit_rt(data: ModelData, models: ModelChoice = tuple(VARIANTS)) -> AnalysisResult:
    data = data.select_trials_with_rts()
    return fit_variants(
        lambda name, predictors, mask: build_rt_spec(name, predictors, data.select_trials(mask)),
        select_variants(models, VARIANTS),
        data.trials["time_condition"],
        data.settings,
        per_condition="rt_regression",
    )


def build_rt_spec(name: str, predictors: Sequence[Predictor], data: ModelData) -> ModelSpec:
    if REPEAT in predictors:
        # A round's first response is slow, cannot be a repeat, and has equally uncertain arms.
        # Counted as a switch, it would make uncertain choices look fast.
        data = data.select_trials(data.compute_regressors([REPEAT]).any(axis=(1, 2)))
        if data.trials.empty:
            raise NotEstimable("only the first trials of rounds have an RT")
    regressors = select_rt_regressors(
        data.compute_regressors(predictors), data.arm_codes, predictors
    )
    log_rt = np.log(cap_rt_ms(data.trials["rt_ms"].to_numpy()))
    scales = data.get_predictor_scales(predictors)
    return build_linear_spec(name, regressors, log_rt, data.trials, scales, data.rt_digest)


def select_rt_regressors(
    regressors: np.ndarray, arm: np.ndarray, predictors: Sequence[Predictor]
) -> dict[str, np.ndarray]:
    """Return the chosen arm's values by name: `repeat` as 0 or 1, the rest relative to the other
    arms."""
    relative_values, rows = compute_relative_values(regressors), np.arange(len(arm))
    return {
        predictor.name: (regressors if predictor == REPEAT else relative_values)[rows, arm, index]
        for index, predictor in enumerate(predictors)
    }
