"""The rules for which logs, participants and RTs are analysed. Each is recorded in the account."""

import numpy as np
import pandas as pd

from analysis.formatting import format_list
from analysis.reading.column_parsing import get_id_key
from analysis.reading.deduplication import find_id_aliases
from analysis.reading.row_pool import RowPool, format_owners
from analysis.reading.schema import UNSTATED
from stimuli.errors import InputError

_SOURCE_PRIORITY = (("human", UNSTATED), ("pilot",), ("simulated",))
_STRUCTURAL_COLUMNS = ("round", "time_condition", "payoff_condition", "shift", "forced")


def select_sources(pool: RowPool) -> None:
    """Keep `source`; by default the human runs, else the pilots, else the simulations."""
    present = set(pool.rows["source"].unique())
    sources = pool.options.source or next(x for x in _SOURCE_PRIORITY if present & set(x))
    if not present & set(sources):
        raise InputError(
            f"`source={list(sources)}` matches no log. There are: {format_list(sorted(present))}."
        )
    for source in sorted(present - set(sources)):
        mask = pool.rows["source"] == source
        names = [pool.get_file_name(index) for index in pool.rows["_file"][mask].unique()]
        pool.cautions.append(f"Left out as {source} data (see `source`): {format_list(names, 3)}.")
        pool.drop(mask, f"The source is {source} (see `source`)", ", ".join(names))
    if len(pooled := present & set(sources)) > 1:
        pool.cautions.append(f"These sources are pooled: {format_list(sorted(pooled))}.")


def exclude_by_id(pool: RowPool) -> None:
    ids, excluded = list(pool.rows["participant"].cat.categories), []
    for name in pool.options.exclude:
        matches = [x for x in ids if x.casefold() == name.casefold()]
        matches = matches or [x for x in ids if get_id_key(x) == get_id_key(name)]
        if len(matches) != 1:
            raise InputError(
                f"`exclude={[name]}` names no one participant. There are {format_list(ids)}."
            )
        excluded += matches + find_id_aliases(pool, matches[0])
    pool.drop(pool.rows["participant"].isin(excluded), "Excluded by name (`exclude`)")


def select_design(pool: RowPool) -> None:
    if (design_id := pool.options.design_id) is None:
        return
    designs = pool.rows.get("design_id", pd.Series(None, pool.rows.index, object))
    if not (designs == design_id).any():
        raise InputError(
            f"`design_id={design_id!r}` matches no log. "
            f"There are: {format_list(designs.dropna().unique()) or 'none'}."
        )
    pool.drop(designs != design_id, f"The design is not {design_id}")


def check_designs_agree(pool: RowPool) -> None:
    if conflict := _describe_design_conflict(pool):
        if not pool.options.pool_designs:
            raise InputError(
                f"{conflict} Analyse them separately (by directory, or with `design_id`), or add "
                "`pool_designs=True` if they do belong together."
            )
        pool.cautions.append(f"{conflict} They are pooled, as asked.")


def _describe_design_conflict(pool: RowPool) -> str | None:
    """Describe the first way in which two files' designs differ, if they do."""
    rows, logs = pool.rows, pool.files.logs
    first, *others = rows["_file"].unique()
    for other in others:
        unshared = logs[first].headings.keys() ^ logs[other].headings.keys()
        if names := [name for name in _STRUCTURAL_COLUMNS if name in unshared]:
            return (
                f"Only one of {logs[first].path} and {logs[other].path} has {format_list(names)}."
            )
    if "design_id" in rows and rows["design_id"].nunique() > 1:
        designs = [
            f"{design_id} ({format_list(logs[index].path for index in indices.unique()[:2])}"
            f"{' and more' * (indices.nunique() > 2)})"
            for design_id, indices in rows.groupby("design_id", observed=True)["_file"]
        ]
        return f"The logs come from different designs: {format_list(designs)}."
    for name in pool.get_columns("deadline_ms", "n_arms", "design_mean", "design_variance"):
        is_stated = pool.get_stated_mask(name) & (rows["phase"] == "main")
        main_rows = rows.loc[is_stated, ["time_condition", "_file", name]]
        for condition, values in main_rows.groupby("time_condition", observed=True):
            medians = values.groupby("_file")[name].median().fillna(np.inf)
            if not np.isclose(medians.min(), medians.max(), rtol=1e-3):
                low, high = (
                    f"{medians[index]:g} in {logs[index].path}".replace("inf in", "none in", 1)
                    for index in (medians.idxmin(), medians.idxmax())
                )
                return f"The designs differ: in {condition} rounds, {name} is {low} but {high}."
    return None


def compute_late_rates(trials: pd.DataFrame) -> pd.Series:
    """Compute each participant's share of late responses, among free trials with a deadline."""
    is_timed = trials["time_condition"] != "unlimited"
    if "deadline_ms" in trials:
        is_timed = trials["deadline_ms"].notna()
    late = trials["late"].where(is_timed & (trials.get("forced", 0) != 1))
    return late.groupby(trials["participant"], observed=True).mean()


def exclude_by_performance(pool: RowPool) -> None:
    min_trials, max_late_rate = pool.options.min_trials, pool.options.max_late_rate
    if min_trials is None and max_late_rate is None:
        return
    main_rows = pool.rows[(pool.rows["phase"] == "main") & pool.get_answered_mask()]
    if min_trials is not None:
        counts = main_rows["participant"].value_counts()
        mask = pool.rows["participant"].isin(counts.index[counts < min_trials])
        pool.drop(mask, f"Fewer than {min_trials} answered trials (`min_trials`)")
    if max_late_rate is not None:
        if "late" not in main_rows:
            raise InputError("`max_late_rate` needs a column late, or rt_ms and deadline_ms.")
        rates = compute_late_rates(main_rows)
        mask = pool.rows["participant"].isin(rates.index[rates > max_late_rate])
        pool.drop(mask, f"Late on more than {max_late_rate:g} of trials (`max_late_rate`)")


def exclude_rts(pool: RowPool) -> list[tuple[str, int, str]]:
    """Clear the excluded RTs, and list the trials without an RT or reward. Their choices stay."""
    masks = {"No reward, so nothing was learned": pool.rows["reward"].isna()}
    low, high = pool.options.min_rt_ms, pool.options.max_rt_ms
    if "rt_ms" in pool.rows:
        masks |= pool.clear_invalid_rts()
        rows = pool.rows
        if (is_mistimed := rows["_file"].isin(pool.mistimed_files)).any():
            masks["No RT"] &= ~is_mistimed
            masks["Run under PsychoPy before 2024.2, whose key times are wrong"] = is_mistimed
            names = [pool.get_file_name(index) for index in rows["_file"][is_mistimed].unique()]
            pool.cautions.append(
                "PsychoPy before 2024.2 gave key times that are seconds out, so rt_ms, late and "
                f"earned are wrong, and are left out, in {format_list(names, len(names))}. The "
                "choices and rewards are analysed, but the feedback on lateness was wrong too; "
                "`exclude` leaves out a participant."
            )

        def clear_rts(mask: pd.Series, reason: str) -> None:
            masks[reason] = mask & rows["rt_ms"].notna()
            rows["rt_ms"] = rows["rt_ms"].mask(mask)

        if low is not None:
            clear_rts(rows["rt_ms"] < low, f"RT under {low:g} ms (`min_rt_ms`)")
        if high is not None:
            clear_rts(rows["rt_ms"] > high, f"RT over {high:g} ms (`max_rt_ms`)")
        if pool.options.drop_flagged_rts and "flags" in rows:
            clear_rts(rows["flags"].notna(), "The timing was flagged (`drop_flagged_rts`)")
    elif low is not None or high is not None:
        raise InputError("RT bounds need RTs. Name their column with `columns={'rt_ms': 'YOURS'}`.")
    return [
        (reason, int(mask.sum()), format_owners(pool.rows, mask))
        for reason, mask in masks.items()
        if mask.any()
    ]
