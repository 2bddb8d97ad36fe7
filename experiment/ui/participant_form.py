"""The assistant's form, drawn in the task's window: Qt dialogs need libraries that PCs lack."""

from collections.abc import Sequence

from experiment.hardware.window import RunAborted
from experiment.ui.screens import Screens
from stimuli.page_layout import Page

FIELD_LABELS = {
    "participant": "Participant ID",
    "age": "Age (optional)",
    "gender": "Gender (optional)",
    "handedness": "Handedness (optional)",
    "note": "Note (optional)",
}
MAX_FIELD_LENGTH = 200


def run_form(screens: Screens, values: dict[str, str], notes: Sequence[str], alert: str) -> None:
    """Let the assistant edit `values` in place until Enter. Escape raises RunAborted."""
    window, names = screens.window, list(FIELD_LABELS)
    text_input = window.text_input
    text_input.clear()
    field_index = 0
    while True:
        had_focus = window.has_focus
        page = Page(
            "New participant",
            heading="For the assistant",
            footer="Tab: next field     Enter: start     Esc: close",
            fields=tuple((label, values[name]) for name, label in FIELD_LABELS.items()),
            active_field_index=field_index if had_focus else None,
            notes=(*notes, "After the debrief, press Enter for your summary."),
            alert=alert if had_focus else "Click on this window before you type.",
        )
        screens.show_page("form", page, for_assistant=True)
        while not text_input and window.has_focus == had_focus:
            if screens.wait_for_key(0, ("escape",), timeout_s=0.02):
                raise RunAborted("quit")
        while text_input:
            alert = ""
            event, name = text_input.popleft(), names[field_index]
            if event == "enter":
                return
            if event in ("down", "up"):
                field_index = (field_index + (1 if event == "down" else -1)) % len(names)
            elif event == "backspace":
                values[name] = values[name][:-1]
            else:
                values[name] = (values[name] + event)[:MAX_FIELD_LENGTH]


def confirm_resume(screens: Screens, table: tuple[tuple[str, str], ...]) -> bool:
    text = "This ID has an unfinished run\n\nResume it only if this is the same person."
    page = Page(text, "For the assistant", "R: resume     Esc: type another ID", table=table)
    onset_s = screens.show_page("resume?", page, for_assistant=True)
    return screens.wait_for_key(onset_s, ("r", "escape")) == "r"
