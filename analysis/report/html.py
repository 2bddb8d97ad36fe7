"""Render sections as one self-contained HTML page."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import jinja2
import pandas as pd

from analysis.formatting import (
    format_as_options,
    format_bayes_factor,
    format_number,
    format_p_value,
)
from analysis.output import Output
from analysis.plotting.plot import write_plot
from analysis.report.section import Section
from analysis.result import LABEL_COLUMNS, NUMERIC_COLUMNS

MAX_EXPANDED_ROWS = 12  # a longer table starts collapsed
MAX_SHOWN_ROWS = 2000
_HEADINGS = {"bf10": "BF₁₀", "r_hat": "R-hat", "ess": "ESS", "statistic": "t or F"}
_FORMATTERS = {"p": format_p_value, "bf10": format_bayes_factor, "r_hat": "{:.3f}".format}


@dataclass(frozen=True)
class _FormattedTable:
    caption: str
    headings: list[str]
    is_numeric: list[bool]
    rows: list[tuple[str, ...]]
    row_count: int  # before truncation to MAX_SHOWN_ROWS


def write_section_files(output: Output, section: Section) -> None:
    """Save the plots of `section` in figures/, and its `files` as CSV."""
    for plot in section.plots:
        write_plot(output, plot)
    for name, frame in section.files.items():
        output.write_csv(name if name.endswith(".csv") else f"tables/{name}.csv", frame)


def write_page(
    output: Output,
    title: str,
    sections: Sequence[Section],
    *,
    subtitle: str = "",
    banners: Sequence[str] = (),
    findings: Sequence[tuple[str, str]] | None = None,
    methods: str | None = None,
    command: str = "",
    files_written: bool = False,
) -> None:
    """Write report.html and, unless `files_written`, each section's figures and files.

    `banners` are highlighted at the top. `findings` open the page, as (section title, sentence)
    pairs; by default, each section's first. `methods` closes it; by default, the sections' own.
    Python parameters in messages are shown as command options.
    """
    if not files_written:
        for section in sections:
            write_section_files(output, section)
    if findings is None:
        findings = [pair for section in sections for pair in section.list_headlines()]
    if methods is None:
        methods = " ".join(section.methods for section in sections if section.methods)

    def encode_png(name: str) -> str:
        return base64.b64encode((output.directory / f"figures/{name}.png").read_bytes()).decode()

    page = _load_template().render(
        title=title,
        subtitle=subtitle,
        banners=banners,
        findings=findings,
        sections=sections,
        anchors={
            x: f"s{i}"
            for i, section in enumerate(sections)
            for x in (section.title, *section.headlines)
        },
        format_tables=_format_tables,
        encode_png=encode_png,
        max_expanded_rows=MAX_EXPANDED_ROWS,
        methods=methods,
        command=command,
    )
    output.write_text("report.html", page)


@cache
def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("analysis.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["as_options"] = format_as_options
    return environment.get_template("report.html")


def _format_tables(section: Section) -> list[_FormattedTable]:
    tables = [_format_table(caption, frame) for caption, frame in section.tables.items()]
    if len(section.rows):
        tables.append(_format_table("Estimates and tests", _merge_intervals(section.rows)))
    return tables


def _merge_intervals(rows: pd.DataFrame) -> pd.DataFrame:
    """Join `low` and `high` into one column, and drop the empty columns."""
    table = rows.reindex(columns=[*LABEL_COLUMNS, "observed", *NUMERIC_COLUMNS])
    table["low"] = [
        None if pd.isna(low) else f"[{format_number(low)}, {format_number(high)}]"
        for low, high in zip(table["low"], table.pop("high"), strict=True)
    ]
    return table.dropna(axis="columns", how="all").rename(columns={"low": "95% interval"})


def _format_table(caption: str, frame: pd.DataFrame) -> _FormattedTable:
    if any(frame.index.names):
        frame = frame.reset_index()
    columns = [
        [_format_cell(str(name), cell) for cell in column]
        for name, column in frame.head(MAX_SHOWN_ROWS).items()
    ]
    return _FormattedTable(
        caption,
        [_HEADINGS.get(name, str(name)) for name in frame],
        [pd.api.types.is_numeric_dtype(x) or name == "95% interval" for name, x in frame.items()],
        list(zip(*columns, strict=True)),
        len(frame),
    )


def _format_cell(column: str, cell: object) -> str:
    if pd.isna(cell):
        return ""
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return _FORMATTERS.get(column, format_number)(cell)
    return format_as_options(str(cell))
