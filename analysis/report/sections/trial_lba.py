"""The report's section on the trial-by-trial LBA."""

import pandas as pd

from analysis.fit.data import prepare_learning_data
from analysis.fitted_agents import build_lba_agent
from analysis.plotting.plot import Plot
from analysis.plotting.posteriors import plot_posteriors
from analysis.predictive import run_predictive_check
from analysis.report import conclusions
from analysis.report.section import Section
from analysis.report.sections.predictive import build_predictive_part
from analysis.result import NotEstimable, make_result_table, select_term_rows
from analysis.settings import Settings
from analysis.trial_lba import fit_trial_lba

_TITLE = "Evidence accumulation, trial by trial"
_SUBJECTS = {"threshold": "the threshold", "tau": "non-decision time, in seconds,"}
_CAPTION = "Posteriors of the group's weights on drift rate, with means and 95% HPD intervals."
_METHODS = (
    "Choices and RTs were fitted together with one hierarchical LBA, in which each arm's drift on "
    "each trial was linear in its BMT mean and standard deviation and the two habit terms (each "
    "centred over the arms), threshold and non-decision time depended on the time condition, and a "
    "share of responses were fast strays. With predictors standardised, weights had group means "
    f"N(0, 2²) and SDs half-normal(1). {conclusions.SAMPLING_METHODS}"
)


def build_section(
    trials: pd.DataFrame, settings: Settings, earlier_rows: pd.DataFrame | None = None
) -> Section:
    data = prepare_learning_data(trials, settings)
    result, conditions = fit_trial_lba(data), data.conditions
    choice_rows = make_result_table() if earlier_rows is None else earlier_rows
    count = data.trials["participant"].nunique()
    headline = conclusions.describe_drift(result.rows, choice_rows, conditions, count)
    findings = [f"In choices and RTs together, with habit controlled, {headline}"]
    (fit,) = result.fits
    if not fit.passed:
        return Section(_TITLE, findings, notes=result.list_warnings(), methods=_METHODS)

    if clauses := [
        clause
        for term, subject in _SUBJECTS.items()
        for clause in conclusions.describe_contrasts(
            select_term_rows(result.rows, "trial_lba", term), conditions, subject
        )
    ]:
        findings.append(f"For the typical participant, {'; '.join(clauses)}.")
    figure = plot_posteriors({"Trial LBA": fit.mu}, conditions, "drift")
    try:
        agents = {"trial_lba": build_lba_agent(fit, data)}
        check = build_predictive_part(
            run_predictive_check(data, agents, "trial_lba_check"), conditions
        )
    except NotEstimable as reason:
        check = Section("", [f"No predictive check: {reason}."])
    return Section(
        _TITLE,
        findings + check.findings,
        [Plot("trial_lba", figure, _CAPTION), *check.plots],
        pd.concat([result.rows, check.rows], ignore_index=True),
        methods=_METHODS,
        files={"trial_lba_participants": result.build_participant_table()},
    )
