"""The panels of Wu et al.'s (2019) Fig. 2, each a function from the trial table to a Plot."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import gaussian_filter1d

from analysis.plotting.facets import (
    add_time_legend,
    create_payoff_facets,
    format_payoff_title,
    label_arms,
)
from analysis.plotting.plot import Plot
from analysis.plotting.style import BLUE, GREY, TEXT_COLOUR, apply_style, create_panels
from analysis.reading import ensure_trial_table, select_scored_trials
from analysis.stats import measures
from analysis.stats.measures import split_by_payoff
from models.likelihoods.linear import RT_CAP_MS

__all__ = ["entropy", "learning_curves", "payoffs", "response_times"]

DOTS_PER_ARM = 100


@apply_style
def payoffs(trials: pd.DataFrame) -> Plot:
    """Plot the rewards that each arm gave (Fig. 2a).

    Parameters
    ----------
    trials
        The trial table, or a DataFrame with a log's columns. Only scored trials count.

    Returns
    -------
    The Matplotlib `figure`, with its `name` and `caption`.
    """
    trials = select_scored_trials(ensure_trial_table(trials))
    groups = _split_values(trials, measures.compute_unshifted_reward(trials))
    figure, axes = create_payoff_facets(groups, "Arm", _get_reward_label(trials))
    rng = np.random.default_rng(0)  # only subsamples and jitters the dots
    for axis, group in zip(axes, groups.values(), strict=True):
        for index, rewards in group["value"].dropna().groupby(group["arm"].cat.codes):
            dots = rng.choice(rewards, min(DOTS_PER_ARM, len(rewards)), replace=False)
            jittered_x = index - 0.14 + rng.uniform(-0.14, 0.14, len(dots))
            axis.plot(jittered_x, dots, ".", color=BLUE, alpha=0.4, markersize=3, markeredgewidth=0)
            _draw_box(axis, rewards.to_numpy(), index - 0.14, 0.18)
            grid = np.linspace(rewards.min(), rewards.max(), 120)
            edge = index + 0.08 + 0.36 * _estimate_density(rewards.to_numpy(), grid)
            axis.fill_betweenx(grid, index + 0.08, edge, color=BLUE, alpha=0.45, linewidth=0)
        label_arms(axis, trials)
    caption = (
        f"The rewards that each arm gave. Dots are up to {DOTS_PER_ARM} of them; the Tukey box "
        "and the density use all. After Fig. 2a of Wu et al. (2019)."
    )
    return Plot("fig2a_payoffs", figure, caption)


@apply_style
def learning_curves(trials: pd.DataFrame) -> Plot:
    """Plot mean reward against the position of a trial in its round (Fig. 2b).

    Parameters
    ----------
    trials
        The trial table, or a DataFrame with a log's columns. Only scored trials count.

    Returns
    -------
    The Matplotlib `figure`, with its `name` and `caption`.
    """
    trials = select_scored_trials(ensure_trial_table(trials))
    groups = _split_values(trials, measures.compute_unshifted_reward(trials))
    figure, axes = create_payoff_facets(groups, "Trial", _get_reward_label(trials))
    styles = add_time_legend(figure, trials, marker="")
    for axis, group in zip(axes, groups.values(), strict=True):
        for condition, condition_trials in group.groupby("time_condition", observed=True):
            means = condition_trials.groupby(["trial_in_round", "participant"])["value"].mean()
            mean, error = means.groupby(level=0).mean(), means.groupby(level=0).sem()
            style: Any = styles[condition] | ({"marker": "o"} if len(mean) == 1 else {})
            axis.plot(mean.index, mean, linewidth=1.3, **style)
            band = (mean.index, mean - error, mean + error)
            axis.fill_between(*band, color=style["color"], alpha=0.25, linewidth=0)
        axis.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    caption = (
        "Learning curves: mean reward on each trial of a round, ± 1 SE across participants. "
        "After Fig. 2b of Wu et al. (2019)."
    )
    return Plot("fig2b_learning_curves", figure, caption)


@apply_style
def entropy(trials: pd.DataFrame) -> Plot:
    """Plot each participant's mean round entropy (Fig. 2d).

    Parameters
    ----------
    trials
        The trial table, or a DataFrame with a log's columns. Only scored trials count.

    Returns
    -------
    The Matplotlib `figure`, with its `name` and `caption`.
    """
    trials = ensure_trial_table(trials)
    groups = split_by_payoff(measures.compute_round_entropy(trials))
    figure, axes = create_payoff_facets(
        groups, "", "Entropy of choices (nats)", 2.7, single_width_in=3.6
    )
    styles = add_time_legend(figure, select_scored_trials(trials), linestyle="")
    rng = np.random.default_rng(0)
    for axis, group in zip(axes, groups.values(), strict=True):
        means = measures.compute_participant_means(group, group["entropy"], "time_condition")
        for index, (condition, style) in enumerate(styles.items()):
            if condition in means:
                values = means[condition].dropna().to_numpy()
                jittered_x = index + rng.uniform(-0.3, 0.3, len(values))
                dots: Any = style | {"markersize": 3.2, "markeredgewidth": 0}
                axis.plot(jittered_x, values, alpha=0.6 if len(values) < 300 else 0.2, **dots)
                _draw_box(axis, values, index, 0.3)
                axis.plot(
                    index, values.mean(), "D", color=TEXT_COLOUR, markerfacecolor="w", markersize=4
                )
        max_entropy = math.log(len(trials["arm"].cat.categories))
        axis.axhline(max_entropy, color=GREY, linestyle="--", linewidth=0.9)
        axis.set(xticks=[], xlim=(-0.6, len(styles) - 0.4), ylim=(-0.05, max_entropy * 1.05 + 0.02))
    caption = (
        "The entropy of a round's choices. Each dot is a participant, the diamond is the mean, and "
        "the dashed line is every arm equally often. After Fig. 2d of Wu et al. (2019)."
    )
    return Plot("fig2d_entropy", figure, caption)


@apply_style
def response_times(trials: pd.DataFrame) -> Plot:
    """Plot the distribution of RTs, on a log scale (Fig. 2e).

    Parameters
    ----------
    trials
        The trial table, or a DataFrame with a log's columns. Only scored trials count.

    Returns
    -------
    The Matplotlib `figure`, with its `name` and `caption`.
    """
    trials = select_scored_trials(ensure_trial_table(trials))
    log_rts = measures.compute_log_rt(trials)
    groups = _split_values(trials, log_rts)
    figure, axes = create_panels(1, 1, (5.4, 1.8 + 0.4 * len(groups)))
    axis, styles = axes[0, 0], add_time_legend(figure, trials, marker="")
    deadlines_ms = trials.get("deadline_ms", pd.Series()).groupby(trials["time_condition"]).median()
    log_deadlines = np.log1p(deadlines_ms.dropna().to_numpy(float))
    limits = [*log_rts.quantile([0.0005, 0.9995]), *log_deadlines]
    grid = np.linspace(max(min(limits) - 0.5, 0), min(max(limits) + 0.5, np.log1p(RT_CAP_MS)), 300)
    for index, group in enumerate(groups.values()):
        for condition, values in group["value"].dropna().groupby(group["time_condition"]):
            top = 0.9 * _estimate_density(values.to_numpy(), grid) - index
            style = styles[condition]
            axis.fill_between(grid, -index, top, color=style["color"], alpha=0.25, linewidth=0)
            axis.plot(grid, top, linewidth=1.2, **style)
    for log_deadline in log_deadlines:
        axis.axvline(log_deadline, color=TEXT_COLOUR, linestyle=":", linewidth=1)
    ticks_ms = [0, 3, 10, 30, 100, 300, 1000, 3000]
    if np.ptp(grid) < 5:
        ticks_ms = [0, *(x * 10**power for power in range(4) for x in (1, 2, 5))]
    axis.set_xticks(np.log1p(ticks_ms), [f"{tick:,}" for tick in ticks_ms])
    axis.set_yticks(-np.arange(len(groups)), [format_payoff_title(name) for name in groups])
    axis.set(xlim=grid[[0, -1]], xlabel="Response time (ms, log scale)", ylabel="Density")
    deadline_caption = "A dotted line is a deadline. " if len(log_deadlines) else ""
    caption = (
        f"Response times, capped at {RT_CAP_MS:,.0f} ms; each density is scaled to its peak. "
        f"{deadline_caption}After Fig. 2e of Wu et al. (2019)."
    )
    return Plot("fig2e_response_times", figure, caption)


PLOT_FUNCTIONS = (payoffs, learning_curves, entropy, response_times)


def _split_values(trials: pd.DataFrame, values: pd.Series) -> dict[str, pd.DataFrame]:
    """Split `values`, as the column `value`, by payoff condition; copy only the plotted keys."""
    keys = ["participant", "trial_in_round", "arm", *measures.CONDITION_COLUMNS]
    return split_by_payoff(trials.filter(keys).assign(value=values))


def _get_reward_label(trials: pd.DataFrame) -> str:
    return "Reward − shift (points)" if "shift" in trials else "Reward (points)"


def _draw_box(axis: Axes, values: np.ndarray, position: float, width: float) -> None:
    line = {"color": TEXT_COLOUR, "linewidth": 0.8}
    axis.boxplot(
        values,
        positions=[position],
        widths=width,
        showfliers=False,
        showcaps=False,
        manage_ticks=False,
        boxprops=line,
        whiskerprops=line,
        medianprops=line | {"linewidth": 1.4},
    )


def _estimate_density(values: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Return a kernel density with a peak of 1. Binning first keeps the cost linear."""
    step = grid[1] - grid[0]
    if step == 0:
        return np.zeros(len(grid))
    counts, _ = np.histogram(values, len(grid), (grid[0] - step / 2, grid[-1] + step / 2))
    bandwidth = values.std() * max(len(values) ** -0.2, 0.2)  # Scott's rule, with a floor
    smooth = gaussian_filter1d(counts.astype(float), max(bandwidth / step, 1), mode="constant")
    return smooth / (smooth.max() or 1)
