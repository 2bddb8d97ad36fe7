"""A figure with its name and caption, and how it is saved."""

from dataclasses import dataclass

from matplotlib.figure import Figure

from analysis.output import Output
from analysis.plotting.style import apply_style


@dataclass(frozen=True)
class Plot:
    name: str  # the file's stem in figures/
    figure: Figure
    caption: str


@apply_style
def write_plot(output: Output, plot: Plot) -> None:
    """Write figures/NAME.png and figures/NAME.pdf."""
    with output.open_file(f"figures/{plot.name}.png") as path:
        plot.figure.savefig(path, dpi=200)
    plot.figure.set_layout_engine("none")  # a second layout pass would double the time
    with output.open_file(f"figures/{plot.name}.pdf") as path:
        plot.figure.savefig(path, dpi=300, metadata={"CreationDate": None})
