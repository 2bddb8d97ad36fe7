"""A predictive check's part of a report section."""

from collections.abc import Sequence

from analysis.fitted_agents import REPLAY_COUNT
from analysis.formatting import format_list
from analysis.plotting.checks import plot_predictive_check
from analysis.plotting.plot import Plot
from analysis.predictive import RT_QUANTILES, PredictiveResult
from analysis.report.section import Section

_MEASURE_LABELS = {"reward": "reward", "entropy": "entropy", "repeat_rate": "repeat rate"} | {
    name: f"{level:.0%} RT quantile" for name, level in RT_QUANTILES.items()
}
_CAPTION = (
    "The data (black) against simulated agents that play whole rounds with the fitted weights "
    f"(colour: the mean and central 95% of {REPLAY_COUNT} replays)."
)


def build_predictive_part(result: PredictiveResult, conditions: Sequence[str]) -> Section:
    findings, plots = [], []
    for name in result.replays:
        rows = result.rows[result.rows["term"].str.startswith(f"{name}:")]
        is_covered = rows["observed"].between(rows["low"], rows["high"])
        measures = rows.loc[~is_covered, "term"].str.removeprefix(f"{name}:").map(_MEASURE_LABELS)
        misses = f"; they miss on {format_list(measures.unique())}" if len(measures) else ""
        findings.append(
            f"Agents fitted by {name} reproduce {is_covered.sum()} of {len(rows)} summaries of the "
            f"data{misses}."
        )
    if result.replays:
        figure = plot_predictive_check(result, conditions)
        plots.append(Plot(result.rows["analysis"].iloc[0], figure, _CAPTION))
    return Section("", findings, plots, result.rows, notes=result.list_warnings())
