"""The pilot's three figures."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, PercentFormatter

from analysis.pilot.effects import ALPHA, MEASURES, TARGET_POWER
from analysis.pilot.forecast import Forecast
from analysis.plotting.plot import Plot
from analysis.plotting.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    TEXT_COLOUR,
    apply_style,
    create_panels,
)

MEASURE_LABELS = {"reward": "reward", "entropy": "entropy", "uncertainty": "the uncertainty weight"}


def _format_deadline_axis(axis: Axes, deadlines_ms: pd.Series) -> None:
    axis.set(xscale="log", xlabel="Deadline (ms)")
    low, high = deadlines_ms.min() / 1.2, deadlines_ms.max() * 1.2
    ticks = [deadlines_ms.iloc[0]]
    for deadline_ms in deadlines_ms:  # skip ticks whose labels would overlap
        if np.log(deadline_ms / ticks[-1]) > np.log(high / low) / 7:
            ticks.append(deadline_ms)
    axis.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axis.xaxis.set_minor_locator(NullLocator())
    axis.set_xlim(low, high)


def _draw_estimates(
    axis: Axes, table: pd.DataFrame, name: str, colour: str, label: str = ""
) -> None:
    """Draw the column `name` with its intervals; an open marker is an extrapolation."""
    x, y = table["deadline_ms"], table[name]
    axis.vlines(x, table[f"{name}_low"], table[f"{name}_high"], color=colour, linewidth=1)
    axis.plot(x, y, color=colour, linewidth=1, label=label)
    face_colours = np.where(table["extrapolated"], "white", colour)
    axis.scatter(x, y, 24, face_colours, edgecolors=colour, zorder=3)
    _format_deadline_axis(axis, x)


@apply_style
def plot_lateness(forecast: Forecast) -> Plot:
    table = forecast.compared
    figure, axes = create_panels(1, 3, (8, 2.7))
    overall, slowest, rts = axes[0]
    rate_label = "Late rate" if forecast.pilot else "Assumed late rate"
    _draw_estimates(overall, table, "late_rate", ORANGE)
    overall.axhline(
        forecast.target_late_rate, color=TEXT_COLOUR, linestyle=":", linewidth=1, label="target"
    )
    if table["observed_late_rate"].notna().any():
        observed = table["deadline_ms"], table["observed_late_rate"]
        overall.plot(*observed, "x", color=TEXT_COLOUR, zorder=4, label="in the pilot")
    overall.legend()
    _draw_estimates(slowest, table, "slowest_late_rate", ORANGE)
    for axis, title in ((overall, "All participants"), (slowest, "The slowest tenth")):
        axis.set(title=title, ylabel=rate_label, ylim=(0, None))
        axis.yaxis.set_major_formatter(PercentFormatter(1, decimals=None))
    for level, colour in ((90, BLUE), (50, ORANGE), (10, GREY)):
        _draw_estimates(rts, table, f"rt_p{level}_ms", colour)
        end = table["deadline_ms"].iloc[-1], table[f"rt_p{level}_ms"].iloc[-1]
        rts.annotate(f"{level}th", end, (5, -3), textcoords="offset points", fontsize=8)
    rts.set(title="Percentiles of RT", ylabel="RT (ms)", ylim=(0, None))
    caption = (
        "Lateness and RTs under each deadline, with 95% intervals. Open marks are extrapolated."
    )
    return Plot("lateness", figure, caption)


@apply_style
def plot_outcomes(forecast: Forecast) -> Plot:
    labels = {
        "reward": "Reward less the shift (points)",
        "entropy": "Entropy (nats)",
        "duration_min": "Length of a run (min)",
        "payment": f"Mean payment ({forecast.design.payment.currency})",
    }
    figure, axes = create_panels(1, 4, (8, 2.5))
    for axis, (name, label) in zip(axes[0], labels.items(), strict=True):
        _draw_estimates(axis, forecast.compared, name, ORANGE)
        axis.set_ylabel(label)
        axis.tick_params("x", labelrotation=45)
        if name in forecast.unlimited:
            axis.axhline(forecast.unlimited[name], color=GREEN, linestyle="--", linewidth=1)
    caption = "Means under each deadline, with 95% intervals. The dashed line has no deadline."
    return Plot("outcomes", figure, caption)


@apply_style
def plot_power(forecast: Forecast, featured_ms: float) -> Plot:
    figure, axes = create_panels(1, 3, (8, 2.8), sharey=True)
    for axis, measure in zip(axes[0], MEASURES, strict=True):
        curves = forecast.power[forecast.power["measure"] == measure].groupby("deadline_ms")
        colours = colormaps["viridis"](np.linspace(0, 0.85, len(curves)))
        for (deadline_ms, curve), colour in zip(curves, colours, strict=True):
            n, width = curve["participants"], 2.2 if deadline_ms == featured_ms else 1
            axis.plot(n, curve["power"], color=colour, linewidth=width, label=f"{deadline_ms:g} ms")
            if deadline_ms == featured_ms:
                band = curve["power_low"], curve["power_high"]
                axis.fill_between(n, *band, color=colour, alpha=0.15, linewidth=0)
        for level in (ALPHA, TARGET_POWER):
            axis.axhline(level, color=TEXT_COLOUR, linestyle=":", linewidth=1)
        axis.set(
            title=MEASURE_LABELS[measure].removeprefix("the ").capitalize(),
            xlabel="Participants",
            xscale="log",
        )
        axis.set_xticks(ticks := [5, 10, 20, 50, 100, 200, 500], map(str, ticks))
        axis.xaxis.set_minor_locator(NullLocator())
    axes[0, 0].set(ylabel="Power", ylim=(0, 1.02))
    axes[0, 0].yaxis.set_major_formatter(PercentFormatter(1))
    handles, names = axes[0, 0].get_legend_handles_labels()
    figure.legend(handles, names, loc="outside right center", ncols=1 + len(names) // 13)
    caption = (
        f"The chance of detecting each effect, with the 95% interval for {featured_ms:g} ms. "
        "The dotted lines are 80% power and the 5% false-positive rate."
    )
    return Plot("power", figure, caption)
