"""The report's account of the data: every row and file, and the quality of each run."""

from collections import Counter

import pandas as pd

from analysis.formatting import format_as_options, format_count, format_list
from analysis.reading import ROUND_KEYS, Study, compute_late_rates, get_scored_mask
from analysis.report.section import Section
from experiment.storage.trial_log import FLAGS


def build_section(study: Study) -> Section:
    participants = summarise_participants(study)
    account, blanked = (
        table.assign(fate=table["fate"].map(format_as_options))
        for table in (study.account, study.blanked)
    )
    findings = [
        f"Of {format_count(int(account['rows'].sum()), 'row')} in "
        f"{format_count(len(study.files), 'file')}, {account['rows'].iloc[0]:,} are analysed."
        + _format_reasons(" Left out", account.iloc[1:]),
        *_describe_quality(study, participants),
    ]
    tables = {"Every row that was read": account}
    if len(blanked):
        caption = "Trials whose choice is analysed without its RT or reward"
        tables[caption] = blanked.rename(columns={"fate": "why", "rows": "trials"})
    if study.skipped:
        reasons = [format_as_options(reason) for reason in study.skipped.values()]
        tables["Files that were not read"] = pd.DataFrame({"why": reasons})
    tables["Participants"] = participants.rename(columns=lambda name: name.replace("_", " "))
    return Section(
        "Data",
        findings,
        tables=tables,
        notes=_list_assumptions(study),
        methods=_describe_methods(study),
        files={"participants": participants, "rows": account},
    )


def summarise_participants(study: Study) -> pd.DataFrame:
    """Return one row per participant: how much they played, and how their run went."""
    trials = study.trials
    groups = trials.groupby("participant")
    summary = pd.DataFrame({"rounds": groups["round_index"].nunique(), "trials": groups.size()})
    if not (is_scored := get_scored_mask(trials)).all():
        summary["scored_trials"] = pd.Series(is_scored).groupby(trials["participant"]).sum()
    if "session" in trials and trials["session"].nunique() > 1:
        summary["sessions"] = groups["session"].nunique()
    if "group" in trials and groups["group"].nunique().max() == 1:
        summary["group"] = groups["group"].first()
    summary["arms_used"] = groups["arm"].nunique()
    if (is_missed := study.rows["arm"].isna() & (study.rows["phase"] == "main")).any():
        summary["missed"] = is_missed.groupby(study.rows["participant"].astype(str)).sum()
    if "rt_ms" in trials:
        summary["median_rt_ms"] = groups["rt_ms"].median()
    if "late" in trials:
        summary["late_rate"] = compute_late_rates(trials)
    if "flags" in trials:
        summary["flagged_trials"] = groups["flags"].count()
    if "source" in trials and trials["source"].nunique() > 1:
        summary["source"] = groups["source"].first()
    runs = {
        participant: {
            "status": record.status,
            "interruptions": len(record.interruptions),
            "vsync": _get_vsync(record.sessions),
        }
        for participant, record in study.records.items()
    }
    summary = summary.join(pd.DataFrame.from_dict(runs, orient="index"))
    return summary.dropna(axis="columns", how="all").rename_axis("participant").reset_index()


def _get_vsync(sessions: list[dict]) -> str | None:
    states = {(session.get("display") or {}).get("vsync") for session in sessions}
    return "no" if False in states else "yes" if True in states else None


def list_cautions(study: Study) -> list[str]:
    """Return the sentences that belong above the report's findings."""
    trials, cautions = study.trials, []
    sources = set(trials["source"].unique()) if "source" in trials else set()
    subject = "These" if len(sources) == 1 else "Some of these"
    if "simulated" in sources:
        cautions.append(f"{subject} data are simulated. They show what the agents do, not people.")
    if "pilot" in sources:
        cautions.append(f"{subject} data are from pilot runs.")
    if names := [x for x, record in study.records.items() if _get_vsync(record.sessions) == "no"]:
        cautions.append(
            f"{format_count(len(names), 'run')} had a display with no vsync "
            f"({format_list(names, 4)}), so RTs there do not start from when the keys were really "
            "shown."
        )
    return cautions + study.cautions


def _describe_quality(study: Study, participants: pd.DataFrame) -> list[str]:
    trials, ids, sentences = study.trials, participants["participant"], []
    status = participants.get("status", pd.Series(None, participants.index, object))
    main_rows = study.rows[study.rows["phase"] == "main"]
    row_counts = main_rows.groupby("participant", observed=True).size()
    is_short = ids.map(row_counts) < row_counts.mode().max()
    if (is_unfinished := is_short | (status.notna() & status.ne("completed"))).any():
        sentences.append(
            f"Unfinished, or shorter than most: {format_list(ids[is_unfinished])}. What they "
            "played is analysed; `min_trials` would leave them out."
        )
    if "late_rate" in participants:
        rates = participants["late_rate"]
        sentences.append(
            f"Under a deadline, {rates.mean():.1%} of responses were late (from {rates.min():.1%} "
            f"to {rates.max():.1%} by participant). Late trials are analysed: their rewards were "
            "seen, though not earned."
        )
    if "flags" in trials:
        flags = "|".join(trials["flags"].dropna().astype(str)).split("|")
        counts = Counter(flag if flag in FLAGS else "other" for flag in flags)  # no free text
        has_rts = "rt_ms" in trials and (trials["flags"].notna() & trials["rt_ms"].notna()).any()
        sentences.append(
            f"The timing of {format_count(trials['flags'].count(), 'trial')} was flagged "
            f"({format_list(f'{flag}: {count:,}' for flag, count in counts.most_common())})."
            + " Their RTs are analysed; `drop_flagged_rts` would leave them out."
            * bool(has_rts)
        )
    if (has_one_arm := participants["arms_used"] == 1).any():
        sentences.append(
            f"Participant {format_list(ids[has_one_arm])} only ever chose one arm, and is analysed."
        )
    positions = main_rows.groupby(ROUND_KEYS, observed=True)["trial_in_round"]
    if (gaps := positions.max() - positions.size()).any():
        sentences.append(
            f"The trial numbers skip {format_count(int(gaps.sum()), 'trial')} within rounds "
            f"(participant {format_list(gaps[gaps > 0].index.unique('participant'))}). The models "
            "cannot learn from any reward seen on those."
        )
    return sentences


def _list_assumptions(study: Study) -> list[str]:
    trials, notes = study.trials, []
    if study.unused_columns:
        notes.append(
            f"No analysis here uses these columns: {format_list(study.unused_columns, 30)}. If one "
            "holds the round, the session, the RT or a condition, name it with `columns`."
        )
    if "n_arms" not in trials:
        notes.append(
            "The arms are taken to be those that someone chose: "
            f"{format_list(trials['arm'].cat.categories, 12)}. If there were more, number them "
            "from 1 and add a column n_arms."
        )
    if (trials.groupby("participant")["round_index"].nunique() == 1).all():
        notes.append(
            "Each participant played one game, through which beliefs carry on. If the arms were "
            "reset, name the column that says when with `columns={'round': 'YOURS'}`. If the arms "
            "drift, a trend in reward need not be learning, and the BMT, which takes them as "
            "fixed, fits poorly."
        )
    if (trials["round_index"] != trials["round"]).any():
        notes.append(
            "Round numbers restart in each session or condition. The rounds are kept separate, and "
            "the tables number them in order of play."
        )
    if (trials.groupby(ROUND_KEYS)["time_condition"].nunique() > 1).any():
        notes.append(
            "The time condition changes within rounds, and beliefs carry on across the change. If "
            "each condition has rounds of its own, renumber them so that no two share a number."
        )
    return notes


def _describe_methods(study: Study) -> str:
    trials = study.trials[get_scored_mask(study.trials)]
    is_simulated = "source" in trials and (trials["source"] == "simulated").all()
    noun = "simulated participant" if is_simulated else "participant"
    return (
        f"We analysed {format_count(len(trials), 'trial')} from "
        f"{format_count(trials['participant'].nunique(), noun)}."
        + _format_reasons(" Rows left out", study.account.iloc[1:])
        + _format_reasons(" Choices kept without their RT or reward", study.blanked)
    )


def _format_reasons(lead: str, account: pd.DataFrame) -> str:
    reasons = [x if x[1].isupper() else x[0].lower() + x[1:] for x in account["fate"]]
    parts = [
        f"{reason.partition(' (')[0]} ({count:,})"
        for reason, count in zip(reasons, account["rows"], strict=True)
    ]
    return f"{lead}: {'; '.join(parts)}." if parts else ""
