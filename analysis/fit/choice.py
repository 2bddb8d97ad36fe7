"""A choice model joined to a study: its specification, and what a fit implies on each trial."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from scipy.special import log_softmax

from analysis.fit.data import ModelData, require_variation
from analysis.fit.spec import ModelSpec, index_cells
from analysis.reading import get_round_starts
from models.inference.hierarchical_model import Prior
from models.learning.learner import POINT
from models.learning.predictors import DEFAULT_PREDICTORS, Predictor
from models.learning.regressors import compute_relative_values
from models.likelihoods.learner import LAPSE, ChoiceHistory, ChoiceModel, build_learner_model
from stimuli.errors import InputError

type TrialValues = dict[str, np.ndarray]  # each term's natural value on each trial of the history


@dataclass(frozen=True)
class ChoiceStudy:
    """`model` with `data`. Arrays have one row per trial of `trials`, scored or not."""

    model: ChoiceModel
    data: ModelData

    @cached_property
    def trials(self) -> pd.DataFrame:
        """The rounds that have a scored trial, with the column `is_scored`."""
        history = self.data.history.assign(is_scored=False)
        history.loc[self.data.scored_indices, "is_scored"] = True
        return history[
            history["is_scored"].groupby(get_round_starts(history).cumsum()).transform("any")
        ]

    @cached_property
    def history(self) -> ChoiceHistory:
        trials, starts = self.trials, get_round_starts(self.trials)
        # A condition in which nothing is scored has no parameters, so it takes a neighbour's.
        condition = trials["time_condition"].where(trials["is_scored"])
        condition = condition.groupby(starts.cumsum()).bfill().ffill()
        cells = index_cells(trials.assign(time_condition=condition))[0]
        arm, reward = trials["arm"].cat, trials["reward"].to_numpy()
        is_scored = trials["is_scored"].to_numpy()
        return ChoiceHistory(
            arm.codes.to_numpy(), reward, starts, is_scored, cells, len(arm.categories)
        )

    @property
    def participants(self) -> list[str]:
        return list(self.trials["participant"].unique())

    @property
    def shared_terms(self) -> list[str]:
        """The terms that cannot differ between time conditions, since a round mixes them."""
        return list(self.model.learner.parameters) if self.history.has_mixed_rounds else []

    def build_spec(self, name: str, priors: Mapping[str, Prior] | None = None) -> ModelSpec:
        """`priors` are in the results' units for a weight, and on the link's scale otherwise."""
        scales = self._compute_scales()
        links, all_priors = self.model.get_links(scales), self.model.get_default_priors()
        for term, prior in (priors or {}).items():
            scale = scales.get(term, 1.0)
            scaled = Prior(prior.mean * scale, prior.sd * scale, prior.sigma_scale * scale)
            all_priors[term] = scaled, replace(scaled, mean=0.0)
        return ModelSpec(
            name,
            build_learner_model(self.model, self.history, links, all_priors),
            self.data.conditions,
            self.participants,
            [scales.get(term, 1.0) for term in self.model.terms],
            data_digest=self.data.choice_digest,
            links={term: link for term, link in links.items() if term not in scales},
        )

    def expand_to_trials(self, weights: np.ndarray) -> TrialValues:
        """Look up each trial's values in `weights` (conditions, terms, participants)."""
        cells = self.history.cells
        values = weights[: cells.condition_count].swapaxes(0, 1).reshape(len(self.model.terms), -1)
        return dict(zip(self.model.terms, values.astype(float).take(cells.index, 1), strict=True))

    def compute_regressors(
        self, values: TrialValues, predictors: Sequence[Predictor]
    ) -> np.ndarray:
        return self.model.compute_regressors(self.history, predictors, values)

    def compute_log_probability(self, values: TrialValues) -> np.ndarray:
        """Return the log probability of the chosen arm on each trial."""
        predictors, arm = self.model.predictors, self.history.arm
        weights = np.array([values[predictor.name] for predictor in predictors])
        regressors = self.compute_regressors(values, predictors)
        arm_values = np.ascontiguousarray(np.einsum("tap,pt->at", regressors, weights))
        log_p = log_softmax(arm_values, axis=0)[arm, np.arange(len(arm))]
        if not self.model.has_lapse:
            return log_p
        return np.log((1 - values[LAPSE]) * np.exp(log_p) + values[LAPSE] / self.history.arm_count)

    def _compute_scales(self) -> dict[str, float]:
        """Return the unit in which each weight's prior applies: the rewards' SD for a predictor in
        points, 1 for a habit, and its own SD over the arms for a user's predictor."""
        predictors = self.model.predictors
        try:
            regressors = self.compute_regressors(self.model.get_initial_values(), predictors)
        except (NumbaError, UnsupportedBytecodeError) as error:
            raise InputError(
                "A function in `learner` or `predictors` cannot be compiled by Numba. Use only "
                "numbers, arithmetic, comparisons and the math module, and call no function of "
                "your own. The cause is shown above."
            ) from error
        if not np.isfinite(regressors).all():
            raise InputError(
                "A function in `learner` or `predictors` gave NaN or infinity. At a round's start, "
                "arm.reward is NaN and arm.reward_count is 0."
            )
        relative = compute_relative_values(regressors[self.history.is_scored])
        require_variation(relative, predictors)
        reward_sd = float(self.data.history["reward"].std())
        return {
            x.name: reward_sd if x.unit == POINT else 1.0 if x in DEFAULT_PREDICTORS else float(sd)
            for x, sd in zip(predictors, relative.std(axis=(0, 1)), strict=True)
        }
