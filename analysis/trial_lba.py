"""One hierarchical LBA of choices and RTs, with drifts that follow the BMT trial by trial."""

import numpy as np
import pandas as pd
import xarray as xr

from analysis.fit.data import ModelData, prepare_learning_data, require_variation
from analysis.fit.driver import fit_models
from analysis.fit.result import AnalysisResult, summarise_terms
from analysis.fit.spec import ModelSpec, index_cells
from analysis.result import make_result_table
from analysis.settings import Settings
from models.learning.predictors import DEFAULT_PREDICTOR_NAMES, DEFAULT_PREDICTORS
from models.likelihoods.linear import cap_rt_ms
from models.likelihoods.trial_lba import (
    TERMS,
    TIMING_TERMS,
    build_trial_lba_model,
    compute_race_parameters,
)


def trial_lba(trials: pd.DataFrame, settings: Settings | None = None) -> pd.DataFrame:
    """Fit one hierarchical LBA to every trial's choice and RT.

    Parameters
    ----------
    trials
        The trial table, with `rt_ms`.
    settings
        The BMT, the seed, and where fits are saved.

    Returns
    -------
    Result rows with the group's weights on drift rate (`mean`, `uncertainty`, `repeat`, `trace`),
    and the typical participant's `drift`, `threshold`, `A`, `tau` (s) and share of contaminant
    responses (`stray`).
    """
    return fit_trial_lba(prepare_learning_data(trials, settings)).emit_rows()


def fit_trial_lba(data: ModelData) -> AnalysisResult:
    spec = build_trial_lba_spec("trial_lba", data.select_trials_with_rts())
    (fit,) = fit_models([spec], data.settings, "trial LBA")
    if not fit.passed:
        return AnalysisResult(fits=[fit])
    by_condition = fit.mu.isel(condition=slice(len(spec.conditions)))
    timing = [by_condition.sel(term=term).data for term in TIMING_TERMS]
    A, k, contaminant_share, tau_s = compute_race_parameters(*timing)
    derived = {"threshold": A + k, "A": A, "tau": tau_s, "stray": contaminant_share}
    values = np.stack(list(derived.values()), axis=-1)
    values = np.concatenate([values, values[:, :, -1:] - values[:, :, :-1]], axis=2)
    labels = {"condition": fit.mu["condition"], "term": list(derived)}
    draws = xr.concat([fit.mu, xr.DataArray(values, labels, fit.mu.dims)], "term")
    rows = summarise_terms("trial_lba", draws, [*DEFAULT_PREDICTOR_NAMES, "drift", *derived])
    return AnalysisResult(make_result_table(rows), [fit], {"trial_lba": fit.mu})


def build_trial_lba_spec(name: str, data: ModelData) -> ModelSpec:
    """Specify the model in the units of its priors: predictors in SDs, and time in median RTs."""
    cells, conditions, participants = index_cells(data.trials)
    rt_s, regressors = cap_rt_ms(data.trials["rt_ms"].to_numpy()) / 1000, data.compute_regressors()
    centred, median_rt_s = regressors - regressors.mean(axis=1, keepdims=True), np.median(rt_s)
    require_variation(centred, DEFAULT_PREDICTORS)
    sds = centred.std(axis=(0, 1))
    model = build_trial_lba_model(centred / sds, data.arm_codes, rt_s / median_rt_s, cells)
    scales = dict(zip(DEFAULT_PREDICTOR_NAMES, sds, strict=True))
    scale = [scales.get(term, 1.0) for term in TERMS]
    offset = [np.log(median_rt_s) * (term == "log_pace") for term in TERMS]
    return ModelSpec(
        name, model, conditions, participants, scale, offset, data_digest=data.rt_digest
    )
