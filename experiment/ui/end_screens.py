"""The screens after the last round: the payment, the debrief and the assistant's summary."""

from experiment.ui.screens import Screens
from experiment.ui.summary import RunSummary
from stimuli.page_layout import Page

# Not the space bar, which the participant has pressed on every other page.
ASSISTANT_KEYS = ("return", "num_enter", "escape")


def show_end_screens(screens: Screens, summary: RunSummary) -> None:
    catalogue, payout = screens.catalogue, summary.payout

    def show_until_key(title: str, page: Page, keys: tuple[str, ...]) -> str:
        onset_s = screens.show_page(title, page, for_assistant=title == "summary")
        return screens.wait_for_key(onset_s, keys, screens.page_timeout_s)

    text = catalogue.format_message(
        "finished" if summary.status == "completed" else "stopped",
        paid_round=payout.paid_round,
        bonus=catalogue.format_bonus(payout.bonus),
        total=catalogue.format_money(payout.total),
    )
    page = Page(text, footer=catalogue.format_message("continue"))
    # Escape skips the debrief, which a participant who will resume must not read yet.
    if show_until_key("payment", page, ("space", "escape")) != "escape":
        text, footer = map(catalogue.format_message, ("debrief", "call_assistant"))
        show_until_key("debrief", Page(text, footer=footer), ASSISTANT_KEYS)
    page = Page(
        f"Pay {summary.format_total()}",
        heading="For the assistant",
        footer="Press the space bar to close",
        table=summary.to_table(),
        alert=" ".join(summary.list_warnings()),
    )
    show_until_key("summary", page, ("space",))
