"""The screens before the first round: key check, instructions and comprehension questions."""

import math
from collections.abc import Callable
from time import perf_counter

from experiment.ui.screens import INTERRUPTION_FLAGS, Screens
from stimuli.page_layout import Page

BACK_KEYS = ("left", "backspace")


def check_keys(screens: Screens, notice: str = "", timeout_s: float = math.inf) -> list[str]:
    """Ask for every response key, and return those not pressed within `timeout_s`."""
    keys, text = screens.design.keys, screens.catalogue.format_message("key_check")
    pressed_indices: set[int] = set()
    alert, start_s = notice, perf_counter()
    while len(pressed_indices) < len(keys):
        page = Page(text, alert=alert, highlighted_keys=frozenset(pressed_indices))
        screens.show_page("key check", page)
        remaining_s = start_s + timeout_s - perf_counter()
        key = screens.wait_for_key(start_s, None, remaining_s, pausable=True)
        if not key:
            break
        if key in INTERRUPTION_FLAGS:
            screens.pause(key)
        elif key in keys:
            pressed_indices.add(keys.index(key))
            alert = notice
        else:
            alert = (
                f'That key arrives as "{key}", and the design asks for {", ".join(keys)}. '
                f"If it was the right key, write {key} in the design's keys, and what is printed "
                "on it in key_labels."
            )
    return [key for i, key in enumerate(keys) if i not in pressed_indices]


def show_instructions(screens: Screens) -> None:
    catalogue, page_count = screens.catalogue, len(screens.catalogue.instructions)
    footer, back_label = map(catalogue.format_message, ("continue", "back"))
    number = 1
    while number <= page_count:
        text = catalogue.format_template(catalogue.instructions[number - 1])
        has_previous = number > 1
        heading = f"{number} / {page_count}"
        page = Page(text, heading, footer, back_label=back_label if has_previous else None)
        keys = ("space", *BACK_KEYS) if has_previous else ("space",)
        number += -1 if screens.run_page(f"instructions {number}", page, keys) in BACK_KEYS else 1


def run_questions(screens: Screens, on_attempt: Callable[[int], None]) -> None:
    """Repeat each question until it is answered correctly, with an explanation after an error."""
    format_message = screens.catalogue.format_message
    format_template, questions = screens.catalogue.format_template, screens.catalogue.questions
    for number, question in enumerate(questions, 1):
        heading = format_message("question_title", number=number, count=len(questions))
        answers = tuple(map(format_template, question.answers))
        footer = format_message("question_prompt")
        page = Page(format_template(question.prompt), heading, footer, answers=answers)
        keys = {f"{prefix}{n}": n for n in range(1, len(answers) + 1) for prefix in ("", "num_")}
        while True:
            answer_number = keys[screens.run_page(f"question {number}", page, keys)]
            on_attempt(number)
            if answer_number == question.correct_number:
                break
            text = f"{format_message('wrong_answer')}\n\n{format_template(question.explanation)}"
            explanation = Page(text, heading, format_message("continue"))
            screens.run_page(f"explanation {number}", explanation)
