"""The one path from files or a DataFrame to validated rows, for every kind of trial table."""

from dataclasses import replace

from analysis.formatting import format_count
from analysis.reading import (
    exclusion,
    missing_codes,
    participants_table,
    run_records,
    validation,
)
from analysis.reading.file_discovery import Source, read_files
from analysis.reading.options import ReadOptions
from analysis.reading.row_pool import RowPool, pool_files
from analysis.reading.schema import TableSchema
from stimuli.errors import InputError


def read_rows(source: Source, schema: TableSchema, options: ReadOptions) -> RowPool:
    """Read, pool and validate the trials of `source`.

    Parameters
    ----------
    source
        Files, directories of them, or a DataFrame.
    schema
        The kind of table.
    options
        The reading options. `where` and the rules on performance and RTs are left to the caller.

    Returns
    -------
    The rows in file order, unanswered trials included, with an account of those dropped.
    """
    participants = participants_table.read_participants_table(options, schema)
    column_map = participants_table.get_trial_column_map(options, participants)
    files = read_files(source, schema, replace(options, columns=column_map))
    pool = pool_files(files, schema, options)
    missing_codes.apply_missing_codes(pool)
    validation.validate_cells(pool)
    is_from_files = files.logs[0].path is not None  # the caller has pooled a DataFrame already
    if schema.has_rounds and (is_from_files or options.source):
        exclusion.select_sources(pool)
    exclusion.exclude_by_id(pool)
    exclusion.select_design(pool)
    require_rows(pool)
    validation.validate_structure(pool)
    if schema.has_rounds:  # after copies are matched by their RTs, and before RTs are validated
        run_records.read_records(pool)
        run_records.clear_mistimed_runs(pool)
    validation.validate_values(pool)
    if schema.has_rounds and is_from_files:
        exclusion.check_designs_agree(pool)
    if participants is not None:
        participants_table.join_participants_table(pool, participants)
    return pool


def require_rows(pool: RowPool) -> None:
    if pool.rows.empty:
        fates = "; ".join(
            f"{reason}: {format_count(count, 'row')}" for reason, count, _ in pool.dropped
        )
        raise InputError(f"No trial is left to analyse in {pool.name}. {fates}.")
