"""Agents built from fits. Each plays with a posterior draw of one participant's weights."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import xarray as xr

from analysis.fit.choice import ChoiceStudy
from analysis.fit.data import ModelData
from analysis.fit.result import FitResult
from analysis.fit.spec import index_cells
from analysis.rt import select_rt_regressors
from models.agents import lba, softmax
from models.agents.rewards import select_chosen
from models.learning.predictors import resolve_predictors
from models.learning.regressors import compute_round_regressors
from models.likelihoods.learner import LAPSE
from models.likelihoods.linear import cap_rt_ms
from models.likelihoods.trial_lba import compute_contaminant_means

REPLAY_COUNT = 100


class Replay(NamedTuple):
    """Rounds of equal length, to be played with one posterior draw."""

    rewards: np.ndarray  # (rounds, trials, arms)
    forced_arms: np.ndarray  # (rounds, trials); -1 where the choice is free
    trial_indices: np.ndarray  # for each round, one of its rows in `ModelData.trials`
    draw_index: int


# Returns the arms, and the RTs in ms or None, each of shape (rounds, trials).
type Agent = Callable[[Replay, np.random.Generator], tuple[np.ndarray, np.ndarray | None]]


def build_softmax_agent(choice_fit: FitResult, rt_fit: FitResult | None, data: ModelData) -> Agent:
    """Build an agent that chooses by a softmax fit, with RTs from an RT regression's."""
    bmt = data.bmt
    get_choice_weights = _index_weights(choice_fit, data)
    get_rt_weights = _index_weights(rt_fit, data) if rt_fit else None

    def play(replay: Replay, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray | None]:
        rewards, weights = replay.rewards, get_choice_weights(replay)
        arms = softmax.simulate_choices(rewards, weights, 0.0, bmt, rng, replay.forced_arms)
        if get_rt_weights is None:
            return arms, None
        slopes = get_rt_weights(replay)
        intercept, log_sd = (slopes.pop(x)[:, None] for x in ("intercept", "log_residual_sd"))
        predictors, reward = resolve_predictors(list(slopes)), select_chosen(rewards, arms)
        regressors = compute_round_regressors(arms, reward, rewards.shape[2], bmt, predictors)
        columns = select_rt_regressors(regressors, arms.ravel(), predictors)
        effect = sum(slopes[name][:, None] * x.reshape(arms.shape) for name, x in columns.items())
        return arms, np.exp(rng.normal(intercept + effect, np.exp(log_sd))) - 1

    return play


def build_lba_agent(fit: FitResult, data: ModelData) -> Agent:
    """Build an agent whose choices and RTs come from a trial LBA's fit."""
    bmt, get_weights = data.bmt, _index_weights(fit, data)
    cells, rt_s = index_cells(data.trials)[0], cap_rt_ms(data.trials["rt_ms"].to_numpy()) / 1000
    contaminant_means_s = compute_contaminant_means(rt_s, cells)[cells.index]

    def play(replay: Replay, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        # Weights are NaN only in cells that have no RTs to compare with.
        weights = {name: np.nan_to_num(values) for name, values in get_weights(replay).items()}
        means_s = contaminant_means_s[replay.trial_indices]
        arms, rt_s = lba.simulate_responses(
            replay.rewards, weights, means_s, bmt, rng, replay.forced_arms
        )
        return arms, rt_s * 1000 - 1

    return play


def build_learner_agent(fit: FitResult, study: ChoiceStudy) -> Agent:
    """Build an agent that learns and chooses as a fitted choice model does."""
    model, get_weights = study.model, _index_weights(fit, study.data)

    def play(replay: Replay, rng: np.random.Generator) -> tuple[np.ndarray, None]:
        values = get_weights(replay)
        weights = {predictor: values.pop(predictor.name) for predictor in model.predictors}
        lapse = values.pop(LAPSE, 0.0)
        return softmax.simulate_choices(
            replay.rewards, weights, lapse, model.learner, rng, replay.forced_arms, values
        ), None

    return play


def select_replay_draws(fit: FitResult) -> tuple[xr.DataArray, xr.DataArray]:
    """Return `REPLAY_COUNT` evenly spaced draws of `mu` and of `weights`, along the first axis."""
    chain_count, draw_count = fit.weights.shape[:2]
    indices = np.linspace(0, chain_count * draw_count - 1, REPLAY_COUNT).astype(int)
    chain, draw = (xr.DataArray(x, dims="replay") for x in np.divmod(indices, draw_count))
    thinning = fit.mu.sizes["draw"] // draw_count
    return fit.mu[chain, draw * thinning], fit.weights[chain, draw]


def _index_weights(fit: FitResult, data: ModelData) -> Callable[[Replay], dict[str, np.ndarray]]:
    """Return a lookup of each round's weights, by term. They are NaN where the fit has no cell."""
    cells, conditions, participants = index_cells(data.trials)
    draws = select_replay_draws(fit)[1].reindex(condition=conditions, participant=participants)
    weights = draws.to_numpy().astype(float)
    terms = fit.weights["term"].to_numpy().tolist()

    def get_weights(replay: Replay) -> dict[str, np.ndarray]:
        rows = replay.trial_indices
        values = weights[replay.draw_index, cells.condition[rows], :, cells.participant[rows]]
        return dict(zip(terms, values.T, strict=True))

    return get_weights
