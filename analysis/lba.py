"""Tests of the per-round LBA's parameters, and its drift regression (Wu et al., 2019, Fig. 3c)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis.fit.data import ModelData, prepare_learning_data, require_variation
from analysis.fit.result import AnalysisResult
from analysis.fit.spec import ModelSpec
from analysis.fit.variants import build_linear_spec, fit_variants
from analysis.reading import ROUND_KEYS
from analysis.result import NotEstimable, make_result_table
from analysis.settings import Settings
from analysis.stats.ttests import compute_mean_interval, get_contrasts, run_paired_test
from models.learning.predictors import PAPER_PREDICTORS, REPEAT, Predictor
from models.learning.regressors import compute_relative_values
from stimuli.errors import InputError

TESTED_TERMS = ("drift", "tau", "A", "k")
PREDICTORS = (*PAPER_PREDICTORS, REPEAT)
VARIANTS = {"drift_regression": PAPER_PREDICTORS, "drift_regression_repeat": PREDICTORS}


def lba_tests(rounds: pd.DataFrame) -> pd.DataFrame:
    """Compare the per-round LBA's parameters between time conditions.

    Parameters
    ----------
    rounds
        The table that `lba_rounds` returns.

    Returns
    -------
    Result rows for `drift`, `tau` (s), `A` and `k`: each condition's mean, and paired t-tests.
    """
    return compare_lba_parameters(rounds).emit_rows()


def drift_regression(
    trials: pd.DataFrame, rounds: pd.DataFrame, settings: Settings | None = None
) -> pd.DataFrame:
    """Regress each arm's drift on its relative m and √v, averaged over the round.

    Parameters
    ----------
    trials
        The trial table.
    rounds
        The table that `lba_rounds` returns for `trials`.
    settings
        The BMT, the seed, and where fits are saved.

    Returns
    -------
    Result rows with the group's slopes per SD of each predictor. `drift_regression_repeat` adds
    how often the arm was the last choice.
    """
    return fit_drifts(prepare_learning_data(trials, settings), rounds).emit_rows()


def compare_lba_parameters(rounds: pd.DataFrame) -> AnalysisResult:
    passed_rounds = _select_passed_rounds(rounds).rename(columns={"tau_s": "tau"})
    cells = passed_rounds.groupby(["participant", "time_condition"], observed=True)
    rows, omissions = [], set()
    for term in TESTED_TERMS:
        means, label = cells[term].mean().unstack(), {"analysis": "lba", "term": term}
        rows += [label | {"condition": name} | compute_mean_interval(means[name]) for name in means]
        for name, (last, other) in get_contrasts(list(means.columns)).items():
            try:
                rows.append(
                    label | {"condition": name} | run_paired_test(means[last], means[other])
                )
            except NotEstimable as reason:
                omissions.add(f"No t-tests of {name}: {reason}.")
    return AnalysisResult(make_result_table(rows), omissions=sorted(omissions))


def fit_drifts(data: ModelData, rounds: pd.DataFrame) -> AnalysisResult:
    regressors = compute_relative_values(data.compute_regressors(PREDICTORS))
    starts = np.flatnonzero(~data.trials.duplicated(ROUND_KEYS))
    lengths = np.diff(starts, append=len(regressors))
    round_means = np.add.reduceat(regressors, starts) / lengths[:, None, None]
    passed_rounds = _select_passed_rounds(rounds)
    keys = ROUND_KEYS if "round_index" in rounds else ["participant", "round"]
    row_indices = data.trials.iloc[starts][keys].assign(row_index=np.arange(len(starts)))
    passed_rounds = passed_rounds.merge(row_indices, on=keys)
    if (round_count := len(passed_rounds)) < 3:
        raise NotEstimable(f"it needs at least 3 fitted rounds, and there are {round_count}")
    design_matrix = round_means[passed_rounds["row_index"]].reshape(-1, len(PREDICTORS))
    require_variation(design_matrix, PREDICTORS)
    columns = dict(zip(PREDICTORS, (design_matrix / design_matrix.std(axis=0)).T, strict=True))
    drift = passed_rounds.filter(regex=r"^drift_").to_numpy().ravel()
    table = passed_rounds.loc[passed_rounds.index.repeat(regressors.shape[1])]

    def build_spec(name: str, predictors: Sequence[Predictor], mask: np.ndarray) -> ModelSpec:
        selected = {predictor.name: columns[predictor][mask] for predictor in predictors}
        scales = np.ones(len(predictors))
        return build_linear_spec(name, selected, drift[mask], table[mask], scales, data.rt_digest)

    return fit_variants(build_spec, VARIANTS, table["time_condition"], data.settings)


def _select_passed_rounds(rounds: pd.DataFrame) -> pd.DataFrame:
    if not (isinstance(rounds, pd.DataFrame) and {"passed", "drift_1"} <= set(rounds)):
        raise InputError("`rounds` must be the table that lba_rounds(trials) returns.")
    return rounds[rounds["passed"]].astype({"participant": str, "time_condition": "category"})
