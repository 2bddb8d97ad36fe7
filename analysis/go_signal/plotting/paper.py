"""Draw the four figures of Masís et al. from the tables of `paper_simulations`."""

from collections.abc import Iterator
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from analysis.go_signal.paper_simulations import OPTIMAL_RULE
from analysis.plotting.style import BLUE, GREY, PINK, SKY, TEXT_COLOUR, apply_style, create_panels
from models.go_signal import fixed_bound

FIXED_BOUND_STYLES: dict[str, dict[str, Any]] = {
    OPTIMAL_RULE: {"color": TEXT_COLOUR, "linestyle": "--"},
    "error penalty": {"color": SKY, "linestyle": "-."},
    "temporal uncertainty": {"color": PINK, "linestyle": ":"},
}


def _group_by_agent(table: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, dict[str, Any]]]:
    """Yield each agent's rows and line style. As in the paper, warm tones darken as λ rises."""
    groups = table.groupby("lambda")
    colours = matplotlib.colormaps["inferno"](np.linspace(0.85, 0.2, groups.ngroups))
    for (priority, rows), colour in zip(groups, colours, strict=True):
        yield rows, {"color": colour, "label": f"λ = {priority:g}"}
    for name, style in FIXED_BOUND_STYLES.items() if "model" in table else ():
        yield table[table["model"] == name], style | {"label": name}


def _label_panels(axes: Any, titles: list[str]) -> None:
    for axis, letter, title in zip(axes, "abcdefg", titles, strict=False):
        axis.set_title(f"{letter}  {title}", loc="left")


def draw_optimal_curve(axis: Any) -> None:
    """Draw the optimal performance curve, and set a square-root scale for time."""
    error_rates = 0.25 - 0.25 * np.cos(np.linspace(0.002, np.pi - 0.002, 300))
    label = "optimal performance curve"
    axis.plot(
        error_rates,
        fixed_bound.compute_optimal_curve(error_rates),
        color="0.8",
        lw=3,
        zorder=0,
        label=label,
    )
    axis.set_yscale("function", functions=(lambda y: np.sign(y) * np.abs(y) ** 0.5, np.square))
    axis.yaxis.set_major_locator(
        matplotlib.ticker.FixedLocator([0, 0.05, 0.2, 0.5, 1, 2, 3, 5, 10, 20, 50])
    )
    axis.yaxis.set_major_formatter("{x:g}")
    axis.set(xlabel="Error rate", ylabel="Decision time / delay (square-root scale)")


@apply_style
def plot_trial(steps: pd.DataFrame) -> Figure:
    figure, grid = create_panels(2, 3, (10, 5.4), sharex=True)
    evidence, belief, information, signal, velocity, outcome = axes = grid.ravel()
    path = steps[steps["lambda"] == steps["lambda"].iloc[0]].set_index("time_s")
    evidence.plot(path["evidence"], color=TEXT_COLOUR, lw=0.7)
    belief.plot(path["p_correct"], color=BLUE, lw=1.6, label="π(correct)")
    belief.plot(path["p_a"], color=TEXT_COLOUR, lw=0.5, label="p(stimulus = A)")
    information.plot(path["total_bits"], color=TEXT_COLOUR)
    step_axis = information.twinx()
    step_axis.plot(path["bits"], color=BLUE, lw=0.4, alpha=0.5)
    step_axis.set_ylabel("In one step (bits)", color=BLUE)
    signal.plot(path["bits_per_s"], color="0.75", lw=3.5, label="information rate")
    outcome.plot(path["evidence"], color=GREY, lw=0.7)
    for rows, style in _group_by_agent(steps):
        stop = rows[rows["decision"]]
        undecided = rows[rows["decision"].cumsum().shift(fill_value=0) == 0]
        signal.plot(undecided["time_s"], undecided["signal"], lw=1, **style)
        velocity.plot(undecided["time_s"], undecided["velocity"], lw=1, color=style["color"])
        velocity.plot(stop["time_s"], stop["velocity"], "o", color=TEXT_COLOUR, ms=4, zorder=3)
        outcome.plot(stop["time_s"], stop["evidence"], "o", color=style["color"], mec=TEXT_COLOUR)
    # Velocity scales with λ, so the axis is linear only over the range of the smallest λ.
    linear_limit = max(path["velocity"].abs().max() / 2, 1e-15)
    velocity.set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(linear_limit)))
    velocity.yaxis.set_major_formatter("{x:g}")
    for axis in (evidence, velocity, outcome):
        axis.axhline(0, color=GREY, lw=0.5)
    labels = {
        "Accumulator": "Evidence for A over B",
        "Belief": "Probability",
        "Information": "Total (bits)",
        "Go signal": "Bits a second",
        "Its velocity, and the decisions": "Change in a step (bits a second)",
        "Outcome: above zero is correct": "Evidence for A over B",
    }
    for axis, label in zip(axes, labels.values(), strict=True):
        axis.set(ylabel=label, xlabel="Time (s)" if axis in grid[1] else "")
    _label_panels(axes, list(labels))
    belief.legend()
    figure.legend(*signal.get_legend_handles_labels(), loc="outside lower center", ncols=8)
    return figure


@apply_style
def plot_decision_times(fits: pd.DataFrame, histograms: pd.DataFrame) -> Figure:
    column_count = fits["lambda"].nunique()
    figure, grid = create_panels(3, column_count, (1 + 1.5 * column_count, 4.8), sharex="col")
    for column, (rows, style) in zip(grid.T, _group_by_agent(fits), strict=True):
        column[0].set_title(style["label"])
        column[-1].set_xlabel("Decision time (s)")
        for axis, (_, fit) in zip(column, rows.iterrows(), strict=True):
            histogram = histograms[
                (histograms["lambda"] == fit["lambda"]) & (histograms["trials"] == fit["trials"])
            ]
            axis.fill_between(
                histogram["time_s"], histogram["density"], step="mid", color=style["color"], lw=0
            )
            axis.plot(histogram["time_s"], histogram["fitted"], color=TEXT_COLOUR, lw=1)
            text = f"n = {fit['n']:,}" + (f"\nKS = {fit['ks']:.3f}" if len(histogram) else "")
            axis.text(1, 1, text, transform=axis.transAxes, ha="right", va="top", size=7)
            axis.set_ylim(bottom=0)
    for axis, kind in zip(grid[:, 0], ["All trials", "Correct", "Errors"], strict=True):
        axis.set_ylabel(f"{kind}\nDensity (per s)")
    return figure


@apply_style
def plot_speed_accuracy(points: pd.DataFrame) -> Figure:
    figure, ((go_signal_axis, fixed_bound_axis),) = create_panels(
        1, 2, (9, 4), sharex=True, sharey=True
    )
    for rows, style in _group_by_agent(points):
        axis = fixed_bound_axis if style["label"] in FIXED_BOUND_STYLES else go_signal_axis
        axis.plot(rows["error_rate"], rows["time_over_delay"], marker="o", ms=3, lw=1, **style)
    y_max = 1.15 * points["time_over_delay"].max()
    for axis in (go_signal_axis, fixed_bound_axis):
        draw_optimal_curve(axis)
        axis.add_patch(Rectangle((0.44, 0), 0.07, y_max, fill=False, ls="--", lw=0.6, ec=GREY))
        axis.set(xlim=(-0.01, 0.52), ylim=(0, max(1.05 * y_max, 0.25)))
        axis.label_outer()
    fixed_bound_axis.legend(loc="upper left")
    figure.legend(
        *go_signal_axis.get_legend_handles_labels(), loc="outside lower center", ncols=8, fontsize=8
    )
    _label_panels(
        [go_signal_axis, fixed_bound_axis], ["Go signal (the box is low SNR)", "Fixed bounds"]
    )
    return figure


@apply_style
def plot_learning(by_trial: pd.DataFrame, by_clock: pd.DataFrame) -> Figure:
    figure, grid = create_panels(2, 4, (12, 5.8))
    *axes, legend_axis = grid.ravel()
    # Later trials change slowly, so they are averaged in bins that widen.
    bins = np.floor(8 * np.log(by_trial["trial"]))
    groups = by_trial.groupby(["model", "lambda", bins.rename("bin")], dropna=False)
    by_trial = groups.mean().reset_index()
    layout = {
        "SNR": (by_trial, "trial", "snr", "SNR (per s)"),
        "Error rate": (by_trial, "trial", "error_rate", "Error rate"),
        "Decision time": (by_trial, "trial", "time_s", "Decision time (s)"),
        "Speed and accuracy": (by_trial, "error_rate", "time_over_delay", ""),
        "Reward rate": (by_trial, "trial", "reward_rate", "Rewards a second"),
        "Cumulative reward": (by_trial, "trial", "reward", "Rewards"),
        "At equal time (ours)": (by_clock, "clock_s", "gain", "Rewards over the optimal agent's"),
    }
    for axis, (table, x, y, label) in zip(axes, layout.values(), strict=True):
        for rows, style in _group_by_agent(table):
            axis.plot(rows[x], rows[y], lw=1, **style)
        axis.set(xlabel="Trial" if x == "trial" else "Time on the clock (s)", ylabel=label)
    draw_optimal_curve(axes[3])
    axes[3].set(ylim=(0, None), ylabel="Decision time / delay")
    for scale in (axes[1].xaxis, axes[2].xaxis, axes[2].yaxis, axes[4].xaxis):
        scale.axes.set(**{f"{scale.axis_name}scale": "log"})
        scale.set_major_formatter("{x:g}")
        scale.set_minor_formatter("")
    _label_panels(axes, list(layout))
    legend_axis.axis("off")
    legend_axis.legend(*axes[3].get_legend_handles_labels(), loc="center")
    return figure
