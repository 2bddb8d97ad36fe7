"""Hierarchical softmax regressions of choice (Wu et al., 2019, Eqs. 5-9 and Fig. 3a)."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from analysis.fit.data import ModelData, prepare_learning_data, require_variation
from analysis.fit.result import AnalysisResult
from analysis.fit.spec import ModelSpec, index_cells
from analysis.fit.variants import ModelChoice, fit_variants, select_variants
from analysis.settings import Settings
from models.learning.predictors import DEFAULT_PREDICTORS, PAPER_PREDICTORS, REPEAT, Predictor
from models.learning.regressors import compute_relative_values
from models.likelihoods.softmax import build_softmax_model

VARIANTS = {
    "softmax": PAPER_PREDICTORS,
    "softmax_repeat": (*PAPER_PREDICTORS, REPEAT),
    "softmax_habit": DEFAULT_PREDICTORS,
}


def softmax_regression(
    trials: pd.DataFrame, settings: Settings | None = None, models: ModelChoice = tuple(VARIANTS)
) -> pd.DataFrame:
    """Fit the group's weights in P(j) ∝ exp(β₁ m_j + β₂ √v_j + β₃ repeat_j + β₄ trace_j).

    Parameters
    ----------
    trials
        The trial table.
    settings
        The BMT, the seed, and where fits are saved.
    models
        Any of `softmax` (the paper's: β₁ and β₂), `softmax_repeat` (adds β₃) and `softmax_habit`
        (adds β₄); or a mapping from new names to lists of predictors.

    Returns
    -------
    One result row per model, condition and term, in log odds per unit of the predictor.
    """
    return fit_softmax(prepare_learning_data(trials, settings), models).emit_rows()


def fit_softmax(data: ModelData, models: ModelChoice = tuple(VARIANTS)) -> AnalysisResult:
    variants = select_variants(models, VARIANTS)
    for predictors in variants.values():
        if not set(predictors) <= set(DEFAULT_PREDICTORS):  # those are checked already
            require_variation(
                compute_relative_values(data.compute_regressors(predictors)), predictors
            )
    return fit_variants(
        lambda name, predictors, mask: build_softmax_spec(
            name, predictors, data.select_trials(mask)
        ),
        variants,
        data.trials["time_condition"],
        data.settings,
        per_condition="softmax",
    )


def build_softmax_spec(
    name: str,
    predictors: Sequence[Predictor],
    data: ModelData,
    bmt_parameters: Mapping[str, np.ndarray] | None = None,
) -> ModelSpec:
    cells, conditions, participants = index_cells(data.trials)
    scales = data.get_predictor_scales(predictors)
    regressors = data.compute_regressors(predictors, bmt_parameters) / scales
    model = build_softmax_model(regressors, data.arm_codes, cells, predictors)
    return ModelSpec(
        name, model, conditions, participants, list(scales), data_digest=data.choice_digest
    )
