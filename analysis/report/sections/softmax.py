"""The report's section on the softmax regressions."""

import pandas as pd

from analysis.fit.choice import ChoiceStudy
from analysis.fit.data import prepare_learning_data
from analysis.plotting.plot import Plot
from analysis.plotting.posteriors import plot_posteriors
from analysis.regressors import build_regressor_table
from analysis.report import conclusions
from analysis.report.section import Section
from analysis.result import select_term_rows
from analysis.settings import Settings
from analysis.softmax import fit_softmax
from models.learning.predictors import DEFAULT_PREDICTORS, MEAN, REPEAT, TRACE, TRACE_DECAY
from models.likelihoods.learner import ChoiceModel

_MODEL_TITLES = {
    "softmax": "The paper's model",
    "softmax_repeat": "With the last choice",
    "softmax_habit": "With both habit terms",
}
_CAPTION = (
    "Posteriors of the group's weights on choice, with means and 95% HPD intervals. Right of zero "
    "makes an arm more likely. The left column is the paper's Fig. 3a."
)
_METHODS = (
    "Choices were fitted with hierarchical softmax regressions on each arm's BMT mean and standard "
    "deviation (Wu et al., 2019), then adding whether it was chosen last, then a choice trace that "
    f"decays by {TRACE_DECAY} a trial. Weights were normal, with group means N(0, 100²) and SDs "
    "half-Cauchy(100). The paper's model was fitted to each time condition alone; differences, and "
    "the models with habit, come from fitting the conditions together, with each participant's own "
    f"average and difference. {conclusions.SAMPLING_METHODS}"
)


def build_section(trials: pd.DataFrame, settings: Settings) -> Section:
    data = prepare_learning_data(trials, settings)
    result, conditions = fit_softmax(data), data.conditions
    findings = ["The softmax with habit is withheld."]
    if weights := select_term_rows(result.rows, "softmax_habit", "uncertainty"):
        estimates = conclusions.describe_estimates(weights, conditions)
        findings = [
            f"With the BMT and habit terms, the weight on uncertainty was {estimates}. "
            + conclusions.FIXED_RULE_CAVEAT
            + conclusions.describe_habit_disagreement(result.rows, "softmax", "softmax_habit")
        ]
    if clauses := [
        clause
        for predictor in (MEAN, REPEAT, TRACE)
        for clause in conclusions.describe_contrasts(
            select_term_rows(result.rows, "softmax_habit", predictor.name),
            conditions,
            f"the weight on {predictor.label.lower()}",
        )
    ]:
        findings.append(f"In the same model, {'; '.join(clauses)}.")
    plots = []
    if models := {_MODEL_TITLES[name]: draws for name, draws in result.draws.items()}:
        plots.append(
            Plot("fig3a_softmax", plot_posteriors(models, conditions, "log odds"), _CAPTION)
        )
    files = {"softmax_participants": result.build_participant_table()}
    for fit in result.fits:
        if fit.name == "softmax_habit" and fit.passed:  # the learner section replaces this file
            study = ChoiceStudy(ChoiceModel(data.bmt, DEFAULT_PREDICTORS), data)
            files["trials"] = build_regressor_table(study, fit)
    return Section(
        "What drives choices",
        findings,
        plots,
        result.rows,
        notes=result.list_warnings(),
        methods=_METHODS,
        files=files,
    )
