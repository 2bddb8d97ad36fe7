"""A run's completion, data quality and payment, for the assistant."""

from dataclasses import dataclass
from itertools import groupby

from experiment.scoring import Payout
from experiment.storage.run_state import RunState
from experiment.storage.trial_log import compute_log_payout


@dataclass(frozen=True)
class RunSummary:
    """Counts are of main trials and rounds; `late_rate` is over the trials with a deadline."""

    participant: str
    source: str
    date: str
    status: str
    trial_count: int
    planned_trial_count: int
    late_rate: float | None
    anticipation_count: int
    flagged_count: int
    longest_streak: int
    one_key_round_count: int
    round_count: int
    has_vsync: bool
    was_windowed: bool
    was_restored: bool
    storage_warning: str
    payout: Payout
    decimals: int

    def format_amount(self, amount: float) -> str:
        return f"{amount:.{self.decimals}f}"

    def format_total(self) -> str:
        return self.payout.currency + self.format_amount(self.payout.total)

    def to_table(self) -> tuple[tuple[str, str], ...]:
        payout = self.payout
        base, bonus = self.format_amount(payout.base), self.format_amount(payout.bonus)
        paid_round = f"round {payout.paid_round}" if payout.paid_round else "no round completed"
        source = "" if self.source == "human" else f" ({self.source})"
        late = "none timed" if self.late_rate is None else f"{self.late_rate:.0%} of timed trials"
        return (
            ("Participant", self.participant + source),
            ("Trials", f"{self.trial_count} of {self.planned_trial_count}, {self.status}"),
            ("Base + bonus", f"{base} + {bonus} ({paid_round})"),
            ("Late", late),
            ("Anticipations", str(self.anticipation_count)),
            ("Flagged trials", str(self.flagged_count)),
            ("Longest run on one key", f"{self.longest_streak} trials"),
            ("Rounds on one key only", f"{self.one_key_round_count} of {self.round_count}"),
        )

    def list_warnings(self) -> list[str]:
        """List warnings for the lab book. None justifies withholding payment."""
        trial_count = self.trial_count
        conditions = {
            self.storage_warning: bool(self.storage_warning),
            "The run's files were deleted or changed, and put back. Check the other runs.": (
                self.was_restored
            ),
            "Late on most timed trials.": (self.late_rate or 0) > 0.5,
            "Many presses came before the keys appeared.": self.anticipation_count
            > trial_count / 2,
            "Timing is in doubt on over 5% of trials.": self.flagged_count > 0.05 * trial_count,
            "Most rounds were played on one key.": self.one_key_round_count > self.round_count / 2,
            "The display had no vsync.": not self.has_vsync,
            "The task ran in a window, so onsets may be a frame early.": self.was_windowed,
        }
        return [warning for warning, applies in conditions.items() if applies]


def summarise_run(run: RunState) -> RunSummary:
    record, design = run.record, run.schedule.design
    rows = [row for row in run.rows if row.phase == "main"]
    late_values = [row.late for row in rows if row.deadline_ms is not None]
    round_keys = [[row.key for row in group] for _, group in groupby(rows, lambda row: row.round)]
    completed_rounds = [keys for keys in round_keys if len(keys) == design.trials_per_round]
    streaks = [len(list(group)) for _, group in groupby(row.key for row in rows)]
    displays = [session_info["display"] for session_info in record.sessions]
    incomplete_status = "stopped" if record.status == "stopped" else "unfinished"
    return RunSummary(
        participant=record.participant,
        source=record.source,
        date=record.sessions[0]["started"][:10] if record.sessions else "",
        status="completed" if run.is_finished else incomplete_status,
        trial_count=len(rows),
        planned_trial_count=design.n_rounds * design.trials_per_round,
        late_rate=sum(late_values) / len(late_values) if late_values else None,
        anticipation_count=sum(row.anticipations for row in rows),
        flagged_count=sum(bool(row.flags) for row in rows),
        longest_streak=max(streaks, default=0),
        one_key_round_count=sum(len(keys) > 1 and len(set(keys)) == 1 for keys in completed_rounds),
        round_count=len(completed_rounds),
        has_vsync=all(display["vsync"] for display in displays),
        was_windowed=not all(display["full_screen"] for display in displays),
        was_restored=any(event["kind"] == "file_restored" for event in record.interruptions),
        storage_warning=run.storage_warning,
        payout=compute_log_payout(run.schedule, run.rows),
        decimals=design.payment.decimals,
    )
