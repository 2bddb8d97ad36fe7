"""The figure of each arm's share of choices (Wu et al., 2019, Fig. 2c)."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.patches import Patch

from analysis.choices import format_arm_term
from analysis.plotting.facets import add_condition_legend, create_payoff_facets, label_arms
from analysis.plotting.plot import Plot
from analysis.plotting.style import TEXT_COLOUR, apply_style, get_condition_styles
from analysis.reading import ensure_trial_table, select_scored_trials
from analysis.stats.measures import split_by_payoff

_HATCHES = ["", "////", "....", "xxxx"]  # so that the bars also differ in grey


@apply_style
def plot_choice_proportions(trials: pd.DataFrame, rows: pd.DataFrame) -> Plot:
    """Plot the `rows` that `choice_proportion` returned for `trials`."""
    trials = select_scored_trials(ensure_trial_table(trials))
    payoffs, arms = list(split_by_payoff(trials)), trials["arm"].cat.categories
    figure, axes = create_payoff_facets(payoffs, "Arm", "Share of choices − chance")
    line_styles = get_condition_styles(trials["time_condition"].cat.categories)
    styles: dict[str, dict[str, Any]] = {
        condition: {"facecolor": style["color"], "edgecolor": "white", "hatch": hatch, "lw": 0}
        for (condition, style), hatch in zip(line_styles.items(), cycle(_HATCHES))
    }
    add_condition_legend(figure, {name: Patch(**style) for name, style in styles.items()})
    width = 0.8 / len(styles)
    for axis, payoff in zip(axes, payoffs, strict=True):
        for index, (condition, style) in enumerate(styles.items()):
            bars = rows[rows["condition"] == condition].set_index("term")
            bars = bars.reindex([format_arm_term(payoff, arm) for arm in arms])
            x = np.arange(len(arms)) - 0.4 + width * (index + 0.5)
            axis.bar(x, bars["estimate"], width, **style)
            axis.vlines(x, bars["low"], bars["high"], color=TEXT_COLOUR, linewidth=0.8)
        axis.axhline(0, color=TEXT_COLOUR, linewidth=0.8)
        label_arms(axis, trials)
    caption = (
        f"Each arm's share of choices, minus chance (1/{len(arms)}), with 95% confidence intervals "
        "across participants. After Fig. 2c of Wu et al. (2019)."
    )
    return Plot("fig2c_choice_proportions", figure, caption)
