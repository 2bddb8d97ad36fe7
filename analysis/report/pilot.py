"""The pilot's page: the answers first, then figures and tables."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from analysis.formatting import format_count, format_list, format_number
from analysis.output import Output
from analysis.pilot.effects import MAX_SAMPLE_SIZE, MEASURES
from analysis.pilot.forecast import MAX_RECOMMENDED_MS, Forecast
from analysis.pilot.pilot_data import MIN_RT_COUNT, PilotData, format_deadline
from analysis.plotting.pilot import MEASURE_LABELS, plot_lateness, plot_outcomes, plot_power
from analysis.report.html import write_page
from analysis.report.section import Section
from models.population import Population
from models.pressure import PUBLISHED_DEADLINE_MS

GO_SIGNAL_BANNER = (
    "These are simulated go-signal agents, our extension of that model to the bandit. They show "
    "what an information-seeking participant would do. They were not calibrated to the published "
    "rewards or entropies, and a deadline need not change their entropy as it changed people's: "
    "do not plan a sample size from them."
)


def write_report(
    forecast: Forecast, output: Output, input_warnings: Sequence[str] = ()
) -> list[str]:
    """Write report.html, pilot.csv, power.csv and figures/, and return the page's answers."""
    row = _select_featured_row(forecast)
    sections = [
        _build_deadline_section(forecast, row),
        _build_power_section(forecast, row),
        _build_cost_section(forecast, row),
    ]
    banners = list(input_warnings)
    if forecast.pilot:
        noun = "simulated participant" if forecast.pilot.is_simulated else "participant"
        source = f"a pilot of {format_count(len(forecast.pilot.rts.log_rt), noun)}"
        if forecast.pilot.is_simulated:
            banners.append("These pilot logs are simulated, so they say nothing of real people.")
    else:
        source = "simulated participants"
        banners.append(
            "No pilot logs were given. The published study reports no late rate, so every late "
            "rate here is assumed, and every deadline but 400 ms is an extrapolation."
        )
    if not isinstance(forecast.agents, Population):
        banners.append(GO_SIGNAL_BANNER)
    design = forecast.design
    rounds = format_count(design.repetitions * len(design.payoffs), "round")
    subtitle = (
        f"From {source}, for the design {design.name}: {rounds} of {design.trials_per_round} "
        "trials with the deadline, and as many with none."
    )
    output.clear()
    write_page(output, "Choosing a deadline", sections, subtitle=subtitle, banners=banners)
    return [section.findings[0] for section in sections]


def _select_featured_row(forecast: Forecast) -> Mapping[str, Any]:
    """Return the row of a pilot's recommended deadline, or else the nearest to the paper's."""
    reference_ms = min(forecast.recommended_ms[0], 1e9) if forecast.pilot else PUBLISHED_DEADLINE_MS
    return forecast.compared.iloc[
        np.argmin(abs(np.log(forecast.compared["deadline_ms"] / reference_ms)))
    ]


def _format_percent(rate: float) -> str:
    return "< 0.1%" if rate < 0.001 else f"{100 * rate:.{1 if rate < 0.0995 else 0}f}%"


def _format_integer(value: float) -> str:
    return f"{value:,.0f}"


def _format_sample_size(n: float) -> str:
    return f"over {MAX_SAMPLE_SIZE:,}" if np.isnan(n) else _format_integer(n)


def _make_formatter(decimals: int) -> Callable[[float], str]:
    return lambda value: f"{round(value, decimals) + 0:,.{decimals}f}".replace("-", "−")


def _format_estimate(row: Mapping[str, Any], name: str, formatter: Callable[[float], str]) -> str:
    median, low, high = (formatter(row[name + suffix]) for suffix in ("", "_low", "_high"))
    return median if low == high else f"{median} [{low}, {high}]"


def _build_table(forecast: Forecast, columns: Mapping[str, tuple[str, Callable]]) -> pd.DataFrame:
    rows = [
        {"Deadline": format_deadline(row["deadline_ms"]) + " (extrapolated)" * row["extrapolated"]}
        | {heading: _format_estimate(row, *column) for heading, column in columns.items()}
        for _, row in forecast.compared.iterrows()
    ]
    unlimited = {
        heading: _format_estimate(forecast.unlimited, name, formatter)
        for heading, (name, formatter) in columns.items()
        if name in forecast.unlimited
    }
    return pd.DataFrame(rows + [{"Deadline": "none"} | unlimited] * bool(unlimited))


def _format_recommendation(forecast: Forecast, row: Mapping[str, Any]) -> str:
    target = f"a late rate of {100 * forecast.target_late_rate:g}%"
    (best_ms, low, high), over_limit = forecast.recommended_ms, f"over {MAX_RECOMMENDED_MS:,}"
    interval = (
        " to ".join(_format_integer(ms) if np.isfinite(ms) else over_limit for ms in (low, high))
        + " ms"
    )
    if forecast.pilot is None:
        return (
            f"On assumed RTs, the deadline for {target} lies somewhere from {interval}. Measure it "
            "before recruiting: run a handful of people with --design deadline-sweep, and give "
            "their logs to this command."
        )
    if not np.isfinite(best_ms):
        return f"No deadline brings this pilot's participants down to {target}."
    sentence = f"For {target}, use a deadline of {best_ms:,.0f} ms (95% interval {interval})."
    if row["extrapolated"]:
        sentence += " That is an extrapolation, so pilot it before relying on it."
    eligible = forecast.deadlines[forecast.deadlines["late_rate"] <= forecast.target_late_rate]
    if eligible.empty:
        return f"{sentence} None of your candidates meets the target."
    first = eligible.iloc[0]
    return (
        f"{sentence} The shortest candidate that meets it is "
        f"{format_deadline(first['deadline_ms'])}, with "
        f"{_format_estimate(first, 'late_rate', _format_percent)} late."
    )


def _build_deadline_section(forecast: Forecast, row: Mapping[str, Any]) -> Section:
    late = "Late" if forecast.pilot else "Late (assumed)"
    columns = {
        late: ("late_rate", _format_percent),
        f"{late}, slowest tenth": ("slowest_late_rate", _format_percent),
        "RT, 10th percentile (ms)": ("rt_p10_ms", _format_integer),
        "Median": ("rt_p50_ms", _format_integer),
        "90th": ("rt_p90_ms", _format_integer),
    }
    methods = (
        "RTs are those of simulated agents. Their intervals are assumptions, not measurements: "
        "they allow for people who are about a third quicker or slower, more so away from 400 ms, "
        "and whose RTs are more or less spread."
    )
    notes = ["One participant in ten is late at least as often as the slowest tenth's rate."]
    if forecast.pilot:
        deadlines = format_list(map(format_deadline, forecast.pilot.rts.deadlines_ms), 24)
        notes += [f"The pilot's deadlines: {deadlines}.", *_list_pilot_notes(forecast.pilot)]
        methods = (
            "Each pilot participant's RT quantiles were moved between those under the nearest "
            "observed deadlines, along 32 plausible curves of adaptation. Late rates were then "
            "taken as binomial within a person and probit-normal between people. Intervals hold "
            "the middle 95% of the posterior, pooled over the curves."
        )
    return Section(
        "Which deadline",
        [_format_recommendation(forecast, row)],
        [plot_lateness(forecast)],
        tables={"Lateness and RTs, with 95% intervals": _build_table(forecast, columns)},
        notes=notes,
        methods=methods,
        files={"pilot.csv": forecast.deadlines},
    )


def _list_pilot_notes(pilot: PilotData) -> list[str]:
    notes, participant_count = [], len(pilot.rts.log_rt)
    if pilot.excluded:
        notes.append(
            f"Left out, with fewer than {MIN_RT_COUNT} RTs in some time condition: "
            f"{format_list(pilot.excluded)}."
        )
    if not pilot.is_fully_scored:
        notes.append(
            "Only the pilot's scored trials count. Its choices are used if their rounds have no "
            "forced trial, and the same two or more trials of each are selected."
        )
    if not pilot.played:
        notes.append(
            "The pilot calibrates timing only. Reward, entropy and power are the bundled "
            "population's, since the logs do not show every arm's payoff, or nobody finished a "
            "usable round of every condition."
        )
    elif (finished_count := pilot.played[0].participant[-1] + 1) < participant_count:
        notes.append(
            f"Reward, entropy and power rest on the {finished_count} of {participant_count} "
            "participants who finished a round of every condition."
        )
    return notes


def _build_power_section(forecast: Forecast, row: Mapping[str, Any]) -> Section:
    sample_sizes = [
        f"{_format_estimate(row, f'{m}_n80', _format_sample_size)} for {MEASURE_LABELS[m]}"
        for m in MEASURES
    ]
    titles = {"reward": "Reward", "entropy": "Entropy", "uncertainty": "Uncertainty weight"}
    sizes, effects, standardised = {}, {}, {}
    for measure, title in titles.items():
        sizes[title] = (f"{measure}_n80", _format_sample_size)
        effects[title] = (f"{measure}_effect", _make_formatter(2 if measure == "reward" else 3))
        standardised[title] = (f"{measure}_d", _make_formatter(2))
    notes = []
    if forecast.fixed_measures:
        fixed = format_list(MEASURE_LABELS[measure] for measure in forecast.fixed_measures)
        notes.append(f"You set the effect on {fixed}, the same for every deadline.")
    if len(forecast.fixed_measures) < len(MEASURES):
        pilot = ", weighed with the pilot's" if forecast.pilot and forecast.pilot.played else ""
        notes.append(
            f"Effects that you did not set are the simulated population's{pilot}. An effect from "
            "one study is uncertain, so plan for the smallest that would matter to you: set it "
            "with --effect or --effect-d."
        )
    return Section(
        "How many people",
        [
            f"At {format_deadline(row['deadline_ms'])}, 80% power takes this many participants: "
            f"{format_list(sample_sizes)}."
        ],
        [plot_power(forecast, row["deadline_ms"])],
        tables={
            "Participants for 80% power, with 95% intervals": _build_table(forecast, sizes),
            "The effects: no deadline minus the deadline": _build_table(forecast, effects),
            "The same effects, as Cohen's d of the paired differences": _build_table(
                forecast, standardised
            ),
        },
        notes=notes,
        methods=(
            "Power is that of a two-sided paired test at the 5% level, from the noncentral t "
            "distribution, with the spread of the differences simulated on this design. The "
            "uncertainty weight is that of the hierarchical softmax with repeat and trace terms, "
            "whose posterior was taken to be normal."
        ),
        files={"power.csv": forecast.power},
    )


def _build_cost_section(forecast: Forecast, row: Mapping[str, Any]) -> Section:
    payment = forecast.design.payment

    def format_money(amount: float) -> str:
        return f"{payment.currency}{amount:,.{payment.decimals}f}"

    answer = (
        f"At {format_deadline(row['deadline_ms'])}, a run takes "
        f"{_format_estimate(row, 'duration_min', _make_formatter(1))} minutes and pays "
        f"{_format_estimate(row, 'payment', format_money)} on average."
    )
    n, measure = max((np.nan_to_num(row[f"{measure}_n80"]), measure) for measure in MEASURES)
    if n:
        answer += (
            f" The {n:,.0f} participants needed for {MEASURE_LABELS[measure]} would cost about "
            f"{payment.currency}{n * row['payment']:,.0f} and take "
            f"{format_number(n * row['duration_min'] / 60, 2)} hours."
        )
    columns = {
        "Reward (points)": ("reward", _make_formatter(2)),
        "Entropy (nats)": ("entropy", _make_formatter(2)),
        "A run (min)": ("duration_min", _make_formatter(1)),
        "Payment": ("payment", format_money),
    }
    calibrated = (
        ", plus the pilot's gap from them" if forecast.pilot and forecast.pilot.played else ""
    )
    return Section(
        "Time and cost",
        [answer],
        [plot_outcomes(forecast)],
        tables={"Means, with 95% intervals": _build_table(forecast, columns)},
        notes=["A run includes an assumed 2.4 minutes of instructions, but no consent or set-up."],
        methods=(
            f"Reward, entropy and the bonus are those of simulated agents{calibrated}. Payment "
            "takes a late response to be as likely on any trial."
        ),
    )
