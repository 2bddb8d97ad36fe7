"""The figures of the model checks."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.plotting.style import (
    BLUE,
    PINK,
    TEXT_COLOUR,
    apply_style,
    create_panels,
    get_condition_styles,
)
from analysis.predictive import RT_QUANTILES, PredictiveResult


@apply_style
def plot_predictive_check(result: PredictiveResult, conditions: Sequence[str]) -> Figure:
    """Plot a row per time condition: the learning curve, entropy, repeat rate and RT quantiles."""
    observed, replays = result.observed, result.replays
    quantiles = {key: f"{level:.0%}" for key, level in RT_QUANTILES.items() if key in observed}
    panels = {"Entropy (nats)": ["entropy"], "Repeat rate": ["repeat_rate"]}
    panels |= {"RT (ms)": list(quantiles)} if quantiles else {}
    widths = [4, *(0.9 * len(keys) + 0.2 for keys in panels.values())]
    size_in = (8, 1.8 * len(conditions) + 0.5)
    figure, axes = create_panels(
        len(conditions), len(widths), size_in, sharey="col", width_ratios=widths
    )
    trial = np.arange(observed["curve"].shape[1]) + 1
    for row, (condition, (curve_axis, *measure_axes)) in enumerate(
        zip(conditions, axes, strict=True)
    ):
        curve = observed["curve"][row]
        curve_axis.plot(trial, curve, ".-", color=TEXT_COLOUR, linewidth=0.8, label="data")
        curve_axis.set(
            xlabel="Trial", ylabel="Reward (points)", title=condition * (condition != "all")
        )
        curve_axis.locator_params(axis="x", integer=True)
        for axis, (label, keys) in zip(measure_axes, panels.items(), strict=True):
            x = np.arange(len(keys))
            axis.hlines([observed[key][row] for key in keys], x - 0.4, x + 0.4, color=TEXT_COLOUR)
            axis.set(ylabel=label, xlim=(-0.5, len(keys) - 0.5))
            axis.set_xticks(x, [quantiles.get(key, "") for key in keys])
        styles = zip(replays.items(), [BLUE, PINK], ["o", "s"], ["-", "--"], strict=False)
        for model_index, ((name, measures), colour, marker, linestyle) in enumerate(styles):
            curves, offset = measures["curve"][:, row], 0.3 * (model_index - (len(replays) - 1) / 2)
            band = np.quantile(curves, [0.025, 0.975], axis=0)
            curve_axis.fill_between(trial, *band, color=colour, alpha=0.25, linewidth=0)
            curve_axis.plot(trial, curves.mean(axis=0), linestyle, color=colour, label=name)
            for axis, keys in zip(measure_axes, panels.values(), strict=True):
                for index, values in enumerate(measures[x][:, row] for x in keys if x in measures):
                    axis.plot(
                        [index + offset] * 2, np.quantile(values, [0.025, 0.975]), color=colour
                    )
                    axis.plot(index + offset, values.mean(), marker, color=colour, markersize=4)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return figure


@apply_style
def plot_sensitivity(rows: pd.DataFrame, conditions: Sequence[str]) -> Figure:
    """Plot the uncertainty weight under each BMT, and its differences between conditions."""
    labels = list(rows["term"].unique())
    contrasts = [name for name in rows["condition"].unique() if name not in conditions]
    panels = {"Weight on uncertainty": conditions, "Effect of time pressure": contrasts}
    panels = {title: names for title, names in panels.items() if names}
    size_in = (2.4 + 2.8 * len(panels), 0.36 * len(labels) + 1.2)
    figure, axes = create_panels(1, len(panels), size_in, sharey=True)
    for axis, (title, names) in zip(axes[0], panels.items(), strict=True):
        for index, (name, style) in enumerate(get_condition_styles(names).items()):
            series = rows[rows["condition"] == name]
            y = series["term"].map(labels.index) + 0.6 * ((index + 0.5) / len(names) - 0.5)
            colour = TEXT_COLOUR if names is contrasts and len(names) == 1 else style["color"]
            axis.hlines(y, series["low"], series["high"], color=colour)
            axis.plot(
                series["estimate"], y, style["marker"], color=colour, markersize=4, label=name
            )
        axis.axvline(0, color=TEXT_COLOUR, linestyle=":", linewidth=1)
        axis.set(title=title, xlabel="log odds per point of SD")
        if len(conditions) > 1:
            axis.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2)
    axes[0, 0].set_yticks(range(len(labels)), labels)
    axes[0, 0].invert_yaxis()
    return figure
