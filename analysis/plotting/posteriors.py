"""Posterior densities of the group's weights, as in Wu et al.'s (2019) Fig. 3."""

from collections.abc import Mapping, Sequence

import numpy as np
import scipy.stats
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from analysis.plotting.style import TEXT_COLOUR, apply_style, create_panels, get_condition_styles
from models.inference.diagnostics import compute_hpd
from models.learning.predictors import DEFAULT_PREDICTORS


@apply_style
def plot_posteriors(
    models: Mapping[str, xr.DataArray],
    conditions: Sequence[str],
    outcome_label: str,
    standardised: bool = False,
) -> Figure:
    """Plot a column per model (keyed by its title), and a row per predictor."""
    predictors = [
        x for x in DEFAULT_PREDICTORS if any(x.name in d["term"] for d in models.values())
    ]
    is_single_row = len(models) == 1 and len(predictors) > 2
    if is_single_row:
        figure, axes = create_panels(1, len(predictors), (2.1 * len(predictors), 2.2))
        axes = axes.T
    else:
        size_in = (2.5 * len(models) + 0.6, 1.45 * len(predictors) + 0.6)
        figure, axes = create_panels(len(predictors), len(models), size_in, sharex="row")
    handles: dict = {}
    for row, predictor in zip(axes, predictors, strict=True):
        for axis, (title, draws) in zip(row, models.items(), strict=True):
            if predictor.name not in draws["term"]:
                axis.set_axis_off()
                continue
            handles |= draw_densities(axis, draws.sel(term=predictor.name), conditions)
            axis.axvline(0, color=TEXT_COLOUR, linestyle=":", linewidth=1)
            unit = "SD" if standardised else predictor.unit
            axis.set_xlabel(f"{outcome_label} per {unit}" if unit else outcome_label)
            axis.set_title(
                predictor.label if is_single_row else title * (predictor == predictors[0])
            )
        if not is_single_row:
            next(axis for axis in row if axis.axison).set_ylabel(predictor.label, fontweight="bold")
    if len(conditions) > 1:
        figure.legend(
            list(handles.values()), list(handles), loc="outside upper right", ncols=len(handles)
        )
    return figure


def draw_densities(axis: Axes, draws: xr.DataArray, conditions: Sequence[str]) -> dict[str, Line2D]:
    """Draw each condition's density, with its mean and HPD below. Return the legend's handles."""
    styles: dict = get_condition_styles(conditions)
    samples = {x: draws.sel(condition=x).to_numpy() for x in conditions if x in draws["condition"]}
    grids = {
        x: np.linspace(np.quantile(y, 0.0005), np.quantile(y, 0.9995), 200)
        for x, y in samples.items()
    }
    densities = {x: scipy.stats.gaussian_kde(y.ravel())(grids[x]) for x, y in samples.items()}
    peak, handles = max((density.max() for density in densities.values()), default=1), {}
    for index, (name, sample) in enumerate(samples.items()):
        style, height, density = styles[name], -0.1 * (index + 1), densities[name] / peak
        axis.fill_between(grids[name], density, color=style["color"], alpha=0.45, linewidth=0)
        (handles[name],) = axis.plot(grids[name], density, markevery=[], **style)
        axis.plot(compute_hpd(sample), [height] * 2, color=TEXT_COLOUR, linewidth=1.2)
        axis.plot(sample.mean(), height, markeredgecolor=TEXT_COLOUR, markersize=5, **style)
    axis.set(yticks=[], ylim=(-0.1 * len(samples) - 0.1, 1.05))
    axis.tick_params(labelbottom=True)
    axis.locator_params(axis="x", nbins=4)
    axis.spines["left"].set_visible(False)
    return handles
