"""Export a study as a BIDS behavioural data set. Only what is listed here leaves the lab."""

import json
import re
import zlib
from pathlib import Path
from typing import Any

import pandas as pd

from analysis.formatting import format_count, format_list
from analysis.output import Output, escape_formulas
from analysis.reading import Study, sort_naturally
from experiment.record import VERSION
from experiment.storage.trial_log import FLAGS
from stimuli.errors import InputError

TASK = "timedbandit"
BIDS_VERSION = "1.10.0"
_ROOT_FILES = ("dataset_description.json", "README", "participants.tsv", "participants.json")
_DESIGN_KEYS = (
    "repetitions",
    "trials_per_round",
    "feedback_ms",
    "deadlines_ms",
    "shift",
    "payoffs",
)
DATA_DICTIONARY = {
    "phase": "practice or main.",
    "round": "The round, within the session and phase. The arms start afresh in each round.",
    "trial": "The trial, counted within the round.",
    "time_condition": "The name of the round's time condition.",
    "deadline_ms": "The round's deadline; n/a if it had none.",
    "payoff_condition": "The name of the round's set of arm means and variances.",
    "shift": "The number added to every arm's mean in this round.",
    "key": "The key pressed, which need not stand for the same arm in every round.",
    "forced": "1 if the arm was imposed, else 0.",
    "is_selected": "1 if the trial met the selection made at export, else 0.",
    "arm": "The option chosen; n/a on a missed trial.",
    "onset_ms": "When the keys were shown, from the start of the run.",
    "rt_ms": "The time from showing the keys to the key going down.",
    "late": "1 if rt_ms is over deadline_ms, else 0. A late reward is shown but not earned.",
    "reward": "The points shown, including the shift.",
    "earned": "The points earned: the reward, or 0 if late.",
    "anticipations": "Presses made before the keys were shown, which chose nothing.",
    "flags": "Reasons to doubt this trial's timing, joined by |; n/a if there is none.",
    "previous_feedback_ms": "How long the feedback before this trial was shown.",
    "n_arms": "The number of options.",
    "arm_mean": "The chosen arm's true mean, before the shift.",
    "arm_variance": "The chosen arm's true variance.",
    "design_mean": "The design's expected reward, including the mean shift.",
    "design_variance": "The mean variance of the design's arms.",
    "design_id": "A fingerprint of the parts of the design that must agree for data to be pooled.",
    "source": "human, pilot, simulated, or unstated for a table from elsewhere.",
}
_PARTICIPANT_DICTIONARY = {
    "source": {"Description": DATA_DICTIONARY["source"]},
    "status": {"Description": "completed, stopped early, or unfinished."},
    "group": {"Description": "The between-participant group."},
    "age": {"Description": "Age, capped at 89.", "Units": "year"},
    "gender": {"Description": "Gender, as entered."},
    "dominant_hand": {"Description": "Handedness, as entered."},
}


def write_bids(
    study: Study, output_directory: str | Path, keep_ids: bool = False, demographics: bool = False
) -> dict[str, str]:
    """Write the data set, with practice and missed trials.

    Parameters
    ----------
    study
        The study to export.
    output_directory
        A new or empty directory, or that of an earlier export.
    keep_ids
        Whether subjects are named by their IDs, instead of numbered.
    demographics
        Whether to include age, gender, handedness and group.

    Returns
    -------
    Each participant's subject label.
    """
    rows = _remove_private_values(study.rows, keep_ids)
    columns = [name for name in DATA_DICTIONARY if name in rows]
    subjects = _name_subjects(rows) if keep_ids else _number_subjects(rows)
    participants = _make_participants_table(study, subjects, demographics)
    is_simulated = (rows["source"] == "simulated").any()
    title = f"{'Simulated choices' if is_simulated else 'Choices'} in a multi-armed bandit task"
    documents = {
        "participants.json": {
            x: y for x, y in _PARTICIPANT_DICTIONARY.items() if x in participants
        },
        f"task-{TASK}_beh.json": _make_sidecar(study, columns),
        "dataset_description.json": {
            "Name": title,
            "BIDSVersion": BIDS_VERSION,
            "DatasetType": "raw",
            "GeneratedBy": [{"Name": "timed-bandit", "Version": VERSION}],
        },
    }
    with Output(output_directory, "export", (*_ROOT_FILES, *documents)) as output:
        if foreign_files := output.list_foreign_files():
            raise InputError(
                f"{output.directory / foreign_files[0]} is not part of an export, and would be "
                "shared with it. Give `out` a new or empty directory."
            )
        output.clear(keep=())
        sessions = _number_sessions(rows)
        for (participant, session), visit in rows.groupby(["participant", sessions], observed=True):
            visit = visit.assign(is_main=visit["phase"] == "main")
            visit = visit.sort_values(["is_main", "round_index", "trial"])
            if "onset_ms" in visit and visit["onset_ms"].min() > 1e9:  # a timestamp gives the date
                visit["onset_ms"] -= visit["onset_ms"].min()
            entities = [subjects[participant], *([f"ses-{session}"] if session else [])]
            name = f"{'/'.join(entities)}/beh/{'_'.join(entities)}_task-{TASK}_beh.tsv"
            output.write_text(name, _format_tsv(visit[columns]))
        output.write_text("participants.tsv", _format_tsv(participants))
        for name, content in documents.items():
            output.write_text(name, json.dumps(content, indent=2, ensure_ascii=False) + "\n")
        output.write_text(
            "README",
            f"{title}\n\n{format_count(len(participants), 'participant')} "
            f"({format_list(sorted(set(participants['source'])))}), with one row for each trial in "
            f"sub-*/{'ses-*/' if sessions.iloc[0] else ''}beh/. task-{TASK}_beh.json describes "
            "every column, and participants.json describes participants.tsv. Times are in "
            "milliseconds, and n/a means none.\n",
        )
    return dict(sorted(subjects.items(), key=lambda pair: pair[1]))


def _remove_private_values(rows: pd.DataFrame, keep_ids: bool) -> pd.DataFrame:
    """Remove what another lab's table may hold under one of our column names."""
    rows = rows.copy()
    is_our_log = rows.get("format_version", pd.Series(None, rows.index, float)).notna()
    for name in {"key", "design_id"} & set(rows):
        rows[name] = rows[name].where(is_our_log)
        if not is_our_log.any():
            del rows[name]
    if "flags" in rows:
        flags = rows["flags"].astype(object).fillna("").str.split("|")
        rows["flags"] = flags.map(lambda names: "|".join(x for x in names if x in FLAGS) or None)
    if "is_selected" in rows:
        rows["is_selected"] = rows["is_selected"].astype(int)
    for name in set() if keep_ids else {"time_condition", "payoff_condition"} & set(rows):
        for participant, label in rows[["participant", name]].dropna().drop_duplicates().to_numpy():
            if not participant.isdecimal() and participant in re.split(r"[\W_]", label):
                raise InputError(
                    f'{name} is "{label}", which would give away the ID {participant}. Rename the '
                    "condition, or add `keep_ids=True`."
                )
    return rows


def _number_sessions(rows: pd.DataFrame) -> pd.Series:
    """Return each row's BIDS session, "" if there is one only. A label may be a date or an ID."""
    labels = sort_naturally(rows["session"].unique()) if "session" in rows else []
    if len(labels) < 2:
        return pd.Series("", rows.index)
    if all(label.isdecimal() and len(label) < 3 for label in labels):
        return rows["session"].astype(str)
    ranks = rows["session"].astype(str).map({label: i for i, label in enumerate(labels)})
    by_participant = ranks.groupby(rows["participant"], observed=True)
    is_shared = len(labels) == by_participant.nunique().max()  # as "pre" and "post" are
    return (ranks + 1 if is_shared else by_participant.rank("dense")).astype(int).astype(str)


def _number_subjects(rows: pd.DataFrame) -> dict[str, str]:
    """Number the subjects in an order derived from the rewards, and so not from IDs or dates."""
    rewards = rows.groupby("participant", observed=True)["reward"]
    order = sorted((zlib.crc32(x.sort_values().to_numpy().tobytes()), name) for name, x in rewards)
    width = max(3, len(str(len(order))))
    return {name: f"sub-{number:0{width}}" for number, (_, name) in enumerate(order, 1)}


def _name_subjects(rows: pd.DataFrame) -> dict[str, str]:
    subjects = {x: "sub-" + re.sub("[^A-Za-z0-9]", "", x) for x in rows["participant"].unique()}
    labels = pd.Series(subjects).str.lower()
    if (is_unusable := labels.duplicated(keep=False) | (labels == "sub-")).any():
        raise InputError(
            "BIDS allows only A-Z and digits in a label, which leaves no label of their own for "
            f"{format_list(labels.index[is_unusable])}. Omit `keep_ids` to number the subjects."
        )
    return subjects


def _make_participants_table(
    study: Study, subjects: dict[str, str], demographics: bool
) -> pd.DataFrame:
    groups = study.rows.groupby("participant", observed=True)
    has_groups = demographics and "group" in study.rows and groups["group"].nunique().max() == 1
    labels = groups[["source", "group"] if has_groups else ["source"]].first()
    entries = []
    for participant, subject in subjects.items():
        entry = {"participant_id": subject, **labels.loc[participant]}
        if record := study.records.get(participant):
            entry["status"] = record.status
            if demographics:
                # People over 89 are few enough to be recognised.
                years = re.fullmatch(r"(\d{1,3})([.,]\d+)?\D*", record.details.get("age") or "")
                entry["age"] = years and min(int(years[1]), 89)
                entry["gender"] = record.details.get("gender") or None
                entry["dominant_hand"] = record.details.get("handedness") or None
        entries.append(entry)
    return pd.DataFrame(entries).dropna(axis="columns", how="all").sort_values("participant_id")


def _make_sidecar(study: Study, columns: list[str]) -> dict[str, Any]:
    sidecar: dict[str, Any] = {
        "TaskName": TASK,
        "TaskDescription": "On each trial the participant chooses one of several options (arms) "
        "and sees its reward. The arms' rewards are unknown at the start of each round.",
    }
    designs = {
        record.design_id: {key: record.design.get(key) for key in _DESIGN_KEYS}
        for record in study.records.values()
    }
    if designs:
        sidecar["Designs"] = designs
    for name in columns:
        units = {"Units": "ms"} if name.endswith("_ms") else {}
        sidecar[name] = {"Description": DATA_DICTIONARY[name]} | units
    return sidecar


def _format_tsv(frame: pd.DataFrame) -> str:
    return escape_formulas(frame).to_csv(
        sep="\t", index=False, na_rep="n/a", float_format="%.12g", lineterminator="\n"
    )
