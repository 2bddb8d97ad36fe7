"""The logistic regressions' part of the report's section on choices."""

import pandas as pd

from analysis.fit.data import prepare_data
from analysis.formatting import format_bayes_factor, format_relation
from analysis.logistic import fit_logistic
from analysis.report.conclusions import SAMPLING_METHODS, format_interval
from analysis.report.section import Section
from analysis.result import Row, get_interval_sign
from analysis.settings import Settings
from analysis.stats.ttests import get_contrasts

_EFFECTS = {1: "was more likely", -1: "was less likely", 0: "was not clearly more or less likely"}
_METHODS = (
    "Choices of single arms were fitted with Bayesian mixed logistic regressions, with an "
    "intercept N(0, 1.5²) and an effect of the time condition N(0, 1) that both varied by "
    "participant (SDs half-normal(1)). Bayes factors against the model without the group effect "
    f"came from bridge sampling. {SAMPLING_METHODS}"
)


def build_section(trials: pd.DataFrame, settings: Settings) -> Section:
    data = prepare_data(trials, settings)
    result, contrasts = fit_logistic(data), get_contrasts(data.conditions)
    sentences = [
        _describe_row(x, *contrasts[x["condition"]]) for x in result.rows.to_dict("records")
    ]
    return Section(
        "Choice of single arms",
        [" ".join(sentences)] if sentences else [],
        rows=result.rows,
        notes=result.list_warnings(),
        methods=_METHODS,
    )


def _describe_row(row: Row, last: str, other: str) -> str:
    evidence = ""
    if pd.notna(row["bf10"]):
        bayes_factor = format_relation("BF₁₀", format_bayes_factor(row["bf10"]))
        evidence = f", {bayes_factor}, error {row['bf10_error']:.1%}"
    return (
        f"Choosing {row['term']} {_EFFECTS[get_interval_sign(row)]} in {last} than in {other} "
        f"rounds (log odds {format_interval(row)}{evidence})."
    )
