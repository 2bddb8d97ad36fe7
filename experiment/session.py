"""One session of one participant: the protocol, continued from the last row of the log."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from experiment.hardware.clock import measure_clock_offset
from experiment.hardware.operating_system import raise_priority
from experiment.hardware.window import RunAborted
from experiment.record import get_timestamp
from experiment.schedule import Round
from experiment.scoring import compute_round_bonus
from experiment.storage.atomic_write import retry_on_permission_error
from experiment.storage.run_writer import RunWriter
from experiment.storage.trial_log import compute_log_payout, make_row
from experiment.ui import instructions
from experiment.ui.end_screens import show_end_screens
from experiment.ui.screens import Screens
from experiment.ui.summary import summarise_run
from stimuli import images
from stimuli.page_layout import Page

# A simulated participant: maps a round and a trial index to a key index and an RT in ms.
Responder = Callable[[Round, int], tuple[int, float]]
SIMULATED_PAGE_TIMEOUT_S = 1.5
QUIET_RETRY_S = 2.0  # longer than a backup tool or a virus scanner holds a small file
FEEDBACK_MARGIN_S = 0.1  # retries end this long before the feedback does


class Session:
    def __init__(
        self,
        writer: RunWriter,
        screens: Screens,
        session_info: dict[str, Any],
        responder: Responder | None = None,
    ) -> None:
        self.writer, self.run = writer, writer.run
        self.record, self.design = self.run.record, self.run.schedule.design
        self.screens, self.catalogue = screens, screens.catalogue
        self.session_info, self.responder = session_info, responder
        self._first_failure_s: float | None = None  # set while a write is deferred
        self.origin_s = time.perf_counter() - self._compute_elapsed_s()
        session_info["clock_zero_s"] = self.origin_s + measure_clock_offset(time.time)
        self.record.sessions.append(session_info)
        if "key_names" not in self.record.sessions[0]:  # begun by 0.1, with the layout's names
            screens.window.keyboard.physical_names, session_info["key_names"] = {}, "layout"
        self.record.status, self.record.payment = "unfinished", None
        screens.on_interruption = self._record_interruption
        if responder:
            screens.page_timeout_s = SIMULATED_PAGE_TIMEOUT_S

    def run_protocol(self) -> None:
        """Run to the end or until aborted, and record the status and the payment."""
        try:
            self._retry_write(self.writer.save)
            self._run_intro()
            completed_count = len(self.run.rows)
            for round_ in self.run.rounds:
                if completed_count < round_.n_trials:
                    self._run_round(round_, first_trial_index=completed_count)
                completed_count = max(completed_count - round_.n_trials, 0)
        except RunAborted as abort:
            self.run.add_interruption(str(abort))
        finally:
            self._finalise_record()
            self._save_or_relocate()
        if not self.screens.window.signal_received:
            with suppress(RunAborted):
                show_end_screens(self.screens, summarise_run(self.run))
            self._save_or_relocate()  # the files may have been deleted meanwhile

    def _run_intro(self) -> None:
        if self.record.intro_done:
            return
        problems = " ".join(self.session_info["problems"])
        instructions.check_keys(self.screens, problems and f"For the assistant: {problems}")
        self.session_info["keys_checked"] = True
        instructions.show_instructions(self.screens)
        instructions.run_questions(self.screens, self._count_attempt)
        self.record.intro_done = True
        self._retry_write(self.writer.save)

    def _count_attempt(self, question_number: int) -> None:
        attempts = self.record.comprehension_attempts
        attempts[str(question_number)] = attempts.get(str(question_number), 0) + 1
        self._retry_write(self.writer.save)

    def _run_round(self, round_: Round, first_trial_index: int) -> None:
        format_message, is_practice = self.catalogue.format_message, round_.phase == "practice"
        round_count = len(self.run.schedule.practice if is_practice else self.run.schedule.main)
        heading_key = "practice_title" if is_practice else "round_title"
        heading = format_message(heading_key, round=round_.number, count=round_count)
        name, sign = f"{round_.phase} {round_.number}", images.get_currency_sign(round_.sign_index)

        if round_.deadline_ms is None:
            text, colour = format_message("unlimited_round"), images.GREEN
        else:
            deadline = self.catalogue.format_number(round_.deadline_ms)
            text, colour = format_message("limited_round", deadline=deadline), images.ORANGE
        if first_trial_index:
            text += "\n\n" + format_message(
                "resumed_round", trial=first_trial_index + 1, trials=round_.n_trials
            )
        page = Page(text, heading, format_message("begin"), colour, currency_sign=sign)
        self.screens.run_page(f"round {name}", page)

        round_flags = {"resumed"} if first_trial_index else set()
        carried_flags: set[str] = set()
        with raise_priority() as is_raised:
            self.session_info["priority_raised"] = is_raised
            for trial_index in range(first_trial_index, round_.n_trials):
                carried_flags = self._run_trial(round_, trial_index, round_flags | carried_flags)
        if self.run.is_finished:
            self._finalise_record()
        if self.run.is_finished or self._first_failure_s:
            self._retry_write(self.writer.save)

        points = sum(row.earned for row in self.run.rows[-round_.n_trials :])
        bonus = self.catalogue.format_bonus(
            compute_round_bonus(round_, points, self.design.payment)
        )
        text = format_message("practice_result" if is_practice else "round_result", bonus=bonus)
        page = Page(text, heading, format_message("continue"), currency_sign=sign, points=points)
        self.screens.run_page(f"result {name}", page)
        if is_practice and round_.number == round_count:
            self._run_message_page("practice over", "practice_over")

    def _run_trial(self, round_: Round, trial_index: int, flags: set[str]) -> set[str]:
        """Run and log one trial, and return the flags that carry over to the next."""
        scripted = self.responder(round_, trial_index) if self.responder else None
        title = f"trial {round_.phase} {round_.number} {trial_index + 1}"
        response = self.screens.collect_response(title, scripted)
        row = make_row(
            self.record.participant,
            self.record.source,
            self.design,
            round_,
            trial_index,
            response.key_index,
            onset_ms=(response.onset_s - self.origin_s) * 1000,
            rt_ms=response.rt_ms,
            anticipations=response.anticipation_count,
            flags=flags | response.flags,
            previous_feedback_ms=self._take_feedback_ms(),
        )
        self.writer.add_row(row)
        was_paused = self._retry_write(self.writer.write_log, max_delay_s=0)
        sign = images.get_currency_sign(round_.sign_index)
        self.screens.show_feedback(row.reward, sign, bool(row.late))
        idle_s = max(self.design.feedback_ms / 1000 - FEEDBACK_MARGIN_S, 0)
        was_paused |= self._retry_write(self.writer.save, idle_s)  # the feedback hides its latency
        return {"paused"} if was_paused else set()

    def _run_message_page(self, title: str, message_key: str) -> None:
        text, footer = map(self.catalogue.format_message, (message_key, "continue"))
        self.screens.run_page(title, Page(text, footer=footer))

    def _take_feedback_ms(self) -> float | None:
        window = self.screens.window
        duration_s, window.timed_duration_s = window.timed_duration_s, None
        return duration_s and round(duration_s * 1000, 3)

    def _retry_write(self, write: Callable[[], None], max_delay_s: float = math.inf) -> bool:
        """Call `write`, pausing the task until it succeeds. Return whether it paused.

        A file held by another program is first retried for QUIET_RETRY_S. If that would delay the
        task by over `max_delay_s`, the data stay in memory, and the next call continues the retry.
        """
        first_failure_s, self._first_failure_s = self._first_failure_s or time.perf_counter(), None
        remaining_s = first_failure_s + QUIET_RETRY_S - time.perf_counter()
        try:
            retry_on_permission_error(write, min(remaining_s, max_delay_s))
        except OSError as error:
            if not isinstance(error, PermissionError) or remaining_s <= max_delay_s:
                self._pause_until_saved(error)
                return True
            self._first_failure_s = first_failure_s
        return False

    def _pause_until_saved(self, error: OSError) -> None:
        path = error.filename2 or error.filename or self.run.log_path
        cause = f"{path}: {error.strerror or error}."
        self.run.add_interruption("write_failed", cause)
        copy_path = self.writer.write_recovery_copy()
        alert = (
            f"{cause} Close the file in other programs, free some disk space, or plug the drive "
            "back in. Saving is tried again by itself. To give up, click here and type STOP."
        )
        notes = (f"A copy of the run is in {copy_path.parent}",) if copy_path else ()
        page = Page(self.catalogue.format_message("cannot_save"), notes=notes, alert=alert)
        with self.screens.window.leave_full_screen():
            onset_s = self.screens.show_page("cannot save", page)
            while True:
                with suppress(OSError):
                    self.writer.save()
                    break
                self.screens.wait_for_key_or_stop(onset_s, timeout_s=0.3)
        self.writer.delete_recovery_copy()
        self._run_message_page("saved", "saved_again")

    def _record_interruption(self, kind: str) -> None:
        self.run.add_interruption(kind)
        with suppress(OSError):  # it stays in memory, and the next save includes it
            self.writer.save()

    def _finalise_record(self) -> None:
        self.record.status = "completed" if self.run.is_finished else "stopped"
        self.record.payment = asdict(compute_log_payout(self.run.schedule, self.run.rows))
        self.session_info["ended"] = get_timestamp()
        self.session_info["last_feedback_ms"] = self._take_feedback_ms()

    def _save_or_relocate(self) -> None:
        """Save without a pause screen, in another directory if the data directory fails."""
        try:
            retry_on_permission_error(lambda: self.writer.save(verify=True), QUIET_RETRY_S)
        except OSError:
            self.writer.relocate()
        else:
            self.writer.delete_recovery_copy()

    def _compute_elapsed_s(self) -> float:
        """Return the time since the first session began, so that onsets increase over a resume."""
        if not self.record.sessions:
            return 0.0
        wall_clock_s = time.time() - self.record.sessions[0]["clock_zero_s"]
        logged_s = max((row.onset_ms + row.rt_ms for row in self.run.rows), default=0) / 1000
        return max(wall_clock_s, logged_s)
