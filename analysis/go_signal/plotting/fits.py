"""Draw the fits to two-choice data."""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.go_signal.fitting import Cell
from analysis.go_signal.plotting.paper import draw_optimal_curve
from analysis.plotting.style import (
    BLUE,
    GREY,
    RED,
    TEXT_COLOUR,
    apply_style,
    create_panels,
    get_condition_styles,
)
from models.go_signal.decision_models import DecisionModel
from models.go_signal.likelihood import LikelihoodTable

MODEL_LABELS = {
    "go_signal": "go signal",
    "optimal_bound": "optimal bound",
    "free_bound": "free bound",
}
_LINE_STYLES = {
    "go_signal": (RED, "-"),
    "optimal_bound": (TEXT_COLOUR, ":"),
    "free_bound": (BLUE, "--"),
}


@apply_style
def plot_held_out(fits: pd.DataFrame, conditions: list[str]) -> Figure:
    figure, grid = create_panels(1, len(conditions), (2 + 2.2 * len(conditions), 3.2), sharey=True)
    for axis, condition in zip(grid[0], conditions, strict=True):
        rows = fits[fits["condition"] == condition]
        scores = rows.pivot(index="participant", columns="model", values="held_out_log_likelihood")
        offsets = 0.5 * ((np.arange(len(scores)) + 0.5) / len(scores) - 0.5)
        for index, name in enumerate(["go_signal", "optimal_bound"]):
            gaps = scores[name] - scores["free_bound"]
            axis.plot(index + offsets, gaps, "o", ms=3.5, color=_LINE_STYLES[name][0])
        axis.axhline(0, color=BLUE, ls="--", lw=1)
        axis.set(title=f"Condition {condition[:24]}", xlim=(-0.5, 1.5))
        axis.set_xticks([0, 1], [MODEL_LABELS["go_signal"], MODEL_LABELS["optimal_bound"]])
    grid[0, 0].set_ylabel("Held-out log likelihood\nminus the free bound's")
    return figure


@apply_style
def plot_rt_distributions(
    groups: dict[str, list[Cell]], table: LikelihoodTable, column_count: int, width_in: float
) -> Figure:
    """Plot observed and predicted RT densities, with one panel for each group of cells."""
    column_count = min(column_count, len(groups))
    row_count = math.ceil(len(groups) / column_count)
    size_in = (max(5.0, 0.6 + width_in * column_count), 0.8 + 0.7 * width_in * row_count)
    figure, grid = create_panels(row_count, column_count, size_in)
    for axis, (title, cells) in zip(grid.flat, groups.items(), strict=False):
        responses = [cell.observations.responses for cell in cells]
        rt_s = np.concatenate([trials.rt_s for trials in responses])
        correct = np.concatenate([trials.correct for trials in responses])
        trial_counts = [len(cell.observations.rt_s) for cell in cells]  # timeouts included
        min_s, max_s = responses[0].window.min_s, max(trials.window.max_s for trials in responses)
        x_max_s = min(max_s, 1.1 * np.quantile(rt_s, 0.99))
        edges_s = np.linspace(min_s, x_max_s, 1 + int(np.clip(len(rt_s) ** 0.5, 10, 60)))
        for sign, mask in ((1, correct), (-1, ~correct)):
            density = np.histogram(rt_s[mask], edges_s)[0] / (sum(trial_counts) * np.diff(edges_s))
            axis.stairs(sign * density, edges_s, fill=True, color="0.8")
        grid_s = np.linspace(min_s, x_max_s, 300)
        for name, (colour, dash) in _LINE_STYLES.items():
            densities = [_predict_densities(cell, name, table, grid_s) for cell in cells]
            error_density, correct_density = np.average(densities, axis=0, weights=trial_counts)
            style = {"color": colour, "ls": dash, "lw": 1.1}
            axis.plot(grid_s, correct_density, label=MODEL_LABELS[name], **style)
            axis.plot(grid_s, -error_density, **style)
        axis.axhline(0, color=GREY, lw=0.5)
        axis.set(title=title[:24], xlim=(0, x_max_s))
        axis.yaxis.set_major_formatter(lambda value, _: f"{abs(value):g}")
        axis.locator_params(nbins=4)
    for axis in grid.flat[len(groups) :]:
        axis.remove()
    figure.supxlabel("RT (s)", size=9)
    figure.supylabel("Density (per s)", size=9)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def _predict_densities(
    cell: Cell, name: str, table: LikelihoodTable, rt_s: np.ndarray
) -> np.ndarray:
    model, theta, window = (
        DecisionModel(name, table),
        cell.fits[name].theta,
        cell.observations.window,
    )
    densities = model.compute_decision_densities(rt_s - np.exp(theta[1]), theta)
    return densities * model.compute_weight(theta, window) * (rt_s <= window.max_s)


@apply_style
def plot_performance(points: pd.DataFrame, conditions: list[str]) -> Figure:
    figure, ((axis,),) = create_panels(1, 1, (6.5, 3.8))
    for condition, style in get_condition_styles(conditions).items():
        rows = points[points["condition"] == condition]
        marker_style = style | {"linestyle": "none", "label": f"condition {condition[:24]}"}
        axis.plot(rows["error_rate"], rows["time_over_delay"], ms=4, **marker_style)
    draw_optimal_curve(axis)
    axis.set_ylim(0, 1.2 * max(0.2, points["time_over_delay"].max()))
    figure.legend(loc="outside right upper")
    return figure
