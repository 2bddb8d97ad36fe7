"""The results of Wu et al.'s (2019) 99 participants, shown beside the study's own."""

from dataclasses import replace
from typing import Any

import pandas as pd

from analysis.formatting import format_bayes_factor, format_number, format_relation
from analysis.reading import PAPER_PAYOFF_CONDITIONS, PAPER_TIME_CONDITIONS
from analysis.report.section import Section
from analysis.result import LABEL_COLUMNS
from stimuli.design import load_design

CONTRAST = "unlimited-limited"
_NOT_COMPARABLE = " (not comparable)"
_NOT_COMPARABLE_NOTE = (
    "The paper's two logistic coefficients are not comparable with ours. They seem to come from "
    "the numbers in its Fig. 2c, whose bars (±.03) cannot be squared with its learning curves."
)
_BMT_FREE_VALUES: dict[tuple[str, ...], str] = {
    ("reward", CONTRAST, "reward"): "t = 3.1, d = 0.3, BF = 10",
    ("learning", "all", "rho"): "ρ = .16, BF > 100",
    ("learning", CONTRAST, "rho"): "t = −1.3, BF = 0.25",
    ("entropy", CONTRAST, "entropy"): "t = 4.1, d = 0.4, BF > 100",
    ("log_rt", CONTRAST, "log_rt"): "t = 9.7, d = 1.0, BF > 100",
    ("payoff_contrast", "all", "igt-low_var"): "t = 3.2, d = 0.3, BF = 14",
    ("payoff_contrast", "all", "low_var-high_var"): "t = 6.2, d = 0.6, BF > 100",
    ("payoff_contrast", "all", "high_var-equal_means"): "t = 25.5, d = 2.6, BF > 100",
    ("rt_anova", "all", "payoff_condition"): "F = 0.12, BF = 0.01",
    ("choice_logistic", CONTRAST, "igt arm 3"): "−.22 [−.28, −.15], BF > 100" + _NOT_COMPARABLE,
    ("choice_logistic", CONTRAST, "equal_means arm 4"): ".11 [.05, .17], BF = 15" + _NOT_COMPARABLE,
    ("lba", CONTRAST, "drift"): "t = −7.1",
    ("lba", CONTRAST, "tau"): "t = 4.6",
    ("lba", CONTRAST, "A"): "t = 7.8",
    ("lba", CONTRAST, "k"): "t = 5.2",
}
_BMT_WEIGHTS: dict[tuple[str, ...], str] = {
    ("softmax", "limited", "mean"): ".11 [.10, .13]",
    ("softmax", "limited", "uncertainty"): "−.10 [−.18, −.02]",
    ("softmax", "unlimited", "mean"): ".19 [.17, .20]",
    ("softmax", "unlimited", "uncertainty"): ".26 [.16, .36]",
    ("rt_regression", "limited", "mean"): "−.004 [−.005, −.002]",
    ("rt_regression", "limited", "uncertainty"): ".02 [.01, .03]",
    ("rt_regression", "unlimited", "mean"): "−.01 [−.013, −.008]",
    ("rt_regression", "unlimited", "uncertainty"): ".03 [.02, .04]",
    ("drift_regression", "limited", "mean"): ".43 [.41, .44]",
    ("drift_regression", "limited", "uncertainty"): "−.59 [−.61, −.58]",
    ("drift_regression", "unlimited", "mean"): ".48 [.46, .49]",
    ("drift_regression", "unlimited", "uncertainty"): "−.38 [−.39, −.36]",
}


def has_paper_design(trials: pd.DataFrame) -> bool:
    """Whether the trials are from the paper's design, by `design_id` or else by their structure."""
    design = load_design("wu2019")
    if "design_id" in trials:
        return set(trials["design_id"].unique()) <= {design.id, load_design("equal-spacing").id}
    return (
        {"payoff_condition", "deadline_ms"} <= set(trials)
        and tuple(trials["payoff_condition"].cat.categories) == PAPER_PAYOFF_CONDITIONS
        and tuple(trials["time_condition"].cat.categories) == PAPER_TIME_CONDITIONS
        and set(trials["deadline_ms"].dropna()) == {design.deadlines_ms["limited"]}
        and len(trials["arm"].cat.categories) == design.n_arms
        and trials["trial_in_round"].max() == design.trials_per_round
    )


def add_published_values(section: Section, has_paper_bmt: bool) -> Section:
    """Add a table of the rows that the paper also reports; weights only if `has_paper_bmt`."""
    values = _BMT_FREE_VALUES | (_BMT_WEIGHTS if has_paper_bmt else {})
    shared_rows = [
        [*key, _format_row(row), values[key]]
        for row in section.rows.to_dict("records")
        if (key := tuple(row[label] for label in LABEL_COLUMNS)) in values
    ]
    if not shared_rows:
        return section
    table = pd.DataFrame(shared_rows, columns=[*LABEL_COLUMNS, "this study", "the paper"])
    notes = [_NOT_COMPARABLE_NOTE] if table["the paper"].str.endswith(_NOT_COMPARABLE).any() else []
    tables = {"Beside Wu et al. (2019)": table} | section.tables
    return replace(section, tables=tables, notes=section.notes + notes)


def _format_row(row: dict[str, Any]) -> str:
    """Format `row` as the paper reports it."""
    parts = []
    if row["analysis"] == "learning" and row["condition"] == "all":
        parts.append(f"ρ = {format_number(row['estimate'], 2)}")
    elif pd.notna(row["statistic"]):
        parts.append(
            f"{'F' if row['analysis'] == 'rt_anova' else 't'} = {format_number(row['statistic'])}"
        )
        parts += [f"d = {format_number(row['d'], 2)}"] * pd.notna(row["d"])
    elif pd.notna(row["r_hat"]) and pd.notna(row["estimate"]):
        estimate, low, high = (format_number(row[name], 2) for name in ("estimate", "low", "high"))
        parts.append(f"{estimate} [{low}, {high}]")
    if pd.notna(row["bf10"]):
        parts.append(format_relation("BF", format_bayes_factor(row["bf10"])))
    return ", ".join(parts) or "no result"
