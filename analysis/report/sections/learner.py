"""The report's section on how people learn, on which every claim about uncertainty rests."""

import pandas as pd

from analysis.fit.data import prepare_learning_data
from analysis.fit.result import AnalysisResult
from analysis.learner import fit_flexible
from analysis.plotting.learners import plot_term_posteriors
from analysis.plotting.plot import Plot
from analysis.report import conclusions
from analysis.report.conclusions import FLEXIBLE_ANALYSIS
from analysis.report.learner_text import describe_learning, describe_methods, get_term_labels
from analysis.report.section import Section
from analysis.result import select_term_rows
from analysis.settings import Settings

_TITLE = "Learning and uncertainty"
_UNCERTAINTY_QUESTION = "Do people seek or avoid uncertainty?"
_LEARNING_QUESTION = "Does time pressure change how people learn?"
_MEANING = (
    "The weight on uncertainty is a preference for less-sampled arms. It includes any optimism "
    "about untried arms, which these data cannot tell apart from it."
)
_CAPTION = (
    "Posteriors of the typical participant's weights (top) and learning parameters (bottom), with "
    "means and 95% HPD intervals. The paper's BMT has an initial rate near 1, and 0 for the rest."
)
# Each model's subject in a sentence, and what can make it disagree.
_FIXED_RULE_MODELS = {
    "softmax_habit": ("The softmax that fixes learning to the BMT", "Learning in another way"),
    "softmax": ("The paper's model", "Habit, or learning unlike the BMT,"),
}


def build_section(
    trials: pd.DataFrame, settings: Settings, earlier_rows: pd.DataFrame | None = None
) -> Section:
    data = prepare_learning_data(trials, settings)
    fit, conditions = fit_flexible(data, FLEXIBLE_ANALYSIS), data.conditions
    result = AnalysisResult(fit.summary, [fit.fit])
    if not fit.passed:
        finding = "No conclusion about uncertainty or learning can be drawn: the fit is withheld."
        return Section(
            _TITLE, [finding], notes=result.list_warnings(), methods=describe_methods(fit)
        )

    weights = select_term_rows(fit.summary, FLEXIBLE_ANALYSIS, "uncertainty")
    preference = conclusions.describe_preference(weights, conditions, len(fit.study.participants))
    preference = f"With learning and habit fitted, {preference}"
    rows = pd.concat([earlier_rows, fit.summary])
    disagreements = [
        conclusions.describe_disagreement(rows, name, FLEXIBLE_ANALYSIS, *texts)
        for name, texts in _FIXED_RULE_MODELS.items()
    ]
    preference += next(filter(None, disagreements), "")
    learning, *details = describe_learning(fit)
    figure = plot_term_posteriors(fit.fit, get_term_labels(fit.study.model), conditions)
    return Section(
        _TITLE,
        [preference, _MEANING, f"{_LEARNING_QUESTION} {learning}", *details],
        [Plot("learner", figure, _CAPTION)],
        fit.summary,
        methods=describe_methods(fit),
        files={"learner_participants": fit.participants, "trials": fit.regressors},
        headlines={_UNCERTAINTY_QUESTION: preference, _LEARNING_QUESTION: learning},
    )
