"""Recognise rows that are not trials: instructions, fixations, breaks and totals.

A row with a response and a reward is a trial, unless it is a jsPsych feedback screen that copies
them. Any other is a missed trial only if it is labelled as the trials are: by their ID and numbers,
by Builder's loop counters, or by jsPsych's descriptors.
"""

import re
from collections.abc import Collection
from itertools import combinations

import numpy as np
import pandas as pd

from analysis.reading.schema import TableSchema
from analysis.reading.table_parsing import (
    MISSING_LABELS,
    MISSING_VALUES,
    Table,
    format_cell,
    format_location,
)
from stimuli.errors import InputError

_LOOP_COUNTER = re.compile(r".+[._]this(N|TrialN|RepN|Index)", re.IGNORECASE)
_JSPSYCH_COLUMNS = {"trial_type", "trial_index"}
_FALSE_ALARM_RATE = 1e-6  # of a kind of real trial that always repeats the previous reward
_NUMBER = re.compile(r"[-+]?\d[\d.,]*")
_NUMBER_OR_BOOLEAN = re.compile(r"[-+.,\de]+|true|false", re.IGNORECASE)


def find_non_trial_rows(table: Table, schema: TableSchema, missing: Collection[str]) -> np.ndarray:
    """Return a mask of the rows of `table` that are not trials."""

    def get_headings(*names: str) -> list[str]:
        return [heading for name in names for heading in table.headings.get(name, ())]

    def match_all(headings: list[str], words: Collection[str]) -> np.ndarray:
        masks = [table.match_cells(heading, words) for heading in headings]
        return np.all(masks, axis=0) if masks else np.zeros(len(table), bool)

    response = get_headings(*schema.responses)[:1]
    is_unanswered = match_all(response, missing)
    outcome = get_headings("reward") or get_headings("rt_s", "rt_ms")
    is_incomplete = is_unanswered | match_all(outcome, missing)
    non_trial_mask = _find_other_loops(table, get_headings("round", "trial"))
    is_jspsych = set(table.cells) >= _JSPSYCH_COLUMNS
    if is_jspsych and outcome and response:
        indices = np.flatnonzero(~is_incomplete)
        non_trial_mask |= _find_feedback_rows(table, indices, response, outcome)
    if not is_incomplete.any():
        return non_trial_mask
    for heading in get_headings("participant", "round", "trial"):
        non_trial_mask |= is_unanswered & table.match_cells(heading, ("",))
        if heading not in get_headings("participant"):  # NA can be someone's initials
            non_trial_mask |= is_unanswered & table.match_cells(heading)
    is_complete = ~is_incomplete & ~non_trial_mask
    if not is_complete.any():
        return non_trial_mask
    mapped_headings = get_headings(*table.headings)
    lacks_label, has_other_label = np.zeros((2, len(table)), bool)
    for heading, (codes, values) in table.cells.items():
        if heading in mapped_headings and heading not in get_headings(
            *schema.conditions, "round", "trial"
        ):
            continue
        is_empty = table.match_cells(heading, MISSING_LABELS - {"null"})
        if is_empty[is_complete].all():
            has_other_label |= ~is_empty
        elif not is_empty[is_complete].any():
            lacks_label |= is_empty
            if _LOOP_COUNTER.fullmatch(heading) or (is_jspsych and heading in mapped_headings):
                non_trial_mask |= is_incomplete & is_empty
            elif is_jspsych and values.dtype == object:
                trial_codes = np.unique(codes[is_complete])
                if len(trial_codes) <= max(1, is_complete.sum() / 4) and not any(
                    map(_NUMBER_OR_BOOLEAN.fullmatch, values[trial_codes])
                ):
                    non_trial_mask |= is_incomplete & ~np.isin(codes, trial_codes)
    # PsychoPy writes None and jsPsych null for a miss; both leave another routine's cells empty.
    is_unwritten = match_all(outcome, MISSING_LABELS - {"null"})
    if is_jspsych:
        return non_trial_mask | (is_unwritten & (lacks_label | ~is_unanswered))
    is_unwritten &= match_all(response, MISSING_LABELS - {"null"})
    return non_trial_mask | (is_unwritten & lacks_label & has_other_label)


def check_for_separate_loops(table: Table) -> None:
    """Refuse trials in several Builder loops, since one of them may be practice."""
    counters = [x for x in table.cells if _LOOP_COUNTER.fullmatch(x) and x.endswith("thisN")]
    counters.sort(key=lambda x: np.count_nonzero(np.diff(table.cells[x].codes)))  # innermost last
    masks = {heading: ~table.match_cells(heading) for heading in counters}
    for second, first in combinations([x for x in counters[::-1] if masks[x].any()], 2):
        if not (masks[first] & masks[second]).any():
            raise InputError(
                f"{format_location(table.path, table.line_numbers[masks[second]][0])}: the trials "
                f"are in separate loops, {first} and {second}. Name the counter of the main loop, "
                f"as in `columns={ {'trial': second} }`, or read them all as main trials with "
                "`columns={'trial': 'none'}`."
            )


def _find_feedback_rows(
    table: Table, indices: np.ndarray, response: list[str], outcome: list[str]
) -> np.ndarray:
    """Find, among the rows at `indices`, a kind of screen that always copies the previous outcome.

    The outcome is the reward, or the RT in a table without rewards.
    A kind is one value of any column, with its numbers ignored: a task, a stimulus, a null RT.
    """

    def match_previous(headings: list[str]) -> np.ndarray:
        codes = [table.cells[heading].codes[indices] for heading in headings]
        return (np.diff(codes, prepend=-1) == 0).all(axis=0)

    feedback_mask = np.zeros(len(table), bool)
    repeats_outcome = match_previous(outcome)
    if repeats_outcome.sum() < 3:
        return feedback_mask
    repeats_both = repeats_outcome & match_previous(response)
    for codes, values in table.cells.values():
        texts = np.array([_NUMBER.sub("0", format_cell(value)) for value in values], object)
        kinds = pd.factorize(texts)[0][codes[indices]]
        for kind in np.setdiff1d(np.flatnonzero(np.bincount(kinds) >= 3), kinds[~repeats_outcome]):
            is_kind = kinds == kind
            count, other_count = is_kind.sum(), (~is_kind).sum()
            chance = ((repeats_outcome[~is_kind].sum() + 1) / (other_count + 2)) ** count
            is_paired = count >= other_count - 1 and repeats_both[is_kind].all()
            # Each trial has the same number of screens, whereas streaks of real trials vary.
            lengths = np.diff(np.flatnonzero(np.diff(np.r_[False, is_kind, False])))[::2]
            is_regular = len(lengths) >= 3 and lengths.max() == lengths[:-1].min() <= 3
            if is_regular and (is_paired or chance < _FALSE_ALARM_RATE):
                feedback_mask[indices[is_kind]] = True
    return feedback_mask


def _find_other_loops(table: Table, position_headings: list[str]) -> np.ndarray:
    """Find the rows of another Builder loop than the one that numbers the trials, as practice."""
    other_loop_mask = np.zeros(len(table), bool)
    for position_heading in filter(_LOOP_COUNTER.fullmatch, position_headings):
        is_outside = table.match_cells(position_heading, MISSING_VALUES)
        for heading in filter(_LOOP_COUNTER.fullmatch, table.cells):
            is_counted = ~table.match_cells(heading)
            if not (is_counted & ~is_outside).any():
                other_loop_mask |= is_counted
    return other_loop_mask
