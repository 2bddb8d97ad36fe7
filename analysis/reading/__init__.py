"""Read files or a DataFrame into a validated trial table, with an account of every row."""

from analysis.reading.exclusion import compute_late_rates
from analysis.reading.options import ReadOptions
from analysis.reading.pipeline import read_rows
from analysis.reading.row_pool import RowPool
from analysis.reading.schema import PAPER_PAYOFF_CONDITIONS, PAPER_TIME_CONDITIONS, TableSchema
from analysis.reading.selection import evaluate_where
from analysis.reading.study import Study, as_trials, ensure_trial_table, read_study, read_trials
from analysis.reading.trial_table import (
    MAX_ARMS,
    ROUND_KEYS,
    get_round_starts,
    get_scored_mask,
    require_complete_history,
    select_scored_trials,
    sort_naturally,
)

__all__ = [
    "MAX_ARMS",
    "PAPER_PAYOFF_CONDITIONS",
    "PAPER_TIME_CONDITIONS",
    "ROUND_KEYS",
    "ReadOptions",
    "RowPool",
    "Study",
    "TableSchema",
    "as_trials",
    "compute_late_rates",
    "ensure_trial_table",
    "evaluate_where",
    "get_round_starts",
    "get_scored_mask",
    "read_rows",
    "read_study",
    "read_trials",
    "require_complete_history",
    "select_scored_trials",
    "sort_naturally",
]
