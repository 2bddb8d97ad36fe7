"""The result table that every analysis returns, with the columns of results.csv."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

LABEL_COLUMNS = ["analysis", "condition", "term"]
NUMERIC_COLUMNS = ["estimate", "low", "high", "statistic", "df", "p", "d", "bf10", "r_hat", "ess"]

type Row = dict[str, Any]


class NotEstimable(Exception):
    """The data cannot give the requested result. The message states the reason."""


def make_result_table(rows: Iterable[Mapping[str, Any]] = ()) -> pd.DataFrame:
    """Build a table with the columns of results.csv first, then any others in `rows`."""
    table = pd.DataFrame(list(rows))
    columns = [*LABEL_COLUMNS, *NUMERIC_COLUMNS]
    table = table.reindex(columns=columns + [name for name in table if name not in columns])
    dtypes = dict.fromkeys(LABEL_COLUMNS, object) | dict.fromkeys(NUMERIC_COLUMNS, float)
    return table.astype(dtypes)


def select_term_rows(rows: pd.DataFrame, analysis: str, term: str) -> dict[str, Row]:
    """Return the rows of one `analysis` and `term`, keyed by condition."""
    selected = rows[(rows["analysis"] == analysis) & (rows["term"] == term)]
    return selected.set_index("condition").to_dict("index")


def get_interval_sign(row: Mapping[str, Any]) -> int:
    """Return 1 or -1 if the row's 95% interval excludes zero, and otherwise 0."""
    return int(row["low"] > 0) - int(row["high"] < 0)
