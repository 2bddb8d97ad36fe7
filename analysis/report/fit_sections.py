"""The sections of the `fit` command's report."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from analysis.comparison import MAX_UNRELIABLE_SHARE, rank_models
from analysis.fit.result import AnalysisResult
from analysis.fitted_agents import build_learner_agent
from analysis.formatting import format_count, format_list, format_number
from analysis.learner import ModelFit
from analysis.plotting import learners as plots
from analysis.plotting.plot import Plot
from analysis.predictive import run_predictive_check
from analysis.recovery import recover_models
from analysis.report import conclusions
from analysis.report.learner_text import (
    RULE_TEXTS,
    describe_learning,
    describe_methods,
    get_term_labels,
)
from analysis.report.section import Section
from analysis.report.sections.predictive import build_predictive_part
from analysis.result import NotEstimable, select_term_rows

MIN_RECOVERY = 0.7


def build_model_section(fit: ModelFit) -> Section:
    name, data, model = fit.fit.name, fit.study.data, fit.study.model
    section = Section(RULE_TEXTS[name][0], methods=describe_methods(fit))
    if not fit.passed:
        return replace(section, findings=AnalysisResult(fits=[fit.fit]).list_warnings())
    labels, conditions = get_term_labels(model), data.conditions
    estimates = "; ".join(
        f"{labels[term][0].lower()} "
        + conclusions.describe_estimates(select_term_rows(fit.summary, name, term), conditions)
        for term in model.terms
        if term not in model.learner.parameters
    )
    findings = describe_learning(fit) if model.learner.parameters else []
    findings.append(f"In the choice rule, the estimates were: {estimates}.")
    if "uncertainty" in model.terms:
        findings.append(
            "The weight on uncertainty is a preference for less-sampled arms only if this model "
            "has people's learning and habits right. Otherwise it absorbs what the model lacks."
        )
    try:
        agents = {name: build_learner_agent(fit.fit, fit.study)}
        result = run_predictive_check(data, agents, "predictive_check", resamples_rewards=True)
        check = build_predictive_part(result, conditions)
    except NotEstimable as reason:
        check = Section("", notes=[f"No predictive check: {reason}."])
    figures = [
        Plot(
            f"{name}_posteriors",
            plots.plot_term_posteriors(fit.fit, labels, conditions),
            "Posteriors for the typical participant, with means and 95% HPD intervals.",
        ),
        Plot(
            f"{name}_participants",
            plots.plot_participant_estimates(fit.fit, labels, conditions),
            "Each participant's posterior mean and 95% HPD interval.",
        ),
        *(replace(plot, name=f"{name}_predictive_check") for plot in check.plots),
    ]
    estimates_table = fit.participants.pivot_table(
        "estimate", ["participant", "condition"], "term", sort=False
    )
    return replace(
        section,
        findings=findings + check.findings,
        plots=figures,
        rows=pd.concat([fit.summary, check.rows], ignore_index=True),
        tables={"Each participant's posterior means": estimates_table},
        notes=check.notes,
        files={f"{name}_participants": fit.participants},
    )


def build_comparison_section(fits: Mapping[str, ModelFit]) -> Section:
    rows = rank_models(fits)
    best, *others = rows.to_dict("records")
    clauses = [
        f"{row['term']} by {format_number(-row['difference'])} nats (SE "
        f"{format_number(row['difference_se'], 2)}), which is "
        f"{'over' if -row['difference'] > 2 * row['difference_se'] else 'within'} two SEs"
        for row in others
    ]
    finding = (
        f"{best['term']} predicted held-out choices best. It was ahead of {'; of '.join(clauses)}."
    )
    if unreliable := format_list(rows.loc[~rows["is_reliable"], "term"]):
        finding = (
            f"No best learner is named: the cross-validation is unreliable for {unreliable}, where "
            f"leaving out a {best['unit']} changes the fit too much in over "
            f"{MAX_UNRELIABLE_SHARE:.0%} of cases. The table's ranking is only a guide."
        )
    if not others:
        finding = f"Only {best['term']} converged, so there is nothing to compare it with."
    columns = ["term", "estimate", "se", "difference", "difference_se", "unreliable_share"]
    headings = [
        "learner",
        "log predictive density",
        "SE",
        "difference",
        "its SE",
        "share of high Pareto k",
    ]
    caption = "Each learner's leave-one-out prediction against the best one's, ± 2 SE."
    return Section(
        "Which learner predicts best?",
        [finding],
        [Plot("learner_comparison", plots.plot_comparison(rows), caption)],
        rows,
        {"Leave-one-out cross-validation": rows[columns].set_axis(headings, axis="columns")},
        methods=(
            "Learners were compared by Pareto-smoothed importance-sampling cross-validation "
            f"(Vehtari et al., 2017), leaving out one {best['unit']} at a time, with standard "
            "errors over participants."
        ),
    )


def build_recovery_section(fits: Mapping[str, ModelFit], study_count: int) -> Section:
    fits = {name: fit for name, fit in fits.items() if fit.passed}
    recovery, conditions = (
        recover_models(fits, study_count),
        next(iter(fits.values())).study.data.conditions,
    )
    parameters = recovery.summary.dropna(subset="coverage")
    cells = parameters[parameters["condition"].isin(conditions)]
    finding = (
        f"In {format_count(study_count, 'simulated replay')} of this study from each learner, "
        f"{parameters['coverage'].mean():.0%} of the group's 95% intervals held the true value."
    )
    if weak := format_list(cells.loc[cells["estimate"] < MIN_RECOVERY, "term"].unique(), 20):
        finding += (
            f" Participants' true and recovered values correlated below {MIN_RECOVERY} for {weak}."
        )
    elif cells["estimate"].notna().any():
        finding += (
            f" Participants' true and recovered values all correlated at least {MIN_RECOVERY}."
        )
    tables = {
        "Parameter recovery (simulated)": parameters[
            ["condition", "term", "estimate", "coverage", "bias", "n"]
        ].rename(columns={"estimate": "correlation"})
    }
    if len(fits) > 1:
        shares = format_list(
            f"{recovery.confusion.loc[x, x]:.0%} for {x}" for x in recovery.confusion.index
        )
        finding += f" The generating learner predicted best in {shares}."
        tables = {
            "Confusion matrix (simulated): each learner's share of wins": recovery.confusion
        } | tables
    figures = [
        Plot(
            f"{name}_recovery",
            plots.plot_parameter_recovery(
                table, get_term_labels(fits[name].study.model), conditions
            ),
            f"Recovered and true values of participants simulated by {name}. The line is equality.",
        )
        for name, table in recovery.participants.groupby("model", sort=False)
    ]
    withheld = f"{format_count(recovery.withheld_count, 'fit')} to simulated data did not converge."
    return Section(
        "Recovery",
        [finding],
        figures,
        recovery.summary,
        tables,
        [withheld] if recovery.withheld_count else [],
        f"For recovery, each fitted learner replayed the study's rounds {study_count} times, each "
        "with one posterior draw, and every learner was fitted to every replay.",
        {"recovery_participants": recovery.participants.assign(source="simulated")},
    )
