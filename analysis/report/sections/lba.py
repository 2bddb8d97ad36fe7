"""The report's section on the per-round LBA."""

from pathlib import PurePosixPath

import pandas as pd

from analysis.fit.cache import FitCache
from analysis.fit.data import prepare_data, prepare_learning_data
from analysis.fit.result import AnalysisResult
from analysis.formatting import format_count, format_list, format_t_test
from analysis.lba import compare_lba_parameters, fit_drifts
from analysis.lba_rounds import fit_lba_rounds
from analysis.plotting.plot import Plot
from analysis.plotting.posteriors import plot_posteriors
from analysis.report.conclusions import SAMPLING_METHODS, format_condition, format_interval
from analysis.report.section import Section
from analysis.result import NotEstimable, select_term_rows
from analysis.settings import Settings
from analysis.stats.ttests import get_contrasts
from models.inference.retry_policy import ROUND_LBA_POLICY

_TERM_LABELS = {
    "drift": "mean drift",
    "tau": "non-decision time",
    "A": "start-point range",
    "k": "relative threshold",
}
_MODEL_TITLES = {
    "drift_regression": "The paper's model",
    "drift_regression_repeat": "With the last choice",
}
_CAPTION = (
    "Posteriors of the group's slopes on drift rate, with means and 95% HPD intervals. The left "
    "column is the paper's Fig. 3c."
)


def build_section(trials: pd.DataFrame, settings: Settings) -> Section:
    data = prepare_data(trials, settings)
    rounds, conditions = fit_lba_rounds(data), data.conditions
    FitCache(settings.out).remove_others(
        "lba/", (f"lba/{PurePosixPath(x).stem}" for x in rounds["fit"])
    )
    if not rounds["passed"].any():
        raise NotEstimable(f"no round's fit passed; in the first, {rounds['failure'].iloc[0]}")
    tests = compare_lba_parameters(rounds)
    passed = (
        f"{rounds['passed'].sum():,} of {format_count(len(rounds), 'round')} passed the diagnostics"
    )
    findings, notes = _describe_tests(tests.rows, conditions, passed), tests.list_warnings()
    if len(failed := rounds[~rounds["passed"]]):
        names = format_list(
            f"{x.participant} round {x.round} ({x.failure})" for x in failed.itertuples()
        )
        notes.append(f"{format_count(len(failed), 'round')} withheld from these results: {names}.")

    plots, files = [], {"lba_rounds": rounds}
    try:
        drifts = fit_drifts(prepare_learning_data(trials, settings), rounds)
        files["drift_participants"] = drifts.build_participant_table()
    except NotEstimable as reason:
        drifts = AnalysisResult(omissions=[f"No drift regression: {reason}."])
    slopes = select_term_rows(drifts.rows, "drift_regression", "uncertainty")
    if clauses := [
        format_interval(slopes[x]) + format_condition(x) for x in conditions if x in slopes
    ]:
        findings.append(
            f"The slope of drift on relative uncertainty was {format_list(clauses)}. Do not read "
            "this as an attitude to uncertainty: an arm chosen often in a round gets both a high "
            "drift and a low uncertainty. The trial-by-trial LBA has no such circle."
        )
    if models := {_MODEL_TITLES[name]: draws for name, draws in drifts.draws.items()}:
        figure = plot_posteriors(models, conditions, "drift", standardised=True)
        plots.append(Plot("fig3c_drift", figure, _CAPTION))
    criteria = ROUND_LBA_POLICY.criteria
    return Section(
        "Evidence accumulation, round by round",
        findings,
        plots,
        pd.concat([tests.rows, drifts.rows], ignore_index=True),
        notes=notes + drifts.list_warnings(),
        methods=(
            "A linear ballistic accumulator was fitted to each participant and round by NUTS, with "
            "drifts N(2, 1) and A and k N(0.5, 1), all above 0, and τ uniform below 1 s and the "
            f"fastest RT. A fit needed R-hat ≤ {criteria.max_r_hat}, bulk ESS ≥ {criteria.min_ess} "
            f"and under {criteria.divergent_share_limit:.0%} divergent draws; {passed}. Posterior "
            "mean drifts were regressed on each arm's relative BMT mean and standard deviation, "
            "averaged over the round and standardised, with the RT regression's priors. "
            f"{SAMPLING_METHODS}"
        ),
        files=files,
    )


def _describe_tests(rows: pd.DataFrame, conditions: list[str], passed: str) -> list[str]:
    findings = [f"The paper's LBA was fitted to each round; {passed}."]
    for contrast, (last, other) in get_contrasts(conditions).items():
        if not (tests := rows[rows["condition"] == contrast].to_dict("records")):
            continue
        changes = format_list(
            f"{'lower' if row['estimate'] > 0 else 'higher'} {_TERM_LABELS[row['term']]}"
            for row in tests
            if row["p"] < 0.05
        )
        changes = changes or "no clearly different parameter"
        findings[0] += f" Compared with {last} rounds, {other} rounds had {changes}."
        if len(conditions) == 2:
            details = (
                f"{_TERM_LABELS[x['term']]} {format_interval(x)}, {format_t_test(x)}" for x in tests
            )
            findings.append(f"As {contrast}: {'; '.join(details)}.")
    return findings
