"""The report's section on the RT regressions."""

import pandas as pd

from analysis.fit.data import prepare_learning_data
from analysis.formatting import format_list
from analysis.plotting.plot import Plot
from analysis.plotting.posteriors import plot_posteriors
from analysis.report import conclusions
from analysis.report.conclusions import format_condition, format_interval
from analysis.report.section import Section
from analysis.result import get_interval_sign, select_term_rows
from analysis.rt import fit_rt
from analysis.settings import Settings
from models.likelihoods.linear import RT_CAP_MS

_MODEL_TITLES = {
    "rt_regression": "The paper's model",
    "rt_regression_repeat": "With the last choice",
}
_EFFECTS = {1: "slower", -1: "faster", 0: "not clearly faster or slower"}
_SUBJECTS = {
    "uncertainty": "choices of more uncertain arms",
    "mean": "choices of better-looking arms",
    "repeat": "repeated choices",
}
_CAPTION = (
    "Posteriors of the group's slopes on log RT, with means and 95% HPD intervals. Right of zero "
    "is slower. The left column is the paper's Fig. 3b."
)
_METHODS = (
    f"Log RTs (in ms, capped at {RT_CAP_MS:,.0f}, plus 1) were regressed on the chosen arm's BMT "
    "mean and standard deviation, each minus the mean of the other arms', with and without a term "
    "for repeating the last choice; with it, each round's first trial was left out. Intercepts and "
    "slopes varied by participant, with group means N(0, 100²) and SDs half-Cauchy(100); the log "
    f"residual SD was N(0, 2²). {conclusions.SAMPLING_METHODS}"
)


def build_section(trials: pd.DataFrame, settings: Settings) -> Section:
    data = prepare_learning_data(trials, settings)
    result, conditions, findings = fit_rt(data), data.conditions, []
    for term, subject in _SUBJECTS.items():
        if rows := select_term_rows(result.rows, "rt_regression_repeat", term):
            effects = format_list(
                f"{_EFFECTS[get_interval_sign(row)]}{format_condition(name)} "
                f"({format_interval(row)})"
                for name in conditions
                if (row := rows.get(name))
            )
            contrasts = conclusions.describe_contrasts(rows, conditions, "this slope")
            findings.append("; ".join([f"{subject} were {effects}", *contrasts]) + ".")
    if findings:
        disagreement = conclusions.describe_habit_disagreement(result.rows, *_MODEL_TITLES)
        findings[0] = f"with repeats controlled, {findings[0]}{disagreement}"
    plots = []
    if models := {_MODEL_TITLES[name]: draws for name, draws in result.draws.items()}:
        plots.append(Plot("fig3b_rt", plot_posteriors(models, conditions, "log RT"), _CAPTION))
    return Section(
        "What drives response times",
        list(map(conclusions.capitalise_sentence, findings)),
        plots,
        result.rows,
        notes=result.list_warnings(),
        methods=_METHODS,
        files={"rt_participants": result.build_participant_table()},
    )
