"""Read a table of two-choice trials."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from analysis.go_signal.censoring import infer_windows
from analysis.reading import ReadOptions, TableSchema, evaluate_where, read_rows
from analysis.reading.row_pool import RowPool, fold_label
from models.go_signal.decision_models import UNBOUNDED_WINDOW, RtWindow
from stimuli.errors import InputError

MAX_CELLS = 5000
MEDIAN_RT_RANGE_S = (0.03, 30.0)
_LABELS = ("correct", "stimulus", "response", "condition", "source")
SCHEMA = TableSchema(
    required=("participant",),
    optional=_LABELS,
    labels=_LABELS,
    responses=("correct", "response"),
    option_column="response",
    conditions=("condition",),
    rt_column="rt_s",
)
_CORRECT_VALUES = dict.fromkeys(["1", "true", "yes", "correct"], 1.0) | dict.fromkeys(
    ["0", "false", "no", "incorrect", "error", "wrong"], 0.0
)


@dataclass(frozen=True)
class TwoChoiceData:
    # participant, condition, correct, rt_s, is_timeout, and max_rt_s: the cell's upper RT limit
    trials: pd.DataFrame
    window: RtWindow  # as the caller stated it
    account: pd.DataFrame  # every row of the file, counted once
    cautions: list[str]
    is_simulated: bool


def read_two_choice(
    source: str | Path | pd.DataFrame,
    options: ReadOptions | None = None,
    window: RtWindow = UNBOUNDED_WINDOW,
) -> TwoChoiceData:
    """Read and validate two-choice trials, and check their slowest RTs against `window`.

    Parameters
    ----------
    source
        A table with `participant`; `correct`, or `stimulus` and `response`; `rt_s` or `rt_ms`;
        and optionally `condition`.
    options
        The reading options shared with `read_trials`.
    window
        The RT limits that the trials were trimmed to, or their response deadline.

    Returns
    -------
    The trials to fit, timeouts included, with an account of the other rows.
    """
    options = options or ReadOptions()
    pool = read_rows(source, SCHEMA, options)
    _require_rts(pool)
    is_selected = evaluate_where(pool.rows, options.where, pool.get_aliases())
    pool.rows = pool.rows.assign(correct=_parse_correct(pool))
    pool.drop(~is_selected, "Not selected by `where`")
    if "forced" in pool.rows:
        pool.drop(pool.rows["forced"] == 1, "A forced trial")
    pool.clear_invalid_rts()
    _mark_timeouts(pool, window)
    columns = ["participant", "condition", "correct", "rt_s", "is_timeout"]
    max_rt_s = infer_windows(pool.rows[columns], window, pool.name)
    pool.rows = pool.rows.assign(max_rt_s=max_rt_s)
    if not window.is_censored:
        pool.drop(pool.rows["is_timeout"], "No choice or no RT")
    if pool.rows["is_timeout"].all():
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count, _ in pool.dropped)
        raise InputError(f"{pool.name} has no trial to fit. {reasons or 'All timed out'}.")
    pool.require(
        pool.rows["condition"].notna(), "condition", "but a timeout needs one. Fill it in."
    )
    trials = pool.rows[[*columns, "max_rt_s"]].reset_index(drop=True)
    trials = trials.astype({"participant": str, "condition": str})
    trials["correct"] = (trials["correct"] == 1) & ~trials["is_timeout"]
    trials["rt_s"] = trials["rt_s"].mask(trials["is_timeout"], window.max_s)
    if trials.groupby(["participant", "condition"]).ngroups > MAX_CELLS:
        raise InputError(
            f"{pool.name} has over {MAX_CELLS:,} pairs of participant and condition. "
            "Check those columns, or select a part with `where`."
        )
    is_simulated = "source" in pool.rows and bool((pool.rows["source"] == "simulated").any())
    return TwoChoiceData(trials, window, pool.make_account(), pool.cautions, is_simulated)


def _require_rts(pool: RowPool) -> None:
    if "rt_s" not in pool.rows:
        raise InputError(
            f"{pool.name} has no column rt_s or rt_ms. Name the RT column, and so its unit, with "
            "`columns={'rt_s': 'YOURS'}` or `columns={'rt_ms': 'YOURS'}`."
        )
    median_s, (low_s, high_s) = pool.rows["rt_s"].loc[lambda x: x > 0].median(), MEDIAN_RT_RANGE_S
    if median_s < low_s or median_s > high_s:
        raise InputError(
            f"{pool.name}: the median RT is {median_s:g} s, and the models cover {low_s:g} to "
            f"{high_s:g} s. Check that rt_s holds seconds, and rt_ms milliseconds."
        )


def _parse_correct(pool: RowPool) -> pd.Series:
    """Return 1, 0 or NaN for each row, from `correct` or from `stimulus` and `response`."""
    labels = {
        name: pool.rows[name].astype(object).map(fold_label, na_action="ignore").astype("str")
        for name in pool.get_columns("correct", "stimulus", "response")
    }
    has_pair, mapped = {"stimulus", "response"} <= set(labels), dict(pool.options.columns or ())
    if has_pair and ("correct" not in labels or ("stimulus" in mapped and "correct" not in mapped)):
        stimulus, response = labels["stimulus"], labels["response"]
        pool.require(stimulus.notna() | response.isna(), "stimulus", "but has a response.")
        # With a single stimulus value, the other response is a valid error.
        is_valid = response.isin(stimulus) | (
            stimulus.nunique() == 1 and response.isin(stimulus).any()
        )
        message = "which no stimulus equals. Use the same codes in both, or list it in `missing`."
        pool.require(is_valid | response.isna(), "response", message)
        return (stimulus == response).astype(float).where(response.notna())
    if "correct" not in labels:
        raise InputError(
            f"{pool.name} has no column correct. Name it with `columns={{'correct': 'YOURS'}}`, or "
            "name the two columns to compare with `columns={'stimulus': 'A', 'response': 'B'}`."
        )
    correct = labels["correct"].str.replace(r"[.,]0+$", "", regex=True).map(_CORRECT_VALUES)
    message = "not 1 (correct) or 0 (an error). Recode it, or list it in `missing`."
    pool.require(correct.notna() | labels["correct"].isna(), "correct", message)
    return correct.astype(float)


def _mark_timeouts(pool: RowPool, window: RtWindow) -> None:
    """Add `is_timeout`, and drop the rows that are neither a timeout nor a usable response."""
    rows = pool.rows
    rt_s, correct = rows["rt_s"], rows["correct"]
    # PsychoPy scores a timeout as an error, so only a correct row is known to have a response.
    has_response = correct == 1
    if pool.get_columns("response"):
        has_response |= rows["response"].notna()
    is_timeout = rt_s.isna() & ~has_response
    if window.is_censored:
        is_timeout |= rt_s >= window.max_s - 1e-9
        is_timeout |= correct.isna() & (rt_s >= rt_s[correct.notna()].max())
    else:  # the RT of a row with no choice may be the deadline
        is_timeout |= correct.isna()
    pool.rows = rows.assign(is_timeout=is_timeout)
    pool.drop(~is_timeout & (rt_s.isna() | correct.isna()), "A choice with no RT, or the reverse")
    is_inside = pool.rows["rt_s"].between(window.min_s, window.max_s) | pool.rows["is_timeout"]
    pool.drop(~is_inside, "An RT outside `min_rt_s` and `max_rt_s`")
