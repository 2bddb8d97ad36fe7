"""Sentences about a model's weights.

A claim about uncertainty rests only on `softmax_flexible`. Any model that fixes the learning rule
absorbs other ways of learning into its weight on uncertainty, so that weight is only described.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from analysis.formatting import format_list, format_number
from analysis.result import Row, get_interval_sign, select_term_rows
from analysis.stats.ttests import get_contrasts
from models.inference.retry_policy import HIERARCHICAL_POLICY as POLICY

FLEXIBLE_ANALYSIS = "softmax_flexible"
SAMPLING_METHODS = (
    f"All hierarchical models were sampled by NUTS (PyMC and nutpie), from {POLICY.chain_count} "
    f"chains of {POLICY.initial_config.draws:,} draws, run longer until every parameter had R-hat "
    f"≤ {POLICY.criteria.max_r_hat} and bulk ESS ≥ {POLICY.criteria.min_ess}, with no divergence; "
    "their intervals are 95% HPD."
)
FIXED_RULE_CAVEAT = (
    "This model fixes the learning rule, and people who merely learn in another way get such "
    "weights too, so on their own they do not show an attitude to uncertainty."
)
_PREFERENCES = {
    1: "preferred less-sampled arms",
    -1: "avoided less-sampled arms",
    0: "showed no clear preference for or against less-sampled arms",
}


def format_interval(row: Mapping[str, Any]) -> str:
    estimate, low, high = (format_number(row[name], 2) for name in ("estimate", "low", "high"))
    return f"{estimate} [{low}, {high}]"


def format_condition(condition: str, template: str = " in {} rounds") -> str:
    """Name a condition or contrast in `template`, unless the study has only the one, `all`."""
    return "" if condition == "all" else template.format(condition)


def capitalise_sentence(sentence: str) -> str:
    return sentence[0].upper() + sentence[1:]


def describe_estimates(rows: Mapping[str, Row], conditions: Sequence[str]) -> str:
    """List one term's estimates and their differences, with no interpretation."""
    estimates = format_list(
        (
            format_interval(rows[name]) + format_condition(name)
            for name in conditions
            if name in rows
        ),
        50,
    )
    contrasts = [f"{x}: {format_interval(row)}" for x, row in rows.items() if x not in conditions]
    return f"{estimates} ({'; '.join(contrasts)})" if contrasts else estimates


def describe_contrasts(rows: dict[str, Row], conditions: Sequence[str], subject: str) -> list[str]:
    """Return a clause for each difference between time conditions in one term's `rows`."""
    templates = {
        1: "was lower in {} than in {}",
        -1: "was higher in {} than in {}",
        0: "did not clearly differ between {} and {}",
    }
    return [
        f"{subject} {templates[get_interval_sign(row)].format(other, last)} rounds "
        f"({name}: {format_interval(row)})"
        for name, (last, other) in get_contrasts(conditions).items()
        if (row := rows.get(name))
    ]


def describe_preference(
    weights: dict[str, Row], conditions: Sequence[str], participant_count: int
) -> str:
    """State what the `weights` on uncertainty show, where `softmax_flexible` supports them."""
    preferences = [
        f"{_PREFERENCES[get_interval_sign(row)]}{format_condition(name)} "
        f"(weight {format_interval(row)})"
        for name in conditions
        if (row := weights.get(name))
    ]
    subject = "participants" if participant_count > 1 else "this one participant"
    contrasts = "; ".join(describe_contrasts(weights, conditions, "the weight on uncertainty"))
    if contrasts and preferences:
        return f"{contrasts}. {subject.capitalize()} {format_list(preferences)}."
    return f"{contrasts}." if contrasts else f"{subject} {format_list(preferences)}."


def describe_drift(
    lba_rows: pd.DataFrame, choice_rows: pd.DataFrame, conditions: Sequence[str], count: int
) -> str:
    """State the trial LBA's conclusion about `count` participants, where `softmax_flexible` agrees.

    People who learn unlike the BMT, or are merely slower to choose an uncertain arm, also get a
    weight on drift.
    """
    drift_weights = select_term_rows(lba_rows, "trial_lba", "uncertainty")
    choice_weights = select_term_rows(choice_rows, FLEXIBLE_ANALYSIS, "uncertainty")
    if not drift_weights:
        return "no conclusion about uncertainty can be drawn: the fit is withheld."
    description = (
        f"uncertainty's weight on drift was {describe_estimates(drift_weights, conditions)}."
    )
    if not choice_weights:
        return f"{description} {FIXED_RULE_CAVEAT}"
    conflicts = _find_conflicts(drift_weights, choice_weights)
    supported = {name: row for name, row in drift_weights.items() if name not in conflicts}
    sentences = [describe_preference(supported, conditions, count)] if supported else []
    if conflicts:
        caveat = (
            f"uncertainty's weight on drift was {_format_signs(conflicts)}, but the model that "
            "fits learning disagrees. That weight may reflect how people learn, or how fast they "
            "chose uncertain arms, and not an attitude."
        )
        sentences.append(capitalise_sentence(caveat) if sentences else caveat)
    return " ".join(sentences)


def describe_disagreement(
    rows: pd.DataFrame, analysis: str, reference_analysis: str, subject: str, cause: str
) -> str:
    """Return sentences if two models' weights on uncertainty differ in sign, and otherwise ""."""
    weights = (select_term_rows(rows, x, "uncertainty") for x in (analysis, reference_analysis))
    if not (conflicts := _find_conflicts(*weights)):
        return ""
    signs = _format_signs(conflicts)
    return f" {subject} disagrees: its uncertainty weight is {signs}. {cause} can cause that."


def describe_habit_disagreement(
    rows: pd.DataFrame, paper_analysis: str, habit_analysis: str
) -> str:
    subject, cause = "The paper's model, which has no habit term,", "A habit of repeating keys"
    return describe_disagreement(rows, paper_analysis, habit_analysis, subject, cause)


def _find_conflicts(rows: dict[str, Row], reference_rows: dict[str, Row]) -> dict[str, Row]:
    return {
        name: row
        for name, row in rows.items()
        if name in reference_rows
        and get_interval_sign(row) != get_interval_sign(reference_rows[name])
    }


def _format_signs(rows: dict[str, Row]) -> str:
    labels = {1: "positive", -1: "negative", 0: "unclear"}
    return format_list(
        f"{labels[get_interval_sign(row)]}{format_condition(name, ' for {}')} "
        f"({format_interval(row)})"
        for name, row in rows.items()
    )
