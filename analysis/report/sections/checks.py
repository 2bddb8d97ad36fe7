"""The report's section of checks on the models."""

import pandas as pd

from analysis.checks import REFERENCE_TERM, check_softmax_predictions, fit_alternative_bmts
from analysis.fit.cache import FitCache
from analysis.fit.data import ModelData, prepare_learning_data
from analysis.fitted_agents import REPLAY_COUNT
from analysis.formatting import format_count, format_list, format_number
from analysis.halves import compare_softmax_models, estimate_reliability
from analysis.plotting.checks import plot_sensitivity
from analysis.plotting.plot import Plot
from analysis.report.conclusions import format_condition, format_interval
from analysis.report.section import Section
from analysis.report.sections.predictive import build_predictive_part
from analysis.result import NotEstimable, get_interval_sign, make_result_table, select_term_rows
from analysis.settings import Settings

MIN_RELIABILITY = 0.7
_SENSITIVITY_CAPTION = (
    "The group's weight on uncertainty with habit controlled (mean and 95% HPD interval), with one "
    "BMT setting changed at a time. Its size changes with the scale of the uncertainty; what "
    "matters is its side of zero."
)
_METHODS = (
    f"The softmax with habit was refitted under other BMT settings. Agents with {REPLAY_COUNT} "
    "posterior draws of each participant's weights replayed the rounds. Models were compared, and "
    "reliability estimated (Spearman-Brown), by fitting alternate rounds and predicting the rest."
)


def build_section(trials: pd.DataFrame, settings: Settings) -> Section:
    data, parts = prepare_learning_data(trials, settings), []
    builders = {
        "sensitivity analysis": _build_sensitivity_part,
        "predictive check": lambda x: build_predictive_part(
            check_softmax_predictions(x), x.conditions
        ),
        "model comparison": _build_comparison_part,
        "reliability": _build_reliability_part,
    }
    for name, build_part in builders.items():
        try:
            parts.append(build_part(data))
        except NotEstimable as reason:
            parts.append(Section("", notes=[f"No {name}: {reason}."]))
    return Section(
        "Checks on the models",
        [finding for part in parts for finding in part.findings],
        [plot for part in parts for plot in part.plots],
        make_result_table(row for part in parts for row in part.rows.to_dict("records")),
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
        methods=_METHODS,
    )


def _build_sensitivity_part(data: ModelData) -> Section:
    result = fit_alternative_bmts(data)
    FitCache(data.settings.out).remove_others("sensitivity_", (fit.name for fit in result.fits))
    if not result.fits[0].passed:
        return Section("", rows=result.rows, notes=result.list_warnings())
    rows, clauses = result.rows.to_dict("records"), []
    for condition, reference in select_term_rows(
        result.rows, "sensitivity", REFERENCE_TERM
    ).items():
        if labels := [
            row["term"]
            for row in rows
            if row["condition"] == condition
            and get_interval_sign(row) != get_interval_sign(reference)
        ]:
            clauses.append(format_list(labels) + format_condition(condition, " for {}"))
    alternatives = format_count(sum(fit.passed for fit in result.fits) - 1, "other BMT setting")
    finding = f"The BMT's weight on uncertainty keeps its side of zero under {alternatives}."
    if clauses:
        finding = (
            f"Of {alternatives}, some change whether its weight on uncertainty is clearly above or "
            f"below zero: {'; '.join(clauses)}."
        )
    plot = Plot("sensitivity", plot_sensitivity(result.rows, data.conditions), _SENSITIVITY_CAPTION)
    return Section("", [finding], [plot], result.rows, notes=result.list_warnings())


def _build_comparison_part(data: ModelData) -> Section:
    result = compare_softmax_models(data)
    rows = result.rows.dropna(subset="low").set_index("term").to_dict("index")
    effects = {1: "improved", -1: "worsened", 0: "did not clearly improve"}
    clauses = format_list(
        f"adding {term} {effects[get_interval_sign(row)]} prediction "
        f"({format_interval(row)} nats a trial)"
        for term, reduced_model in (("uncertainty", "mean+habit"), ("habit", "mean+uncertainty"))
        if (row := rows.get(f"gain over {reduced_model}"))
    )
    findings = (
        [f"On held-out rounds, with the BMT and the other terms in, {clauses}."] if clauses else []
    )
    return Section("", findings, rows=result.rows, notes=result.list_warnings())


def _build_reliability_part(data: ModelData) -> Section:
    result = estimate_reliability(data)
    notes, findings = result.list_warnings(), []
    if result.lba_group_count > 1:
        notes.insert(
            0,
            f"For reliability, the trial LBA was fitted to {result.lba_group_count} random groups "
            "of participants. Its rows pool the groups in which both halves passed.",
        )
    if rows := select_term_rows(result.rows, "reliability", "softmax_habit:uncertainty"):
        values = format_list(
            format_number(row["estimate"], 2) + format_condition(name, " for {}")
            for name, row in rows.items()
        )
        estimates = result.rows.loc[result.rows["condition"].isin(data.conditions), "estimate"]
        findings.append(
            f"The split-half reliability of a person's softmax weight on uncertainty is {values}. "
            f"Of {len(estimates)} weights within a time condition, "
            f"{(estimates < MIN_RELIABILITY).sum()} came out below {MIN_RELIABILITY}, too low to "
            "rank people by."
        )
    return Section("", findings, rows=result.rows, notes=notes)
