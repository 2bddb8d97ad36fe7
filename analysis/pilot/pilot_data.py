"""Extract the RTs, pauses and complete rounds of choices from a pilot's trial table."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from analysis.formatting import format_list
from analysis.pilot.cohort import PlayedRounds
from analysis.reading import (
    ROUND_KEYS,
    ensure_trial_table,
    get_scored_mask,
    require_complete_history,
    select_scored_trials,
)
from experiment.scoring import is_late
from models.lateness import RtQuantiles, compute_log_quantiles
from stimuli.design import Design, Payoff
from stimuli.errors import InputError

MIN_RT_COUNT, MAX_PARTICIPANTS = 5, 1000
MAX_PAUSE_S = 300  # a longer pause is a run that was stopped and resumed
_PAYOFF_COLUMNS = {"payoff_condition", "shift", "arm_mean", "arm_variance"}


@dataclass(frozen=True)
class PilotData:
    rts: RtQuantiles  # of the scored trials
    late_rates: np.ndarray  # as observed, under each of `rts.deadlines_ms`
    pauses_s: np.ndarray  # each participant's mean time between rounds, where it is logged
    played: list[PlayedRounds]  # per `rts.deadlines_ms`; empty if the choices cannot calibrate
    excluded: list[str]  # the participants with under MIN_RT_COUNT RTs under some deadline
    is_simulated: bool
    is_fully_scored: bool


def extract_pilot_data(trials: pd.DataFrame, design: Design) -> PilotData:
    """`design` is the study being planned. The pilot's own is rebuilt from `trials`."""
    trials = ensure_trial_table(trials)
    if absent := [name for name in ("rt_ms", "deadline_ms") if name not in trials]:
        raise InputError(
            f'The pilot has no {" or ".join(absent)}. Name the column with `columns={{"{absent[0]}"'
            ': "YOURS"}`. A trial with no deadline has an empty deadline_ms.'
        )
    if set(trials) >= _PAYOFF_COLUMNS:  # only then is a model that learns fitted
        require_complete_history(trials)
    scored = select_scored_trials(trials)
    scored = scored.assign(deadline_ms=_get_deadlines_ms(scored))
    if scored["deadline_ms"].min() < 20:
        raise InputError(
            f"The pilot has a deadline_ms of {scored['deadline_ms'].min():g}. Give it in "
            "milliseconds, and leave it empty where there was no deadline."
        )
    counts = scored.groupby(["participant", "deadline_ms"])["rt_ms"].count().unstack(fill_value=0)
    is_included = (counts >= MIN_RT_COUNT).all(axis=1)
    if not is_included.any():
        raise InputError(
            f"Nobody in the pilot has {MIN_RT_COUNT} RTs under each of its deadlines "
            f"({format_list(map(format_deadline, counts.columns))}). Give logs of one design, each "
            "played far enough to meet every time condition."
        )
    if is_included.sum() > MAX_PARTICIPANTS:
        raise InputError(f"A pilot can have up to {MAX_PARTICIPANTS:,} people. Give fewer logs.")
    counts, excluded = counts[is_included], list(counts.index[~is_included])
    timed = scored[scored["participant"].isin(counts.index)].dropna(subset="rt_ms")
    cells = timed.groupby(["participant", "deadline_ms"])["rt_ms"]
    log_rt = np.array([compute_log_quantiles(rt_ms.to_numpy()) for _, rt_ms in cells])
    late_rates = is_late(timed["rt_ms"], timed["deadline_ms"]).groupby(timed["deadline_ms"]).mean()
    included = trials[trials["participant"].isin(counts.index)]
    return PilotData(
        RtQuantiles(
            counts.columns.to_numpy(), log_rt.reshape(*counts.shape, -1), counts.to_numpy()
        ),
        late_rates.to_numpy(),
        _compute_pauses_s(included),
        _extract_rounds(included, design),
        excluded,
        is_simulated="source" in trials and bool((trials["source"] == "simulated").any()),
        is_fully_scored=len(scored) == len(trials),
    )


def format_deadline(deadline_ms: float) -> str:
    return f"{deadline_ms:g} ms" if np.isfinite(deadline_ms) else "none"


def _get_deadlines_ms(trials: pd.DataFrame) -> pd.Series:
    return trials["deadline_ms"].astype(float).fillna(np.inf)


def _compute_pauses_s(trials: pd.DataFrame) -> np.ndarray:
    if "onset_ms" not in trials:
        return np.empty(0)
    participant, is_first = trials["participant"], trials["trial_in_round"] == 1
    response_ms = trials["onset_ms"] + trials["rt_ms"]
    gap_ms = trials["onset_ms"] - response_ms.groupby(participant).shift()
    pause_s = (gap_ms[is_first] - gap_ms[~is_first].median()) / 1000  # minus the feedback
    return pause_s[pause_s.between(0, MAX_PAUSE_S)].groupby(participant).mean().to_numpy()


def _extract_rounds(trials: pd.DataFrame, planned: Design) -> list[PlayedRounds]:
    """Return each deadline's complete rounds, or [] if agents cannot play and be scored alike."""
    if not set(trials) >= _PAYOFF_COLUMNS:
        return []
    trials = trials.assign(deadline_ms=_get_deadlines_ms(trials), is_scored=get_scored_mask(trials))
    trials = trials[trials.groupby(ROUND_KEYS)["is_scored"].transform("any")]
    positions = trials.groupby("trial_in_round")["is_scored"]
    is_scored, has_forced = (
        positions.all().to_numpy(),
        "forced" in trials and trials["forced"].any(),
    )
    if has_forced or is_scored.sum() < 2 or (positions.any() != is_scored).any():
        return []
    payoffs = _extract_payoffs(trials)
    trial_count = int(trials["trial_in_round"].max())
    cell_count = trials["deadline_ms"].nunique() * len(payoffs)
    trials = trials[trials.groupby(ROUND_KEYS)["reward"].transform("count") == trial_count]
    cells = trials.drop_duplicates(["participant", "deadline_ms", "payoff_condition"])
    finished = cells["participant"].value_counts().loc[lambda count: count == cell_count].index
    trials = trials[trials["participant"].isin(finished)]
    if trials.empty or not payoffs:
        return []
    design = replace(
        planned,
        repetitions=round(len(trials) / (len(finished) * cell_count * trial_count)),
        trials_per_round=trial_count,
        keys=tuple(map(str, trials["arm"].cat.categories)),
        shift=(trials["shift"].min(), trials["shift"].max()),
        payoffs=payoffs,
    )
    if min(min(payoff.means) for payoff in payoffs.values()) + design.shift[0] < 1:
        return []  # `make_schedule` draws only positive rewards
    best_means = {name: max(payoff.means) for name, payoff in payoffs.items()}

    def convert_to_arrays(rows: pd.DataFrame) -> PlayedRounds:
        first = rows.iloc[::trial_count]
        return PlayedRounds(
            design,
            pd.factorize(first["participant"])[0],
            first["shift"].to_numpy(),
            (first["payoff_condition"].map(best_means).astype(float) + first["shift"]).to_numpy(),
            rows["arm"].cat.codes.to_numpy().reshape(-1, trial_count),
            rows["reward"].to_numpy().reshape(-1, trial_count),
            is_scored,
        )

    return [convert_to_arrays(rows) for _, rows in trials.groupby("deadline_ms")]


def _extract_payoffs(trials: pd.DataFrame) -> dict[str, Payoff]:
    """Return the payoff conditions, or {} unless each arm has exactly one mean and variance."""
    keys = [trials["payoff_condition"].cat.remove_unused_categories(), trials["arm"]]
    arms = trials[["arm_mean", "arm_variance"]].groupby(keys, observed=False)
    if (arms.nunique() != 1).any(axis=None):
        return {}
    return {
        name: Payoff(tuple(rows["arm_mean"]), tuple(rows["arm_variance"]))
        for name, rows in arms.first().groupby("payoff_condition", observed=True)
    }
