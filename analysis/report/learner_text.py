"""Labels, findings and methods for a choice model with a fitted learning rule."""

import pandas as pd

from analysis.formatting import format_list
from analysis.learner import ModelFit
from analysis.report import conclusions
from analysis.result import get_interval_sign, select_term_rows
from models.learning.learner import POINT
from models.learning.predictors import TRACE_DECAY
from models.likelihoods.learner import LAPSE, ChoiceModel

# By name: a title, and the rule as a methods section states it.
RULE_TEXTS = {
    "bmt": ("Bayesian mean tracker", "the Bayesian mean tracker (BMT; Wu et al., 2019)"),
    "delta_rule": (
        "Delta rule",
        "a delta rule, which moves the chosen arm's mean a share of the way to each reward",
    ),
    "dual_rate": (
        "Dual-rate delta rule",
        "a delta rule with separate rates for positive and negative prediction errors",
    ),
    "kalman_filter": (
        "Kalman filter",
        "a Kalman filter (Daw et al., 2006), in which all means decay towards a centre and all "
        "variances diffuse (by at most twice the prior SD), with the BMT's error variance",
    ),
    "flexible": (
        "Flexible learner",
        "a flexible rule, whose learning rate moves from an initial to an asymptotic value with "
        "the reciprocal of the arm's count of rewards, whose untried arms move towards each reward "
        "(generalisation), and whose unchosen arms move towards the prior mean (forgetting)",
    ),
}
_PARAMETER_LABELS = {
    "learning_rate_positive": "Learning rate after gains",
    "learning_rate_negative": "Learning rate after losses",
    "initial_rate": "Initial learning rate",
    "asymptotic_rate": "Asymptotic learning rate",
    "diffusion_sd": "Diffusion SD",
    LAPSE: "Lapse rate",
}
_PREDICTOR_TEXTS = {
    "mean": "its estimated mean",
    "uncertainty": "its standard deviation",
    "repeat": "whether it was chosen last",
    "trace": f"a choice trace that decays by {TRACE_DECAY} a trial",
}


def get_term_labels(model: ChoiceModel) -> dict[str, tuple[str, str]]:
    """Return each term's title and the unit of its axis."""
    labels = {
        x.name: (x.label, f"log odds per {x.unit}" if x.unit else "log odds")
        for x in model.predictors
    }
    for term in model.terms[len(model.predictors) :]:
        parameter = model.learner.parameters.get(term)
        unit = "points" if parameter and parameter.unit == POINT else "proportion"
        labels[term] = _PARAMETER_LABELS.get(term, term.replace("_", " ").capitalize()), unit
    return labels


def describe_learning(fit: ModelFit) -> list[str]:
    """State whether the learning parameters differ between time conditions, then their values."""
    conditions, labels = fit.study.data.conditions, get_term_labels(fit.study.model)
    rows = {}
    for term in fit.study.model.learner.parameters:
        title, unit = labels[term]
        # A rate's interval can end at 1e-8, which reads better as 0.
        summary = fit.summary.round(4) if unit == "proportion" else fit.summary
        rows[title[0].lower() + title[1:]] = select_term_rows(summary, fit.fit.name, term)
    estimates = "; ".join(
        f"{x} {conclusions.describe_estimates(y, conditions)}" for x, y in rows.items()
    )
    notes = fit.summary.get("note", pd.Series()).dropna().unique()
    values = " ".join([f"The typical participant had {estimates}.", *notes])
    if len(conditions) == 1:
        return [f"There is one time condition, so no effect on learning is tested. {values}"]
    if fit.study.shared_terms:
        return [f"The time condition changes within rounds, so learning is fitted once. {values}"]
    clauses = [
        clause
        for label, term_rows in rows.items()
        for clause in conclusions.describe_contrasts(
            {x: row for x, row in term_rows.items() if get_interval_sign(row)}, conditions, label
        )
    ]
    if not clauses:
        names = format_list(rows).replace(" and ", " or ")
        return [f"The time conditions did not clearly differ in {names}.", values]
    return [f"Learning differed between the time conditions: {'; '.join(clauses)}.", values]


def describe_methods(fit: ModelFit) -> str:
    model = fit.study.model
    learner, has_parameters = model.learner, bool(model.learner.parameters)
    predictors = format_list(_PREDICTOR_TEXTS.get(x.name, x.label) for x in model.predictors)
    sentences = {
        f"Choices were fitted with a hierarchical softmax of each arm's value, a weighted sum of "
        f"{predictors}, in which means were learned by {RULE_TEXTS[learner.name][1]}.": True,
        "For rules with no variance of their own, an arm's standard deviation was the BMT's, which "
        "depends only on how often the arm was sampled.": not learner.has_own_sd
        and "uncertainty" in model.terms,
        "A fitted share of choices were random (probit scale; group mean N(−1.5, 0.7²), SD "
        "half-normal(0.5)).": model.has_lapse,
        "In these models each participant had their own average over the time conditions, and "
        "their own differences between them, normal around the group's.": len(
            fit.study.data.conditions
        )
        > 1,
        "Their weights had group means N(0, 10²) and SDs half-normal(5) per SD of the rewards, or "
        "N(0, 5²) and half-normal(2) for habits; differences had half those scales.": True,
        "Learning parameters had group means N(0, 1) and SDs half-normal(0.5) on an unbounded "
        "scale (probit for rates), and are reported on their natural scale for the typical "
        "participant.": has_parameters,
        conclusions.SAMPLING_METHODS: True,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)
