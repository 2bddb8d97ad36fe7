"""Figures of a fitted learner: its posteriors, each participant's estimates, and recovery."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from analysis.fit.result import FitResult
from analysis.plotting.facets import add_condition_legend
from analysis.plotting.posteriors import draw_densities
from analysis.plotting.style import (
    BLUE,
    GREY,
    TEXT_COLOUR,
    apply_style,
    create_panels,
    get_condition_styles,
)

type Labels = Mapping[str, tuple[str, str]]  # by term: its title and its unit


@apply_style
def plot_term_posteriors(fit: FitResult, labels: Labels, conditions: Sequence[str]) -> Figure:
    figure, axes = _create_term_panels(labels, conditions, 1.7)
    for term, axis in axes.items():
        draw_densities(axis, fit.mu.sel(term=term), conditions)
        axis.set_xlabel(labels[term][1])
        if labels[term][1].startswith("log odds"):
            axis.axvline(0, color=TEXT_COLOUR, linestyle=":", linewidth=1)
    return figure


@apply_style
def plot_participant_estimates(fit: FitResult, labels: Labels, conditions: Sequence[str]) -> Figure:
    """Plot each participant's mean and HPD interval, ranked within each term."""
    figure, axes = _create_term_panels(labels, conditions, 1.9)
    for term, axis in axes.items():
        estimates = fit.estimates.sel(term=term, condition=list(conditions))
        estimates = estimates.sortby(estimates["estimate"].mean("condition"))
        rank = np.arange(estimates.sizes["participant"]) + 1
        for index, (name, style) in enumerate(get_condition_styles(conditions).items()):
            values, x = (
                estimates.sel(condition=name),
                rank + 0.7 * ((index + 0.5) / len(conditions) - 0.5),
            )
            axis.vlines(
                x, values["low"], values["high"], color=style["color"], alpha=0.4, linewidth=0.7
            )
            axis.plot(x, values["estimate"], style["marker"], color=style["color"], markersize=2)
        axis.set(xlabel="Participant (ranked)", ylabel=labels[term][1], xticks=[])
    return figure


@apply_style
def plot_parameter_recovery(
    table: pd.DataFrame, labels: Labels, conditions: Sequence[str]
) -> Figure:
    """Plot recovered against true values, from the rows of `Recovery.participants`."""
    figure, axes = _create_term_panels(labels, conditions, 2.0)
    for term, axis in axes.items():
        for name, style in get_condition_styles(conditions).items():
            rows = table[(table["term"] == term) & (table["condition"] == name)]
            dots: dict = {"color": style["color"], "markersize": 2.5, "markeredgewidth": 0}
            axis.plot(
                rows["true"], rows["estimate"], style["marker"], alpha=0.6, rasterized=True, **dots
            )
        centre = table.loc[
            (table["term"] == term) & table["condition"].isin(conditions), "true"
        ].mean()
        axis.axline((centre, centre), slope=1, color=GREY, linewidth=0.8)
        axis.set(xlabel=f"True ({labels[term][1]})", ylabel="Recovered")
    return figure


@apply_style
def plot_comparison(rows: pd.DataFrame) -> Figure:
    figure, axes = create_panels(1, 1, (5.0, 0.9 + 0.3 * len(rows)))
    axis, errors = axes[0, 0], 2 * rows["difference_se"].fillna(0)
    axis.errorbar(rows["difference"], rows["term"], xerr=errors, fmt="o", color=BLUE, markersize=4)
    axis.axvline(0, color=TEXT_COLOUR, linestyle=":", linewidth=1)
    axis.set(
        xlabel="Log predictive density − the best model's (nats)", ylim=(len(rows) - 0.5, -0.5)
    )
    return figure


def _create_term_panels(
    labels: Labels, conditions: Sequence[str], row_height_in: float
) -> tuple[Figure, dict[str, Axes]]:
    row_count, column_count = math.ceil(len(labels) / 4), min(len(labels), 4)
    size_in = (max(2.1 * column_count, 3.2), row_height_in * row_count + 0.4)
    figure, grid = create_panels(row_count, column_count, size_in)
    for axis in grid.flat[len(labels) :]:
        axis.remove()
    axes = dict(zip(labels, grid.flat, strict=False))
    for term, axis in axes.items():
        axis.set_title(labels[term][0])
    styles: dict = get_condition_styles(conditions)
    add_condition_legend(figure, {name: Line2D([], [], **style) for name, style in styles.items()})
    return figure, axes
