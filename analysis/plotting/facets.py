"""Panels, legends and axis labels for figures that are split by condition."""

import math
import textwrap
from collections.abc import Iterable
from typing import Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from analysis.plotting.style import PAGE_WIDTH_IN, create_panels, get_condition_styles

_TITLES = {
    "igt": "IGT",
    "low_var": "Low variance",
    "high_var": "High variance",
    "equal_means": "Equal means",
}


def create_payoff_facets(
    names: Iterable[str],
    x_label: str,
    y_label: str,
    height_in: float = 2.3,
    single_width_in: float = 5.0,
) -> tuple[Figure, list[Axes]]:
    """Create one panel per payoff condition in `names`, four per row, with a shared y axis."""
    titles = [format_payoff_title(name) for name in names]
    row_count, column_count = math.ceil(len(titles) / 4), min(len(titles), 4)
    size_in = (
        PAGE_WIDTH_IN if column_count > 1 else single_width_in,
        0.5 + (height_in - 0.5) * row_count,
    )
    figure, grid = create_panels(row_count, column_count, size_in, sharey=True)
    for axis in grid.flat[len(titles) :]:
        axis.remove()
    for axis, title in zip(grid.flat, titles, strict=False):
        axis.set(title=title, xlabel=x_label)
    for axis in grid[:, 0]:
        axis.set_ylabel(y_label)
    return figure, list(grid.flat[: len(titles)])


def add_condition_legend(figure: Figure, handles: dict[str, Artist]) -> None:
    """Name the time conditions above the figure, if there are several."""
    if len(handles) > 1:
        labels = [_format_title(name) for name in handles]
        figure.legend(handles.values(), labels, loc="outside upper center", ncols=4)


def add_time_legend(
    figure: Figure, trials: pd.DataFrame, **overrides: str
) -> dict[str, dict[str, Any]]:
    """Return each time condition's line style, and add their legend to `figure`."""
    conditions = trials["time_condition"].cat.categories
    styles: dict[str, Any] = {
        name: style | overrides for name, style in get_condition_styles(conditions).items()
    }
    add_condition_legend(figure, {name: Line2D([], [], **style) for name, style in styles.items()})
    return styles


def label_arms(axis: Axes, trials: pd.DataFrame) -> None:
    """Label at max_entropy ten arms on the x axis."""
    arms = [_format_title(str(arm)) for arm in trials["arm"].cat.categories]
    step = math.ceil(len(arms) / 10)
    is_crowded = len("".join(arms[::step])) > 16
    axis.set_xticks(range(0, len(arms), step), arms[::step], rotation=90 if is_crowded else 0)
    axis.set_xlim(-0.6, len(arms) - 0.4)


def _format_title(name: str) -> str:
    return _TITLES.get(name, textwrap.fill(name, 18, max_lines=3, placeholder="…"))


def format_payoff_title(name: str) -> str:
    return f"Payoffs {name}" if name.isdecimal() else _format_title(name)
