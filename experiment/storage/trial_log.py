"""The trial log: its columns, and the construction and encoding of its rows."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from experiment import scoring
from experiment.schedule import Round, Schedule
from stimuli.design import Design

FORMAT_VERSION = 1
# Each flag marks a trial's timing as unreliable. Its choice and reward remain valid.
FLAGS = {
    "late_flip": "the keys appeared more than half a frame from when they should have",
    "stalled": "the computer was held up as the key went down",
    "clock_step": "the computer's clock was changed",
    "focus_lost": "another window came to the front",
    "paused": "the task was paused just before",
    "resumed": "the run was resumed earlier in this round",
}


class TrialRow(NamedTuple):
    """One trial. The fields are the log's columns, in order; docs/formats.md describes them."""

    participant: str
    phase: str
    round: int
    trial: int
    time_condition: str
    deadline_ms: float | None
    payoff_condition: str
    shift: float
    key: str
    arm: int
    onset_ms: float
    rt_ms: float
    late: int
    reward: int
    earned: int
    anticipations: int
    flags: str
    previous_feedback_ms: float | None
    n_arms: int
    arm_mean: float
    arm_variance: float
    design_mean: float
    design_variance: float
    design_id: str
    source: str
    format_version: int


COLUMNS = TrialRow._fields


def make_row(
    participant: str,
    source: str,
    design: Design,
    round_: Round,
    trial_index: int,
    key_index: int,
    onset_ms: float,
    rt_ms: float,
    anticipations: int = 0,
    flags: Iterable[str] = (),
    previous_feedback_ms: float | None = None,
) -> TrialRow:
    """Score a person's or an agent's response. The indices count from 0, and the row from 1."""
    arm = round_.arm_of_key[key_index]
    reward = int(round_.rewards[trial_index, arm])
    rt_ms = round(float(rt_ms), 3)  # first, so that `late` agrees with the logged RT
    late = int(scoring.is_late(rt_ms, round_.deadline_ms))
    return TrialRow(
        participant=participant,
        phase=round_.phase,
        round=round_.number,
        trial=trial_index + 1,
        time_condition=round_.time_condition,
        deadline_ms=round_.deadline_ms,
        payoff_condition=round_.payoff_condition,
        shift=round_.shift,
        key=design.keys[key_index],
        arm=arm + 1,
        onset_ms=round(float(onset_ms), 3),
        rt_ms=rt_ms,
        late=late,
        reward=reward,
        earned=scoring.compute_earned(reward, late),
        anticipations=anticipations,
        flags="|".join(sorted(flags)),
        previous_feedback_ms=previous_feedback_ms and round(float(previous_feedback_ms), 3),
        n_arms=design.n_arms,
        arm_mean=round_.payoff.means[arm],
        arm_variance=round_.payoff.variances[arm],
        design_mean=design.mean,
        design_variance=design.variance,
        design_id=design.id,
        source=source,
        format_version=FORMAT_VERSION,
    )


def compute_log_payout(schedule: Schedule, rows: Iterable[TrialRow]) -> scoring.Payout:
    """Compute the payout for `rows`, whether or not the run is finished."""
    points: dict[int, int] = {}
    completed_rounds = []
    for row in rows:
        if row.phase == "main":
            points[row.round] = points.get(row.round, 0) + row.earned
            if row.trial == schedule.design.trials_per_round:
                completed_rounds.append(row.round)
    return scoring.compute_payout(schedule, {number: points[number] for number in completed_rounds})


def encode_rows(rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [f"{cell:.12g}" if isinstance(cell, float) else cell for cell in row] for row in rows
    )
    return text.getvalue().encode()


def write_log(path: Path, rows: Iterable[TrialRow]) -> None:
    """Write a whole log at once, as for a simulated participant. It never overwrites."""
    content = encode_rows([COLUMNS, *rows])
    with path.open("xb") as file:
        file.write(content)
