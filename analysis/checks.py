"""Model checks: posterior predictions, and sensitivity to the BMT's parameters."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from analysis.fit.data import ModelData, prepare_learning_data
from analysis.fit.driver import fit_models
from analysis.fit.result import AnalysisResult, summarise_terms
from analysis.fitted_agents import build_softmax_agent
from analysis.formatting import format_number
from analysis.predictive import PredictiveResult, run_predictive_check
from analysis.result import NotEstimable, make_result_table
from analysis.rt import fit_rt
from analysis.settings import Settings, estimate_bmt
from analysis.softmax import build_softmax_spec, fit_softmax
from models.bmt import Bmt
from models.learning.predictors import DEFAULT_PREDICTORS

REFERENCE_TERM = "as analysed"
_RT_MODELS = {"softmax": "rt_regression", "softmax_habit": "rt_regression_repeat"}


def predictive_check(trials: pd.DataFrame, settings: Settings | None = None) -> pd.DataFrame:
    """Replay every round with agents that have the fitted softmax and RT weights.

    Parameters
    ----------
    trials
        The trial table.
    settings
        The BMT, the seed, and where fits are saved.

    Returns
    -------
    Result rows whose terms are named `model:measure`, with the mean and central 95% of the
    replays, and the data's value in `observed`.
    """
    return check_softmax_predictions(prepare_learning_data(trials, settings)).emit_rows()


def sensitivity(trials: pd.DataFrame, settings: Settings | None = None) -> pd.DataFrame:
    """Refit `softmax_habit` with one of the BMT's parameters changed at a time.

    Parameters
    ----------
    trials
        The trial table.
    settings
        The reference BMT, the seed, and where fits are saved.

    Returns
    -------
    Result rows with the group's weight on uncertainty. `term` names the changed parameter.
    """
    return fit_alternative_bmts(prepare_learning_data(trials, settings)).emit_rows()


def check_softmax_predictions(data: ModelData) -> PredictiveResult:
    fits = fit_softmax(data, list(_RT_MODELS)).fits
    with suppress(NotEstimable):  # with no RTs, agents only choose
        fits += fit_rt(data, list(_RT_MODELS.values())).fits
    passed_fits = {fit.name: fit for fit in fits if fit.passed}
    agents = {
        name: build_softmax_agent(passed_fits[name], passed_fits.get(rt_name), data)
        for name, rt_name in _RT_MODELS.items()
        if name in passed_fits
    }
    return replace(run_predictive_check(data, agents, "predictive_check"), fits=fits)


def fit_alternative_bmts(data: ModelData) -> AnalysisResult:
    alternatives = _list_alternatives(data.history, data.bmt)
    specs = [
        build_softmax_spec(
            f"sensitivity_{index}" if index else "softmax_habit",
            DEFAULT_PREDICTORS,
            data,
            overrides,
        )
        for index, overrides in enumerate(alternatives.values())
    ]
    fits = fit_models(specs, data.settings, "sensitivity")
    rows = [
        row | {"term": label}
        for label, fit in zip(alternatives, fits, strict=True)
        if fit.passed
        for row in summarise_terms("sensitivity", fit.mu, ["uncertainty"])
    ]
    return AnalysisResult(make_result_table(rows), fits)


def _list_alternatives(trials: pd.DataFrame, bmt: Bmt) -> dict[str, dict[str, np.ndarray]]:
    """Return, by label, the BMT parameter that each alternative overrides on each trial."""
    prior_sd = np.sqrt(bmt.prior_variance)
    # For the paper's design: its own value of 1, and the true range of 10 to 100.
    error_variances = [bmt.prior_variance * x / Bmt().prior_variance for x in (1, 10, 100)]
    error_variances += [] if "arm_variance" in trials else [estimate_bmt(trials).error_variance]
    changes = {
        "error_variance": sorted(
            x for x in error_variances if not np.isclose(x, bmt.error_variance)
        ),
        "prior_variance": [bmt.prior_variance / 4, bmt.prior_variance * 4],
        "prior_mean": [bmt.prior_mean - prior_sd, bmt.prior_mean + prior_sd],
    }
    alternatives: dict[str, dict[str, np.ndarray]] = {REFERENCE_TERM: {}}
    for name, values in changes.items():
        for value in values:
            label = f"{name.replace('_', ' ')} {format_number(float(value))}"
            alternatives[label] = {name: np.full(len(trials), float(value))}
        if name == "error_variance" and "arm_variance" in trials:
            variance = trials["arm_variance"].fillna(bmt.error_variance)
            variance = variance.clip(lower=1e-6 * prior_sd**2)
            alternatives["each arm's true variance"] = {name: variance.to_numpy()}
    return alternatives
