"""The report's section on reward, learning, entropy and RT."""

from contextlib import suppress

import numpy as np
import pandas as pd

from analysis import behaviour, behaviour_plots
from analysis.formatting import (
    format_bayes_factor,
    format_count,
    format_list,
    format_number,
    format_p_value,
    format_relation,
    format_t_test,
)
from analysis.reading import ROUND_KEYS, ensure_trial_table, get_scored_mask, select_scored_trials
from analysis.report.section import Section
from analysis.result import NotEstimable, Row, make_result_table
from analysis.settings import Settings
from analysis.stats import measures
from models.likelihoods.linear import RT_CAP_MS

ALPHA = 0.05
MAX_HEADLINE_DIFFERENCES = 6
_ANALYSES = {
    "reward": behaviour.reward,
    "learning": behaviour.learning,
    "entropy": behaviour.entropy,
    "log RT": behaviour.log_rt,
    "the payoff contrasts": behaviour.payoff_contrast,
    "the RT ANOVA": behaviour.rt_anova,
}
# Per term: the name of the measure, and the phrases for a higher and a lower value.
_PHRASES = {
    "reward": ("reward", "higher rewards", "lower rewards"),
    "entropy": ("the variety of choices", "more varied choices", "less varied choices"),
    "log_rt": ("speed", "slower responses", "faster responses"),
}
_HEADINGS = {
    "reward": "Mean reward per trial",
    "earned": "The mean number of points earned (with the shift, and 0 when late)",
    "rho": "The correlation of trial with reward",
    "entropy": "The entropy of a round's choices, in nats,",
    "log_rt": "Mean log RT",
}


def build_section(trials: pd.DataFrame, settings: Settings | None = None) -> Section:
    """Report the behavioural tests, with the paper's Fig. 2a, b, d and e."""
    trials = ensure_trial_table(trials)
    scored = select_scored_trials(trials)
    records: list[Row] = []
    skipped: dict[str, list[str]] = {}
    for name, analyse in _ANALYSES.items():
        try:
            records += analyse(trials).to_dict("records")
        except NotEstimable as reason:
            skipped.setdefault(str(reason), []).append(name)
    conditions = list(scored["time_condition"].cat.categories)
    if len(conditions) > 2:
        largest, count = behaviour.find_largest_differences(trials, MAX_HEADLINE_DIFFERENCES)
    else:  # the only pair is already tested
        tested = [row for row in records if row["term"] in _PHRASES and pd.notna(row["p"])]
        largest, count = [row | {"pair": tuple(conditions[::-1])} for row in tested], len(tested)
    # The analyses contrast only the last condition, so the headline may need further rows.
    reported = {(row["term"], row["condition"]) for row in records}
    records += [row for row in largest if (row["term"], row["condition"]) not in reported]
    analyses = [row["analysis"] for row in records]
    records.sort(key=lambda row: analyses.index(row["analysis"]))
    rows = make_result_table(records).drop(columns="pair", errors="ignore")
    plots = []
    for plot in behaviour_plots.PLOT_FUNCTIONS:
        with suppress(NotEstimable):  # the notes already give the reason
            plots.append(plot(trials))
    notes = [f"Skipped, because {reason}: {format_list(x)}." for reason, x in skipped.items()]
    return Section(
        "Behaviour",
        [
            _format_headline(rows, largest, count, conditions),
            *_describe_tests(rows, conditions),
        ],
        plots,
        rows,
        notes=notes + _list_notes(trials, rows),
        methods=_format_methods(trials, rows),
        files={"participant_means": _compute_cell_means(trials)},
    )


def _format_headline(
    rows: pd.DataFrame, largest: list[Row], difference_count: int, conditions: list[str]
) -> str:
    """State the `largest` differences, grouped by pair of conditions, and the learning trend."""
    learning = list(map(_describe_learning, rows[rows["term"] == "rho"].head(1).to_dict("records")))
    if not largest:
        reason = (
            "These data are too few or alike" if conditions[1:] else "There is one time condition"
        )
        return " ".join([*learning, f"{reason}, so no effect of time pressure is tested."])
    sentences = [
        _describe_pair(pair, {row["term"]: row for row in largest if row["pair"] == pair})
        for pair in dict.fromkeys(row["pair"] for row in largest)
    ]
    if difference_count > len(largest):
        sentences.append(
            f"These are the {len(largest)} largest of {difference_count:,} differences, by d."
        )
    return " ".join(sentences + learning)


def _describe_pair(pair: tuple[str, str], rows_by_term: dict[str, Row]) -> str:
    later, earlier = pair
    phrases, unclear = [], []
    for term, (measure, higher, lower) in _PHRASES.items():
        if (row := rows_by_term.get(term)) and row["p"] < ALPHA:
            direction = higher if row["estimate"] < 0 else lower
            phrases.append(f"{direction} (d = {format_number(abs(row['d']), 2)})")
        elif row:
            unclear.append(measure)
    if unclear:
        phrases.append(f"no clear difference in {format_list(unclear).replace(' and ', ' or ')}")
    return f"Compared with {later} rounds, {earlier} rounds had {format_list(phrases)}."


def _describe_learning(row: Row) -> str:
    rho = f"mean Spearman ρ = {format_number(row['estimate'], 2)}"
    if np.isnan(row["p"]):
        return f"Reward and trial number had a {rho}."
    trend = "did not clearly change" if row["p"] >= ALPHA else "rose" if row["d"] > 0 else "fell"
    return f"Rewards {trend} over the trials of a round ({rho})."


def _describe_tests(rows: pd.DataFrame, conditions: list[str]) -> list[str]:
    """State every test, in sentences that a paper's results section can use."""
    estimated = rows[rows["estimate"].notna()].to_dict("records")
    sentences = []
    for term, heading in _HEADINGS.items():
        term_rows = [row for row in estimated if row["term"] == term]
        means = [
            format_number(row["estimate"])
            + (f" ({np.expm1(row['estimate']):,.0f} ms)" if term == "log_rt" else "")
            + ("" if conditions == ["all"] else f" in {row['condition']} rounds")
            for row in term_rows
            if row["condition"] in conditions
        ]
        tests = [
            (f"{row['condition']}, " if len(conditions) > 2 else "") + format_t_test(row)
            for row in term_rows
            if row["condition"] != "all" and not np.isnan(row["p"])
        ]
        if means:
            sentences.append("; ".join([f"{heading} was {format_list(means, 50)}", *tests]) + ".")
        if means and term_rows[0]["condition"] == "all" and not np.isnan(term_rows[0]["p"]):
            sentences[-1] += f" Overall, against zero, {format_t_test(term_rows[0])}."
    if differences := [
        f"{format_number(row['estimate'])} for {row['term']}"
        + ("" if np.isnan(row["p"]) else f", {format_t_test(row)}")
        for row in estimated
        if row["analysis"] == "payoff_contrast"
    ]:
        sentences.append(f"Between payoffs, reward differed by {'; '.join(differences)}.")
    return sentences + [_describe_anova(row) for row in estimated if row["analysis"] == "rt_anova"]


def _describe_anova(row: Row) -> str:
    verdict = "differed" if row["p_greenhouse_geisser"] < ALPHA else "did not clearly differ"
    p, corrected_p = (
        format_relation("p", format_p_value(row[name])) for name in ("p", "p_greenhouse_geisser")
    )
    return (
        f"Log RT {verdict} across payoff conditions; F({row['df']:.0f}, {row['df_error']:.0f}) = "
        f"{format_number(row['statistic'])}, {p} (Greenhouse-Geisser {corrected_p}), "
        f"{format_relation('BF₁₀', format_bayes_factor(row['bf10']))}."
    )


def _list_notes(trials: pd.DataFrame, rows: pd.DataFrame) -> list[str]:
    notes, scored = [], select_scored_trials(trials)
    participant_count = scored["participant"].nunique()
    if len(partial := rows[(rows["n"] < participant_count) & rows["p"].notna()]):
        notes.append(
            f"Some tests ({format_list(partial['analysis'].unique())}) use fewer than all "
            f"{participant_count} participants: those who lack a condition, or whose rewards never "
            "vary, are left out of that test. The column n of results.csv counts who is in."
        )
    unfinished = trials.loc[measures.get_unfinished_mask(trials), ROUND_KEYS].drop_duplicates()
    if len(unfinished):
        notes.append(
            f"Entropy leaves out {format_count(len(unfinished), 'unfinished round')} "
            f"({format_list(unfinished['participant'].unique())}), since fewer choices cannot be "
            "as varied."
        )
    if "rt_ms" in scored and (capped := int((scored["rt_ms"] > RT_CAP_MS).sum())):
        notes.append(f"The cap of {RT_CAP_MS:,.0f} ms applied to {format_count(capped, 'RT')}.")
    return notes


def _format_methods(trials: pd.DataFrame, rows: pd.DataFrame) -> str:
    analyses, has_shift = set(rows["analysis"]), "shift" in trials
    used_welch = "note" in rows and rows["note"].str.contains("Welch").any()
    sentences = {
        "Behavioural measures use the scored trials only.": not get_scored_mask(trials).all(),
        "Reward is the number shown minus the round's shift, on late trials too.": has_shift,
        f"RTs were capped at {RT_CAP_MS:,.0f} ms and analysed as log(RT + 1).": "log_rt"
        in analyses,
        "Behavioural measures were averaged within participants and tested by two-sided t-tests, "
        "uncorrected for multiple comparisons, with 95% confidence intervals, d as the mean "
        "difference over the SD of the differences, and JZS Bayes factors (r = √2/2; Rouder et "
        "al., 2009).": rows["p"].notna().any(),
        "Separate groups were compared by Welch's test, with d from the pooled SD.": used_welch,
        "Log RT was compared across payoff conditions by repeated-measures ANOVA, with the default "
        "Bayes factor of Rouder et al. (2012; r = 0.5 for condition, 1 for participant).": (
            "rt_anova" in analyses
        ),
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def _compute_cell_means(trials: pd.DataFrame) -> pd.DataFrame:
    """Average each measure per participant, time condition and payoff condition."""
    scored = select_scored_trials(trials)
    keys = ["participant", *(name for name in measures.CONDITION_COLUMNS if name in trials)]
    values = scored[[*keys, *(name for name in ("earned", "late") if name in trials)]]
    with suppress(NotEstimable):
        values["reward"] = measures.compute_unshifted_reward(scored)
    with suppress(NotEstimable):
        values["log_rt"] = measures.compute_log_rt(scored)
    cells = values.groupby(keys, observed=True)
    means = cells.mean()
    with suppress(NotEstimable):
        rounds = measures.compute_round_entropy(trials)
        means["entropy"] = rounds.groupby(keys, observed=True)["entropy"].mean()
    return means.assign(trials=cells.size()).reset_index()
