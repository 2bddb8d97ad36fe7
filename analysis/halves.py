"""Checks that split each participant's rounds in two: held-out prediction, and reliability."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from analysis import rt
from analysis.fit.data import ModelData, prepare_learning_data
from analysis.fit.driver import fit_models
from analysis.fit.result import AnalysisResult, FitResult
from analysis.fit.spec import ModelSpec
from analysis.parallel import derive_seed
from analysis.reading import ROUND_KEYS
from analysis.result import NotEstimable, Row, make_result_table
from analysis.settings import Settings
from analysis.softmax import build_softmax_spec
from analysis.stats.ttests import compute_mean_interval
from analysis.trial_lba import build_trial_lba_spec
from models.learning.predictors import (
    DEFAULT_PREDICTOR_NAMES,
    DEFAULT_PREDICTORS,
    MEAN,
    PAPER_PREDICTORS,
    REPEAT,
    TRACE,
)

FULL_MODEL = "mean+uncertainty+habit"
CANDIDATES = {
    "mean": (MEAN,),
    "mean+uncertainty": PAPER_PREDICTORS,
    "mean+habit": (MEAN, REPEAT, TRACE),
    FULL_MODEL: DEFAULT_PREDICTORS,
}
MIN_PARTICIPANTS = 5
MIN_GROUP_SIZE = 75  # so a study of under 150 participants is fitted whole

type Halves = dict[str, ModelData]  # "half1" and "half2"


@dataclass(frozen=True)
class ReliabilityResult(AnalysisResult):
    lba_group_count: int = 0


def model_comparison(trials: pd.DataFrame, settings: Settings | None = None) -> pd.DataFrame:
    """Compare softmax models by predicting each half of the rounds from a fit to the other.

    Parameters
    ----------
    trials
        The trial table, with at least two rounds in each time condition.
    settings
        The BMT, the seed, and where fits are saved.

    Returns
    -------
    Result rows with each model's log predictive density in nats per held-out trial, and the full
    model's gain over it. Intervals are over participants.
    """
    return compare_softmax_models(prepare_learning_data(trials, settings)).emit_rows()


def reliability(trials: pd.DataFrame, settings: Settings | None = None) -> pd.DataFrame:
    """Estimate the split-half reliability of each participant-level weight.

    Parameters
    ----------
    trials
        The trial table, with at least five participants.
    settings
        The BMT, the seed, and where fits are saved.

    Returns
    -------
    Result rows whose terms are named `model:weight`. `estimate` is 2r / (1 + r), floored at 0, and
    `statistic` is the correlation r between the halves.
    """
    return estimate_reliability(prepare_learning_data(trials, settings)).emit_rows()


def compare_softmax_models(data: ModelData) -> AnalysisResult:
    halves = _split_rounds(data)
    specs = [spec for name in CANDIDATES for spec in _build_softmax_specs(halves, name)]
    fits, scores = fit_models(specs, data.settings, "model comparison"), {}
    for name, *pair in zip(CANDIDATES, fits[::2], fits[1::2], strict=True):
        if all(fit.passed for fit in pair):
            parts = [
                _score_test_half(fit, name, test_half)
                for fit, test_half in zip(pair, reversed(halves.values()), strict=True)
            ]
            totals = pd.concat(parts).groupby(level=0).sum()
            scores[name] = totals["log_density"] / totals["trial_count"]
    if FULL_MODEL in scores:
        full = scores[FULL_MODEL]
        scores |= {
            f"gain over {name}": full - x for name, x in scores.items() if name != FULL_MODEL
        }
    label = {"analysis": "model_comparison", "condition": "all"}
    rows = [label | {"term": term} | compute_mean_interval(x) for term, x in scores.items()]
    return AnalysisResult(make_result_table(rows), fits)


def estimate_reliability(data: ModelData) -> ReliabilityResult:
    if (count := data.trials["participant"].nunique()) < MIN_PARTICIPANTS:
        raise NotEstimable(f"it needs {MIN_PARTICIPANTS} participants, and there are {count}")
    halves, omissions = _split_rounds(data), []
    spec_pairs = [("softmax_habit", _build_softmax_specs(halves, FULL_MODEL))]
    try:
        spec_pairs += _build_rt_spec_pairs(data, halves)
    except NotEstimable as reason:
        omissions.append(f"No reliability for the models of RT: {reason}.")
    fits = fit_models([x for _, pair in spec_pairs for x in pair], data.settings, "reliability")

    estimates: dict[tuple[str, str], list[pd.DataFrame]] = {}
    for (name, _), *pair in zip(spec_pairs, fits[::2], fits[1::2], strict=True):
        if all(fit.passed for fit in pair):
            table = pd.concat([fit.estimates["estimate"].to_series() for fit in pair], axis=1)
            for (condition, term), group in table.dropna().groupby(
                ["condition", "term"], sort=False
            ):
                if term in DEFAULT_PREDICTOR_NAMES and len(group) >= MIN_PARTICIPANTS:
                    estimates.setdefault((condition, f"{name}:{term}"), []).append(group)
    rows = make_result_table(
        {"analysis": "reliability", "condition": condition, "term": term}
        | _compute_spearman_brown(groups)
        for (condition, term), groups in estimates.items()
    )
    group_count = sum(name == "trial_lba" for name, _ in spec_pairs)
    return ReliabilityResult(rows, fits, omissions=omissions, lba_group_count=group_count)


def _split_rounds(data: ModelData) -> Halves:
    """Split into alternate rounds, balanced over payoffs within participant and time condition."""
    trials = data.trials
    is_start = ~trials.duplicated(ROUND_KEYS).to_numpy()
    rounds = trials[is_start].reset_index(drop=True)
    if "payoff_condition" in rounds:
        rounds = rounds.sort_values("payoff_condition", kind="stable")
    cells = rounds.groupby(["participant", "time_condition"], observed=True)
    is_second = (cells.cumcount().sort_index() % 2 == 1).to_numpy()[is_start.cumsum() - 1]
    if trials.loc[is_second, "time_condition"].nunique() < len(data.conditions):
        raise NotEstimable("it needs participants with at least two rounds in each time condition")
    return {"half1": data.select_trials(~is_second), "half2": data.select_trials(is_second)}


def _build_softmax_specs(halves: Halves, name: str) -> list[ModelSpec]:
    return [build_softmax_spec(f"{x}_{name}", CANDIDATES[name], half) for x, half in halves.items()]


def _score_test_half(fit: FitResult, name: str, half: ModelData) -> pd.DataFrame:
    """Return each participant's log posterior mean likelihood of `half`, and their trial count."""
    half = half.select_trials(half.trials["participant"].isin(fit.weights["participant"].data))
    spec = build_softmax_spec("", CANDIDATES[name], half)
    weights = fit.weights.sel(condition=spec.conditions, participant=spec.participants).to_numpy()
    weights = weights.reshape(-1, *weights.shape[2:]) * np.reshape(spec.scale, (-1, 1))
    values = [spec.model.likelihood(np.array(w, order="C"), *spec.model.data)[0] for w in weights]
    log_density = pd.Series(logsumexp(values, axis=0) - np.log(len(values)), spec.participants)
    trial_count = half.trials["participant"].value_counts()
    return pd.DataFrame({"log_density": log_density, "trial_count": trial_count})


def _build_rt_spec_pairs(data: ModelData, halves: Halves) -> Iterator[tuple[str, list[ModelSpec]]]:
    participants = data.select_trials_with_rts().trials["participant"].unique()
    halves = {label: half.select_trials_with_rts() for label, half in halves.items()}
    name = "rt_regression_repeat"
    yield name, [rt.build_rt_spec(f"{x}_rt", rt.VARIANTS[name], half) for x, half in halves.items()]
    # One participant whose τ mixes slowly lengthens the whole fit, and a large study has many. So
    # the trial LBA is fitted to random groups.
    shuffled = np.random.default_rng(derive_seed(data.settings.seed, "groups")).permutation(
        participants
    )
    groups = np.array_split(shuffled, max(1, len(shuffled) // MIN_GROUP_SIZE))
    for number, group in enumerate(groups, 1):
        name = "trial_lba" if len(groups) == 1 else f"trial_lba_group{number}"
        subsets = {
            x: h.select_trials(h.trials["participant"].isin(group)) for x, h in halves.items()
        }
        yield "trial_lba", [build_trial_lba_spec(f"{x}_{name}", h) for x, h in subsets.items()]


def _compute_spearman_brown(groups: list[pd.DataFrame]) -> Row:
    """Use the mean correlation within groups, because each fit shrinks towards its own mean."""
    sizes = [len(pairs) for pairs in groups]
    r = np.average([np.corrcoef(pairs.to_numpy().T)[0, 1] for pairs in groups], weights=sizes)
    z, error = np.arctanh(np.clip(r, -1 + 1e-12, 1 - 1e-12)), (sum(sizes) - len(sizes) - 2) ** -0.5
    correlations = np.tanh(z + np.array([0, -1.96, 1.96]) * error).clip(min=0)
    estimate, low, high = 2 * correlations / (1 + correlations)
    return {"estimate": estimate, "low": low, "high": high, "statistic": r, "n": sum(sizes)}
