"""Mixed logistic regressions of choosing one arm on the time condition (Wu et al., 2019)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis.fit.data import ModelData, prepare_data
from analysis.fit.driver import fit_models
from analysis.fit.result import AnalysisResult, summarise_draws
from analysis.fit.scheduling import MAX_EVIDENCE_ERROR
from analysis.fit.spec import ModelSpec
from analysis.result import NotEstimable, Row, make_result_table
from analysis.settings import Settings
from analysis.stats.ttests import get_contrasts
from models.likelihoods.logistic import build_logistic_model
from stimuli.errors import InputError

PAPER_TARGETS = (("igt", 3), ("equal_means", 4))
MAX_DEFAULT_TARGETS = 8

type Target = tuple[str | None, object]  # a payoff condition, or None for all trials, and an arm


def choice_logistic(
    trials: pd.DataFrame, settings: Settings | None = None, targets: Sequence[Target] = ()
) -> pd.DataFrame:
    """Fit the change between time conditions in the log odds of choosing an arm.

    Parameters
    ----------
    trials
        The trial table, with at least two time conditions.
    settings
        The seed, and where fits are saved.
    targets
        Pairs of a payoff condition (None for all) and an arm, such as `[("igt", 3)]`. The default
        is the paper's two, or in another design the first eight.

    Returns
    -------
    One result row per contrast and target. `bf10` is a bridge-sampling Bayes factor, and
    `bf10_error` its relative standard error.
    """
    return fit_logistic(prepare_data(trials, settings), targets).emit_rows()


def fit_logistic(data: ModelData, targets: Sequence[Target] = ()) -> AnalysisResult:
    trials, contrasts = data.trials, get_contrasts(data.conditions)
    if not contrasts:
        raise NotEstimable("the logistic regression needs two time conditions, and there is one")
    omissions = []
    if targets:
        _validate_targets(trials, targets)
    elif len(targets := _list_default_targets(trials)) > MAX_DEFAULT_TARGETS:
        omissions.append(
            f"Of {len(targets)} pairs of a payoff condition and an arm, the first "
            f"{MAX_DEFAULT_TARGETS} were tested. The Python function choice_logistic tests any "
            "others."
        )
        targets = targets[:MAX_DEFAULT_TARGETS]
    labels: list[Row] = []
    specs = []
    for contrast, (last, other) in contrasts.items():
        for payoff, arm in targets:
            term = f"{payoff or ''} arm {arm}".strip()
            subset = trials if payoff is None else trials[trials["payoff_condition"] == payoff]
            cells = (subset["arm"] == arm).groupby(
                [subset["time_condition"], subset["participant"]]
            )
            chosen, total = (
                counts.unstack(fill_value=0).reindex([other, last], fill_value=0)
                for counts in (cells.sum(), cells.size())
            )
            if not total.any(axis="columns").all():
                omissions.append(f"{term} was not played in both {other} and {last} rounds.")
                continue
            labels.append({"analysis": "choice_logistic", "condition": contrast, "term": term})
            specs += [
                ModelSpec(
                    f"choice_logistic_{len(labels)}{suffix}",
                    build_logistic_model(chosen.to_numpy(), total.to_numpy(), has_effect),
                    [other, last],
                    list(total.columns),
                    needs_evidence=True,
                    data_digest=data.choice_digest,
                )
                for has_effect, suffix in ((True, ""), (False, "_null"))
            ]
    fits = fit_models(specs, data.settings, "choice logistic")

    rows = []
    for label, full_fit, null_fit in zip(labels, fits[::2], fits[1::2], strict=True):
        if not full_fit.passed:
            continue
        draws = full_fit.mu.sel(condition=label["condition"], term="log_odds").data
        rows.append(row := label | summarise_draws(draws))
        if null_fit.passed:
            full, null = full_fit.tree.attrs, null_fit.tree.attrs
            errors = np.array([full["log_evidence_error"], null["log_evidence_error"]])
            if (errors <= MAX_EVIDENCE_ERROR).all():
                row["bf10"] = np.exp(min(full["log_evidence"] - null["log_evidence"], 700))
                row["bf10_error"] = np.hypot(*errors)
            else:
                omissions.append(
                    f"The Bayes factor for {label['term']} is withheld: a marginal likelihood "
                    f"has an error of {errors.max():.0%}."
                )
    return AnalysisResult(make_result_table(rows), fits, omissions=omissions)


def _list_levels(trials: pd.DataFrame) -> tuple[list, list]:
    payoffs = trials["payoff_condition"].cat.categories if "payoff_condition" in trials else []
    return list(payoffs), list(trials["arm"].cat.categories)


def _list_default_targets(trials: pd.DataFrame) -> list[Target]:
    payoffs, arms = _list_levels(trials)
    paper_targets: list[Target] = [x for x in PAPER_TARGETS if x[0] in payoffs and x[1] in arms]
    tested_arms = arms[1:] if len(arms) <= 2 else arms  # of two arms, one mirrors the other
    return paper_targets or [(payoff, arm) for payoff in payoffs or [None] for arm in tested_arms]


def _validate_targets(trials: pd.DataFrame, targets: Sequence[Target]) -> None:
    payoffs, arms = _list_levels(trials)
    for target in targets if isinstance(targets, Sequence) else [targets]:
        is_pair = isinstance(target, tuple | list) and len(target) == 2
        if not (is_pair and target[0] in [None, *payoffs] and target[1] in arms):
            raise InputError(
                f"`targets` has {target!r}; expected a list of pairs of a payoff condition, from "
                f"{[*payoffs, None]}, and an arm, from {arms}."
            )
