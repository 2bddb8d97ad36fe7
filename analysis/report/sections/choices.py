"""The report's section on how often each arm is chosen."""

from dataclasses import replace

import pandas as pd

from analysis.choices import choice_proportion
from analysis.formatting import format_list
from analysis.plotting.choices import plot_choice_proportions
from analysis.reading import ensure_trial_table, select_scored_trials
from analysis.report.section import Section
from analysis.result import NotEstimable, make_result_table
from analysis.settings import Settings
from analysis.stats.measures import split_by_payoff


def build_section(trials: pd.DataFrame, settings: Settings) -> Section:
    """Report the proportions, with the mixed logistic regressions where they can be fitted."""
    from analysis.report.sections import logistic  # deferred: it imports the sampler

    shares = build_proportion_section(trials)
    try:
        fitted = logistic.build_section(trials, settings)
    except NotEstimable as reason:
        return replace(shares, notes=[f"Skipped: {str(reason).rstrip('.')}."])
    return replace(
        fitted,
        title=shares.title,
        findings=fitted.findings + shares.findings,
        plots=shares.plots + fitted.plots,
        rows=make_result_table([*fitted.rows.to_dict("records"), *shares.rows.to_dict("records")]),
        methods=f"{shares.methods} {fitted.methods}",
    )


def build_proportion_section(trials: pd.DataFrame) -> Section:
    """Build the part of the section that needs no sampling."""
    trials = select_scored_trials(ensure_trial_table(trials))
    rows, modal_arms = choice_proportion(trials), []
    for payoff, group in split_by_payoff(trials).items():
        shares = pd.crosstab(group["participant"], group["arm"], normalize="index").mean()
        location = f"in {payoff} " if payoff else ""
        modal_arms.append(f"arm {shares.idxmax()} {location}({shares.max():.0%})")
    chance = 1 / len(trials["arm"].cat.categories)
    return Section(
        "Choices",
        [f"The most chosen was {format_list(modal_arms)}; chance is {chance:.0%}."],
        [plot_choice_proportions(trials, rows)],
        rows,
        methods="Each arm's share of choices was averaged over participants.",
    )
