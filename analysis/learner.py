"""Fit choice models whose learning rule is fitted too."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from analysis.fit.cache import FitCache
from analysis.fit.choice import ChoiceStudy
from analysis.fit.data import ModelData, prepare_learning_data
from analysis.fit.driver import fit_models
from analysis.fit.formula import (
    DEFAULT_FORMULA,
    UserPredictors,
    build_choice_model,
    validate_priors,
)
from analysis.fit.pointwise import compute_log_likelihood_group
from analysis.fit.result import AnalysisResult, FitResult, summarise_terms
from analysis.fitted_agents import REPLAY_COUNT, build_learner_agent
from analysis.output import Output
from analysis.predictive import ReplayableStudy
from analysis.reading import as_trials
from analysis.regressors import build_regressor_table
from analysis.result import NotEstimable, make_result_table
from analysis.settings import Settings
from models.bmt import Bmt
from models.inference.diagnostics import Diagnostics
from models.inference.hierarchical_model import Prior
from stimuli.errors import InputError

_LOO_DRAWS_PER_CHAIN = 250


@dataclass(frozen=True, repr=False)
class ModelFit:
    """A fitted choice model, as `fit_model` returns it.

    Attributes
    ----------
    summary
        Result rows for the typical participant: each term in each time condition, and the
        differences. Learning parameters are on their natural scale. Empty if the fit is withheld.
    participants
        Each participant's estimates and 95% HPD intervals.
    posterior
        An ArviZ DataTree, with the groups `posterior`, `sample_stats`, `participants` and
        `log_likelihood`.
    regressors
        The trial table with the model's beliefs, prediction errors and choice probabilities.
    diagnostics
        The worst R-hat and ESS over all parameters, and the share of divergent draws.
    passed, failure
        Whether the fit met the convergence criteria, and if not, why.
    study, fit, priors
        What was fitted, and the saved fit that `load_fit` would return.
    """

    study: ChoiceStudy
    fit: FitResult
    priors: Mapping[str, Prior] | None = None

    def __repr__(self) -> str:
        if not self.passed:
            return f"ModelFit {self.fit.name}, withheld: {self.failure}"
        columns = ["condition", "term", "estimate", "low", "high"]
        return f"ModelFit {self.fit.name}\n{self.summary[columns].to_string(index=False)}"

    @property
    def passed(self) -> bool:
        return self.fit.passed

    @property
    def failure(self) -> str:
        return self.fit.failure

    @property
    def diagnostics(self) -> Diagnostics | None:
        return self.fit.diagnostics

    @property
    def posterior(self) -> xr.DataTree:
        return self._require_fit().tree

    @cached_property
    def summary(self) -> pd.DataFrame:
        if not self.passed:
            return make_result_table()
        rows = make_result_table(
            summarise_terms(self.fit.name, self.fit.mu, self.study.model.terms)
        )
        is_contrast = ~rows["condition"].isin(self.study.data.conditions)
        for term, limit in self.study.model.get_upper_limits().items():
            if (at_limit := (rows["term"] == term) & (rows["high"] > 0.99 * limit)).any():
                note = f"{term} reaches its limit of {limit:.3g}, so the true value may be larger."
                rows.loc[at_limit, "note"] = note
        return rows[~(is_contrast & rows["term"].isin(self.study.shared_terms))].reset_index(
            drop=True
        )

    @property
    def participants(self) -> pd.DataFrame:
        return AnalysisResult(fits=[self.fit]).build_participant_table()

    @cached_property
    def regressors(self) -> pd.DataFrame:
        return build_regressor_table(self.study, self._require_fit())

    def simulate(self, seed: int = 0, draw_index: int | None = None) -> pd.DataFrame:
        """Replay the study's rounds with one posterior draw of each participant's parameters.

        Parameters
        ----------
        seed
            The seed of the rewards and choices.
        draw_index
            Which of 100 evenly spaced draws to use. By default it follows from `seed`.

        Returns
        -------
        A simulated trial table, with the same participants, rounds and forced trials, and no RTs.
        """
        data, rng = self.study.data, np.random.default_rng(seed)
        agent = build_learner_agent(self._require_fit(), self.study)
        draw_index = int(rng.integers(REPLAY_COUNT)) if draw_index is None else draw_index
        arm, reward, _ = ReplayableStudy(data, resamples_rewards=True).simulate(
            agent, draw_index, rng
        )
        arms = pd.Categorical.from_codes(arm, dtype=data.history["arm"].dtype)
        trials = data.history.assign(arm=arms, reward=reward, source="simulated")
        return trials.loc[self.study.trials.index].filter(_SIMULATED_COLUMNS).reset_index(drop=True)

    def _require_fit(self) -> FitResult:
        if not self.passed:
            raise NotEstimable(f"the fit {self.fit.name} is withheld: {self.failure}")
        return self.fit


# The columns that describe the design, and so remain true of a replay.
_SIMULATED_COLUMNS = (
    *("participant", "session", "group", "round", "trial", "round_index", "trial_in_round"),
    *("history_length", "time_condition", "deadline_ms", "payoff_condition", "shift", "forced"),
    *("is_selected", "arm", "reward", "n_arms", "design_mean", "design_variance", "source"),
)


def fit_model(
    trials: pd.DataFrame,
    formula: str = DEFAULT_FORMULA,
    learner: str | Callable = "bmt",
    *,
    lapse: bool = False,
    predictors: UserPredictors = (),
    priors: Mapping[str, Prior] | None = None,
    where: str | None = None,
    bmt: Bmt | None = None,
    seed: int = 0,
    out: Output | str | Path | None = None,
    name: str | None = None,
) -> ModelFit:
    """Fit a hierarchical softmax with its learning rule, per participant and time condition.

    Parameters
    ----------
    trials
        The trial table, or a DataFrame with `participant`, `arm` and `reward`.
    formula
        `choice ~` and a sum of any of `mean`, `uncertainty`, `repeat`, `trace` and `predictors`.
    learner
        `bmt`, `delta_rule`, `dual_rate`, `kalman_filter` or `flexible`; or a function
        `(arm, parameter, ...)` that returns an arm's mean after a reward.
    lapse
        Whether to fit a probability of choosing at random.
    predictors
        Further predictors for `formula`: functions `(arm, previous)`, or `Predictor` objects.
    priors
        A `Prior` for any term: in the units of the results for a weight, and on the unbounded
        scale for a learning parameter or `lapse`. Differences between conditions get the same
        widths, around zero.
    where
        A pandas query that selects the trials to score. All trials are still learned from.
    bmt
        The prior mean, prior variance and error variance, which every learner shares. By default
        they come from the design, or else from the rewards.
    seed
        The sampler's seed.
    out
        A directory in which the fit is saved, and from which it is reused.
    name
        The `analysis` of its rows, and its file's name. The default is the learner's name.

    Returns
    -------
    The fit. One that does not converge is withheld, with a warning.
    """
    if name is not None and not str(name).isidentifier():
        raise InputError(f"`name` is {name!r}. Use letters, digits and _.")
    settings = Settings(bmt, seed, Output(out) if isinstance(out, str | Path) else out)
    data = prepare_learning_data(
        trials if where is None else as_trials(trials, where=where), settings
    )
    model = build_choice_model(formula, learner, data.bmt, lapse, predictors)
    validate_priors(priors, model)
    (fit,) = fit_choice_models({name or model.learner.name: ChoiceStudy(model, data)}, priors)
    for message in AnalysisResult(fits=[fit.fit]).list_warnings():
        warnings.warn(message, stacklevel=2)
    return fit


def fit_choice_models(
    studies: Mapping[str, ChoiceStudy], priors: Mapping[str, Prior] | None = None
) -> list[ModelFit]:
    """Fit several models of one study, each with its pointwise log likelihood."""
    settings = next(iter(studies.values())).data.settings
    specs = [
        replace(study.build_spec(name, priors), saved_draws_per_chain=_LOO_DRAWS_PER_CHAIN)
        for name, study in studies.items()
    ]
    fits = fit_models(specs, settings, "learners")
    for study, fit in zip(studies.values(), fits, strict=True):
        if fit.passed and "log_likelihood" not in fit.tree:
            fit.tree["log_likelihood"] = compute_log_likelihood_group(study, fit)
            FitCache(settings.out).save(fit.name, fit.tree.attrs["key"], fit.tree)
    return [ModelFit(*pair, priors) for pair in zip(studies.values(), fits, strict=True)]


def fit_flexible(data: ModelData, name: str) -> ModelFit:
    """Fit the model on which the default report's claims about uncertainty rest."""
    study = ChoiceStudy(build_choice_model(DEFAULT_FORMULA, "flexible", data.bmt), data)
    (fit,) = fit_models([study.build_spec(name)], data.settings, "learner")
    return ModelFit(study, fit)
