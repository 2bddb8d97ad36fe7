"""The data that a model sees: it learns from every trial, and scores only the selected ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from analysis.fit.cache import compute_data_digests
from analysis.reading import (
    ensure_trial_table,
    get_round_starts,
    get_scored_mask,
    require_complete_history,
)
from analysis.result import NotEstimable
from analysis.settings import Settings, ensure_settings
from models.bmt import Bmt
from models.learning.predictors import DEFAULT_PREDICTORS, POINT, Predictor
from models.learning.regressors import compute_regressors, compute_relative_values
from models.likelihoods.linear import RT_CAP_MS

_PAPER_REWARD_SD = 13.0


@dataclass(frozen=True)
class ModelData:
    """A study's trials, the subset that is scored, and the settings to fit it with."""

    history: pd.DataFrame  # the whole trial table
    scored_indices: np.ndarray  # the rows of `history` that enter the likelihood
    settings: Settings  # its `bmt` is never None
    choice_digest: str
    rt_digest: str

    @cached_property
    def trials(self) -> pd.DataFrame:
        """The scored trials."""
        trials = self.history.iloc[self.scored_indices]
        return trials.assign(time_condition=trials["time_condition"].cat.remove_unused_categories())

    @property
    def bmt(self) -> Bmt:
        return self.settings.get_bmt(self.history)

    @property
    def conditions(self) -> list[str]:
        return list(self.trials["time_condition"].cat.categories)

    @property
    def arm_codes(self) -> np.ndarray:
        return self.trials["arm"].cat.codes.to_numpy()

    def select_trials(self, mask: np.ndarray | pd.Series) -> Self:
        """Score only the `trials` where `mask` is true."""
        return replace(self, scored_indices=self.scored_indices[np.asarray(mask)])

    def select_trials_with_rts(self) -> Self:
        return self.select_trials(get_rt_mask(self.trials))

    def compute_regressors(
        self,
        predictors: Sequence[Predictor] = DEFAULT_PREDICTORS,
        parameters: Mapping[str, np.ndarray] | None = None,
    ) -> np.ndarray:
        """Learn from `history`, and return shape (scored trials, arms, predictors).

        `parameters` override the BMT's, with a number or one value per row of `history`.
        """
        arm, reward = self.history["arm"].cat, self.history["reward"].to_numpy()
        starts = get_round_starts(self.history)
        arguments = arm.codes.to_numpy(), reward, starts, len(arm.categories)
        return compute_regressors(*arguments, self.bmt, predictors, parameters)[self.scored_indices]

    def get_predictor_scales(self, predictors: Sequence[Predictor]) -> np.ndarray:
        """Return each predictor's divisor, so that the paper's priors suit any size of reward.

        For a predictor in points, it is the power of ten that brings the rewards' SD nearest to
        the paper's.
        """
        sd = self.trials["reward"].std()
        reward_scale = 10.0 ** round(np.log10(sd / _PAPER_REWARD_SD)) if sd > 0 else 1.0
        return np.array([reward_scale if x.unit == POINT else 1.0 for x in predictors])


def prepare_data(trials: pd.DataFrame, settings: Settings | None) -> ModelData:
    """Validate a public function's arguments, for a model that does not learn."""
    trials, settings = ensure_trial_table(trials), ensure_settings(settings)
    scored_indices = np.flatnonzero(get_scored_mask(trials))
    if not len(scored_indices):
        raise NotEstimable("every trial is forced or is left out by `where`, so none is scored")
    digests = [compute_data_digests(trials, with_rts)[0] for with_rts in (False, True)]
    settings = replace(settings, bmt=settings.get_bmt(trials))
    return ModelData(trials, scored_indices, settings, *digests)


def prepare_learning_data(trials: pd.DataFrame, settings: Settings | None) -> ModelData:
    """Validate a public function's arguments, for a model that learns from the rewards."""
    data = prepare_data(trials, settings)
    require_complete_history(data.history)
    if len(data.history["arm"].cat.categories) < 2:
        raise NotEstimable("only one arm was ever chosen, so there is no choice to model")
    if data.history["reward"].nunique() < 2:
        raise NotEstimable("the rewards never vary, so there is nothing to learn from them")
    require_variation(compute_relative_values(data.compute_regressors()), DEFAULT_PREDICTORS)
    return data


def get_rt_mask(trials: pd.DataFrame) -> np.ndarray:
    """Return which trials have an RT. Raise NotEstimable if there are no RTs to model."""
    if "rt_ms" not in trials:
        raise NotEstimable("there is no rt_ms column")
    if trials["rt_ms"].clip(upper=RT_CAP_MS).nunique() < 2:
        raise NotEstimable(f"the RTs, capped at {RT_CAP_MS:,.0f} ms, do not vary")
    return trials["rt_ms"].notna().to_numpy()


def require_variation(regressors: np.ndarray, predictors: Sequence[Predictor]) -> None:
    """Reject a predictor (on the last axis) that is always 0: its posterior would be its prior."""
    for index, predictor in enumerate(predictors):
        if not np.any(np.abs(regressors[..., index]) > 1e-12):
            raise NotEstimable(f"the arms never differ in the model's {predictor.name} term")
