"""One section of a report."""

from dataclasses import dataclass, field

import pandas as pd

from analysis.plotting.plot import Plot
from analysis.result import make_result_table


@dataclass(frozen=True)
class Section:
    """A section's contents, which the page lays out in the order of these fields."""

    title: str
    findings: list[str] = field(default_factory=list)  # the first also opens the report
    plots: list[Plot] = field(default_factory=list)
    rows: pd.DataFrame = field(default_factory=make_result_table)  # for results.csv
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # shown, keyed by caption
    notes: list[str] = field(default_factory=list)  # what was skipped or withheld, and why
    methods: str = ""  # this section's sentences of the methods paragraph
    files: dict[str, pd.DataFrame] = field(default_factory=dict)  # saved as CSV, not shown
    headlines: dict[str, str] = field(default_factory=dict)  # by heading; replace the first finding

    def list_headlines(self) -> list[tuple[str, str]]:
        """Return the (heading, sentence) pairs that open the report."""
        return list(self.headlines.items()) or [(self.title, x) for x in self.findings[:1]]
