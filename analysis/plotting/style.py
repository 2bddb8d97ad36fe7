"""The palette and Matplotlib settings of every figure."""

from collections.abc import Iterable
from typing import Any

import matplotlib
from matplotlib.figure import Figure

# The paper's orange and green come first; all are from Okabe and Ito's colour-blind palette.
ORANGE, GREEN, BLUE, PINK, RED, SKY = (
    "#E69F00",
    "#009E73",
    "#0072B2",
    "#CC79A7",
    "#D55E00",
    "#56B4E9",
)
GREY, TEXT_COLOUR = "#8A8A8A", "#222222"
PAGE_WIDTH_IN = 7.2  # two columns of a journal page
_DASHES = ["--", "-", "-.", ":"]
_MARKERS = ["s", "o", "^", "D", "v", "P"]

_RC_PARAMS: Any = {
    "axes.labelsize": 9,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # a label with $ in it stays text
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
}

# A decorator for every function that draws. It restores the caller's rcParams afterwards.
apply_style = matplotlib.rc_context(_RC_PARAMS)


def create_panels(
    row_count: int, column_count: int, size_in: tuple[float, float], **subplot_options: Any
) -> tuple[Figure, Any]:
    """Return a figure and its two-dimensional array of axes."""
    figure = Figure(figsize=size_in)
    return figure, figure.subplots(row_count, column_count, squeeze=False, **subplot_options)


def get_condition_styles(conditions: Iterable[str]) -> dict[str, dict[str, str]]:
    """Assign each time condition a colour, dash and marker, so that figures read in grey too."""
    names = list(conditions)
    colours = [ORANGE, GREEN, BLUE, PINK, RED, SKY, GREY, TEXT_COLOUR]
    if names == ["unlimited"] or len(names) > 2:
        colours.remove(GREEN)
        colours.insert(names.index("unlimited") if "unlimited" in names else len(colours), GREEN)
    return {
        name: {
            "color": colours[index % len(colours)],
            "linestyle": _DASHES[index % len(_DASHES)] if len(names) > 1 else "-",
            "marker": _MARKERS[index % len(_MARKERS)],
        }
        for index, name in enumerate(names)
    }
