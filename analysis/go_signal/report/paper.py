"""The report sections of `go-signal figures`, one for each figure of Masís et al."""

import pandas as pd

from analysis.formatting import format_count, format_number
from analysis.go_signal import paper_simulations
from analysis.go_signal.paper_simulations import OPTIMAL_RULE, PaperConfig
from analysis.go_signal.plotting import paper as plots
from analysis.plotting.plot import Plot
from analysis.report.section import Section
from models.go_signal.update import DEFAULT_FILTER

CSV_NAMES = tuple(
    f"figure{name}.csv" for name in ("1", "2", "2_histograms", "3", "4", "4_equal_time")
)


def build_sections(config: PaperConfig) -> list[Section]:
    builders = (_build_trial, _build_decision_times, _build_speed_accuracy, _build_learning)
    return [build_section(config) for build_section in builders]


def _build_trial(config: PaperConfig) -> Section:
    steps = paper_simulations.trace_trial(config)
    decisions = steps[steps["decision"]]
    caption = (
        f"One simulated path of evidence at SNR {config.snr:g}, under each reward priority λ. "
        "The scale of e is logarithmic above its first mark."
    )
    return Section(
        "Figure 1: one trial",
        [f"The decision comes after {_format_range(decisions['time_s'])} s."]
        if len(decisions)
        else [],
        [Plot("figure1", plots.plot_trial(steps), caption)],
        notes=_describe_capped(len(config.priorities) - len(decisions)),
        files={"figure1.csv": steps},
    )


def _build_decision_times(config: PaperConfig) -> Section:
    fits, histograms = paper_simulations.fit_decision_times(config)
    rows = fits[fits["trials"] == "all"]
    distances = _format_range(rows["ks"])
    caption = f"Simulated decision times at SNR {config.snr:g}, with inverse-Gaussian fits."
    return Section(
        "Figure 2: decision times",
        [f"Inverse Gaussians fit with Kolmogorov-Smirnov distances of {distances}."],
        [Plot("figure2", plots.plot_decision_times(fits, histograms), caption)],
        notes=_describe_capped(rows["capped"].sum()),
        files={"figure2.csv": fits, "figure2_histograms.csv": histograms},
    )


def _build_speed_accuracy(config: PaperConfig) -> Section:
    points = paper_simulations.simulate_speed_accuracy(config)
    rows = points[points["model"] == "go signal"]
    ratios = _format_range(rows["time_over_delay"] / rows["optimal_time_over_delay"])
    caption = (
        f"Each dot is one SNR, from {max(config.snrs):g} on the left to {min(config.snrs):g}. "
        "The go signal is simulated; the fixed bounds are exact, with q = a = 0.5."
    )
    return Section(
        "Figure 3: speed and accuracy",
        [f"The go signal takes {ratios} times the optimal curve's time at its error rate."],
        [Plot("figure3", plots.plot_speed_accuracy(points), caption)],
        notes=_describe_capped(rows["capped"].sum()),
        files={"figure3.csv": points},
    )


def _build_learning(config: PaperConfig) -> Section:
    by_trial, by_clock = paper_simulations.simulate_learning_curves(config)
    final_rows = by_clock[by_clock["clock_s"] == by_clock["clock_s"].max()]
    optimal = final_rows.loc[final_rows["model"] == OPTIMAL_RULE, "reward"].item()
    percentages = 100 * final_rows.loc[final_rows["model"] == "go signal", "reward"] / optimal
    penalty = (
        100 * final_rows.loc[final_rows["model"] == "error penalty", "reward"].item() / optimal
    )
    finding = (
        f"After {format_number(final_rows['clock_s'].max())} s, go-signal learners have earned "
        f"{_format_range(percentages, 4)}% of what the reward-rate optimal learner has, "
        f"and the error-penalty learner {penalty:.1f}%."
    )
    caption = (
        f"Means of {config.run_count} simulated learners. Totals by trial (f) make slowness free, "
        "so g compares them at equal times on the clock."
    )
    return Section(
        "Figure 4: learning",
        [finding],
        [Plot("figure4", plots.plot_learning(by_trial, by_clock), caption)],
        notes=_describe_capped(by_trial["capped"].sum()),
        files={"figure4.csv": by_trial, "figure4_equal_time.csv": by_clock},
    )


def _format_range(values: pd.Series, digits: int = 2) -> str:
    return " to ".join(
        dict.fromkeys(format_number(x, digits) for x in (values.min(), values.max()))
    )


def _describe_capped(capped_count: float) -> list[str]:
    cap_s = DEFAULT_FILTER.cap_s
    return (
        [f"{format_count(int(capped_count), 'trial')} ended at the cap of {cap_s:g} s."]
        if capped_count
        else []
    )
