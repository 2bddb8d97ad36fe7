"""Read a bandit study: from files or a DataFrame to the trial table and its account."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from analysis.formatting import format_list
from analysis.reading import exclusion, rounds
from analysis.reading.column_parsing import INTERNAL_COLUMNS
from analysis.reading.deduplication import find_duplicate_participants
from analysis.reading.file_discovery import Source
from analysis.reading.number_parsing import normalise_integer
from analysis.reading.options import ColumnMap, ReadOptions
from analysis.reading.pipeline import read_rows, require_rows
from analysis.reading.row_pool import ACCOUNT_COLUMNS, RowPool
from analysis.reading.schema import BANDIT_SCHEMA, DERIVED_COLUMNS, UNSTATED
from analysis.reading.selection import evaluate_where
from analysis.reading.trial_table import get_scored_mask, make_trial_table, restore_trial_table
from experiment import scoring
from experiment.record import Record
from stimuli.errors import InputError


@dataclass(frozen=True)
class Study:
    """A trial table, with an account of how it was read.

    Attributes
    ----------
    trials
        The trial table.
    rows
        The same participants' rows as logged, with practice and missed trials. Key times
        from PsychoPy before 2024.2 are cleared here too.
    account
        Every row that was read, counted once, in the columns `fate`, `rows` and `whose`.
    blanked
        The same columns, for the trials that have no reward or no RT.
    files
        The logs that were read.
    skipped
        Every other file, with the reason.
    unused_columns
        The user's own columns, which the trial table keeps and no default analysis uses.
    records
        Each participant's record, where one lies beside the log.
    cautions
        What a reader should know before trusting the numbers.
    """

    trials: pd.DataFrame
    rows: pd.DataFrame
    account: pd.DataFrame
    blanked: pd.DataFrame
    files: list[Path]
    skipped: dict[Path, str]
    unused_columns: list[str]
    records: dict[str, Record]
    cautions: list[str]


def read_trials(paths: Source, columns: ColumnMap = None, **options: Any) -> pd.DataFrame:
    """Read the trial table, and issue each of the study's cautions as a warning.

    Parameters
    ----------
    paths
        Logs or other tables, directories of them, or a DataFrame.
    columns
        Our column names mapped to the table's, as for `read_study`.
    **options
        The other keywords of `read_study`.

    Returns
    -------
    The answered main trials in order of play, forced and unselected ones included.
    """
    study = read_study(paths, columns, **options)
    for caution in study.cautions:
        warnings.warn(caution, stacklevel=2)
    return study.trials


def read_study(paths: Source, columns: ColumnMap = None, **options: Any) -> Study:
    """Read, validate and pool the logs of a study.

    Parameters
    ----------
    paths
        Logs or other tables (CSV, TSV, xlsx), directories of them, or a DataFrame.
    columns
        Our column names, each mapped to a heading, a sum "A+B", "filename", or "none" to ignore it.
    **options
        missing : further codes for a missing arm, reward or RT, such as [-999].
        accept : values that look like a code or a typing error, but are real.
        where : a pandas query that selects the trials to score. All are still learned from.
        participants_table : a path or DataFrame with a row per participant (and session).
        exclude : IDs to leave out.
        source : which of "human", "pilot" and "simulated" to keep; by default the first present.
        design_id, pool_designs : keep one design's logs, or pool different designs.
        min_trials, max_late_rate : leave out participants beyond these bounds.
        min_rt_ms, max_rt_ms, drop_flagged_rts : leave out these RTs, and keep their choices.

    Returns
    -------
    The trial table, with an account of every row and file.

    Raises
    ------
    InputError
        If the table is invalid or ambiguous. The message names the file, line, cause and remedy.
    """
    pool = read_rows(
        paths, BANDIT_SCHEMA, ReadOptions.from_keywords({"columns": columns, **options})
    )
    rounds.add_round_columns(pool)
    _derive_columns(pool.rows)
    exclusion.exclude_by_performance(pool)
    logged_rows = pool.rows
    pool.drop(pool.rows["phase"] == "practice", "Practice")
    pool.drop(pool.rows["arm"].isna(), "A missed trial, with no arm")
    require_rows(pool)
    blanked = exclusion.exclude_rts(pool)
    main_rows = pool.rows.drop(columns=["phase", *INTERNAL_COLUMNS], errors="ignore")
    main_rows["arm"] = _add_declared_arms(main_rows["arm"], paths, pool)
    if (main_rows["source"] == UNSTATED).all():
        del main_rows["source"]
    if pool.options.where is not None:
        is_selected = evaluate_where(main_rows, pool.options.where, pool.get_aliases())
        main_rows["is_selected"] = is_selected
        logged_rows["is_selected"] = logged_rows.index.isin(main_rows.index[is_selected])
    try:
        trials = make_trial_table(main_rows)
    except InputError as error:
        raise InputError(f"{pool.name}: {error}") from None
    records = _get_records(pool)
    is_scored = pd.Series(get_scored_mask(main_rows), main_rows.index)
    if "forced" in pool.rows:
        pool.drop(pool.rows["forced"] == 1, "A forced trial, which is only learned from")
    pool.drop(
        ~is_scored[pool.rows.index], "An unselected trial, which is only learned from (`where`)"
    )
    require_rows(pool)
    logs = pool.files.logs
    user_columns = dict.fromkeys(name for log in logs for name in log.user_columns)
    return Study(
        trials,
        logged_rows.drop(columns=list(INTERNAL_COLUMNS), errors="ignore").sort_index(),
        pool.make_account(),
        pd.DataFrame(blanked, columns=ACCOUNT_COLUMNS),
        [log.path for log in logs if log.path],
        pool.files.skipped,
        [name for name in user_columns if name not in DERIVED_COLUMNS],
        records,
        pool.cautions + _list_cautions(trials, pool.options),
    )


def as_trials(frame: pd.DataFrame, columns: ColumnMap = None, **options: Any) -> pd.DataFrame:
    """Validate a DataFrame as a file would be, and convert it to a trial table.

    Parameters
    ----------
    frame
        One row per trial, with at least `participant`, `arm` and `reward`.
    columns
        Our column names mapped to the frame's, as for `read_study`.
    **options
        The other keywords of `read_study`.

    Returns
    -------
    The answered main trials in order of play. `arm` is a Categorical of all the arms, and
    `time_condition` one that runs from the shortest deadline to none.
    """
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"`frame` is {type(frame).__name__}; expected a DataFrame.")
    if not columns and not options and (trials := restore_trial_table(frame)) is not None:
        return trials
    return read_trials(frame, columns, **options)


def ensure_trial_table(trials: pd.DataFrame) -> pd.DataFrame:
    """Return `trials` as a trial table: cheaply if it is one, and otherwise by `as_trials`."""
    if not isinstance(trials, pd.DataFrame):
        remedy = "Pass its trials attribute." if isinstance(trials, Study) else "Use read_trials."
        raise InputError(f"`trials` is {type(trials).__name__}; expected a DataFrame. {remedy}")
    try:
        return as_trials(trials)
    except InputError as error:
        raise InputError(
            f"`trials` is not a valid trial table. {error} Such options are keywords of as_trials."
        ) from None


def _derive_columns(rows: pd.DataFrame) -> None:
    """Fill in the columns that another lab's table leaves implicit."""
    if "late" not in rows and {"rt_ms", "deadline_ms"} <= set(rows):
        deadline_ms = rows["deadline_ms"].fillna(np.inf).to_numpy()
        is_late = scoring.is_late(rows["rt_ms"].to_numpy(), deadline_ms)
        rows["late"] = np.where(rows["rt_ms"] > 0, is_late, np.nan)
    if "earned" not in rows and "late" in rows:
        rows["earned"] = scoring.compute_earned(
            rows["reward"].to_numpy(), rows["late"].to_numpy() == 1
        )
    if "shift" in rows:
        rows["shift"] = rows["shift"].fillna(0)
    if "payoff_condition" in rows and rows["payoff_condition"].isna().any():
        rows["payoff_condition"] = rows["payoff_condition"].astype(object).fillna(UNSTATED)


def _add_declared_arms(arms: pd.Series, source: Source, pool: RowPool) -> pd.Series:
    """Keep as categories the chosen arms, and the unchosen ones of a DataFrame's Categorical."""
    arms = arms.cat.remove_unused_categories()
    if isinstance(source, pd.DataFrame):
        column = source.get(pool.files.logs[0].headings["arm"])
        if column is not None and isinstance(column.dtype, pd.CategoricalDtype):
            unchosen = column.cat.categories.difference(column.dropna().unique())
            return arms.cat.add_categories([normalise_integer(str(label)) for label in unchosen])
    return arms


def _list_cautions(trials: pd.DataFrame, options: ReadOptions) -> list[str]:
    cautions = [
        f"{format_list(names)} begin with the same choices, rewards and RTs, so may be copies of "
        "one log. They count as different people; `exclude` leaves one out."
        for names in find_duplicate_participants(trials)[:3]
    ]
    has_paid = (trials["reward"].fillna(0) != 0).groupby(trials["arm"], observed=True).any()
    unpaid = [arm for arm in has_paid.index[~has_paid] if not options.is_accepted(arm)]
    if "n_arms" not in trials and has_paid.any() and unpaid:
        cautions.append(
            f"Arm {format_list(unpaid)} never gave a reward. If that label marks a missed trial, "
            "list it in `missing`: it now counts as an arm."
        )
    return cautions


def _get_records(pool: RowPool) -> dict[str, Record]:
    """Return the record of each analysed log that has one participant, by that ID."""
    logs = (
        pool.rows[["_file", "participant"]].drop_duplicates().drop_duplicates("_file", keep=False)
    )
    return {name: pool.records[i] for i, name in logs.itertuples(index=False) if i in pool.records}
